"""The nearest points, in a straight line or along a great circle."""

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.methods.neighbours.graph import neighbours_of
from umbel.methods.neighbours.search import k_nearest
from umbel.methods.spatial.graphs import Graph, counting, graph_of
from umbel.methods.spatial.sites import distinct_sites
from umbel.methods.spatial.sphere import checked_points, embedded, kilometres

_MOST_LINKS = 100_000_000
_LINKS_IN_A_BLOCK = 1_000_000


def nearest_graph(points: Floats, k: int, spherical: bool) -> Graph:
    """Two points are neighbours when either is among the other's k nearest."""
    points = checked_points(points, spherical)
    if k < 1:
        raise UmbelError("The number of nearest neighbours must be 1 or more.")
    size, k = len(points), min(k, len(points) - 1)
    if k < 1:
        return graph_of(np.zeros(0, int), np.zeros(0, int), size)
    if size * k > _MOST_LINKS:
        raise UmbelError(
            f"{k:,} neighbours for each of {size:,} places would not fit in memory.", remedy="Ask for fewer."
        )
    sites, site_of = distinct_sites(points, spherical)
    positions, sizes = embedded(sites, spherical), np.bincount(site_of)
    rows, starts = np.argsort(site_of, kind="stable"), np.cumsum(sizes) - sizes
    reach = min(k + 1, len(sites))
    nearest_sites = neighbours_of(positions, k, is_exact=True).rows[:, : reach - 1]
    chosen = np.empty((size, k), np.int32)
    for start in range(0, size, length := max(1, _LINKS_IN_A_BLOCK // k)):
        block = np.arange(start, min(start + length, size))
        own = site_of[rows[block]]
        near = np.column_stack([own, nearest_sites[own]])
        available = sizes[near]
        available[:, 0] -= 1
        taken = np.diff(np.minimum(available.cumsum(axis=1), k), axis=1, prepend=0)
        slot, step = counting(taken.ravel())
        site = near.ravel()[slot]
        # At its own site a row takes those that follow it, in a circle.
        step += np.where(slot % reach == 0, (block - starts[own] + 1)[slot // reach], 0)
        chosen[block] = rows[starts[site] + step % sizes[site]].reshape(-1, k)
    return graph_of(np.repeat(rows, k), chosen.ravel(), size)


def nearest_places(known_points: Floats, new_points: Floats, spherical: bool) -> tuple[Ints, Floats]:
    """The known point nearest to each new one (the first, of coincident ones), and how far: kilometres on a sphere."""
    known, new = checked_points(known_points, spherical), checked_points(new_points, spherical)
    if not len(known):
        raise UmbelError("There are no known places to compare with.")
    site_of = distinct_sites(known, spherical)[1]
    firsts = np.unique(site_of, return_index=True)[1]
    distances, nearest = k_nearest(embedded(known[firsts], spherical), embedded(new, spherical), 1)
    return firsts[nearest[:, 0]], kilometres(distances[:, 0]) if spherical else distances[:, 0]
