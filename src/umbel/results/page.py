"""What every clustering's page has."""

from umbel.report.colours import COLOURS, colour
from umbel.report.pages import render
from umbel.results.summary import ClusteringSummary, RowListing


def clustering_page(name: str, summary: ClusteringSummary, rows: RowListing | None, **context: object) -> str:
    listed = rows and vars(rows) | {"colours": [colour(cluster + 1) for cluster in range(COLOURS)]}
    return render(name, summary=summary, rows=listed, **context)
