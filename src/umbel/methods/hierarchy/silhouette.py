"""The mean silhouette (Rousseeuw 1987) at every level of a tree, for the price of one level.

For one row, its distances are summed up the tree. Going down again, a split can only lower the least mean distance to
another cluster, so each level is a constant-time update.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.core.threads import map_in_threads, thread_count
from umbel.methods.compiling import compiled
from umbel.methods.hierarchy.distances import (
    PADDING,
    MetricSpace,
    by_column,
    measure,
    rows_for,
    space_of,
)
from umbel.methods.hierarchy.inputs import as_codes
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.simd import LANES, if_greater, larger, load, smaller, spread, store, total

_MOST_PAIRS = 25_000**2
_FEWEST_SCORED = 640
# Rows scored side by side, in the lanes of a few vectors.
_BLOCK = 4 * LANES
_PAIRS_A_TASK = 16_000_000
_MOST_SCRATCH_BYTES = 2**29
# Clusters that wait for their sibling. With the larger child first, there are at most log2(n) + 1.
_STACK = 64
# Columns of `_Walk.splits`: a merge's rows are the leaves from FIRST to STOP, and its second child starts at MIDDLE.
_FIRST, _MIDDLE, _STOP = range(3)


class _Walk(NamedTuple):
    """A tree laid out so that every cluster is a run of leaves."""

    leaves: Ints
    splits: Ints  # In post-order.
    steps: Ints  # For each merge of the matrix, its place in `splits`.


def sampled_rows(size: int) -> int:
    """How many of `size` rows are scored. Each is compared with every row, whether scored or not."""
    return min(size, max(_FEWEST_SCORED, _MOST_PAIRS // max(size, 1)))


@compiled
def _lay_out(matrix: Floats) -> tuple[Ints, Ints, Ints]:
    size = len(matrix) + 1
    leaves, splits, steps = np.zeros(size, np.int64), np.empty((size - 1, 3), np.int32), np.empty(size - 1, np.int32)
    firsts = np.zeros(2 * size - 1, np.int64)
    if size > 1:
        steps[size - 2] = size - 2
    for merge in range(size - 2, -1, -1):
        big, small = int(matrix[merge, 0]), int(matrix[merge, 1])
        big_size = 1 if big < size else int(matrix[big - size, 3])
        small_size = int(matrix[merge, 3]) - big_size
        if small_size > big_size:
            big, small, big_size, small_size = small, big, small_size, big_size
        first, step = firsts[size + merge], steps[merge]
        splits[step, _FIRST], splits[step, _MIDDLE] = first, first + big_size
        splits[step, _STOP] = first + big_size + small_size
        firsts[big], firsts[small] = first, first + big_size
        for child, child_step in ((big, step - small_size), (small, step - 1)):
            if child < size:
                leaves[firsts[child]] = child
            else:
                steps[child - size] = child_step
    return leaves, splits, steps


@compiled
def _sum_upwards(space: MetricSpace, splits: Ints, cells: Floats, places: Floats, other: Floats, own: Floats) -> None:
    """For each split and scored row: the mean distance to the nearer child that it is not in, and to the one it is in.

    `own` is written only for splits that hold a scored row. It is infinite for a row that is alone.
    """
    stack, out = np.empty((_STACK, _BLOCK)), np.empty((1, _BLOCK))
    depth = leaf = 0
    lowest, highest = places.min(), places.max()
    for step in range(len(splits)):
        first, middle, stop = splits[step, _FIRST], splits[step, _MIDDLE], splits[step, _STOP]
        while leaf < stop:
            measure(space, leaf, cells, 0, _BLOCK, out)
            for lane in range(0, _BLOCK, LANES):
                # A row with nothing but blanks is not at distance 0 from itself.
                apart = load(places, 0, lane) - leaf
                store(stack, depth, lane, if_greater(apart * apart, 0.0, load(out, 0, lane), 0.0))
            depth += 1
            leaf += 1
        depth -= 1
        left_share, right_share = 1.0 / (middle - first), 1.0 / (stop - middle)
        holds_scored = first <= highest and stop > lowest
        for lane in range(0, _BLOCK, LANES):
            left, right = load(stack, depth - 1, lane), load(stack, depth, lane)
            store(stack, depth - 1, lane, left + right)
            nearer = smaller(left * left_share, right * right_share)
            if holds_scored:
                place = load(places, 0, lane)
                sibling = if_greater(middle, place, right * right_share, left * left_share)
                nearer = if_greater(first, place, nearer, if_greater(stop, place, sibling, nearer))
                mates = if_greater(middle, place, middle - first - 1, stop - middle - 1)
                store(own, step, lane, if_greater(mates, 0.0, if_greater(middle, place, left, right) / mates, np.inf))
            store(other, step, lane, nearer)


@compiled
def _score_downwards(walk: _Walk, places: Floats, count: int, other: Floats, own: Floats, sums: Floats) -> None:
    """Add the silhouettes of the first `count` scored rows to `sums[k]`, for every k."""
    state = np.full((2, _BLOCK), np.inf)
    within, between = 0, 1
    lowest, highest = places.min(), places.max()
    for lane in range(count, _BLOCK):
        places[0, lane] = -1.0  # In no cluster, so it keeps the score of a row that is alone.
    size = len(walk.leaves)
    for merge in range(size - 2, 0, -1):
        step = walk.steps[merge]
        first, stop = walk.splits[step, _FIRST], walk.splits[step, _STOP]
        holds_scored = first <= highest and stop > lowest
        level = spread(0.0)
        for lane in range(0, _BLOCK, LANES):
            a, b = load(state, within, lane), smaller(load(state, between, lane), load(other, step, lane))
            store(state, between, lane, b)
            if holds_scored:
                place = load(places, 0, lane)
                a = if_greater(first, place, a, if_greater(stop, place, load(own, step, lane), a))
                store(state, within, lane, a)
            # The quotient is NaN for a row that is alone, and where both means are 0. Both score 0.
            score = (b - a) / larger(a, b)
            level = level + if_greater(score, -2.0, score, 0.0)
        sums[size - merge] += total(level)


@compiled
def _score_labelled(space: MetricSpace, ends: Ints, cells: Floats, places: Floats, count: int) -> float:
    """The sum of the first `count` scored rows' silhouettes. Rows are sorted by cluster, and `ends` divides them."""
    sums, out = np.empty((1, _BLOCK)), np.empty((1, _BLOCK))
    within, between = np.full(_BLOCK, np.inf), np.full(_BLOCK, np.inf)
    first = 0
    for stop in ends:
        for lane in range(0, _BLOCK, LANES):
            store(sums, 0, lane, spread(0.0))
        for row in range(first, stop):
            measure(space, row, cells, 0, _BLOCK, out)
            for lane in range(0, _BLOCK, LANES):
                apart = load(places, 0, lane) - row
                store(sums, 0, lane, load(sums, 0, lane) + if_greater(apart * apart, 0.0, load(out, 0, lane), 0.0))
        for lane in range(_BLOCK):
            if not first <= places[0, lane] < stop:
                between[lane] = min(between[lane], sums[0, lane] / (stop - first))
            elif stop - first > 1:
                within[lane] = sums[0, lane] / (stop - first - 1)
        first = stop
    score = 0.0
    for lane in range(count):
        bound = max(within[lane], between[lane])
        if 0 < bound < np.inf:
            score += (between[lane] - within[lane]) / bound
    return score


