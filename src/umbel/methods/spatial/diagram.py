"""The Voronoi diagram of distinct sites, as the dual of their Delaunay triangulation.

Sites on the sphere are triangulated in a stereographic chart, which maps circles to circles and so keeps the triangles.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import ConvexHull

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.neighbours.search import k_nearest
from umbel.methods.spatial.delaunay import triangulate
from umbel.methods.spatial.sphere import frame_at, normalised, unit_vectors

_LEAST_HEIGHT = 0.05  # the cosine of 87 degrees, the furthest that a chart reaches from its centre
_FLAT = 1e-11
_PROBES, _NARROWEST_GAP = 64, 1e-3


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

    def on_sphere(self, corners: Floats) -> Floats:
        return normalised(corners * [2 * self.scale, 2 * self.scale, 1]) @ self.origin


@dataclass(frozen=True)
class Diagram:
    triangles: Ints  # three sites each; numbers past the last site are guards
    across: Ints  # the triangle opposite each of those sites, or -1
    corners: Floats  # where each triangle's three cells meet: homogeneous in a chart, or else unit vectors
    holds: Bools  # for each site and guard, whether its cell here is its true cell


def chart_of(sites: Floats, spherical: bool) -> Chart | None:
    """None for sites that do not fit in a hemisphere."""
    if spherical:
        centre = _centre(vectors := unit_vectors(sites))
        return None if centre is None else _stereographic(vectors, centre)
    origin = sites.min(axis=0) / 2 + sites.max(axis=0) / 2
    scale = float(np.abs(sites - origin).max()) or 1.0
    return Chart((sites - origin) / scale, scale, origin, False)


def _stereographic(vectors: Floats, centre: Floats) -> Chart:
    frame = frame_at(centre)
    # Half of this squared distance is one plus the cosine, without the cancellation near the far pole.
    flat = 2 * (vectors @ frame[:2].T) / ((vectors + centre) ** 2).sum(axis=1, keepdims=True)
    scale = float(np.abs(flat).max()) or 1.0
    return Chart(flat / scale, scale, frame, True)


def _centre(vectors: Floats) -> Floats | None:
    """Close to the centre of the smallest cap that holds the sites: each step moves towards the furthest."""
    centre = (vectors.min(axis=0) + vectors.max(axis=0)) / 2
    if (vectors @ centre).min() <= np.linalg.norm(centre) / 2:
        for step in range(2, 100):
            centre = centre + (vectors[(vectors @ centre).argmin()] - centre) / step
    return normalised(centre) if (vectors @ centre).min() > _LEAST_HEIGHT * np.linalg.norm(centre) + 1e-9 else None


def chart_diagram(chart: Chart) -> Diagram:
    triangles, across, centres = triangulate(chart.sites)
    weights = np.ones(len(centres))
    if chart.spherical:  # A circle's centre on the sphere depends on its radius in the chart too.
        site = chart.sites[triangles.min(axis=1).clip(max=len(chart.sites) - 1)]
        weights -= chart.scale**2 * np.einsum("ij,ij->i", site, 2 * centres - site)
    holds = np.arange(triangles.max() + 1) < len(chart.sites)
    return Diagram(triangles, across, np.column_stack([centres, weights]), holds)


def _thinnest(vectors: Floats) -> Floats:
    centred = vectors - vectors.mean(axis=0)
    return np.asarray(np.linalg.eigh(centred.T @ centred)[1][:, 0])


def ring_axis(vectors: Floats) -> Floats | None:
    """The axis of the circle that all the sites lie on, if there is one. Their cells are then wedges."""
    axis = _thinnest(vectors)
    return axis if np.ptp(vectors @ axis) < _FLAT else None


def ring_angles(vectors: Floats, axis: Floats) -> Floats:
    east, north, _ = frame_at(axis) @ vectors.T
    return np.asarray(np.arctan2(north, east))


def globe_diagrams(vectors: Floats) -> list[Diagram]:
    """A chart of the whole globe has the wrong cells around its far pole. A small convex hull gives those."""
    chart = _stereographic(vectors, -_gap(vectors))
    main = chart_diagram(chart)
    rim, near = np.zeros((2, len(main.holds)), bool)
    rim[main.triangles[(main.triangles >= len(vectors)).any(axis=1)]] = True
    near[main.triangles[rim[main.triangles].any(axis=1)]] = True
    heights = vectors @ _thinnest(vectors[near[: len(vectors)]])
    near[[heights.argmin(), heights.argmax()]] = True  # A hull cannot be flat.
    around = np.flatnonzero(near & main.holds)
    hull = ConvexHull(vectors[around], qhull_options="Q12")
    patch = Diagram(around[hull.simplices], hull.neighbors, hull.equations[:, :3], main.holds & rim)
    return [replace(main, corners=chart.on_sphere(main.corners), holds=main.holds & ~rim), patch]


def _gap(vectors: Floats) -> Floats:
    """A place that is clear of the sites, but has few of them around it."""
    probes = normalised(np.random.default_rng(0).normal(size=(_PROBES, 3)))
    gaps = np.arccos(np.minimum([(vectors @ probe).max() for probe in probes], 1))
    return np.asarray(probes[np.where(gaps >= min(_NARROWEST_GAP, gaps.max()), gaps, np.inf).argmin()])


def stand_ins(diagrams: list[Diagram], sites: Floats) -> Ints:
    """Each site itself, or the nearest other where only rounding tells the two apart."""
    used = np.zeros(len(diagrams[0].holds), bool)
    for diagram in diagrams:
        used |= diagram.holds & (np.bincount(diagram.triangles.ravel(), minlength=len(used)) > 0)
    kept, lost = np.flatnonzero(used), np.flatnonzero(~used[: len(sites)])
    result = np.arange(len(sites))
    if len(lost):
        result[lost] = kept[k_nearest(sites[kept], sites[lost], 1)[1][:, 0]]
    return result
