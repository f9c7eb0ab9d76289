"""Takes in the shapes of a map: flat, valid, and None for a row that has none."""

import numpy as np

from umbel.core.arrays import Ints
from umbel.core.errors import counted, listing
from umbel.tables.table import Geometry, Reading


def checked_geometry(shapes: np.ndarray, crs: str | None, geographic: bool | None, reading: Reading) -> Geometry:
    """Repairs are noted in `reading`."""
    import shapely

    from umbel.methods.spatial.antimeridian import cut_at_antimeridian
    from umbel.methods.spatial.shapes import is_polygon, polygons_only

    shapes = np.array(shapely.force_2d(shapes), object)
    shapes[shapely.is_empty(shapes)] = None
    points, shape_of_point = shapely.get_coordinates(shapes, return_index=True)
    unusable = np.unique(shape_of_point[~np.isfinite(points).all(axis=1)])
    shapes[unusable] = None
    if geographic and np.abs(points[:, 1]).max(initial=0, where=np.isfinite(points[:, 1])) < 90.001:
        polygons = is_polygon(shapes)
        shapes[polygons], count = cut_at_antimeridian(shapes[polygons])
        if count:
            reading.notes.append(f"Cut {counted(count, 'shape')} in two at 180 degrees of longitude.")
    areas = shapely.get_dimensions(shapes) == 2
    invalid = np.flatnonzero(areas & ~shapely.is_valid(shapes))
    reasons = [reason.split("[")[0].lower() for reason in shapely.is_valid_reason(shapes[invalid])]
    shapes[areas] = polygons_only(shapes[areas])
    collapsed = shapely.is_empty(shapes)
    shapes[collapsed] = None
    if repaired := [f"row {row + 1} ({why})" for row, why in zip(invalid, reasons, strict=True) if not collapsed[row]]:
        reading.notes.append(f"Repaired {counted(len(repaired), 'invalid shape')}: {listing(repaired, 6)}.")
    note_unusable(np.union1d(unusable, np.flatnonzero(collapsed)), "with no area or with blank coordinates", reading)
    if crs:
        reading.choices["crs"] = crs_name(crs)
    return Geometry(shapes, crs, geographic)


def note_unusable(rows: Ints, why: str, reading: Reading) -> None:
    if len(rows):
        named = listing((f"row {row + 1}" for row in rows), 6)
        reading.notes.append(f"Left out {counted(len(rows), 'shape')} {why}: {named}.")


def crs_name(crs: str) -> str:
    """A code as it is, or the name with which a full definition starts."""
    return crs.split('"')[1] if '["' in crs else crs
