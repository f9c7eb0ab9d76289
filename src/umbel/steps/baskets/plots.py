"""The plot on the page."""

from typing import Any

from bokeh.embed import json_item
from bokeh.models import ColumnDataSource, HoverTool

from umbel.report.colours import colour
from umbel.report.plot_data import Axis
from umbel.report.plots import styled_figure


def rules(listed: list[dict[str, Any]]) -> Any:
    plot = styled_figure(Axis("support"), Axis("confidence"), height=340, tools="box_zoom,reset")
    columns, most = {name: [one[name] for one in listed] for name in listed[0]}, max(one["lift"] for one in listed)
    source = ColumnDataSource(columns | {"size": [4 + 14 * lift / most for lift in columns["lift"]]})
    plot.scatter("support", "confidence", size="size", source=source, color=colour(1), alpha=0.5)
    plot.add_tools(
        HoverTool(tooltips=[("if", "@antecedent"), ("then", "@consequent"), ("lift", "@lift{0.00}")], limit=3)
    )
    return json_item(plot)
