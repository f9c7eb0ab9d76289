"""The ensemble that follows selection."""

from collections.abc import Sequence

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.methods.graphs import affinities, spectral_labels
from umbel.methods.kmeans import k_means
from umbel.methods.metrics.agreement import normalised_information
from umbel.methods.multiview.consensus import consensus
from umbel.methods.multiview.embedding import is_present, view_factor
from umbel.methods.neighbours.graph import neighbours_of

_POWERS, _NEIGHBOURS = (0.25, 0.5), (6, 10, 25)


def joined(views: Sequence[Floats], power: float) -> Floats:
    return np.hstack([view * view_factor(view, power) for view in views])


def by_neighbours(points: Floats, k: int, seed: int, count: int = 10) -> Ints:
    """Spectral clustering; -1 for a subject that has no point."""
    labels, known = np.full(len(points), -1), points[is_present(points)]
    count = min(count, max(len(known) // k - 1, 3))
    distinct = len(np.unique(known, axis=0))
    is_spread = distinct > max(len(known) / 3, k)  # Copies of a few rows are each other's only neighbours.
    labels[is_present(points)] = (
        spectral_labels(affinities(neighbours_of(known, count)), k, seed) if is_spread else k_means(known, k, seed)
    )
    return labels


def combined_clusters(views: Sequence[Floats], complete: Sequence[Floats], k: int, seed: int) -> Ints:
    """CSPA of each view's clustering and of several of the views side by side. A member counts by its agreement."""
    progress.stage("Clustering the views")
    members = [by_neighbours(view, k, seed) for view in views] if len(views) > 1 else []
    for points in (joined(complete, power) for power in _POWERS):
        members += [k_means(points, k, seed, 10), *(by_neighbours(points, k, seed, count) for count in _NEIGHBOURS)]
    likeness = np.array([[normalised_information(member, other) for other in members] for member in members])
    weights = np.ones(len(members))
    for _ in range(3):
        weights = (likeness @ weights / weights.sum() + 1e-3) ** 8
    return consensus(members, k, seed, weights / weights.max())
