"""What `regions` knows about the map."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from umbel.core.arrays import Ints
from umbel.core.kinds import Kind
from umbel.prepare.roles import Part
from umbel.steps.trees.territory import Territory
from umbel.tables.table import Column, Table

if TYPE_CHECKING:
    from umbel.prepare.neighbours import Neighbours
    from umbel.prepare.places import Places


@dataclass(frozen=True)
class Geography:
    places: "Places | None"  # None when a file gives the neighbours of a table with no coordinates
    neighbours: "Neighbours"

    def rows(self, table: Table) -> Ints:
        return self.places.rows if self.places else np.arange(len(table))

    @property
    def notes(self) -> list[str]:
        return [*(self.places.notes if self.places else ()), *self.neighbours.notes]

    def territory(self, table: Table, clusters: Ints, id: Column | None) -> Territory:
        ids: list[str | None] = []
        if id:
            codes, levels = id.categories
            ids = [levels[code] if code >= 0 else None for code in codes[self.rows(table)].tolist()]
        crs, name = table.geometry.crs if table.geometry else None, id.name if id else None
        if not (places := self.places):
            return Territory(clusters, None, None, False, None, [], name, ids)
        return Territory(clusters, places.points, places.shapes, places.spherical, crs, list(places.columns), name, ids)


def naming_column(parts: dict[str, Part]) -> Column | None:
    """The column that best tells a reader which row this is."""

    def fitness(part: Part) -> tuple[bool, bool, bool]:
        name, column = part.column.name.casefold(), part.column
        lengths = [len(str(cell)) for cell in column.values[:50].to_pylist()]
        return name == "name", "name" in name, not column.is_number and 4 < sum(lengths) / len(lengths) < 40

    named = [part for part in parts.values() if part.kind in (Kind.ID, Kind.TEXT)]
    return max(named, key=fitness).column if named else None
