"""The page of `baskets`."""

from umbel.report.colours import colour
from umbel.report.pages import render
from umbel.report.plot_data import Axis, Plot
from umbel.steps.baskets.summary import BasketLevel, BasketsSummary


def baskets_page(summary: BasketsSummary) -> str:
    plots = {f"rules-{depth}": _rules_plot(level) for depth, level in enumerate(summary.levels) if level.rules}
    return render("steps/baskets/templates/baskets.html", summary=summary, plots=plots)


def _rules_plot(level: BasketLevel) -> Plot:
    hover = {"tooltips": [("if", "@antecedent"), ("then", "@consequent"), ("lift", "@lift{0.00}")], "limit": 3}
    plot = Plot(Axis("support"), Axis("confidence"), 340, "box_zoom,reset", hover=hover)
    columns = {name: [rule[name] for rule in level.best_rules] for name in level.best_rules[0]}
    top_lift = max(columns["lift"])
    sizes = [4 + 14 * lift / top_lift for lift in columns["lift"]]
    plot.draw(
        "scatter", columns, is_pointed_at=True, x="support", y="confidence", size=sizes, color=colour(1), alpha=0.5
    )
    return plot
