"""Merging under a graph when a few sums describe a cluster: Ward, centroid, and mean squared distance.

Each cluster proposes one merge, with its best older neighbour, and a proposal is checked when its turn comes. Clusters
are numbered as SciPy numbers them; a live cluster's data is in a slot, which the larger side of a merge keeps.

A cluster that swallows its neighbours one by one would measure its whole border at every merge. Such a hub parks its
neighbours in heaps instead. By the triangle inequality a parked neighbour has come no closer than the hub's centre
has drifted, so only the front of each heap is measured again. A neighbour that changes leaves the hub a note.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled, inlined, inner
from umbel.methods.hierarchy.heap import Heap, empty_heap, pop, precedes, push, upcoming
from umbel.methods.intrinsics import prefetch

WARD, CENTROID, MEAN_SQUARE = range(3)

# Columns of `moments`; the anchor and the sums follow. Sums are taken about the anchor, which is one of the members,
# so whole numbers and repeated rows tie exactly and a distant origin costs no digits.
_MASS, _SQUARES, _ANCHOR = range(3)
# Columns of `slots`. CREDIT counts lopsided merges until a cluster is a hub, and from then on the work saved.
_START, _LENGTH, _SIZE, _IS_HUB, _CREDIT, _PARKED, _NOTES = range(7)
# Columns of `nodes`, which make pairing heaps and lists. Node 0 means none.
_WHO, _CHILD, _NEXT, _TWINS = range(4)
# Places in `counters`.
_MERGES, _POOL_TOP, _NODE_TOP, _FREE_NODE, _WORK = range(5)

# Ward's height moves faster for a larger neighbour, so there is a heap for sizes up to 1, 4, 16...
_SIZE_CLASSES = 8
_HUB_DEGREE = 64
_COST_OF_UNPARKING = 8
_MERGES_BEFORE_RETRY = 200
_ROUNDING = 1e-9
_WORK_BETWEEN_RETURNS = 50_000_000


class _CentreForest(NamedTuple):
    rule: int
    hub_degree: int
    moments: Floats
    slots: Ints
    successor: Ints  # The cluster that this one became part of; while it lives, -1 - its slot.
    seen_by: Ints
    pool: Ints  # Neighbour lists, in the order of their owners' numbers.
    drift: Floats
    parked: Ints
    nodes: Ints
    keys: Floats
    counters: Ints
    proposals: Heap
    matrix: Floats


@inlined
def _scaled_gap(moments: Floats, a: int, b: int) -> float:
    """The squared distance between two centres, times the square of both masses."""
    columns = (moments.shape[1] - _ANCHOR) >> 1
    own, other = moments[a], moments[b]
    mass, other_mass = own[_MASS], other[_MASS]
    total = 0.0
    for column in range(columns):
        anchor, sums = _ANCHOR + column, _ANCHOR + columns + column
        gap = mass * other_mass * (own[anchor] - other[anchor]) + (other_mass * own[sums] - mass * other[sums])
        total += gap * gap
    return total


@inner
def _mean_square(moments: Floats, a: int, b: int) -> float:
    columns = (moments.shape[1] - _ANCHOR) >> 1
    own, other = moments[a], moments[b]
    mass, other_mass = own[_MASS], other[_MASS]
    total = other_mass * own[_SQUARES] + mass * other[_SQUARES]
    for column in range(columns):
        anchor, sums = _ANCHOR + column, _ANCHOR + columns + column
        gap = own[anchor] - other[anchor]
        total += gap * (mass * other_mass * gap + 2 * (other_mass * own[sums] - mass * other[sums]))
        total -= 2 * own[sums] * other[sums]
    return float(max(total, 0.0) / (mass * other_mass))


@inlined
def _squared_height(rule: int, moments: Floats, a: int, b: int) -> float:
    if rule == MEAN_SQUARE:
        return _mean_square(moments, a, b)
    product = moments[a, _MASS] * moments[b, _MASS]
    factor = 0.5 * (moments[a, _MASS] + moments[b, _MASS]) if rule == WARD else product
    return float(_scaled_gap(moments, a, b) / (product * factor))


@inner
def _radius(moments: Floats, slot: int) -> float:
    """The root mean squared distance of the members from their centre."""
    columns = (moments.shape[1] - _ANCHOR) >> 1
    scatter = moments[slot, _SQUARES] * moments[slot, _MASS]
    for sums in range(_ANCHOR + columns, _ANCHOR + 2 * columns):
        scatter -= moments[slot, sums] ** 2
    return float(math.sqrt(max(scatter, 0.0)) / moments[slot, _MASS])


@inner
def _absorb(rule: int, moments: Floats, kept: int, gone: int) -> float:
    """Add one cluster's moments to another's, and return how far that one has drifted."""
    columns = (moments.shape[1] - _ANCHOR) >> 1
    own, other = moments[kept], moments[gone]
    drift = math.sqrt(_scaled_gap(moments, kept, gone)) / (own[_MASS] * (own[_MASS] + other[_MASS]))
    radius = _radius(moments, kept) if rule == MEAN_SQUARE else 0.0
    squares = other[_SQUARES]
    for column in range(columns):
        anchor, sums = _ANCHOR + column, _ANCHOR + columns + column
        gap = other[anchor] - own[anchor]
        squares += gap * (2 * other[sums] + other[_MASS] * gap)
        own[sums] += other[sums] + other[_MASS] * gap
    own[_SQUARES] += squares
    own[_MASS] += other[_MASS]
    if rule == MEAN_SQUARE:
        drift += max(radius - _radius(moments, kept), 0.0)
    return float(drift)


@inlined
def _new_node(nodes: Ints, counters: Ints, who: int) -> int:
    node = counters[_FREE_NODE]
    if node:
        counters[_FREE_NODE] = nodes[node, _NEXT]
    else:
        counters[_NODE_TOP] += 1
        node = counters[_NODE_TOP]
    nodes[node, _WHO] = who
    nodes[node, _CHILD] = nodes[node, _NEXT] = nodes[node, _TWINS] = 0
    return int(node)


@inlined
def _free_node(nodes: Ints, counters: Ints, node: int) -> None:
    nodes[node, _NEXT] = counters[_FREE_NODE]
    counters[_FREE_NODE] = node


@inner
def _meld(nodes: Ints, keys: Floats, a: int, b: int) -> int:
    if a == 0 or b == 0:
        return a + b
    if keys[b] < keys[a]:
        a, b = b, a
    nodes[b, _NEXT] = nodes[a, _CHILD]
    nodes[a, _CHILD] = b
    return a


@inner
def _without_root(nodes: Ints, keys: Floats, root: int) -> int:
    """Meld the root's children in pairs, and then the pairs from last to first."""
    child, melded = nodes[root, _CHILD], np.int64(0)
    nodes[root, _CHILD] = 0
    while child:
        second = nodes[child, _NEXT]
        following = nodes[second, _NEXT]
        pair = _meld(nodes, keys, child, second)
        nodes[pair, _NEXT] = melded
        child, melded = following, np.int64(pair)
    rest = np.int64(0)
    while melded:
        following = nodes[melded, _NEXT]
        nodes[melded, _NEXT] = 0
        rest, melded = np.int64(_meld(nodes, keys, int(rest), int(melded))), following
    return int(rest)


