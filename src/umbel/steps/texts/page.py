"""The page of `texts`."""

from collections.abc import Callable

from umbel.core.arrays import Ints
from umbel.results.assignment import Assignment
from umbel.results.page import clustering_page
from umbel.results.row_listing import listed_rows
from umbel.steps.texts.summary import TextDendrogram, TextSummary


def texts_page(
    dendrogram: Callable[[], TextDendrogram], shuffled: Ints, summary: TextSummary, rows: Assignment, ranked: list[str]
) -> str:
    from umbel.report import plots

    tree, listed = dendrogram(), listed_rows(rows, shuffled, [], None)
    drawn = plots.scores_of_k(summary.scores, "score", summary.k)
    return clustering_page("steps/texts/templates/texts.html", summary, listed, tree=tree, plots=drawn, noun="Topic")
