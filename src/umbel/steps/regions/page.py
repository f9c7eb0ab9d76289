"""The page of a hierarchy, with its map if it has one."""

from umbel.results.page import clustering_page
from umbel.results.summary import RowListing
from umbel.steps.regions.summary import Explorer, TreeSummary


def tree_page(summary: TreeSummary, explorer: Explorer, rows: RowListing) -> str:
    from umbel.steps.regions.plots import tree_plots

    plots, noun = tree_plots(summary, explorer), "Region" if summary.tree.neighbours else "Cluster"
    return clustering_page(
        "steps/regions/templates/tree.html", summary, rows, explorer=explorer, plots=plots, noun=noun
    )
