"""How far two labellings of the same rows agree."""

import numpy as np

from umbel.core.arrays import Floats, Ints


def cross_table(one: Ints, other: Ints) -> Floats:
    """Counts of rows for each pair of labels. Labels run from 0."""
    width = int(other.max()) + 1
    return np.bincount(one * width + other, minlength=(int(one.max()) + 1) * width).reshape(-1, width).astype(float)


def best_overlaps(one: Ints, other: Ints, size: int) -> Floats:
    """For each of `size` clusters in `one`, the Jaccard index with the likest in `other`; NaN if it is empty."""
    table = cross_table(one, other)
    table = np.pad(table, ((0, size - len(table)), (0, 0)))
    unions = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table
    return np.where(table.any(axis=1), (table / np.maximum(unions, 1.0)).max(axis=1), np.nan)
