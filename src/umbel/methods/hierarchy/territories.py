"""The search for regions within floors and ceilings: a given number of them, or as many as can be (max-p)."""

from collections.abc import Sequence

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.threads import map_in_threads
from umbel.methods.hierarchy.annealing import Landscape
from umbel.methods.hierarchy.regrouping import grown, with_count
from umbel.methods.labels import cluster_sums

# The effort is counted in units visited, so that the answer does not depend on the machine.
_VISITS, _FEWEST_SWEEPS, _AMPLE_SWEEPS, _MOST_SWEEPS = 8_000_000, 30, 2000, 20_000
_REPAIR_SHARE, _FEWEST_REPAIR_SWEEPS, _REPAIRS = 0.15, 150, 4
_HEAT, _FAIR_SHARE = 0.5, 0.95


class TerritorySearch:
    def __init__(self, land: Landscape, seed: int) -> None:
        self._land, self._seed = land, seed
        self._sweeps = int(np.clip(_VISITS // len(land.rows), _FEWEST_SWEEPS, _MOST_SWEEPS))

    def improved(self, starts: Sequence[Ints]) -> Ints:
        """The cheapest regions that annealing finds from these, which are within the bounds.

        One run may break the bounds on its way, which pays with a few regions. Many seldom all come back at once.
        """
        progress.stage("Redrawing the borders")
        heat = _HEAT * min(self._sweeps / _AMPLE_SWEEPS, 1) ** 0.5  # A short run could not cool from more.

        def run(number: int) -> Ints:
            start = starts[number % len(starts)]
            return self._land.annealed(start, self._sweeps, heat, 2 * self._seed + number, may_break=number == 0)

        return min([*starts, *filter(self._land.allows, map_in_threads(run, range(2)))], key=self._land.cost)

    def allowed(self, cut: Ints) -> list[Ints]:
        """As many regions as the `cut` has, within the bounds: from it and grown afresh. None, if none are found."""
        if self._land.allows(cut):
            return [cut]
        progress.stage("Meeting the bounds")
        k = int(cut.max()) + 1

        def attempt(run: int) -> Ints:
            random = np.random.default_rng([self._seed, run])
            labels = grown(self._land.graph, self._shares(k) / _FAIR_SHARE, random) if run else cut
            for _ in range(_REPAIRS):
                labels = self._repaired(self._with_count(labels, k, random), random)
                if self._land.allows(labels):
                    break
                labels = self._with_count(labels, k - 1, random)  # The poorest region starts again elsewhere.
            return labels

        return [own for own in map_in_threads(attempt, range(2)) if own.max() + 1 == k and self._land.allows(own)]

    def most(self, fewest: int, capacity: int) -> list[Ints]:
        """The most regions within the bounds that it finds, by halving the range that the totals leave."""
        progress.stage("Fitting in as many regions as can be")

        def attempt(run: int) -> Ints:
            random, high = np.random.default_rng([self._seed, run]), capacity
            best = self._without_short(grown(self._land.graph, self._shares(), random), random)
            if not self._land.allows(best):
                best = self._repaired(self._with_count(best, max(int(best.max()) + 1, fewest), random), random)
            while (count := int(best.max()) + 1) < high:
                aim = (count + high + 1) // 2
                labels = self._without_short(self._repaired(self._with_count(best, aim, random), random), random)
                if is_better := labels.max() > best.max() and self._land.allows(labels):
                    best = labels
                high = high if is_better and best.max() + 1 >= aim else aim - 1
            return best

        found = list(filter(self._land.allows, map_in_threads(attempt, range(2))))
        return [labels for labels in found if labels.max() == max(own.max() for own in found)]

    def _without_short(self, labels: Ints, random: np.random.Generator) -> Ints:
        """Two short regions may make a whole one, so only half are dissolved at a time."""
        while short := int((cluster_sums(self._shares(), labels) < 1).any(axis=1).sum()):
            labels, before = self._with_count(labels, int(labels.max()) + 1 - (short + 1) // 2, random), labels
            if labels.max() == before.max():
                break
        return labels

    def _repaired(self, labels: Ints, random: np.random.Generator) -> Ints:
        sweeps = max(int(_REPAIR_SHARE * self._sweeps), _FEWEST_REPAIR_SWEEPS)
        return self._land.repaired(labels, sweeps, int(random.integers(2**32)))

    def _shares(self, k: int | None = None) -> Floats:
        """Each unit's share of a region: of what the floors need, or of what each of k regions would have."""
        land = self._land
        if k is None:
            return np.asarray(np.minimum(land.amounts / land.least, 1)[:, land.least > 0])
        fill = land.amounts.sum(axis=0) / (k * land.least)
        amounts = np.abs(land.amounts[:, [np.abs(fill - 1).argmin()]])
        return np.asarray(amounts * k / (amounts.sum() or 1.0))

    def _with_count(self, labels: Ints, count: int, random: np.random.Generator) -> Ints:
        shares = self._shares(None if (self._land.least > 0).all() else max(count, 1))
        # A unit may be all that holds its region together, which only a full search shows.
        area = self._land.area(labels.astype(np.int32))._replace(longest_search=len(labels))
        return with_count(self._land.graph, area, cluster_sums(shares, labels).min(axis=1), count, random)
