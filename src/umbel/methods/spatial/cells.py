"""Voronoi cells as polygons, for drawing."""

import numpy as np
import shapely

from umbel.core.arrays import Floats, Ints
from umbel.methods.spatial.diagram import (
    Diagram,
    chart_diagram,
    chart_of,
    globe_diagrams,
    ring_angles,
    ring_axis,
    stand_ins,
)
from umbel.methods.spatial.shapes import Shapes, polygons_only, shifted
from umbel.methods.spatial.sites import distinct_sites
from umbel.methods.spatial.sphere import degrees_of, frame_at, longitude_span, normalised, unit_vectors

_PADDING = 0.03
_LONGEST_STEP = 1.0  # in degrees of longitude or latitude
_BESIDE_THE_POLE = np.array([3.1e-9, 1.7e-9])


def cells_of(points: Floats, spherical: bool) -> Shapes:
    if not len(points):
        return np.empty(0, object)
    sites, site_of = distinct_sites(points, spherical)
    frame = _frame(points, spherical)
    if len(sites) == 1:
        return np.full(len(points), frame, object)
    chart = chart_of(sites, spherical)
    if chart and not spherical:
        diagrams = [chart_diagram(chart)]
        cell_of, corners = _corners_by_site(diagrams)
        corners = corners[:, :2] / corners[:, 2:] * chart.scale + chart.origin
        kept, numbers = np.unique(cell_of, return_inverse=True)
        cells = shapely.convex_hull(shapely.linestrings(corners, indices=numbers))
        return _cut(cells, frame)[np.searchsorted(kept, stand_ins(diagrams, chart.sites)[site_of])]
    vectors = unit_vectors(sites)
    if not chart and (axis := ring_axis(vectors)) is not None:
        rings = _closed(*_wedges(vectors, axis))
    else:
        diagrams = [chart_diagram(chart)] if chart else globe_diagrams(vectors)
        cell_of, corners = _corners_by_site(diagrams)
        kept, numbers = np.unique(cell_of, return_inverse=True)
        corners = chart.on_sphere(corners) if chart else corners
        rings = _closed(numbers, _anticlockwise(numbers, corners, vectors[kept]))
        site_of = np.searchsorted(kept, stand_ins(diagrams, vectors)[site_of])
    return _wrapped(_unrolled(*_densified(*rings)), frame)[site_of]


def _frame(points: Floats, spherical: bool) -> shapely.Geometry:
    low, high = points.min(axis=0), points.max(axis=0)
    if not spherical:
        padding = _PADDING * (high - low).max() or max(1.0, 1e-6 * np.abs(high).max())
        return shapely.box(*(low - padding), *(high + padding))
    start, width = longitude_span(points[:, 0])
    padding = _PADDING * max(width, high[1] - low[1]) or 1.0
    edge = -180.0 if high[0] <= 180 and low[0] >= -180 else 0.0 if low[0] >= 0 and high[0] <= 360 else low[0]
    south, north = max(low[1] - padding, -90), min(high[1] + padding, 90)
    whole = shapely.box(max(low[0] - padding, edge), south, min(high[0] + padding, edge + 360), north)
    if width > 180 or high[0] - low[0] <= width + 1e-9:
        return whole
    # A small area that straddles the map's edge takes up both ends of it, and nothing between.
    ends = [shapely.box(start - padding + turn, south, start + width + padding + turn, north) for turn in (-360, 0)]
    return whole.intersection(shapely.union_all(ends))


def _corners_by_site(diagrams: list[Diagram]) -> tuple[Ints, Floats]:
    cell_of, corners = [], []
    for diagram in diagrams:
        triangle, side = np.nonzero(diagram.holds[diagram.triangles])
        cell_of.append(diagram.triangles[triangle, side])
        corners.append(diagram.corners[triangle])
    order = np.argsort(np.concatenate(cell_of), kind="stable")
    return np.concatenate(cell_of)[order], np.vstack(corners)[order]


