"""Hierarchies with no graph: chooses among SciPy, the spanning tree, the tree of centres and the chain."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from umbel.core.arrays import Floats
from umbel.methods.hierarchy.chain import merge_by_chain
from umbel.methods.hierarchy.distances import ABSOLUTE, SQUARES, MetricSpace
from umbel.methods.hierarchy.free_centres import merge_by_nearest_centres
from umbel.methods.hierarchy.pairs import AVERAGE, COMPLETE, SINGLE
from umbel.methods.limits import require_time
from umbel.methods.neighbours.graph import neighbours_of
from umbel.methods.neighbours.spanning import rows_to_list, spanning_tree

# Up to here SciPy is quicker than loading a kernel, and even ties fall as a textbook example has them.
_MOST_ROWS_FOR_SCIPY = 1_000
_SCIPY_NAMES = {"midpoint": "median", "manhattan": "cityblock"}
_CHAIN_RULES = {"single": SINGLE, "complete": COMPLETE, "average": AVERAGE}
_SECONDS_A_PAIR, _SECONDS_A_CELL = 3e-9, 0.5e-9


def merge_freely(rows: Floats, space: MetricSpace, method: str, metric: str, weights: Floats | None) -> Floats:
    size, columns = rows.shape
    if size <= _MOST_ROWS_FOR_SCIPY and metric != "gower" and weights is None:
        distances = np.maximum(pdist(rows, _SCIPY_NAMES.get(metric, metric)), 0.0)
        return np.asarray(hierarchy.linkage(distances, _SCIPY_NAMES.get(method, method)))
    if method not in _CHAIN_RULES:
        return merge_by_nearest_centres(space.rows, method)
    if method == "single" and space.kind in (SQUARES, ABSOLUTE):
        nearest = neighbours_of(space.rows, rows_to_list(columns), is_exact=True, is_manhattan=space.kind == ABSOLUTE)
        matrix = spanning_tree(nearest).linkage()
        matrix[:, 2] = space.unit * matrix[:, 2] ** (1 if space.rooted or space.kind == ABSOLUTE else 2)
        return matrix
    job, seconds = (
        f"{method.capitalize()} linkage of {size:,} rows",
        size**2 / 2 * (_SECONDS_A_PAIR + columns * _SECONDS_A_CELL),
    )
    require_time(seconds, job, "Cluster a sample, or use Ward linkage.")
    return merge_by_chain(space, _CHAIN_RULES[method], job)
