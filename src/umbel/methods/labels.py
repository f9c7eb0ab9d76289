"""Small operations on the labels of a partition."""

import numpy as np
from scipy import sparse

from umbel.core.arrays import Floats, Ints

_FEWEST_OF_A_CLUSTER = 25


def cluster_sums(values: Floats, labels: Ints, count: int | None = None) -> Floats:
    """Each cluster's column sums."""
    size, count = len(labels), int(labels.max()) + 1 if count is None else count
    return np.ascontiguousarray(sparse.csc_array((np.ones(size), labels, np.arange(size + 1)), (count, size)) @ values)


def cluster_means(values: Floats, labels: Ints) -> Floats:
    """The labels have no gaps."""
    sizes = np.bincount(labels)
    return np.asarray(cluster_sums(values, labels, len(sizes)) / sizes[:, None])


def without_small(labels: Ints, least: float) -> Ints:
    """Clusters of fewer rows become noise, which is -1, and the others are numbered from 0."""
    is_kept = np.bincount(labels + 1)[1:] >= least
    return np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), -1)[labels]


def stratified_sample(labels: Ints, size: int, seed: int = 0) -> Ints:
    """About `size` rows, in order. Each cluster has its share of them, and a small one has more."""
    if len(labels) <= size:
        return np.arange(len(labels))
    _, clusters, counts = np.unique(labels, return_inverse=True, return_counts=True)
    fewest = min(_FEWEST_OF_A_CLUSTER, max(size // len(counts), 2))
    quotas = np.maximum(np.round(counts * size / len(labels)), fewest)
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    order = shuffled[np.argsort(clusters[shuffled], kind="stable")]
    places = np.arange(len(labels)) - (counts.cumsum() - counts)[clusters[order]]
    return np.sort(order[places < quotas[clusters[order]]])


def without_gaps(labels: Ints) -> Ints:
    """Labels from 0 up, in the same order, with none unused."""
    return np.asarray((np.cumsum(np.bincount(labels) > 0) - 1)[labels])
