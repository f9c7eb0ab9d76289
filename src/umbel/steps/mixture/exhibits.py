"""The samples that the report draws and lists."""

import numpy as np

from umbel.core.arrays import Ints
from umbel.methods.auto.model import Labelling
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.results.assignment import Assignment
from umbel.results.row_listing import cell_texts, listed_rows
from umbel.steps.mixture.model import MixtureModel
from umbel.steps.mixture.scatters import Plots
from umbel.steps.mixture.summary import Exhibits
from umbel.tables.table import Column

_PLOTTED_ROWS = 5000
_MOST_BINDINGS = 4


def exhibits(
    rows: Assignment,
    model: MixtureModel,
    data: Data,
    labelling: Labelling,
    shuffled: Ints,
    ranked: list[str],
    id: Column | None,
) -> Exhibits:
    """`ranked` names the columns, the most telling first."""

    def sureness(chosen: Ints) -> dict[str, list[str]]:
        return {
            "probability": ["" if np.isnan(one) else f"{one:.3f}" for one in labelling.probabilities[chosen]],
            "bindings": [
                ", ".join(f"{one + 1}: {own[one]:.3f}" for one in np.argsort(-own)[:_MOST_BINDINGS] if own[one])
                for own in model.clusters.bindings(data.take(chosen))
            ],
        }

    plotted = shuffled[rows.labels[shuffled] > 0][:_PLOTTED_ROWS]
    names = cell_texts(id, plotted) if id else [rows.table.place(row) for row in plotted]
    with serial_blas():
        plots = Plots(model, data.take(plotted), rows.labels[plotted], labelling.unlike[plotted], names)
        return Exhibits(plots.scatters(ranked), len(plotted), listed_rows(rows, shuffled, ranked, id, sureness))
