"""Merging under a graph by the least, greatest or mean distance over all pairs of members, or between midpoints.

An edge between two adjacent clusters carries that value. When a merge gives one of its halves a new neighbour, the
missing part is measured from the rows, so each pair of rows is met about once and memory stays linear. Each cluster
proposes one merge, with its best older neighbour, and lives in a slot, which the larger side of a merge keeps. Under
midpoint linkage a cluster is one point, which moves so far at each merge that all its edges are measured again.

A cluster that swallows its neighbours one by one has to measure its whole border every time. One such hub at a time
has its neighbours' points copied side by side, so that this is a single pass of vector instructions.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled, inlined, inner
from umbel.methods.hierarchy.distances import PADDING, MetricSpace, measure
from umbel.methods.hierarchy.heap import Heap, empty_heap, pop, precedes, push
from umbel.methods.hierarchy.waiting import run_aside
from umbel.methods.simd import LANES, Vector, larger, load, smaller, spread, store

SINGLE, COMPLETE, AVERAGE, MIDPOINT = range(4)

# Columns of `slots`: the cluster's number and size, its block of points, and its list of edges.
_CLUSTER, _SIZE, _FIRST, _POINTS, _ROOM, _START, _LENGTH, _SHARED = range(8)
# Places in `counters`. RIVAL_WORK is what other clusters with many neighbours have spent, less what the hub has saved.
_MERGES, _POOL_TOP, _CELL_TOP, _STOP, _HUB, _ENTRIES, _LARGE_ENTRIES, _BORDER_POINTS, _WITHDRAWN, _RIVAL_WORK = range(
    10
)
# Rows of `scratch`.
_DISTANCES, _VALUES = range(2)

_DEAD = -1
_TILE = 256
_FEW_POINTS = 16
_HUB_DEGREE = 48
_MOST_POINTS_COPIED = 64
_ROUNDING = 1e-12


class _Border(NamedTuple):
    """An entry for each neighbour of the hub. While it is here, its edge's own value is out of date."""

    entry_of: Ints
    edges: Ints
    values: Floats
    shares: Floats  # A value times its share ranks the entries. NaN marks a dead one.
    large: Ints  # The entries whose points are not copied.
    cells: Floats
    entry_of_point: Ints


class _PairForest(NamedTuple):
    rule: int
    hub_degree: int
    space: MetricSpace
    border: _Border
    slots: Ints
    slot_of: Ints
    ends: Ints  # An edge's two slots, combined by exclusive or.
    values: Floats
    pool: Ints  # Lists of edges.
    spare_pool: Ints
    members: Ints  # The rows of each cluster, in a block with room to grow.
    cells: Floats  # The same rows, column by column, and then their copies.
    copies: Floats  # How many identical rows a row stands for.
    tile: Floats
    tile_rows: Ints
    tile_edges: Ints
    scratch: Floats
    lacking: Ints
    counters: Ints
    proposals: Heap
    matrix: Floats


@inlined
def _nothing(rule: int) -> float:
    return np.inf if rule == SINGLE else 0.0


@inlined
def _combine(rule: int, a: float, b: float) -> float:
    if rule == MIDPOINT:
        return b
    return a + b if rule == AVERAGE else min(a, b) if rule == SINGLE else max(a, b)


@inlined
def _combine_lanes(rule: int, a: Vector, b: Vector) -> Vector:
    return a + b if rule == AVERAGE else smaller(a, b) if rule == SINGLE else larger(a, b)


@inner
def _sweep(forest: _PairForest, slot: int, cells: Floats, first: int, count: int) -> None:
    """Leave in `scratch` the value between a cluster and each of some points."""
    rule, scratch = forest.rule, forest.scratch
    for lane in range(0, count, LANES):
        store(scratch, _VALUES, lane, spread(_nothing(rule)))
    for place in range(forest.slots[slot, _FIRST], forest.slots[slot, _FIRST] + forest.slots[slot, _POINTS]):
        row = forest.members[place]
        measure(forest.space, row, cells, first, count, scratch)
        copies = forest.copies[row] if rule == AVERAGE else 1.0
        for lane in range(0, count, LANES):
            distances = load(scratch, _DISTANCES, lane) * copies
            store(scratch, _VALUES, lane, _combine_lanes(rule, load(scratch, _VALUES, lane), distances))


