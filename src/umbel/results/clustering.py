"""What a clustering returns."""

from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any, cast

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.output import Writers
from umbel.core.registry import registry
from umbel.report.pages import render
from umbel.results.assignment import Assignment
from umbel.results.files import clustering_writers, row_formats
from umbel.results.labelled import Labelled
from umbel.results.model import Model
from umbel.results.result import Result
from umbel.results.summary import ClusteringSummary
from umbel.tables.table import Table


class Clustering(Result[ClusteringSummary]):
    """The clusters of a table: their rows, their descriptions, and a model for new rows."""

    def __init__(self, rows: Labelled, summary: ClusteringSummary, page: Callable[[], str]) -> None:
        super().__init__(summary, page, rows.paths)
        self.rows = rows
        self.other_files: dict[str, str] = {}  # that `save` writes too, and the text of each
        self.other_level: Callable[[int], Clustering] | None = None

    @property
    def k(self) -> int:
        """The number of clusters; 1 means no clear clusters."""
        return self.rows.k

    @property
    def labels(self) -> Ints:
        """Each row's cluster, from 1 for the largest; 0 for a row that belongs nowhere."""
        return self.rows.labels

    @property
    def probability(self) -> Floats | None:
        """How sure each row's cluster is, if the method says."""
        return self.rows.probability

    @property
    def note(self) -> np.ndarray:
        """Each row's note, or the empty string."""
        return self.rows.note

    @property
    def method(self) -> str:
        """Its name among others."""
        return self.findings.method_name

    @property
    def model(self) -> Model:
        return self.rows.model

    @property
    def table(self) -> Table:
        """The rows as they were clustered."""
        return self.rows.table

    def at(self, k: int) -> "Clustering":
        """The result with k clusters, as `k=` would give it. A level in the summary needs no new search."""
        if not isinstance(k, Integral) or isinstance(k, bool) or k < 1:
            raise UmbelError(f"The number of clusters must be a whole number, at least 1, not {k!r}.", "k")
        if self.other_level is None:
            raise UmbelError("Only the default method has levels.", "k", Hint("Run this one again with {k}."))
        return self.other_level(int(k))

    def assign(self, rows: Any, **options: Any) -> Assignment:
        """Label new rows, with the options of `umbel.assign`. They go through the same preparation as the old ones."""
        return cast(Assignment, registry().steps["assign"](self, rows, **options))

    def to_arrow(self) -> Any:
        """Every row with its own columns, and `cluster`, `probability` and `note`."""
        return self.rows.to_arrow()

    def to_pandas(self) -> Any:
        """As `to_arrow`, in a pandas data frame."""
        return self.rows.to_pandas()

    def as_table(self) -> Table:
        """The labelled rows, for further steps."""
        return self.rows.as_table()

    def row_writers(self, folder: Path, file_format: str | None) -> Writers:
        return clustering_writers(folder, self.rows, row_formats(self.table, file_format), self.other_files)

    def _repr_html_(self) -> str:
        """The short view for a notebook. It has no script, so it also shows where the notebook is only read."""
        return render("results/templates/card.html", summary=self.findings)
