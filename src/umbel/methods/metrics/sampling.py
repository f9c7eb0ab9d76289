"""Samples of rows that miss no cluster."""

import numpy as np

from umbel.core.arrays import Ints

_FEWEST_OF_A_CLUSTER = 25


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
