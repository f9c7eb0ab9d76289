"""Points are neighbours when their Voronoi cells share an edge inside the points' bounding rectangle.

On the sphere the rectangle's sides are great circles, and points that do not fit in a hemisphere have no rectangle.
Without it, points on opposite rims of a small map would be neighbours by way of the far side of the globe.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.spatial.diagram import (
    Chart,
    Diagram,
    chart_diagram,
    chart_of,
    globe_diagrams,
    ring_angles,
    ring_axis,
    stand_ins,
)
from umbel.methods.spatial.graphs import Graph, graph_of, pieces_of, shortest_joins
from umbel.methods.spatial.sites import distinct_sites, graph_of_rows
from umbel.methods.spatial.sphere import checked_points, unit_vectors

# An edge shorter than this share of the distance between its sites is a corner, as between a grid's diagonal cells.
_CORNER = 1e-6
_THINNEST_RECTANGLE = 1e-4
_TRIANGLES_IN_A_BLOCK = 1 << 16


def voronoi_graph(points: Floats, spherical: bool) -> Graph:
    """A connected graph. Rows at one location are neighbours of each other and of the rows around."""
    points = checked_points(points, spherical)
    if len(points) < 2:
        return graph_of(np.zeros(0, int), np.zeros(0, int), len(points))
    sites, site_of = distinct_sites(points, spherical)
    return graph_of_rows(*_neighbouring_sites(sites, spherical), site_of)


def voronoi_cells(points: Floats, spherical: bool) -> NDArray[Any]:
    """A shapely polygon for each point, within a slightly padded bounding rectangle. Coincident points share one.

    A cell that crosses the edge of a world map comes in two parts.
    """
    from umbel.methods.spatial.cells import cells_of

    return cells_of(checked_points(points, spherical), spherical)


def _neighbouring_sites(sites: Floats, spherical: bool) -> tuple[Ints, Ints]:
    if len(sites) <= 2:
        return np.arange(len(sites) - 1), np.arange(1, len(sites))
    if chart := chart_of(sites, spherical):
        diagrams, positions = [chart_diagram(chart)], chart.straightened()
    else:
        positions = unit_vectors(sites)
        if (axis := ring_axis(positions)) is not None:
            order = np.argsort(ring_angles(positions, axis))
            return order, np.roll(order, 1)
        diagrams = globe_diagrams(positions)
    bounds = _rectangle(chart) if chart else None
    firsts, seconds, shared = [], [], []
    for first, second, start, end in (edges for diagram in diagrams for edges in _edges(diagram, len(sites))):
        length = np.linalg.norm(end - start, axis=1) if bounds is None else _length_inside(start, end, bounds)
        firsts.append(first)
        seconds.append(second)
        shared.append(length > _CORNER * np.linalg.norm(positions[first] - positions[second], axis=1))
    first, second = _connected(np.concatenate(firsts), np.concatenate(seconds), np.concatenate(shared), positions)
    others = stand_ins(diagrams, positions)
    lost = np.flatnonzero(others != np.arange(len(sites)))
    return np.append(first, lost), np.append(second, others[lost])


def _rectangle(chart: Chart) -> Floats:
    sites = chart.straightened()
    low, high = sites.min(axis=0), sites.max(axis=0)
    padding = np.maximum(_THINNEST_RECTANGLE - (high - low), 0) / 2
    return np.array([low - padding, high + padding])


def _edges(diagram: Diagram, sites: int) -> Iterator[tuple[Ints, Ints, Floats, Floats]]:
    """In blocks: the two sites beside each edge of the diagram, and its two ends."""
    for start in range(0, len(diagram.triangles), _TRIANGLES_IN_A_BLOCK):
        block = slice(start, start + _TRIANGLES_IN_A_BLOCK)
        triangles, across = diagram.triangles[block], diagram.across[block]
        own = np.arange(start, start + len(triangles))
        for side in range(3):
            first, second, other = triangles[:, side - 1], triangles[:, side - 2], across[:, side]
            real = (other > own) & (first < sites) & (second < sites) & (diagram.holds[first] | diagram.holds[second])
            yield first[real], second[real], diagram.corners[own[real]], diagram.corners[other[real]]


def _length_inside(start: Floats, end: Floats, bounds: Floats) -> Floats:
    """Liang and Barsky's clipping, in homogeneous coordinates: an end may lie beyond the sphere's horizon."""
    enter, leave = np.zeros(len(start)), np.ones(len(start))
    with np.errstate(divide="ignore", invalid="ignore"):
        for sign, limits in zip((1, -1), bounds, strict=True):
            for axis, limit in enumerate(limits):
                before, after = (sign * (point[:, axis] - limit * point[:, 2]) for point in (start, end))
                crossing = before / (before - after)
                enter = np.where(before < 0, np.maximum(enter, np.where(after < 0, 1, crossing)), enter)
                leave = np.where(after < 0, np.minimum(leave, crossing), leave)
        first, last = (start + share[:, None] * (end - start) for share in (enter, leave))
        length = np.hypot(*(first[:, :2] / first[:, 2:] - last[:, :2] / last[:, 2:]).T)
    return np.where(enter < leave, length, 0)


def _connected(first: Ints, second: Ints, shared: Bools, positions: Floats) -> tuple[Ints, Ints]:
    """The pairs that share an edge. Where rounding has cut cells off, the shortest other pairs join them again."""
    graph = graph_of(first[shared], second[shared], len(positions))
    count, labels = pieces_of(graph)
    if count > 1:
        between = np.flatnonzero(labels[first] != labels[second])
        lengths = np.linalg.norm(positions[first[between]] - positions[second[between]], axis=1)
        shared[between[shortest_joins(labels[first[between]], labels[second[between]], lengths, count)]] = True
    return first[shared], second[shared]
