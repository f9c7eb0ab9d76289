"""Merging under a graph by the least, greatest or mean distance over all pairs of members.

An edge between two adjacent clusters carries that value. When a merge gives one of its halves a new neighbour, the
missing part is measured from the rows, so each pair of rows is met at most once and memory stays linear. Each cluster
proposes one merge, with its best older neighbour, and lives in a slot, which the larger side of a merge keeps.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled, inlined, inner
from umbel.methods.hierarchy.distances import PADDING, Space, larger, measure, smaller
from umbel.methods.hierarchy.heap import Heap, empty_heap, pop, precedes, push
from umbel.methods.hierarchy.waiting import run_aside
from umbel.methods.simd import LANES, Vector, load, spread, store

SINGLE, COMPLETE, AVERAGE = range(3)

# Columns of `slots`: the cluster's number and size, its block of points, and its list of edges.
_CLUSTER, _SIZE, _FIRST, _POINTS, _ROOM, _START, _LENGTH, _SHARED = range(8)
# Places in `counters`.
_MERGES, _POOL_TOP, _CELL_TOP, _STOP = range(4)
# Rows of `scratch`.
_DISTANCES, _VALUES = range(2)

_DEAD = -1
_TILE = 256
_FEW_POINTS = 16


class _Forest(NamedTuple):
    rule: int
    space: Space
    slots: Ints
    slot_of: Ints
    ends: Ints  # An edge's two slots, combined by exclusive or.
    values: Floats
    pool: Ints  # Lists of edges, in the order of their owners' numbers.
    members: Ints  # The rows of each cluster, in a block with room to grow.
    cells: Floats  # The same rows, column by column.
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
    return a + b if rule == AVERAGE else min(a, b) if rule == SINGLE else max(a, b)


@inlined
def _combine_lanes(rule: int, a: Vector, b: Vector) -> Vector:
    return a + b if rule == AVERAGE else smaller(a, b) if rule == SINGLE else larger(a, b)


@inner
def _sweep(forest: _Forest, slot: int, cells: Floats, first: int, count: int) -> None:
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
def _between(forest: _Forest, few: int, many: int) -> float:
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
def _flush_tile(forest: _Forest, slot: int, count: int) -> None:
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
def _extend(forest: _Forest, slot: int, owner: int, count: int) -> None:
    """Add a cluster's members to the first `count` edges of `lacking`, which lead away from the slot `owner`."""
    slots = forest.slots
    points, gathered = slots[slot, _POINTS], np.int64(0)
    for place in range(count):
        edge = forest.lacking[place]
        other = forest.ends[edge] ^ owner
        if max(points, slots[other, _POINTS]) > _FEW_POINTS:
            few, many = (slot, other) if points < slots[other, _POINTS] else (other, slot)
            forest.values[edge] = _combine(forest.rule, forest.values[edge], _between(forest, few, many))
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
def _append_points(forest: _Forest, source: int, target: int, count: int) -> None:
    for step in range(count):
        forest.members[target + step] = forest.members[source + step]
    for column in range(len(forest.cells)):
        for step in range(count):
            forest.cells[column, target + step] = forest.cells[column, source + step]


@inner
def _move_members(forest: _Forest, kept: int, gone: int) -> None:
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
def _merge_edges(forest: _Forest, kept: int, gone: int) -> None:
    slots, ends, pool, values = forest.slots, forest.ends, forest.pool, forest.values
    inherited = range(slots[gone, _START], slots[gone, _START] + slots[gone, _LENGTH])
    for place in inherited:
        edge = pool[place]
        if ends[edge] == kept ^ gone:
            ends[edge] = _DEAD
        elif ends[edge] != _DEAD:
            slots[ends[edge] ^ gone, _SHARED] = edge

    start = top = forest.counters[_POOL_TOP]
    lacking = np.int64(0)
    for place in range(slots[kept, _START], slots[kept, _START] + slots[kept, _LENGTH]):
        edge = pool[place]
        if ends[edge] == _DEAD:
            continue
        pool[top] = edge
        top += 1
        other = ends[edge] ^ kept
        shared = slots[other, _SHARED]
        if shared == _DEAD:
            forest.lacking[lacking] = edge
            lacking += 1
        else:
            values[edge] = _combine(forest.rule, values[edge], values[shared])
            ends[shared] = slots[other, _SHARED] = _DEAD
    _extend(forest, gone, kept, int(lacking))

    lacking = np.int64(0)
    for place in inherited:
        edge = pool[place]
        if ends[edge] != _DEAD:
            other = ends[edge] ^ gone
            slots[other, _SHARED], ends[edge] = _DEAD, other ^ kept
            pool[top] = forest.lacking[lacking] = edge
            top += 1
            lacking += 1
    _extend(forest, kept, kept, int(lacking))
    slots[kept, _START], slots[kept, _LENGTH], forest.counters[_POOL_TOP] = start, top - start, top


