"""The page of `regress`."""

from umbel.core.arrays import Floats
from umbel.core.errors import shorten
from umbel.report.colours import colour
from umbel.report.pages import render
from umbel.report.plot_data import INK, Axis, Plot
from umbel.steps.regress.summary import TITLES, RegressionSummary


def regression_page(summary: RegressionSummary, actual: Floats, predicted: Floats) -> str:
    across, up = (Axis(f"{kind} {shorten(summary.target, 40)}") for kind in ("actual", "predicted"))
    plot, few = Plot(across, up, 400, "pan,box_zoom,reset,save"), len(actual) < 1000
    plot.draw(
        "scatter", x=actual.tolist(), y=predicted.tolist(), color=colour(1), size=6 if few else 4,
        alpha=0.55 if few else 0.3, line_alpha=0,
    )  # fmt: skip
    ends = [float(actual.min()), float(actual.max())]
    plot.draw("line", x=ends, y=ends, color=INK, line_dash="dashed")
    values = {"summary": summary, "titles": TITLES, "drawn": len(actual), "plots": {"fit": plot}}
    return render("steps/regress/templates/regression.html", **values)
