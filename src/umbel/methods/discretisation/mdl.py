"""Fayyad and Irani's cuts: split at the least entropy, while the gain pays for describing the cut.

Over any stretch of rows the entropy lies above a plane, so a search by halves has to look at few of the rows.
"""

import math
from functools import cache

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled, inlined, inner
from umbel.methods.discretisation.ordering import SortedColumn

_BLOCK, _DEEPEST = 32, 128
_TIE = 1e-12  # of an interval's n log n


def mdl_splits(column: SortedColumn) -> Ints:
    """The first row of each bin but the first."""
    block = max(_BLOCK, 4 * column.class_count)
    sums = _running_sums(column.classes, column.weights, column.class_count, block)
    known = np.empty(0) if len(column.weights) else _small_spreads()
    splits, waiting = [], [(0, len(column.values))]
    while waiting:
        start, stop = waiting.pop()
        if split := _best_split(known, column.values, column.classes, column.weights, sums, block, start, stop):
            splits.append(split)
            waiting += [(start, split), (split, stop)]
    return np.sort(np.array(splits, np.int64))


@cache
def _small_spreads() -> Floats:
    """n log n of whole numbers, since the logarithms take most of the time."""
    counts = np.arange(2.0**16)
    return np.asarray(counts * np.log(np.maximum(counts, 1)))


@inlined
def _weight(weights: Floats, row: int) -> float:
    return weights[row] if len(weights) else 1.0


@inlined
def _spread(known: Floats, count: float) -> float:
    if count < len(known) and len(known):
        return float(known[int(count)])
    return count * math.log(count) if count > 0 else 0.0


@compiled
def _running_sums(classes: Ints, weights: Floats, class_count: int, block: int) -> Floats:
    """Each class's weight before each block."""
    sums = np.zeros((len(classes) // block + 1, class_count))
    for place in range(1, len(sums)):
        for label in range(class_count):
            sums[place, label] = sums[place - 1, label]
        for row in range((place - 1) * block, place * block):
            sums[place, classes[row]] += _weight(weights, row)
    return sums


@inner
def _before(classes: Ints, weights: Floats, sums: Floats, block: int, row: int, base: Floats, counts: Floats) -> None:
    for label in range(len(counts)):
        counts[label] = sums[row // block, label]
    for earlier in range(row - row % block, row):
        counts[classes[earlier]] += _weight(weights, earlier)
    for label in range(len(counts)):
        counts[label] -= base[label]


@inner
def _entropy(known: Floats, counts: Floats) -> tuple[float, float, int]:
    """The weight, the entropy in nats times that, and the number of classes."""
    total, parts, present = 0.0, 0.0, 0
    for count in counts:
        total, parts, present = total + count, parts + _spread(known, count), present + (count > 0)
    return total, _spread(known, total) - parts, present


@inner
def _lower_bound(known: Floats, low: Floats, high: Floats, whole: Floats, total: float) -> float:
    """Of the cost of any split whose left counts lie between these: chords of its concave terms, and a tangent."""
    first, last = 0.0, 0.0
    for label in range(len(whole)):
        first, last = first + low[label], last + high[label]
    middle = (first + last) / 2
    if not 0 < middle < total:
        return -math.inf
    slope = math.log(middle / (total - middle))
    bound = _spread(known, middle) + _spread(known, total - middle) - slope * middle
    for label in range(len(whole)):
        at_low = slope * low[label] - _spread(known, low[label]) - _spread(known, whole[label] - low[label])
        at_high = slope * high[label] - _spread(known, high[label]) - _spread(known, whole[label] - high[label])
        bound += min(at_low, at_high)
    return bound


@inner
def _scan(
    known: Floats,
    values: Floats,
    classes: Ints,
    weights: Floats,
    whole: Floats,
    left: Floats,
    first: int,
    last: int,
    best: float,
    split: int,
    tie: float,
) -> tuple[float, int]:
    """Tries the split after each of these rows. `left` has the counts before the first."""
    size, total, parts = 0.0, 0.0, 0.0
    for label in range(len(left)):
        size, total = size + left[label], total + whole[label]
        parts += _spread(known, left[label]) + _spread(known, whole[label] - left[label])
    for row in range(first, last):
        label, weight = classes[row], _weight(weights, row)
        parts -= _spread(known, left[label]) + _spread(known, whole[label] - left[label])
        left[label] += weight
        parts += _spread(known, left[label]) + _spread(known, whole[label] - left[label])
        size += weight
        if values[row] < values[row + 1]:
            cost = _spread(known, size) + _spread(known, total - size) - parts
            if cost < best - tie or (cost <= best + tie and row + 1 < split):
                best, split = cost, row + 1
    return best, split


@compiled
def _best_split(
    known: Floats, values: Floats, classes: Ints, weights: Floats, sums: Floats, block: int, start: int, stop: int
) -> int:
    """The first row of the upper half, or 0 if no split pays. The lowest of equal splits wins."""
    base, whole, left, high = np.zeros((4, sums.shape[1]))
    _before(classes, weights, sums, block, start, high, base)
    _before(classes, weights, sums, block, stop, base, whole)
    total, entropy, present = _entropy(known, whole)
    if present < 2 or total <= 1:
        return 0
    best = entropy - math.log(total - 1) * (total > 2)  # No less can pay.
    split, tie = 0, _TIE * _spread(known, total + 2)
    waiting, bounds, depth = np.empty((_DEEPEST, 2), np.int64), np.empty(_DEEPEST), 1
    waiting[0, 0], waiting[0, 1], bounds[0] = start, stop, -math.inf
    while depth:
        depth -= 1
        first, last = waiting[depth, 0], waiting[depth, 1]
        if bounds[depth] > best + 2 * tie:
            continue
        _before(classes, weights, sums, block, first, base, left)
        middle = ((first + block - 1) // block + last // block) // 2 * block
        if middle <= first or middle >= last:
            best, split = _scan(
                known, values, classes, weights, whole, left, first, min(last, stop - 1), best, split, tie
            )
            continue
        _before(classes, weights, sums, block, middle, base, high)
        lower = _lower_bound(known, left, high, whole, total)
        _before(classes, weights, sums, block, last, base, left)
        upper = _lower_bound(known, high, left, whole, total)
        # The likelier half goes on top.
        below, above = (depth + 1, depth) if lower <= upper else (depth, depth + 1)
        waiting[below, 0], waiting[below, 1], bounds[below] = first, middle, lower
        waiting[above, 0], waiting[above, 1], bounds[above] = middle, last, upper
        depth += 2
    if not split:
        return 0
    _before(classes, weights, sums, block, split, base, left)
    _before(classes, weights, sums, block, split, np.zeros(len(base)), base)
    _before(classes, weights, sums, block, stop, base, high)
    change = present * entropy / total
    for size, own, count in (_entropy(known, left), _entropy(known, high)):
        change -= count * own / size
    description = present * math.log(3) + math.log1p(-2 * 3.0**-present) - change
    return split if entropy - best > max(math.log(total - 1) + description, tie) else 0
