"""RIPPER (Cohen 1995): rules are grown, pruned, and kept while they shorten the description of the classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.explain.conditions import FOIL, BinnedColumns, Rule, rows_meeting, simplified
from umbel.methods.training_set import TrainingSet

_SPARE_BITS, _LEAST_COVERAGE, _PASSES, _MOST_CONDITIONS, _MOST_RULES = 64, 2, 2, 12, 60


@dataclass(frozen=True)
class RuleList:
    """The first rule that a row meets gives its class."""

    rules: list[tuple[Rule, int]]
    default: int

    def first_met(self, values: Floats) -> Ints:
        """The number of rules for a row that meets none."""
        firsts = np.full(len(values), len(self.rules))
        for index, (rule, _) in reversed(list(enumerate(self.rules))):
            firsts[rows_meeting(rule, values)] = index
        return firsts

    def predict(self, values: Floats) -> Ints:
        return np.array([*(label for _, label in self.rules), self.default])[self.first_met(values)]


def ripper(examples: TrainingSet, seed: int) -> RuleList:
    """Classes are taken from the rarest up, and the commonest is the default."""
    steps, random = BinnedColumns(examples.values, examples.is_category), np.random.default_rng(seed)
    *order, default = np.argsort(np.bincount(examples.classes, examples.weights), kind="stable").tolist()
    left, rules = np.ones(len(examples), bool), list[tuple[Rule, int]]()
    for label in order:
        for rule in _ClassLearner(steps, examples, label, left, random).rules():
            rules.append((rule, label))
            left &= ~rows_meeting(rule, steps.values)
    return RuleList(rules, default)


def fidelity(examples: TrainingSet, folds: int, seed: int) -> float:
    """The share of rows whose class is given by the rules that were learned without them."""
    fold_of, right = examples.folds(folds, seed), np.zeros(len(examples), bool)
    for is_test in (fold_of == fold for fold in np.unique(fold_of) if len(np.unique(fold_of)) > 1):
        rules = ripper(examples.rows(~is_test), seed)
        right[is_test] = rules.predict(examples.values[is_test]) == examples.classes[is_test]
    return float(np.average(right, weights=examples.weights))


def _bits(count: float, chosen: float) -> float:
    """To say which are chosen."""
    return (math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(max(count - chosen, 0) + 1)) / math.log(2)


class _ClassLearner:
    """For one class, among the rows that are left and have weight."""

    def __init__(self, steps: BinnedColumns, examples: TrainingSet, label: int, left: Bools, random: Generator) -> None:
        is_positive, weights = examples.classes == label, examples.weights * left
        self._steps, self._is_positive, self._random, self._origins = steps, is_positive, random, examples.origins
        self._weights = weights / (weights[weights > 0].mean() if weights.any() else 1.0)
        self._positive, self._negative = self._weights * is_positive, self._weights * ~is_positive
        self._met: dict[Rule, Bools] = {}

    def rules(self) -> list[Rule]:
        rules = self._cover([])
        for _ in range(_PASSES):
            for index in range(len(rules)):
                rules[index] = self._best_version(rules, index)
            rules = self._cover(rules)
        return [simplified(rule) for rule in rules]

    def _meeting(self, rule: Rule) -> Bools:
        if rule not in self._met:
            self._met[rule] = rows_meeting(rule, self._steps.values)
        return self._met[rule]

    def _any_of(self, rules: Sequence[Rule]) -> Bools:
        return np.asarray(np.any([np.zeros(len(self._is_positive), bool), *map(self._meeting, rules)], axis=0))

    def _length(self, rules: Sequence[Rule]) -> float:
        possible, theory = max(self._steps.count, _MOST_CONDITIONS + 1), 0.0
        for size in map(len, rules):
            share = size / possible
            theory += (math.log2(size) - size * math.log2(share) - (possible - size) * math.log2(1 - share)) / 2
        met = self._any_of(rules)
        parts = (self._weights @ met, self._negative @ met), (self._weights @ ~met, self._positive @ ~met)
        return theory + sum(_bits(float(count), float(wrong)) for count, wrong in parts)

    def _cover(self, rules: list[Rule]) -> list[Rule]:
        """Adds rules for the rows that are left, and then drops those that do not pay."""
        rules, shortest = list(rules), self._length(rules)
        while self._positive @ (left := ~self._any_of(rules)) and len(rules) < _MOST_RULES:
            growing, pruning = self._split(left)
            rule = self._prune(self._grow((), growing), pruning)
            judges = judges if (judges := pruning & self._meeting(rule)).any() else left & self._meeting(rule)
            if not rule or self._negative @ judges >= self._positive @ judges:
                break
            rules.append(rule)
            if (length := self._length(rules)) > (shortest := min(shortest, length)) + _SPARE_BITS:
                break
        for index in reversed(range(len(rules))):
            if self._length(without := [*rules[:index], *rules[index + 1 :]]) < self._length(rules):
                rules = without
        return rules

    def _split(self, rows: Bools) -> tuple[Bools, Bools]:
        """Two thirds of each class to grow on, and a third to prune on."""
        pruning = np.zeros(len(rows), bool)
        for weights in (self._positive, self._negative):
            members = np.flatnonzero(rows & (weights > 0))
            if self._origins is None:
                pruning[self._random.permutation(members)[: len(members) // 3]] = True
            else:
                origins = self._random.permutation(np.unique(self._origins[members]))
                pruning |= rows & np.isin(self._origins, origins[: len(origins) // 3])
        return rows & (self._weights > 0) & ~pruning, pruning

    def _grow(self, rule: Rule, growing: Bools) -> Rule:
        rows = np.flatnonzero(growing & self._meeting(rule))
        while len(rule) < _MOST_CONDITIONS and self._is_positive[rows].any() and not self._is_positive[rows].all():
            if not (condition := self._steps.best(rows, self._is_positive, self._weights, FOIL, _LEAST_COVERAGE)):
                break
            rule, rows = (*rule, condition), rows[condition.holds(self._steps.values[rows, condition.column])]
        return rule

    def _prune(self, rule: Rule, pruning: Bools, for_the_set: bool = False) -> Rule:
        """By its own purity, or by the errors of the whole set. Ties go to the shorter."""
        if not self._positive @ pruning:
            return rule
        rows, scores = np.flatnonzero(pruning), []
        for condition in rule:
            rows = rows[condition.holds(self._steps.values[rows, condition.column])]
            right, wrong = self._positive[rows].sum(), self._negative[rows].sum()
            scores.append(right - wrong if for_the_set else (right - wrong) / (right + wrong + 2))
        return rule[: int(np.argmax(np.round(scores, 9))) + 1] if rule else rule

    def _best_version(self, rules: list[Rule], index: int) -> Rule:
        others = [*rules[:index], *rules[index + 1 :]]
        growing, pruning = self._split(~self._any_of(others))
        versions = (self._prune(self._grow(start, growing), pruning, True) for start in ((), rules[index]))
        return min([rules[index], *filter(None, versions)], key=lambda rule: self._length([*others, rule]))
