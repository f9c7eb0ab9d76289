"""The page of `texts`."""

from collections.abc import Callable
from dataclasses import replace

from umbel.results.page import clustering_page
from umbel.results.row_listing import PageRows, listed_rows
from umbel.steps.texts.summary import TextDendrogram, TextSummary


def texts_page(dendrogram: Callable[[], TextDendrogram], summary: TextSummary, page_rows: PageRows) -> str:
    from umbel.report import plots

    tree, listed = dendrogram(), listed_rows(replace(page_rows, ranked=[]))
    drawn = plots.scores_of_k(summary.scores, "score", summary.k)
    return clustering_page("steps/texts/templates/texts.html", summary, listed, tree=tree, plots=drawn, noun="Topic")