@inlined
def _size_class(rule: int, size: int) -> int:
    size_class = 0
    while rule == WARD and size > 1 << (2 * size_class):
        size_class += 1
    return size_class


@inlined
def _allowance(forest: _CentreForest, hub: int, size_class: int) -> float:
    """The most that the hub's drift so far can have taken off the height of a neighbour in this class."""
    return float(forest.drift[hub] * (math.sqrt(2.0) * (1 << size_class) if forest.rule == WARD else 1.0))


@inner
def _join_twins(nodes: Ints, keys: Floats, leader: int, node: int) -> None:
    """Identical neighbours tie for ever. They wait, in the order of their numbers, behind one that is measured."""
    if nodes[node, _WHO] < nodes[leader, _WHO]:
        nodes[node, _WHO], nodes[leader, _WHO] = nodes[leader, _WHO], nodes[node, _WHO]
    twins = _meld(nodes, keys, nodes[leader, _TWINS], nodes[node, _TWINS])
    keys[node] = nodes[node, _WHO]
    nodes[node, _TWINS] = nodes[node, _NEXT] = 0
    nodes[leader, _TWINS] = _meld(nodes, keys, twins, node)


@inner
def _best_parked(forest: _CentreForest, hub: int, least: float, partner: int) -> tuple[float, int]:
    """Improve on the squared height `least` with the parked neighbours that may now be as close."""
    nodes, keys, moments, successor = forest.nodes, forest.keys, forest.moments, forest.successor
    for size_class in range(_SIZE_CLASSES):
        root, allowance = forest.parked[hub, size_class], _allowance(forest, hub, size_class)
        measured = leader = 0
        leader_slot, leader_height = 0, np.inf
        while root and keys[root] * (1 - _ROUNDING) - allowance <= math.sqrt(least):
            node, root = root, _without_root(nodes, keys, root)
            while successor[nodes[node, _WHO]] >= 0 and nodes[node, _TWINS]:
                twin = nodes[node, _TWINS]
                nodes[node, _WHO], nodes[node, _TWINS] = nodes[twin, _WHO], _without_root(nodes, keys, twin)
                _free_node(nodes, forest.counters, twin)
                forest.slots[hub, _PARKED] -= 1
            who = nodes[node, _WHO]
            if successor[who] >= 0:
                _free_node(nodes, forest.counters, node)
                forest.slots[hub, _PARKED] -= 1
                continue
            slot = -1 - successor[who]
            height = _squared_height(forest.rule, moments, hub, slot)
            forest.slots[hub, _CREDIT] -= _COST_OF_UNPARKING
            forest.counters[_WORK] += _COST_OF_UNPARKING
            if precedes(height, who, least, partner):
                least, partner = height, who
            alike = height == leader_height and moments[slot, _MASS] == moments[leader_slot, _MASS]
            if alike and _scaled_gap(moments, slot, leader_slot) == 0:
                _join_twins(nodes, keys, leader, node)
                continue
            if height < leader_height:
                leader, leader_slot, leader_height = node, slot, height
            keys[node] = math.sqrt(height) + allowance
            nodes[node, _NEXT] = measured
            measured = node
        while measured:
            node, measured = measured, nodes[measured, _NEXT]
            nodes[node, _NEXT] = 0
            root = _meld(nodes, keys, root, node)
        forest.parked[hub, size_class] = root
    return least, partner


