"""Polygons are neighbours when they touch (queen), or when they share a stretch of border (rook)."""

import numpy as np
import shapely

from umbel.core.arrays import Bools, Ints
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.methods.spatial.graphs import Graph, graph_of
from umbel.methods.spatial.shapes import Shapes, shifted, typical_size


def default_tolerance(shapes: Shapes) -> float:
    """Wide enough for rounding, and far narrower than any real gap: a millionth of a typical shape."""
    size = typical_size(shapes)
    return max(1e-6 * size, min(1e-8, 1e-3 * size))


def border_graph(shapes: Shapes, kind: str, spherical: bool, tolerance: float | None = None) -> Graph:
    """A gap up to `tolerance`, in the shapes' own units, counts as closed. Shapes that overlap are neighbours."""
    if kind not in ("queen", "rook"):
        raise UmbelError(f"Borders are 'queen' or 'rook', not '{kind}'.")
    if tolerance is not None and not 0 <= tolerance < np.inf:
        raise UmbelError(Hint("{tolerance} takes a distance of 0 or more, in the map's own units."))
    shapes = np.asarray(shapes, object)
    size, row_of = len(shapes), np.arange(len(shapes))
    if size < 2:
        return graph_of(row_of, row_of, size)
    tolerance = default_tolerance(shapes) if tolerance is None else tolerance
    if spherical:  # Shapes at the map's east end are also laid against its west end.
        bounds = shapely.bounds(shapes)
        eastern = np.flatnonzero(bounds[:, 2] - 360 >= bounds[:, 0].min() - tolerance)
        shapes, row_of = np.append(shapes, shifted(shapes[eastern], -360)), np.append(row_of, eastern)
    first, second = _touching(shapes, tolerance)
    if kind == "rook":
        # Bounding boxes that meet only at a corner settle half the pairs of a grid.
        bounds = shapely.bounds(shapes)
        overlap = np.minimum(bounds[first, 2:], bounds[second, 2:]) - np.maximum(bounds[first, :2], bounds[second, :2])
        possible = overlap.max(axis=1, initial=0) > tolerance
        first, second = first[possible], second[possible]
        shared = _share_a_stretch(shapes[first], shapes[second], tolerance)
        first, second = first[shared], second[shared]
    return graph_of(row_of[first], row_of[second], size)


def _touching(shapes: Shapes, tolerance: float) -> tuple[Ints, Ints]:
    boxes = shapely.box(*(shapely.bounds(shapes) + tolerance * np.array([-1, -1, 1, 1])).T)
    first, second = shapely.STRtree(shapes).query(boxes)
    # The more detailed shape of a pair is the one that gains from an index of its segments.
    detail = np.argsort(np.argsort(shapely.get_num_coordinates(shapes), kind="stable"))
    once = detail[first] > detail[second]
    first, second = first[once], second[once]
    unprepared = shapes[~shapely.is_prepared(shapes)]
    shapely.prepare(unprepared)
    near = shapely.intersects(shapes[first], shapes[second])
    near[~near] = shapely.dwithin(shapes[first[~near]], shapes[second[~near]], tolerance)
    shapely.destroy_prepared(unprepared)
    return first[near], second[near]


def _share_a_stretch(first: Shapes, second: Shapes, tolerance: float) -> Bools:
    """A stretch no longer than the gaps that are closed is still a corner."""
    common = shapely.intersection(first, second)
    # An overlap's outline runs along it and back.
    shared = shapely.length(common) / np.where(shapely.area(common) > 0, 4, 1) > 2 * tolerance
    if tolerance and not shared.all():
        border, other = first[~shared], second[~shared]
        border, other = _border_near(border, other, tolerance), _border_near(other, border, tolerance)
        reach = tolerance * (1 + 1e-6)  # Snapping leaves out a gap of exactly its tolerance.
        border = shapely.snap(border, other, reach)
        shared[~shared] = (
            shapely.length(shapely.intersection(border, shapely.snap(other, border, reach))) > 2 * tolerance
        )
    return np.asarray(shared)


def _border_near(shapes: Shapes, others: Shapes, tolerance: float) -> Shapes:
    """Snapping takes time in proportion to the product of two lines' sizes, so they are cut short first."""
    boxes = shapely.box(*(shapely.bounds(others) + 4 * tolerance * np.array([-1, -1, 1, 1])).T)
    return np.asarray(shapely.intersection(shapely.boundary(shapes), boxes))
