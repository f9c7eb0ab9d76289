"""The samples that the report draws and lists."""

from umbel.core.arrays import Ints
from umbel.methods.compiling import serial_blas
from umbel.report.summary import Exhibits
from umbel.steps.clustering.assignment import Assignment
from umbel.steps.clustering.listing import listed_rows
from umbel.steps.clustering.scatters import Plots
from umbel.tables.table import Column

_PLOTTED_ROWS = 5000


def exhibits(rows: Assignment, shuffled: Ints, ranked: list[str], id: Column | None) -> Exhibits:
    """`ranked` names the columns, the most telling first."""
    plotted = shuffled[rows.labels[shuffled] > 0][:_PLOTTED_ROWS]
    with serial_blas():
        return Exhibits(
            Plots(rows, plotted, id).scatters(ranked), len(plotted), listed_rows(rows, shuffled, ranked, id)
        )
