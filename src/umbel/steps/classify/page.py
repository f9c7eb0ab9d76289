"""The page of `classify`."""

from umbel.report.colours import colour
from umbel.report.pages import render
from umbel.report.plot_data import Axis
from umbel.steps.classify.summary import TITLES, ClassifierSummary


def classifier_page(summary: ClassifierSummary) -> str:
    from bokeh.embed import json_item

    from umbel.report.plots import styled_figure

    roc = styled_figure(Axis("false positive rate"), Axis("true positive rate"), height=360, tools="")
    roc.line([0, 1], [0, 1], color="#c3c9cf", line_dash="dashed")
    for curve in summary.cross_validated.roc:
        roc.line(curve.false_rates, curve.true_rates, color=colour(curve.number), line_width=2)
    plots = {"roc": json_item(roc)}
    return render("steps/classify/templates/classifier.html", summary=summary, titles=TITLES, plots=plots)
