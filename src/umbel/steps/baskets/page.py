"""The page of `baskets`."""

from umbel.report.colours import colour
from umbel.report.pages import render
from umbel.report.plot_data import Axis
from umbel.steps.baskets.summary import BasketLevel, BasketsSummary


def baskets_page(summary: BasketsSummary) -> str:
    plots = {f"rules-{depth}": _rules_plot(level) for depth, level in enumerate(summary.levels) if level.rules}
    return render("steps/baskets/templates/baskets.html", summary=summary, plots=plots)


def _rules_plot(level: BasketLevel) -> object:
    from bokeh.embed import json_item
    from bokeh.models import ColumnDataSource, HoverTool

    from umbel.report.plots import styled_figure

    plot = styled_figure(Axis("support"), Axis("confidence"), height=340, tools="box_zoom,reset")
    columns = {name: [rule[name] for rule in level.best_rules] for name in level.best_rules[0]}
    top_lift = max(columns["lift"])
    source = ColumnDataSource(columns | {"size": [4 + 14 * lift / top_lift for lift in columns["lift"]]})
    plot.scatter("support", "confidence", size="size", source=source, color=colour(1), alpha=0.5)
    tooltips = [("if", "@antecedent"), ("then", "@consequent"), ("lift", "@lift{0.00}")]
    plot.add_tools(HoverTool(tooltips=tooltips, limit=3))
    return json_item(plot)
