"""The page of `outliers`."""

from umbel.report.colours import colour
from umbel.report.pages import render
from umbel.report.plot_data import Axis, Scatter
from umbel.steps.outliers.summary import OutliersSummary


def outliers_page(summary: OutliersSummary, by_rank: dict[int, float], picture: Scatter | None) -> str:
    from bokeh.embed import json_item

    from umbel.report.plots import INK, scatter, styled_figure

    ranks, scores = list(by_rank), list(by_rank.values())
    plot = styled_figure(Axis("rows, from the most unusual"), Axis("score"), height=340, tools="", x_axis_type="log")
    plot.line(ranks, scores, color=colour(0))
    plot.scatter(ranks, scores, color=[colour(6 if score > summary.limit else 0) for score in scores], size=5)
    plot.hspan([summary.limit], line_color=INK, line_dash="dashed")
    plots = {"scores": json_item(plot)} | ({"scatter": scatter(picture, 340, None)} if picture else {})
    return render("steps/outliers/templates/outliers.html", summary=summary, plots=plots)
