"""Polygons at 180 degrees of longitude."""

import numpy as np
import shapely

from umbel.core.arrays import Floats
from umbel.methods.spatial.shapes import Shapes, polygons_only, shifted

# An edge this long in longitude was meant to go the short way round. Shorter ones, and those from one end of the map
# to the other, are straight as written.
_LONGEST_EDGE = 270


def cut_at_antimeridian(shapes: Shapes) -> tuple[Shapes, int]:
    """Split the polygons that have an edge such as 179 to -179, and count them. They need not be valid."""
    shapes, count = shapes.copy(), 0
    bounds = shapely.bounds(shapes)
    for row in np.flatnonzero((bounds[:, 2] - bounds[:, 0] > _LONGEST_EDGE) & (bounds[:, 2] <= 180)):
        parts = shapely.get_parts(shapes[row])
        crossing = np.array([_crosses(shapely.get_coordinates(part.exterior)) for part in parts])
        if crossing.any():
            whole = polygons_only(shapely.transform(parts[crossing], lambda at: at + (at[:, :1] < 0) * [360, 0]))
            west, east = (shapely.intersection(whole, shapely.box(x, -90, x + 180, 90)) for x in (0, 180))
            pieces = np.concatenate([parts[~crossing], west, shifted(east, -360)])
            shapes[row] = shapely.union_all(polygons_only(pieces))
            count += 1
    return shapes, count


def _crosses(ring: Floats) -> bool:
    steps = np.diff(ring[:, 0])
    jumps = steps[np.abs(steps) > _LONGEST_EDGE]
    # A ring that jumps only once goes round a pole.
    return bool((np.abs(jumps) < 360 - 1e-6).any() and np.sign(jumps).sum() == 0)


def gathered(shapes: Shapes, middle: float) -> Shapes | None:
    """Each part moved by whole turns to lie around a longitude, or None if a part is too wide for that."""
    parts, shape_of = shapely.get_parts(shapes, return_index=True)
    bounds = shapely.bounds(parts)
    if (bounds[:, 2] - bounds[:, 0] > 180).any():
        return None
    turns = np.round((bounds[:, 0] - middle) / 360)
    shapes = shapes.copy()
    for row in np.unique(shape_of[turns != 0]):
        own = range(*np.searchsorted(shape_of, [row, row + 1]))
        shapes[row] = shapely.union_all([shifted(parts[part : part + 1], -360 * turns[part])[0] for part in own])
    return shapes
