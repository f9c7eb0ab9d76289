"""The page of `classify`."""

from umbel.report.colours import colour
from umbel.report.pages import render
from umbel.report.plot_data import Axis, Plot
from umbel.steps.classify.summary import TITLES, ClassifierSummary


def classifier_page(summary: ClassifierSummary) -> str:
    roc = Plot(Axis("false positive rate"), Axis("true positive rate"), 360)
    roc.draw("line", x=[0, 1], y=[0, 1], color="#c3c9cf", line_dash="dashed")
    for curve in summary.cross_validated.roc:
        roc.draw("line", x=curve.false_rates, y=curve.true_rates, color=colour(curve.number), line_width=2)
    return render("steps/classify/templates/classifier.html", summary=summary, titles=TITLES, plots={"roc": roc})
