"""The Voronoi diagram of distinct sites, as the dual of Qhull's triangulation.

Sites in one hemisphere are triangulated in a stereographic chart, which maps circles to circles and so keeps the
triangulation, at full precision however small the area. Sites all over the globe are triangulated as their convex hull.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull, Delaunay, KDTree

from umbel.core.arrays import Floats, Ints
from umbel.methods.spatial.sphere import frame_at, normalised, unit_vectors

# Four extra sites close every cell and give collinear sites a triangulation. They are further from the bounding
# rectangle than it is across, so they change nothing inside it.
_GUARDS = 4.0 * np.array([[-1, -1.01], [1.02, -1], [1, 1.03], [-1.04, 1]])
_LEAST_HEIGHT = 0.05  # the cosine of 87 degrees, the furthest that a chart reaches from its centre
_FLAT = 1e-11


@dataclass(frozen=True)
class Chart:
    """Sites on a plane, centred and scaled to lie within -1 and 1."""

    sites: Floats
    scale: float
    origin: Floats  # on the plane a point, and on the sphere the rows east, north and up
    spherical: bool

    def straightened(self) -> Floats:
        """The sites where the cells' edges are straight: on the sphere, in the gnomonic projection."""
        if not self.spherical:
            return self.sites
        return np.asarray(self.sites / (1 - self.scale**2 * (self.sites**2).sum(axis=1, keepdims=True)))


@dataclass(frozen=True)
class Diagram:
    triangles: Ints  # three sites each; numbers past the last site are guards
    across: Ints  # the triangle opposite each of those sites, or -1
    corners: Floats  # where each triangle's three cells meet: homogeneous in a chart, or else unit vectors


def chart_of(sites: Floats, spherical: bool) -> Chart | None:
    """None for sites that do not fit in a hemisphere."""
    if not spherical:
        origin = sites.min(axis=0) / 2 + sites.max(axis=0) / 2
        flat = sites - origin
    else:
        vectors = unit_vectors(sites)
        if (centre := _centre(vectors)) is None:
            return None
        origin = frame_at(centre)
        local = vectors @ origin.T
        flat = local[:, :2] / (1 + local[:, 2:])
    scale = float(np.abs(flat).max()) or 1.0
    return Chart(flat / scale, scale, origin, spherical)


def _centre(vectors: Floats) -> Floats | None:
    """Close to the centre of the smallest cap that holds the sites: each step moves towards the furthest."""
    centre = (vectors.min(axis=0) + vectors.max(axis=0)) / 2
    if (vectors @ centre).min() <= np.linalg.norm(centre) / 2:
        for step in range(2, 100):
            centre = centre + (vectors[(vectors @ centre).argmin()] - centre) / step
    return normalised(centre) if (vectors @ centre).min() > _LEAST_HEIGHT * np.linalg.norm(centre) + 1e-9 else None


def chart_diagram(chart: Chart) -> Diagram:
    sites = np.vstack([chart.sites, _GUARDS])
    mesh = Delaunay(sites, qhull_options="Qbb Qz Q12 Q5")
    triangles, across = mesh.simplices, mesh.neighbors
    # Qhull lifts the sites to a paraboloid, where a triangle's plane is its circle. Triangles that it cut from one
    # cocircular face share that plane, even those with no area.
    a, b, c, d = mesh.equations.T
    lift, shift = mesh.paraboloid_scale, mesh.paraboloid_shift
    weight = -2 * c * lift
    if chart.spherical:
        weight = weight + 2 * chart.scale**2 * (c * shift + d)
    return Diagram(triangles, across, np.column_stack([a, b, weight]))


def ring_axis(vectors: Floats) -> Floats | None:
    """The axis of the circle that all the sites lie on, if there is one. Their cells are then wedges."""
    centred = vectors - vectors.mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    return axis if np.abs(centred @ axis).max() < _FLAT else None


def ring_angles(vectors: Floats, axis: Floats) -> Floats:
    east, north, _ = frame_at(axis) @ vectors.T
    return np.asarray(np.arctan2(north, east))


def globe_diagram(vectors: Floats) -> Diagram:
    hull = ConvexHull(vectors, qhull_options="Q12 Q5")
    return Diagram(hull.simplices, hull.neighbors, hull.equations[:, :3].copy())


def stand_ins(diagram: Diagram, sites: Floats) -> Ints:
    """Each site itself, or the nearest other where Qhull could not tell the two apart."""
    used = np.zeros(len(sites) + len(_GUARDS), bool)
    used[diagram.triangles] = True
    kept, lost = np.flatnonzero(used[: len(sites)]), np.flatnonzero(~used[: len(sites)])
    result = np.arange(len(sites))
    if len(lost):
        result[lost] = kept[KDTree(sites[kept]).query(sites[lost])[1]]
    return result
