"""What `regions` knows about the map."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from umbel.columns.roles import ColumnUsage
from umbel.core.arrays import Floats, Ints
from umbel.core.kinds import Kind
from umbel.methods.spatial.sphere import embedded
from umbel.steps.regions.reading.locations import Places
from umbel.steps.regions.reading.long_form import LongForm
from umbel.steps.regions.territory import Territory
from umbel.tables.table import Column, Table

if TYPE_CHECKING:
    from umbel.steps.regions.reading.neighbours import Neighbours


@dataclass(frozen=True)
class Geography:
    places: Places | None  # None when a file gives the neighbours of a table with no coordinates
    neighbours: "Neighbours"
    joined_on: str | None = None  # the table's key to the map; empty if it was found unaided
    long_form: LongForm | None = None
    inputs: tuple[Path, ...] = ()  # the files that it all came from

    @property
    def positions(self) -> Floats | None:
        """Of the places, such that plain distances between them mean something."""
        return embedded(self.places.points, self.places.spherical) if self.places else None

    def rows(self, table: Table) -> Ints:
        return self.places.rows if self.places else np.arange(len(table))

    def notes(self, table: Table) -> list[str]:
        notes = [*(self.places.notes if self.places else ()), *self.neighbours.notes]
        if table.geometry and not table.geometry.crs and self.places and not self.places.spherical:
            notes.append(
                "clusters.geojson has the map's own coordinates and no CRS; other programs will assume degrees."
            )
        return notes

    def key(self, table: Table, usages: dict[str, ColumnUsage]) -> Column | None:
        """The column that stands for a place in a table with no coordinates of its own."""
        if self.joined_on is None:
            return None
        column = table.column(self.joined_on) if self.joined_on else naming_column(usages)
        return column if column and (self.joined_on or usages[column.name].kind == Kind.ID) else None

    def territory(self, table: Table, clusters: Ints, id: Column | None) -> Territory:
        ids: list[str | None] = []
        if id:
            codes, levels = id.categories
            ids = [levels[code] if code >= 0 else None for code in codes[self.rows(table)].tolist()]
        crs, name = table.geometry.crs if table.geometry else None, id.name if id else None
        if not (places := self.places):
            return Territory(clusters, None, None, False, None, [], name, ids, self.long_form)
        points, columns = places.points, list(places.columns)
        return Territory(clusters, points, places.shapes, places.spherical, crs, columns, name, ids, self.long_form)


def naming_column(usages: dict[str, ColumnUsage]) -> Column | None:
    """The column that best tells a reader which row this is."""

    def fitness(usage: ColumnUsage) -> tuple[bool, bool, bool]:
        name, column = usage.column.name.casefold(), usage.column
        lengths = [len(str(cell)) for cell in column.values[:50].to_pylist()]
        return name == "name", "name" in name, not column.is_number and 4 < sum(lengths) / len(lengths) < 40

    named = [usage for usage in usages.values() if usage.kind in (Kind.ID, Kind.TEXT)]
    return max(named, key=fitness).column if named else None
