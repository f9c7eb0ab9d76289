"""The page of `baskets`."""

from umbel.report.pages import render
from umbel.steps.baskets.summary import BasketsSummary


def baskets_page(summary: BasketsSummary) -> str:
    from umbel.steps.baskets.plots import rules

    drawn = {f"rules-{place}": rules(one.best_rules) for place, one in enumerate(summary.levels) if one.rules}
    return render("steps/baskets/templates/baskets.html", summary=summary, plots=drawn)
