"""What a clustering returns."""

import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.output import Writers, write_together
from umbel.report import terminal
from umbel.report.summary import Summary
from umbel.results.assignment import Assignment
from umbel.results.files import clustering_writers, row_formats
from umbel.results.model import Model
from umbel.results.model_file import method_of
from umbel.steps.assign import assign
from umbel.tables.table import Table


class Clustering:
    """The clusters of a table: their rows, their descriptions, and a model for new rows."""

    def __init__(self, rows: Assignment, summary: Summary, page: Callable[[], str]) -> None:
        self._rows, self._summary = rows, summary
        self._page: str | Callable[[], str] = page
        self.written: list[Path | str] = []
        self.other_inputs: list[Path] = []  # besides the source; never to be replaced
        self.other_files: dict[str, str] = {}  # that `save` writes too, and the text of each

    @property
    def k(self) -> int:
        """The number of clusters; 1 means no clear clusters."""
        return self._rows.k

    @property
    def labels(self) -> Ints:
        """Each row's cluster, from 1 for the largest; 0 for a row that belongs nowhere."""
        return self._rows.labels

    @property
    def probability(self) -> Floats | None:
        """How sure each row's cluster is, if the method says."""
        return self._rows.probability

    @property
    def note(self) -> Any:
        """Each row's note, or the empty string."""
        return self._rows.note

    @property
    def notes(self) -> list[str]:
        return self._summary.notes

    @property
    def method(self) -> str:
        """Its name among others."""
        tree = getattr(self._summary, "tree", None)
        return str(getattr(tree, "linkage", None) or getattr(self._summary, "method", None) or method_of(self.model))

    @property
    def model(self) -> Model:
        return self._rows.model

    @property
    def table(self) -> Table:
        """The rows as they were clustered."""
        return self._rows.table

    @property
    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return asdict(self._summary)

    def assign(self, rows: Any, **options: Any) -> Assignment:
        """Label new rows, with the options of `umbel.assign`. They go through the same preparation as the old ones."""
        return assign(self, rows, **options)

    def to_arrow(self) -> Any:
        """Every row with its own columns, and `cluster`, `probability` and `note`."""
        return self._rows.to_arrow()

    def to_pandas(self) -> Any:
        """As `to_arrow`, in a pandas data frame."""
        return self._rows.to_pandas()

    def as_table(self) -> Table:
        """The labelled rows, for further steps."""
        return self._rows.as_table()

    def report(self) -> str:
        """The text of report.html."""
        if not isinstance(self._page, str):
            self._page = self._page()
        return self._page

    def save(self, dir: str | os.PathLike[str], format: str | None = None, replace: bool = False) -> None:
        """Write report.html, the labelled rows and model.json to a folder. `replace` is as for the step."""
        progress.stage("Writing the results")
        folder = Path(dir).expanduser()
        self.written = [*write_together(folder, self.writers(folder, format), self.paths, result=self, replace=replace)]

    @property
    def paths(self) -> list[Path]:
        """The files that it was made from."""
        return [*self.table.paths, *self.other_inputs]

    def writers(self, folder: Path, file_format: str | None) -> Writers:
        """What writes each of its files, if they are to lie in the folder."""
        formats = row_formats(self.table, file_format)
        return clustering_writers(folder, self._rows, self.report, formats, self.other_files)

    def __getstate__(self) -> dict[str, Any]:
        """The function that draws the page cannot be stored, but the page can."""
        return vars(self) | {"_page": self.report()}

    def __rich__(self) -> Any:
        return terminal.clusters(self._summary)

    def __repr__(self) -> str:
        return terminal.as_text(self)

    def _repr_html_(self) -> str:
        from umbel.report.pages import cluster_card

        return cluster_card(self._summary)
