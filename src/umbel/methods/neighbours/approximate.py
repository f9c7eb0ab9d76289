"""Approximate nearest neighbours in many columns, by NN-descent (Dong, Charikar and Li 2011).

The rows in a group all meet, and each keeps the nearest that it has met. The first groups are the leaves of random
projection trees. After that each row's neighbours form a group, until a sample shows that enough true ones are found.
A list ends each round as the best of all that it was offered, in whatever order the threads came.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.threads import map_in_threads, run_in_shares
from umbel.methods.compiling import compiled, inlined, inner, variable
from umbel.methods.intrinsics import CELLS_IN_A_STEP, prefetch, release, squared_distances, try_lock
from umbel.methods.neighbours.kdtree import select

RECALL = 0.92
_ROWS_FOR_RECALL, _ROWS_FOR_A_RANGE = 160, 2000
_TREES, _LEAF, _SPARE, _MOST_NEW = 8, 64, 5, 30
_LEAST_GAIN, _MOST_ROUNDS, _LONGEST_LIST = 0.02, 30, 100
_MOST_ROUNDING = 0.15  # of the distance to a neighbour
_CACHE_LINE, _TILE = 64, 4
# An entry of a list has the bits of its squared distance, then its row, then whether it has yet to join a group.
_EMPTY = 0x7F80_0000_FFFF_FFFE


class _Groups(NamedTuple):
    """The new members meet each other and the old ones, who have met before. -1 ends a line."""

    new: Ints
    old: Ints


def search(points: Floats, count: int) -> tuple[Floats, Ints, float]:
    """Each row's `count` nearest others in order, as squared distances and rows; and the recall on a sample."""
    size, length = len(points), count + _SPARE
    sample = np.random.default_rng(0).integers(size, size=_ROWS_FOR_RECALL)
    codes = _codes(points, np.int8)  # A quarter of the memory to read, where it is precise enough.
    radii = _radii(codes, sample, count)
    if np.quantile(radii, 0.1) * _MOST_ROUNDING**2 < points.shape[1] / 6:
        radii = _radii(codes := _codes(points, np.float32), sample, count)
    trees = map_in_threads(partial(_leaves, codes, max(_LEAF, 2 * length + 2)), range(_TREES))
    # In the first tree's order, rows that are near lie near in memory.
    order, slot_of = trees[0][trees[0] >= 0], np.full(size + 1, -1, np.int32)
    slot_of[order] = np.arange(size)
    codes, lists, recall = codes[order], np.full((size, length), _EMPTY), 0.0
    leaves = slot_of[np.vstack(trees)]
    _meet(codes, lists, _Groups(leaves, np.empty((len(leaves), 0), np.int32)))
    for _ in range(_MOST_ROUNDS):
        progress.stage(f"Finding each row's neighbours: {recall:.0%}")
        groups = _Groups(*np.full((2, size, _MOST_NEW if lists.shape[1] == length else 2 * _MOST_NEW), -1, np.int32))
        _gather(lists, groups, np.zeros((size, 2), np.int32))
        _meet(codes, lists, groups)
        squares = (lists[slot_of[sample], :count] >> 32).astype(np.int32).view(np.float32)
        before, recall = recall, float((squares <= radii[:, None] * 1.0001).mean())
        if recall >= RECALL:
            break
        if recall - before < _LEAST_GAIN:  # Longer lists lead out of more dead ends.
            if lists.shape[1] >= max(_LONGEST_LIST, 2 * count):
                break
            lists = np.hstack([lists | 1, np.full((size, lists.shape[1] // 2), _EMPTY)])
    squares, neighbours = np.empty((size, count)), np.empty((size, count), np.int32)
    run_in_shares(partial(_measure, points, order, lists, squares, neighbours), size)
    return squares, neighbours, recall


def _codes(points: Floats, dtype: type) -> np.ndarray:
    """The rows about their middle, with a sample's range as that of a byte. Bytes are clipped to it."""
    sample = points[:: 1 + len(points) // _ROWS_FOR_A_RANGE].astype(np.float64)
    low, high = sample.min(axis=0), sample.max(axis=0)
    codes = np.zeros((len(points), -(-points.shape[1] // CELLS_IN_A_STEP) * CELLS_IN_A_STEP), dtype)
    factor, limit = 230 / (float((high - low).max()) or 1.0), 127.0 if dtype is np.int8 else 1e15
    run_in_shares(partial(_encode, points, (low + high) / 2, factor, limit, codes), len(points))
    return codes


def _radii(codes: np.ndarray, sample: Ints, count: int) -> Floats:
    """Each sampled row's squared distance to its `count`-th nearest, from a look at every row."""
    nearest = np.full((len(sample), count + 1), np.inf, np.float32)
    halves = [slice(len(sample) // 2), slice(len(sample) // 2, None)]
    map_in_threads(lambda half: _meet_all(codes, sample[half], nearest[half]), halves)
    return nearest[:, -1]


def _leaves(codes: np.ndarray, leaf: int, seed: int) -> Ints:
    """A line of rows for each leaf of a tree, filled up with -1."""
    size, depth = len(codes), max(int(np.ceil(np.log2(len(codes) / leaf))), 0)
    rows, cuts = np.arange(size), np.arange(2**depth + 1) * size // 2**depth
    _split(codes, rows, cuts, np.random.default_rng(seed).random((len(cuts), 2)), np.empty(size))
    leaves = np.full((2**depth, np.diff(cuts).max()), -1)
    leaves[np.arange(leaves.shape[1]) < np.diff(cuts)[:, None]] = rows
    return leaves


def _meet(codes: np.ndarray, lists: Ints, groups: _Groups) -> None:
    locks, most = np.zeros(len(codes), np.int8), groups.new.shape[1] + groups.old.shape[1] + _TILE

    def work(first: int, stop: int) -> None:
        squares, entries = np.empty((most, most), np.float32), np.empty((2, max(most, lists.shape[1])), np.int64)
        scratch = np.zeros(most, np.int32), squares, squares.view(np.int32), entries
        _meet_in_groups(codes, lists, locks, groups, first, stop, *scratch)

    run_in_shares(work, len(groups.new))


@compiled
def _encode(points: Floats, middle: Floats, factor: float, limit: float, codes: Floats, first: int, stop: int) -> None:
    for row in range(first, stop):
        for column in range(len(middle)):
            cell = (points[row, column] - middle[column]) * factor
            cell = limit if cell > limit else -limit if cell < -limit else cell
            codes[row, column] = np.rint(cell) if limit < 128 else cell


@compiled
def _meet_all(codes: np.ndarray, sample: Ints, nearest: Floats) -> None:
    for other in range(len(codes)):
        for first in range(0, len(sample), _TILE):
            tile = sample[first], sample[first + 1], sample[first + 2], sample[first + 3]
            for line, square in enumerate(squared_distances(codes, other, tile), first):
                place = nearest.shape[1] - 1
                if square < nearest[line, place]:
                    while place and nearest[line, place - 1] > square:
                        nearest[line, place] = nearest[line, place - 1]
                        place -= 1
                    nearest[line, place] = square


@compiled
def _split(codes: np.ndarray, rows: Ints, cuts: Ints, draws: Floats, keys: Floats) -> None:
    """Each range is halved by which of two of its rows is nearer. Depth comes first, so small ranges stay in cache."""
    for leaf in range(len(cuts) - 1):
        span = leaf & -leaf if leaf else len(cuts) - 1
        while span > 1:
            low, high, middle = cuts[leaf], cuts[leaf + span], leaf + span // 2
            first = low + int(draws[middle, 0] * (high - low))
            second = low + (first - low + 1 + int(draws[middle, 1] * (high - low - 1))) % (high - low)
            for slot in range(low, high):
                _fetch(codes, rows[min(slot + 4, high - 1)])
                to_first, to_second = squared_distances(codes, rows[slot], (rows[first], rows[second]))
                keys[slot] = to_first - to_second
            select(keys, rows, low, high, cuts[middle])
            span //= 2


@inlined
def _fetch(table: np.ndarray, row: int) -> None:
    for column in range(0, table.shape[1], _CACHE_LINE // table.itemsize):
        prefetch(table, row * table.shape[1] + column)


@inlined
def _row_of(entry: int) -> int:
    return (entry & 0xFFFF_FFFF) >> 1


@compiled
def _gather(lists: Ints, groups: _Groups, counts: Ints) -> None:
    """Each row's group has its neighbours and those whose neighbour it is, the nearest first."""
    room = groups.new.shape[1]
    for first in range(0, lists.shape[1], 4):
        for row in range(len(lists)):
            for place in range(first, min(first + 4, lists.shape[1])):
                other, is_new = _row_of(lists[row, place]), lists[row, place] & 1
                if other >= len(lists) or counts[other, is_new] == room:  # A new one stays so, and waits a round.
                    continue
                members, lists[row, place] = groups.new if is_new else groups.old, lists[row, place] - is_new
                members[other, counts[other, is_new]] = row
                counts[other, is_new] += 1
                if counts[row, is_new] < room:
                    members[row, counts[row, is_new]] = other
                    counts[row, is_new] += 1


@inner
def _add_members(line: Ints, members: Ints, count: int) -> int:
    for place in range(len(line)):
        if line[place] < 0:
            break
        copies = 0
        for earlier in range(count):
            copies += members[earlier] == line[place]
        members[count] = line[place]
        count += not copies
    return count


@inner
def _offer(lists: Ints, row: int, entry: int, shifted: Ints) -> None:
    """Without a branch on its place, so that the loops vectorise."""
    length, copies = lists.shape[1], 0
    for place in range(length):
        copies += _row_of(lists[row, place]) == _row_of(entry)
    if not copies:
        for place in range(1, length):
            shifted[place] = max(lists[row, place - 1], entry)
        shifted[0] = entry
        for place in range(length):
            lists[row, place] = min(lists[row, place], shifted[place])


@compiled
def _meet_in_groups(
    codes: np.ndarray,
    lists: Ints,
    locks: Ints,
    groups: _Groups,
    first: int,
    stop: int,
    members: Ints,
    squares: Floats,
    bits: Ints,
    entries: Ints,
) -> None:
    """`bits` is `squares` read as integers, which have the same order."""
    for group in range(first, stop):
        new = _add_members(groups.new[group], members, variable(0))
        count = _add_members(groups.old[group], members, new) if new else 0
        for member in range(count):
            _fetch(codes, members[member])
            _fetch(lists, members[member])
        for member in range(new):
            for other in range(member + 1, count, _TILE):  # Past the last member stand rows of earlier groups.
                tile = members[other], members[other + 1], members[other + 2], members[other + 3]
                for place, square in enumerate(squared_distances(codes, members[member], tile), other):
                    squares[member, place] = squares[place, member] = square
        for member in range(count):
            row, offers = members[member], 0
            last = lists[row, -1]
            for other in range(count if member < new else new):
                entries[0, offers] = entry = bits[member, other] << 32 | members[other] << 1 | 1
                offers += (entry < last) & (other != member)
            if offers:
                while not try_lock(locks, row):
                    pass
                for offer in range(offers):
                    _offer(lists, row, entries[0, offer], entries[1])
                release(locks, row)


@compiled
def _measure(points: Floats, order: Ints, lists: Ints, squares: Floats, found: Ints, first: int, stop: int) -> None:
    """The true distances, in order, and the rows by their own numbers."""
    for slot in range(first, stop):
        row = order[slot]
        for rank in range(squares.shape[1]):
            other, total, place = order[_row_of(lists[slot, rank])], 0.0, rank
            _fetch(points, order[_row_of(lists[slot, rank + 1])])
            for column in range(points.shape[1]):
                gap = np.float64(points[row, column] - points[other, column])
                total += gap * gap
            while place and squares[row, place - 1] > total:
                squares[row, place], found[row, place] = squares[row, place - 1], found[row, place - 1]
                place -= 1
            squares[row, place], found[row, place] = total, other
