"""Changes to the number of regions: growing them afresh, dissolving the poorest, and seeding the richest."""

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import reverse_cuthill_mckee

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled
from umbel.methods.hierarchy.moves import Area, can_leave
from umbel.methods.labels import without_gaps


def grown(graph: sparse.csr_array, shares: Floats, random: np.random.Generator) -> Ints:
    """Regions that each take neighbours until every column of `shares` adds up to 1, or none is left beside them.

    They start along a front that crosses the map, which leaves few pockets. A unit that suffices alone stays alone.
    """
    shuffled = random.permutation(len(shares))
    front = shuffled[reverse_cuthill_mckee(graph[shuffled][:, shuffled], symmetric_mode=True)]
    order = front[np.argsort(shares[front].min(axis=1) < 1, kind="stable")]
    return _grow(graph.indptr, graph.indices, np.ascontiguousarray(shares), order)


@compiled
def _grow(indptr: Ints, indices: Ints, shares: Floats, order: Ints) -> Ints:
    labels, met_by, queue = np.full(len(order), -1, np.int32), np.full(len(order), -1), np.empty(len(order), np.intp)
    region, totals = 0, np.zeros(shares.shape[1])
    for first in order:
        if labels[first] >= 0:
            continue
        queue[0], met_by[first], head, length, least = first, region, 0, 1, 0.0
        totals[:] = 0
        while head < length and least < 1:
            unit, least = queue[head], np.inf
            labels[unit], head = region, head + 1
            for column in range(len(totals)):
                totals[column] += shares[unit, column]
                least = min(least, totals[column])
            for other in indices[indptr[unit] : indptr[unit + 1]]:
                if labels[other] < 0 and met_by[other] != region:
                    queue[length], met_by[other], length = other, region, length + 1
        region += 1
    return labels


def with_count(graph: sparse.csr_array, area: Area, wealth: Floats, count: int, random: np.random.Generator) -> Ints:
    """With that many regions, or as near as the map allows. `wealth` says how many each region's totals would fill."""
    if count <= len(wealth):
        return _dissolved(graph, area.labels, wealth, len(wealth) - count)
    # As seats are shared out by D'Hondt's rule.
    room = np.minimum(area.sizes.astype(np.intp) - 1, count - len(wealth))
    hosts = np.repeat(np.arange(len(wealth)), room)
    parts = 2 + np.arange(len(hosts)) - np.repeat(np.cumsum(room) - room, room)
    chosen = hosts[np.argsort(-wealth[hosts] / parts, kind="stable")[: count - len(wealth)]]
    _seed(area, np.bincount(chosen, minlength=len(wealth)), random.permutation(len(area.labels)))
    return area.labels


def _dissolved(graph: sparse.csr_array, labels: Ints, wealth: Floats, count: int) -> Ints:
    """So many of the poorest regions each join their poorest neighbour."""
    edges, wealth, joined = graph.tocoo(), wealth.copy(), DisjointSet(range(len(wealth)))
    borders = sparse.csr_array((np.ones(edges.nnz), (labels[edges.row], labels[edges.col])), (len(wealth),) * 2)
    for region in np.argsort(wealth, kind="stable").tolist():
        if joined.n_subsets <= len(wealth) - count:
            break
        beside = {joined[other] for other in borders.indices[borders.indptr[region] : borders.indptr[region + 1]]}
        if beside := beside - {joined[region]}:
            host = min(beside, key=lambda other: (wealth[other], other))
            total = wealth[host] + wealth[joined[region]]
            joined.merge(region, host)
            wealth[joined[region]] = total
    return without_gaps(np.array([joined[region] for region in range(len(wealth))]))[labels].astype(np.int32)


@compiled
def _seed(area: Area, wanted: Ints, order: Ints) -> None:
    """Makes a region of one unit, so many times in each region."""
    count, has_changed = len(wanted), True
    while has_changed:
        has_changed = False
        for unit in order:
            home = area.labels[unit]
            if home < len(wanted) and wanted[home] > 0 and can_leave(area, unit):
                wanted[home] -= 1
                area.labels[unit], count, has_changed = count, count + 1, True
