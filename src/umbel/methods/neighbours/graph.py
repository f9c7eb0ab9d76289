"""Each row's nearest other rows: exactly where a tree makes that cheap, and otherwise approximately."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled
from umbel.methods.limits import require_time
from umbel.methods.neighbours import approximate, exact
from umbel.methods.neighbours.exact import core_distance
from umbel.methods.neighbours.kdtree import KDTree, kd_tree

_FEW_COLUMNS, _MOST_COLUMNS_FOR_A_TREE, _LONGEST_LIST = 10, 100, 300
_CELLS_OF_A_QUICK_JOB = 1e11  # pairs of rows, times columns
_QUICK_SECONDS, _SECONDS_A_ROW = 4.0, 3e-5


@dataclass(frozen=True)
class Neighbours:
    """Distances are unrooted here: squared, unless they are Manhattan's."""

    points: Floats
    unrooted: Floats  # row, neighbour: the nearest first
    rows: Ints
    cores: Floats  # how far each row is from enough others to be a core
    recall: float | None  # the share of a sample's true neighbours that were found; None if the search was exact
    searched_tree: KDTree | None

    @cached_property
    def tree(self) -> KDTree:
        return self.searched_tree or kd_tree(self.points)

    @property
    def distances(self) -> Floats:
        return self.rooted(self.unrooted)

    def rooted(self, unrooted: Floats) -> Floats:
        return unrooted if self.searched_tree and self.searched_tree.is_manhattan else np.sqrt(unrooted)


def neighbours_of(
    points: Floats,
    count: int,
    min_samples: int = 1,
    weights: Floats | None = None,
    is_exact: bool = False,
    is_manhattan: bool = False,
) -> Neighbours:
    """Up to `count` for each row. A row that is alone is its own.

    A core has `min_samples` rows within its distance, itself among them, and each counts as often as its weight says.
    """
    points = np.require(points, np.float32 if points.dtype == np.float32 else np.float64, ["C", "W"])
    size, width = points.shape
    count, others = min(count, size - 1), min_samples - 1
    weights = None if weights is None or (weights == 1).all() else np.require(weights, np.float64, ["C", "W"])
    if size == 1:
        return Neighbours(points, np.zeros((1, 1)), np.zeros((1, 1), np.int32), np.zeros(1), None, None)
    searched = max(count, min(others, size - 1))
    is_quick = size * size * width < _CELLS_OF_A_QUICK_JOB
    is_exact = is_exact or is_manhattan or is_quick or width <= _FEW_COLUMNS or searched > min(size // 8, _LONGEST_LIST)
    if is_exact or width <= _MOST_COLUMNS_FOR_A_TREE:
        tree = kd_tree(points, is_manhattan)
        seconds = 0.0 if is_quick else exact.estimated_seconds(tree, searched)
        if is_exact or seconds < max(_QUICK_SECONDS, size * _SECONDS_A_ROW):
            require_time(seconds, f"Finding the neighbours of {size:,} rows", "Cluster a sample, or fewer columns.")
            return Neighbours(points, *exact.search(tree, tree, count, others, weights), None, tree)
    squares, rows, recall = approximate.search(points, searched)
    cores = _core_distances(squares, rows, others, np.empty(0) if weights is None else weights)
    return Neighbours(points, squares[:, :count].copy(), rows[:, :count].copy(), cores, recall, None)


@compiled
def _core_distances(squares: Floats, rows: Ints, others: int, weights: Floats) -> Floats:
    cores = np.empty(len(rows))
    for row in range(len(rows)):
        cores[row] = core_distance(squares[row], rows[row], row, others, rows.shape[1], weights)
    return cores
