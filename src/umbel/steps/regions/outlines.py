"""Puts points and shapes on the page's grid, few enough to keep the report small."""

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.steps.regions.summary import Outlines

_GRID = 100_000
_CORNERS = 250_000
_MOST_LINKS = 2000


class MapCanvas:
    def __init__(self, points: Floats, spherical: bool) -> None:
        self.points, self._spherical = points, spherical
        low, high = points.min(axis=0), points.max(axis=0)
        # A degree of longitude is shorter away from the equator.
        stretch = np.array([max(np.cos(np.radians(np.abs((low[1] + high[1]) / 2))), 0.2) if spherical else 1.0, 1.0])
        self._origin, self._steps = low, stretch * _GRID / (((high - low) * stretch).max() or 1.0)

    def on_grid(self, points: Floats) -> Ints:
        return np.asarray(np.round((points - self._origin) * self._steps).astype(np.int64))

    def views(self, shapes: np.ndarray | None, complete: bool) -> list[Outlines]:
        """The areas, if there are any and all of them are here, and the Voronoi cells."""
        from umbel.methods.spatial.voronoi import voronoi_cells

        cells = self._outlines("Voronoi cells", voronoi_cells(self.points, self._spherical))
        return [self._outlines("Map", shapes), cells] if shapes is not None and complete else [cells]

    def links(self, points: Floats, shapes: np.ndarray | None, pairs: Ints) -> list[list[int]]:
        """From coast to coast. A link across the map's edge runs off each side."""
        import shapely

        pairs, lines = pairs[:_MOST_LINKS], []
        ends = points[pairs]
        if shapes is not None and len(pairs):
            coasts = shapely.get_coordinates(shapely.shortest_line(*shapes[pairs.T])).reshape(-1, 2, 2)
            is_short = np.ptp(coasts[:, :, 0], axis=1) < 180
            ends = np.where(is_short[:, None, None], coasts, ends) if self._spherical else coasts
        for start, end in ends:
            turn = np.array([360 * np.round((end[0] - start[0]) / 360) * self._spherical, 0.0])
            if turn.any():
                middle = (start + end - turn) / 2
                lines += [np.array([start, middle]), np.array([middle + turn, end])]
            else:
                lines.append(np.array([start, end]))
        return [self.on_grid(line).ravel().tolist() for line in lines]

    def _outlines(self, name: str, shapes: np.ndarray) -> Outlines:
        import shapely

        simple = shapes = shapely.transform(shapes, lambda points: (points - self._origin) * self._steps)
        for tolerance in 2.0 ** np.arange(12):
            if shapely.get_num_coordinates(simple).sum() <= max(_CORNERS, 8 * len(shapes)):
                break
            simple = shapely.simplify(shapes, tolerance)
        parts, shape_of = shapely.get_parts(simple, return_index=True)
        corners, rings_of_corners = shapely.get_coordinates(shapely.get_exterior_ring(parts), return_index=True)
        corners = np.round(corners).astype(np.int64)
        present, firsts = np.unique(rings_of_corners, return_index=True)
        steps = np.diff(corners, axis=0, prepend=0)
        steps[firsts] = corners[firsts]
        rings: list[list[list[int]]] = [[] for _ in shapes]
        for shape, ring in zip(shape_of[present].tolist(), np.split(steps, firsts[1:]), strict=False):
            rings[shape].append(ring[:-1].ravel().tolist())
        areas = shapely.area(shapely.polygons(shapely.get_exterior_ring(parts[present])))
        covered = np.bincount(shape_of[present], areas, len(shapes))
        return Outlines(name, np.argsort(-covered, kind="stable").tolist(), rings)
