"""Ward, centroid and midpoint linkage with no graph, in linear memory.

Each cluster proposes a merge with its nearest, which a k-d tree of the centres finds. A proposal whose partner has
since merged is made again when its turn comes. The closest pair is always first, since the newer of the two has seen
the older (Müllner 2011).
"""

from typing import NamedTuple

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled
from umbel.methods.hierarchy.heap import Heap, empty_heap, pop, push
from umbel.methods.limits import require_time
from umbel.methods.neighbours.exact import estimated_seconds
from umbel.methods.neighbours.graph import neighbours_of
from umbel.methods.neighbours.shrinking import ShrinkingTree, move, nearest_left, shrinking_tree
from umbel.methods.simd import BLOCK

_CELLS_BETWEEN_RETURNS = 10**10
_LEFT_AT_A_REBUILD, _SEARCHES_A_ROW = 0.7, 6


class _Clusters(NamedTuple):
    """By SciPy's numbers, but for `in_slot`."""

    centres: Floats  # a merged cluster takes the line of one of its parts
    lines: Ints
    sizes: Floats
    slots: Ints  # -1 unless it lives
    in_slot: Ints
    proposals: Heap
    matrix: Floats


def merge_by_nearest_centres(rows: Floats, method: str) -> Floats:
    size, numbers = len(rows), np.arange(2 * len(rows) - 1)
    centres = rows - np.median(rows, axis=0)  # Means far from the origin would lose digits.
    nearest, proposals = neighbours_of(centres, 1, is_exact=True), empty_heap(size)
    seconds = _SEARCHES_A_ROW * estimated_seconds(nearest.tree, 1)
    require_time(seconds, f"{method.capitalize()} linkage of {size:,} rows", "Cluster a sample, or fewer columns.")
    order = np.argsort(nearest.unrooted[:, 0], kind="stable")  # A sorted array is a heap.
    proposals.heights[:], proposals.pairs[:] = nearest.unrooted[order, 0], order << 32 | nearest.rows[order, 0]
    proposals.length[0] = size
    slots, matrix = np.where(numbers < size, 0, -1), np.empty((size - 1, 4))
    clusters = _Clusters(centres, numbers, np.ones(len(numbers)), slots, np.empty(size, np.intp), proposals, matrix)
    merges, is_ward = 0, method == "ward"
    while merges < size - 1:
        live = np.flatnonzero(slots >= 0)
        divisors = 0.5 / clusters.sizes[live] if is_ward else np.full(len(live), 0.5)
        state = shrinking_tree(centres[clusters.lines[live]], divisors)
        clusters.in_slot[: len(live)] = live[state.tree.rows]
        slots[live[state.tree.rows]] = np.arange(len(live))
        rebuild, step = size - max(int(_LEFT_AT_A_REBUILD * len(live)), 1), 1 + _CELLS_BETWEEN_RETURNS // centres.size
        while merges < rebuild:
            progress.stage(f"Merging clusters: {merges / size:.0%}")
            stop = min(merges + step, rebuild)
            _merge(clusters, state, merges, stop, is_ward, method == "midpoint", np.full(rows.shape[1], np.inf))
            merges = stop
    matrix[:, 2] = np.sqrt(matrix[:, 2])
    if is_ward:  # Its heights fall only by rounding.
        matrix[:, 2] = np.maximum.accumulate(matrix[:, 2])
    return matrix


@compiled
def _merge(
    clusters: _Clusters, state: ShrinkingTree, merge: int, stop: int, is_ward: bool, by_halves: bool, nowhere: Floats
) -> None:
    centres, lines, sizes, slots, in_slot, proposals, matrix = clusters
    while merge < stop:
        height, partner, cluster = pop(proposals)
        if slots[cluster] < 0:
            continue
        slot, centre = slots[cluster], centres[lines[cluster]]
        if slots[partner] < 0:
            nearest, least = nearest_left(state, centre, state.divisors[slot // BLOCK, slot % BLOCK], slot)
            if least > height:
                push(proposals, least, in_slot[nearest], cluster)
                continue
            height, partner = least, in_slot[nearest]
        merged, size = len(matrix) + 1 + merge, sizes[cluster] + sizes[partner]
        matrix[merge, 0], matrix[merge, 1] = min(cluster, partner), max(cluster, partner)
        matrix[merge, 2], matrix[merge, 3] = height, size
        share = 0.5 if by_halves else sizes[partner] / size
        for column in range(len(centre)):
            centre[column] += share * (centres[lines[partner], column] - centre[column])
        divisor = state.divisors[slot // BLOCK, slot % BLOCK] = 0.5 / size if is_ward else 0.5
        move(state, slots[partner], nowhere)
        move(state, slot, centre)
        lines[merged], sizes[merged], slots[merged], in_slot[slot] = lines[cluster], size, slot, merged
        slots[cluster] = slots[partner] = -1
        merge += 1
        nearest, least = nearest_left(state, centre, divisor, slot)
        push(proposals, least, in_slot[nearest], merged)
