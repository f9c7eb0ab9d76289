"""What a preparation step with a report of its own returns."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from umbel.core.output import ROWS_NAME, Writers
from umbel.lazy.table import LazyTable
from umbel.lazy.writing import write_file
from umbel.report.summary import Summary
from umbel.results.result import Result
from umbel.tables.table import Table


class ReportedTable(Result[Summary]):
    """Any step takes it as a table."""

    def __init__(self, table: LazyTable, summary: Summary, page: Callable[[], str]) -> None:
        super().__init__(summary, page, table.paths)
        self.table = table

    @property
    def columns(self) -> list[str]:
        return self.table.columns

    def __len__(self) -> int:
        return len(self.table)

    def head(self, rows: int = 10) -> Any:
        return self.table.head(rows)

    def to_arrow(self) -> Any:
        return self.table.to_arrow()

    def to_pandas(self) -> Any:
        return self.table.to_pandas()

    def as_table(self) -> Table:
        return self.table.as_table()

    def as_lazy_table(self) -> LazyTable:
        return self.table

    def row_writers(self, folder: Path, file_format: str | None) -> Writers:
        return {**super().row_writers(folder, file_format), ROWS_NAME: partial(write_file, self.table, "csv")}

    def record_call(self, step: str, options: Mapping[str, Any]) -> None:
        self.table.record_call(step, options)
