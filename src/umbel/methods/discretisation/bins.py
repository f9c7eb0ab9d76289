"""A column's bins, by any of the methods."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.methods.discretisation.hellinger import hellinger_splits
from umbel.methods.discretisation.kex import kex_borders
from umbel.methods.discretisation.mdl import mdl_splits
from umbel.methods.discretisation.ordering import SortedColumn
from umbel.methods.discretisation.unsupervised import equal_widths, frequency_splits

SUPERVISED = ("mdl", "hellinger", "kex", "fuzzy")
MOST_PARTS_OF_A_ROW, MOST_ADDED_ROWS = 4096, 10_000_000


@dataclass(frozen=True)
class Binning:
    method: str
    bins: int = 5
    alpha: float = 0.05
    min_rows: float | None = None
    by_lift: bool = False


@dataclass(frozen=True)
class Bins:
    """A bin includes its upper cut. The code of a blank is one more than the last bin's."""

    cuts: Floats
    gaps: Floats  # for each cut, the values on either side of it
    is_fuzzy: bool = False  # across each gap, one bin fades into the next

    @property
    def blank(self) -> int:
        return len(self.cuts) + 1

    def codes(self, values: Floats) -> Ints:
        return np.where(np.isnan(values), self.blank, np.searchsorted(self.cuts, values))

    def memberships(self, values: Floats) -> tuple[Ints, Floats]:
        """Each value's lower bin, and the share of it that belongs to the next."""
        if not self.is_fuzzy or not len(self.cuts):
            return self.codes(values), np.zeros(len(values))
        lower = np.searchsorted(self.gaps[:, 1], values, "right")
        low, high = self.gaps[np.minimum(lower, len(self.cuts) - 1)].T
        shares = np.where((values > low) & (values < high), (values - low) / (high - low), 0.0)
        return np.where(np.isnan(values), self.blank, lower), shares


def find_bins(column: SortedColumn, options: Binning) -> Bins:
    values = column.values
    if not len(values) or values[0] == values[-1]:
        return at_cuts(np.empty(0), column)
    if options.method == "width":
        return at_cuts(equal_widths(column, options.bins), column)
    if options.method in ("kex", "fuzzy"):
        cuts, lows, highs = kex_borders(column, options.alpha, options.min_rows, options.by_lift)
        if options.method == "kex":
            return at_cuts(cuts, column)
        return Bins(_halfway(lows, highs), np.column_stack([lows, highs]), is_fuzzy=True)
    if options.method == "mdl":
        splits = mdl_splits(column)
    elif options.method == "hellinger":
        splits = hellinger_splits(column, options.bins, options.min_rows)
    else:
        splits = frequency_splits(column, options.bins)
    return at_cuts(_halfway(values[splits - 1], values[splits]), column)


def at_cuts(cuts: Floats, column: SortedColumn) -> Bins:
    values, ends = column.values, np.searchsorted(column.values, cuts, "right")
    gaps = [(values[end - 1] if end else -np.inf, values[end] if end < len(values) else np.inf) for end in ends]
    return Bins(cuts, np.reshape(gaps, (-1, 2)))


def _halfway(lows: Floats, highs: Floats) -> Floats:
    """Without the noise in the last digit, where there is room for that."""
    middles = lows / 2 + highs / 2
    tidy = np.array([float(f"{middle:.15g}") for middle in middles])
    return np.where((tidy >= lows) & (tidy < highs), tidy, np.where(middles < highs, middles, lows))


def check_parts(ramps_of_rows: Ints, sizes: Floats) -> None:
    """So many rows lie on so many ramps each."""
    remedy = "Make fewer columns fuzzy, or use kex."
    if (most := int(ramps_of_rows.max(initial=0))) > np.log2(MOST_PARTS_OF_A_ROW):
        cause = f"A row lies on the ramps of {most} columns"
        raise UmbelError(f"{cause}, and would be split into over {MOST_PARTS_OF_A_ROW:,} parts.", "method", remedy)
    if (added := (2.0**ramps_of_rows - 1) @ sizes) > MOST_ADDED_ROWS:
        raise UmbelError(f"That would add {added:,.0f} rows, and the limit is {MOST_ADDED_ROWS:,}.", "method", remedy)


def partial_rows(bins: Sequence[Bins], values: Floats) -> tuple[Ints, Floats, Ints]:
    """The parts' codes, their shares, and the row that each is a part of."""
    memberships = [binning.memberships(column) for binning, column in zip(bins, values.T, strict=True)]
    ramps = np.sum([shares > 0 for _, shares in memberships], axis=0)
    check_parts(ramps, np.ones(len(ramps)))
    rows = np.repeat(np.arange(len(values)), 2**ramps)
    part, ramps_left = np.arange(len(rows)) - np.searchsorted(rows, rows), ramps[rows]
    codes, weights = np.empty((len(rows), len(bins)), np.int32), np.ones(len(rows))
    for index, (lower, shares) in enumerate(memberships):
        upper_share = shares[rows]
        ramps_left -= upper_share > 0
        is_upper = (upper_share > 0) & (part >> ramps_left & 1 == 1)
        codes[:, index] = lower[rows] + is_upper
        weights *= np.where(is_upper, upper_share, 1 - upper_share)
    return codes, weights, rows