@inlined
def _fetch(forest: _CentreForest, slot: int) -> None:
    width = forest.moments.shape[1]
    for place in (0, width >> 1, width - 1):
        prefetch(forest.moments, slot * width + place)
    prefetch(forest.slots, slot * forest.slots.shape[1])


# This and `_merge` are inlined because a call copies the whole forest, which took a third of the time.
@inlined
def _propose(forest: _CentreForest, cluster: int) -> None:
    """A neighbour that has merged since this list was made is now newer, and proposes for itself."""
    successor, slots = forest.successor, forest.slots
    slot = -1 - successor[cluster]
    least, partner = np.inf, cluster
    for place in range(slots[slot, _START], slots[slot, _START] + slots[slot, _LENGTH]):
        other = forest.pool[place]
        if (other < cluster) & (successor[other] < 0):
            height = _squared_height(forest.rule, forest.moments, slot, -1 - successor[other])
            is_better = precedes(height, other, least, partner)
            least, partner = height if is_better else least, other if is_better else partner
    forest.counters[_WORK] += slots[slot, _LENGTH]
    if slots[slot, _IS_HUB]:
        least, partner = _best_parked(forest, slot, least, partner)
    if partner != cluster:
        push(forest.proposals, least, cluster, partner)


@inlined
def _collect(forest: _CentreForest, cluster: int, neighbour: int) -> None:
    """Put what a neighbour has become on the new cluster's list, once."""
    successor = forest.successor
    while successor[neighbour] >= 0:
        above = successor[neighbour]
        if successor[above] >= 0:
            above = successor[neighbour] = successor[above]
        neighbour = above
    slot = -1 - successor[neighbour]
    if forest.seen_by[slot] != cluster:
        forest.seen_by[slot] = cluster
        _fetch(forest, slot)
        forest.pool[forest.counters[_POOL_TOP]] = neighbour
        forest.counters[_POOL_TOP] += 1


