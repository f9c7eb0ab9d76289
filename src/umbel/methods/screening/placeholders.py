"""Finds numbers such as -999 that stand for a missing value."""

import numpy as np

from umbel.core.arrays import Floats

_NINES = [10.0**digits - 1 for digits in range(2, 10)]
_CODES = frozenset({*_NINES, *(-nines for nines in _NINES), -999.9, 999.9, 9999.9, -99.9, -99.99, -999.99, -9999.99})
_LEAST_OTHERS = 10


def coded_blanks(ordered: Floats) -> list[float]:
    """Runs of nines at either end of a sorted column, and farther from the rest than the rest are wide."""
    if not len(ordered):
        return []
    # A -1 is one too, if it is repeated more than a count that strays below zero would be.
    if (
        ordered[0] == -1
        and (rest := ordered[ordered > -1]).min(initial=0) >= 0
        and len(np.unique(rest)) >= _LEAST_OTHERS
        and (ordered == -1).sum() > max((rest < 1).sum(), 2)
    ):
        return [-1.0, *coded_blanks(rest)]
    ends = [float(end) for end in dict.fromkeys((ordered[0], ordered[-1])) if end in _CODES]
    rest = ordered[~np.isin(ordered, ends)] if ends else ordered
    if len(rest) < _LEAST_OTHERS or rest[0] == rest[-1]:
        return []
    width = rest[-1] - rest[0]
    return [end for end in ends if max(rest[0] - end, end - rest[-1]) > width or end < 0 <= rest[0]]


def stranded_zeros(ordered: Floats) -> list[float]:
    """A repeated 0 well below a column that otherwise never comes near it, as with a blood pressure of 0."""
    rest = ordered[ordered > ordered[0]] if len(ordered) else ordered
    if len(rest) < 2 * _LEAST_OTHERS or len(ordered) - len(rest) < 3 or ordered[0] != 0:
        return []
    distinct = np.unique(rest)
    if len(distinct) < _LEAST_OTHERS:
        return []
    stranded = rest[0] - ordered[0] > max(0.2 * (np.median(rest) - ordered[0]), 5 * np.median(np.diff(distinct)))
    return [0.0] if stranded else []
