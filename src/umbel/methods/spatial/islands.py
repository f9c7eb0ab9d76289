"""Links the separate pieces of a map, each to its nearest land, until there is one piece."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from umbel.core.arrays import Floats, Ints
from umbel.methods.spatial.graphs import Graph, graph_of, pairs_of, pieces_of, shortest_joins
from umbel.methods.spatial.sphere import checked_points, embedded
from umbel.methods.spatial.voronoi import voronoi_graph

_MOST_SAMPLES = 500_000
_LONGEST_STEP = 0.5  # degrees, over which a chord is as good as its arc


def island_links(graph: Graph, points: Floats, shapes: NDArray[Any] | None, spherical: bool) -> Ints:
    """The shortest links that make the graph connected, one fewer than its pieces, as rows of two places.

    The place on the smaller piece comes first.
    """
    count, labels = pieces_of(graph)
    if count <= 1:
        return np.zeros((0, 2), np.intp)
    points = checked_points(points, spherical)
    if shapes is None:
        pairs = _crossings(points, labels, spherical)
        lengths = _lengths(points, pairs, spherical)
    else:
        pairs, lengths = _between_coasts(np.asarray(shapes, object), points, labels, spherical)
    links = pairs[shortest_joins(labels[pairs[:, 0]], labels[pairs[:, 1]], lengths, count)]
    sizes = np.bincount(labels)[labels[links]]
    links = np.where(sizes[:, :1] > sizes[:, 1:], links[:, ::-1], links)
    return links[np.lexsort(links.T[::-1])].astype(np.intp)


def with_links(graph: Graph, links: Ints) -> Graph:
    return graph.maximum(graph_of(links[:, 0], links[:, 1], graph.shape[0]))


def _crossings(points: Floats, pieces: Ints, spherical: bool) -> Ints:
    """Pairs of points on different pieces. The closest pair across any split of the points are Voronoi neighbours."""
    pairs = np.column_stack(pairs_of(voronoi_graph(points, spherical)))
    return np.asarray(pairs[pieces[pairs[:, 0]] != pieces[pairs[:, 1]]])


def _lengths(points: Floats, pairs: Ints, spherical: bool) -> Floats:
    positions = embedded(points, spherical)
    return np.asarray(np.linalg.norm(positions[pairs[:, 0]] - positions[pairs[:, 1]], axis=1))


def _between_coasts(shapes: NDArray[Any], points: Floats, labels: Ints, spherical: bool) -> tuple[Ints, Floats]:
    """For pieces that face each other, their nearest two shapes and the gap between those."""
    samples, shape_of, rings = _outlines(shapes, spherical)
    facing = _crossings(samples, labels[shape_of], spherical)
    positions = embedded(samples, spherical)
    gaps = np.full(len(facing), np.inf)
    for own, other in (facing.T, facing.T[::-1]):
        for step in (-1, 1):
            beside = (other + step).clip(0, len(samples) - 1)
            beside = np.where(rings[beside] == rings[other], beside, other)
            gaps = np.minimum(gaps, _to_segments(positions[own], positions[other], positions[beside]))
    pairs = shape_of[facing]
    ends = np.sort(labels[pairs], axis=1).astype(np.int64)
    straits = np.unique(ends[:, 0] * len(shapes) + ends[:, 1], return_inverse=True)[1]
    least = np.full(straits.max() + 1, np.inf)
    np.minimum.at(least, straits, gaps)
    # Of shapes that are equally near, the one straight across wins. Meridians converge, which blurs such ties.
    further = gaps > least[straits] * (1.01 if spherical else 1 + 1e-9)
    order = np.lexsort((_lengths(points, pairs, spherical), further, straits))
    return pairs[order[np.unique(straits[order], return_index=True)[1]]], least


def _outlines(shapes: NDArray[Any], spherical: bool) -> tuple[Floats, Ints, Ints]:
    """Points close together along every ring, with the shape and the ring of each."""
    import shapely

    from umbel.methods.spatial.shapes import typical_size

    step = max(typical_size(shapes) / 8, shapely.length(shapes).sum() / _MOST_SAMPLES)
    step = min(step, _LONGEST_STEP) if spherical else step
    rings, shape_of = shapely.get_parts(shapely.boundary(shapes), return_index=True)
    if shapely.get_num_coordinates(rings).sum() > _MOST_SAMPLES:
        rings = shapely.simplify(rings, step / 100)
    samples, ring_of = shapely.get_coordinates(shapely.segmentize(rings, step), return_index=True)
    return samples, shape_of[ring_of], ring_of


def _to_segments(points: Floats, starts: Floats, ends: Floats) -> Floats:
    along, offsets = ends - starts, points - starts
    squares = (along**2).sum(axis=1)
    shares = ((offsets * along).sum(axis=1) / np.where(squares > 0, squares, 1)).clip(0, 1)
    return np.asarray(np.linalg.norm(offsets - shares[:, None] * along, axis=1))
