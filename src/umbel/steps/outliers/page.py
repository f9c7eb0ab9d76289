"""The page of `outliers`."""

from umbel.report.pages import render
from umbel.report.plot_data import Scatter
from umbel.steps.outliers.summary import OutliersSummary


def outliers_page(summary: OutliersSummary, by_rank: dict[int, float], picture: Scatter | None) -> str:
    from umbel.report import plots
    from umbel.steps.outliers.plots import ranked

    drawn = {"scores": ranked(by_rank, summary.limit)}
    drawn |= {"scatter": plots.scatter(picture, 340, None)} if picture else {}
    return render("steps/outliers/templates/outliers.html", summary=summary, plots=drawn)
