"""Rows as the methods take them: measurements, and categories as codes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.threads import for_blocks


@dataclass(frozen=True)
class Data:
    """Rows to fit or score. A blank is NaN among the values and -1 among the codes."""

    values: Floats  # row, measurement
    codes: Ints  # row, category column
    levels: tuple[int, ...] = ()  # how many levels each category column has

    @classmethod
    def of_values(cls, values: Floats) -> "Data":
        return cls(values, np.empty((len(values), 0), np.int32))

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints | slice) -> "Data":
        return Data(self.values[rows], self.codes[rows], self.levels)

    def rearranged(self, rows: Ints, columns: Ints) -> "Data":
        """As `take` and then `columns`, in one pass."""
        measurements = columns[columns < (width := self.values.shape[1])]
        categories, values = columns[columns >= width] - width, np.empty((len(rows), len(measurements)))

        def gather(block: slice) -> None:
            self.values.take(rows[block], axis=0).take(measurements, axis=1, out=values[block])

        for_blocks(gather, len(rows), width)
        return Data(values, self.codes[np.ix_(rows, categories)], tuple(self.levels[own] for own in categories))

    @property
    def width(self) -> int:
        return int(self.values.shape[1]) + len(self.levels)

    def columns(self, columns: Sequence[int]) -> "Data":
        """The categories are numbered after the measurements."""
        if list(columns) == list(range(self.width)):
            return self
        width = self.values.shape[1]
        categories = [column - width for column in columns if column >= width]
        values = self.values[:, [column for column in columns if column < width]]
        return Data(values, self.codes[:, categories], tuple(self.levels[column] for column in categories))

    def is_blank(self) -> Bools:
        """For each row, whether all its cells are."""
        if self.values.shape[1] and not np.isnan(self.values[:, 0]).any():
            return np.zeros(len(self), bool)
        return np.asarray(np.isnan(self.values).all(axis=1) & (self.codes < 0).all(axis=1))

    def cells(self) -> Floats:
        """The measurements and then the categories' codes, with NaN for any blank."""
        return np.hstack([self.values, np.where(self.codes < 0, np.nan, self.codes)])

    def indicators(self) -> Floats:
        """The categories as 0/1 columns, a column for each level; a blank is all zeros."""
        columns = [self.codes[:, [index]] == np.arange(count) for index, count in enumerate(self.levels)]
        return np.hstack([np.empty((len(self), 0)), *columns])


def row_numbers(points: Floats) -> tuple[Ints, Ints]:
    """The first of each different row, in order; and for each row, its number among those."""
    every = np.arange(len(points))
    if not (np.diff(np.sort(points[:, 0])) == 0).any():
        return every, every
    whole_rows = np.ascontiguousarray(points + 0.0).view(f"V{8 * points.shape[1]}").ravel()
    _, firsts, numbers = np.unique(whole_rows, return_index=True, return_inverse=True)
    return np.sort(firsts), np.argsort(np.argsort(firsts))[numbers]
