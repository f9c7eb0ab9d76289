"""Genie (Gagolewski, Bartoszuk and Cena 2016): single linkage that keeps the clusters' sizes from growing unequal.

While the Gini index of the sizes is above a threshold, the next merge takes the shortest edge of a smallest cluster.
"""

import numpy as np

from umbel.core.arrays import Ints
from umbel.methods.compiling import compiled, inner, variable
from umbel.methods.hierarchy.heap import Heap, empty_heap, pop, push
from umbel.methods.neighbours.spanning import SpanningTree, root_of

# Columns of `census`, a Fenwick tree over the sizes.
_CLUSTERS, _ROWS = range(2)


def genie_order(tree: SpanningTree, gini: float, copies: Ints | None = None) -> SpanningTree:
    """The same edges, in the order in which Genie merges along them. Each row counts as often as it has copies."""
    size = len(tree.ends) + 1
    sizes = np.ones(size, np.intp) if copies is None else copies.astype(np.intp)
    # Each cluster has a skew heap of its edges' ends, numbered by length. A sorted list is such a heap.
    rows = tree.ends.flatten()
    ends = np.argsort(rows, kind="stable")
    is_first = np.diff(rows[ends], prepend=-1) > 0
    children = np.full((len(ends), 2), -1)
    children[ends[:-1], 0] = np.where(is_first[1:], -1, ends[1:])
    order, census = np.empty(size - 1, np.intp), np.zeros((sizes.sum() + 1, 2), np.intp)
    if size > 1:
        _merge(rows, sizes, gini, ends[is_first], children, np.arange(size), census, empty_heap(2 * size), order)
    return SpanningTree(tree.ends[order], tree.lengths[order])


@inner
def _recount(census: Ints, size: int, change: int, clusters: int, rows: int) -> int:
    """Adds or removes a cluster. Returns the sum of its differences in size from the others, which number so many."""
    place = size
    while place < len(census):
        census[place, _CLUSTERS] += change
        census[place, _ROWS] += change * size
        place += place & -place
    smaller, their_rows, place = 0, 0, size - 1
    while place:
        smaller, their_rows = smaller + census[place, _CLUSTERS], their_rows + census[place, _ROWS]
        place -= place & -place
    return 2 * (size * smaller - their_rows) + rows - size * clusters


@inner
def _melded(children: Ints, first: int, second: int) -> int:
    if first < 0 or second < 0:
        return max(first, second)
    top = node = min(first, second)
    rest = max(first, second)
    while rest >= 0:
        right = children[node, 1]
        children[node, 1] = children[node, 0]
        following = rest if right < 0 else min(right, rest)
        rest = -1 if right < 0 else max(right, rest)
        children[node, 0] = following
        node = following
    return top


@compiled
def _merge(
    rows: Ints,
    sizes: Ints,
    gini: float,
    tops: Ints,
    children: Ints,
    parents: Ints,
    census: Ints,
    by_size: Heap,
    order: Ints,
) -> None:
    """`rows` has each end's row, and is set to -1 when its edge is used."""
    differences, total, shortest = 0, 0, 0
    for row in range(len(sizes)):
        differences += _recount(census, sizes[row], variable(1), row, total)
        total += sizes[row]
        push(by_size, float(sizes[row]), row, tops[row])
    for merge in range(len(order)):
        clusters = len(sizes) - merge
        while rows[2 * shortest] < 0:
            shortest += 1
        edge = shortest
        while differences > gini * (clusters - 1) * total:
            size, cluster, end = pop(by_size)
            if parents[cluster] == cluster and sizes[cluster] == size:
                edge = end // 2
                break
        kept, gone = root_of(parents, rows[2 * edge]), root_of(parents, rows[2 * edge + 1])
        order[merge], rows[2 * edge], rows[2 * edge + 1] = edge, -1, -1
        joined, others = sizes[kept] + sizes[gone], total - sizes[kept] - sizes[gone]
        differences -= _recount(census, sizes[kept], variable(-1), clusters - 1, total - sizes[kept])
        differences -= _recount(census, sizes[gone], variable(-1), clusters - 2, others)
        differences += _recount(census, joined, variable(1), clusters - 2, others)
        top = _melded(children, tops[kept], tops[gone])
        while top >= 0 and rows[top] < 0:
            top = _melded(children, children[top, 0], children[top, 1])
        parents[gone], sizes[kept], tops[kept] = kept, joined, top
        push(by_size, float(joined), kept, max(top, 0))
