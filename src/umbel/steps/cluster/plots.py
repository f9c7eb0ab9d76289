"""The reachability plot of OPTICS."""

from typing import Any

from bokeh.embed import json_item

from umbel.report.colours import colour
from umbel.report.plot_data import Axis
from umbel.report.plots import INK, styled_figure
from umbel.steps.cluster.summary import Reachability


def reachability(shown: Reachability) -> Any:
    plot = styled_figure(Axis("rows, in OPTICS' order"), Axis("reachability"), height=300, tools="xpan,box_zoom,reset")
    step = shown.rows / len(shown.heights)
    places, colours = [step * (one + 0.5) for one in range(len(shown.heights))], list(map(colour, shown.clusters))
    plot.vbar(places, step, top=shown.heights, color=colours)
    plot.y_range.start = 0
    if shown.cut:
        plot.hspan([shown.cut], line_color=INK, line_dash="dashed")
    return json_item(plot)
