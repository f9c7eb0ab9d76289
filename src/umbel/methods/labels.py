"""Small operations on the labels of a partition."""

import numpy as np
from scipy import sparse

from umbel.core.arrays import Floats, Ints


def cluster_sums(values: Floats, labels: Ints, count: int) -> Floats:
    """Each cluster's column sums."""
    size = len(labels)
    return np.ascontiguousarray(sparse.csc_array((np.ones(size), labels, np.arange(size + 1)), (count, size)) @ values)


def without_small(labels: Ints, least: float) -> Ints:
    """Clusters of fewer rows become noise, which is -1, and the others are numbered from 0."""
    is_kept = np.bincount(labels + 1)[1:] >= least
    return np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), -1)[labels]
