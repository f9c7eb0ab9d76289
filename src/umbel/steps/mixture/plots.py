"""The plot of the families and sizes that were tried, and that of a run of EM."""

import math
from collections import defaultdict

from umbel.report.plot_data import Axis, Plot
from umbel.report.plots import LEGEND_ON_TOP
from umbel.steps.mixture.summary import Evidence

_NAMED_FAMILIES, _MOST_DOTS = 4, 100
_TINTS = ("#1c2733", "#5f8f9f", "#b08968", "#8a7fb5", "#7f9c6c")


def trace_curve(trace: list[float]) -> Plot:
    hover = {"tooltips": [("iteration", "@x"), ("value", "@y{0,0.000}")], "mode": "vline"}
    plot = Plot(Axis("iterations", is_whole=True), Axis("log-likelihood"), 260, "pan,box_zoom,reset,save", hover=hover)
    points = {"x": list(range(len(trace))), "y": trace}
    plot.draw("line", points, is_pointed_at=True, color=_TINTS[0], line_width=2)
    if len(trace) <= _MOST_DOTS:
        plot.draw("scatter", points, color=_TINTS[0], size=5)
    return plot


def criterion_curves(evidence: Evidence) -> Plot:
    largest = max(candidate.components for candidate in evidence.tried)
    x_axis = Axis("components", {size: str(size) for size in range(1, largest + 1, 1 + largest // 16)})
    y_axis = Axis(f"{evidence.criterion} behind the best (lower is better)", margin=0.35)
    hover = {"tooltips": [("family", "@family"), ("components", "@x"), ("behind", "@y{0.0}")]}
    plot = Plot(x_axis, y_axis, 300, hover=hover, legend=LEGEND_ON_TOP)
    by_family = defaultdict(list)
    for candidate in evidence.tried:
        by_family[candidate.family].append(candidate)
    ranked = sorted(by_family, key=lambda family: min(candidate.behind for candidate in by_family[family]))
    named = [ranked[0], *sorted(ranked[1:], key=lambda family: -len(by_family[family]))[:_NAMED_FAMILIES]]
    for family in reversed(ranked):
        tried = {candidate.components: candidate.behind for candidate in by_family[family]}
        tint = _TINTS[named.index(family)] if family in named else "#c3c9cf"
        if family in named:
            sizes = list(range(min(tried), max(tried) + 1))
            behind = [tried.get(size, math.nan) for size in sizes]
            plot.draw("line", x=sizes, y=behind, color=tint, line_width=2, legend_label=family)
        dots = {"x": list(tried), "y": list(tried.values()), "family": [family] * len(tried)}
        plot.draw("scatter", dots, is_pointed_at=True, color=tint, size=6 if family in named else 4)
    return plot
