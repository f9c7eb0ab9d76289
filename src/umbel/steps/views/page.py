"""The page of `views`."""

from umbel.report.plot_data import Scatter
from umbel.results.page import clustering_page
from umbel.results.summary import RowSample
from umbel.steps.views.summary import ViewSummary


def views_page(summary: ViewSummary, shared: Scatter, rows: RowSample) -> str:
    from umbel.report import plots

    return clustering_page("steps/views/templates/views.html", summary, rows, plots={"shared": plots.scatter(shared)})
