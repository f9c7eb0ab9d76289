"""Planes on which to draw clusters."""

import numpy as np

from umbel.core.arrays import Floats, Ints

# The squared radius that holds 90% of a Gaussian in the plane.
_RADIUS_SQUARED = -2 * np.log(0.1)


def separating_plane(points: Floats, labels: Ints) -> Floats:
    """Two directions, as columns: those that best separate the clusters (Fisher's), and then those of most spread."""
    centred = points - points.mean(axis=0)
    present, places = np.unique(labels, return_inverse=True)
    means = np.array([centred[labels == label].mean(axis=0) for label in present])[places]
    within = (centred - means).T @ (centred - means) / len(points)
    # The ridge keeps a direction with next to no spread from filling the picture.
    sizes, axes = np.linalg.eigh(within + (0.02 * centred.var(axis=0).mean() + 1e-12) * np.eye(len(within)))
    whitener = axes / np.sqrt(sizes)
    between = (means.T @ means + 1e-6 * centred.T @ centred) / len(points)
    plane = whitener @ np.linalg.eigh(whitener.T @ between @ whitener)[1][:, :-3:-1]
    return np.asarray(plane * np.where(plane.sum(axis=0) < 0, -1.0, 1.0))


def ellipse(centre: Floats, covariance: Floats) -> Floats:
    """Points on the outline that holds 90% of a Gaussian's rows."""
    sizes, axes = np.linalg.eigh(covariance)
    angles = np.linspace(0, 2 * np.pi, 61)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(centre + circle * np.sqrt(_RADIUS_SQUARED * np.maximum(sizes, 0.0)) @ axes.T)
