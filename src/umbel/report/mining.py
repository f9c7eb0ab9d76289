"""Baskets, forecasts and outliers, in a terminal and as pages."""

from rich.console import Group, RenderableType

from umbel.core.errors import shorten
from umbel.core.wording import number
from umbel.report.mining_summary import BasketsSummary, ForecastSummary, OutliersSummary, Stretch
from umbel.report.pages import render
from umbel.report.summary import Scatter
from umbel.report.terminal import plain_table, text

_MOST_RULES, _MOST_STEPS, _MOST_OUTLIERS = 15, 24, 10


def baskets_text(summary: BasketsSummary) -> RenderableType:
    parts: list[RenderableType] = [text(summary.answer, "bold"), text(summary.account)]
    for level in summary.levels:
        table = plain_table("if", "then", "support", "confidence", "lift", left=("if", "then"))
        for one in level.best_rules[: max(_MOST_RULES // len(summary.levels), 3)]:
            figures = f"{number(100 * one['support'], 3)}%", f"{one['confidence']:.0%}", f"{one['lift']:.2f}"
            table.add_row(text(one["antecedent"]), text(one["consequent"]), *figures)
        parts += ["", text(f"{level.name}: " * bool(level.name) + level.account), *(("", table) if level.rules else ())]
    return Group(*parts)


def baskets_page(summary: BasketsSummary) -> str:
    from umbel.report import mining_plots, plots

    drawn = {
        f"rules-{place}": mining_plots.rules(one.best_rules) for place, one in enumerate(summary.levels) if one.rules
    }
    return render("baskets.html", summary=summary, plots=drawn, bokeh=plots.script())


def forecast_text(summary: ForecastSummary) -> RenderableType:
    table = plain_table("for", "forecast", "lower", "upper", left=("for",))
    for one in summary.forecast[:_MOST_STEPS]:
        table.add_row(one[summary.time], *(number(one[name]) for name in ("forecast", "lower", "upper")))
    return Group(text(summary.answer, "bold"), text(summary.account), "", table)


def forecast_page(
    summary: ForecastSummary, past: Stretch, future: Stretch, tested: list[Stretch], is_dated: bool
) -> str:
    from umbel.report import mining_plots, plots

    drawn = {"series": mining_plots.series(summary, past, future, tested, is_dated)}
    return render("forecast.html", summary=summary, plots=drawn, bokeh=plots.script())


def outliers_text(summary: OutliersSummary) -> RenderableType:
    table = plain_table("row", "score", "what is unusual", left=("row", "what is unusual"))
    for one in summary.most_unusual[:_MOST_OUTLIERS]:
        table.add_row(text(shorten(one.name, 30)), f"{one.score:.1f}", Group(*map(text, one.reasons)))
    return Group(text(summary.answer, "bold"), text(summary.account), *(("", table) if summary.outliers else ()))


def outliers_page(summary: OutliersSummary, by_rank: dict[int, float], picture: Scatter | None) -> str:
    from umbel.report import mining_plots, plots

    drawn = {"scores": mining_plots.ranked(by_rank, summary.limit)}
    drawn |= {"scatter": plots.scatter(picture, 340, None)} if picture else {}
    return render("outliers.html", summary=summary, plots=drawn, bokeh=plots.script())
