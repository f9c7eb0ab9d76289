"""Hierarchies of texts, in SciPy's layout."""

import fastcluster
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist, squareform

from umbel.core.arrays import Floats, Ints
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.text.weighting import membership

MOST_IN_A_TREE = 10_000
_MOST_CLUSTERS_TRIED, _ROWS_AT_ONCE, _LEAST_SECOND = 30, 500, 0.05


def cosine_distances(vectors: sparse.csr_array) -> Floats:
    distances = np.empty((vectors.shape[0],) * 2)
    for start in range(0, len(distances), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        distances[rows] = np.maximum(1 - (vectors[rows] @ vectors.T).toarray(), 0)
    np.fill_diagonal(distances, 0)
    return distances


def by_average(distances: Floats) -> Tree:
    return Tree(fastcluster.linkage(squareform(distances, checks=False), "average"), "average", "cosine")


def by_midpoints(counts: sparse.csr_array) -> Tree:
    """Pearson's distance, and a cluster's vector is the plain mean of its two children's (Surkova and Budenkov 2012).

    Correlation needs only the products of centred rows, and a mean's products are the means of its parts'.
    """
    counts, size = counts.astype(float), counts.shape[0]
    products = (counts @ counts.T).toarray() - np.outer(sums := counts.sum(axis=1), sums / counts.shape[1])
    scales, names, sizes = products.diagonal() ** -0.5, np.arange(size), np.ones(size)
    partners, likeness, is_gone = np.zeros(size, np.intp), np.zeros(size), np.zeros(size, bool)

    def look_around(row: int) -> Floats:
        correlations = np.where(is_gone, -np.inf, products[row] * scales * scales[row])
        correlations[row] = -np.inf
        partners[row], likeness[row] = correlations.argmax(), correlations.max()
        return correlations

    for row in range(size):
        look_around(row)
    matrix = np.empty((size - 1, 4))
    for merge in range(size - 1):
        # A partner that has merged since is looked for again only when its row comes to the top.
        while partners[one := int(likeness.argmax())] < 0:
            look_around(one)
        other = int(partners[one])
        matrix[merge] = *sorted(names[[one, other]]), max(1 - likeness[one], 0), sizes[one] + sizes[other]
        mean = (products[one] + products[other]) / 2
        mean[one] = (mean[one] + mean[other]) / 2
        products[one] = products[:, one] = mean
        scales[one], names[one], sizes[one] = (
            mean[one] ** -0.5 if mean[one] > 1e-12 else 0.0,
            size + merge,
            matrix[merge, 3],
        )
        is_gone[other], likeness[other] = True, -np.inf
        partners[(partners == one) | (partners == other)] = -1
        is_nearer = (new := look_around(one)) > likeness
        partners[is_nearer], likeness[is_nearer] = one, new[is_nearer]
    return Tree(matrix, "midpoint", "correlation")


def silhouettes(tree: Tree, distances: Floats) -> dict[int, float]:
    """Of the cuts that do more than take off a few strays, if there are any."""
    scores, of_strays = dict[int, float](), dict[int, float]()
    for k in range(2, min(tree.size - 1, _MOST_CLUSTERS_TRIED) + 1):
        sizes, own = np.bincount(labels := tree.cut(k)), (np.arange(tree.size), labels)
        sums = (membership(labels, k) @ distances).T
        inside, means = sums[own] / np.maximum(sizes[labels] - 1, 1), sums / sizes
        means[own] = np.inf
        widths = (means.min(axis=1) - inside) / np.maximum(np.maximum(inside, means.min(axis=1)), 1e-12)
        is_lopsided = np.sort(sizes)[-2] < max(2, _LEAST_SECOND * tree.size)
        (of_strays if is_lopsided else scores)[k] = float(np.mean(widths * (sizes[labels] > 1)))
    return scores or of_strays


def around_clusters(points: Floats, labels: Ints) -> Tree:
    """Ward's tree, except that each cluster is whole before any two join."""
    size, merges, roots = len(points), list[list[float]](), list[int]()
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    for rows in members:
        names = np.concatenate([rows, size + len(merges) + np.arange(len(rows) - 1)])
        own = fastcluster.linkage(points[rows], "ward") if len(rows) > 1 else ()
        merges += [[names[int(one)], names[int(other)], height, count] for one, other, height, count in own]
        roots.append(int(names[-1]))
    centres, sizes = (
        np.array([points[rows].mean(axis=0) for rows in members]),
        np.array([len(rows) for rows in members]),
    )
    while len(roots) > 1:
        heights = cdist(centres, centres) * np.sqrt(2 * np.outer(sizes, sizes) / np.add.outer(sizes, sizes))
        np.fill_diagonal(heights, np.inf)
        one, other = sorted(map(int, np.unravel_index(heights.argmin(), heights.shape)))
        merges.append([roots[one], roots.pop(other), heights[one, other], sizes[one] + sizes[other]])
        centres[one] = np.average(centres[[one, other]], axis=0, weights=sizes[[one, other]])
        roots[one], sizes[one] = size + len(merges) - 1, merges[-1][3]
        centres, sizes = np.delete(centres, other, axis=0), np.delete(sizes, other)
    return Tree(np.reshape(merges, (-1, 4)).astype(float), "ward", "euclidean")
