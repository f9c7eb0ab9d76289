"""The page of `views`."""

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.report.plot_data import Axis, Scatter
from umbel.results.explorer.layout import PageLayout
from umbel.results.row_listing import PageRows


def views_layout(shared_axes: Floats, correlations: list[float], sample: Ints) -> PageLayout:
    """The shared axes are those of the sample's rows."""

    def scatters(rows: PageRows, among: Ints) -> list[Scatter]:
        shown = np.flatnonzero(np.isin(sample, among) & (rows.assignment.labels[sample] > 0))
        x, y = (shared_axes[shown] / (shared_axes.std() or 1.0)).T.tolist()
        caption = "The axes that the views share, by CCA."
        caption += " The views correlate by {:.2f} and {:.2f} on them.".format(*correlations) if correlations else ""
        across, up = Axis("first shared axis", {}), Axis("second shared axis", {})
        return [Scatter(caption, across, up, x, y, [], [], [], [], title="Shared axes", rows=sample[shown].tolist())]

    return PageLayout("steps/views/templates/views.html", scatters=scatters)
