"""Rows with known classes, as the supervised methods take them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.data import Data

LOPSIDED = 0.75  # the share past which one class drowns the others
FEW_CLASSES, HEAVY = 20, 10
_PER_ROW = ("values", "classes", "weights", "amounts", "origins", "is_original")


@dataclass(frozen=True)
class TrainingSet:
    values: Floats  # row, column. NaN is a blank, and a category is its code
    is_category: Bools
    classes: Ints  # from 0; all 0 where there is no class
    weights: Floats  # above 0
    amounts: Floats | None = None  # a target that is a number, in place of classes
    origins: Ints | None = None  # the same for rows that stay in one fold: parts, copies, and those of one subject
    is_original: Bools | None = None  # false for the further parts and copies of a row
    levels: tuple[int, ...] = ()  # of each category, in a set that was made from `Data`
    known_classes: int = 0  # their number, if some may have no row here

    @classmethod
    def of_data(
        cls, data: Data, classes: Ints, weights: Floats | None = None, class_count: int = 0, origins: Ints | None = None
    ) -> Self:
        values, weights = data.cells(), np.ones(len(data)) if weights is None else weights
        is_category = np.arange(values.shape[1]) >= data.values.shape[1]
        return cls(values, is_category, classes, weights, None, origins, levels=data.levels, known_classes=class_count)

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def width(self) -> int:
        return len(self.is_category)

    @property
    def class_count(self) -> int:
        return self.known_classes or int(self.classes.max()) + 1

    @property
    def target(self) -> Floats:
        """The amounts, of a set that has them."""
        assert self.amounts is not None
        return self.amounts

    @property
    def units(self) -> int:
        """How many groups of rows there are to deal into folds."""
        return len(self) if self.origins is None else len(np.unique(self.origins))

    @cached_property
    def data(self) -> Data:
        """The inverse of `of_data`."""
        values, codes = np.hsplit(self.values, [self.width - len(self.levels)])
        return Data(np.ascontiguousarray(values), np.fmax(codes, -1).astype(np.int32), self.levels)

    def rows(self, chosen: Ints | Bools | slice) -> Self:
        arrays = {name: getattr(self, name) for name in _PER_ROW}
        return replace(self, **{name: array[chosen] for name, array in arrays.items() if array is not None})

    def columns(self, chosen: Ints) -> Self:
        return replace(self, values=self.values[:, chosen], is_category=self.is_category[chosen])

    def support(self, chosen: Bools | slice = slice(None)) -> int:
        """How many of the user's rows these are."""
        return len(self.classes[chosen]) if self.is_original is None else int(self.is_original[chosen].sum())

    def tally(self, chosen: Ints | Bools | slice = slice(None)) -> list[float]:
        return [float(weight) for weight in np.bincount(self.classes[chosen], self.weights[chosen], self.class_count)]

    def shares(self) -> list[float]:
        return [count / float(self.weights.sum()) for count in self.tally()]

    def without_sparse_cells(self) -> Self:
        """A measurement that too few rows have becomes blank, since any figure of it would tell their values."""
        is_rare = [0 < self.support(is_known) < MIN_GROUP_SIZE for is_known in ~np.isnan(self.values.T)]
        is_sparse = np.array(is_rare, bool) & ~self.is_category
        return replace(self, values=np.where(is_sparse, np.nan, self.values)) if is_sparse.any() else self

    def sample(self, most: int, seed: int) -> Self:
        if len(self) <= most:
            return self
        return self.rows(np.sort(np.random.default_rng(seed).choice(len(self), most, replace=False)))

    def stratified_sample(self, most: int, seed: int) -> Self:
        """Small classes are kept whole, and the weights make up for it."""
        if len(self) <= most:
            return self
        sizes = np.bincount(self.classes)
        rates = np.clip(most / (4 * len(sizes) * np.maximum(sizes, 1)), most / len(self), 1)[self.classes]
        kept = np.random.default_rng(seed).random(len(self)) < rates
        return replace(self, weights=self.weights / rates * most / len(self)).rows(kept)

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