def _wedges(vectors: Floats, axis: Floats) -> tuple[Ints, Floats]:
    angles = ring_angles(vectors, axis)
    order = np.argsort(angles)
    halfway = angles[order] + np.diff(angles[order], append=angles.min() + 2 * np.pi) / 2
    sides = np.column_stack([np.cos(halfway), np.sin(halfway)]) @ frame_at(axis)[:2]
    ends = np.broadcast_to(axis, sides.shape)
    corners = np.stack([sides, ends, np.roll(sides, 1, axis=0), -ends], axis=1)[np.argsort(order)]
    return np.repeat(np.arange(len(order)), 4), corners.reshape(-1, 3)


def _anticlockwise(cell_of: Ints, corners: Floats, sites: Floats) -> Floats:
    lon = np.arctan2(sites[:, 1], sites[:, 0])
    east = np.column_stack([-np.sin(lon), np.cos(lon), np.zeros(len(lon))])
    offsets = corners - sites[cell_of]
    angles = np.arctan2((offsets * np.cross(sites, east)[cell_of]).sum(axis=1), (offsets * east[cell_of]).sum(axis=1))
    return corners[np.lexsort((angles, cell_of))]


def _closed(cell_of: Ints, corners: Floats) -> tuple[Ints, Floats]:
    """Each cell's first corner again at its end."""
    sizes = np.bincount(cell_of)
    order = np.insert(np.arange(len(cell_of)), np.cumsum(sizes), np.cumsum(sizes) - sizes)
    return cell_of[order], corners[order]


def _densified(cell_of: Ints, corners: Floats) -> tuple[Ints, Floats]:
    """Halve the arcs until each is nearly straight in longitude and latitude, which takes longest beside a pole."""
    for _ in range(48):
        at_pole = np.hypot(corners[:, 0], corners[:, 1]) < 1e-12  # Such a corner has no longitude.
        corners[at_pole, :2] = _BESIDE_THE_POLE * corners[at_pole, 2:]
        points = degrees_of(corners)
        steps = np.abs((np.diff(points, axis=0) + 180) % 360 - 180).max(axis=1)
        long = np.flatnonzero((steps > _LONGEST_STEP) & (cell_of[1:] == cell_of[:-1]))
        if not len(long):
            break
        corners = np.insert(corners, long + 1, normalised(corners[long] + corners[long + 1]), axis=0)
        cell_of = np.insert(cell_of, long + 1, cell_of[long])
    return cell_of, degrees_of(corners)


def _unrolled(cell_of: Ints, points: Floats) -> Shapes:
    """Polygons whose longitudes run on past 180. A ring that goes round a pole is closed along the map's edge."""
    sizes = np.bincount(cell_of)
    ends = np.cumsum(sizes)
    starts = ends - sizes
    turns = np.cumsum(-np.round(np.diff(points[:, 0], prepend=points[0, 0]) / 360))
    turns -= turns[starts][cell_of]
    points[:, 0] += 360 * turns
    cells = shapely.polygons(shapely.linearrings(points, indices=cell_of))
    for cell in np.flatnonzero(turns[ends - 1]):
        ring, pole = points[starts[cell] : ends[cell]], 90 * turns[ends[cell] - 1]
        # Several laps leave no seam inside the map.
        laps = np.vstack([ring[:-1] + np.array([4 * pole * lap, 0]) for lap in range(-2, 3)])
        cells[cell] = shapely.Polygon([*laps, (laps[-1, 0], pole), (laps[0, 0], pole)])
    return polygons_only(cells)


def _wrapped(cells: Shapes, frame: shapely.Geometry) -> Shapes:
    west, _, east, _ = frame.bounds
    bounds = shapely.bounds(cells)
    polar = bounds[:, 2] - bounds[:, 0] > 720
    result = np.full(len(cells), shapely.Polygon(), object)
    for turn in (0, -360, 360, 720):
        seen = np.flatnonzero((bounds[:, 0] + turn < east) & (bounds[:, 2] + turn > west) & ~(polar & (turn != 0)))
        parts = _cut(shifted(cells[seen], turn), frame)
        again = ~shapely.is_empty(result[seen])
        parts[again] = shapely.union(result[seen][again], parts[again])
        result[seen] = parts
    return result


def _cut(cells: Shapes, frame: shapely.Geometry) -> Shapes:
    shapely.prepare(frame)
    crossing = ~shapely.contains(frame, cells)
    cells[crossing] = shapely.intersection(cells[crossing], frame)
    return polygons_only(cells)
