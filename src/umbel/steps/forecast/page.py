"""The page of `forecast`."""

from umbel.report.pages import render
from umbel.steps.forecast.summary import ForecastSummary, Stretch


def forecast_page(
    summary: ForecastSummary, past: Stretch, future: Stretch, tested: list[Stretch], is_dated: bool
) -> str:
    from umbel.steps.forecast.plots import series

    drawn = {"series": series(summary, past, future, tested, is_dated)}
    return render("steps/forecast/templates/forecast.html", summary=summary, plots=drawn)
