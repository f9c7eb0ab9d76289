"""Association rules from frequent itemsets."""

from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.methods.baskets.itemsets import Itemsets

MOST_RULES = 5_000_000


class AssociationRules(NamedTuple):
    """Positions among the itemsets."""

    antecedents: Ints
    consequents: Ints
    wholes: Ints


def association_rules(itemsets: Itemsets, confidence: float, consequents: int) -> AssociationRules:
    blocks, count = [np.empty((3, 0), np.int64)], 0
    for size in range(2, int(itemsets.sizes.max(initial=0)) + 1):
        unions, items = itemsets.members(size)
        widths = range(1, min(consequents + 1, size))
        for moved in chain.from_iterable(combinations(range(size), width) for width in widths):
            antecedents = itemsets.places_of(np.delete(items, moved, axis=1))
            holds = itemsets.counts[unions] >= confidence * itemsets.counts[antecedents] * (1 - 1e-12)
            blocks.append(np.array([antecedents[holds], itemsets.places_of(items[holds][:, moved]), unions[holds]]))
            if (count := count + int(holds.sum())) > MOST_RULES:
                remedy = Hint("Raise {min_confidence} or {min_support}, or set {max_size}.")
                raise UmbelError(f"That gives over {MOST_RULES:,} rules.", "min_confidence", remedy)
    return AssociationRules(*np.hstack(blocks))
