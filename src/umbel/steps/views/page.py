"""The page of `views`."""

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.report.plot_data import Axis, Scatter
from umbel.results.assignment import Assignment
from umbel.results.page import clustering_page
from umbel.results.row_listing import listed_rows, row_names
from umbel.steps.views.summary import ViewSummary
from umbel.tables.table import Column


def views_page(
    shared_axes: Floats,
    sample: Ints,
    shuffled: Ints,
    id: Column | None,
    summary: ViewSummary,
    rows: Assignment,
    ranked: list[str],
) -> str:
    from umbel.report import plots

    kept = np.flatnonzero(rows.labels[sample])
    axes, (x, y) = (Axis("first shared axis"), Axis("second shared axis")), shared_axes[kept].round(3).T.tolist()
    labels, names = rows.labels[sample[kept]].tolist(), row_names(rows.table, id, sample[kept])
    drawn = {"shared": plots.scatter(Scatter("", *axes, x, y, labels, [False] * len(kept), names, []))}
    listed = listed_rows(rows, shuffled, ranked, id)
    return clustering_page("steps/views/templates/views.html", summary, listed, plots=drawn)
