"""Gives a table's rows the shapes of a map, by a key that the two share."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product, starmap

import numpy as np

from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, counted, listing, pick_name, shorten
from umbel.core.hints import Hint
from umbel.lazy.notes import side_notes
from umbel.steps.regions.reading.locations import has_location, locate, row_names
from umbel.tables.keys import keys_of, labels_of, may_be_key
from umbel.tables.table import Column, Geometry, Table

_MOST_LISTED = 60
_CHOOSE = Hint("Name the key with {on} KEY, or {on} TABLE_KEY=MAP_KEY.")


class _Key:
    def __init__(self, column: Column) -> None:
        self.column, self.name, self.keys = column, column.name, keys_of(column)
        self.rows: dict[str, list[int]] = {}
        for row, key in enumerate(self.keys):
            if key is not None:
                self.rows.setdefault(key, []).append(row)

    @cached_property
    def is_serial(self) -> bool:
        """Whole numbers that fill their range match any other such column, whatever they stand for."""
        numbers = self.column.numbers if self.column.is_number else None
        return numbers is not None and bool(np.nanmax(numbers) - np.nanmin(numbers) < 2 * len(self.rows))


@dataclass(frozen=True)
class _Pair:
    ours: _Key
    theirs: _Key

    def __str__(self) -> str:
        return f"{self.ours.name}={self.theirs.name}"

    @cached_property
    def shared(self) -> set[str]:
        return self.ours.rows.keys() & self.theirs.rows.keys()

    @cached_property
    def matches(self) -> dict[int, list[int]]:
        """The map's rows for each row of the table that has any."""
        return {row: self.theirs.rows[key] for key in self.shared for row in self.ours.rows[key]}

    @property
    def is_doubtful(self) -> bool:
        alike = self.ours.name.casefold() == self.theirs.name.casefold()
        return not alike and self.ours.is_serial and self.theirs.is_serial

    @cached_property
    def merit(self) -> float:
        """The keys that match, less a half for each that several shapes have."""
        return sum(1 if len(self.theirs.rows[key]) == 1 else 0.5 for key in self.shared)


def join_map(table: Table, map_table: Table, on: str | None = None) -> Table:
    """The table's rows, in order, each with its shape or None."""
    geometry = _geometry_of(map_table)
    pair, others = (_named_pair(table, map_table, on), []) if on else _best_pairs(table, map_table)
    if not pair.shared:
        ours, theirs = (listing(filter(None, labels_of(key.column)), 3) for key in (pair.ours, pair.theirs))
        raise UmbelError(
            f"No key matches: '{shorten(pair.ours.name)}' of {table.name} has {ours or 'only blanks'}, and"
            f" '{shorten(pair.theirs.name)}' of {map_table.name} has {theirs or 'only blanks'}.",
            remedy=_better_key_hint(pair, table, map_table),
        )
    matches = dict(pair.matches)
    notes = side_notes(map_table)
    why = "" if on else Hint(", the columns that match best ({on} chooses others)")
    notes.append(f"Joined {len(matches):,} of {counted(len(table), 'row')} to {map_table.name} on {pair}" + why + ".")
    for other in others:
        if added := _further_matches(other, matches):
            matches |= added
            notes.append(f"Joined {len(added):,} more on {other}: {listing(row_names(table, np.array(list(added))))}.")
    notes += _unmatched_notes(table, map_table, pair, matches)
    if on and len(matches) < len(table) and (better := _better_key_hint(pair, table, map_table)):
        notes.append(better)
    choices = table.reading.choices | {"map": map_table.name, "joined on": str(pair)}
    reading = replace(table.reading, choices=choices, notes=table.reading.notes + notes)
    return replace(table, reading=reading, geometry=replace(geometry, shapes=_shapes(geometry, matches, len(table))))


def _geometry_of(map_table: Table) -> Geometry:
    """A table of coordinates serves as a map of points."""
    if map_table.geometry is not None:
        return map_table.geometry
    if not has_location(map_table):
        remedy = Hint("{map} takes GeoJSON, a GeoPackage or a shapefile.")
        raise UmbelError(f"{map_table.name} has neither shapes nor coordinates.", remedy=remedy)
    import shapely

    places, shapes = locate(map_table), np.full(len(map_table), None, object)
    shapes[places.rows] = shapely.points(places.points)
    return Geometry(shapes, "EPSG:4326" if places.spherical else None, places.spherical)


def _named_pair(table: Table, map_table: Table, on: str) -> _Pair:
    ours, equals, theirs = (on, "", on) if on in table.by_name else on.partition("=")
    keys = []
    for side, name in ((table, ours), (map_table, theirs if equals else ours)):
        try:
            keys.append(_Key(side.by_name[pick_name(name.strip(), side.by_name, "column")]))
        except UmbelError as error:
            remedy = Hint("{on} takes KEY or TABLE_KEY=MAP_KEY.")
            raise error.restated(f"Cannot join {side.name}. ", remedy=remedy) from None
    return _Pair(*keys)


