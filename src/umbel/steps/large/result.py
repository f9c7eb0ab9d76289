"""What clustering returns when the rows stay where they are."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from umbel.report.summary import Summary
from umbel.steps.large.labelled import LabelledRows
from umbel.steps.results.assignment import Assignment
from umbel.steps.results.result import Clustering
from umbel.steps.results.saving import save_files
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

    def save(self, dir: str | os.PathLike[str], format: str | None = None) -> None:
        """Write report.html and model.json to a folder. A server's labelled rows are written only if given a format."""
        usual = None if not self.writes_rows else "parquet" if self.rows.lazy.query.server else "csv"
        formats = list(filter(None, [format or usual]))
        self.written = [*save_files(Path(dir).expanduser(), self.rows, self.report, formats, self.rows.lazy.paths, {})]
