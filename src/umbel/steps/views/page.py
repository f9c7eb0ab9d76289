"""The page of `views`."""

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.report.plot_data import Axis, Scatter
from umbel.results.page import clustering_page
from umbel.results.row_listing import PageRows, listed_rows
from umbel.steps.views.summary import ViewSummary


def views_page(shared_axes: Floats, sample: Ints, summary: ViewSummary, page_rows: PageRows) -> str:
    from umbel.report import plots

    labels = page_rows.assignment.labels[sample]
    shown = np.flatnonzero(labels)
    axes, (x, y) = (Axis("first shared axis"), Axis("second shared axis")), shared_axes[shown].round(3).T.tolist()
    clusters, names = labels[shown].tolist(), page_rows.names(sample[shown])
    drawn = {"shared": plots.scatter(Scatter("", *axes, x, y, clusters, [False] * len(shown), names, []))}
    return clustering_page("steps/views/templates/views.html", summary, listed_rows(page_rows), plots=drawn)
