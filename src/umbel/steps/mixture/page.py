"""The page of a mixture."""

import numpy as np

from umbel.core.arrays import Ints
from umbel.methods.auto.model import Labelling
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.results.assignment import Assignment
from umbel.results.page import clustering_page
from umbel.results.row_listing import listed_rows, row_names
from umbel.steps.mixture.model import MixtureModel
from umbel.steps.mixture.scatters import MixtureScatters
from umbel.steps.mixture.summary import MixturePageData, MixtureSummary
from umbel.tables.table import Column

_PLOTTED_ROWS = 5000
_MOST_BINDINGS = 4


def mixture_page(summary: MixtureSummary, exhibits: MixturePageData) -> str:
    from umbel.report import plots
    from umbel.steps.mixture.plots import criterion_curves

    drawn = {f"scatter-{place}": plots.scatter(scatter) for place, scatter in enumerate(exhibits.scatters)}
    drawn["criterion"] = criterion_curves(summary.evidence)
    return clustering_page(
        "steps/mixture/templates/mixture.html", summary, exhibits.rows, exhibits=exhibits, plots=drawn
    )


def sampled_page(
    model: MixtureModel,
    data: Data,
    labelling: Labelling,
    shuffled: Ints,
    id: Column | None,
    summary: MixtureSummary,
    rows: Assignment,
    ranked: list[str],
) -> str:
    """The page of rows in memory, which draws and lists samples of them."""

    def probability_columns(chosen: Ints) -> dict[str, list[str]]:
        probabilities = ["" if np.isnan(value) else f"{value:.3f}" for value in labelling.probabilities[chosen]]
        bindings = [
            ", ".join(f"{label + 1}: {row[label]:.3f}" for label in np.argsort(-row)[:_MOST_BINDINGS] if row[label])
            for row in model.clusters.bindings(data.take(chosen))
        ]
        return {"probability": probabilities, "bindings": bindings}

    plotted = shuffled[rows.labels[shuffled] > 0][:_PLOTTED_ROWS]
    names = row_names(rows.table, id, plotted)
    with serial_blas():
        plots = MixtureScatters(model, data.take(plotted), rows.labels[plotted], labelling.unlike[plotted], names)
        scatters, listed = plots.scatters(ranked), listed_rows(rows, shuffled, ranked, id, probability_columns)
    return mixture_page(summary, MixturePageData(scatters, len(plotted), listed))