def _space_and_walk(X: Any, tree: Tree) -> tuple[MetricSpace, _Walk]:
    rows = rows_for(X, tree.metric)
    if len(rows) != tree.size:
        raise UmbelError(f"X has {counted(len(rows), 'row')}, but the tree was built on {tree.size:,}.")
    for given in (tree.weights, tree.categorical):
        if given is not None and len(given) != rows.shape[1]:
            raise UmbelError(f"X has {counted(rows.shape[1], 'column')}, but the tree was built on {len(given):,}.")
    walk = _Walk(*_lay_out(np.require(tree.matrix, np.float64, ["C", "W"])))
    return space_of(rows, tree.metric, tree.weights, tree.categorical), walk


def _scored_leaves(size: int, seed: int) -> Ints:
    """One from each of equal runs of leaves, so that every large cluster has its share of the sample."""
    count = sampled_rows(size)
    if count == size:
        return np.arange(size)
    return (np.arange(count) * size + np.random.default_rng(seed).integers(size, size=count)) // count


def _block(space: MetricSpace, places: Ints) -> tuple[Floats, Floats]:
    """The cells and places of some scored rows, repeated to fill a block."""
    filled = np.resize(places, _BLOCK)
    return by_column(space.rows[filled]), filled.astype(np.float64).reshape(1, -1)


