"""The plot on the page."""

from typing import Any

from bokeh.embed import json_item

from umbel.report.colours import colour
from umbel.report.plot_data import Axis
from umbel.report.plots import INK, styled_figure
from umbel.steps.forecast.summary import ForecastSummary, Stretch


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
