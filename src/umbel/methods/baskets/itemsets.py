"""Frequent itemsets by Eclat (Zaki 2000). An item's bitsets span only the baskets that hold it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from umbel.core.arrays import Ints
from umbel.methods.compiling import compiled, inlined


@dataclass(frozen=True)
class Itemsets:
    """A prefix tree: each itemset is an earlier one and one more item."""

    prefixes: Ints  # -1 for a single item
    last_items: Ints
    counts: Ints
    sizes: Ints

    def __len__(self) -> int:
        return len(self.counts)

    def members(self, size: int) -> tuple[Ints, Ints]:
        """The places of the itemsets of one size, and a row of items for each, in the tree's order."""
        at: Ints
        places = at = np.flatnonzero(self.sizes == size)
        items = np.empty((len(places), size), np.int64)
        for column in reversed(range(size)):
            items[:, column], at = self.last_items[at], self.prefixes[at]
        return places, items

    def places_of(self, items: Ints) -> Ints:
        """For rows that are parts of those that `members` gives."""
        keys, order = self._index
        places = np.full(len(items), -1)
        for column in items.T:
            places = order[np.searchsorted(keys, (places << 32) + column)]
        return places

    @cached_property
    def _index(self) -> tuple[Ints, Ints]:
        keys = (self.prefixes << 32) + self.last_items
        return keys[order := np.argsort(keys)], order


def min_count(support: float, baskets: int) -> int:
    """Thresholds are inclusive, whatever the product's last digit."""
    return max(1, math.ceil(support * baskets * (1 - 1e-12)))


def frequent_itemsets(baskets: sparse.csr_array, least: int, most: int, largest: int | None = None) -> Itemsets | None:
    """`baskets` is a sparse matrix of baskets by items. None if there are more than `most` itemsets."""
    counts = np.bincount(baskets.indices, minlength=baskets.shape[1])
    # With the rarest first, the longest bitsets have the fewest items left to pair with.
    items = np.argsort(counts, kind="stable")[(counts < least).sum() :]
    if len(items) > most:
        return None
    by_item = baskets.tocsc()[:, items]
    by_basket = by_item.tocsr()
    by_basket.sort_indices()
    arrays = (
        part
        for matrix in (by_basket, by_item)
        for part in (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False))
    )
    found = np.empty((most, 4), np.int64)
    if (filled := _mine(*arrays, least, largest or len(items), found)) < 0:  # type: ignore[call-arg]
        return None
    prefixes, last_items, counts, sizes = found[:filled].T.copy()
    return Itemsets(prefixes, items[last_items], counts, sizes)


@inlined
def _shared(first: Any, second: Any, both: Any) -> int:
    count = 0
    for place in range(len(both)):
        word = both[place] = first[place] & second[place]
        # LLVM knows this sequence, and makes it one instruction.
        word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
        word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
        word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
        count += np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[assignment]
    return count


@inlined
def _record(found: Ints, place: int, prefix: int, item: int, count: int, size: int) -> None:
    found[place, 0], found[place, 1], found[place, 2], found[place, 3] = prefix, item, count, size


@compiled
def _mine(starts: Ints, items: Ints, item_starts: Ints, holders: Ints, least: int, largest: int, found: Ints) -> int:
    item_count = len(item_starts) - 1
    filled = item_count
    tallies, slots = np.zeros(item_count, np.int64), np.zeros(item_count, np.int64)
    for first in range(item_count):
        own = holders[item_starts[first] : item_starts[first + 1]]
        _record(found, first, -1, first, len(own), 1)
        tallies[first:] = 0
        for basket in own:
            at = starts[basket + 1] - 1  # A basket's items are in order, and `first` is among them.
            while items[at] > first:
                tallies[items[at]] += 1
                at -= 1
        block = filled
        for item in range(first + 1, item_count):
            slots[item] = -1
            if tallies[item] >= least and largest > 1:
                if filled == len(found):
                    return -1
                _record(found, filled, first, item, tallies[item], 2)
                slots[item], filled = filled - block, filled + 1
        if filled - block > 1 and largest > 2:
            bits = np.zeros((filled - block, (len(own) + 63) // 64), np.uint64)
            for place, basket in enumerate(own):
                at = starts[basket + 1] - 1
                while items[at] > first:
                    if slots[items[at]] >= 0:
                        bits[slots[items[at]], place >> 6] |= np.uint64(1) << np.uint64(place & 63)
                    at -= 1
            filled = _extend(bits, block, least, largest, found)
            if filled < 0:
                return -1
    return filled


@compiled
def _extend(pairs: Any, pairs_block: int, least: int, largest: int, found: Ints) -> int:
    """Depth first. A block is the itemsets of one prefix, which stand together in `found`."""
    filled, stack = pairs_block + len(pairs), [(pairs, pairs_block, pairs_block)]
    while stack:
        bits, block, prefix = stack.pop()
        turn = prefix - block
        if turn + 2 < len(bits):
            stack.append((bits, block, prefix + 1))
        following, first = np.empty((len(bits) - turn - 1, bits.shape[1]), np.uint64), filled
        size = found[block, 3] + 1
        for other in range(turn + 1, len(bits)):
            count = _shared(bits[turn], bits[other], following[filled - first])
            if count >= least:
                if filled == len(found):
                    return -1
                _record(found, filled, prefix, found[block + other, 1], count, size)
                filled += 1
        if filled - first > 1 and size < largest:
            stack.append((following[: filled - first], first, first))
    return filled