@inner
def _between(forest: _PairForest, few: int, many: int) -> float:
    if forest.slots[few, _POINTS] > forest.slots[many, _POINTS]:
        few, many = many, few
    rule, scratch, cells = forest.rule, forest.scratch, forest.cells
    end = forest.slots[many, _FIRST] + forest.slots[many, _POINTS]
    lanes = spread(_nothing(rule))
    for first in range(forest.slots[many, _FIRST], end, _TILE):
        if forest.counters[_STOP]:
            break
        count = min(_TILE, end - first)
        _sweep(forest, few, cells, first, count)
        store(scratch, _VALUES, count, spread(_nothing(rule)))
        for lane in range(0, count, LANES):
            values = load(scratch, _VALUES, lane)
            if rule == AVERAGE:
                values = values * load(cells, len(cells) - 1, first + lane)
            lanes = _combine_lanes(rule, lanes, values)
    store(scratch, _VALUES, 0, lanes)
    value = _nothing(rule)
    for lane in range(LANES):
        value = _combine(rule, value, scratch[_VALUES, lane])
    return value


@inner
def _flush_tile(forest: _PairForest, slot: int, count: int) -> None:
    rows, rule = forest.space.rows, forest.rule
    for place in range(count):
        row = forest.tile_rows[place]
        for column in range(rows.shape[1]):
            forest.tile[column, place] = rows[row, column]
    _sweep(forest, slot, forest.tile, np.int64(0), count)  # type: ignore[arg-type]
    for place in range(count):
        edge, value = forest.tile_edges[place], forest.scratch[_VALUES, place]
        if rule == AVERAGE:
            value *= forest.copies[forest.tile_rows[place]]
        forest.values[edge] = _combine(rule, forest.values[edge], value)


@inner
def _extend(forest: _PairForest, slot: int, owner: int, edges: Ints) -> None:
    """Add a cluster's members to the values of some edges, which lead away from the slot `owner`."""
    slots = forest.slots
    points, gathered = slots[slot, _POINTS], np.int64(0)
    for edge in edges:
        other = forest.ends[edge] ^ owner
        if max(points, slots[other, _POINTS]) > _FEW_POINTS:
            forest.values[edge] = _combine(forest.rule, forest.values[edge], _between(forest, slot, other))
            continue
        # Small clusters are gathered, since alone they would leave most of a vector empty.
        for member in range(slots[other, _FIRST], slots[other, _FIRST] + slots[other, _POINTS]):
            forest.tile_rows[gathered], forest.tile_edges[gathered] = forest.members[member], edge
            gathered += 1
        if gathered > _TILE - _FEW_POINTS:
            _flush_tile(forest, slot, int(gathered))
            gathered = np.int64(0)
    if gathered:
        _flush_tile(forest, slot, int(gathered))


@inner
def _append_points(forest: _PairForest, source: int, target: int, count: int) -> None:
    for step in range(count):
        forest.members[target + step] = forest.members[source + step]
    for column in range(len(forest.cells)):
        for step in range(count):
            forest.cells[column, target + step] = forest.cells[column, source + step]


@inner
def _move_members(forest: _PairForest, kept: int, gone: int) -> None:
    if forest.rule == MIDPOINT:
        return
    slots, rows = forest.slots, forest.space.rows
    points = slots[kept, _POINTS] + slots[gone, _POINTS]
    row, other = forest.members[slots[kept, _FIRST]], forest.members[slots[gone, _FIRST]]
    identical = points == 2
    for column in range(rows.shape[1]):
        identical = identical and rows[row, column] == rows[other, column]
    if identical:
        forest.copies[row] += forest.copies[other]
        forest.cells[-1, slots[kept, _FIRST]] = forest.copies[row]
    else:
        if points > slots[kept, _ROOM]:
            _append_points(forest, slots[kept, _FIRST], forest.counters[_CELL_TOP], slots[kept, _POINTS])
            slots[kept, _FIRST], slots[kept, _ROOM] = forest.counters[_CELL_TOP], points + points // 2
            forest.counters[_CELL_TOP] += slots[kept, _ROOM]
        _append_points(forest, slots[gone, _FIRST], slots[kept, _FIRST] + slots[kept, _POINTS], slots[gone, _POINTS])
        slots[kept, _POINTS] = points
    slots[gone, _POINTS] = 0


