"""Moving units across the borders of regions, one at a time, without ever breaking a region in two."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.compiling import compiled, inlined, inner
from umbel.methods.labels import cluster_sums
from umbel.methods.neighbours.spanning import root_of

# A search for a way round a unit gives up after this many units, divided by the map's size, and the unit stays.
_SEARCH_BUDGET = 100_000_000
_SHORTEST_SEARCH = 64
_WORK_BETWEEN_RETURNS = 20_000_000
_ROUNDING = 1e-12
# Places in `counters`.
_HEAD, _WAITING, _SEARCHES, _WORK = range(4)


class Area(NamedTuple):
    rows: Floats
    indptr: Ints
    indices: Ints
    labels: Ints
    amounts: Floats
    least: Floats
    sizes: Floats
    sums: Floats
    totals: Floats
    queue: Ints  # A ring of the units to look at.
    queued: Bools
    reached_in: Ints  # The last search that came to each unit.
    reached_from: Ints
    frontier: Ints
    joined_to: Ints
    open_ends: Ints
    counters: Ints
    longest_search: int


def connected_parts(graph: sparse.csr_array, labels: Ints) -> int:
    """How many pieces the graph falls into when the edges between regions are taken away."""
    inside = np.repeat(labels, np.diff(graph.indptr)) == labels[graph.indices]
    within = sparse.csr_array((inside, graph.indices, graph.indptr), graph.shape, copy=True)
    within.eliminate_zeros()
    return int(connected_components(within, directed=False, return_labels=False))


@inner
def can_leave(area: Area, unit: int) -> bool:
    """Search outwards from all the unit's neighbours in its region at once, until they meet or one is shut in."""
    labels, frontier, joined_to, open_ends = area.labels, area.frontier, area.joined_to, area.open_ends
    area.counters[_SEARCHES] += 1
    stamp, region, length = area.counters[_SEARCHES], labels[unit], 0
    for other in area.indices[area.indptr[unit] : area.indptr[unit + 1]]:
        if labels[other] == region:
            frontier[length], joined_to[length], open_ends[length] = other, length, 1
            area.reached_in[other], area.reached_from[other] = stamp, length
            length += 1
    apart, done, limit = length, 0, length + area.longest_search
    while apart > 1 and done < limit:
        here = frontier[done]
        done += 1
        search = root_of(joined_to, area.reached_from[here])
        area.counters[_WORK] += area.indptr[here + 1] - area.indptr[here]
        for other in area.indices[area.indptr[here] : area.indptr[here + 1]]:
            if labels[other] != region or other == unit:
                continue
            if area.reached_in[other] != stamp:
                area.reached_in[other], area.reached_from[other], frontier[length] = stamp, search, other
                length += 1
                open_ends[search] += 1
                continue
            met = root_of(joined_to, area.reached_from[other])
            if met != search:
                joined_to[met] = search
                open_ends[search] += open_ends[met]
                apart -= 1
        open_ends[search] -= 1
        if open_ends[search] == 0:
            break
    return apart <= 1


@inlined
def squares_at_stake(area: Area, unit: int, region: int, change: int) -> float:
    """What the unit adds to a region's sum of squares by joining (1), or takes from it by leaving (-1)."""
    size, total = area.sizes[region], 0.0
    for column in range(area.rows.shape[1]):
        total += (size * area.rows[unit, column] - area.sums[region, column]) ** 2
    return float(total / (size * (size + change)))


@inlined
def _shortfall_change(area: Area, unit: int, region: int, change: int) -> float:
    """Shortfalls are squared, so that they spread out until they reach regions with something to spare."""
    total = 0.0
    for floor in range(len(area.least)):
        lack = area.least[floor] - area.totals[region, floor]
        before, after = max(lack, 0.0), max(lack - change * area.amounts[unit, floor], 0.0)
        if after != before:  # Rounding must not make a gain of nothing, or a unit would go to and fro for ever.
            total += (after - before) / area.least[floor] * (after + before) / area.least[floor]
    return total


