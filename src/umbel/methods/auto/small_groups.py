"""Finds, among all the rows, the clusters that are too small for a sample to show."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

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


class Tail(NamedTuple):
    """The rows that lie farthest from every component."""

    data: Data  # in their own units
    shares: Floats  # of all the rows' weight
    distances: Floats  # from the nearest component, squared


def tail_length(rows: int) -> int:
    """0 if it would be too short to hold a group."""
    count = min(_MOST_IN_THE_TAIL, int(_TAIL_SHARE * rows))
    return count if count >= 2 * _LEAST_ROWS else 0


def farthest_rows(distances: Floats, count: int) -> Ints:
    return np.sort(np.argpartition(-distances, count)[:count]) if count < len(distances) else np.arange(len(distances))


def with_small_groups(model: ClusterModel, tail: Tail) -> tuple[ClusterModel, Ints]:
    """And their places in the tail. A group becomes a cluster of one component."""
    placed, members = model.space.place(tail.data)[0], np.empty(0, np.intp)
    complete = np.flatnonzero(~np.isnan(placed.values).any(axis=1))
    if not placed.values.shape[1] or len(complete) < _LEAST_ROWS or tail.distances[complete].max() < _FAR**2:
        return model, members
    for rows in _groups(placed.values[complete], tail.distances[complete], model.mixture):
        mixture = _with_component(model.mixture, placed.take(complete[rows]), tail.shares[complete[rows]].sum())
        model = replace(model, mixture=mixture, owners=np.append(model.owners, model.size))
        members = np.append(members, complete[rows])
    return model, members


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