@inner
def _merge_edges(forest: _PairForest, kept: int, gone: int) -> None:
    slots, ends, pool, values = forest.slots, forest.ends, forest.pool, forest.values
    inherited = range(slots[gone, _START], slots[gone, _START] + slots[gone, _LENGTH])
    for place in inherited:
        edge = pool[place]
        if ends[edge] == kept ^ gone:
            ends[edge] = _DEAD
        elif ends[edge] != _DEAD:
            slots[ends[edge] ^ gone, _SHARED] = edge

    start = top = forest.counters[_POOL_TOP]
    lacking = 0
    for place in range(slots[kept, _START], slots[kept, _START] + slots[kept, _LENGTH]):
        edge = pool[place]
        if ends[edge] == _DEAD:
            continue
        pool[top] = edge
        top += 1
        other = ends[edge] ^ kept
        shared = slots[other, _SHARED]
        if shared == _DEAD or forest.rule == MIDPOINT:
            forest.lacking[lacking] = edge
            lacking += 1
        if shared != _DEAD:
            values[edge] = _combine(forest.rule, values[edge], values[shared])
            ends[shared] = slots[other, _SHARED] = _DEAD
    _extend(forest, kept if forest.rule == MIDPOINT else gone, kept, forest.lacking[:lacking])

    lacking = 0
    for place in inherited:
        edge = pool[place]
        if ends[edge] != _DEAD:
            other = ends[edge] ^ gone
            slots[other, _SHARED], ends[edge] = _DEAD, other ^ kept
            pool[top] = forest.lacking[lacking] = edge
            top += 1
            lacking += 1
    _extend(forest, kept, kept, forest.lacking[:lacking])
    slots[kept, _START], slots[kept, _LENGTH], forest.counters[_POOL_TOP] = start, top - start, top


@inlined
def _better(forest: _PairForest, slot: int, edge: int, value: float, least: float, partner: int) -> tuple[float, int]:
    """The better of a proposal and the merge along an edge, which counts only if it leads to an older cluster."""
    slots = forest.slots
    other = forest.ends[edge] ^ slot
    height = value / (slots[slot, _SIZE] * slots[other, _SIZE]) if forest.rule == AVERAGE else value
    if slots[other, _CLUSTER] < slots[slot, _CLUSTER] and precedes(height, slots[other, _CLUSTER], least, partner):
        return height, slots[other, _CLUSTER]
    return least, partner


@inner
def _propose(forest: _PairForest, cluster: int) -> None:
    slots, slot, border = forest.slots, forest.slot_of[cluster], forest.border
    least, partner, bound = np.inf, cluster, np.inf
    for place in range(slots[slot, _START], slots[slot, _START] + slots[slot, _LENGTH]):
        edge = forest.pool[place]
        if forest.ends[edge] != _DEAD:
            least, partner = _better(forest, slot, edge, forest.values[edge], least, partner)
    for entry in range(forest.counters[_ENTRIES] if slot == forest.counters[_HUB] else 0):
        if border.values[entry] * border.shares[entry] <= bound:
            least, partner = _better(forest, slot, border.edges[entry], border.values[entry], least, partner)
            bound = least * (1 + _ROUNDING) * (slots[slot, _SIZE] if forest.rule == AVERAGE else 1)
    if partner != cluster:
        push(forest.proposals, least, cluster, partner)


@inner
def _make_room_for_a_list(forest: _PairForest) -> None:
    slots, top = forest.slots, 0
    if forest.counters[_POOL_TOP] + len(slots) <= len(forest.pool):
        return
    for slot in range(len(slots)):
        start, slots[slot, _START] = slots[slot, _START], top
        for place in range(start, start + slots[slot, _LENGTH]):
            forest.spare_pool[top] = forest.pool[place]
            top += 1
    for place in range(top):
        forest.pool[place] = forest.spare_pool[place]
    forest.counters[_POOL_TOP] = top


