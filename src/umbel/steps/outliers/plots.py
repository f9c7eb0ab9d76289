"""The plot on the page."""

from typing import Any

from bokeh.embed import json_item

from umbel.report.colours import colour
from umbel.report.plot_data import Axis
from umbel.report.plots import INK, styled_figure


def ranked(scores: dict[int, float], limit: float) -> Any:
    plot = styled_figure(Axis("rows, from the most unusual"), Axis("score"), height=340, tools="", x_axis_type="log")
    plot.line(list(scores), list(scores.values()), color=colour(0))
    plot.scatter(
        list(scores), list(scores.values()), color=[colour(6 * (one > limit)) for one in scores.values()], size=5
    )
    plot.hspan([limit], line_color=INK, line_dash="dashed")
    return json_item(plot)
