"""Rows with their labels, whether they are in memory or stay where they lie."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.formats import Destination
from umbel.results.model import Model
from umbel.tables.table import Table
from umbel.tables.writing.cell_forms import ColumnForms


class Labelled(Protocol):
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

    def to_arrow(self) -> Any: ...

    def to_pandas(self) -> Any: ...

    def as_table(self) -> Table: ...

    def write_rows(self, path: Path, file_format: str) -> None: ...

    def batches(self, names: Sequence[str], destination: Destination) -> tuple[Iterable[Any], ColumnForms]:
        """These columns and the results."""

    def select_on_server(self, keys: Sequence[str]) -> str | None:
        """The SELECT of the keys and the results, if the rows' server can work them out."""