@inner
def _enrol(forest: _PairForest, edge: int) -> None:
    """Copy one of the hub's neighbours to the border."""
    border, slots, counters, rows = forest.border, forest.slots, forest.counters, forest.space.rows
    other, entry = forest.ends[edge] ^ counters[_HUB], counters[_ENTRIES]
    counters[_ENTRIES] += 1
    border.entry_of[other], border.edges[entry], border.values[entry] = entry, edge, forest.values[edge]
    border.shares[entry] = 1.0 / slots[other, _SIZE] if forest.rule == AVERAGE else 1.0
    if slots[other, _POINTS] > _MOST_POINTS_COPIED:
        border.large[counters[_LARGE_ENTRIES]] = entry
        counters[_LARGE_ENTRIES] += 1
        return
    for member in range(slots[other, _FIRST], slots[other, _FIRST] + slots[other, _POINTS]):
        row, point = forest.members[member], counters[_BORDER_POINTS]
        for column in range(rows.shape[1]):
            border.cells[column, point] = rows[row, column]
        border.cells[-1, point], border.entry_of_point[point] = forest.copies[row], entry
        counters[_BORDER_POINTS] += 1


@inner
def _withdraw(forest: _PairForest, slot: int) -> bool:
    """Take a cluster off the border, if it is there, and bring its edge up to date."""
    border = forest.border
    entry = border.entry_of[slot]
    if entry == _DEAD:
        return False
    forest.values[border.edges[entry]] = border.values[entry]
    border.entry_of[slot], border.edges[entry], border.shares[entry] = _DEAD, _DEAD, np.nan
    forest.counters[_WITHDRAWN] += min(forest.slots[slot, _POINTS], _MOST_POINTS_COPIED)
    return True


@inner
def _release_hub(forest: _PairForest) -> None:
    """Turn the border back into an ordinary list of edges."""
    counters, hub = forest.counters, forest.counters[_HUB]
    if hub == _DEAD:
        return
    _make_room_for_a_list(forest)
    forest.slots[hub, _START] = counters[_POOL_TOP]
    for entry in range(counters[_ENTRIES]):
        edge = forest.border.edges[entry]
        if edge != _DEAD:
            _withdraw(forest, forest.ends[edge] ^ hub)
            forest.pool[counters[_POOL_TOP]] = edge
            counters[_POOL_TOP] += 1
    forest.slots[hub, _LENGTH] = counters[_POOL_TOP] - forest.slots[hub, _START]
    counters[_HUB] = _DEAD
    counters[_ENTRIES] = counters[_LARGE_ENTRIES] = counters[_BORDER_POINTS] = counters[_WITHDRAWN] = 0


@inner
def _make_hub(forest: _PairForest, slot: int) -> None:
    _release_hub(forest)
    slots = forest.slots
    forest.counters[_HUB], forest.counters[_RIVAL_WORK] = slot, 0
    for place in range(slots[slot, _START], slots[slot, _START] + slots[slot, _LENGTH]):
        if forest.ends[forest.pool[place]] != _DEAD:
            _enrol(forest, forest.pool[place])
    slots[slot, _LENGTH] = 0


@inner
def _extend_border(forest: _PairForest, slot: int) -> None:
    """Add a cluster's members to the value of every entry."""
    border, counters, rule = forest.border, forest.counters, forest.rule
    values, found = border.values, forest.scratch[_VALUES]
    for first in range(0, counters[_BORDER_POINTS], _TILE):
        if counters[_STOP]:
            return
        count = min(_TILE, counters[_BORDER_POINTS] - first)
        _sweep(forest, slot, border.cells, first, count)
        entry_of_point, copies = border.entry_of_point[first:], border.cells[-1, first:]
        if rule == AVERAGE:
            for place in range(count):
                values[entry_of_point[place]] += found[place] * copies[place]
        else:
            for place in range(count):
                values[entry_of_point[place]] = _combine(rule, values[entry_of_point[place]], found[place])
    for entry in border.large[: counters[_LARGE_ENTRIES]]:
        if border.edges[entry] != _DEAD:
            other = forest.ends[border.edges[entry]] ^ counters[_HUB]
            values[entry] = _combine(rule, values[entry], _between(forest, slot, other))


