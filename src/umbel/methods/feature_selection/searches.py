"""Searches for the subset of columns that a criterion likes best. Each keeps the best that it met of every size."""

from collections.abc import Callable, Iterable
from itertools import combinations
from math import comb

import numpy as np

from umbel.core import progress
from umbel.core.errors import UmbelError

Subset = tuple[int, ...]  # in order

MOST_TRIALS = 300_000
_OVERSHOOT = 2
_WIDEST_STEP, _REACH = 3, 3
_MOST_IN_A_STEP = 5000
_TIE = 1e-12


class SubsetSearch:
    """`criterion` is higher for a better subset. Of equal subsets the first met wins, and lower columns come first."""

    def __init__(self, criterion: Callable[[Subset], float], width: int) -> None:
        self._criterion, self._width = criterion, width
        self.scores: dict[Subset, float] = {}
        self.records: dict[int, Subset] = {}

    def score(self, subset: Subset) -> float:
        if subset not in self.scores:
            if len(self.scores) >= MOST_TRIALS:
                raise too_many_trials()
            self.scores[subset] = self._criterion(subset)
        return self.scores[subset]

    def offer(self, subset: Subset) -> bool:
        """Whether it sets a record for its size."""
        record = self.records.get(len(subset))
        if is_record := bool(subset) and (record is None or _beats(self.score(subset), self.score(record))):
            self.score(subset)
            self.records[len(subset)] = subset
        return is_record

    def stepwise(self, size: int, add: int, drop: int, is_enough: Callable[[], bool]) -> None:
        """Add so many and drop so many, in turn: from no column if that grows, and otherwise from all."""
        grows = add > drop
        subset = self._start(grows)
        while (len(subset) < size and not is_enough()) if grows else len(subset) > size:
            before = len(subset)
            for adding, count in ((grows, max(add, drop)), (not grows, min(add, drop))):
                for _ in range(min(count, self._room(subset, adding))):
                    self.offer(subset := self._moved(subset, adding, 1))
            if len(subset) <= before if grows else len(subset) >= before:
                break

    def floating(self, size: int, grows: bool, is_enough: Callable[[], bool], widest: int = 1) -> None:
        """Pudil's search. With `widest` above 1 it is Somol's adaptive one, which may move several columns at once."""
        subset = self._start(grows)
        end = min(size + _OVERSHOOT, self._width) if grows else max(size - _OVERSHOOT, 1)
        while len(subset) != end and not (grows and is_enough()):
            steps = self._steps(subset, size, widest, grows, abs(end - len(subset)))
            subset = self._improved(subset, grows, steps) or self._moved(subset, grows, 1)
            # A pair's better half was the first step, so floating stops two columns from the start.
            while (room := (len(subset) if grows else self._width - len(subset)) - 2) > 0:
                better = self._improved(subset, not grows, self._steps(subset, size, widest, not grows, room))
                if not better:
                    break
                subset = better

    def adaptive(self, size: int) -> None:
        """To follow a floating search, whose records show where moving one column gains nothing."""
        self.floating(size, True, lambda: False, _WIDEST_STEP)

    def at_random(self, sizes: range, trials: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        for trial in range(trials):
            self.offer(tuple(sorted(random.choice(self._width, sizes[trial % len(sizes)], replace=False).tolist())))

    def _start(self, grows: bool) -> Subset:
        self.offer(subset := () if grows else tuple(range(self._width)))
        return subset

    def _room(self, subset: Subset, adding: bool) -> int:
        return self._width - len(subset) if adding else len(subset) - 1

    def _steps(self, subset: Subset, size: int, widest: int, adding: bool, room: int) -> list[int]:
        distance, choices = abs(len(subset) - size), self._width - len(subset) if adding else len(subset)
        most = min(max(widest - distance, 1) if distance < _REACH else 1, room)
        return [count for count in range(1, most + 1) if count == 1 or comb(choices, count) <= _MOST_IN_A_STEP]

    def _improved(self, subset: Subset, adding: bool, steps: Iterable[int]) -> Subset | None:
        return next((moved for count in steps if self.offer(moved := self._moved(subset, adding, count))), None)

    def _moved(self, subset: Subset, adding: bool, count: int) -> Subset:
        progress.stage(f"Trying subsets of {len(subset) + count * (1 if adding else -1)} columns")
        movable = [column for column in range(self._width) if (column in subset) != adding]
        best: Subset | None = None
        for moving in combinations(movable, count):
            moved = tuple(sorted(set(subset).symmetric_difference(moving)))
            best = moved if best is None or _beats(self.score(moved), self.score(best)) else best
        assert best is not None
        return best


def _beats(score: float, other: float) -> bool:
    return score > other + _TIE * max(abs(other), 1)


def too_many_trials() -> UmbelError:
    remedy = "Search forward, keep fewer columns, or rank them first."
    return UmbelError(f"The search would try over {MOST_TRIALS:,} subsets.", "search", remedy)
