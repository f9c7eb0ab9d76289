"""OPTICS' order of the rows (Ankerst et al. 1999), with no limit on the radius.

Each ordered row waits in a queue at the least reachability that it could give. When its turn comes it takes the nearest
row that is left, or waits again. So no step looks at all pairs, and of equally reachable rows the nearest goes first.
"""

import math
from typing import NamedTuple

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled, variable
from umbel.methods.distinct_rows import DistinctRows
from umbel.methods.hierarchy.heap import Heap, empty_heap, pop, push
from umbel.methods.neighbours.shrinking import ShrinkingTree, move, nearest_left, shrinking_tree

_CELLS_BETWEEN_RETURNS = 10**10


class Reachability(NamedTuple):
    order: Ints
    distances: Floats  # by row, as the next are
    predecessors: Ints


def reachability(rows: DistinctRows, squared_cores: Floats) -> Reachability:
    """Of all the rows. Copies follow their first."""
    size = len(rows.points)
    state, queue = shrinking_tree(rows.points, np.full(size, 0.5)), empty_heap(size + 1)
    by_slot, step = state.tree.rows, 1 + _CELLS_BETWEEN_RETURNS // rows.points.size
    points, cores, nowhere = rows.points[by_slot], squared_cores[by_slot], np.full(rows.points.shape[1], np.inf)
    found = Reachability(np.full(size, np.argmin(by_slot)), np.full(size, np.inf), np.full(size, -1))
    for first in range(1, size, step):
        progress.stage(f"Ordering the rows by density: {first / size:.0%}")
        _order(state, queue, points, cores, nowhere, first, min(first + step, size), found)
    slots = np.argsort(by_slot)[rows.of_row]
    firsts = np.unique(slots, return_index=True)[1]
    distances, before = found.distances[slots], found.predecessors[slots]
    from_first = (firsts[slots] != np.arange(len(slots))) & (np.sqrt(cores[slots]) < distances)
    return Reachability(
        np.argsort(np.argsort(found.order)[slots], kind="stable"),
        np.where(from_first, np.sqrt(cores[slots]), distances),
        np.where(from_first, firsts[slots], np.where(before < 0, -1, firsts[before])),
    )


@compiled
def _order(
    state: ShrinkingTree,
    queue: Heap,
    points: Floats,
    cores: Floats,
    nowhere: Floats,
    first: int,
    stop: int,
    found: Reachability,
) -> None:
    for place in range(first, stop):
        latest = found.order[place - 1]
        move(state, latest, nowhere)
        push(queue, cores[latest], latest, len(points) - place)
        while True:
            least, slot, age = pop(queue)
            nearest, square = nearest_left(state, points[slot], 0.5, variable(-1))
            push(queue, max(square, least), slot, age)
            if square <= least:
                found.order[place], found.distances[nearest], found.predecessors[nearest] = (
                    nearest,
                    math.sqrt(least),
                    slot,
                )
                break
