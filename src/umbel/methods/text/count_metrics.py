"""Distances between plain counts of words, and the published hierarchy on them (Surkova and Budenkov 2012)."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances

from umbel.core.arrays import Floats, Ints
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.limits import require_time

ANGLES = ("correlation", "cosine")  # Their distance is 1 less a similarity, and ignores a text's length.
_SECONDS_A_CELL = 3e-9


def distances_between(first: sparse.csr_array, other: sparse.csr_array, metric: str) -> Floats:
    """Between rows. The correlation of one that is constant is NaN."""
    (first, other), width = (rows.astype(float) for rows in (first, other)), first.shape[1]
    if metric != "correlation":
        for rows in (first, other):  # as scikit-learn needs them
            rows.indices, rows.indptr = sparse.safely_cast_index_arrays(rows, np.int32)
        return np.asarray(pairwise_distances(first, other, metric))
    spreads = [rows.power(2).sum(axis=1) - rows.sum(axis=1) ** 2 / width for rows in (first, other)]
    scales = [np.where(spread > 1e-9, spread, np.nan) ** -0.5 for spread in spreads]
    products = (first @ other.T).toarray() - np.outer(first.sum(axis=1), other.sum(axis=1) / width)
    return np.asarray(np.maximum(1 - products * scales[0][:, None] * scales[1], 0))


class _Products:
    """Most metrics need only the products of rows, and a mean's products are the means of its parts'."""

    def __init__(self, counts: sparse.csr_array, metric: str) -> None:
        self._products, self._is_angle = (counts @ counts.T).toarray(), metric in ANGLES
        if metric == "correlation":
            self._products -= np.outer(sums := counts.sum(axis=1), sums / counts.shape[1])
        self._squares = self._products.diagonal().copy()

    def distances(self, row: int) -> Floats:
        products, squares = self._products[row], self._squares
        if self._is_angle:
            return np.asarray(1 - products / np.sqrt(np.maximum(squares * squares[row], 1e-12)))
        return np.asarray(np.sqrt(np.maximum(squares + squares[row] - 2 * products, 0)))

    def merge(self, kept: int, other: int) -> None:
        mean = (self._products[kept] + self._products[other]) / 2
        mean[kept] = self._squares[kept] = (mean[kept] + mean[other]) / 2
        self._products[kept] = self._products[:, kept] = mean


class _Manhattan:
    def __init__(self, counts: sparse.csr_array) -> None:
        size, width = counts.shape
        job = f"The Manhattan distance on {size:,} texts and {width:,} words"
        require_time(_SECONDS_A_CELL * size**2 * width, job, "Keep fewer words, or take another metric.")
        self._rows = counts.toarray()

    def distances(self, row: int) -> Floats:
        return np.asarray(cdist(self._rows[[row]], self._rows, "cityblock")[0])

    def merge(self, kept: int, other: int) -> None:
        self._rows[kept] = (self._rows[kept] + self._rows[other]) / 2


def midpoint_tree(counts: sparse.csr_array, metric: str) -> Tree:
    """The closest pair merges, and its vector is the plain mean of the two."""
    counts, size = counts.astype(float), counts.shape[0]
    vectors = _Manhattan(counts) if metric == "manhattan" else _Products(counts, metric)
    names, sizes, is_gone = np.arange(size), np.ones(size), np.zeros(size, bool)
    partners: Ints = np.zeros(size, np.intp)
    nearest = np.zeros(size)

    def look_around(row: int) -> Floats:
        distances = np.where(is_gone, np.inf, vectors.distances(row))
        distances[row] = np.inf
        partners[row], nearest[row] = distances.argmin(), distances.min()
        return distances

    for row in range(size):
        look_around(row)
    matrix = np.empty((size - 1, 4))
    for merge in range(size - 1):
        # A partner that has merged since is looked for again only when its row comes to the top.
        while partners[kept := int(nearest.argmin())] < 0:
            look_around(kept)
        other = int(partners[kept])
        matrix[merge] = *sorted(names[[kept, other]]), max(nearest[kept], 0), sizes[kept] + sizes[other]
        vectors.merge(kept, other)
        names[kept], sizes[kept] = size + merge, matrix[merge, 3]
        is_gone[other], nearest[other] = True, np.inf
        partners[(partners == kept) | (partners == other)] = -1
        is_nearer = (new := look_around(kept)) < nearest
        partners[is_nearer], nearest[is_nearer] = kept, new[is_nearer]
    return Tree(matrix, "midpoint", metric)
