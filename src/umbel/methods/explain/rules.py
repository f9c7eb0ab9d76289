"""Finds a short rule for a group of rows: a beam search over conjunctions, for the best F-measure."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Literal

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.compiling import compiled
from umbel.methods.screening.rounding import roundest

_BEAM = 4
_MOST_CONDITIONS = 4
_MOST_COLUMNS = 24
_WORTH_A_CONDITION = 0.015
_WORTH_A_DIGIT = 0.001
_SIDES: tuple[Literal["<=", ">"], ...] = ("<=", ">")


@dataclass(frozen=True)
class Condition:
    column: int
    test: Literal[">", "<=", "in"]
    threshold: float = 0.0
    levels: tuple[int, ...] = ()

    def holds(self, cells: Floats | Ints) -> Bools:
        """A blank meets no condition."""
        if self.test == "in":
            return np.isin(cells, self.levels)
        return cells > self.threshold if self.test == ">" else cells <= self.threshold


@dataclass(frozen=True)
class _Rule:
    conditions: tuple[Condition, ...]
    score: float
    slack: tuple[float, float] = (0.0, 0.0)  # where the last threshold could lie, for nearly the same score


def covered(conditions: Sequence[Condition], columns: Sequence[Floats | Ints]) -> Bools:
    rows = np.ones(len(columns[0]), bool)
    for condition in conditions:
        rows &= condition.holds(columns[condition.column])
    return rows


class RuleFinder:
    """`columns` are measurements (floats, NaN for a blank) and categories (integer codes, -1 for a blank)."""

    def __init__(self, columns: Sequence[Floats | Ints], weights: Floats, ordered: Collection[int] = ()) -> None:
        """Of an `ordered` category, a condition takes only a run of neighbouring levels."""
        columns = [cells if cells.dtype.kind == "i" else np.array(cells, float) for cells in columns]
        self._columns, self._weights, self._ordered = columns, np.array(weights, float), ordered
        self._orders = [np.argsort(cells, kind="stable")[: (cells == cells).sum()] for cells in columns]
        self._covered = lru_cache(_MOST_COLUMNS)(partial(covered, columns=columns))

    def rule_for(self, members: Bools) -> list[Condition]:
        hits = self._weights * members
        best = _Rule((), 0.0)
        singles = _ranked([rule for column in range(len(self._columns)) for rule in self._extended((), column, hits)])
        columns = list(dict.fromkeys(rule.conditions[0].column for rule in singles))[:_MOST_COLUMNS]
        beam = singles[:_BEAM]
        while beam and beam[0].score > best.score + _WORTH_A_CONDITION * bool(best.conditions):
            best = beam[0]
            if len(best.conditions) == _MOST_CONDITIONS or best.score > 1 - _WORTH_A_CONDITION:
                break
            longer = [
                new for rule in beam for column in columns for new in self._extended(rule.conditions, column, hits)
            ]
            beam = _ranked([self._retuned(rule, hits) for rule in _ranked(longer)[: 2 * _BEAM]])[:_BEAM]
        return list(self._retuned(best, hits, rounded=True).conditions)

    def _retuned(self, rule: _Rule, hits: Floats, rounded: bool = False) -> _Rule:
        """Set each condition again, given the others."""
        for old in rule.conditions:
            others = rule.conditions[1:]
            again = [new for new in self._extended(others, old.column, hits) if new.conditions[-1].test == old.test]
            if not again:
                rule = replace(rule, conditions=(*others, old))
            elif rounded and old.test != "in":
                rule = replace(again[0], conditions=(*others, replace(old, threshold=roundest(*again[0].slack))))
            else:
                rule = again[0]
        return rule

    def _extended(self, conditions: tuple[Condition, ...], column: int, hits: Floats) -> list[_Rule]:
        """The best further conditions on one column."""
        inside, cells = self._covered(conditions), self._columns[column]
        taken = {condition.test for condition in conditions if condition.column == column}
        if cells.dtype.kind == "i":
            if taken:
                return []
            inside = inside & (cells >= 0)
            codes = cells[inside].astype(np.intp)
            finder = _best_run if column in self._ordered else _best_levels
            return finder(conditions, column, codes, hits[inside], self._weights[inside], hits.sum())
        rules = []
        for test, (score, threshold, low, high) in zip(
            _SIDES, _best_cuts(self._orders[column], inside, cells, hits, self._weights).tolist(), strict=True
        ):
            if test not in taken and score >= 0:
                rules.append(_Rule((*conditions, Condition(column, test, threshold)), score, (low, high)))
        return rules


@compiled
def _best_cuts(order: Ints, inside: Bools, cells: np.ndarray, hits: Floats, weights: Floats) -> Floats:
    """For each side: the best score or -1, its threshold, and the values between which that could lie."""
    cuts, best = np.empty((len(order), 4)), np.full((2, 4), -1.0)
    count, found, counted, total, last = 0, 0.0, 0.0, 0.0, np.inf
    for hit in hits:
        total += hit
    for row in order:
        if inside[row]:
            if cells[row] > last:
                cuts[count, 0], cuts[count, 1], cuts[count, 2], cuts[count, 3] = found, counted, last, cells[row]
                count += 1
            found, counted, last = found + hits[row], counted + weights[row], cells[row]
    scores = np.empty(count)
    for side in range(2 if count else 0):
        top = 0
        for cut in range(count):
            right, matched = (found - cuts[cut, 0], counted - cuts[cut, 1]) if side else (cuts[cut, 0], cuts[cut, 1])
            scores[cut] = 2 * right / (matched + total)
            top = cut if scores[cut] > scores[top] else top
        first = final = top
        while first and scores[first - 1] >= (1 - _WORTH_A_DIGIT) * scores[top]:
            first -= 1
        while final < count - 1 and scores[final + 1] >= (1 - _WORTH_A_DIGIT) * scores[top]:
            final += 1
        best[side, 0], best[side, 1], best[side, 2], best[side, 3] = (
            scores[top],
            cuts[top, 2],
            cuts[first, 2],
            cuts[final, 3],
        )
    return best


def _best_levels(
    conditions: tuple[Condition, ...], column: int, codes: Ints, hits: Floats, weights: Floats, total: float
) -> list[_Rule]:
    found, counted = np.bincount(codes, hits), np.bincount(codes, weights)
    order = np.argsort(-found / np.maximum(counted, 1e-300), kind="stable")[: np.count_nonzero(found)]
    if not len(order):
        return []
    scores = 2 * np.cumsum(found[order]) / (np.cumsum(counted[order]) + total)
    levels = tuple(sorted(order[: scores.argmax() + 1].tolist()))
    return [_Rule((*conditions, Condition(column, "in", levels=levels)), float(scores.max()))]


@cache
def _runs(edges: int) -> tuple[Ints, Ints]:
    firsts, stops = np.triu_indices(edges, 1)
    return firsts, stops


def _best_run(
    conditions: tuple[Condition, ...], column: int, codes: Ints, hits: Floats, weights: Floats, total: float
) -> list[_Rule]:
    found, counted = (np.append(0, np.bincount(codes, amounts).cumsum()) for amounts in (hits, weights))
    firsts, stops = _runs(len(found))
    if not found[-1]:
        return []
    scores = 2 * (found[stops] - found[firsts]) / (counted[stops] - counted[firsts] + total)
    levels = tuple(range(firsts[scores.argmax()], stops[scores.argmax()]))
    return [_Rule((*conditions, Condition(column, "in", levels=levels)), float(scores.max()))]


def _ranked(rules: list[_Rule]) -> list[_Rule]:
    distinct = {frozenset(rule.conditions): rule for rule in rules}
    return sorted(distinct.values(), key=lambda rule: -round(rule.score, 9))
