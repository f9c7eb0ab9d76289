"""Lee and Shin's bins: merge the neighbours whose class distributions are nearest by Hellinger's distance."""

import heapq
import math

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.compiling import compiled, inner
from umbel.methods.discretisation.ordering import SortedColumn

_LEAST_SHARE = 0.25  # of an equal share of the rows


def hellinger_splits(column: SortedColumn, bins: int, min_rows: float | None) -> Ints:
    counts, starts = column.counts(), column.starts
    # Neighbours at no distance merge first, in whatever order, and doing that here spares the heap most of its work.
    shares = counts / counts.sum(axis=1, keepdims=True)
    firsts: Ints = np.flatnonzero(np.append(True, (shares[1:] != shares[:-1]).any(axis=1)))
    if len(firsts) >= bins:
        counts, starts = np.add.reduceat(counts, firsts), starts[firsts]
    if min_rows is None:
        totals = counts.sum(axis=0)
        # Half of a rare class may have a bin of its own.
        min_rows = max(
            min(_LEAST_SHARE * totals.sum() / bins, totals[totals > 0].min() / 2), _usual_least(totals, bins)
        )
    if min_rows > 1:
        firsts = _absorbed(counts.copy(), float(min_rows))
        counts, starts = np.add.reduceat(counts, firsts), starts[firsts]
    return starts[_merged(counts, bins)][1:] if len(counts) > bins else starts[1:]


def _usual_least(totals: Floats, bins: int) -> float:
    """Five rows, where the table has enough for that."""
    return float(min(MIN_GROUP_SIZE, totals.sum() / bins / 2))


@inner
def _pair(counts: Floats, sizes: Floats, left: int, right: int) -> tuple[float, float, int, int]:
    """Of pairs at one distance the lightest merges first, and then the lowest."""
    square = 0.0
    for label in range(counts.shape[1]):
        square += (math.sqrt(counts[left, label] / sizes[left]) - math.sqrt(counts[right, label] / sizes[right])) ** 2
    return np.rint(square * 1e12), sizes[left] + sizes[right], left, right


@compiled
def _absorbed(counts: Floats, least: float) -> Ints:
    """The first interval of each stretch, once the lightest has joined its nearer neighbour until none is too light.

    A few rows often share one class by chance, which puts them far from any neighbour: they would never merge.
    """
    size, sizes = len(counts), counts.sum(axis=1)
    after, before = np.arange(1, size + 1), np.arange(-1, size - 1)
    heap = [(sizes[interval], interval) for interval in range(size)]
    heapq.heapify(heap)
    while True:
        weight, own = heapq.heappop(heap)
        if after[own] < 0 or sizes[own] != weight:
            continue
        if weight >= least or (own == 0 and after[own] == size):
            return np.flatnonzero(after >= 0)
        left = own
        if after[own] == size or (
            own > 0 and _pair(counts, sizes, before[own], own) < _pair(counts, sizes, own, after[own])
        ):
            left = before[own]
        _join(counts, sizes, after, before, left)
        heapq.heappush(heap, (sizes[left], left))


@inner
def _join(counts: Floats, sizes: Floats, after: Ints, before: Ints, left: int) -> None:
    right = after[left]
    for label in range(counts.shape[1]):
        counts[left, label] += counts[right, label]
    sizes[left] += sizes[right]
    after[left], after[right] = after[right], -1
    if after[left] < len(sizes):
        before[after[left]] = left


@compiled
def _merged(counts: Floats, bins: int) -> Ints:
    """The first interval of each bin."""
    size, sizes = len(counts), counts.sum(axis=1)
    after, before = np.arange(1, size + 1), np.arange(-1, size - 1)
    heap = [_pair(counts, sizes, left, left + 1) for left in range(size - 1)]
    heapq.heapify(heap)
    for _ in range(size - bins):
        pair = heapq.heappop(heap)
        while after[pair[2]] != pair[3] or sizes[pair[2]] + sizes[pair[3]] != pair[1]:
            pair = heapq.heappop(heap)
        left = pair[2]
        _join(counts, sizes, after, before, left)
        if after[left] < size:
            heapq.heappush(heap, _pair(counts, sizes, left, after[left]))
        if before[left] >= 0:
            heapq.heappush(heap, _pair(counts, sizes, before[left], left))
    return np.flatnonzero(after >= 0)
