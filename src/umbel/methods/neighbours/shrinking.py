"""The nearest row in a k-d tree whose rows leave or move, for methods that take one step at a time.

Numba's cache does not see this file change: after editing it, delete the `__pycache__` folders.
"""

from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import inlined, inner
from umbel.methods.neighbours.kdtree import (
    FIRST_LEAF,
    MOST_DEPTH,
    SECOND_CHILD,
    STOP_LEAF,
    KDTree,
    by_slot,
    fit_box,
    kd_tree,
)
from umbel.methods.simd import BLOCK, lanes_below, load_block, lowest_lane, spread_block, store


class ShrinkingTree(NamedTuple):
    """The cost of a pair is its squared distance over the sum of its rows' divisors, which is how Ward's is."""

    tree: KDTree
    divisors: Floats  # by slot
    node_divisors: Floats  # no less than any below it
    stack: Ints
    stack_costs: Floats
    line: Floats


def shrinking_tree(points: Floats, divisors: Floats) -> ShrinkingTree:
    tree = kd_tree(points)
    by_leaf = by_slot(tree, divisors, float(divisors.min()))
    spans = tree.nodes[:, [FIRST_LEAF, STOP_LEAF]].ravel()
    most = np.maximum.reduceat(np.append(by_leaf.max(axis=1), 0.0), spans)[::2].copy()
    return ShrinkingTree(tree, by_leaf, most, np.empty(MOST_DEPTH, np.intp), np.empty(MOST_DEPTH), np.empty((1, BLOCK)))


@inlined
def _least_cost(state: ShrinkingTree, node: int, point: Floats, divisor: float) -> float:
    total = 0.0
    for column in range(len(point)):
        below, above = state.tree.lows[node, column] - point[column], point[column] - state.tree.highs[node, column]
        gap = below if below > above else above
        gap = gap if gap > 0 else 0.0
        total += gap * gap
    return float(total / (divisor + state.node_divisors[node]))


@inner
def nearest_left(state: ShrinkingTree, point: Floats, divisor: float, own: int) -> tuple[int, float]:
    """The slot of least cost other than `own`, or -1, and that cost."""
    tree, stack, costs = state.tree, state.stack, state.stack_costs
    nearest, least = -1, np.inf
    stack[0], costs[0], depth = 0, 0.0, 1
    while depth:
        depth -= 1
        node = stack[depth]
        if costs[depth] >= least:
            continue
        second = tree.nodes[node, SECOND_CHILD]
        if second:
            first_cost, second_cost = (
                _least_cost(state, node + 1, point, divisor),
                _least_cost(state, second, point, divisor),
            )
            first_place, second_place = depth + (first_cost <= second_cost), depth + (first_cost > second_cost)
            stack[first_place], costs[first_place] = node + 1, first_cost
            stack[second_place], costs[second_place] = second, second_cost
            depth += 2
            continue
        leaf, total = tree.nodes[node, FIRST_LEAF], spread_block(0.0)
        for column in range(len(point)):
            gap = load_block(tree.cells, leaf * len(point) + column, 0) - point[column]
            total += gap * gap
        sums = load_block(state.divisors, leaf, 0) + divisor
        cheaper = lanes_below(total, sums * least)
        if cheaper:
            store(state.line, 0, 0, total / sums)
        while cheaper:
            lane, cheaper = lowest_lane(cheaper), cheaper & (cheaper - 1)
            if state.line[0, lane] < least and leaf * BLOCK + lane != own:
                nearest, least = leaf * BLOCK + lane, state.line[0, lane]
    return nearest, least


@inner
def move(state: ShrinkingTree, slot: int, point: Floats) -> None:
    """A row that moves to infinity has left."""
    tree, leaf = state.tree, slot // BLOCK
    for column in range(len(point)):
        tree.cells[leaf * len(point) + column, slot % BLOCK] = point[column]
    state.stack[0], depth = 0, 0
    while tree.nodes[state.stack[depth], SECOND_CHILD]:
        second = tree.nodes[state.stack[depth], SECOND_CHILD]
        state.stack[depth + 1] = second if leaf >= tree.nodes[second, FIRST_LEAF] else state.stack[depth] + 1
        depth += 1
    for level in range(depth, -1, -1):
        fit_box(tree, state.stack[level])
