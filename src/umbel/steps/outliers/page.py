"""The page of `outliers`."""

from umbel.report.colours import colour
from umbel.report.pages import render
from umbel.report.plot_data import Axis, Plot, Scatter
from umbel.report.plots import scatter
from umbel.steps.outliers.summary import OutliersSummary


def outliers_page(summary: OutliersSummary, by_rank: dict[int, float], picture: Scatter | None) -> str:
    ranks, scores = list(by_rank), list(by_rank.values())
    plot = Plot(Axis("rows, from the most unusual", scale="log"), Axis("score"), 340)
    plot.draw("line", x=ranks, y=scores, color=colour(0))
    plot.draw("scatter", x=ranks, y=scores, color=[colour(6 if own > summary.limit else 0) for own in scores], size=5)
    plot.draw_level(summary.limit)
    plots = {"scores": plot} | ({"scatter": scatter(picture, 340, None)} if picture else {})
    return render("steps/outliers/templates/outliers.html", summary=summary, plots=plots)
