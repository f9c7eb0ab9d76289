"""Indices of one clustering, and of two against each other. None holds the distances between all pairs."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from umbel.core.arrays import Floats, Ints
from umbel.core.threads import map_in_threads
from umbel.methods.labels import cluster_means, stratified_sample
from umbel.methods.metrics.agreement import cross_table, entropies, normalised_information
from umbel.methods.metrics.silhouette import silhouette_samples

MOST_ROWS_FOR_PAIRS = 20_000
_CELLS_IN_A_BLOCK = 2_000_000
INTERNAL = ("silhouette", "dunn", "ratio_of_averages", "calinski_harabasz", "davies_bouldin")


def internal_indices(points: Floats, labels: Ints, seed: int = 0) -> dict[str, float | None]:
    """Noise, which is -1, is left out. An index that has no value is None."""
    points, labels = points[labels >= 0], np.unique(labels[labels >= 0], return_inverse=True)[1]
    if not 1 <= labels.max(initial=0) < len(labels) - 1:
        return dict.fromkeys(INTERNAL)
    some = stratified_sample(labels, MOST_ROWS_FOR_PAIRS, seed)
    scores = _of_pairs(points[some], labels[some], np.bincount(labels))
    values = (*scores, *_of_centres(points, labels))
    return {name: float(value) if math.isfinite(value) else None for name, value in zip(INTERNAL, values, strict=True)}


def _of_centres(points: Floats, labels: Ints) -> tuple[float, float]:
    """Calinski and Harabasz's index, and Davies and Bouldin's. scikit-learn takes longer to load than they to run."""
    centres, sizes = cluster_means(points, labels), np.bincount(labels)
    squares = np.square(points - centres[labels]).sum(axis=1)
    between = sizes @ np.square(centres - points.mean(axis=0)).sum(axis=1) / max(len(sizes) - 1, 1)
    radii, apart = np.bincount(labels, np.sqrt(squares)) / sizes, cdist(centres, centres)
    likeness = np.add.outer(radii, radii) / np.where(apart > 0, apart, np.inf)
    return between * (len(points) - len(sizes)) / (squares.sum() or math.nan), float(likeness.max(axis=1).mean())


def sampled_silhouette(points: Floats, labels: Ints, totals: Ints) -> float | None:
    """Of a stratified sample of clusters that have `totals` rows in all."""
    return _of_pairs(points, labels, totals)[0] if 1 < np.count_nonzero(totals) < len(labels) else None


def _of_pairs(points: Floats, labels: Ints, totals: Ints) -> tuple[float, float, float]:
    """Each row stands for its share of its cluster's `totals`."""
    order = np.argsort(labels, kind="stable")
    seen, starts, labels, sizes = np.unique(labels[order], return_index=True, return_inverse=True, return_counts=True)
    totals = totals[seen].astype(float)
    points, step = points[order], max(_CELLS_IN_A_BLOCK // len(labels), 1)

    def block(start: int) -> tuple[Floats, ...]:
        apart, mine = cdist(points[start : start + step], points), labels[start : start + step]
        own = np.arange(len(mine)), mine
        sums, least, most = (ufunc.reduceat(apart, starts, axis=1) for ufunc in (np.add, np.minimum, np.maximum))
        inside, means = sums[own] / np.maximum(sizes[mine] - 1, 1), sums / sizes
        weights, outside = (totals / sizes)[mine], means @ totals - means[own] * totals[mine]
        least[own] = np.inf
        widths, within = silhouette_samples(sums, mine, sizes), inside * (totals[mine] - 1)
        return weights @ widths, weights @ within, weights @ outside, least.min(), most[own].max()

    widths, within, between, least, most = np.array(map_in_threads(block, range(0, len(labels), step))).T
    close, apart = totals @ (totals - 1), totals.sum() ** 2 - totals @ totals
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = between.sum() / apart / (within.sum() / close)
        return float(widths.sum() / totals.sum()), least.min() / most.max(), ratio


def external_indices(labels: Ints, truth: Ints) -> dict[str, float]:
    """Precision is the share of the pairs that are together in `labels` which are so in `truth`. Both run from 0."""
    table = cross_table(labels, truth)
    both, ours, theirs, every = (
        float((part * (part - 1)).sum() / 2) for part in (table, table.sum(axis=1), table.sum(axis=0), table.sum())
    )

    def share(part: float, whole: float, otherwise: float = 0.0) -> float:
        return part / whole if whole else otherwise

    chance, (first, other, shared) = share(ours * theirs, every), entropies(table)
    return {
        "adjusted_rand": share(both - chance, (ours + theirs) / 2 - chance, 1.0),
        "nmi": normalised_information(labels, truth),
        "pair_precision": share(both, ours),
        "pair_recall": share(both, theirs),
        "pair_f": share(2 * both, ours + theirs),
        "rand": 1 - share(ours + theirs - 2 * both, every),
        "fowlkes_mallows": share(both, (ours * theirs) ** 0.5),
        "jaccard": share(both, ours + theirs - both),
        "variation_of_information": max(first + other - 2 * shared, 0.0),
    }