@inner
def _collect_nodes(forest: _CentreForest, cluster: int, root: int) -> None:
    """Empty a list, or a heap and its twins, onto the new cluster's list."""
    nodes, node = forest.nodes, root
    while node:
        branch = _CHILD if nodes[node, _CHILD] else _TWINS
        below = nodes[node, branch]
        if below:
            # A rotation puts the first node below in front of this one, so that no stack is needed.
            nodes[node, branch] = nodes[below, _NEXT]
            nodes[below, _NEXT] = node
            node = below
        else:
            _collect(forest, cluster, nodes[node, _WHO])
            following = nodes[node, _NEXT]
            _free_node(nodes, forest.counters, node)
            node = following


@inner
def _collect_from_hub(forest: _CentreForest, cluster: int, hub: int, dissolve: bool) -> None:
    slots = forest.slots
    _collect_nodes(forest, cluster, slots[hub, _NOTES])
    slots[hub, _NOTES] = 0
    if dissolve:
        for size_class in range(_SIZE_CLASSES):
            _collect_nodes(forest, cluster, forest.parked[hub, size_class])
            forest.parked[hub, size_class] = 0
        slots[hub, _IS_HUB] = slots[hub, _PARKED] = 0
        slots[hub, _CREDIT] = -_MERGES_BEFORE_RETRY


@inner
def _park_neighbours(forest: _CentreForest, hub: int) -> None:
    """Other hubs stay on the list, because they change without telling their parked neighbours."""
    slots, counters = forest.slots, forest.counters
    end = slots[hub, _START]
    for place in range(slots[hub, _START], counters[_POOL_TOP]):
        other = forest.pool[place]
        slot = -1 - forest.successor[other]
        size_class = _size_class(forest.rule, slots[slot, _SIZE])
        if slots[slot, _IS_HUB] or size_class >= _SIZE_CLASSES:
            forest.pool[end] = other
            end += 1
        else:
            node = _new_node(forest.nodes, counters, other)
            height = _squared_height(forest.rule, forest.moments, hub, slot)
            forest.keys[node] = math.sqrt(height) + _allowance(forest, hub, size_class)
            forest.parked[hub, size_class] = _meld(forest.nodes, forest.keys, forest.parked[hub, size_class], node)
            slots[hub, _PARKED] += 1
    counters[_POOL_TOP] = end
    slots[hub, _CREDIT] = min(slots[hub, _CREDIT] + slots[hub, _PARKED], 4 * _COST_OF_UNPARKING * slots[hub, _PARKED])


@inlined
def _merge(forest: _CentreForest, height: float, newer: int, older: int) -> int:
    successor, slots, counters = forest.successor, forest.slots, forest.counters
    kept, gone = -1 - successor[newer], -1 - successor[older]
    if slots[gone, _SIZE] > slots[kept, _SIZE]:
        kept, gone = gone, kept
    cluster = len(slots) + counters[_MERGES]
    slots[kept, _SIZE] += slots[gone, _SIZE]
    record = forest.matrix[counters[_MERGES]]
    record[0], record[1], record[2], record[3] = older, newer, height, slots[kept, _SIZE]
    counters[_MERGES] += 1
    successor[newer] = successor[older] = forest.seen_by[kept] = cluster
    successor[cluster] = -1 - kept
    prefetch(forest.pool, slots[kept, _START])
    prefetch(forest.pool, slots[gone, _START])
    drift = _absorb(forest.rule, forest.moments, kept, gone)

    start = counters[_POOL_TOP]
    for slot in (kept, gone):
        for place in range(slots[slot, _START], slots[slot, _START] + slots[slot, _LENGTH]):
            _collect(forest, cluster, forest.pool[place])
        if slots[slot, _IS_HUB]:
            wasteful = slots[slot, _CREDIT] < -2 * _COST_OF_UNPARKING * slots[slot, _PARKED]
            _collect_from_hub(forest, cluster, slot, slot == gone or wasteful)
    for place in range(start, counters[_POOL_TOP]):
        slot = -1 - successor[forest.pool[place]]
        if slots[slot, _IS_HUB]:
            note = _new_node(forest.nodes, counters, cluster)
            forest.nodes[note, _NEXT] = slots[slot, _NOTES]
            slots[slot, _NOTES] = note

    slots[kept, _START] = start
    degree = counters[_POOL_TOP] - start
    if not slots[kept, _IS_HUB] and degree >= forest.hub_degree and 8 * slots[gone, _SIZE] <= slots[kept, _SIZE]:
        slots[kept, _CREDIT] += 1
        slots[kept, _IS_HUB] = slots[kept, _CREDIT] > forest.hub_degree // 4
    if slots[kept, _IS_HUB]:
        forest.drift[kept] += drift
        _park_neighbours(forest, kept)
    slots[kept, _LENGTH] = counters[_POOL_TOP] - start
    return int(cluster)


