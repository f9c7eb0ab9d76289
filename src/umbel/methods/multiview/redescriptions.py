"""CARTwheels (Ramakrishnan and others 2004), in its binary form: two views' trees are fitted to each other in turn."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.explain.conditions import GINI, BinnedColumns, Rule, rows_meeting, simplified

_STARTS, _FITS, _LEAST_NODE = 100, 10, 3
_LEAST_SHARE, _LEVEL, _LEAST_JACCARD, _MOST_OVERLAP, _WORTH_A_CONDITION = 0.05, 0.01, 0.5, 0.5, 0.015

Query = tuple[Rule, ...]  # a row meets it if it meets any of the rules


@dataclass(frozen=True)
class Agreement:
    both: int
    left_only: int
    right_only: int
    neither: int

    @classmethod
    def of(cls, left: Bools, right: Bools) -> "Agreement":
        neither, right_only, left_only, both = np.bincount(2 * left + right, minlength=4).tolist()
        return cls(both, left_only, right_only, neither)

    @property
    def jaccard(self) -> float:
        return self.both / max(self.both + self.left_only + self.right_only, 1)

    @property
    def p_value(self) -> float:
        """Of so many rows in both if the two were unrelated. It does not allow for the search."""
        size = self.both + self.left_only + self.right_only + self.neither
        expected = (self.both + self.left_only) * (self.both + self.right_only) / size**2
        return float(binom.sf(self.both - 1, size, expected))


@dataclass(frozen=True)
class Redescription:
    left: Query
    right: Query
    agreement: Agreement

    @property
    def merit(self) -> float:
        return self.agreement.jaccard - _WORTH_A_CONDITION * sum(map(len, (*self.left, *self.right)))


def met_by(query: Query, values: Floats) -> Bools:
    return np.asarray(np.any([rows_meeting(rule, values) for rule in query], axis=0))


def redescribe(
    left: BinnedColumns, right: BinnedColumns, depth: int, seed: int, starts: int = _STARTS
) -> list[Redescription]:
    """The best first. One that shares most of its rows with a better one is left out."""
    random, size, sides = np.random.default_rng(seed), len(left.values), (left, right)
    if not len(left.usable()) or not len(right.usable()):
        return []
    found, seen = list[tuple[Redescription, Bools]](), set[tuple[int, bytes]]()
    for start in range(starts):
        side = sides[start % 2]
        first = side.at_random(int(random.choice(side.usable())), random)
        found += _turns(sides, start % 2, ((first,),), depth, seen)
    kept: list[tuple[Redescription, Bools]] = []
    for candidate, rows in sorted(found, key=lambda pair: -pair[0].merit):
        counts = candidate.agreement
        is_sound = min(counts.both, counts.neither) >= _LEAST_SHARE * size and counts.jaccard >= _LEAST_JACCARD
        # The smaller of a set and its complement says what both do, and does not agree merely by being large.
        is_telling = is_sound and counts.both <= counts.neither * 1.5 and counts.p_value <= _LEVEL
        if is_telling and all(Agreement.of(rows, other).jaccard <= _MOST_OVERLAP for _, other in kept):
            kept.append((candidate, rows))
    return [candidate for candidate, _ in kept]


def _turns(
    sides: tuple[BinnedColumns, BinnedColumns], side: int, query: Query, depth: int, seen: set[tuple[int, bytes]]
) -> Iterator[tuple[Redescription, Bools]]:
    target = met_by(query, sides[side].values)
    for _ in range(_FITS):
        if (key := (side, np.packbits(target).tobytes())) in seen or not target.any() or target.all():
            return
        seen.add(key)
        side, every = 1 - side, np.arange(len(target))
        if not (answer := tuple(map(simplified, _paths(sides[side], every, target, depth)))) or not all(answer):
            return
        met = met_by(answer, sides[side].values)
        pair = (query, answer, Agreement.of(target, met)) if side else (answer, query, Agreement.of(met, target))
        yield Redescription(*pair), met & target
        query, target = answer, met


def _paths(steps: BinnedColumns, rows: Ints, target: Bools, depth: int) -> list[Rule]:
    """To the leaves of a tree that are mostly in the target. A split must put enough rows right to be worth reading."""
    leaf: list[Rule] = [()] if 2 * target[rows].sum() > len(rows) else []
    if not depth or not (condition := steps.best(rows, target, np.ones(len(target)), GINI, _LEAST_NODE)):
        return leaf
    paths, cells = list[Rule](), steps.values[rows, condition.column]
    for branch in (condition, steps.opposite(condition)):
        paths += [(branch, *rest) for rest in _paths(steps, rows[branch.holds(cells)], target, depth - 1)]
    wrong = (met_by(tuple(paths), steps.values[rows]) != target[rows]).sum()
    return paths if (target[rows] != bool(leaf)).sum() - wrong > _WORTH_A_CONDITION * target.sum() else leaf
