"""Links the separate pieces of a map, each to its nearest land, until there is one piece."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from umbel.core.arrays import Floats, Ints
from umbel.methods.spatial.graphs import Graph, graph_of, pairs_of, pieces_of, shortest_joins
from umbel.methods.spatial.sphere import checked_points, embedded, frame_at, unit_vectors
from umbel.methods.spatial.voronoi import voronoi_graph

_MOST_SAMPLES = 500_000
_MOST_RIVALS = 8


def island_links(graph: Graph, points: Floats, shapes: NDArray[Any] | None, spherical: bool) -> Ints:
    """The shortest links that make the graph connected, one fewer than its pieces, as rows of two places.

    The place on the smaller piece comes first.
    """
    count, labels = pieces_of(graph)
    if count <= 1:
        return np.zeros((0, 2), np.intp)
    points = checked_points(points, spherical)
    if shapes is None:
        links = _between_points(labels, count, points, spherical)
    else:
        links = _Coasts(np.asarray(shapes, object), points, spherical).links(labels, count)
    sizes = np.bincount(labels)[labels[links]]
    links = np.where(sizes[:, :1] > sizes[:, 1:], links[:, ::-1], links)
    return links[np.lexsort(links.T[::-1])].astype(np.intp)


def with_links(graph: Graph, links: Ints) -> Graph:
    return graph.maximum(graph_of(links[:, 0], links[:, 1], graph.shape[0]))


def _between_points(labels: Ints, count: int, points: Floats, spherical: bool) -> Ints:
    """The closest pair across any split of the points are Voronoi neighbours."""
    pairs = np.column_stack(pairs_of(voronoi_graph(points, spherical)))
    first, second = pairs[labels[pairs[:, 0]] != labels[pairs[:, 1]]].T
    positions = embedded(points, spherical)
    lengths = np.linalg.norm(positions[first] - positions[second], axis=1)
    return np.column_stack([first, second])[shortest_joins(labels[first], labels[second], lengths, count)]


class _Coasts:
    """Points along the outlines find the few shapes that may be nearest; those are then measured exactly."""

    def __init__(self, shapes: NDArray[Any], points: Floats, spherical: bool) -> None:
        import shapely

        from umbel.methods.spatial.shapes import typical_size

        step = max(typical_size(shapes) / 4, shapely.length(shapes).sum() / _MOST_SAMPLES) or 1.0
        step = min(step, 0.5) if spherical else step
        self.shapes, self.spherical = shapely.segmentize(shapes, step), spherical
        samples, self.owners = shapely.get_coordinates(self.shapes, return_index=True)
        self.samples, self.centres = embedded(samples, spherical), embedded(points, spherical)
        self.step = float(np.radians(step)) if spherical else step
        self.tree = KDTree(self.samples, balanced_tree=False)

    def links(self, labels: Ints, count: int) -> Ints:
        """Borůvka's rounds: every piece but the one with the longest coast takes its shortest link."""
        links = []
        while count > 1:
            pieces = labels[self.owners]
            sizes = np.bincount(pieces)
            gaps = self._gaps(pieces, count, int(sizes.argmax()))
            members = np.split(np.lexsort((gaps, pieces)), np.cumsum(sizes)[:-1])
            del members[int(sizes.argmax())]
            found = np.array([self._shortest(samples, gaps[samples], pieces) for samples in members])
            pairs = found[:, :2].astype(np.intp)
            pairs = pairs[shortest_joins(labels[pairs[:, 0]], labels[pairs[:, 1]], found[:, 2], count)]
            links.append(pairs)
            count, merged = pieces_of(graph_of(labels[pairs[:, 0]], labels[pairs[:, 1]], count))
            labels = merged[labels]
        return np.vstack(links)

    def _gaps(self, pieces: Ints, count: int, mainland: int) -> Floats:
        """From each sample to the nearest on another piece. Any two pieces differ in some bit of their numbers."""
        gaps = np.full(len(pieces), np.inf)
        offshore = np.flatnonzero(pieces != mainland)
        samples = self.samples[offshore]
        best = KDTree(self.samples[pieces == mainland], balanced_tree=False).query(samples)[0]
        for bit in range((count - 1).bit_length()):
            ones = (pieces[offshore] >> bit & 1).astype(bool)
            for side in (ones, ~ones) if 0 < ones.sum() < len(ones) else ():
                tree = KDTree(samples[~side], balanced_tree=False)
                best[side] = np.minimum(best[side], tree.query(samples[side], distance_upper_bound=best.max())[0])
        gaps[offshore] = best
        return gaps

    def _shortest(self, samples: Ints, gaps: Floats, pieces: Ints) -> tuple[int, int, float]:
        """One piece's shortest link, from its samples in order of their gaps."""
        import shapely

        reach = gaps[0] * (1 + 1e-9) + self.step
        close = samples[gaps <= reach]
        rivals = close[np.sort(np.unique(self.owners[close], return_index=True)[1])[:_MOST_RIVALS]]
        candidates = []
        for sample in rivals:
            near = np.array(self.tree.query_ball_point(self.samples[sample], reach + self.step))
            near = near[pieces[near] != pieces[sample]]
            near = near[np.argsort(np.linalg.norm(self.samples[near] - self.samples[sample], axis=1), kind="stable")]
            others = np.array(list(dict.fromkeys(self.owners[near].tolist()))[:_MOST_RIVALS])
            own = int(self.owners[sample])
            shapes = self._flattened(self.shapes[[own, *others]], self.samples[sample])
            apart = np.linalg.norm(self.centres[others] - self.centres[own], axis=1)
            lengths = shapely.distance(shapes[0], shapes[1:])
            candidates += [(*rival, own) for rival in zip(lengths, apart, others, strict=True)]
        least = min(candidates)[0]
        # Of shapes that are equally near, the one straight across wins. Meridians converge, which blurs such ties.
        slack = 1e-2 if self.spherical else 1e-9
        _, other, own = min(rival[1:] for rival in candidates if rival[0] <= least * (1 + slack))
        return own, other, least

    def _flattened(self, shapes: NDArray[Any], centre: Floats) -> NDArray[Any]:
        """On the sphere, the outlines in the projection that keeps every distance from `centre`."""
        import shapely

        def projected(points: Floats) -> Floats:
            east, north, up = frame_at(centre) @ unit_vectors(points).T
            distance, bearing = np.arctan2(np.hypot(east, north), up), np.arctan2(north, east)
            return np.column_stack([distance * np.cos(bearing), distance * np.sin(bearing)])

        return np.asarray(shapely.transform(shapely.boundary(shapes), projected)) if self.spherical else shapes
