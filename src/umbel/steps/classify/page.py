"""The page of `classify`."""

from umbel.report.pages import render
from umbel.steps.classify.summary import TITLES, ClassifierSummary


def classifier_page(summary: ClassifierSummary) -> str:
    from umbel.steps.classify.plots import roc

    drawn = {"roc": roc(summary.cross_validated.roc)}
    return render("steps/classify/templates/classifier.html", summary=summary, titles=TITLES, plots=drawn)
