"""The sums from which a column's means, shares and variances in each cluster follow."""

from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.explain.contrasts import level_counts


class ColumnSums(NamedTuple):
    """Over each cluster's rows in which the column is known."""

    weights: Floats
    squared_weights: Floats
    sums: Floats  # cluster, level; or for a measurement the deviations from `centre`, and their squares
    centre: float = 0.0
    unit: float = 1.0  # of the deviations, so that their squares fit in a double
    is_amount: bool = False  # it has no negative value


def sums_of(cells: Floats | Ints, levels: int, labels: Ints, weights: Floats, size: int) -> ColumnSums:
    """`labels` count from 0, and -1 is no cluster."""
    known = (labels >= 0) & (cells >= 0 if levels else np.isfinite(cells))
    cells, labels, weights = cells[known], labels[known], weights[known]
    totals = [np.bincount(labels, weights**power, size).astype(float) for power in (1, 2)]
    if levels:
        return ColumnSums(totals[0], totals[1], level_counts(cells.astype(np.intp), labels, weights, size, levels))
    low, high = (float(cells.min()), float(cells.max())) if len(cells) else (0.0, 0.0)
    steps = (cells - low) / (unit := high - low or 1.0)
    sums = np.column_stack([np.bincount(labels, weights * steps**power, size) for power in (1, 2)])
    return ColumnSums(totals[0], totals[1], sums.astype(float), low, unit, low >= 0)
