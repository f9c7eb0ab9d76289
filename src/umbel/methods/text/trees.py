"""Hierarchies of texts, in SciPy's layout."""

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, squareform

from umbel.core.arrays import Floats, Ints
from umbel.methods.hierarchy.linkage import linkage
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.metrics.silhouette import silhouette_score

MOST_IN_A_TREE = 10_000
_LARGEST_SHARE = 2 / 3
_MOST_CLUSTERS_TRIED, _ROWS_AT_ONCE, _LEAST_SECOND = 30, 500, 0.05


def cosine_distances(vectors: sparse.csr_array) -> Floats:
    distances = np.empty((vectors.shape[0],) * 2)
    for start in range(0, len(distances), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        distances[rows] = np.maximum(1 - (vectors[rows] @ vectors.T).toarray(), 0)
    np.fill_diagonal(distances, 0)
    return distances


def by_average(distances: Floats) -> Tree:
    return Tree(hierarchy.linkage(squareform(distances, checks=False), "average"), "average", "cosine")


def _is_lopsided(labels: Ints) -> bool:
    return bool(np.sort(np.bincount(labels))[-2] < max(2, _LEAST_SECOND * len(labels)))


def k_at_a_usable_gap(tree: Tree) -> int:
    """The largest gap of all often lies above a pair of twins or below a stray, and then groups nothing."""
    if (k := tree.k_at_largest_gap()) <= tree.size // 2 and k > 1 and not _is_lopsided(tree.cut(k)):
        return k
    gaps, ks = tree.gaps(), range(2, min(tree.size // 2, _MOST_CLUSTERS_TRIED) + 1)
    usable = [own for own in ks if np.bincount(tree.cut(own)).max() <= _LARGEST_SHARE * tree.size]
    return max(usable, key=lambda own: gaps[own - 2], default=k)


def silhouettes(tree: Tree, distances: Floats) -> dict[int, float]:
    """Of the cuts that do more than take off a few strays, if there are any."""
    scores, of_strays = dict[int, float](), dict[int, float]()
    for k in range(2, min(tree.size - 1, _MOST_CLUSTERS_TRIED) + 1):
        labels = tree.cut(k)
        (of_strays if _is_lopsided(labels) else scores)[k] = silhouette_score(distances, labels)
    return scores or of_strays


def around_clusters(points: Floats, labels: Ints) -> Tree:
    """Ward's tree, except that each cluster is whole before any two join."""
    size, merges, roots = len(points), list[list[float]](), list[int]()
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    for rows in members:
        names = np.concatenate([rows, size + len(merges) + np.arange(len(rows) - 1)])
        own = linkage(points[rows]).matrix.tolist()
        merges += [[names[int(left)], names[int(other)], height, count] for left, other, height, count in own]
        roots.append(int(names[-1]))
    centres = np.array([points[rows].mean(axis=0) for rows in members])
    sizes = np.array([len(rows) for rows in members])
    while len(roots) > 1:
        heights = cdist(centres, centres) * np.sqrt(2 * np.outer(sizes, sizes) / np.add.outer(sizes, sizes))
        np.fill_diagonal(heights, np.inf)
        kept, other = sorted(map(int, np.unravel_index(heights.argmin(), heights.shape)))
        merges.append([roots[kept], roots.pop(other), heights[kept, other], sizes[kept] + sizes[other]])
        centres[kept] = np.average(centres[[kept, other]], axis=0, weights=sizes[[kept, other]])
        roots[kept], sizes[kept] = size + len(merges) - 1, merges[-1][3]
        centres, sizes = np.delete(centres, other, axis=0), np.delete(sizes, other)
    return Tree(np.reshape(merges, (-1, 4)).astype(float), "ward", "euclidean")
