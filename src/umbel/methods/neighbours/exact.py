"""Exact nearest neighbours. The rows of a leaf go down the tree together, and each keeps a list of candidates."""

from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.threads import run_in_shares
from umbel.methods.compiling import compiled, inlined, inner, variable
from umbel.methods.neighbours.kdtree import (
    FIRST_LEAF,
    MOST_DEPTH,
    SECOND_CHILD,
    STOP_LEAF,
    KDTree,
    distances_to_box,
    distances_to_leaf,
    push_children,
    select,
)
from umbel.methods.simd import BLOCK, lanes_below, load_block, lowest_lane, store

_LEAVES_IN_A_PROBE, _CELLS_BETWEEN_RETURNS, _CELLS_WORTH_THREADS = 8, 10**10, 10**7
_SECONDS_A_SCAN, _SECONDS_A_COLUMN = 4e-9, 0.7e-9


class Found(NamedTuple):
    """For each query, in unrooted distances."""

    distances: Floats  # of the nearest rows, in order
    rows: Ints
    cores: Floats  # the distance within which lie the wanted number of rows, or that much weight


class _Scratch(NamedTuple):
    keys: Floats  # lane, candidate
    items: Ints
    counts: Ints
    lines: Floats  # each lane's bound, and the distances to a leaf
    stack: Ints


def search(tree: KDTree, queries: KDTree, kept: int, count: int = 0, weights: Floats | None = None) -> Found:
    """Lists the `kept` nearest rows, and looks as far as the `count`-th. A row of `tree` is not its own neighbour.

    `weights` are for a tree that is its own queries: a row's copies then count too.
    """
    size, leaves = len(queries.rows), int(queries.nodes[0, STOP_LEAF])
    found = Found(np.empty((size, kept)), np.empty((size, kept), np.int32), np.empty(size))
    step = max(1, _CELLS_BETWEEN_RETURNS // (BLOCK * tree.cells.size))

    def work(first: int, stop: int) -> None:
        for start in range(first, stop, step):
            _run(tree, queries, start, min(start + step, stop), count, weights, found)

    if size * tree.cells.size < _CELLS_WORTH_THREADS:
        work(0, leaves)
    else:
        run_in_shares(work, leaves)
    return found


def estimated_seconds(tree: KDTree, count: int) -> float:
    """For all rows' neighbours on one core, from the work that a few leaves take. No clock is read."""
    size, leaves = len(tree.rows), int(tree.nodes[0, STOP_LEAF])
    found = Found(np.empty((size, 0)), np.empty((size, 0), np.int32), np.empty(size))
    probed = np.linspace(0, leaves, _LEAVES_IN_A_PROBE + 2, dtype=int)[1:-1].tolist()
    scans = np.mean([_run(tree, tree, leaf, leaf + 1, count, None, found) for leaf in probed])
    return float(leaves * scans * (_SECONDS_A_SCAN + tree.lows.shape[1] * _SECONDS_A_COLUMN))


def _run(tree: KDTree, queries: KDTree, first: int, stop: int, count: int, weights: Floats | None, found: Found) -> int:
    room = (BLOCK, 2 * max(min(count, len(tree.rows)), found.rows.shape[1]) + 2 * BLOCK)
    counts, stack = np.empty(BLOCK, np.intp), np.empty(MOST_DEPTH, np.intp)
    scratch = _Scratch(np.empty(room), np.empty(room, np.intp), counts, np.empty((2, BLOCK)), stack)
    weights = np.empty(0) if weights is None else weights
    return _search_leaves(tree, queries, queries is tree, first, stop, count, weights, found, scratch)


@compiled
def _search_leaves(
    tree: KDTree,
    queries: KDTree,
    is_self: bool,
    first: int,
    stop: int,
    count: int,
    weights: Floats,
    found: Found,
    scratch: _Scratch,
) -> int:
    """Returns how many times a row was compared with a leaf."""
    keys, items, counts, lines, stack = scratch
    kept, scans = found.rows.shape[1], 0
    wanted = min(max(count, kept), len(tree.rows) - is_self)
    for query_leaf in range(first, stop):
        filled = min(BLOCK, len(queries.rows) - query_leaf * BLOCK)
        for lane in range(BLOCK):
            counts[lane], lines[0, lane] = 0, np.inf
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node = stack[depth]
            lanes = lanes_below(distances_to_box(queries, query_leaf, tree, node), load_block(lines, 0, 0))
            if lanes and tree.nodes[node, SECOND_CHILD]:
                depth, lanes = push_children(queries, query_leaf, tree, node, stack, depth), 0
            leaf = tree.nodes[node, FIRST_LEAF]
            while lanes:
                lane, lanes = lowest_lane(lanes), lanes & (lanes - 1)
                distances = distances_to_leaf(queries, query_leaf, lane, tree, leaf)
                nearer = lanes_below(distances, lines[0, lane]) & ~((is_self & (leaf == query_leaf)) << lane)
                store(lines, 1, 0, distances)
                length, scans = counts[lane], scans + 1
                while nearer:
                    other, nearer = lowest_lane(nearer), nearer & (nearer - 1)
                    keys[lane, length], items[lane, length] = lines[1, other], leaf * BLOCK + other
                    length += 1
                if length >= (wanted if lines[0, lane] == np.inf else 2 * wanted):
                    select(keys[lane], items[lane], variable(0), length, wanted - 1)
                    length, lines[0, lane] = wanted, keys[lane, wanted - 1]
                counts[lane] = length
        for lane in range(filled):
            query = queries.rows[query_leaf * BLOCK + lane]
            _order(keys[lane], items[lane], counts[lane], wanted, wanted if len(weights) else kept)
            for place in range(wanted if len(weights) else kept):
                items[lane, place] = tree.rows[items[lane, place]]
            for place in range(kept):
                found.distances[query, place], found.rows[query, place] = keys[lane, place], items[lane, place]
            found.cores[query] = core_distance(keys[lane], items[lane], query, count, wanted, weights)
    return scans


@inner
def _order(keys: Floats, items: Ints, length: int, wanted: int, ordered: int) -> None:
    """Puts the `wanted`-th least key in its place, and the first `ordered` in theirs."""
    for place in (wanted - 1, ordered - 1):
        select(keys, items, variable(0), length, place)
        length = place
    gap = 1 + ordered // 8
    while gap:  # Shell's sort.
        for index in range(gap, ordered):
            key, item, place = keys[index], items[index], index
            while place >= gap and keys[place - gap] > key:
                keys[place], items[place] = keys[place - gap], items[place - gap]
                place -= gap
            keys[place], items[place] = key, item
        gap = (gap + 1) // 3


@inlined
def core_distance(distances: Floats, rows: Ints, own: int, others: int, listed: int, weights: Floats) -> float:
    """How far a row must look to find so many others, its own copies among them. No weights mean no copies."""
    last = min(others, listed) - 1
    if len(weights):
        last, missing = -1, others + 1 - weights[own]
        while missing > 0 and last + 1 < listed:
            last += 1
            missing -= weights[rows[last]]
    return distances[last] if last >= 0 else 0.0
