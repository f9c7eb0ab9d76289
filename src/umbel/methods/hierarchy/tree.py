"""A finished hierarchy, and the ways to cut it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.methods.compiling import compiled


@compiled
def _groups(matrix: Floats, undone: Bools, top: Ints, label_of: Ints, labels: Ints) -> None:
    size, count = len(labels), 0
    for merge in range(size - 2, -1, -1):
        if not undone[merge]:
            top[int(matrix[merge, 0])] = top[int(matrix[merge, 1])] = top[size + merge]
    for row in range(size):
        if label_of[top[row]] < 0:
            label_of[top[row]] = count
            count += 1
        labels[row] = label_of[top[row]]


@dataclass(frozen=True, eq=False)
class Tree:
    """The merges of `size` rows.

    `matrix` has SciPy's layout: row i joins two clusters, at a height, into cluster `size + i`, of a given size. Rows
    are in merge order and heights are raw, so they may fall. The `pieces` of a graph that is not connected are joined
    last, at infinite height.
    """

    matrix: Floats = field(repr=False)
    method: str
    metric: str
    pieces: int = 1
    weights: Floats | None = field(default=None, repr=False)
    categorical: Bools | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        return len(self.matrix) + 1

    def cut(self, k: int) -> Ints:
        """Undo the last k - 1 merges. The k clusters are numbered from 0 in the order of their first rows."""
        if not isinstance(k, Integral) or k < 1:
            raise UmbelError(f"The number of clusters must be a whole number, at least 1, not {k!r}.")
        if k > self.size:
            raise UmbelError(f"Cannot form {k:,} clusters from {counted(self.size, 'row')}.")
        if k < self.pieces:
            raise UmbelError(
                f"Cannot form {counted(k, 'contiguous region')}: the map has {self.pieces:,} separate pieces.",
                remedy=f"Ask for at least {self.pieces:,}, or link the pieces.",
            )
        return self.without(np.arange(self.size - 1) >= self.size - k)

    def cuts_of(self, rows: Ints, ks: Sequence[int]) -> list[Ints]:
        """The labels of some rows at each k. It cuts the whole tree only once, so it suits many small k."""
        most, size = max(ks, default=2), self.size
        sides, finest = self.matrix[size - most :, :2].astype(np.intp), self.cut(most)
        # The top of the tree is a tree of its own, whose leaves are the finest clusters.
        leaves = sides[sides < 2 * size - most]
        members = leaves.copy()
        while (is_merged := members >= size).any():
            members[is_merged] = self.matrix[members[is_merged] - size, 0]
        top = np.zeros((most - 1, 4))
        top[:, :2] = sides - (2 * size - 2 * most)
        top[:, :2][sides < 2 * size - most] = finest[members]
        return [replace(self, matrix=top).cut(k)[finest[rows]] for k in ks]

    def without(self, undone: Bools) -> Ints:
        """The clusters left when the marked merges are undone. Every merge above a marked one must be marked too."""
        nodes, labels = np.arange(2 * self.size - 1), np.empty(self.size, np.int64)
        _groups(np.require(self.matrix, np.float64, ["C", "W"]), undone, nodes, np.full(len(nodes), -1), labels)
        return labels

    def k_at_height(self, height: float) -> int:
        """The number of clusters just before the first merge that is above `height`."""
        if math.isnan(height):
            raise UmbelError("The height of a cut must be a number.")
        return self.size - int(np.searchsorted(self._levels(), height, side="right"))

    def k_at_largest_gap(self, most: int | None = None) -> int:
        """The k, up to `most`, whose next merge rises furthest above all before it. Ties go to the smaller k.

        The infinite gap above the pieces does not count: `pieces` is the answer only when there is no other gap.
        """
        gaps = self.gaps()
        if most is not None:
            gaps = gaps[: max(most - self.pieces, 0)]
        return self.pieces + 1 + int(gaps.argmax()) if gaps.any() else self.pieces

    def gaps(self) -> Floats:
        """How far the next merge rises above all before it, for each k from one more than `pieces`."""
        return np.diff(self._levels())[::-1]

    def _levels(self) -> Floats:
        """The running maximum of the finite heights."""
        return np.maximum.accumulate(self.matrix[: self.size - self.pieces, 2])
