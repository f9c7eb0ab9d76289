"""The rows that a classifier learns from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.examples import Examples
from umbel.methods.features.scales import Scale, fit_scale
from umbel.methods.mixture.model import Data

_ROWS_FOR_SCALES = 5000


@dataclass(frozen=True)
class Lesson:
    data: Data
    classes: Ints
    weights: Floats
    class_count: int  # some may have no row here

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def examples(self) -> Examples:
        return replace(Examples.of_data(self.data, self.classes), weights=self.weights)

    def rows(self, chosen: Any) -> "Lesson":
        return Lesson(self.data.take(chosen), self.classes[chosen], self.weights[chosen], self.class_count)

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
