"""The page of `regress`."""

from umbel.core.arrays import Floats
from umbel.core.errors import shorten
from umbel.report.colours import colour
from umbel.report.pages import render
from umbel.report.plot_data import Axis
from umbel.steps.regress.summary import TITLES, RegressionSummary


def regression_page(summary: RegressionSummary, actual: Floats, predicted: Floats) -> str:
    from bokeh.embed import json_item

    from umbel.report.plots import INK, styled_figure

    axes = (Axis(f"{kind} {shorten(summary.target, 40)}") for kind in ("actual", "predicted"))
    plot = styled_figure(*axes, height=400, tools="pan,box_zoom,reset,save")
    few = len(actual) < 1000
    plot.scatter(actual, predicted, color=colour(1), size=6 if few else 4, alpha=0.55 if few else 0.3, line_alpha=0)
    plot.line(ends := [actual.min(), actual.max()], ends, color=INK, line_dash="dashed")
    values = {"summary": summary, "titles": TITLES, "drawn": len(actual), "plots": {"fit": json_item(plot)}}
    return render("steps/regress/templates/regression.html", **values)
