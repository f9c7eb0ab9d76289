"""Lays a tree's leaves in a line, so that every cluster of every level is one stretch of it."""

from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled


class LeafOrder(NamedTuple):
    starts: Ints  # where each node's stretch begins; the leaves come first
    splits: Ints  # for each place in the line, the least k at which a cluster begins there

    def among(self, leaves: Ints) -> tuple[Ints, Ints]:
        """Some leaves only: their order in the line, and the splits between them."""
        order = np.argsort(self.starts[leaves])
        places = self.starts[leaves[order]]
        return order, np.minimum.reduceat(self.splits[: places[-1] + 1], np.append(0, places[:-1] + 1))

    def branches(self, k: int) -> Ints:
        """For each leaf, the level at which its cluster of level k was born."""
        beginnings = np.where(self.splits <= k, np.arange(len(self.splits)), 0)
        return np.asarray(self.splits[np.maximum.accumulate(beginnings)][self.starts[: len(self.splits)]])


def leaf_order_of(matrix: Floats) -> LeafOrder:
    """The larger child comes first, so a branch goes on in it when it splits."""
    count = len(matrix) + 1
    layout = LeafOrder(np.zeros(2 * count - 1, np.int64), np.ones(count, np.int64))
    _lay_out(
        matrix[:, :2].astype(np.int64, order="C"), np.append(np.ones(count), matrix[:, 3]).astype(np.int64), *layout
    )
    return layout


@compiled
def _lay_out(children: Ints, sizes: Ints, starts: Ints, splits: Ints) -> None:
    count = len(splits)
    for merge in range(count - 2, -1, -1):
        first, second = children[merge, 0], children[merge, 1]
        if sizes[second] > sizes[first]:
            first, second = second, first
        starts[first] = starts[count + merge]
        starts[second] = starts[first] + sizes[first]
        splits[starts[second]] = count - merge
