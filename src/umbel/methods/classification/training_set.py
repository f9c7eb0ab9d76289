"""The rows that a classifier learns from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.data import Data
from umbel.methods.examples import Examples
from umbel.methods.screening.scales import Scale, fit_scale

_ROWS_FOR_SCALES = 5000


@dataclass(frozen=True)
class Lesson:
    data: Data
    classes: Ints
    weights: Floats
    class_count: int  # some may have no row here
    origins: Ints | None = None  # the same for rows that stay in one fold
    is_original: Bools | None = None  # false for the further parts and copies of a row

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def examples(self) -> Examples:
        return replace(Examples.of_data(self.data, self.classes), weights=self.weights, origins=self.origins)

    @property
    def units(self) -> int:
        """How many groups of rows there are to deal into folds."""
        return len(self) if self.origins is None else len(np.unique(self.origins))

    def rows(self, chosen: Any) -> "Lesson":
        origins, is_original = (None if array is None else array[chosen] for array in (self.origins, self.is_original))
        return Lesson(
            self.data.take(chosen), self.classes[chosen], self.weights[chosen], self.class_count, origins, is_original
        )

    def support(self, chosen: Any = slice(None)) -> int:
        """How many of the user's rows these are."""
        return len(self.classes[chosen]) if self.is_original is None else int(self.is_original[chosen].sum())

    def without_sparse_cells(self) -> "Lesson":
        """A measurement that too few rows have becomes blank, since any figure of it would tell their values."""
        sparse = [0 < self.support(~np.isnan(column)) < MIN_GROUP_SIZE for column in self.data.values.T]
        if not any(sparse):
            return self
        return replace(self, data=Data(np.where(sparse, np.nan, self.data.values), self.data.codes, self.data.levels))

    def sample(self, most: int, seed: int) -> "Lesson":
        """Small classes are kept whole, and the weights make up for it."""
        if len(self) <= most:
            return self
        sizes = np.bincount(self.classes)
        chances = np.minimum(np.maximum(most / len(self), most / (4 * len(sizes) * np.maximum(sizes, 1))), 1)[
            self.classes
        ]
        kept = np.random.default_rng(seed).random(len(self)) < chances
        return replace(self, weights=self.weights / chances * most / len(self)).rows(kept)

    def folds(self, count: int, seed: int) -> Ints:
        return self.examples.folds(count, seed)

    def tally(self, chosen: Any = slice(None)) -> list[float]:
        return [float(weight) for weight in np.bincount(self.classes[chosen], self.weights[chosen], self.class_count)]

    def shares(self) -> list[float]:
        return [count / float(self.weights.sum()) for count in self.tally()]

    def scales(self) -> list[Scale]:
        rows = np.random.default_rng(0).permutation(len(self))[:_ROWS_FOR_SCALES]
        sampled, whole = self.data.values[rows].T, self.data.values.T
        return [
            fit_scale(some if np.count_nonzero(~np.isnan(some)) >= MIN_GROUP_SIZE else every)
            for some, every in zip(sampled, whole, strict=True)
        ]