@inner
def _merge_into_hub(forest: _PairForest, hub: int, gone: int) -> None:
    slots, ends, counters = forest.slots, forest.ends, forest.counters
    _withdraw(forest, gone)
    _extend_border(forest, hub if forest.rule == MIDPOINT else gone)
    lacking = 0
    for place in range(slots[gone, _START], slots[gone, _START] + slots[gone, _LENGTH]):
        edge = forest.pool[place]
        if ends[edge] == _DEAD:
            continue
        other = ends[edge] ^ gone
        if other == hub or forest.border.entry_of[other] != _DEAD:
            ends[edge] = _DEAD
        else:
            ends[edge], forest.lacking[lacking] = other ^ hub, edge
            lacking += 1
    _extend(forest, hub, hub, forest.lacking[:lacking])
    for edge in forest.lacking[:lacking]:
        _enrol(forest, edge)
    counters[_RIVAL_WORK] = max(counters[_RIVAL_WORK] - counters[_ENTRIES], 0)


@inner
def _review_border(forest: _PairForest, slot: int, touches_hub: bool) -> None:
    """After a merge: enrol the new cluster, give it the border if it has earned it, and clear out dead entries."""
    slots, counters = forest.slots, forest.counters
    degree = slots[slot, _LENGTH]
    for place in range(slots[slot, _START], slots[slot, _START] + degree if touches_hub else 0):
        if forest.ends[forest.pool[place]] == slot ^ counters[_HUB]:
            _enrol(forest, forest.pool[place])
    if degree >= forest.hub_degree:
        counters[_RIVAL_WORK] += degree
        if counters[_RIVAL_WORK] > 4 * (counters[_ENTRIES] + degree):
            _make_hub(forest, slot)
    if counters[_WITHDRAWN] > counters[_BORDER_POINTS] // 8 + _MOST_POINTS_COPIED:
        _make_hub(forest, counters[_HUB])


@inner
def _merge(forest: _PairForest, height: float, newer: int, older: int) -> int:
    slots, counters, rows = forest.slots, forest.counters, forest.space.rows
    kept, gone = forest.slot_of[newer], forest.slot_of[older]
    if slots[gone, _SIZE] > slots[kept, _SIZE]:
        kept, gone = gone, kept
    for column in range(rows.shape[1] if forest.rule == MIDPOINT else 0):
        rows[kept, column] = 0.5 * (rows[kept, column] + rows[gone, column])
    if gone == counters[_HUB]:
        _release_hub(forest)
    touches_hub = False
    if kept == counters[_HUB]:
        _merge_into_hub(forest, kept, gone)
    else:
        touches_hub = _withdraw(forest, kept) | _withdraw(forest, gone)
        _make_room_for_a_list(forest)
        _merge_edges(forest, kept, gone)
    _move_members(forest, kept, gone)
    slots[gone, _LENGTH] = 0
    cluster = slots[kept, _CLUSTER] = len(slots) + counters[_MERGES]
    slots[kept, _SIZE] += slots[gone, _SIZE]
    forest.slot_of[newer] = forest.slot_of[older] = _DEAD
    forest.slot_of[cluster] = kept
    record = forest.matrix[counters[_MERGES]]
    record[0], record[1], record[2], record[3] = older, newer, height, slots[kept, _SIZE]
    counters[_MERGES] += 1
    _review_border(forest, kept, touches_hub)
    return int(cluster)


@inner
def _open_edges(forest: _PairForest, indptr: Ints, indices: Ints) -> None:
    """Number and measure each edge at its later end, and list it at both."""
    slots, edges = forest.slots, 0
    for row in range(len(slots)):
        lacking = 0
        for other in indices[indptr[row] : indptr[row + 1]]:
            if other < row:
                forest.ends[edges], forest.values[edges] = row ^ other, _nothing(forest.rule)
                for end in (row, np.int64(other)):
                    forest.pool[slots[end, _START] + slots[end, _LENGTH]] = edges
                    slots[end, _LENGTH] += 1
                forest.lacking[lacking] = edges
                lacking += 1
                edges += 1
        _extend(forest, row, row, forest.lacking[:lacking])
        _propose(forest, row)


