"""Small operations on arrays of shapely geometries."""

from typing import Any, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray

from umbel.core.arrays import Bools

Shapes: TypeAlias = NDArray[Any]

_POLYGONAL = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)


def is_polygon(shapes: Shapes) -> Bools:
    return np.isin(shapely.get_type_id(shapes), _POLYGONAL)


def polygons_only(shapes: Shapes) -> Shapes:
    """Valid polygons, without the lines and points that a repair or a cut leaves. A shape with no area is empty."""
    shapes = shapes.copy()
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    for row in np.flatnonzero(~is_polygon(shapes)):
        parts = shapely.get_parts(shapely.get_parts(shapes[row]))
        parts = parts[is_polygon(parts)]
        shapes[row] = shapely.union_all(parts) if len(parts) else shapely.Polygon()
    return shapes


def shifted(shapes: Shapes, east: float) -> Shapes:
    return np.asarray(shapely.transform(shapes, lambda points: points + np.array([east, 0])))


def typical_size(shapes: Shapes) -> float:
    """The median of the shapes' longer sides."""
    bounds = shapely.bounds(shapes)
    return float(np.median((bounds[:, 2:] - bounds[:, :2]).max(axis=1)))
