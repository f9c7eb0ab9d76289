"""Where each row is: from a map's shapes or from two columns, on the sphere or on the plane."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.methods.spatial.sphere import longitude_span
from umbel.tables.geometry import crs_name
from umbel.tables.keys import labels_of, name_column
from umbel.tables.table import Column, Geometry, Table

_WORDS = {
    **dict.fromkeys(("lon", "lng", "long", "longitude"), "lon"),
    **dict.fromkeys(("lat", "latitude"), "lat"),
    **dict.fromkeys(("x", "easting", "eastings"), "x"),
    **dict.fromkeys(("y", "northing", "northings"), "y"),
}
# Run together with another word, as in decimallatitude, INTPTLAT or xcoord.
_JOINED = re.compile(r"(.*)(longitude|latitude|easting|northing)(.*)|(.+)(long|lon|lng|lat)()|()(x|y|lat|lon)(coord.*)")
_OF_PLACE = {"point", "centroid", "center", "centre", "coord", "pos", "utm"}
_SLACK = 1e-6  # Maps of the world overshoot their edges by rounding.
_HOW_TO_NAME = Hint("Name them with {lat} and {lon}, or {x} and {y}")


@dataclass(frozen=True)
class Places:
    rows: Ints  # the table's rows that have a location
    points: Floats  # x and y, or longitude and latitude, for each of those; for a polygon, a point inside it
    shapes: Any  # an object array of their polygons, or None for points
    spherical: bool
    columns: tuple[str, ...]  # the columns that gave the points: x or longitude first
    how: str
    notes: list[str]


def has_location(table: Table) -> bool:
    return _has_shapes(table) or bool(_coordinate_pairs(table))


def locate(
    table: Table, lat: str | None = None, lon: str | None = None, x: str | None = None, y: str | None = None
) -> Places:
    if (lat is None) != (lon is None) or (x is None) != (y is None) or (lat is not None and x is not None):
        raise UmbelError(Hint("Give both {lat} and {lon}, or both {x} and {y}."))
    drawn = _from_shapes(table, table.geometry) if table.geometry and _has_shapes(table) else None
    if lat is not None and lon is not None:
        places = _from_columns(table, table.column(lon), table.column(lat), spherical=True)
    elif x is not None and y is not None:
        places = _from_columns(table, table.column(x), table.column(y), spherical=False)
    else:
        places = drawn or _from_columns(table, *_only_pair(table))
    if drawn and drawn is not places and drawn.shapes is not None:
        places = _with_shapes(places, drawn)
    if len(places.rows) < len(table):
        absent = np.setdiff1d(np.arange(len(table)), places.rows)
        named = listing(row_names(table, absent), 6)
        places.notes.append(f"No location for {counted(len(absent), 'row')}: {named}.")
    return _in_one_stretch(places) if places.spherical else places


def row_names(table: Table, rows: Ints, id: Column | None = None) -> list[str]:
    """Rows as a reader knows them: by id, by a column of names, or else by where they stand in the file."""
    column = id or name_column(table.columns)
    if column is None:
        return [table.place(row) for row in rows.tolist()]
    labels = labels_of(replace(column, values=column.values.take(rows), cells=column.cells.take(rows)))
    return [label or table.place(row) for label, row in zip(labels, rows.tolist(), strict=True)]


def _has_shapes(table: Table) -> bool:
    return table.geometry is not None and any(shape is not None for shape in table.geometry.shapes)


def _axis_of(name: str) -> tuple[str, tuple[str, ...]] | None:
    """The axis that a column's name speaks of, and the name's other words, which its partner must share."""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).lower())
    named = [index for index, word in enumerate(words) if word in _WORDS]
    if named:
        index = min(named, key=lambda index: len(words[index]) == 1)
        rest = [word for word in words if word not in _WORDS and word not in ("n", "s", "e", "w")]
        return _WORDS[words[index]], tuple(rest)
    for index, word in enumerate(words):
        if match := _JOINED.fullmatch(word):
            before, axis, after = (group for group in match.groups() if group is not None)
            return _WORDS[axis], tuple(filter(None, (*words[:index], before, after, *words[index + 1 :])))
    return None


def _coordinate_pairs(table: Table) -> list[tuple[Column, Column, bool]]:
    """The likeliest pairs: degrees before x and y, and plain names before those with other words."""
    axes: dict[tuple[str, tuple[str, ...]], list[Column]] = {}
    for column in table.columns:
        if axis := _axis_of(column.name):
            axes.setdefault(axis, []).append(column)
    ranked: dict[tuple[bool, bool, bool], list[tuple[Column, Column, bool]]] = {}
    for (axis_name, rest), columns in axes.items():
        partners = axes.get(({"lon": "lat", "x": "y"}.get(axis_name, ""), rest), [])
        for first, second in ((first, second) for first in columns for second in partners):
            is_text = not (first.is_number and second.is_number)
            if is_text and axis_name == "x" and rest:  # pandas gives _x and _y to any two columns of one name.
                continue
            rank = (is_text, axis_name == "x", bool(rest))
            ranked.setdefault(rank, []).append((first, second, axis_name == "lon"))
    return ranked[min(ranked)] if ranked else []


def _only_pair(table: Table) -> tuple[Column, Column, bool]:
    pairs = _coordinate_pairs(table)
    if len(pairs) > 1:
        named = listing((f"{first.name} and {second.name}" for first, second, _ in pairs), 4)
        raise UmbelError(f"There are several pairs of coordinates in {table.name}: {named}. " + _HOW_TO_NAME + ".")
    if not pairs:
        shapes = "Every shape of the map is blank, and there" if table.geometry else "There"
        remedy = _HOW_TO_NAME + Hint("; or give a map with {map}, or a file of neighbours with {neighbours}.")
        raise UmbelError(f"{shapes} are no coordinates in {table.name}.", remedy=remedy)
    return pairs[0]


def _numbers(column: Column) -> Floats:
    if column.values.null_count == len(column.values):
        raise UmbelError(f"The coordinate '{shorten(column.name)}' is blank in every row.")
    if column.doubt:
        raise UmbelError(column.doubt)
    if not column.is_number:
        example = shorten(str(column.values.drop_null()[0].as_py()), 30)
        cause = column.remark or f"It holds values such as '{example}', and needs decimal numbers."
        raise UmbelError(f"Cannot use column '{shorten(column.name)}' as a coordinate.", remedy=cause)
    return column.numbers


def _from_columns(table: Table, first: Column, second: Column, spherical: bool) -> Places:
    if first is second:
        raise UmbelError(f"Both coordinates are the column '{shorten(first.name)}'.", remedy="Name two columns.")
    points = np.column_stack([_numbers(first), _numbers(second)])
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    if not len(rows):
        raise UmbelError(f"No row has both '{shorten(first.name)}' and '{shorten(second.name)}'.")
    points, notes = points[rows], []
    if spherical and (outside := _out_of_range(points)).any():
        # A few stray latitudes are mistakes in those rows, and no reason to turn the map on its side.
        if outside.mean() < 0.2 or _out_of_range(points[:, ::-1]).any():
            raise _range_error(table, rows[outside], points[outside], first, second)
        lat, lon = shorten(second.name), shorten(first.name)
        notes.append(f"'{lat}' goes beyond 90 degrees and '{lon}' does not, so the two were taken to be swapped.")
        points, first, second = points[:, ::-1].copy(), second, first
    if spherical:
        how = f"Longitude is '{first.name}' and latitude is '{second.name}', on the sphere."
        notes += _placeholder_note(points)
    else:
        how = f"'{first.name}' and '{second.name}' are x and y on a plane."
    return Places(rows, points, None, spherical, (first.name, second.name), how, notes)


def _out_of_range(points: Floats) -> Bools:
    return np.asarray((np.abs(points[:, 1]) > 90 + _SLACK) | (np.abs(points[:, 0]) > 360 + _SLACK))


def _range_error(table: Table, rows: Ints, points: Floats, lon: Column, lat: Column) -> UmbelError:
    if abs(points[0, 1]) > 90 + _SLACK:
        cause = f"'{shorten(lat.name)}' is {points[0, 1]:.10g}, but a latitude lies between -90 and 90"
    else:
        cause = f"'{shorten(lon.name)}' is {points[0, 0]:.10g}, but a longitude lies between -180 and 180, or 0 and 360"
    others = f" ({counted(len(rows) - 1, 'other row')} too)" if len(rows) > 1 else ""
    if not _out_of_range(points[:, ::-1]).any():
        remedy = Hint("Latitude and longitude may be swapped there; if they are throughout, swap {lat} and {lon}.")
    elif len(rows) > len(table) / 2:
        remedy = Hint("For projected coordinates, use {x} and {y}.")
    else:
        remedy = Hint("Correct it or, if it means a blank, name it with {missing}.")
    return UmbelError(f"In {table.place(int(rows[0]))}, {cause}{others}.", remedy=remedy)


def _placeholder_note(points: Floats) -> list[str]:
    """Geocoders write 0, 0 for an address that they cannot find."""
    zero = ~points.any(axis=1)
    others = points[~zero]
    if not zero.any() or len(others) < 10 or np.abs(others).max(axis=1).min() < np.ptp(others, axis=0).max() / 2:
        return []
    return [f"0, 0 is far from the other places and may mean a blank, but was used for {counted(zero.sum(), 'row')}."]


def _from_shapes(table: Table, geometry: Geometry) -> Places:
    import shapely

    from umbel.methods.spatial.shapes import is_polygon

    rows, notes = np.flatnonzero(~shapely.is_missing(geometry.shapes)), []
    areas = is_polygon(geometry.shapes[rows])
    if areas.any() and not areas.all():
        outcome = "are left out" if areas.mean() >= 0.5 else "make this a map of points"
        others = counted((~areas).sum(), "row")
        notes.append(f"The map mixes polygons with points or lines ({others}), which {outcome}.")
        rows = rows[areas] if areas.mean() >= 0.5 else rows
    shapes = geometry.shapes[rows]
    spherical, how, shapes = _surface(table, geometry, rows, shapes, notes)
    points = shapely.get_coordinates(shapely.point_on_surface(_largest_parts(shapes)))
    return Places(rows, points, shapes if is_polygon(shapes).all() else None, spherical, (), how, notes)


def _surface(table: Table, geometry: Geometry, rows: Ints, shapes: Any, notes: list[str]) -> tuple[bool, str, Any]:
    """Whether the shapes are on the sphere, a sentence that says why, and the shapes with longitude first."""
    import shapely

    name = crs_name(geometry.crs) if geometry.crs else None
    if geometry.geographic is False:
        return False, f"The map is projected ({name or 'no CRS'}), so its coordinates are on a plane.", shapes
    corners = shapely.bounds(shapes).reshape(-1, 2)
    outside = _out_of_range(corners).reshape(-1, 2).any(axis=1)
    if geometry.geographic is None:
        unknown = f"The map's CRS ({name}) is of an unknown kind" if name else "The map has no CRS"
        if outside.any():
            return False, f"{unknown}. Its coordinates do not fit degrees, so they were taken to be on a plane.", shapes
        return True, f"{unknown}. Its coordinates fit degrees, so they were taken as longitude and latitude.", shapes
    if outside.any():
        if outside.mean() >= 0.2 and not _out_of_range(corners[:, ::-1]).any() and np.abs(corners).max() <= 180:
            notes.append("The map's latitudes go beyond 90 degrees, so its coordinates were taken to be swapped.")
            shapes = shapely.transform(shapes, lambda points: points[:, ::-1])
        elif outside.mean() >= 0.2:
            notes.append(f"The map should be in degrees ({name}), but its coordinates do not fit them.")
            return False, "The map's coordinates do not fit degrees, so they were taken to be on a plane.", shapes
        else:
            named = listing(row_names(table, rows[outside]), 6)
            cause = f"The map is in degrees ({name}), but these shapes go beyond 90 of latitude or 360 of longitude"
            raise UmbelError(f"{cause}: {named}.", remedy="Correct them; their coordinates may be swapped.")
    return True, f"The map is in longitude and latitude{f' ({name})' if name else ''}, on the sphere.", shapes


def _largest_parts(shapes: Any) -> Any:
    """A country's point belongs on its mainland."""
    import shapely

    parts, shape_of = shapely.get_parts(shapes, return_index=True)
    order = np.lexsort((shapely.is_empty(parts), -shapely.area(parts), shape_of))
    return parts[order[np.unique(shape_of[order], return_index=True)[1]]]