def _ranked_pairs(table: Table, map_table: Table) -> list[_Pair]:
    """The pairs of columns that match on at least half the keys of one side, the best first."""
    ours, theirs = ([_Key(column) for column in side.columns if may_be_key(column)] for side in (table, map_table))
    # A category such as the continent matches in full, but does not say which shape is meant.
    theirs = [key for key in theirs if len(key.rows) >= len(map_table) / 2]
    fewest, pairs = min(len(table), len(map_table)) / 2, []
    for pair in starmap(_Pair, product(ours, theirs)):
        keys = min(len(pair.ours.rows), len(pair.theirs.rows))
        if len(pair.shared) >= max(keys, fewest) / 2 and not _may_be_chance(pair):
            pairs.append(pair)
    return sorted(pairs, key=lambda pair: (pair.is_doubtful, -pair.merit))


def _may_be_chance(pair: _Pair) -> bool:
    """Any column of small counts falls within a map's serial numbers."""
    if pair.ours.name.casefold() == pair.theirs.name.casefold():
        return False
    repeats = len(pair.ours.rows) < 0.95 * len(pair.ours.keys)
    return pair.theirs.is_serial and (not pair.ours.is_serial or (repeats and pair.shared != pair.theirs.rows.keys()))


def _best_pairs(table: Table, map_table: Table) -> tuple[_Pair, list[_Pair]]:
    """The best pair, and the others that pair the same rows with the same shapes."""
    pairs = _ranked_pairs(table, map_table)
    if not pairs:
        raise UmbelError(f"No column of {table.name} matches a column of {map_table.name}.", remedy=_CHOOSE)
    best = pairs[0]
    if best.is_doubtful:
        cause = f"Only serial numbers match between {table.name} and {map_table.name} ({best})."
        raise UmbelError(cause, remedy=_CHOOSE)
    agreeing = []
    for other in pairs[1:]:
        both = best.matches.keys() & other.matches.keys()
        same = sum(bool(set(best.matches[row]) & set(other.matches[row])) for row in both)
        if both and same >= 0.98 * len(both):
            agreeing.append(other)
        elif not other.is_doubtful and other.merit >= 0.9 * best.merit and same < 0.9 * len(both):
            raise UmbelError(f"Both {best} and {other} match, but they give the rows different shapes.", remedy=_CHOOSE)
    # Merging shapes, such as a disputed territory with its claimant, is not done where another key avoids it.
    close = [pair for pair in (best, *agreeing) if pair.merit >= 0.9 * best.merit]
    chosen = next((pair for pair in close if pair.merit == len(pair.shared)), best)
    return chosen, [pair for pair in (best, *agreeing) if pair is not chosen]


def _further_matches(pair: _Pair, matches: dict[int, list[int]]) -> dict[int, list[int]]:
    """Rows and shapes that are both still free. Maps often lack a few codes, or have their own for them."""
    taken = {shape for shapes in matches.values() for shape in shapes}
    free = {row: shapes for row, shapes in sorted(pair.matches.items()) if row not in matches}
    return {row: shapes for row, shapes in free.items() if len(shapes) == 1 and shapes[0] not in taken}


def _better_key_hint(pair: _Pair, table: Table, map_table: Table) -> str:
    try:
        best, others = _best_pairs(table, map_table)
    except UmbelError:
        return ""
    matches = dict(best.matches)
    for other in others:
        matches |= _further_matches(other, matches)
    if len(matches) <= len(pair.matches):
        return ""
    if len(matches) > len(best.matches):
        return Hint("Without {on}, {} and other columns would match {}.", best, counted(len(matches), "row"))
    return Hint("{on} {} would match {}.", best, counted(len(matches), "row"))


def _unmatched_notes(table: Table, map_table: Table, pair: _Pair, matches: dict[int, list[int]]) -> list[str]:
    notes, uses = [], Counter(shape for shapes in matches.values() for shape in shapes)
    if len(rows := np.setdiff1d(np.arange(len(table)), list(matches))):
        notes.append(f"No shape for {counted(len(rows), 'row')}: {_list_rows(table, rows, pair.ours)}.")
    if len(rows := np.setdiff1d(np.arange(len(map_table)), list(uses))):
        named = _list_rows(map_table, rows, pair.theirs)
        notes.append(f"No row for {counted(len(rows), 'shape')} of the map: {named}.")
    for key, side, outcome in (
        (pair.ours, table, "whose rows share one shape"),
        (pair.theirs, map_table, "whose shapes were merged into one"),
    ):
        if firsts := sorted(key.rows[shared][0] for shared in pair.shared if len(key.rows[shared]) > 1):
            named = listing(row_names(side, np.array(firsts), key.column))
            notes.append(f"{side.name} repeats {counted(len(firsts), 'key')}, {outcome}: {named}.")
    return notes


def _list_rows(table: Table, rows: Ints, key: _Key) -> str:
    both = zip(row_names(table, rows, key.column), row_names(table, rows), strict=True)
    return listing((label if label == name else f"{label} ({name})" for label, name in both), _MOST_LISTED)


def _shapes(geometry: Geometry, matches: dict[int, list[int]], size: int) -> np.ndarray:
    import shapely

    shapes, merged = np.full(size, None, object), {}
    for row, parts in matches.items():
        if parts[0] not in merged:
            present = [shape for shape in geometry.shapes[parts] if shape is not None]
            merged[parts[0]] = shapely.union_all(present) if len(present) > 1 else next(iter(present), None)
        shapes[row] = merged[parts[0]]
    return shapes
