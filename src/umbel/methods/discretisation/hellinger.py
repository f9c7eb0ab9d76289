"""Lee and Shin's bins: merge the neighbours whose class distributions are nearest by Hellinger's distance."""

import heapq
import math

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled, inner
from umbel.methods.discretisation.ordering import SortedColumn


def hellinger_splits(column: SortedColumn, bins: int) -> Ints:
    counts, starts = column.counts(), column.starts
    # Neighbours at no distance merge first, in whatever order, and doing that here spares the heap most of its work.
    shares = counts / counts.sum(axis=1, keepdims=True)
    firsts = np.flatnonzero(np.append(True, (shares[1:] != shares[:-1]).any(axis=1)))
    if len(firsts) >= bins:
        counts, starts = np.add.reduceat(counts, firsts), starts[firsts]
    return starts[_merged(counts, bins)][1:] if len(counts) > bins else starts[1:]


@inner
def _pair(counts: Floats, sizes: Floats, left: int, right: int) -> tuple[float, float, int, int]:
    """Of pairs at one distance the lightest merges first, and then the lowest."""
    square = 0.0
    for label in range(counts.shape[1]):
        square += (math.sqrt(counts[left, label] / sizes[left]) - math.sqrt(counts[right, label] / sizes[right])) ** 2
    return np.rint(square * 1e12), sizes[left] + sizes[right], left, right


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
        left, right = pair[2], pair[3]
        for label in range(counts.shape[1]):
            counts[left, label] += counts[right, label]
        sizes[left] += sizes[right]
        after[left], after[right] = after[right], -1
        if after[left] < size:
            before[after[left]] = left
            heapq.heappush(heap, _pair(counts, sizes, left, after[left]))
        if before[left] >= 0:
            heapq.heappush(heap, _pair(counts, sizes, before[left], left))
    return np.flatnonzero(after >= 0)