@inner
def _best_move(area: Area, unit: int, balancing: bool) -> tuple[int, float]:
    """The region that the unit should join, or -1, and the fall in the sum of squares."""
    home, target, best, saved, loss = area.labels[unit], -1, 0.0, -1.0, 0.0
    for other in area.indices[area.indptr[unit] : area.indptr[unit + 1]]:
        region = area.labels[other]
        if region == home or area.sizes[home] == 1:
            continue
        if saved < 0:
            saved, loss = squares_at_stake(area, unit, home, -1), _shortfall_change(area, unit, home, -1)
        if balancing:
            gain = -_shortfall_change(area, unit, region, 1) * (1 - 1e-6) - loss - _ROUNDING**2
        else:
            gain = 0.0 if loss > 0 else saved * (1 - 1e-9) - squares_at_stake(area, unit, region, 1) - _ROUNDING
        if gain > best:
            target, best = region, gain
    return target, best


@inlined
def transfer(area: Area, unit: int, region: int, change: int) -> None:
    area.sizes[region] += change
    for column in range(area.rows.shape[1]):
        area.sums[region, column] += change * area.rows[unit, column]
    for floor in range(len(area.least)):
        area.totals[region, floor] += change * area.amounts[unit, floor]


@compiled
def _drain(area: Area, balancing: bool) -> float:
    """Look at queued units for a while. A unit that moves queues its neighbours. Returns the gain."""
    counters, size, gained = area.counters, len(area.labels), 0.0
    counters[_WORK] = 0
    while counters[_WAITING] and counters[_WORK] < _WORK_BETWEEN_RETURNS:
        unit = area.queue[counters[_HEAD]]
        counters[_HEAD] = counters[_HEAD] + 1 if counters[_HEAD] + 1 < size else 0
        counters[_WAITING] -= 1
        counters[_WORK] += area.rows.shape[1]
        area.queued[unit] = False
        target, gain = _best_move(area, unit, balancing)
        if target < 0 or not can_leave(area, unit):
            continue
        transfer(area, unit, area.labels[unit], -1)
        transfer(area, unit, target, 1)
        area.labels[unit] = target
        gained += gain
        for other in area.indices[area.indptr[unit] : area.indptr[unit + 1]]:
            if not area.queued[other]:
                area.queued[other] = True
                area.queue[(counters[_HEAD] + counters[_WAITING]) % size] = other
                counters[_WAITING] += 1
    return gained


def area_of(
    rows: Floats, graph: sparse.csr_array, labels: Ints, amounts: Floats, least: Floats, longest_search: int
) -> Area:
    size, count = len(labels), int(labels.max()) + 1
    return Area(
        rows=rows,
        indptr=graph.indptr,
        indices=graph.indices,
        labels=labels,
        amounts=amounts,
        least=least,
        sizes=np.bincount(labels).astype(np.float64),
        sums=cluster_sums(rows, labels, count),
        totals=cluster_sums(amounts, labels, count),
        queue=np.arange(size, dtype=np.int32),
        queued=np.ones(size, np.bool_),
        reached_in=np.zeros(size, np.int64),
        reached_from=np.empty(size, np.int32),
        frontier=np.empty(size, np.int32),
        joined_to=np.empty(size, np.int32),
        open_ends=np.empty(size, np.int32),
        counters=np.array([0, size, 0, 0], np.int64),
        longest_search=longest_search,
    )


def move_units(
    rows: Floats, graph: sparse.csr_array, labels: Ints, amounts: Floats, least: Floats, *, balancing: bool
) -> float:
    """Look at every unit, and again at the neighbours of each that moves. Changes `labels`, and returns the gain.

    A move lowers the sum of squares and deepens no shortfall, or, when `balancing`, lowers the shortfalls.
    """
    area = area_of(rows, graph, labels, amounts, least, max(_SHORTEST_SEARCH, _SEARCH_BUDGET // len(labels)))
    gained = 0.0
    while area.counters[_WAITING]:
        gained += _drain(area, balancing)
    return gained