def _with_shapes(places: Places, drawn: Places) -> Places:
    """Named columns give the points, and the map keeps its polygons."""
    import shapely

    rows, ours, theirs = np.intersect1d(places.rows, drawn.rows, return_indices=True)
    if not len(rows):
        raise UmbelError("No row has both coordinates and a shape.")
    points, shapes = places.points[ours], drawn.shapes[theirs]
    if places.spherical and drawn.spherical:
        points[:, 0] -= 360 * np.round((points[:, 0] - drawn.points[theirs, 0]) / 360)
    west, south, east, north = shapely.total_bounds(shapes)
    reach = max(east - west, north - south) / 2
    inside = (np.abs(points - [(west + east) / 2, (south + north) / 2]) <= 1.5 * reach).all(axis=1)
    if inside.mean() < 0.5:
        cause = "'{}' and '{}' lie off the map's shapes: they are swapped, or in another CRS."
        remedy = "Without those options, the shapes give the locations."
        raise UmbelError(cause.format(*map(shorten, places.columns)), remedy=remedy)
    return replace(places, rows=rows, points=points, shapes=shapes, notes=drawn.notes + places.notes)


def _in_one_stretch(places: Places) -> Places:
    """Longitudes that keep an area in one piece on the page: 0 to 360 for Fiji, and -180 to 180 for England."""
    longitudes = places.points[:, 0]
    if places.shapes is not None:
        import shapely

        longitudes = shapely.bounds(shapely.get_parts(places.shapes))[:, ::2].ravel()
    west, width = longitude_span(longitudes)
    if width > 180 or np.ptp(longitudes) <= width + _SLACK:
        return places
    middle = (west - 360 if west > 180 else west) + width / 2
    points = places.points.copy()
    points[:, 0] -= 360 * np.round((points[:, 0] - middle) / 360)
    if places.shapes is None:
        return replace(places, points=points)
    from umbel.methods.spatial.antimeridian import gathered

    shapes = gathered(places.shapes, middle)
    return places if shapes is None else replace(places, points=points, shapes=shapes)


def coordinate_columns(table: Table) -> list[str]:
    """Every pair of columns that is named as coordinates, whether or not it gives the places."""
    axes = {column.name: axis for column in table.columns if column.is_number and (axis := _axis_of(column.name))}
    partners = {"lon": "lat", "lat": "lon", "x": "y", "y": "x"}
    paired = [name for name, (axis, rest) in axes.items() if (partners[axis], rest) in axes.values()]
    # pandas gives _x and _y to any two columns of one name.
    return [name for name in paired if not name.endswith(("_x", "_y")) or set(axes[name][1]) & _OF_PLACE]
