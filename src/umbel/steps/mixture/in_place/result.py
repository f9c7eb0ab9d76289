"""What clustering returns when the rows stay where they are."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from umbel.core.output import Writers
from umbel.results.clustering import Clustering
from umbel.results.files import clustering_writers
from umbel.results.summary import ClusteringSummary
from umbel.steps.mixture.in_place.labelled_rows import LabelledRows


class LargeClustering(Clustering):
    """Its labels are worked out again, and fetched, when they are asked for."""

    def __init__(
        self, rows: LabelledRows, summary: ClusteringSummary, page: Callable[[], str], writes_rows: bool
    ) -> None:
        super().__init__(rows, summary, page)
        self._in_place, self.writes_rows = rows, writes_rows

    def to_spark(self) -> Any:
        """Every row with its own columns, and `cluster`, `probability` and `note`, in a Spark data frame."""
        return self._in_place.to_spark()

    def row_writers(self, folder: Path, file_format: str | None) -> Writers:
        """A server's labelled rows are written only if given a format."""
        usual = None if not self.writes_rows else "parquet" if self._in_place.lazy.query.server else "csv"
        return clustering_writers(folder, self.rows, list(filter(None, [file_format or usual])), {})
