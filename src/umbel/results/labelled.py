"""Rows with their labels, whether they are in memory or stay where they lie."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from umbel.columns.encoding import Input
from umbel.core.arrays import Floats, Ints
from umbel.core.formats import Destination
from umbel.methods.explain.column_sums import ColumnSums
from umbel.results.model import Model
from umbel.tables.table import Table
from umbel.tables.writing.cell_forms import ColumnForms


class Labelled(Protocol):
    shows_probabilities: bool  # its rows have a column for each cluster

    @property
    def model(self) -> Model: ...

    @property
    def table(self) -> Table:
        """The rows without their labels, in memory."""

    @property
    def paths(self) -> list[Path]:
        """The files that the rows come from."""

    @property
    def k(self) -> int: ...

    @property
    def labels(self) -> Ints: ...

    @property
    def probability(self) -> Floats | None: ...

    @property
    def note(self) -> np.ndarray: ...

    @property
    def probabilities(self) -> Floats: ...

    @property
    def bindings(self) -> Floats: ...

    def changed(self, model: Model, shows_probabilities: bool) -> "Labelled": ...

    def sums(self, inputs: Sequence[Input], weight: str | None) -> list[ColumnSums]:
        """Of these columns, in the user's units."""

    def to_arrow(self) -> Any: ...

    def to_pandas(self) -> Any: ...

    def as_table(self) -> Table: ...

    def write_rows(self, path: Path, file_format: str, **extras: Any) -> None:
        """`extras` go to the format's writer."""

    def batches(self, names: Sequence[str], destination: Destination) -> tuple[Iterable[Any], ColumnForms]:
        """These columns and the results."""

    def select_on_server(self, keys: Sequence[str]) -> str | None:
        """The SELECT of the keys and the results, if the rows' server can work them out."""
