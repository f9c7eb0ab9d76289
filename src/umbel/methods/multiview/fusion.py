"""One graph of neighbours for all the views, in distances that follow the shape of the clusters."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from umbel.core.arrays import Floats, Ints
from umbel.methods.graphs import affinities, spectral_labels
from umbel.methods.labels import cluster_means
from umbel.methods.multiview.consensus import consensus
from umbel.methods.neighbours.graph import Neighbours

_NEIGHBOURS, _SHRINKAGE, _ROUNDS = (6, 10, 15), 0.5, 2


def fused_clusters(views: Sequence[Floats], start: Ints, seed: int) -> Ints:
    """Each round measures every view against the spread within the clusters so far, and cuts the graph afresh."""
    labels, k = start, int(start.max()) + 1
    counts = sorted({min(count, max(len(start) // k - 1, 3)) for count in _NEIGHBOURS})
    for _ in range(_ROUNDS):
        distances = summed_distances([_whitened(points, labels) for points in views])
        np.fill_diagonal(distances, np.inf)
        rows = np.argpartition(distances, counts[-1] - 1, axis=1)[:, : counts[-1]]
        rows = np.take_along_axis(rows, np.take_along_axis(distances, rows, 1).argsort(axis=1), 1)
        squares = np.square(np.take_along_axis(distances, rows, 1), dtype=float)
        nearest = (Neighbours(views[0], squares[:, :n], rows[:, :n], squares[:, 0], None, None) for n in counts)
        labels = consensus([spectral_labels(affinities(own), k, seed) for own in nearest], k, seed)
    return labels


def summed_distances(views: Sequence[Floats]) -> Floats:
    """They are not squared, so that one view in which a pair lies far apart does not outvote the rest.

    A view's unit lies between the mean and the spread of its distances. By the mean, the narrowest view would lead.
    """
    total = np.zeros((len(views[0]),) * 2, np.float32)
    for points in views:
        distances = euclidean_distances(points.astype(np.float32))
        some = distances[:: 1 + len(points) // 200]
        total += distances / np.float32(np.sqrt(some.mean() * some.std()) or 1.0)
    return total


def _whitened(points: Floats, labels: Ints) -> Floats:
    residuals = points - cluster_means(points, labels)[labels]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(points))
    return np.asarray(points @ axes / np.sqrt((1 - _SHRINKAGE) * variances + _SHRINKAGE * variances.mean() + 1e-9))
