"""Berka's KEX: values are coded by the class that they point to, and those with one code go together."""

import numpy as np
from scipy import special

from umbel.core.arrays import Floats, Ints
from umbel.methods.discretisation.ordering import SortedColumn

UNDECIDED = -1
_RUNS_BY_CHANCE = 0.5


def value_codes(counts: Floats, alpha: float, by_lift: bool) -> Ints:
    """A value's class if it has only one; else its commonest, if its classes differ from all rows' at this level.

    A rare class is seldom the commonest, so `by_lift` takes the one that the value has most of against all rows.
    """
    shares = counts.sum(axis=0) / counts.sum()
    differs = special.chdtrc(max(np.count_nonzero(shares) - 1, 1), _chi_square(counts, shares)) < alpha
    commonest = (counts / np.maximum(shares, 1e-300) if by_lift else counts).argmax(axis=1)
    return np.where(differs | (np.count_nonzero(counts, axis=1) == 1), commonest, UNDECIDED)


def _chi_square(counts: Floats, shares: Floats) -> Floats:
    expected = counts.sum(axis=-1, keepdims=True) * shares[shares > 0]
    return np.asarray(((counts[..., shares > 0] - expected) ** 2 / expected).sum(axis=-1))


def kex_borders(
    column: SortedColumn, alpha: float, min_rows: float | None, by_lift: bool
) -> tuple[Floats, Floats, Floats]:
    """For each border: the crisp cut, and the last and the first value that belong wholly to one side."""
    counts, distinct = column.counts(), column.distinct
    totals = counts.sum(axis=0)
    shares, codes = totals / totals.sum(), value_codes(counts, alpha, by_lift)
    starts = np.flatnonzero(np.diff(codes, prepend=UNDECIDED - 1))
    least = np.full(len(shares), min_rows) if min_rows is not None else _lengths_beyond_chance(totals)
    is_kept = (codes[starts] != UNDECIDED) & (np.add.reduceat(counts.sum(axis=1), starts) >= least[codes[starts]])
    starts, stops = starts[is_kept], np.append(starts[1:], len(codes))[is_kept]
    running = np.vstack([np.zeros(len(shares)), counts.cumsum(axis=0)])
    # What lies between two intervals of one class joins both, and what lies outside them all joins the nearest.
    changes = np.flatnonzero(np.diff(codes[starts]))
    ends, beginnings = stops[changes], starts[changes + 1]
    splits = [0]
    for end, beginning, limit in zip(ends, beginnings, [*ends[1:], len(codes)], strict=False):
        joined = np.array([running[beginning] - running[splits[-1]], running[limit] - running[end]])
        below, above = _chi_square(joined, shares)
        splits.append(beginning if below >= above * (1 - 1e-12) else end)
    return distinct[np.array(splits[1:], int) - 1], distinct[ends - 1], distinct[beginnings]


def _lengths_beyond_chance(totals: Floats) -> Floats:
    """For each class, the length of a run that rows in random order would have less than half a time."""
    shares = np.clip(totals / totals.sum(), 1e-300, 1 - 1e-12)
    lengths = np.log(_RUNS_BY_CHANCE / np.maximum(totals.sum() * (1 - shares), 1)) / np.log(shares)
    return np.asarray(np.minimum(np.ceil(lengths - 1e-9), totals * (1 - 1e-9)))


def value_groups(counts: Floats, alpha: float, by_lift: bool) -> Ints:
    """A group for each value, from 0, in the order of the classes. The undecided come last."""
    codes = value_codes(counts, alpha, by_lift)
    return np.unique(np.where(codes == UNDECIDED, counts.shape[1], codes), return_inverse=True)[1]
