"""The queue of proposed merges: a four-way heap ordered by height, then the older cluster, then the newer.

Numba's cache does not see this file change: after editing it, delete this folder's `__pycache__`.
"""

from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import inlined


class Heap(NamedTuple):
    heights: Floats
    pairs: Ints
    length: Ints


def empty_heap(capacity: int) -> Heap:
    return Heap(np.empty(capacity), np.empty(capacity, np.int64), np.zeros(1, np.int64))


@inlined
def precedes(height: float, number: int, other_height: float, other_number: int) -> bool:
    return (height < other_height) | ((height == other_height) & (number < other_number))


@inlined
def _settle(heap: Heap, place: int, height: float, pair: int) -> None:
    heights, pairs, _ = heap
    while place > 0:
        above = (place - 1) >> 2
        if not precedes(height, pair, heights[above], pairs[above]):
            break
        heights[place], pairs[place] = heights[above], pairs[above]
        place = above
    heights[place], pairs[place] = height, pair


@inlined
def push(heap: Heap, height: float, newer: int, older: int) -> None:
    heap.length[0] += 1
    _settle(heap, heap.length[0] - 1, height, (older << 32) | newer)


@inlined
def upcoming(heap: Heap) -> tuple[int, int]:
    """The clusters of the first proposal, or of a former one if none is left."""
    return heap.pairs[0] & 0xFFFFFFFF, heap.pairs[0] >> 32


@inlined
def pop(heap: Heap) -> tuple[float, int, int]:
    """The first proposal's height, newer cluster and older cluster."""
    heights, pairs, length = heap
    height = heights[0]
    newer, older = upcoming(heap)
    length[0] -= 1
    last = length[0]
    place = 0
    while 4 * place + 1 < last:
        least = 4 * place + 1
        for child in range(least + 1, min(least + 4, last)):
            least = child if precedes(heights[child], pairs[child], heights[least], pairs[least]) else least
        heights[place], pairs[place] = heights[least], pairs[least]
        place = least
    _settle(heap, place, heights[last], pairs[last])
    return height, newer, older
