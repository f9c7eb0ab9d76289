"""Finds, among all the rows, the clusters that are too small for a sample to show."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.auto.model import ClusterModel
from umbel.methods.data import Data
from umbel.methods.hierarchy.densities import DensityHierarchy
from umbel.methods.mixture.model import Mixture
from umbel.methods.neighbours.graph import neighbours_of
from umbel.methods.neighbours.spanning import spanning_tree

_MOST_IN_THE_TAIL, _TAIL_SHARE, _LEAST_ROWS, _CORE = 4000, 0.01, 15, 5
_WELL_OUT, _VALLEY, _STEPS = 1.25, 1 / 6, np.linspace(0.1, 0.6, 11)
_FAR = 5.0  # deviations from the nearest component


def with_small_groups(model: ClusterModel, data: Data, weights: Floats, distances: Floats) -> ClusterModel:
    """`distances` are each row's from its nearest component, squared. A group becomes a cluster of one component."""
    count = min(_MOST_IN_THE_TAIL, int(_TAIL_SHARE * len(data)))
    if count < 2 * _LEAST_ROWS or not data.values.shape[1]:
        return model
    tail = np.sort(np.argpartition(-distances, count)[:count])
    placed = model.space.place(data.take(tail))[0]
    tail = tail[complete := np.flatnonzero(~np.isnan(placed.values).any(axis=1))]
    if len(tail) < _LEAST_ROWS or distances[tail].max() < _FAR**2:
        return model
    placed, mixture, owners = placed.take(complete), model.mixture, model.owners
    for rows in _groups(placed.values, distances[tail], model.mixture):
        mixture = _with_component(mixture, placed.take(rows), weights[tail[rows]].sum() / weights.sum())
        owners = np.append(owners, owners.max() + 1)
    return replace(model, mixture=mixture, owners=owners) if mixture is not model.mixture else model


def _groups(points: Floats, distances: Floats, mixture: Mixture) -> Iterator[Ints]:
    """Dense sets in the tail, with a valley between each and its nearest component."""
    neighbours = neighbours_of(points, _CORE, _CORE)
    labels = DensityHierarchy(spanning_tree(neighbours), np.sqrt(neighbours.cores), np.ones(len(points))).most_stable(
        _LEAST_ROWS
    )
    edge, taken = distances.min(), np.zeros(len(points), bool)
    farthest = np.flatnonzero(distances > max(_WELL_OUT**2 * edge, _FAR**2))
    sets = [np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])]
    for rows in [*sorted(sets, key=len, reverse=True), farthest]:
        if len(rows) < _LEAST_ROWS or np.median(distances[rows]) < max(_WELL_OUT**2 * edge, _FAR**2):
            continue
        centre = np.median(points[rows], axis=0)
        apart = np.linalg.norm(points - centre, axis=1)
        radius, offsets = np.median(apart[rows]), centre - mixture.means
        step = offsets[np.square(offsets).sum(axis=1).argmin()]
        # Nearer than the tail's edge, the rows are too many to have been listed.
        steps = _STEPS[(1 - _STEPS) ** 2 * np.median(distances[rows]) > edge]
        between = min((np.linalg.norm(points - (centre - t * step), axis=1) <= radius).sum() for t in steps)
        members = np.flatnonzero(apart <= 2 * radius)
        is_one_value = len(np.unique(points[members, np.abs(step).argmax()])) < 3  # Such as a placeholder.
        is_compact = 3 * radius < np.linalg.norm(step) and len(members) >= max(_LEAST_ROWS, 0.8 * len(rows))
        if is_compact and between <= _VALLEY * len(rows) / 2 and not is_one_value and not taken[members].any():
            taken[members] = True
            yield members


def _with_component(mixture: Mixture, rows: Data, share: float) -> Mixture:
    wider = mixture.select(np.append(np.arange(mixture.size), mixture.weights.argmax()))
    deviations = rows.values - rows.values.mean(axis=0)
    scatter = deviations.T @ deviations / len(rows)
    scatter = 0.8 * scatter + np.diag(0.2 * scatter.diagonal() + 1e-3 * scatter.trace() / len(scatter))
    wider.means[-1], wider.covariances[-1] = (
        rows.values.mean(axis=0),
        scatter.diagonal() if mixture.diagonal else scatter,
    )
    wider.shares[-1] = 0.9 * rows.indicators().mean(axis=0) + 0.1 * wider.shares[-1]
    return replace(wider, weights=np.append(mixture.weights * (1 - share), share), made_under=None)
