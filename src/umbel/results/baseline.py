"""What a model keeps of its rows' distribution, to tell later whether new rows have moved away from it."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from umbel.columns.encoding import Input
from umbel.core.arrays import Floats, Ints
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.screening.rounding import roundest
from umbel.tables.table import Column

MOST_COLUMNS, MOST_ROWS = 100, 50_000
_MOST_CLUSTERS, _MOST_LEVELS = 50, 30
_CUTS = np.array([0.02, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.98])

Tally = Annotated[int, Field(ge=0)]


class ColumnBaseline(BaseModel):
    """Its bins end at the edges, as the model sees the values; or they are the levels and then any other value."""

    model_config = ConfigDict(allow_inf_nan=False)

    name: str
    type: Literal["number", "date", "category"]
    placeholders: list[float] = []
    edges: list[float] = []
    levels: list[str] = []
    counts: list[Tally] = []  # of each bin, and last of the blanks
    is_scaled: bool = False  # by a step, so the model's values are not in the units of the figures below
    # The mean, or each level's share: in each cluster that is large enough, and last in all the rows.
    means: list[list[float] | None] = Field(min_length=1)
    deviation: Annotated[float, Field(ge=0)] = 0.0

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        widths = {len(row) for row in self.means if row is not None} - {len(self.levels) or 1}
        if widths or (self.counts and len(self.counts) != len(self.edges) + len(self.levels) + 2):
            raise ValueError("a column's figures do not match its bins")
        return self

    @property
    def input(self) -> Input:
        return Input(self.name, self.type, tuple(self.levels), tuple(self.placeholders))

    def counted(self, column: Column) -> list[int]:
        cells, is_blank = self.input.cells(column), np.asarray(column.values.is_null())
        if self.levels:
            bins = np.where(cells < 0, len(self.levels), cells)
        else:
            bins, is_blank = np.searchsorted(self.edges, cells), np.isnan(cells)
        last = len(self.edges) + len(self.levels) + 1
        return list(np.bincount(np.where(is_blank, last, bins), minlength=last + 1).tolist())

    def means_in(self, column: Column, labels: Ints, size: int) -> list[list[float] | None]:
        """`labels` count from 0, and -1 is no cluster."""
        cells = self.own_cells(column)
        is_known = ~np.isnan(cells[:, 0])
        groups = [is_known & (labels == label) for label in range(min(size, _MOST_CLUSTERS))]
        return [_rounded_means(cells[rows]) for rows in (*groups, is_known)]

    def own_cells(self, column: Column) -> Floats:
        cells = self.input.cells(column)
        if self.levels:
            return np.where(
                np.asarray(column.values.is_null())[:, None], np.nan, cells[:, None] == range(len(self.levels))
            )
        return np.where(np.isnan(cells), np.nan, (column.unscaled or column).numbers)[:, None]


class Baseline(BaseModel):
    sizes: list[Tally]  # of each cluster; 0 if it is too small to tell
    columns: list[ColumnBaseline]
    natural_k: int | None = None  # what the default method gave these rows with no k
    rows: Tally | None = None  # in all the clusters

    @property
    def total(self) -> int:
        return max(self.rows or 0, sum(self.sizes))

    def share_of(self, cluster: int) -> float | None:
        """Counting from 1. None if it is too small to tell."""
        return self.sizes[cluster - 1] / self.total if self.sizes[cluster - 1] else None


def baseline_of(
    columns: Sequence[tuple[Column, Input]],
    labels: Ints,
    sizes: Sequence[int],
    count: Callable[[list[ColumnBaseline]], list[list[int]]],
) -> Baseline:
    """The columns and labels are of a random sample. `count` gives the bins' counts, on it or on all the rows."""
    kept = [own for pair in columns[:MOST_COLUMNS] if (own := _column_baseline(*pair, labels, len(sizes)))]
    counted = [own.model_copy(update={"counts": counts}) for own, counts in zip(kept, count(kept), strict=True)]
    return Baseline(sizes=[size * (size >= MIN_GROUP_SIZE) for size in sizes], columns=counted, rows=sum(sizes))


def _column_baseline(column: Column, input: Input, labels: Ints, size: int) -> ColumnBaseline | None:
    own = ColumnBaseline(name=input.name, type=input.type, placeholders=list(input.placeholders), means=[None])
    cells = Input(input.name, input.type, input.levels, input.placeholders).cells(column)
    if input.type == "category":
        counts = np.bincount(cells[cells >= 0].astype(np.intp), minlength=len(input.levels))
        common = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS]).tolist()
        own.levels = [input.levels[level] for level in common if counts[level] >= MIN_GROUP_SIZE]
    else:
        own.edges, own.is_scaled = _edges(np.sort(cells[~np.isnan(cells)])), column.unscaled is not None
    if not (own.levels or own.edges):
        return None
    own.means = own.means_in(column, labels, size)
    if own.edges:
        known = (column.unscaled or column).numbers[~np.isnan(cells)]
        own.deviation = float(f"{(known / (unit := np.abs(known).max() or 1.0)).std() * unit:.3g}")
    return own


def _edges(ordered: Floats) -> list[float]:
    """Round numbers between neighbouring values, with several rows between any two."""
    edges, below = list[float](), 0
    for place in (_CUTS * len(ordered)).astype(int).clip(MIN_GROUP_SIZE - 1) if len(ordered) > MIN_GROUP_SIZE else ():
        # A cut among equal values goes above them, or below if they are the greatest.
        stop = int(np.searchsorted(ordered, ordered[place], "right" if ordered[place] < ordered[-1] else "left"))
        if stop - below >= MIN_GROUP_SIZE and len(ordered) - stop >= MIN_GROUP_SIZE:
            low, high = float(ordered[stop - 1]), float(ordered[stop])
            inside = 0.75 * low + 0.25 * high, 0.25 * low + 0.75 * high
            edges.append(roundest(*inside) if inside[0] < inside[1] else low)
            below = stop
    return edges


def _rounded_means(cells: Floats) -> list[float] | None:
    """Exact means of a whole and of its parts would give away a small cluster's rows."""
    if len(cells) < MIN_GROUP_SIZE:
        return None
    means = (cells / len(cells)).sum(axis=0)
    steps = 10.0 ** np.floor(np.log10(np.maximum(np.ptp(cells, axis=0), 1e-3 * np.abs(means) + 1e-300)) - 3)
    return [float(f"{mean:.15g}") for mean in np.round(means / steps) * steps]
