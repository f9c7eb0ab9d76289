"""The page of a mixture."""

import numpy as np

from umbel.core.arrays import Ints
from umbel.methods.auto.model import Labelling
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.report.plot_data import Scatter
from umbel.results.page import clustering_page
from umbel.results.row_listing import PageRows, listed_rows
from umbel.results.summary import RowListing
from umbel.steps.mixture.model import MixtureModel
from umbel.steps.mixture.scatters import MixtureScatters
from umbel.steps.mixture.summary import MixtureSummary

_PLOTTED_ROWS = 5000
_MOST_BINDINGS = 4


def mixture_page(summary: MixtureSummary, scatters: list[Scatter], plotted_rows: int, listed: RowListing | None) -> str:
    """`listed` is None if the rows stayed where they are."""
    from umbel.report import plots
    from umbel.steps.mixture.plots import criterion_curves, trace_curve

    drawn = {f"scatter-{index}": plots.scatter(scatter) for index, scatter in enumerate(scatters)}
    if summary.evidence.tried and not summary.levels:
        drawn["criterion"] = criterion_curves(summary.evidence)
    if len(summary.model.trace) > 1 and not summary.levels:
        drawn["trace"] = trace_curve(summary.model.trace)
    template = "steps/mixture/templates/mixture.html"
    return clustering_page(template, summary, listed, scatters=scatters, plotted_rows=plotted_rows, plots=drawn)


def sampled_page(model: MixtureModel, data: Data, labelling: Labelling, summary: MixtureSummary, rows: PageRows) -> str:
    """The page of rows in memory, which draws and lists samples of them."""

    def probability_columns(chosen: Ints) -> dict[str, list[str]]:
        probabilities = ["" if np.isnan(value) else f"{value:.3f}" for value in labelling.probabilities[chosen]]
        bindings = [
            ", ".join(f"{label + 1}: {row[label]:.3f}" for label in np.argsort(-row)[:_MOST_BINDINGS] if row[label])
            for row in model.clusters.bindings(data.take(chosen))
        ]
        return {"probability": probabilities, "bindings": bindings}

    with serial_blas():
        scatters, listed = sampled_scatters(model, data, labelling, rows), listed_rows(rows, probability_columns)
    return mixture_page(summary, scatters, min(int((labelling.labels >= 0).sum()), _PLOTTED_ROWS), listed)


def sampled_scatters(model: MixtureModel, data: Data, labelling: Labelling, rows: PageRows) -> list[Scatter]:
    labels = rows.assignment.labels
    plotted = rows.shuffled[labels[rows.shuffled] > 0][:_PLOTTED_ROWS]
    plots = MixtureScatters(model, data.take(plotted), labels[plotted], labelling.unlike[plotted], rows.names(plotted))
    return plots.scatters(rows.ranked)
