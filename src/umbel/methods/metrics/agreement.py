"""How far two labellings of the same rows agree."""

import numpy as np
from scipy.special import entr

from umbel.core.arrays import Floats, Ints
from umbel.methods import training_set


def cross_table(labels: Ints, other: Ints) -> Floats:
    """Counts of rows for each pair of labels. Labels run from 0."""
    return training_set.cross_table(labels, other, np.ones(len(labels)), int(other.max()) + 1)


def best_overlaps(labels: Ints, other: Ints, size: int) -> Floats:
    """For each of `size` clusters in `labels`, the Jaccard index with the likest in `other`; NaN if it is empty."""
    table = cross_table(labels, other)
    table = np.pad(table, ((0, size - len(table)), (0, 0)))
    unions = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table
    return np.where(table.any(axis=1), (table / np.maximum(unions, 1.0)).max(axis=1), np.nan)


def entropies(table: Floats) -> tuple[float, float, float]:
    """In nats: of a cross-table's rows, of its columns, and what they share."""
    first, other, both = (
        float(entr(part / table.sum()).sum()) for part in (table.sum(axis=1), table.sum(axis=0), table)
    )
    return first, other, max(first + other - both, 0.0)


def normalised_information(labels: Ints, other: Ints) -> float:
    """Over the geometric mean of the entropies. Rows with a label of -1 are left out."""
    if not (known := (labels >= 0) & (other >= 0)).any():
        return 0.0
    first, second, shared = entropies(cross_table(labels[known], other[known]))
    return min(shared / (first * second) ** 0.5, 1.0) if first * second > 1e-15 else float(first + second < 1e-9)
