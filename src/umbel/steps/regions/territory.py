"""Where the regions lie, for placing new rows."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.methods.prototypes import Prototypes
from umbel.results.model import Stored
from umbel.steps.regions.reading.locations import Places, has_location, locate
from umbel.steps.regions.reading.long_form import LongForm
from umbel.tables.table import Table

NO_LOCATION, OUTSIDE = "no location", "outside the map"
_KEPT_AS_THEY_ARE = ("spherical", "crs", "columns", "id", "ids", "long_form")
_PLACES_FOR_THE_REACH = 1000


class StoredTerritory(Stored):
    clusters: Annotated[list[int], Field(min_length=1)]  # of each place
    x: list[float]
    y: list[float]
    shapes: list[str]  # each place's polygons, as hexadecimal WKB
    spherical: bool
    crs: str | None
    columns: Annotated[list[str], Field(max_length=2)]
    id: str | None
    ids: list[str | None]
    long_form: LongForm | None


@dataclass(frozen=True)
class Territory:
    clusters: Ints
    points: Floats | None
    shapes: Any
    spherical: bool
    crs: str | None
    columns: list[str]  # those that held x and y
    id: str | None
    ids: list[str | None]
    long_form: LongForm | None

    def label(self, table: Table, matrix: Floats | None, known: Prototypes) -> tuple[Ints, dict[str, Ints], list[str]]:
        """The labels, 0 where neither location nor id tells; the noted rows; and the rules that were used."""
        labels, noted, notes = np.zeros(len(table), np.intp), dict[str, Ints](), []
        if self.points is not None and (places := self._located(table)):
            nearest, outside = self._within(places) if self.shapes is not None else self._nearest(self.points, places)
            if self.shapes is None and matrix is not None:
                nearest = _likest_at_the_spot(self.points, known, nearest, matrix[places.rows], self.clusters)
            if self.shapes is None and len(known) < len(self.points):  # In format 1 the columns tell every place apart.
                named = self._named(table)[places.rows]
                is_at_the_spot = (named >= 0) & (self.points[named] == self.points[nearest]).all(axis=1)
                nearest = np.where(is_at_the_spot, named, nearest)
            labels[places.rows], noted[OUTSIDE] = self.clusters[nearest], places.rows[outside]
            rule = "the nearest known place" if self.shapes is None else "the area that holds them, or the nearest"
            notes += [*places.notes, f"{counted(len(places.rows), 'row')} took the region of {rule}."]
        if not labels.all():
            by_id = np.append(self.clusters, 0)[self._named(table)] * (labels == 0)
            labels += by_id
            if count := int(np.count_nonzero(by_id)):
                notes.append(f"{counted(count, 'row')} took the region of the same {self.id}.")
        return labels, noted, notes

    def _named(self, table: Table) -> Ints:
        """The place that each row's id names, or -1."""
        if not self.id or self.id.casefold() not in {name.casefold() for name in table.by_name}:
            return np.full(len(table), -1)
        codes, levels = table.column(self.id).categories
        places = {name: place for place, name in enumerate(self.ids)}
        return np.array([*(places.get(level, -1) for level in levels), -1])[codes]

    def _located(self, table: Table) -> Places | None:
        if self.columns and set(self.columns) <= table.by_name.keys():
            first, second = self.columns
            return locate(table, lon=first, lat=second) if self.spherical else locate(table, x=first, y=second)
        if not has_location(table):
            return None
        places, crs = locate(table), table.geometry and table.geometry.crs
        if self.spherical and places.columns and not places.spherical and (np.abs(places.points) <= (360, 90)).all():
            return locate(table, lon=places.columns[0], lat=places.columns[1])  # Degrees, headed X and Y.
        if places.spherical != self.spherical or (not self.spherical and crs and self.crs and crs != self.crs):
            expected = "longitude and latitude" if self.spherical else "the plane coordinates of its own map"
            cause = f"The model needs {expected}, and {table.name} has other coordinates."
            raise UmbelError(cause, remedy="Convert them first.")
        return places

    def _nearest(self, points: Floats, places: Places) -> tuple[Ints, Bools]:
        from umbel.methods.spatial.nearest import nearest_places

        nearest, distances = nearest_places(points, places.points, self.spherical)
        spots = np.unique(points[:: 1 + len(points) // _PLACES_FOR_THE_REACH], axis=0)
        # The widest gap between two halves of a sample says how far a place can be and still be among them.
        reach = nearest_places(spots[::2], spots[1::2], self.spherical)[1].max() if len(spots) > 1 else 0.0
        return nearest, distances > 2 * reach

    def _within(self, places: Places) -> tuple[Ints, Bools]:
        import shapely

        index, points = shapely.STRtree(self.shapes), places.points
        turns = (0, 360, -360) if self.spherical else (0,)
        matches = [
            index.query_nearest(shapely.points(points + np.array([turn, 0])), return_distance=True, all_matches=False)
            for turn in turns
        ]
        nearest, distances = np.array([pairs[1] for pairs, _ in matches]), np.array([gaps for _, gaps in matches])
        return nearest[distances.argmin(axis=0), np.arange(len(points))], distances.min(axis=0) > 0

    def stored(self) -> StoredTerritory:
        import shapely

        x, y = ([], []) if self.points is None else self.points.T.tolist()
        shapes = [] if self.shapes is None else shapely.to_wkb(self.shapes, hex=True).tolist()
        fields = {name: getattr(self, name) for name in _KEPT_AS_THEY_ARE}
        return StoredTerritory(clusters=self.clusters.tolist(), x=x, y=y, shapes=shapes, **fields)

    @classmethod
    def restored(cls, stored: StoredTerritory, clusters: int) -> Self:
        import shapely

        count = len(stored.clusters)
        ids = count if stored.id else 0
        lengths_fit = {len(stored.x), len(stored.shapes)} <= {0, count} and len(stored.ids) == ids
        if not lengths_fit or len(stored.x) != len(stored.y) or len(stored.columns) == 1:
            raise ValueError("the parts of the map differ in length")
        if not set(stored.clusters) <= set(range(1, clusters + 1)):
            raise ValueError("a place has no region")
        shapes = shapely.from_wkb(stored.shapes, on_invalid="ignore") if stored.shapes else None
        if shapes is not None and (shapely.is_missing(shapes) | shapely.is_empty(shapes)).any():
            raise ValueError("a shape cannot be read")
        points = np.column_stack([stored.x, stored.y]) if stored.x else None
        fields = {name: getattr(stored, name) for name in _KEPT_AS_THEY_ARE}
        return cls(np.array(stored.clusters), points, shapes, **fields)


def _likest_at_the_spot(points: Floats, known: Prototypes, nearest: Ints, rows: Floats, clusters: Ints) -> Ints:
    """Where known places share a spot but not a region, the columns decide between them."""
    spots = np.unique(points[:, 0] + 1j * points[:, 1], return_inverse=True)[1]
    order = np.argsort(spots, kind="stable")
    starts = np.searchsorted(spots[order], np.arange(spots.max() + 2))
    shared = np.minimum.reduceat(clusters[order], starts[:-1]) < np.maximum.reduceat(clusters[order], starts[:-1])
    nearest = nearest.copy()
    for row in np.flatnonzero(shared[spots[nearest]]):
        spot = spots[nearest[row]]
        there = order[starts[spot] : starts[spot + 1]]
        # Format 1 has a prototype for each place.
        rivals = there if len(known) == len(points) else np.flatnonzero(np.isin(known.clusters, clusters[there]))
        if len(rivals):
            costs = np.square(known.points[rivals] - rows[row]).sum(axis=1)
            likest = rivals[np.argmin(costs + known.offsets[rivals] if len(known.offsets) else costs)]
            nearest[row] = there[np.argmax(clusters[there] == known.clusters[likest])]
    return nearest
