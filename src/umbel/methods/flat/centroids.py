"""k-means, its tree form, and k-medoids. Without k, each takes that of the best silhouette."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.spatial.distance import cdist

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled
from umbel.methods.flat.scoring import fit_densities
from umbel.methods.flat.types import FlatFit, FlatOptions, SplitNode, best_k
from umbel.methods.kmeans import k_means, k_means_plus_plus, lloyd, nearest_centres
from umbel.methods.labels import cluster_means
from umbel.methods.metrics.silhouette import silhouette_score

MOST_FOR_MEDOIDS = 3000
_MOST_TRIED, _ROWS_FOR_K, _ROWS_FOR_A_START = 15, 2000, 20_000
_ROWS_FOR_STRATA, _FEWEST_OF_A_STRATUM = 100_000, 3
_TREE_ITERATIONS, _TREE_TOLERANCE, _MEDOID_STARTS = 20, 1e-3, 5


def _chosen_k(
    options: FlatOptions, distances: Callable[[], Floats], labels_for: Callable[[int], Ints]
) -> tuple[int, dict[int, float]]:
    if options.k:
        return options.k, {}
    apart, scores = distances(), dict[int, float]()
    for k in range(2, min(_MOST_TRIED, len(apart) - 1) + 1):
        progress.stage(f"Trying {k} clusters")
        if len(np.unique(labels := labels_for(k))) < k:
            break
        scores[k] = silhouette_score(apart, labels)
    return best_k(scores, 1), scores


def covering_sample(points: Floats, size: int, seed: int) -> Ints:
    """The first rows, and a few of any far group that those miss, so that a silhouette on them sees it."""
    if len(points) <= size:
        return np.arange(len(points))
    seeds = k_means_plus_plus(some := points[:_ROWS_FOR_STRATA], _MOST_TRIED, np.random.default_rng(seed))
    strata = nearest_centres(some, some[seeds])
    firsts = [np.flatnonzero(strata == stratum)[:_FEWEST_OF_A_STRATUM] for stratum in range(len(seeds))]
    return np.union1d(np.arange(size), np.concatenate(firsts))


def _lloyd(points: Floats, start: Floats, iterations: int, tolerance: float) -> tuple[Ints, Floats]:
    fit = lloyd(points, start, None, iterations, tolerance)
    return fit.labels, fit.centres


def _samples(points: Floats, options: FlatOptions, seed: int) -> tuple[Floats, Floats]:
    """The rows on which k is chosen, and those on which the start is."""
    few = np.arange(0) if options.k else covering_sample(points, _ROWS_FOR_K, seed)
    some = np.arange(min(len(points), max(_ROWS_FOR_A_START, 20 * (options.k or 0))))
    return points[few], points[np.union1d(some, few)]


def fit_kmeans(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    few, some = _samples(points, options, seed)
    k, scores = _chosen_k(options, lambda: cdist(few, few), lambda k: k_means(few, k, seed))
    labels, centres = _lloyd(points, cluster_means(some, k_means(some, k, seed, 10 if k <= 50 else 1)), 300, 1e-6)
    return FlatFit(labels, {"k": k}, centres, np.arange(len(centres)), scores=scores)


def _splits(points: Floats, by: str, seed: int) -> Iterator[tuple[Ints, int]]:
    """After each split: the labels, and the leaf that was split. Its new half takes the next label."""
    labels, spreads = np.zeros(len(points), np.intp), [float(points.var(axis=0).sum() * len(points))]
    while any(spreads):
        leaf = int(np.argmax(np.where(np.array(spreads) > 0, np.bincount(labels), 0) if by == "size" else spreads))
        rows = np.flatnonzero(labels == leaf)
        halves = k_means(points[rows], 2, seed)
        if not halves.any():
            spreads[leaf] = 0.0
            continue
        labels[rows[halves == 1]] = len(spreads)
        spreads[leaf], new = (
            float(points[rows[halves == half]].var(axis=0).sum() * (halves == half).sum()) for half in (0, 1)
        )
        spreads.append(new)
        yield labels.copy(), leaf


def fit_bisecting_kmeans(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    """Oracle's enhanced k-means: one leaf is split at a time, and then all are refined together."""
    few, some = _samples(points, options, seed)
    splits = zip(range((options.k or _MOST_TRIED) - 1), _splits(some, options.split_by, seed), strict=False)
    levels = [(np.zeros(len(some), np.intp), -1), *(split for _, split in splits)]

    def refined(rows: Floats, k: int) -> tuple[Ints, Floats]:
        return _lloyd(rows, cluster_means(some, levels[min(k, len(levels)) - 1][0]), _TREE_ITERATIONS, _TREE_TOLERANCE)

    k, scores = _chosen_k(options, lambda: cdist(few, few), lambda k: refined(few, k)[0])
    labels, centres = refined(points, k)
    parents = [leaf for _, leaf in levels[: len(centres)]]

    def nodes(leaf: int, since: int, depth: int) -> list[SplitNode]:
        if (child := next((later for later in range(since, len(parents)) if parents[later] == leaf), None)) is None:
            return [SplitNode(depth, np.flatnonzero(labels == leaf), is_leaf=True)]
        halves = [nodes(side, child + 1, depth + 1) for side in (leaf, child)]
        return [SplitNode(depth, np.concatenate([half[0].rows for half in halves])), *halves[0], *halves[1]]

    scoring = fit_densities(points, (), labels, np.ones(len(points)))
    return FlatFit(
        labels, {"k": k}, centres, np.arange(len(centres)), scoring=scoring, scores=scores, tree=nodes(0, 1, 0)
    )


