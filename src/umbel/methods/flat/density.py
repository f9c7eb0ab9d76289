"""DBSCAN, OPTICS and HDBSCAN, with parameters from the data."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN, HDBSCAN, cluster_optics_xi

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.methods.compiling import compiled
from umbel.methods.flat.types import FlatFit, FlatOptions
from umbel.methods.hierarchy.limits import require_memory
from umbel.methods.labels import without_small

_SAMPLE, _LEVELS, _LEAST_PLATEAU, _HIGH_ON_THE_PLATEAU = 10_000, 120, 0.14, 0.6
_MOST_FOR_OPTICS, _MOST_CELLS_FOR_HDBSCAN = 100_000, 1_000_000
_SAMPLE_IT = Hint("Leave out its parameters, so that it takes a sample, or use {method=dbscan}.")


def _rows_for(points: Floats, options: FlatOptions) -> tuple[Floats, int]:
    """And how many make a core. Parameters that were given are meant for all the rows."""
    rows = points if options.eps or options.min_samples or options.min_size or options.xi else points[:_SAMPLE]
    usual = max(min(2 * rows.shape[1], 20), round(math.sqrt(len(rows)) / 3), 5)
    if (options.min_samples or 0) > len(rows):
        raise UmbelError(Hint("{min_samples} must be at most the number of rows, {:,}.", len(rows)), "min_samples")
    return rows, options.min_samples or max(min(usual, len(rows) // 4), 2)


def _core_distances(points: Floats, count: int) -> Floats:
    return np.asarray(KDTree(points).query(points, [count])[0][:, 0])


@compiled
def _ordered(columns: Floats, cores: Floats) -> tuple[Ints, Floats, Ints]:
    """OPTICS' order, and each row's reachability and predecessor. scikit-learn's takes twenty times as long."""
    size = len(cores)
    order, before, reach, squares = np.empty(size, np.int64), np.full(size, -1), np.full(size, np.inf), np.empty(size)
    is_done, row = np.zeros(size, np.bool_), 0
    for place in range(size):
        order[place], is_done[row] = row, True
        squares[:] = 0.0
        for cells in columns:
            own = cells[row]
            for other in range(size):
                squares[other] += (cells[other] - own) ** 2
        following, least = 0, np.inf
        for other in range(size):
            if not is_done[other]:
                gap = max(squares[other], cores[row] ** 2)
                if gap < reach[other]:
                    reach[other], before[other] = gap, row
                if reach[other] < least:
                    following, least = other, reach[other]
        row = following
    return order, np.sqrt(reach), before


def reachability(points: Floats, count: int) -> tuple[Ints, Floats, Floats, Ints]:
    """The order; and for each row its reachability, core distance and predecessor."""
    progress.stage("Ordering the rows by density")
    cores = _core_distances(points, count)
    order, reach, before = _ordered(np.ascontiguousarray(points.T), cores)
    return order, reach, cores, before


