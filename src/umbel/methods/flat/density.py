"""DBSCAN, OPTICS and HDBSCAN, with parameters from the data. All three rest on one spanning tree."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.methods.distinct_rows import DistinctRows, distinct_rows
from umbel.methods.flat.optics import reachability
from umbel.methods.flat.types import FlatFit, FlatOptions
from umbel.methods.hierarchy.densities import DensityHierarchy
from umbel.methods.labels import without_small
from umbel.methods.limits import require_time
from umbel.methods.neighbours import exact
from umbel.methods.neighbours.graph import Neighbours
from umbel.methods.neighbours.search import k_nearest, reach_of
from umbel.methods.neighbours.spanning import rows_to_list, spanning_tree

_MOST_IN_A_CORE = 100  # unless more are asked for
_SEARCHES_FOR_OPTICS = 20  # Its time, in those of finding every row's nearest.


@dataclass(frozen=True)
class _Densities:
    points: Floats
    rows: DistinctRows
    min_samples: int

    @cached_property
    def neighbours(self) -> Neighbours:
        progress.stage("Finding each row's neighbours")
        return self.rows.neighbours(rows_to_list(self.points.shape[1]), self.min_samples)

    @cached_property
    def hierarchy(self) -> DensityHierarchy:
        return DensityHierarchy(spanning_tree(self.neighbours), np.sqrt(self.neighbours.cores), self.rows.weights)

    def fit(self, labels: Ints, least: int, reach: float | None = None, **parameters: float) -> FlatFit:
        """From the labels of all the rows."""
        labels, parameters = (
            without_small(labels, least),
            parameters | {"min_samples": self.min_samples, "min_size": least},
        )
        fit = FlatFit(labels, parameters, self.points, labels, reach or reach_of(self.points))
        return replace(fit, recall=self.neighbours.recall, is_dithered=self.rows.originals is not None)

    def at_radius(self, radius: float, least: int) -> FlatFit:
        """A border row takes the cluster of the nearest core, as a new row does."""
        labels, points = self.hierarchy.cores_at(radius), self.rows.points
        if len(cores := np.flatnonzero(labels >= 0)):
            distances, nearest = k_nearest(points[cores], points[labels < 0], 1)
            labels[labels < 0] = np.where(distances[:, 0] <= radius, labels[cores[nearest[:, 0]]], -1)
        return self.fit(self.rows.labels_of_rows(labels), least, radius, eps=radius)


def _densities(points: Floats, options: FlatOptions, seed: int, usual: int | None = None) -> _Densities:
    """A radius that was given is meant for the values as they are, so rounding is then left alone."""
    if (options.min_samples or 0) > len(points):
        raise UmbelError(Hint("{min_samples} must be at most the number of rows, {:,}.", len(points)), "min_samples")
    usual = usual or min(max(min(2 * points.shape[1], 20), round(math.sqrt(len(points)) / 3), 5), len(points) // 4)
    count = options.min_samples or max(min(usual, _MOST_IN_A_CORE, len(points)), 2)
    return _Densities(points, distinct_rows(points, 0 if options.eps else count, seed), count)


def _least_size(options: FlatOptions, densities: _Densities) -> int:
    return options.min_size or max(options.least_cluster(len(densities.points)), densities.min_samples)


def fit_dbscan(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    densities = _densities(points, options, seed)
    least = options.min_size or (1 if options.eps else _least_size(options, densities))
    return densities.at_radius(options.eps or densities.hierarchy.steadiest_radius(least)[0], least)


def fit_optics(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    densities = _densities(points, options, seed)
    rows, neighbours, least = densities.rows, densities.neighbours, _least_size(options, densities)
    seconds = _SEARCHES_FOR_OPTICS * exact.estimated_seconds(neighbours.tree, 1)
    require_time(seconds, f"OPTICS on {len(points):,} rows", Hint("Use {method=hdbscan}, or fewer columns."))
    order, distances, predecessors = reachability(rows, neighbours.cores)
    if options.xi:
        from sklearn.cluster import cluster_optics_xi

        graph = {"reachability": distances, "predecessor": predecessors, "ordering": order}
        sizes = {"min_samples": max(densities.min_samples, 2), "min_cluster_size": max(min(least, len(points)), 2)}
        with np.errstate(divide="ignore", invalid="ignore"):
            labels = cluster_optics_xi(**graph, **sizes, xi=options.xi)[0]
        firsts = np.unique(rows.of_row, return_index=True)[1]
        fit = densities.fit(rows.labels_of_rows(labels[firsts]), least, xi=options.xi)
    else:
        fit = densities.at_radius(options.eps or densities.hierarchy.steadiest_radius(least)[0], least)
    return replace(fit, reachability=(order, distances[order]))


def fit_hdbscan(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    densities = _densities(points, options, seed, options.min_size)
    least = max(_least_size(options, densities), 2)
    labels = densities.hierarchy.most_stable(least)
    is_unaided = not (options.min_size or options.min_samples)
    if is_unaided and (labels.max() < 0 or not densities.hierarchy.steadiest_radius(least)[1]):
        labels = np.zeros(len(labels), np.intp)  # The root is never a cluster, so it would cut even one blob.
    return densities.fit(densities.rows.labels_of_rows(labels), least)
