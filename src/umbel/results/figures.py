"""The figures that describe clusters, from rows in memory."""

from collections.abc import Sequence

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.explain.contrasts import Contrast, contrast, level_counts, quantiles
from umbel.methods.explain.rules import Condition, RuleFinder, covered
from umbel.results.description import MOST_RULES, Feature, Rule, rule_text

_ROWS_FOR_RULES, _FEWEST_OF_A_CLUSTER = 10_000, 30


class RowStatistics:
    """Rules and effects are sought on a sample. Every figure that is shown comes from all clustered rows."""

    def __init__(self, labels: Ints, weights: Floats | None, shuffled: Ints, size: int | None = None) -> None:
        self._labels, self._weights, self._size = labels, weights, size or int(labels.max()) + 1
        starts = np.bincount(labels + 1, minlength=self._size + 1).cumsum()[:-1]
        self._members = np.split(np.argsort(labels.astype(np.min_scalar_type(-self._size - 1)), kind="stable"), starts)[
            1:
        ]
        self._clustered: Ints | slice = slice(None) if labels.min() >= 0 else np.flatnonzero(labels >= 0)
        sample = shuffled[labels[shuffled] >= 0][:_ROWS_FOR_RULES]
        scarce = np.flatnonzero(np.bincount(labels[sample], minlength=self._size)[:MOST_RULES] < _FEWEST_OF_A_CLUSTER)
        more = [np.setdiff1d(self._members[label], sample)[:_FEWEST_OF_A_CLUSTER] for label in scarce]
        self._sample = np.concatenate([sample, *more])  # A small cluster needs a rule too.
        self._sample_weights = np.ones(len(self._sample)) if weights is None else weights[self._sample]
        self.sizes = [len(rows) for rows in self._members]
        self.masses = [float(len(rows) if weights is None else weights[rows].sum()) for rows in self._members]

    def contrast(self, feature: Feature) -> Contrast:
        cells = feature.input.ranked().cells(feature.usage.column)
        return contrast(cells[self._sample], self._labels[self._sample], self._sample_weights, self._size)

    def quantiles(self, feature: Feature) -> list[list[float] | None]:
        cells, groups = feature.cells, list[Ints | slice]([*self._members, self._clustered])
        return [
            quantiles(cells[rows].astype(float, copy=False), None if self._weights is None else self._weights[rows])
            for rows in groups
        ]

    def level_counts(self, feature: Feature) -> Floats:
        return level_counts(
            feature.cells.astype(np.intp), self._labels, self._weights, self._size, len(feature.input.levels)
        )

    def conditions(self, used: Sequence[Feature], most: int) -> list[list[Condition]]:
        ordered = {place for place, feature in enumerate(used) if feature.input.is_ordered}
        finder = RuleFinder([feature.cells[self._sample] for feature in used], self._sample_weights, ordered)
        labels = self._labels[self._sample]
        rules = [
            finder.rule_for(labels == label) if self._size > 1 and label in labels else []
            for label in range(min(self._size, most))
        ]
        return [sorted(rule, key=lambda condition: (condition.column, condition.test == "<=")) for rule in rules]

    def rules(self, used: Sequence[Feature]) -> list[Rule]:
        weights = (self._labels >= 0) * (1.0 if self._weights is None else self._weights)
        if not used and self._size > 1:
            return [Rule("no other column describes it", 0.0, 0.0)] * min(self._size, MOST_RULES)
        columns, rules = [feature.cells for feature in used], []
        for label, conditions in enumerate(self.conditions(used, MOST_RULES)):
            matched = covered(conditions, columns) if conditions else self._labels >= 0
            right = weights[matched & (self._labels == label)].sum()
            precision, recall = right / (weights[matched].sum() or 1.0), right / (self.masses[label] or 1.0)
            rules.append(Rule(rule_text(conditions, used), float(precision), float(recall)))
        return rules
