"""Columns cut into steps, among which a rule learner or a tree finds its next condition."""

import math
from collections.abc import Sequence

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.compiling import compiled
from umbel.methods.explain.rules import Condition
from umbel.methods.screening.rounding import roundest

FOIL, GINI = 0, 1
_MOST_STEPS = 128

Rule = tuple[Condition, ...]


def rows_meeting(rule: Sequence[Condition], values: Floats) -> Bools:
    """`values` have a category as its code, and NaN for a blank."""
    met = np.ones(len(values), bool)
    for condition in rule:
        met &= condition.holds(values[:, condition.column])
    return met


def simplified(rule: Sequence[Condition]) -> Rule:
    """With only the tightest of the conditions of one kind on one column."""
    tightest: dict[tuple[int, str], Condition] = {}
    for new in rule:
        old = tightest.setdefault((new.column, new.test), new)
        threshold = (max if new.test == ">" else min)(old.threshold, new.threshold)
        levels = tuple(level for level in old.levels if level in new.levels)
        tightest[new.column, new.test] = Condition(new.column, new.test, threshold, levels)
    return tuple(tightest.values())


class BinnedColumns:
    def __init__(self, values: Floats, is_category: Bools) -> None:
        self.values, self.is_category = np.asfortranarray(values), is_category
        self._codes, self._gaps = np.full(values.shape, -1, np.int16), list[Floats]()
        for place, cells in enumerate(self.values.T):
            known = ~np.isnan(cells)
            ordered = np.sort(cells[known])
            ends = np.unique(ordered)
            if len(ends) > _MOST_STEPS and not is_category[place]:
                widest = ends[np.argsort(np.diff(ends))[-_MOST_STEPS // 8 :]]
                ends = np.unique([*ordered[np.linspace(0, len(ordered) - 1, _MOST_STEPS).astype(int)], *widest])
            self._codes[known, place] = np.searchsorted(ends, cells[known])
            self._gaps.append(
                np.column_stack([ends, np.append(ordered, np.inf)[np.searchsorted(ordered, ends, "right")]])
            )
        self._sizes = np.array([len(gaps) for gaps in self._gaps])
        self.count = int(np.where(is_category, self._sizes, 2 * np.maximum(self._sizes - 1, 0)).sum())
        """How many conditions there are."""

    def best(self, rows: Ints, is_positive: Bools, weights: Floats, criterion: int, least: int) -> Condition | None:
        """The one that gains most, and that at least so many rows meet."""
        found = _best(self._codes, self._sizes, self.is_category, rows, is_positive, weights, criterion, least)
        return self.condition(*found) if found[0] >= 0 else None

    def condition(self, column: int, step: int, is_above: bool) -> Condition:
        low, high = self._gaps[column][step].tolist()
        if self.is_category[column]:
            return Condition(column, "in", levels=(int(low),))
        return Condition(column, ">" if is_above else "<=", roundest(low, high) if math.isfinite(high) else low)

    def opposite(self, condition: Condition) -> Condition:
        """A blank meets neither."""
        if condition.test != "in":
            return Condition(condition.column, "<=" if condition.test == ">" else ">", condition.threshold)
        others = (int(level) for level in self._gaps[condition.column][:, 0] if level not in condition.levels)
        return Condition(condition.column, "in", levels=tuple(others))

    def at_random(self, column: int, random: np.random.Generator) -> Condition:
        return self.condition(column, int(random.integers(max(self._sizes[column], 1))), bool(random.integers(2)))

    def usable(self) -> Ints:
        return np.flatnonzero(self._sizes > 1)


@compiled
def _best(
    codes: Ints,
    sizes: Ints,
    is_category: Bools,
    rows: Ints,
    is_positive: Bools,
    weights: Floats,
    criterion: int,
    least: int,
) -> tuple[int, int, bool]:
    tallies, whole = np.zeros((len(sizes), sizes.max() + 1, 3)), np.zeros(3)  # wanted weight, all weight, rows
    for row in rows:
        weight = weights[row]
        whole[0], whole[1], whole[2] = whole[0] + weight * is_positive[row], whole[1] + weight, whole[2] + 1
        for column in range(len(sizes)):
            step = codes[row, column]
            if step >= 0:
                tallies[column, step, 0] += weight * is_positive[row]
                tallies[column, step, 1] += weight
                tallies[column, step, 2] += 1
    best, most = (-1, 0, False), 1e-9
    for column in range(len(sizes)):
        for is_above in (False, True):
            right = mass = count = 0.0
            for turn in range(0 if is_above and is_category[column] else sizes[column] - (not is_category[column])):
                step = sizes[column] - 1 - turn if is_above else turn
                if is_category[column]:
                    right = mass = count = 0.0
                right += tallies[column, step, 0]
                mass += tallies[column, step, 1]
                count += tallies[column, step, 2]
                if count < least or right <= 0 or count > whole[2] - (least if criterion == GINI else 1):
                    continue
                if criterion == FOIL:
                    gain = right * np.log2(right / mass * whole[1] / whole[0])
                else:
                    gain = right**2 / mass + (whole[0] - right) ** 2 / (whole[1] - mass) - whole[0] ** 2 / whole[1]
                if gain > most * (1 + 1e-12):
                    best, most = (column, step - is_above, is_above), gain
    return best
