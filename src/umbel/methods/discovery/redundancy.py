"""What a clustering shows about its own columns: which do no work, and whether a split only repeats a category."""

from itertools import combinations

import numpy as np
from scipy.special import fdtrc

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.metrics.agreement import cross_table

_BY_CHANCE = 0.003
_LEAST_FREEDOM = 60
_EXPLAINED = 0.85


def same_in_all(values: Floats, labels: Ints) -> Bools:
    """The measurements that tell the clusters apart neither alone nor together with the others.

    These are F tests of a column's means, of its spreads, and of its means given the other columns (F-to-remove).
    """
    rows, columns = values.shape
    members = labels[:, None] == np.unique(labels)
    between, free = members.shape[1] - 1, rows - members.shape[1] - columns
    if between < 1 or free < _LEAST_FREEDOM:
        return np.zeros(columns, bool)

    def within(table: Floats) -> Floats:
        return np.asarray(table - members @ (members.T @ table / members.sum(axis=0)[:, None]))

    def scatter(table: Floats) -> Floats:
        return table.T @ table + 1e-6 * np.eye(columns)

    inside, whole, spreads = scatter(within(values)), scatter(values - values.mean(axis=0)), np.abs(within(values))
    ratios = [
        np.diag(whole) / np.diag(inside),
        np.diag(np.linalg.inv(inside)) / np.diag(np.linalg.inv(whole)),
        (spreads.var(axis=0) + 1e-9) / (within(spreads).var(axis=0) + 1e-9),
    ]
    excess = np.maximum(np.max(ratios, axis=0) - 1, 0.0)
    return np.asarray(fdtrc(between, free, excess * free / between) > _BY_CHANCE)


def tells_more(coarse: Ints, fine: Ints, components: Ints, codes: Ints) -> bool:
    """Whether `fine` splits clusters of `coarse` where the `components` already lay, and by no single category."""
    parents, nearest = (cross_table(fine, labels).argmax(axis=1) for labels in (coarse, components))
    siblings = [pair for pair in combinations(np.unique(fine), 2) if parents[pair[0]] == parents[pair[1]]]
    for one, other in siblings:
        if nearest[one] == nearest[other]:
            return False
        for column in codes.T:
            known = column >= 0
            first, second = (
                np.bincount(column[known & (fine == label)], minlength=column.max() + 1) for label in (one, other)
            )
            if np.abs(first / max(first.sum(), 1) - second / max(second.sum(), 1)).sum() / 2 > _EXPLAINED:
                return False
    return bool(siblings)
