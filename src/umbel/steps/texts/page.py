"""The page of `texts`."""

from umbel.results.page import clustering_page
from umbel.results.summary import RowSample
from umbel.steps.texts.summary import Dendrogram, TextSummary


def texts_page(summary: TextSummary, tree: Dendrogram, rows: RowSample) -> str:
    from umbel.report import plots

    drawn = plots.scores_of_k(summary.scores, "score", summary.k)
    return clustering_page("steps/texts/templates/texts.html", summary, rows, tree=tree, plots=drawn, noun="Topic")
