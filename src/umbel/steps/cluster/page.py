"""The page of a flat method."""

from umbel.core.arrays import Ints
from umbel.methods.flat.types import FlatFit
from umbel.results.assignment import Assignment
from umbel.results.distance_input import DistanceInput
from umbel.results.page import clustering_page
from umbel.results.row_listing import listed_rows
from umbel.results.scatter_plots import Projections
from umbel.steps.cluster.methods import METHODS
from umbel.steps.cluster.summary import FlatSummary
from umbel.tables.table import Column


def flat_page(
    fit: FlatFit,
    inputs: DistanceInput,
    order: Ints,
    shuffled: Ints,
    id: Column | None,
    summary: FlatSummary,
    rows: Assignment,
    ranked: list[str],
) -> str:
    """`order` is that in which the fit had the rows of `inputs`."""
    from umbel.report import plots
    from umbel.steps.cluster.plots import reachability

    scatters = Projections(rows.table, inputs, order, id, ranked).scatters(rows.labels)
    drawn = {f"scatter-{place}": plots.scatter(scatter) for place, scatter in enumerate(scatters)}
    drawn |= plots.scores_of_k(summary.scores, METHODS[summary.method].score, summary.k)
    if fit.reachability:
        labels = rows.labels[inputs.rows[order]]
        drawn["reachability"] = reachability(*fit.reachability, labels, fit.parameters.get("eps"))
    listed = listed_rows(rows, shuffled, ranked, id)
    return clustering_page("steps/cluster/templates/flat.html", summary, listed, scatters=scatters, plots=drawn)
