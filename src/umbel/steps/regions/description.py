"""Says where each region is, which places it is known by, and what it adds up to."""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np

from umbel.columns.roles import ColumnUsage
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import listing, shorten
from umbel.core.kinds import Role
from umbel.results.description import MOST_RULES
from umbel.results.naming import distinct_names
from umbel.results.row_listing import row_names
from umbel.results.summary import Cluster
from umbel.steps.regions.geography import Geography
from umbel.steps.regions.summary import Region
from umbel.tables.table import Column, Table

_POPULATION = re.compile(
    r"(?:^|[\W_])pop(?:ulation)?(?:$|[\W\d_])(?!.*(?:dens|growth|rank|year))|inhabitants", re.IGNORECASE
)
_MEMBERS, _AREAS_NAMED = 3, 3
_COHERENT, _FEWEST_IN_AN_AREA, _MOSTLY = 0.7, 3, 0.6
_WIDE = 0.65  # of the map's width or height


class RegionDescriber:
    def __init__(
        self,
        table: Table,
        usages: dict[str, ColumnUsage],
        geography: Geography,
        naming: Column | None,
        amounts: dict[str, Floats],
    ) -> None:
        """The `amounts` are the places' own, for each column that is to be summed."""
        self._table, self._usages, self._geography = table, usages, geography
        self._naming, self._amounts, self._rows = naming, amounts, geography.rows(table)

    @cached_property
    def prominence(self) -> Floats:
        """By what was bounded, or else by people, or else by area. Without those all places are equal."""
        columns = [own for own in self._table.columns if own.is_number and _POPULATION.search(own.name)]
        sizes = [*self._amounts.values(), *(np.nan_to_num(own.numbers[self._rows]) for own in columns[:1])]
        if not sizes and (places := self._geography.places) and places.shapes is not None:
            import shapely

            stretch = np.cos(np.radians(places.points[:, 1])) if places.spherical else 1.0
            return np.asarray(shapely.area(places.shapes) * stretch)
        return sizes[0] if sizes else np.zeros(len(self._rows))

    def regions(self, clusters: list[Cluster], labels: Ints) -> list[Region]:
        totals = {name: np.bincount(labels, amounts).tolist() for name, amounts in self._amounts.items()}
        regions, phrases = [], []
        for label, cluster in enumerate(clusters):
            inside = np.flatnonzero(labels == label) if label < MOST_RULES else None
            side = "" if inside is None or len(clusters) == 1 else self._side(inside)
            where = "" if inside is None else ", ".join(filter(None, [side, self._areas(inside)]))
            own_totals = {name: own[label] for name, own in totals.items()}
            members = [] if inside is None else self._members(inside)
            regions.append(Region(**vars(cluster), where=where, members=members, totals=own_totals))
            # A model keeps the names, so they hold no place's own.
            traits = [] if cluster.name.startswith("Cluster ") else cluster.name.split(", ")
            if side and (places := self._geography.places):  # "North" says what "high latitude" would.
                traits = [trait for trait in traits if trait.partition(" ")[2] not in places.columns]
            phrases.append([side.removeprefix("in the ").capitalize(), *traits] if side else traits)
        if not self._geography.places:
            return regions
        return [replace(region, name=name) for region, name in zip(regions, distinct_names(phrases, 2), strict=True)]

    def _members(self, inside: Ints) -> list[str]:
        if not self._naming:
            return []
        places = self._geography.places
        points = places.points[inside] if places else np.zeros((len(inside), 1))
        first = np.lexsort((np.square(points - points.mean(axis=0)).sum(axis=1), -self.prominence[inside]))
        return [
            shorten(name, 40) for name in row_names(self._table, self._naming, self._rows[inside[first[:_MEMBERS]]])
        ]

    @cached_property
    def _on_the_map(self) -> Floats | None:
        """From 0 to 1, eastward and northward. A few remote places do not stretch it."""
        if not (places := self._geography.places):
            return None
        low, high = np.quantile(places.points, [0.04, 0.96], axis=0)
        return np.asarray((places.points - low) / np.where(high > low, high - low, np.inf) + (high == low) / 2)

    def _side(self, inside: Ints) -> str:
        if self._on_the_map is None:
            return ""
        low, middle, high = np.quantile(self._on_the_map[inside], [0.1, 0.5, 0.9], axis=0)
        if (is_wide := high - low > _WIDE).all():
            return "across the map"
        east, north = np.where(is_wide, 1, np.digitize(middle, [1 / 3, 2 / 3]))
        return "in the " + (
            "-".join(filter(None, [("south", "", "north")[north], ("west", "", "east")[east]])) or "centre"
        )

    @cached_property
    def _divisions(self) -> list[tuple[Ints, list[str]]]:
        """Columns such as state or continent, whose values neighbours mostly share; the finest first."""
        first, second = self._geography.neighbours.graph.nonzero()
        divisions = []
        for usage in self._usages.values():
            if not (usage.column.is_number or usage.column.is_date or usage.role == Role.USED or not len(first)):
                codes, levels = usage.column.categories
                codes, are_words = codes[self._rows], all(any(map(str.islower, level)) for level in levels[:50])
                shares = np.bincount(codes + 1) / len(codes)
                beyond_chance = (codes[first] == codes[second]).mean() - shares @ shares
                if _FEWEST_IN_AN_AREA <= len(levels) <= len(codes) / _FEWEST_IN_AN_AREA:
                    divisions += [(not are_words, codes, levels)] * bool(
                        beyond_chance > _COHERENT * (1 - shares @ shares)
                    )
        return [(codes, levels) for _, codes, levels in sorted(divisions, key=lambda own: (own[0], -len(own[2])))]

    def _areas(self, inside: Ints) -> str:
        for codes, levels in self._divisions:
            counts = np.bincount(codes[inside] + 1, minlength=len(levels) + 1)[1:]
            first = np.argsort(-counts, kind="stable")[:_AREAS_NAMED]
            first = first[counts[first] >= 0.1 * len(inside)]
            if (share := counts[first].sum() / len(inside)) >= _MOSTLY:
                return f"{'all' if share == 1 else 'mostly'} in {listing(shorten(levels[code], 40) for code in first)}"
        return ""
