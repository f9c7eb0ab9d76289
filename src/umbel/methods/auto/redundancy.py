"""What a clustering shows about its own columns: which do no work, and whether a split only repeats a category."""

from itertools import combinations

import numpy as np
from scipy.special import fdtrc

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.metrics.agreement import cross_table

_BY_CHANCE = 0.003
_LEAST_FREEDOM = 60
_DIFFERENT = 0.4  # in total variation
_MOST = 0.7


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

    def differing_categories(one: int, other: int) -> int:
        tables = (cross_table(fine, column + 1)[[one, other], 1:] for column in codes.T)
        shares = (table / np.maximum(table.sum(axis=1, keepdims=True), 1) for table in tables)
        return sum(np.abs(pair[0] - pair[1]).sum() / 2 > _DIFFERENT for pair in shares)

    telling = [nearest[one] != nearest[other] and differing_categories(one, other) > 1 for one, other in siblings]
    return bool(siblings) and sum(telling) >= _MOST * len(telling)
