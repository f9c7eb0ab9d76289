"""The silhouette of a partition (Rousseeuw 1987). `hierarchy.silhouette` scores all the levels of a tree at once."""

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.labels import cluster_sums


def silhouette_samples(sums: Floats, labels: Ints, sizes: Ints) -> Floats:
    """From each row's summed distances to each cluster. A row that is alone scores 0."""
    own = np.arange(len(labels)), labels
    inside, means = sums[own] / np.maximum(sizes[labels] - 1, 1), sums / sizes
    means[own] = np.inf
    nearest = means.min(axis=1) if len(sizes) > 1 else inside
    return np.asarray((nearest - inside) / np.maximum(np.maximum(nearest, inside), 1e-300) * (sizes[labels] > 1))


def silhouette_score(distances: Floats, labels: Ints) -> float:
    """From a square matrix, and labels that run from 0. Quicker than scikit-learn's, which loops over the rows."""
    sizes = np.bincount(labels)
    return float(silhouette_samples(cluster_sums(distances, labels, len(sizes)).T, labels, sizes).mean())