def _mean_over_blocks(places: Ints, space: MetricSpace, at_once: int, score: Callable[[list[Ints]], Any]) -> Any:
    """Tasks are cut by size and summed in order, so the bits do not depend on the threads."""
    blocks = [places[first : first + _BLOCK] for first in range(0, len(places), _BLOCK)]
    width = math.ceil((space.rows.shape[1] + PADDING) / 16)
    step = max(1, min(_PAIRS_A_TASK // (_BLOCK * len(space.rows) * width), len(blocks) // 16))
    tasks = [blocks[first : first + step] for first in range(0, len(blocks), step)]
    sums = 0.0
    for first in range(0, len(tasks), at_once):
        progress.stage(f"Scoring silhouettes: {first / len(tasks):.0%}")
        for part in map_in_threads(score, tasks[first : first + at_once]):
            sums += part
    return sums / len(places)


def silhouette_curve(X: Any, tree: Tree, *, seed: int = 0) -> Floats:
    """The mean silhouette of `tree.cut(k)` at index k, in the tree's metric. A row that is alone scores 0.

    It is NaN for k below 2 or below the number of pieces, and for k = n. On a large input it is the mean over
    `sampled_rows(n)` rows, chosen by `seed`.
    """
    if not isinstance(tree, Tree):
        raise UmbelError(f"silhouette_curve takes the tree that umbel.linkage returns, not a {type(tree).__name__}.")
    space, walk = _space_and_walk(X, tree)
    size = tree.size
    if size < 3:
        return np.full(size + 1, np.nan)
    space = space._replace(rows=space.rows[walk.leaves])
    spare: list[Floats] = []

    def score(blocks: list[Ints]) -> Floats:
        try:
            means = spare.pop()
        except IndexError:
            means = np.empty((2, size - 1, _BLOCK))
        sums = np.zeros(size + 1)
        for block in blocks:
            cells, places = _block(space, block)
            _sum_upwards(space, walk.splits, cells, places, means[0], means[1])
            _score_downwards(walk, places, len(block), means[0], means[1], sums)
        spare.append(means)
        return sums

    at_once = max(1, min(2 * thread_count(), _MOST_SCRATCH_BYTES // (16 * _BLOCK * size)))
    curve: Floats = _mean_over_blocks(_scored_leaves(size, seed), space, at_once, score)
    curve[: max(2, tree.pieces)] = curve[size] = np.nan
    return curve


def silhouette(X: Any, labels: Any, tree: Tree, *, seed: int = 0) -> float:
    """The mean silhouette of any labelling in the tree's metric, over the same rows as `silhouette_curve`."""
    space, walk = _space_and_walk(X, tree)
    names, codes = as_codes(labels, tree.size)
    if not 2 <= len(names) < tree.size:
        return math.nan
    order = np.argsort(codes, kind="stable")
    place_of = np.empty_like(order)
    place_of[order] = np.arange(tree.size)
    space, ends = space._replace(rows=space.rows[order]), np.cumsum(np.bincount(codes))

    def score(blocks: list[Ints]) -> float:
        return sum(_score_labelled(space, ends, *_block(space, block), len(block)) for block in blocks)

    places = place_of[walk.leaves[_scored_leaves(tree.size, seed)]]
    return float(_mean_over_blocks(places, space, 2 * thread_count(), score))