@inner
def _propose(forest: _Forest, cluster: int) -> None:
    slots, slot = forest.slots, forest.slot_of[cluster]
    least, partner = np.inf, -1
    for place in range(slots[slot, _START], slots[slot, _START] + slots[slot, _LENGTH]):
        edge = forest.pool[place]
        if forest.ends[edge] == _DEAD:
            continue
        other, height = forest.ends[edge] ^ slot, forest.values[edge]
        if forest.rule == AVERAGE:
            height /= slots[slot, _SIZE] * slots[other, _SIZE]
        if slots[other, _CLUSTER] < cluster and precedes(height, slots[other, _CLUSTER], least, partner):
            least, partner = height, slots[other, _CLUSTER]
    if partner >= 0:
        push(forest.proposals, least, cluster, partner)


@inner
def _compact_pool(forest: _Forest) -> None:
    slots, top = forest.slots, 0
    for cluster in range(len(slots) + forest.counters[_MERGES]):
        slot = forest.slot_of[cluster]
        if slot != _DEAD:
            start, slots[slot, _START] = slots[slot, _START], top
            for place in range(start, start + slots[slot, _LENGTH]):
                forest.pool[top] = forest.pool[place]
                top += 1
    forest.counters[_POOL_TOP] = top


@inner
def _merge(forest: _Forest, height: float, newer: int, older: int) -> int:
    slots, counters = forest.slots, forest.counters
    if counters[_POOL_TOP] + len(slots) > len(forest.pool):
        _compact_pool(forest)
    kept, gone = forest.slot_of[newer], forest.slot_of[older]
    if slots[gone, _SIZE] > slots[kept, _SIZE]:
        kept, gone = gone, kept
    _merge_edges(forest, kept, gone)
    _move_members(forest, kept, gone)
    cluster = slots[kept, _CLUSTER] = len(slots) + counters[_MERGES]
    slots[kept, _SIZE] += slots[gone, _SIZE]
    forest.slot_of[newer] = forest.slot_of[older] = _DEAD
    forest.slot_of[cluster] = kept
    record = forest.matrix[counters[_MERGES]]
    record[0], record[1], record[2], record[3] = older, newer, height, slots[kept, _SIZE]
    counters[_MERGES] += 1
    return int(cluster)


@inner
def _open_edges(forest: _Forest, indptr: Ints, indices: Ints) -> None:
    """Number and measure each edge at its later end, and list it at both."""
    slots, edges = forest.slots, 0
    for row in range(len(slots)):
        lacking = np.int64(0)
        for other in indices[indptr[row] : indptr[row + 1]]:
            if other < row:
                forest.ends[edges], forest.values[edges] = row ^ other, _nothing(forest.rule)
                for end in (row, np.int64(other)):
                    forest.pool[slots[end, _START] + slots[end, _LENGTH]] = edges
                    slots[end, _LENGTH] += 1
                forest.lacking[lacking] = edges
                lacking += 1
                edges += 1
        _extend(forest, row, row, int(lacking))
        _propose(forest, row)


@compiled
def _advance(forest: _Forest, indptr: Ints, indices: Ints, starting: bool) -> None:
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


def _pack_points(forest: _Forest) -> None:
    """Close the gaps that moved blocks have left."""
    points = forest.slots[:, _POINTS]
    first = np.cumsum(points) - points
    total = int(points.sum())
    members = forest.members[np.repeat(forest.slots[:, _FIRST] - first, points) + np.arange(total)]
    forest.members[:total] = members
    forest.cells[:-1, :total], forest.cells[-1, :total] = forest.space.rows[members].T, forest.copies[members]
    forest.slots[:, _FIRST], forest.slots[:, _ROOM], forest.counters[_CELL_TOP] = first, points, total


def _single_rows(space: Space, graph: sparse.csr_array, rule: int) -> _Forest:
    size, columns = space.rows.shape
    slots = np.zeros((size, 8), np.int64)
    slots[:, _CLUSTER] = slots[:, _FIRST] = np.arange(size)
    slots[:, _SIZE] = slots[:, _POINTS] = 1
    slots[:, _START], slots[:, _SHARED] = graph.indptr[:-1], _DEAD
    capacity = 4 * size + PADDING
    return _Forest(
        rule=rule,
        space=space,
        slots=slots,
        slot_of=np.arange(2 * size),
        ends=np.empty(graph.nnz // 2, np.int32),
        values=np.empty(graph.nnz // 2),
        pool=np.empty(2 * (graph.nnz + size), np.int32),
        members=np.arange(capacity, dtype=np.int32),
        cells=np.zeros((columns + 1, capacity)),
        copies=np.ones(size),
        tile=np.zeros((columns, _TILE + PADDING)),
        tile_rows=np.empty(_TILE, np.int32),
        tile_edges=np.empty(_TILE, np.int32),
        scratch=np.zeros((2, _TILE + PADDING)),
        lacking=np.empty(size, np.int32),
        counters=np.array([0, graph.nnz, size, 0], np.int64),
        proposals=empty_heap(size),
        matrix=np.empty((size - 1, 4)),
    )


def merge_by_pairs(space: Space, graph: sparse.csr_array, rule: int) -> Floats:
    """Every merge that the graph allows, in SciPy's layout, with heights in `space.unit`."""
    root_later = space.rooted and rule != AVERAGE  # The least and the greatest do not need each root.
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
