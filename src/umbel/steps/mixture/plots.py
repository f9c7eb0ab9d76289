"""The plot of the families and sizes that were tried, and that of a run of EM."""

import math
from collections import defaultdict
from typing import Any

from bokeh.embed import json_item
from bokeh.models import ColumnDataSource, FixedTicker, HoverTool
from bokeh.models.annotations.legends import Legend, LegendItem

from umbel.report.plot_data import Axis
from umbel.report.plots import INK, styled_figure
from umbel.steps.mixture.summary import Evidence

_NAMED_FAMILIES, _MOST_DOTS = 4, 100
_TINTS = ("#1c2733", "#5f8f9f", "#b08968", "#8a7fb5", "#7f9c6c")


def trace_curve(trace: list[float]) -> Any:
    plot = styled_figure(Axis("iterations"), Axis("log-likelihood"), height=260, tools="pan,box_zoom,reset,save")
    source = ColumnDataSource({"x": list(range(len(trace))), "y": trace})
    line = plot.line("x", "y", source=source, color=_TINTS[0], line_width=2)
    plot.scatter("x", "y", source=source, color=_TINTS[0], size=5 if len(trace) <= _MOST_DOTS else 0)
    plot.add_tools(HoverTool(renderers=[line], tooltips=[("iteration", "@x"), ("value", "@y{0,0.000}")], mode="vline"))
    plot.xaxis.ticker.min_interval = 1
    return json_item(plot)


def criterion_curves(evidence: Evidence) -> Any:
    y_axis = Axis(f"{evidence.criterion} behind the best (lower is better)")
    plot = styled_figure(Axis("components"), y_axis, height=300, tools="")
    by_family = defaultdict(list)
    for candidate in evidence.tried:
        by_family[candidate.family].append(candidate)
    ranked = sorted(by_family, key=lambda family: min(candidate.behind for candidate in by_family[family]))
    named = [ranked[0], *sorted(ranked[1:], key=lambda family: -len(by_family[family]))[:_NAMED_FAMILIES]]
    dots, items = [], []
    for family in reversed(ranked):
        candidates = by_family[family]
        tried = {candidate.components: candidate.behind for candidate in candidates}
        sizes = list(range(min(tried), max(tried) + 1))
        x, y = [candidate.components for candidate in candidates], [candidate.behind for candidate in candidates]
        source = ColumnDataSource({"x": x, "y": y, "family": [family] * len(candidates)})
        tint = _TINTS[named.index(family)] if family in named else "#c3c9cf"
        if family in named:
            line = plot.line(sizes, [tried.get(size, math.nan) for size in sizes], color=tint, line_width=2)
            items.append(LegendItem(label=family, renderers=[line]))
        dots.append(plot.scatter("x", "y", source=source, color=tint, size=6 if family in named else 4))
    plot.add_tools(
        HoverTool(renderers=dots, tooltips=[("family", "@family"), ("components", "@x"), ("behind", "@y{0.0}")])
    )
    plot.add_layout(Legend(items=items[::-1], border_line_color=None, label_text_color=INK), "right")
    largest = max(candidate.components for candidate in evidence.tried)
    plot.xaxis.ticker = FixedTicker(ticks=list(range(1, largest + 1, 1 + largest // 16)))
    plot.toolbar_location = None
    return json_item(plot)