@inner
def _compact_pool(forest: _CentreForest) -> None:
    slots, top = forest.slots, 0
    for cluster in range(len(slots) + forest.counters[_MERGES]):
        if forest.successor[cluster] < 0:
            slot = -1 - forest.successor[cluster]
            start, slots[slot, _START] = slots[slot, _START], top
            for place in range(start, start + slots[slot, _LENGTH]):
                forest.pool[top] = forest.pool[place]
                top += 1
    forest.counters[_POOL_TOP] = top


@compiled
def _advance(forest: _CentreForest, starting: bool) -> None:
    """Merge until no proposal is left, the nodes may run out, or it is time to let Python see a Ctrl-C."""
    counters, size = forest.counters, len(forest.slots)
    for row in range(size if starting else 0):
        _propose(forest, row)
    counters[_WORK] = 0
    budget = _WORK_BETWEEN_RETURNS // forest.moments.shape[1] + 1
    while forest.proposals.length[0] and counters[_WORK] < budget and counters[_NODE_TOP] + size < len(forest.keys):
        height, cluster, partner = pop(forest.proposals)
        for soon in upcoming(forest.proposals):
            if forest.successor[soon] < 0:
                _fetch(forest, -1 - forest.successor[soon])
        if forest.successor[cluster] >= 0:
            continue
        if forest.successor[partner] < 0:
            if counters[_POOL_TOP] + size > len(forest.pool):
                _compact_pool(forest)
            cluster = _merge(forest, height, cluster, partner)
        _propose(forest, cluster)


def _single_rows(rows: Floats, graph: sparse.csr_array, rule: int) -> _CentreForest:
    size, columns = rows.shape
    moments = np.zeros((size, _ANCHOR + 2 * columns))
    moments[:, _MASS] = 1.0
    moments[:, _ANCHOR : _ANCHOR + columns] = rows
    slots = np.zeros((size, 7), np.int64)
    slots[:, _START], slots[:, _LENGTH], slots[:, _SIZE] = graph.indptr[:-1], np.diff(graph.indptr), 1
    pool = np.empty(2 * (graph.nnz + size), np.int32)
    pool[: graph.nnz] = graph.indices
    counters = np.zeros(5, np.int64)
    counters[_POOL_TOP] = graph.nnz
    return _CentreForest(
        rule=rule,
        hub_degree=_HUB_DEGREE,
        moments=moments,
        slots=slots,
        successor=-1 - np.arange(2 * size, dtype=np.int32),
        seen_by=np.zeros(size, np.int32),
        pool=pool,
        drift=np.zeros(size),
        parked=np.zeros((size, _SIZE_CLASSES), np.int64),
        nodes=np.zeros((size + 2, 4), np.int64),
        keys=np.zeros(size + 2),
        counters=counters,
        proposals=empty_heap(size),
        matrix=np.empty((size - 1, 4)),
    )


def merge_by_centres(rows: Floats, graph: sparse.csr_array, rule: int) -> Floats:
    """Every merge that the graph allows, in SciPy's layout. Heights are squared, or a mean of squares."""
    forest = _single_rows(rows, graph, rule)
    _advance(forest, True)
    while forest.proposals.length[0]:
        progress.stage(f"Merging neighbours: {forest.counters[_MERGES]:,} of {len(rows) - 1:,}")
        if forest.counters[_NODE_TOP] + len(rows) >= len(forest.keys):
            nodes, keys = np.zeros((2 * len(forest.keys), 4), np.int64), np.zeros(2 * len(forest.keys))
            used = forest.counters[_NODE_TOP] + 1
            nodes[:used], keys[:used] = forest.nodes[:used], forest.keys[:used]
            forest = forest._replace(nodes=nodes, keys=keys)
        _advance(forest, False)
    return forest.matrix[: forest.counters[_MERGES]]
