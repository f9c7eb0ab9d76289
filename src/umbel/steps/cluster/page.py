"""The page of a flat method."""

from umbel.report.plot_data import Scatter
from umbel.results.page import clustering_page
from umbel.results.summary import RowSample
from umbel.steps.cluster.summary import FlatSummary, Reachability


def flat_page(
    summary: FlatSummary, score: str, scatters: list[Scatter], bars: Reachability | None, rows: RowSample
) -> str:
    from umbel.report import plots
    from umbel.steps.cluster.plots import reachability

    drawn = {f"scatter-{place}": plots.scatter(one) for place, one in enumerate(scatters)}
    drawn |= plots.scores_of_k(summary.scores, score, summary.k)
    drawn |= {"reachability": reachability(bars)} if bars else {}
    return clustering_page("steps/cluster/templates/flat.html", summary, rows, scatters=scatters, plots=drawn)
