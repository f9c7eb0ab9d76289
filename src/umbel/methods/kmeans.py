"""k-means: scikit-learn's, made repeatable, and a weighted one for starting EM whose ties do not depend on units."""

import math
import warnings
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from umbel.core.arrays import Floats, Ints

_LLOYD_ROUNDS = 12


def fit_k_means(points: Floats, k: int, **options: object) -> Any:
    """A fitted `KMeans`. It runs on one thread, since with more the last digits would vary."""
    from sklearn.cluster import KMeans  # Slow to import, and the default method does without it.
    from sklearn.exceptions import ConvergenceWarning

    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return KMeans(k, **options).fit(points)


def k_means(points: Floats, k: int, seed: int, runs: int = 4) -> Ints:
    labels = fit_k_means(points, min(k, len(points)), n_init=runs, random_state=seed % 2**32).labels_
    return np.unique(labels, return_inverse=True)[1]


def weighted_k_means(points: Floats, weights: Floats, k: int, random: np.random.Generator) -> Ints:
    centres = _kmeans_plusplus(points, weights, k, random)
    labels = nearest_centres(points, centres)
    for _ in range(_LLOYD_ROUNDS):
        members = (labels == np.arange(k)[:, None]) * weights
        counts = members.sum(axis=1, keepdims=True)
        centres = np.divide(members @ points, counts, out=centres, where=counts > 0)
        before, labels = labels, nearest_centres(points, centres)
        if np.array_equal(before, labels):
            break
    return labels


def _kmeans_plusplus(points: Floats, weights: Floats, k: int, random: np.random.Generator) -> Floats:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007)."""
    lengths = np.einsum("ij,ij->i", points, points)
    nearest = np.full(len(points), math.inf)
    chosen = []
    for place in range(k):
        odds = np.cumsum(weights * nearest if place else weights)
        draws = random.random(2 + int(math.log(k)) if place else 1) * odds[-1]
        tried = np.minimum(np.searchsorted(odds, draws), len(points) - 1)
        squares = np.clip(lengths[tried, None] + lengths - 2 * points[tried] @ points.T, 0.0, nearest)
        costs = squares @ weights
        # Ties go to the first, also when rounding error has made them unequal.
        best = np.argmax(costs <= costs.min() + 1e-9 * abs(costs.min()))
        chosen.append(tried[best])
        nearest = squares[best]
    return points[chosen]


def nearest_centres(points: Floats, centres: Floats) -> Ints:
    # The small ramp settles exact ties, common among scores and categories, the same way in any units.
    offsets = 0.5 * np.einsum("ij,ij->i", centres, centres) + 1e-9 * np.arange(len(centres))
    return np.asarray(np.argmax(points @ centres.T - offsets, axis=1))
