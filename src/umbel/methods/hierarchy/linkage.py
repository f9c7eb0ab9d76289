"""`linkage`: check the request and hand it to the algorithm that suits it."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, pick_name
from umbel.methods.hierarchy import centres, pairs
from umbel.methods.hierarchy.distances import (
    METRICS,
    SQUARES,
    MetricSpace,
    checked_mask,
    checked_weights,
    rows_for,
    space_of,
)
from umbel.methods.hierarchy.inputs import as_adjacency, categorical_columns
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.hierarchy.unconstrained import merge_freely
from umbel.methods.limits import require_time

METHODS = ("single", "complete", "average", "ward", "centroid", "midpoint")

_OTHER_NAMES = {"median": "midpoint", "cityblock": "manhattan"}
_BY_CENTRES = {"ward": centres.WARD, "centroid": centres.CENTROID}
_BY_PAIRS = {"single": pairs.SINGLE, "complete": pairs.COMPLETE, "average": pairs.AVERAGE, "midpoint": pairs.MIDPOINT}
_SECONDS_A_PAIR, _SECONDS_A_CELL = 2e-9, 0.5e-9


def linkage(
    X: Any,
    method: str = "ward",
    metric: str = "euclidean",
    graph: Any = None,
    *,
    categorical: Any = None,
    weights: Any = None,
) -> Tree:
    """Merge the two closest clusters of rows again and again, until one is left.

    Parameters
    ----------
    X
        An array or data frame, rows by columns. It is not scaled. Only gower accepts blanks.
    method
        single, complete, average, ward, centroid or midpoint (SciPy's median). Heights are SciPy's: for Ward, the
        square root of twice the rise in the sum of squares.
    metric
        euclidean, sqeuclidean, manhattan, hamming, cosine, correlation or gower. Ward, centroid and midpoint need
        euclidean.
    graph
        A SciPy sparse adjacency matrix. Two clusters merge only if an edge joins them, but their distance is still
        taken over all their members (full-order linkage; Guo, IJGIS 2008). Of equal merges, the one whose older
        cluster has the lowest number goes first, and then the one whose newer cluster has.
    categorical
        For gower, True for each column whose cells are codes. A data frame's types are the default.
    weights
        A weight for each column, which multiplies its term in the metric, as in SciPy.
    """
    method, metric = _known(method, METHODS, "linkage"), _known(metric, METRICS, "metric")
    if method in ("ward", "centroid", "midpoint") and metric != "euclidean":
        cause = f"{method.capitalize()} linkage works with the centres of clusters, so it needs the euclidean metric."
        raise UmbelError(cause, remedy=f"With {metric}, use average, complete or single linkage.")
    rows = rows_for(X, metric)
    size, columns = rows.shape
    weights, categorical = checked_weights(weights, columns), checked_mask(categorical, columns)
    if metric == "gower" and categorical is None:
        categorical = categorical_columns(X)
    elif metric not in ("gower", "hamming") and categorical is not None and categorical.any():
        raise UmbelError(f"The {metric} metric would take the codes of categories for amounts.", remedy="Use gower.")
    space = space_of(rows, metric, weights, categorical)

    if graph is not None:
        merges = _merge_neighbours(space, as_adjacency(graph, size), method)
    else:
        merges = merge_freely(rows, space, method, metric, weights) if size > 1 else np.empty((0, 4))
    return Tree(_with_pieces_joined(merges, size), method, metric, size - len(merges), weights, categorical)


def _known(name: str, names: tuple[str, ...], what: str) -> str:
    return pick_name(_OTHER_NAMES.get(str(name).strip().casefold(), str(name)), names, what)


def _merge_neighbours(space: MetricSpace, graph: sparse.csr_array, method: str) -> Floats:
    if method in _BY_CENTRES:
        merges = centres.merge_by_centres(space.rows, graph, _BY_CENTRES[method])
        merges[:, 2] = np.sqrt(merges[:, 2])
    elif method == "average" and space.kind == SQUARES and not space.rooted:
        merges = centres.merge_by_centres(space.rows, graph, centres.MEAN_SQUARE)
    else:
        sizes = np.bincount(connected_components(graph, directed=False)[1]).astype(np.float64)
        seconds = float(np.square(sizes).sum()) / 2 * (_SECONDS_A_PAIR + space.rows.shape[1] * _SECONDS_A_CELL)
        remedy = "Use Ward or centroid linkage, or average linkage with sqeuclidean, which are quick under a graph."
        require_time(seconds, f"{method.capitalize()} linkage of {len(space.rows):,} rows", remedy)
        merges = pairs.merge_by_pairs(space, graph, _BY_PAIRS[method])
    merges[:, 2] *= space.unit
    return merges


def _with_pieces_joined(merges: Floats, size: int) -> Floats:
    """Complete the matrix: the pieces join one at a time, at infinite height."""
    if len(merges) == size - 1:
        return merges
    is_root = np.ones(size + len(merges), np.bool_)
    is_root[merges[:, :2].astype(np.intp)] = False
    roots = np.flatnonzero(is_root)
    sizes = np.concatenate([np.ones(size), merges[:, 3]])[roots]
    so_far = np.concatenate([roots[:1], len(is_root) + np.arange(len(roots) - 2)])
    sides = np.sort(np.column_stack([so_far, roots[1:]]), axis=1)
    return np.vstack([merges, np.column_stack([sides, np.full(len(sides), np.inf), np.cumsum(sizes)[1:]])])
