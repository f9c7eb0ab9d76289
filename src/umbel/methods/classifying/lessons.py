"""The rows that a classifier learns from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.examples import Examples, combined
from umbel.methods.features.scales import Scale, fit_scale
from umbel.methods.mixture.model import Data

_ROWS_FOR_SCALES, _LEAST_ORIGINALS = 5000, 8


@dataclass(frozen=True)
class Lesson:
    data: Data
    classes: Ints
    weights: Floats
    class_count: int  # some may have no row here
    origins: Ints | None = None  # copies of one row have the same

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def examples(self) -> Examples:
        return replace(Examples.of_data(self.data, self.classes), weights=self.weights, origins=self.origins)

    def rows(self, chosen: Any) -> "Lesson":
        origins = None if self.origins is None else self.origins[chosen]
        return Lesson(self.data.take(chosen), self.classes[chosen], self.weights[chosen], self.class_count, origins)

    def with_copies_marked(self) -> "Lesson":
        """Only if the columns are so fine that two rows would hardly agree in all of them by chance."""
        origins: Ints
        origins, chance = np.zeros(len(self), np.int64), float(len(self))
        for column in self.data.values.T:
            _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
            origins, chance = combined(origins, codes), chance * float(((counts / len(self)) ** 2).sum()) ** 0.5
        for levels in (*self.data.codes.T, self.classes):
            origins = combined(origins, levels + 1)
        return (
            replace(self, origins=origins) if chance < 1 and _LEAST_ORIGINALS < origins.max() < len(self) - 1 else self
        )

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
        return [float(one) for one in np.bincount(self.classes[chosen], self.weights[chosen], self.class_count)]

    def scales(self) -> list[Scale]:
        rows = np.random.default_rng(0).permutation(len(self))[:_ROWS_FOR_SCALES]
        return [fit_scale(column) for column in self.data.values[rows].T]
