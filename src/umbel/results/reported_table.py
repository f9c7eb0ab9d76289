"""What a preparation step with a report of its own returns."""

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from umbel.core.output import REPORT_NAME, ROWS_NAME, Writers, check_targets, text_writer, write_together
from umbel.lazy.table import LazyTable
from umbel.lazy.writing import write_file
from umbel.report import terminal
from umbel.report.pages import framed
from umbel.steps.preparing.relevance import page as relevance
from umbel.steps.preparing.relevance.summary import BinsSummary, SelectionSummary
from umbel.tables.table import Table


class ReportedTable:
    """Any step takes it as a table."""

    def __init__(self, table: LazyTable, summary: BinsSummary | SelectionSummary, page: Callable[[], str]) -> None:
        self.table, self._summary = table, summary
        self._page: str | Callable[[], str] = page
        self.written: list[Path] = []

    @property
    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return asdict(self._summary)

    @property
    def notes(self) -> list[str]:
        return self._summary.notes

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

    def record_call(self, step: str, options: Mapping[str, Any]) -> None:
        self.table.record_call(step, options)

    def report(self) -> str:
        """The text of report.html."""
        if not isinstance(self._page, str):
            self._page = self._page()
        return self._page

    def save(self, dir: str | os.PathLike[str], replace: bool = False) -> None:
        """Write report.html and rows.csv to a folder. `replace` is as for the step."""
        writers: Writers = {REPORT_NAME: text_writer(self.report), ROWS_NAME: partial(write_file, self.table, "csv")}
        self.written = write_together(Path(dir).expanduser(), writers, self.table.paths, result=self, replace=replace)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_page": self.report()}

    def __rich__(self) -> Any:
        if isinstance(self._summary, BinsSummary):
            return relevance.bins_text(self._summary)
        return relevance.selection_text(self._summary)

    def __repr__(self) -> str:
        return terminal.as_text(self)

    def _repr_html_(self) -> str:
        return framed(self.report())


def saved_to(out: Path | str | None, table: LazyTable, work: Callable[[], ReportedTable]) -> ReportedTable:
    """The folder is checked before the work."""
    if out is not None:
        check_targets(Path(out), (REPORT_NAME, ROWS_NAME), table.paths)
    result = work()
    if out is not None:
        result.save(out)
    return result
