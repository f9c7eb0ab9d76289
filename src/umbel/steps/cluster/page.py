"""The page of a flat method."""

from umbel.core.arrays import Ints
from umbel.methods.flat.types import FlatFit
from umbel.results.distance_input import DistanceInput
from umbel.results.page import clustering_page
from umbel.results.row_listing import PageRows, listed_rows
from umbel.results.scatter_plots import Projections
from umbel.steps.cluster.methods import METHODS
from umbel.steps.cluster.summary import FlatSummary


def flat_page(fit: FlatFit, inputs: DistanceInput, order: Ints, summary: FlatSummary, page_rows: PageRows) -> str:
    """`order` is that in which the fit had the rows of `inputs`."""
    from umbel.report import plots
    from umbel.steps.cluster.plots import reachability

    rows = page_rows.assignment
    scatters = Projections(rows.table, inputs, order, page_rows.id, page_rows.ranked).scatters(rows.labels)
    drawn = {f"scatter-{index}": plots.scatter(scatter) for index, scatter in enumerate(scatters)}
    drawn |= plots.scores_of_k(summary.scores, METHODS[summary.method].score, summary.k)
    if fit.reachability:
        labels = rows.labels[inputs.rows[order]]
        drawn["reachability"] = reachability(*fit.reachability, labels, fit.parameters.get("eps"))
    listed = listed_rows(page_rows)
    return clustering_page("steps/cluster/templates/flat.html", summary, listed, scatters=scatters, plots=drawn)
