"""Scores that come from the table of a column's values against the class, or from correlations."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from umbel.core.arrays import Floats, Ints
from umbel.methods.discretisation.bins import Binning, find_bins
from umbel.methods.discretisation.ordering import ordered
from umbel.methods.feature_selection.searches import Subset
from umbel.methods.training_set import TrainingSet, combined, cross_table

OF_TABLES = ("chi2", "entropy", "dependence", "information")
_QUARTERS = Binning("frequency", 4)


def coded(examples: TrainingSet, place: int, fitted_on: Ints | slice = slice(None), always_cut: bool = False) -> Ints:
    """A category's codes, or a number's MDL bins, with one more for blanks.

    A column that says nothing alone may do so beside others, so with `always_cut` it gets quarters.
    """
    values = examples.values[:, place]
    if examples.is_category[place]:
        return np.nan_to_num(values + 1).astype(np.int64)
    column = ordered(values[fitted_on], examples.classes[fitted_on], examples.weights[fitted_on], examples.class_count)
    bins = find_bins(column, Binning("mdl"))
    return (find_bins(column, _QUARTERS) if always_cut and not len(bins.cuts) else bins).codes(values)


@dataclass(frozen=True)
class ContingencyTable:
    """Entropies are in bits."""

    counts: Floats  # value, class; with no empty row or column

    @classmethod
    def of(cls, codes: Ints, classes: Ints, weights: Floats) -> "ContingencyTable":
        counts = cross_table(codes, classes, weights, int(classes.max()) + 1)
        return cls(counts[counts.any(axis=1)][:, counts.any(axis=0)])

    @property
    def chi2(self) -> float:
        expected = np.outer(self.counts.sum(axis=1), self.counts.sum(axis=0) / self.counts.sum())
        return float(((self.counts - expected) ** 2 / expected).sum())

    @property
    def entropy(self) -> float:
        """Of the class, within the values."""
        return max(_bits(self.counts) - _bits(self.counts.sum(axis=1)), 0.0)

    @property
    def information(self) -> float:
        return max(_bits(self.counts.sum(axis=0)) - self.entropy, 0.0)

    @property
    def dependence(self) -> float:
        return self.information / (_bits(self.counts.sum(axis=0)) or 1.0)

    @property
    def freedom(self) -> int:
        return int((self.counts.shape[0] - 1) * (self.counts.shape[1] - 1))

    @property
    def p(self) -> float:
        return float(special.chdtrc(self.freedom, self.chi2)) if self.freedom else 1.0

    @property
    def evidence(self) -> float:
        """What the table gains in log-likelihood, less Akaike's price for its cells."""
        return float(self.counts.sum()) * self.information * math.log(2) - self.freedom


def _bits(counts: Floats) -> float:
    return float(special.entr(counts / counts.sum()).sum()) / math.log(2)


class JointTables:
    """Takes each combination of several columns' values as one value."""

    def __init__(self, examples: TrainingSet) -> None:
        self._examples = examples
        self._codes = [coded(examples, place, always_cut=True) for place in range(examples.width)]
        self._joint = lru_cache(maxsize=128)(self._combinations)

    def table(self, subset: Subset) -> ContingencyTable:
        return ContingencyTable.of(self._joint(subset), self._examples.classes, self._examples.weights)

    def _combinations(self, subset: Subset) -> Ints:
        """By halves of the columns' range, since a search changes one column at a time and the other halves recur."""
        if len(subset) == 1:
            return self._codes[subset[0]]
        bit = 1 << (subset[0] ^ subset[-1]).bit_length() - 1
        middle = next(place for place, column in enumerate(subset) if column & bit)
        return combined(self._joint(subset[:middle]), self._joint(subset[middle:]))


class Correlations:
    """From 0 to 1: Pearson's for two numbers, the correlation ratio for a number and a category, else Cramér's V."""

    def __init__(self, examples: TrainingSet) -> None:
        self._weights = examples.weights
        target = examples.classes.astype(float) if examples.amounts is None else examples.amounts
        self._columns = [*examples.values.T, target]
        self._is_category = [*examples.is_category, examples.amounts is None]
        self._between = lru_cache(maxsize=None)(self._of_pair)

    @cached_property
    def with_target(self) -> Floats:
        """A row for each column: the correlation, and its p-value."""
        return np.array([self._of_pair(place, len(self._columns) - 1) for place in range(len(self._columns) - 1)])

    def merit(self, subset: Subset) -> float:
        """Hall's: high for columns that go with the target and not with each other."""
        mutual = sum(self._between(column, other)[0] for place, column in enumerate(subset) for other in subset[:place])
        return float(self.with_target[list(subset), 0].sum() / math.sqrt(len(subset) + 2 * mutual))

    def _of_pair(self, first: int, second: int) -> tuple[float, float]:
        first, second = sorted((first, second), key=lambda place: self._is_category[place])
        known = np.isfinite(self._columns[first]) & np.isfinite(self._columns[second])
        x, y, weights = self._columns[first][known], self._columns[second][known], self._weights[known]
        if not known.any() or x.min() == x.max() or y.min() == y.max():
            return 0.0, 1.0
        if self._is_category[first]:
            table = ContingencyTable.of(x.astype(np.int64), y.astype(np.int64), weights)
            return math.sqrt(table.chi2 / weights.sum() / (min(table.counts.shape) - 1)), table.p
        x = _unit(x, weights)
        if self._is_category[second]:
            groups = np.unique(y, return_inverse=True)[1]
            sums = np.bincount(groups, weights * x)
            square, freedom = float(np.sum(sums**2 / np.bincount(groups, weights))), len(sums) - 1
        else:
            square, freedom = float(weights * x @ _unit(y, weights)) ** 2, 1
        square, rest = min(square, 1.0), weights.sum() - freedom - 1
        return math.sqrt(square), float(special.betaincc(freedom / 2, rest / 2, square)) if rest > 0 else 1.0


def _unit(values: Floats, weights: Floats) -> Floats:
    values = values / np.abs(values).max()
    values = values - np.average(values, weights=weights)
    return np.asarray(values / math.sqrt(weights @ values**2))
