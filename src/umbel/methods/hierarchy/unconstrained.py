"""Hierarchies with no graph: SciPy's while the distances are cheap to hold, and fastcluster's beyond that."""

import fastcluster
import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.core.threads import run_in_shares
from umbel.methods.compiling import compiled
from umbel.methods.hierarchy.distances import ABSOLUTE, PADDING, SQUARES, MetricSpace, by_column, measure
from umbel.methods.hierarchy.limits import require_memory, require_time
from umbel.methods.hierarchy.waiting import run_aside

# Up to here SciPy does the work, so that even ties fall as they do in SciPy.
_MOST_ROWS_FOR_SCIPY = 5_000
_SCIPY_NAMES = {"midpoint": "median", "manhattan": "cityblock"}
_SECONDS_A_PAIR, _SECONDS_A_CELL = 6e-9, 1.5e-9
_CELLS_BETWEEN_RETURNS = 200_000_000
_TILE = 1024


@compiled
def _measure_rows(space: MetricSpace, cells: Floats, first: int, stop: int, distances: Floats) -> None:
    size = len(space.rows)
    out = np.empty((1, _TILE + PADDING))
    for row in range(first, stop):
        offset = row * (2 * size - row - 3) // 2 - 1
        for start in range(row + 1, size, _TILE):
            count = min(_TILE, size - start)
            measure(space, row, cells, start, count, out)
            for place in range(count):
                distances[offset + start + place] = out[0, place] * space.unit


def _all_distances(space: MetricSpace) -> Floats:
    """The upper triangle, row by row."""
    size = len(space.rows)
    cells, distances = by_column(space.rows), np.empty(size * (size - 1) // 2)
    step = max(1, _CELLS_BETWEEN_RETURNS // cells.size)

    def work(first: int, stop: int) -> None:
        for start in range(first, stop, step):
            _measure_rows(space, cells, start, min(start + step, stop), distances)

    progress.stage("Measuring distances")
    run_in_shares(work, size)
    return distances


def _without_matrix(space: MetricSpace, method: str) -> Floats:
    metric = "cityblock" if space.kind == ABSOLUTE else "euclidean" if space.rooted else "sqeuclidean"
    # These routines average coordinates, which far from the origin would lose digits.
    rows = space.rows if method == "single" else space.rows - np.median(space.rows, axis=0)
    matrix: Floats = fastcluster.linkage_vector(rows, method, metric)
    matrix[:, 2] *= space.unit
    return matrix


def merge_freely(rows: Floats, space: MetricSpace, method: str, metric: str, weights: Floats | None) -> Floats:
    size, columns = rows.shape
    name = _SCIPY_NAMES.get(method, method)
    matrix: Floats
    if size <= _MOST_ROWS_FOR_SCIPY:
        if metric == "gower" or weights is not None:
            distances = _all_distances(space)
        else:
            distances = np.maximum(pdist(rows, _SCIPY_NAMES.get(metric, metric)), 0.0)
        matrix = hierarchy.linkage(distances, name)
        return matrix

    pairs = size * (size - 1) / 2
    job = f"{method.capitalize()} linkage of {size:,} rows"
    require_time(
        pairs * (_SECONDS_A_PAIR + columns * _SECONDS_A_CELL),
        job,
        "Cluster a sample, or use Ward linkage under a graph of neighbours.",
    )
    if method not in ("complete", "average") and space.kind in (SQUARES, ABSOLUTE):
        return run_aside(lambda: _without_matrix(space, name), lambda: job)
    require_memory(
        8 * pairs, job, "Use Ward linkage or a graph of neighbours, which need no such matrix, or cluster a sample."
    )
    distances = _all_distances(space)
    matrix = run_aside(lambda: fastcluster.linkage(distances, name, preserve_input=False), lambda: job)
    return matrix
