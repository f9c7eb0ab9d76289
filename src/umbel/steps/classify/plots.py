"""The plot on the page."""

from typing import Any

from bokeh.embed import json_item

from umbel.report.colours import colour
from umbel.report.plot_data import Axis
from umbel.report.plots import styled_figure
from umbel.steps.classify.summary import Curve


def roc(curves: list[Curve]) -> Any:
    plot = styled_figure(Axis("false positive rate"), Axis("true positive rate"), height=360, tools="")
    plot.line([0, 1], [0, 1], color="#c3c9cf", line_dash="dashed")
    for one in curves:
        plot.line(one.false_rates, one.true_rates, color=colour(one.number), line_width=2)
    return json_item(plot)
