"""The plots of the mining reports."""

from typing import Any

from bokeh.embed import json_item
from bokeh.models import ColumnDataSource, HoverTool

from umbel.report.colours import colour
from umbel.report.mining_summary import ForecastSummary, Stretch
from umbel.report.plots import INK, styled_figure
from umbel.report.summary import Axis
from umbel.steps.classify.summary import Curve


def rules(listed: list[dict[str, Any]]) -> Any:
    plot = styled_figure(Axis("support"), Axis("confidence"), height=340, tools="box_zoom,reset")
    columns, most = {name: [one[name] for one in listed] for name in listed[0]}, max(one["lift"] for one in listed)
    source = ColumnDataSource(columns | {"size": [4 + 14 * lift / most for lift in columns["lift"]]})
    plot.scatter("support", "confidence", size="size", source=source, color=colour(1), alpha=0.5)
    plot.add_tools(
        HoverTool(tooltips=[("if", "@antecedent"), ("then", "@consequent"), ("lift", "@lift{0.00}")], limit=3)
    )
    return json_item(plot)


def series(summary: ForecastSummary, past: Stretch, future: Stretch, tested: list[Stretch], is_dated: bool) -> Any:
    kind = "datetime" if is_dated else "linear"
    plot = styled_figure(
        Axis(summary.time), Axis(summary.value), height=400, tools="xpan,box_zoom,reset,save", x_axis_type=kind
    )
    times, last = [past.times[-1], *future.times], past.values[-1]
    plot.varea(times, [last, *(future.lower or ())], [last, *(future.upper or ())], color=colour(1), alpha=0.18)
    plot.line(past.times, past.values, color=INK, line_width=1.5)
    for one in tested:
        plot.line(one.times, one.values, color=colour(2), line_width=2)
    plot.line(times, [last, *future.values], color=colour(1), line_width=2.5)
    return json_item(plot)


def ranked(scores: dict[int, float], limit: float) -> Any:
    plot = styled_figure(Axis("rows, from the most unusual"), Axis("score"), height=340, tools="", x_axis_type="log")
    plot.line(list(scores), list(scores.values()), color=colour(0))
    plot.scatter(
        list(scores), list(scores.values()), color=[colour(6 * (one > limit)) for one in scores.values()], size=5
    )
    plot.hspan([limit], line_color=INK, line_dash="dashed")
    return json_item(plot)


def roc(curves: list[Curve]) -> Any:
    plot = styled_figure(Axis("false positive rate"), Axis("true positive rate"), height=360, tools="")
    plot.line([0, 1], [0, 1], color="#c3c9cf", line_dash="dashed")
    for one in curves:
        plot.line(one.false_rates, one.true_rates, color=colour(one.number), line_width=2)
    return json_item(plot)