def _steadiest_radius(reach: Floats, cores: Floats, least: int) -> tuple[float, bool]:
    """Within the widest stretch of radii that give one number of clusters, weighted by the rows that those hold.

    `reach` is in OPTICS' order. Also says whether a stretch is wide enough. If none is, the radius makes one cluster.
    """
    finite = reach[np.isfinite(reach) & (reach > 0)]
    if not len(finite):
        return 1.0, False
    radii = np.geomspace(np.sort(reach)[len(reach) // 20] or finite.min() / 3, finite.max(), _LEVELS)
    sizes = [np.bincount(np.cumsum(reach > radius)) for radius in radii]
    counts, clustered = (np.array([total(size[size >= least]) for size in sizes]) for total in (len, np.sum))
    stretches = np.split(np.arange(_LEVELS), np.flatnonzero(np.diff(counts)) + 1)
    step = math.log(radii[-1] / radii[0]) / (_LEVELS - 1)
    # A width counts ever less, since clusters that lie far apart are not more real than those that are clearly apart.
    shares, gains = clustered / len(reach), np.sqrt(np.maximum(counts - 1, 0))
    merits = [shares[span].max() ** 2 * gains[span[0]] * math.tanh(step * len(span)) for span in stretches]
    if max(merits) < _LEAST_PLATEAU:
        low, high = np.quantile(cores, (0.25, 0.75))
        return float(max(high + 1.5 * (high - low), radii[0])), False
    best = stretches[int(np.argmax(merits))]
    return float(radii[best[int(_HIGH_ON_THE_PLATEAU * (len(best) - 1))]]), True


def reach_of(points: Floats) -> float:
    """Twice as far as the loneliest row is from the next."""
    return 2 * float(KDTree(points).query(points[:2000], [min(2, len(points))])[0].max()) or 1e-9


def _fit_at_radius(rows: Floats, radius: float, count: int, least: int) -> FlatFit:
    """A border row takes the cluster of the nearest core, as a new row does."""
    tree, step = KDTree(rows), 1 + len(rows) // 500
    pairs = tree.query_ball_point(rows[::step], radius, return_length=True).mean() * len(rows)
    require_memory(12 * pairs, f"DBSCAN with a radius of {radius:.3g}", Hint("Lower {eps}, or leave it out."))
    fit = DBSCAN(radius, min_samples=count).fit(rows)
    labels, cores = fit.labels_.astype(np.intp), fit.core_sample_indices_
    if len(borders := np.setdiff1d(np.flatnonzero(labels >= 0), cores)):
        labels[borders] = labels[cores[KDTree(rows[cores]).query(rows[borders])[1]]]
    labels, parameters = without_small(labels, least), {"eps": radius, "min_samples": count, "min_size": least}
    return FlatFit(labels, parameters, rows[cores], labels[cores], radius)


def fit_dbscan(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    rows, count = _rows_for(points, options)
    least = options.min_size or (1 if options.eps else max(options.least_cluster(len(rows)), count))
    radius = options.eps
    if not radius:
        share = min(_SAMPLE / len(rows), 1)
        order, reach, cores, _ = reachability(rows[:_SAMPLE], max(round(count * share), 2))
        radius = _steadiest_radius(reach[order], cores, round(least * share))[0]
    return _fit_at_radius(rows, radius, count, least)


def fit_optics(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    rows, count = _rows_for(points, options)
    if len(rows) > _MOST_FOR_OPTICS:
        raise UmbelError(f"OPTICS compares all pairs, and takes up to {_MOST_FOR_OPTICS:,} rows.", "method", _SAMPLE_IT)
    order, reach, cores, before = reachability(rows, count)
    least, plot = options.min_size or max(options.least_cluster(len(rows)), count), (order, reach[order])
    if options.xi:
        graph = {"reachability": reach, "predecessor": before, "ordering": order}
        min_size = max(min(least, len(rows)), 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            labels, _ = cluster_optics_xi(**graph, min_samples=max(count, 2), min_cluster_size=min_size, xi=options.xi)
        parameters = {"xi": options.xi, "min_samples": count, "min_size": least}
        labels = without_small(labels, 1)
        return FlatFit(labels, parameters, rows, labels, reach_of(rows), reachability=plot)
    radius = options.eps or _steadiest_radius(reach[order], cores, least)[0]
    return replace(_fit_at_radius(rows, radius, count, least), reachability=plot)


def fit_hdbscan(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    rows, count = _rows_for(points, options)
    if len(rows) > _SAMPLE and len(rows) * max(rows.shape[1], 10) > _MOST_CELLS_FOR_HDBSCAN:
        raise UmbelError(f"HDBSCAN would compare all pairs of {len(rows):,} rows.", "method", _SAMPLE_IT)
    least = max(options.min_size or max(options.least_cluster(len(rows)), count), 2)
    progress.stage("Building the hierarchy of densities")
    labels = HDBSCAN(least, count, copy=False).fit_predict(rows)
    if not (options.min_size or options.min_samples):  # Its root is never a cluster, so it would cut even one blob.
        order, reach, cores, _ = reachability(rows, count)
        if labels.max() < 0 or not _steadiest_radius(reach[order], cores, least)[1]:
            labels = np.zeros(len(rows), np.intp)
    return FlatFit(labels, {"min_samples": count, "min_size": least}, rows, labels, reach_of(rows))
