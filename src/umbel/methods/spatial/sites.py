"""The distinct locations among points, and the step from neighbouring locations back to neighbouring rows."""

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.spatial.graphs import Graph, counting, graph_of

# Up to these sizes every pair of rows is linked. Past them each row gets a few links, so that growth stays linear.
_LARGEST_CLIQUE, _MOST_PAIRS_BETWEEN_SITES, _LINKS_IN_A_CROWD = 16, 256, 3


def distinct_sites(points: Floats, spherical: bool) -> tuple[Floats, Ints]:
    """The locations, ordered so that near ones are near in memory, and the location of each row."""
    if spherical:
        # Rounding makes 359.9 and -0.1 the same longitude; the step is a hundredth of a millimetre.
        lon = np.round(points[:, 0] - 360 * np.round(points[:, 0] / 360), 10)
        lon[lon == -180] = 180
        lon[np.abs(points[:, 1]) >= 90] = 0
        points = np.column_stack([lon, points[:, 1].clip(-90, 90)])
    keys, site_of = np.unique(points[:, 0] + 1j * points[:, 1], return_inverse=True)
    # Strips of equal count, each sorted along its length.
    order = np.lexsort((keys.imag, np.arange(len(keys)) // max(1, 4 * int(np.sqrt(len(keys))))))
    ranks = np.empty(len(keys), np.int32)
    ranks[order] = np.arange(len(keys))
    return np.column_stack([keys.real[order], keys.imag[order]]), ranks[site_of]


def graph_of_rows(first: Ints, second: Ints, site_of: Ints) -> Graph:
    """Rows are neighbours when their sites are, or when they share one."""
    rows = np.argsort(site_of, kind="stable").astype(np.int32)
    sizes = np.bincount(site_of)
    if sizes.max() == 1:
        return graph_of(rows[first], rows[second], len(rows))
    starts = np.cumsum(sizes) - sizes
    graph = _within_sites(rows, sizes)
    counts = sizes[first] * sizes[second]
    complete = counts <= _MOST_PAIRS_BETWEEN_SITES
    counts = np.where(complete, counts, np.maximum(sizes[first], sizes[second]))
    cuts = np.searchsorted(np.cumsum(counts), np.arange(2_000_000, counts.sum(), 2_000_000))
    for block in np.split(np.arange(len(first)), cuts):
        pair, step = counting(counts[block])
        a, b = first[block][pair], second[block][pair]
        along = np.where(complete[block][pair], step // sizes[b], step % sizes[a])
        graph = graph.maximum(graph_of(rows[starts[a] + along], rows[starts[b] + step % sizes[b]], len(rows)))
    return graph


def _within_sites(rows: Ints, sizes: Ints) -> Graph:
    site, rank = counting(sizes)
    later = sizes[site] - 1 - rank
    position, step = counting(np.where(sizes[site] <= _LARGEST_CLIQUE, later, np.minimum(later, _LINKS_IN_A_CROWD)))
    return graph_of(rows[position], rows[position + step + 1], len(rows))
