"""A column in the order of its values, with each row's class and weight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.methods.compiling import compiled, inlined
from umbel.methods.training_set import cross_table

_HEADS, _FRACTION, _MAGNITUDE, _INFINITY = 4096, 52, 2**63 - 1, 2047 << 52
_MOST_CELLS = 200_000_000


@dataclass(frozen=True)
class SortedColumn:
    values: Floats  # finite
    classes: Ints
    weights: Floats  # empty if every row weighs 1
    class_count: int

    @cached_property
    def starts(self) -> Ints:
        """The first row of each distinct value."""
        return np.flatnonzero(np.diff(self.values, prepend=-np.inf))

    @property
    def distinct(self) -> Floats:
        return self.values[self.starts]

    @property
    def row_weights(self) -> Floats:
        return self.weights if len(self.weights) else np.ones(len(self.values))

    def counts(self) -> Floats:
        """The weight of each distinct value in each class."""
        if len(self.starts) * self.class_count > _MOST_CELLS:
            sizes = f"{len(self.starts):,} different values in {self.class_count:,} classes"
            raise UmbelError(f"{sizes} are too many for this method.", remedy="Use mdl, or a sample.")
        codes = np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=len(self.values)))
        return cross_table(codes, self.classes, self.row_weights, self.class_count)


def ordered(values: Floats, classes: Ints, weights: Floats | None, class_count: int) -> SortedColumn:
    """Blanks and infinities are left out."""
    values, classes = np.require(values, np.float64, ["C", "W"]), np.require(classes, np.int64, ["C", "W"])
    bits, ranks = values.view(np.int64), np.zeros(_HEADS, np.int64)
    size = _mark_heads(bits, ranks)
    heads, class_bits = np.flatnonzero(ranks), (class_count - 1).bit_length()
    if weights is not None or max(len(heads), 2) << class_bits > _HEADS:
        known = np.flatnonzero(np.isfinite(values))
        order = known[np.argsort(values[known])]
        kept = np.empty(0) if weights is None else np.asarray(weights[order], np.float64)
        return SortedColumn(values[order], classes[order].astype(np.int32), kept, class_count)
    # Sorting numbers is four times as quick as sorting their places. A column uses few of the 4,096 signs and
    # exponents, so numbering those frees bits that carry the class through the sort, and nothing is lost.
    ranks[heads] = np.arange(len(heads)) - (_HEADS >> class_bits + 1)
    keys, labels = np.empty(size, np.int64), np.empty(size, np.int32)
    _pack(bits, classes, ranks, class_bits, keys)
    keys.sort()
    _unpack(keys, heads, class_bits, labels)
    return SortedColumn(keys.view(np.float64), labels, np.empty(0), class_count)


@inlined
def _flipped(bits: int) -> int:
    """A double's bits as an integer in the same order, and back."""
    return bits ^ (bits >> 63 & _MAGNITUDE)


@inlined
def _is_finite(bits: int) -> bool:
    return bits & _MAGNITUDE < _INFINITY


@compiled
def _mark_heads(bits: Ints, marks: Ints) -> int:
    size = 0
    for word in bits:
        if _is_finite(word):
            marks[(_flipped(word) >> _FRACTION) + _HEADS // 2] = 1
            size += 1
    return size


@compiled
def _pack(bits: Ints, classes: Ints, ranks: Ints, class_bits: int, keys: Ints) -> None:
    place = 0
    for row in range(len(bits)):
        if _is_finite(bits[row]):
            key = _flipped(bits[row])
            key = ranks[(key >> _FRACTION) + _HEADS // 2] << _FRACTION | key & (1 << _FRACTION) - 1
            keys[place] = key << class_bits | classes[row]
            place += 1


@compiled
def _unpack(keys: Ints, heads: Ints, class_bits: int, labels: Ints) -> None:
    for place in range(len(keys)):
        labels[place], key = keys[place] & (1 << class_bits) - 1, keys[place] >> class_bits
        head = heads[(key >> _FRACTION) + (_HEADS >> class_bits + 1)] - _HEADS // 2
        keys[place] = _flipped(head << _FRACTION | key & (1 << _FRACTION) - 1)
