"""What territories must meet, why a request is impossible, and the regions that meet one that is not."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted, listing
from umbel.methods.hierarchy.annealing import Landscape
from umbel.methods.hierarchy.floors import ROUNDING, Floor, amount_text, capacities_of, cut_with_floors, stack_floors
from umbel.methods.hierarchy.inputs import as_adjacency, centred_rows
from umbel.methods.hierarchy.refine import refine
from umbel.methods.hierarchy.territories import TerritorySearch
from umbel.methods.hierarchy.tree import Tree

# Shares of the mean. Within the first, the largest total is at most 5% above the smallest.
_BANDS = (0.05 / 2.05, 0.05)
_COUNTS_TRIED = 4


@dataclass(frozen=True, eq=False)
class Ceiling:
    name: str
    amounts: Floats
    most: float


@dataclass(frozen=True)
class TerritoryRules:
    floors: Sequence[Floor] = ()
    ceilings: Sequence[Ceiling] = ()
    balanced: Mapping[str, Floats] = field(default_factory=dict)
    compactness: float = 0.0  # from 0 to 1; the likeness of the places has the rest of the weight

    def within(self, k: int, band: float) -> "TerritoryRules":
        """With a floor and a ceiling in place of each balance."""
        means = [(name, amounts, amounts.sum() / k) for name, amounts in self.balanced.items()]
        floors = [Floor(name, amounts, mean * (1 - band) * (1 + 2 * ROUNDING)) for name, amounts, mean in means]
        ceilings = [Ceiling(name, amounts, mean * (1 + band) * (1 - 2 * ROUNDING)) for name, amounts, mean in means]
        return replace(self, floors=[*self.floors, *floors], ceilings=[*self.ceilings, *ceilings], balanced={})

    def __str__(self) -> str:
        floors = (f"{own.name} of at least {amount_text(own.least)}" for own in self.floors)
        ceilings = (f"{own.name} of at most {amount_text(own.most)}" for own in self.ceilings)
        return listing([*floors, *ceilings, *(f"{name} within 5% of the mean" for name in self.balanced)])


class Territories:
    def __init__(
        self,
        points: Floats,
        places: Floats | None,
        graph: sparse.csr_array,
        tree: Tree,
        rules: TerritoryRules,
        name_of: Callable[[int], str],
        seed: int,
    ) -> None:
        """`points` are what makes places alike, and `places` where they are, in a space with plain distances."""
        self._points, self._places, self._graph = points, places, as_adjacency(graph, tree.size)
        self._tree, self._rules, self._name_of, self._seed = tree, rules, name_of, seed
        self._pieces = tree.cut(tree.pieces)
        self._check_alone()

    @property
    def counts(self) -> range:
        """The numbers of regions that the totals allow."""
        rules, pieces = self._rules, self._pieces
        most = int(capacities_of(rules.floors, pieces, self._tree.pieces).sum())
        for amounts in rules.balanced.values():
            most = min(most, int(amounts.sum() * (1 + _BANDS[-1]) / amounts.max()))
        return range(self._fewest(rules.ceilings), most + 1)

    def of_count(self, k: int) -> Ints:
        self._check(k)
        rules = self._rules
        for band in _BANDS if rules.balanced else _BANDS[:1]:
            search = TerritorySearch(self._landscape(bounds := rules.within(k, band), k), self._seed)
            if starts := search.allowed(self._tree.cut(k)) or self._by_spanning_trees(bounds, k):
                return self._improved(search, starts)
        raise self._none_found(counted(k, "connected region"))

    def most(self) -> Ints:
        counts, rules = self.counts, self._rules
        self._check(counts.start)
        search = TerritorySearch(self._landscape(rules, counts[-1]), self._seed)
        if not (starts := search.most(counts.start, counts[-1])):
            raise self._none_found("connected regions")
        if not rules.balanced:
            return self._improved(search, starts)
        count = int(starts[0].max()) + 1
        fewer = np.linspace(count, max(count // 2, counts.start), 2 * _COUNTS_TRIED).round().astype(int).tolist()
        return self.first_of(list(dict.fromkeys(fewer)))

    def first_of(self, ks: Sequence[int]) -> Ints:
        """The regions for the first of these numbers that has any."""
        refusals = []
        for k in ks:
            try:
                return self.of_count(k)
            except UmbelError as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _improved(self, search: TerritorySearch, starts: list[Ints]) -> Ints:
        rules = self._rules
        if rules.ceilings or rules.balanced or rules.compactness:
            return search.improved(starts)
        # A large map gets few sweeps, so plain descent goes before and after them.
        starts = [refine(self._points, self._graph, start, rules.floors) for start in starts]
        return refine(self._points, self._graph, search.improved(starts), rules.floors)

    def _by_spanning_trees(self, bounds: TerritoryRules, k: int) -> list[Ints]:
        """Tight floors on a small map may need whole regions redrawn."""
        if bounds.ceilings:
            return []
        return [cut_with_floors(self._points, self._graph, self._tree, k, bounds.floors)]

    def _landscape(self, rules: TerritoryRules, k: int) -> Landscape:
        weight, rows = rules.compactness, [_of_unit_spread(self._points) * math.sqrt(1 - rules.compactness)]
        if weight and self._places is not None:  # The more regions, the less of the map's spread lies within each.
            rows.append(_of_unit_spread(self._places) * math.sqrt(weight * k) / 2)
        amounts, least = stack_floors(rules.floors, self._tree.size)
        amounts = np.column_stack([amounts, *(-own.amounts for own in rules.ceilings)])
        least = np.append(least, [-own.most * (1 + ROUNDING) for own in rules.ceilings])
        return Landscape(
            np.ascontiguousarray(np.hstack(rows)), self._graph, np.ascontiguousarray(amounts), least, weight / 2
        )

    def _fewest(self, ceilings: Sequence[Ceiling]) -> int:
        needs = [np.ceil(np.bincount(self._pieces, own.amounts) / own.most * (1 - ROUNDING)) for own in ceilings]
        return int(np.max([np.ones(self._tree.pieces), *needs], axis=0).sum())

    def _check_alone(self) -> None:
        """What no number of regions could meet."""
        for own in self._rules.ceilings:
            if (largest := own.amounts.max()) > own.most:
                cause = f"{self._name_of(int(own.amounts.argmax()))} alone has {amount_text(largest)}"
                raise UmbelError(f"Cannot form regions with {TerritoryRules(ceilings=[own])}: {cause}.", "ceiling")
            if any(floor.name == own.name and floor.least > own.most for floor in self._rules.floors):
                raise UmbelError(f"The floor on {own.name} is above its ceiling.", "ceiling")
        for name, amounts in self._rules.balanced.items():
            if not amounts.any():
                raise UmbelError(f"There is nothing to balance: {name} is 0 or blank everywhere.", "balance")

    def _check(self, k: int) -> None:
        rules, refusal = self._rules, f"Cannot form {counted(k, 'region')} with"
        self._tree.cut(k)
        for own in rules.ceilings:
            if (fewest := self._fewest([own])) > k:
                total = f"the total is {amount_text(own.amounts.sum())}, which takes at least {fewest:,}"
                raise UmbelError(f"{refusal} {TerritoryRules(ceilings=[own])} each: {total}.", "ceiling")
        for name, amounts in rules.balanced.items():
            mean, largest = amounts.sum() / k, int(amounts.argmax())
            if amounts[largest] > mean * (1 + _BANDS[-1]):
                alone = f"{self._name_of(largest)} alone has {amount_text(amounts[largest])}"
                most = counted(int(amounts.sum() * (1 + _BANDS[-1]) / amounts[largest]), "region")
                cause = f"{refusal} equal totals of {name}: each would have about {mean:,.0f}, and {alone}."
                raise UmbelError(cause, "balance", f"Ask for at most {most}.")
        try:
            capacities_of(rules.floors, self._pieces, k)
        except UmbelError as error:
            if k != self._fewest(rules.ceilings) or k == self._tree.pieces:
                raise
            raise error.restated(f"The ceiling takes at least {k:,} regions. ") from None
        bounds = rules.within(k, _BANDS[-1])
        if rules.balanced and self._tree.pieces > 1:
            totals = [np.bincount(self._pieces, own.amounts) // own.least for own in bounds.floors]
            if self._fewest(bounds.ceilings) > k or np.min(totals) < 1 or np.min(totals, axis=0).sum() < k:
                cause = f"the map's {self._tree.pieces:,} separate pieces do not divide into such shares"
                raise UmbelError(f"{refusal} {rules} each: {cause}.", "balance", "Link the pieces.")

    def _none_found(self, regions: str) -> UmbelError:
        cause = f"Found no way to form {regions} with {self._rules} each, although the totals allow it."
        return UmbelError(cause, remedy="Widen the bounds, or ask for another number of regions.")


def _of_unit_spread(points: Floats) -> Floats:
    rows = centred_rows(points)
    return np.asarray(rows / (np.sqrt(np.square(rows).sum(axis=1).mean()) or 1.0))
