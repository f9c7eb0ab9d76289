"""Rows with known classes, as the supervised methods take them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.data import Data

LOPSIDED = 0.75  # the share past which one class drowns the others
FEW_CLASSES, HEAVY = 20, 10


@dataclass(frozen=True)
class Examples:
    values: Floats  # row, column. NaN is a blank, and a category is its code
    is_category: Bools
    classes: Ints  # from 0; all 0 where there is no class
    weights: Floats  # above 0
    amounts: Floats | None = None  # a target that is a number, in place of classes
    origins: Ints | None = None  # the same for rows that stay in one fold: parts, copies, and those of one subject

    @classmethod
    def of_data(cls, data: Data, classes: Ints) -> "Examples":
        values = data.cells()
        return cls(values, np.arange(values.shape[1]) >= data.values.shape[1], classes, np.ones(len(data)))

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def width(self) -> int:
        return len(self.is_category)

    @property
    def class_count(self) -> int:
        return int(self.classes.max()) + 1

    def rows(self, chosen: Any) -> "Examples":
        amounts, origins = (None if array is None else array[chosen] for array in (self.amounts, self.origins))
        return Examples(
            self.values[chosen], self.is_category, self.classes[chosen], self.weights[chosen], amounts, origins
        )

    def columns(self, chosen: Any) -> "Examples":
        return replace(self, values=self.values[:, chosen], is_category=self.is_category[chosen])

    def sample(self, most: int, seed: int) -> "Examples":
        if len(self) <= most:
            return self
        return self.rows(np.sort(np.random.default_rng(seed).choice(len(self), most, replace=False)))

    def folds(self, count: int, seed: int) -> Ints:
        """Each row's fold. Classes are dealt evenly, and rows of one origin stay together, under their rarest class."""
        origins = np.arange(len(self)) if self.origins is None else self.origins
        sizes = np.bincount(self.classes)
        rarest_first = np.argsort(sizes[self.classes], kind="stable")
        _, firsts = np.unique(origins[rarest_first], return_index=True)
        classes, places = self.classes[rarest_first[firsts]], np.unique(origins, return_inverse=True)[1]
        order = np.lexsort((np.random.default_rng(seed).permutation(len(firsts)), classes))
        return np.asarray((np.argsort(order) % count)[places])


def as_counts(weights: Floats) -> Floats:
    """Weights are repeats of a row. Shares of a whole cannot be, nor can large fractions, so those get a mean of 1."""
    is_relative = weights.sum() < 2 or (weights.mean() > HEAVY and (weights != np.round(weights)).any())
    return weights / weights.mean() if is_relative and len(weights) > 1 else weights


def are_amounts(distinct: int, rows: int, has_fractions: bool, for_correlation: bool) -> bool:
    """Whether a target of numbers measures something, and does not name classes."""
    if for_correlation:
        return distinct > FEW_CLASSES // 2
    return distinct > FEW_CLASSES and (has_fractions or distinct > rows / 5)


def cross_table(codes: Ints, classes: Ints, weights: Floats, class_count: int) -> Floats:
    """The weight of each code in each class."""
    size = (int(codes.max(initial=0)) + 1) * class_count
    return np.asarray(np.bincount(codes.astype(np.int64) * class_count + classes, weights, size), float).reshape(
        -1, class_count
    )


def combined(first: Ints, second: Ints) -> Ints:
    """A code for each combination that occurs."""
    pairs = first.astype(np.int64) * (int(second.max(initial=0)) + 1) + second
    if pairs.max(initial=0) > 4 * len(pairs):
        return np.unique(pairs, return_inverse=True)[1]
    return np.asarray((np.cumsum(np.bincount(pairs) > 0) - 1)[pairs])
