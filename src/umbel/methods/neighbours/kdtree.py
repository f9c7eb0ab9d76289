"""A k-d tree whose leaves are blocks of rows, stored by column so that one vector operation serves a whole leaf.

A row's slot is its place in the tree's order. Kernels work in unrooted distances: sums of squares, or of absolute
differences. Numba's cache does not see this file change: after editing it, delete the `__pycache__` folders.
"""

from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.methods.compiling import compiled, inlined, inner
from umbel.methods.simd import BLOCK, Vector, larger, load_block, spread_block

# Columns of `nodes`. A node's first child is the next node; a leaf has no second child, which 0 marks.
FIRST_LEAF, STOP_LEAF, SECOND_CHILD, SPLIT_COLUMN = range(4)
MOST_DEPTH = 64
_ROWS_FOR_A_SPLIT, _LARGEST = 48, 1e152


class KDTree(NamedTuple):
    cells: Floats  # a line for each leaf and column; an empty slot is infinitely far
    lows: Floats  # node, column: the box around its rows
    highs: Floats
    nodes: Ints
    rows: Ints  # in each slot
    is_manhattan: bool


def kd_tree(points: Floats, is_manhattan: bool = False) -> KDTree:
    """Of at least one row."""
    if not -_LARGEST < float(points.min()) <= float(points.max()) < _LARGEST:  # A search would find too few rows.
        raise UmbelError("Distances cannot be measured between rows with blank, infinite or enormous values.")
    (size, width), leaves = points.shape, -(-len(points) // BLOCK)
    boxes = np.empty((2, 2 * leaves - 1, width))
    nodes = np.zeros((2 * leaves - 1, 4), np.intp)
    nodes[0, STOP_LEAF] = leaves
    tree = KDTree(np.empty((leaves * width, BLOCK)), boxes[0], boxes[1], nodes, np.arange(size), is_manhattan)
    _build(tree, np.require(points, np.float64, ["C", "W"]), np.empty(size))
    return tree


def by_slot(tree: KDTree, values: Floats, empty: float) -> Floats:
    """A value of each row, with a line for each leaf."""
    slots = np.full((tree.nodes[0, STOP_LEAF], BLOCK), empty)
    slots.ravel()[: len(values)] = values[tree.rows]
    return slots


@compiled
def _build(tree: KDTree, points: Floats, keys: Floats) -> None:
    nodes, rows, width = tree.nodes, tree.rows, points.shape[1]
    for node in range(len(nodes)):
        first, stop = nodes[node, FIRST_LEAF], nodes[node, STOP_LEAF]
        low, high = first * BLOCK, min(stop * BLOCK, len(rows))
        if stop - first == 1:
            for lane in range(BLOCK):
                for column in range(width):
                    is_filled = low + lane < high
                    tree.cells[first * width + column, lane] = points[rows[low + lane], column] if is_filled else np.inf
            continue
        widest, most = 0, -1.0
        for column in range(width):
            variation, before = 0.0, points[rows[low], column]
            for slot in range(low, high, 1 + (high - low) // _ROWS_FOR_A_SPLIT):
                variation += (points[rows[slot], column] - before) * (points[rows[slot], column] - before)
                before = 0.75 * before + 0.25 * points[rows[slot], column]
            if variation > most:
                widest, most = column, variation
        for slot in range(low, high):
            keys[slot] = points[rows[slot], widest]
        middle = (first + stop) // 2
        select(keys, rows, low, high, middle * BLOCK)
        second = node + 2 * (middle - first)
        nodes[node, SECOND_CHILD], nodes[node, SPLIT_COLUMN] = second, widest
        nodes[node + 1, FIRST_LEAF], nodes[node + 1, STOP_LEAF] = first, middle
        nodes[second, FIRST_LEAF], nodes[second, STOP_LEAF] = middle, stop
    for node in range(len(nodes) - 1, -1, -1):
        fit_box(tree, node)


@inner
def fit_box(tree: KDTree, node: int) -> None:
    """To a leaf's rows, or to the boxes of a node's children."""
    second, width = tree.nodes[node, SECOND_CHILD], tree.lows.shape[1]
    for column in range(width):
        low, high = np.inf, -np.inf
        if second:
            low = min(tree.lows[node + 1, column], tree.lows[second, column])
            high = max(tree.highs[node + 1, column], tree.highs[second, column])
        else:
            for lane in range(BLOCK):
                cell = tree.cells[tree.nodes[node, FIRST_LEAF] * width + column, lane]
                low = cell if cell < low else low
                high = cell if (cell > high) & (cell < np.inf) else high
        tree.lows[node, column], tree.highs[node, column] = low, high


@inner
def select(keys: Floats, items: Ints, low: int, high: int, place: int) -> None:
    """Reorders a range so that no key before `place` is above the one there, and none after it is below."""
    takes_equal, pivot = False, 0.0
    while high - low > 1:
        quarter = (high - low) >> 2
        a, b, c = keys[low + quarter], keys[(low + high) >> 1], keys[high - 1 - quarter]
        if not takes_equal:  # If no key was below the pivot, its equals are taken off next.
            pivot = max(min(a, b), min(max(a, b), c))
        front = low
        for index in range(low, high):  # It always swaps, since a branch here would be mispredicted half the time.
            key, item = keys[index], items[index]
            keys[index], items[index] = keys[front], items[front]
            keys[front], items[front] = key, item
            front += (key < pivot) | (takes_equal & (not key > pivot))
        if place >= front:
            takes_equal, low = front == low, front
        elif takes_equal:
            return
        else:
            high = front


@inlined
def _add_gap(tree: KDTree, total: Vector, gap: Vector) -> Vector:
    return total + larger(gap, 0.0 - gap) if tree.is_manhattan else total + gap * gap


@inlined
def distances_to_leaf(queries: KDTree, query_leaf: int, lane: int, tree: KDTree, leaf: int) -> Vector:
    """From one row of `queries` to each of a leaf."""
    total, width = spread_block(0.0), tree.lows.shape[1]
    for column in range(width):
        gap = load_block(tree.cells, leaf * width + column, 0) - queries.cells[query_leaf * width + column, lane]
        total = _add_gap(tree, total, gap)
    return total


@inlined
def distances_to_box(queries: KDTree, query_leaf: int, tree: KDTree, node: int) -> Vector:
    """From each row of a leaf of `queries` to a node's box."""
    total, width = spread_block(0.0), tree.lows.shape[1]
    for column in range(width):
        cells = load_block(queries.cells, query_leaf * width + column, 0)
        gap = larger(larger(tree.lows[node, column] - cells, cells - tree.highs[node, column]), 0.0)
        total = _add_gap(tree, total, gap)
    return total


@inlined
def push_children(queries: KDTree, query_leaf: int, tree: KDTree, node: int, stack: Ints, depth: int) -> int:
    """The one on the side of the leaf's first row goes on top. Returns the new depth."""
    second, column = tree.nodes[node, SECOND_CHILD], tree.nodes[node, SPLIT_COLUMN]
    cell = queries.cells[query_leaf * tree.lows.shape[1] + column, 0]
    is_first_nearer = cell - tree.highs[node + 1, column] < tree.lows[second, column] - cell
    stack[depth + 1 - is_first_nearer], stack[depth + is_first_nearer] = second, node + 1
    return depth + 2
