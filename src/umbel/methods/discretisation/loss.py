"""The best accuracy that any classifier could reach: each set of identical rows gets its commonest class."""

from collections.abc import Iterable

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.training_set import combined


def best_accuracy(columns: Iterable[Floats | Ints], classes: Ints, weights: Floats) -> tuple[float, int]:
    """And the number of distinct rows. Blanks are alike."""
    rows: Ints = np.zeros(len(classes), np.int64)
    for column in columns:
        if rows.max() < len(rows) - 1:
            codes = column.astype(np.int64) if column.dtype.kind == "i" else np.unique(column, return_inverse=True)[1]
            rows = combined(rows, codes)
    cells = combined(rows, classes)
    commonest = np.zeros(rows.max() + 1)
    np.maximum.at(commonest, rows, np.bincount(cells, weights)[cells])
    return float(commonest.sum() / weights.sum()), len(commonest)
