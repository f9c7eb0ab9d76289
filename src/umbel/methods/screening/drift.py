"""Finds a measurement that splits a cluster only because it shifted over time, as with a new instrument or season."""

from itertools import combinations

import numpy as np

from umbel.core.arrays import Floats, Ints

_LEAST_ROWS = 10
_APART_IN_TIME = 0.8
_ONE_COLUMN = 0.75
_PRESENT = 0.15


def drifting_column(values: Floats, labels: Ints, times: Floats) -> int | None:
    """The column behind two clusters that differ in little else, and that follow each other while the rest go on."""
    found, greatest = None, _ONE_COLUMN
    for time in times.T:
        known = ~np.isnan(time)
        large = np.flatnonzero(np.bincount(labels[known]) >= _LEAST_ROWS)
        for cluster, other in combinations(large, 2):
            rest = known & (labels != cluster) & (labels != other)
            if _in_turn(time[known & (labels == cluster)], time[known & (labels == other)], time[rest]):
                first, second = values[labels == cluster], values[labels == other]
                gaps = (first.mean(axis=0) - second.mean(axis=0)) ** 2 / (first.var(axis=0) + second.var(axis=0) + 1e-6)
                if gaps.max() > greatest * gaps.sum():
                    found, greatest = int(gaps.argmax()), gaps.max() / gaps.sum()
    return found


def _in_turn(own: Floats, other: Floats, rest: Floats) -> bool:
    cuts = np.unique(np.append(own, other))
    first, second = (np.searchsorted(np.sort(times), cuts, "right") / len(times) for times in (own, other))
    best = np.abs(first - second).argmax()
    if min(first[best], second[best]) > 1 - _APART_IN_TIME or max(first[best], second[best]) < _APART_IN_TIME:
        return False
    # In a table that is merely sorted by cluster, no other rows share the two periods.
    during = [((rest >= np.quantile(times, 0.1)) & (rest <= np.quantile(times, 0.9))).sum() for times in (own, other)]
    return bool(min(during) >= max(_LEAST_ROWS, _PRESENT * len(rest)))
