"""What clustering returns when the rows stay where they are."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from umbel.core.output import Writers
from umbel.report.summary import Summary
from umbel.results.assignment import Assignment
from umbel.results.clustering import Clustering
from umbel.results.files import clustering_writers
from umbel.steps.mixture.in_place.labelled_rows import LabelledRows
from umbel.tables.table import Table


class LargeClustering(Clustering):
    """Its labels are worked out again, and fetched, when they are asked for."""

    def __init__(self, rows: LabelledRows, summary: Summary, page: Callable[[], str], writes_rows: bool) -> None:
        super().__init__(cast(Assignment, rows), summary, page)
        self.rows, self.writes_rows = rows, writes_rows

    @property
    def table(self) -> Table:
        return self.rows.lazy.as_table()

    def to_spark(self) -> Any:
        """Every row with its own columns, and `cluster`, `probability` and `note`, in a Spark data frame."""
        return self.rows.to_spark()

    @property
    def paths(self) -> list[Path]:
        return self.rows.lazy.paths

    def writers(self, folder: Path, file_format: str | None) -> Writers:
        """A server's labelled rows are written only if given a format."""
        usual = None if not self.writes_rows else "parquet" if self.rows.lazy.query.server else "csv"
        return clustering_writers(folder, self.rows, self.report, list(filter(None, [file_format or usual])), {})