def fit_kmedoids(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    """Only the first rows are clustered."""
    assert options.pairwise
    distances = options.pairwise(points[:MOST_FOR_MEDOIDS])
    random = np.random.default_rng(seed)
    different = np.flatnonzero((distances == 0).argmax(axis=1) == np.arange(len(distances)))

    def medoids_for(k: int, starts: int) -> Ints:
        tries = (_swapped(distances, random.permutation(different)[:k]) for _ in range(starts))
        return min(tries, key=lambda own: distances[own].min(axis=0).sum())

    k, scores = _chosen_k(options, lambda: distances, lambda k: distances[medoids_for(k, 2)].argmin(axis=0))
    medoids = medoids_for(k, _MEDOID_STARTS)
    return FlatFit(distances[medoids].argmin(axis=0), {"k": k}, points[medoids], np.arange(len(medoids)), scores=scores)


@compiled
def _swapped(distances: Floats, medoids: Ints) -> Ints:
    """FasterPAM (Schubert and Rousseeuw 2021): takes each swap of a medoid for another row that lowers the sum."""
    size, changes = len(distances), np.empty(len(medoids))
    nearest, first, second = np.zeros(size, np.int64), np.empty(size), np.empty(size)
    candidate, unchanged, is_stale = 0, 0, True
    while unchanged < size:
        for row in range(size if is_stale else 0):
            first[row] = second[row] = 1e300
            for place in range(len(medoids)):
                gap = distances[medoids[place], row]
                if gap < first[row]:
                    second[row], first[row], nearest[row] = first[row], gap, place
                else:
                    second[row] = min(second[row], gap)
        changes[:] = 0.0
        shared = 0.0
        for row in range(size):
            gap = distances[candidate, row]
            if gap < first[row]:
                shared += gap - first[row]
            else:
                changes[nearest[row]] += min(gap, second[row]) - first[row]
        is_stale = shared + changes.min() < -1e-11 * first.sum()
        if is_stale:
            medoids[changes.argmin()] = candidate
        candidate, unchanged = (candidate + 1) % size, 0 if is_stale else unchanged + 1
    return medoids
