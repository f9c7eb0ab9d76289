"""Simulated annealing of borders. A region may break a bound for a while, at a price that rises until it stops."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled, inlined, inner
from umbel.methods.hierarchy.moves import Area, area_of, can_leave, squares_at_stake, transfer
from umbel.methods.labels import cluster_sums

_LONGEST_SEARCH, _UNITS_BETWEEN_RETURNS = 60, 2_000_000
_COLDEST, _HOPELESS = 0.02, 12.0  # A move that costs so many temperatures is not drawn for.
_LEAST_PRICE, _MOST_PRICE, _RISE, _FALL = 0.02, 1e12, 1.1, 0.97  # for a mean unit's amount
_REPAIR_HEAT, _REPAIR_PRICE = 1.0, 100.0
_SETTLING = 0.2  # In this last share of the sweeps no price falls.


class _Chain(NamedTuple):
    prices: Floats  # region, bound
    units: Floats  # a mean unit's amount, for each bound
    border_cost: float
    state: np.ndarray  # of the random numbers
    costs: Floats  # now and at the best, less that at the start
    best: Ints


@dataclass(frozen=True)
class Landscape:
    """What regions cost, and what bounds them. A ceiling is a floor on negative amounts."""

    rows: Floats  # centred, with a mean squared length of about 1
    graph: sparse.csr_array
    amounts: Floats
    least: Floats
    border_cost: float = 0.0  # of each pair of neighbours in different regions

    def area(self, labels: Ints) -> Area:
        return area_of(self.rows, self.graph, labels, self.amounts, self.least, _LONGEST_SEARCH)

    def margins(self, labels: Ints) -> Floats:
        """The share by which each region is within each bound; negative if it breaks it."""
        return np.asarray((cluster_sums(self.amounts, labels) - self.least) / np.abs(self.least))

    def allows(self, labels: Ints) -> bool:
        return bool((self.margins(labels) >= 0).all())

    def cost(self, labels: Ints) -> float:
        between = (np.square(cluster_sums(self.rows, labels)).sum(axis=1) / np.bincount(labels)).sum()
        borders = np.count_nonzero(np.repeat(labels, np.diff(self.graph.indptr)) != labels[self.graph.indices]) / 2
        return float(self.border_cost * borders - between)

    def annealed(self, start: Ints, sweeps: int, heat: float, seed: int, may_break: bool) -> Ints:
        """The cheapest regions within the bounds that it came by, as the `start` must be."""
        falls = np.where(np.arange(sweeps) < (1 - _SETTLING) * sweeps, _FALL if may_break else 1.0, 1.0)
        price = _LEAST_PRICE if may_break else _MOST_PRICE
        return self._walked(start, np.geomspace(heat, heat * _COLDEST, sweeps), falls, price, seed, False)

    def repaired(self, start: Ints, sweeps: int, seed: int) -> Ints:
        """The first regions within the bounds that it comes by, or else the last."""
        return self._walked(start, np.full(sweeps, _REPAIR_HEAT), np.ones(sweeps), _REPAIR_PRICE, seed, True)

    def _walked(
        self, start: Ints, temperatures: Floats, falls: Floats, price: float, seed: int, until_allowed: bool
    ) -> Ints:
        area, units = self.area(labels := start.astype(np.int32)), np.abs(self.amounts).mean(axis=0)
        prices, state = np.full(area.totals.shape, price), np.random.SeedSequence(seed).generate_state(1, np.uint64)
        costs = np.array([0.0, 0.0 if self.allows(labels) else np.inf])
        chain = _Chain(prices, np.where(units > 0, units, 1.0), self.border_cost, state | 1, costs, labels.copy())
        step = max(_UNITS_BETWEEN_RETURNS // len(labels), 1)
        for first in range(0, len(falls), step):
            if not (until_allowed and costs[1] < np.inf):
                _sweep(area, chain, temperatures[first : first + step], falls[first : first + step], until_allowed)
        return chain.best if costs[1] < np.inf else labels


@inlined
def _uniform(state: np.ndarray) -> float:
    """Marsaglia's xorshift. A chain has its own, so that threads do not disturb each other."""
    bits = state[0]
    bits ^= bits << np.uint64(13)
    bits ^= bits >> np.uint64(7)
    bits ^= bits << np.uint64(17)
    state[0] = bits
    return float(bits >> np.uint64(11)) * 2.0**-53


@inlined
def _fine_change(area: Area, chain: _Chain, unit: int, region: int, change: int) -> float:
    total = 0.0
    for bound in range(len(area.least)):
        lack = area.least[bound] - area.totals[region, bound]
        deepening = max(lack - change * area.amounts[unit, bound], 0.0) - max(lack, 0.0)
        total += chain.prices[region, bound] * deepening / chain.units[bound]
    return total


@inner
def _try_to_move(area: Area, chain: _Chain, unit: int, region: int, temperature: float) -> None:
    home = area.labels[unit]
    cost = squares_at_stake(area, unit, region, 1) - squares_at_stake(area, unit, home, -1)
    if chain.border_cost > 0:
        for edge in range(area.indptr[unit], area.indptr[unit + 1]):
            beside = area.labels[area.indices[edge]]
            cost += chain.border_cost * (beside == home) - chain.border_cost * (beside == region)
    with_fines = cost + _fine_change(area, chain, unit, home, -1) + _fine_change(area, chain, unit, region, 1)
    if with_fines > _HOPELESS * temperature:
        return
    if (with_fines <= 0 or _uniform(chain.state) < math.exp(-with_fines / temperature)) and can_leave(area, unit):
        transfer(area, unit, home, -1)
        transfer(area, unit, region, 1)
        area.labels[unit] = region
        chain.costs[0] += cost


@compiled
def _sweep(area: Area, chain: _Chain, temperatures: Floats, falls: Floats, until_allowed: bool) -> None:
    labels, indptr, prices = area.labels, area.indptr, chain.prices
    for sweep in range(len(temperatures)):
        for unit in range(len(labels)):
            degree = indptr[unit + 1] - indptr[unit]
            if degree > 0:
                region = labels[area.indices[indptr[unit] + int(_uniform(chain.state) * degree)]]
                if region != labels[unit] and area.sizes[labels[unit]] > 1:
                    _try_to_move(area, chain, unit, region, temperatures[sweep])
        is_allowed = True
        for region in range(len(prices)):
            for bound in range(len(area.least)):
                is_broken = area.totals[region, bound] < area.least[bound]
                price = prices[region, bound] * (_RISE if is_broken else falls[sweep])
                prices[region, bound] = min(max(price, _LEAST_PRICE), _MOST_PRICE)
                is_allowed &= not is_broken
        if is_allowed and chain.costs[0] < chain.costs[1]:
            chain.costs[1] = chain.costs[0]
            for unit in range(len(labels)):
                chain.best[unit] = labels[unit]
            if until_allowed:
                return