@compiled
def _advance(forest: _PairForest, indptr: Ints, indices: Ints, starting: bool) -> None:
    """Merge until no proposal is left, a merge may not find room for its points, or another thread says to stop."""
    if starting:
        _open_edges(forest, indptr, indices)
    counters = forest.counters
    last_safe_top = len(forest.members) - PADDING - 3 * len(forest.slots) // 2
    while forest.proposals.length[0] and counters[_CELL_TOP] <= last_safe_top and not counters[_STOP]:
        height, cluster, partner = pop(forest.proposals)
        if forest.slot_of[cluster] == _DEAD:
            continue
        if forest.slot_of[partner] != _DEAD:
            cluster = _merge(forest, height, cluster, partner)
        _propose(forest, cluster)


def _pack_points(forest: _PairForest) -> None:
    """Close the gaps that moved blocks have left."""
    points = forest.slots[:, _POINTS]
    first = np.cumsum(points) - points
    total = int(points.sum())
    members = forest.members[np.repeat(forest.slots[:, _FIRST] - first, points) + np.arange(total)]
    forest.members[:total] = members
    forest.cells[:-1, :total], forest.cells[-1, :total] = forest.space.rows[members].T, forest.copies[members]
    forest.slots[:, _FIRST], forest.slots[:, _ROOM], forest.counters[_CELL_TOP] = first, points, total


def _single_rows(space: MetricSpace, graph: sparse.csr_array, rule: int) -> _PairForest:
    size, columns = space.rows.shape
    slots = np.zeros((size, 8), np.int64)
    slots[:, _CLUSTER] = slots[:, _FIRST] = np.arange(size)
    slots[:, _SIZE] = slots[:, _POINTS] = 1
    slots[:, _START], slots[:, _SHARED] = graph.indptr[:-1], _DEAD
    capacity = 4 * size + PADDING
    counters = np.zeros(10, np.int64)
    counters[_POOL_TOP], counters[_HUB] = graph.nnz, _DEAD
    room = 2 * (size + 4 * _MOST_POINTS_COPIED)  # For the live entries and the dead ones that are tolerated.
    border = _Border(
        entry_of=np.full(size, _DEAD, np.int32),
        edges=np.empty(room, np.int32),
        values=np.empty(room),
        shares=np.empty(room),
        large=np.empty(room, np.int32),
        cells=np.zeros((columns + 1, room + PADDING)),
        entry_of_point=np.empty(room, np.uint32),
    )
    return _PairForest(
        rule=rule,
        hub_degree=_HUB_DEGREE,
        space=space._replace(rows=space.rows.copy()) if rule == MIDPOINT else space,
        border=border,
        slots=slots,
        slot_of=np.arange(2 * size),
        ends=np.empty(graph.nnz // 2, np.int32),
        values=np.empty(graph.nnz // 2),
        pool=np.empty(2 * (graph.nnz + size), np.int32),
        spare_pool=np.empty(graph.nnz, np.int32),
        members=np.arange(capacity, dtype=np.int32),
        cells=np.zeros((columns + 1, capacity)),
        copies=np.ones(size),
        tile=np.zeros((columns, _TILE + PADDING)),
        tile_rows=np.empty(_TILE, np.int32),
        tile_edges=np.empty(_TILE, np.int32),
        scratch=np.zeros((2, _TILE + PADDING)),
        lacking=np.empty(size, np.int32),
        counters=counters,
        proposals=empty_heap(size),
        matrix=np.empty((size - 1, 4)),
    )


def merge_by_pairs(space: MetricSpace, graph: sparse.csr_array, rule: int) -> Floats:
    """Every merge that the graph allows, in SciPy's layout, with heights in `space.unit`."""
    root_later = space.rooted and rule != AVERAGE  # Only a mean needs each root.
    forest = _single_rows(space._replace(rooted=space.rooted and not root_later), graph, rule)
    counters = forest.counters

    def merge_all() -> None:
        starting = True
        while starting or (forest.proposals.length[0] and not counters[_STOP]):
            _pack_points(forest)
            _advance(forest, graph.indptr, graph.indices, starting)
            starting = False

    # One merge of two large clusters can take minutes, so returning between merges would not be enough for Ctrl-C.
    try:
        run_aside(merge_all, lambda: f"Merging neighbours: {counters[_MERGES]:,} of {len(forest.matrix):,}")
    finally:
        counters[_STOP] = 1
    merges = forest.matrix[: counters[_MERGES]]
    if root_later:
        merges[:, 2] = np.sqrt(merges[:, 2])
    return merges
