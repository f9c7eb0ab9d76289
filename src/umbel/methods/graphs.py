"""Graphs of nearest rows: their spectra, their communities, and how well a partition cuts them."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh

from umbel.core.arrays import Floats, Ints
from umbel.core.threads import map_in_threads
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.kmeans import k_means
from umbel.methods.labels import cluster_means
from umbel.methods.leiden import contracted, leiden, merges_by_resolution
from umbel.methods.neighbours.graph import Neighbours, neighbours_of
from umbel.methods.neighbours.search import flattened
from umbel.methods.neighbours.spanning import spanning_tree

_DENSE, _MOST_FOR_LANCZOS = 300, 10_000
_FINE_RESOLUTION, _SPARE_VECTORS, _FILTER_DEGREE, _FILTERS, _ROWS_IN_A_TASK = 200.0, 4, 12, 2, 50_000
_FAINT, _WIDE_RANGE = 1e-9, 3.0


def affinities(neighbours: Neighbours) -> sparse.csr_array:
    """Gaussian, on each row's own scale (Zelnik-Manor and Perona 2004)."""
    squares, rows = neighbours.unrooted, neighbours.rows
    scales = np.sqrt(squares[:, -1]) + 1e-9 * (np.sqrt(squares.max()) or 1.0)
    return symmetric_graph(np.exp(-np.minimum(2 * squares / (scales[:, None] * scales[rows]), 8)), rows)


def symmetric_graph(weights: Floats, neighbours: Ints) -> sparse.csr_array:
    """From each row's links to its neighbours. A link that goes both ways has the sum of its weights."""
    size, count = neighbours.shape
    starts = np.arange(size + 1, dtype=np.int32) * count
    graph = sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), (size, size))
    return sparse.csr_array(graph + graph.T)


def leading_vectors(matrix: Floats | LinearOperator, count: int) -> tuple[Floats, Floats]:
    """Of a symmetric matrix, the greatest eigenvalue first."""
    size = matrix.shape[0]
    if size <= max(_DENSE, 3 * count):
        values, vectors = np.linalg.eigh(matrix @ np.eye(size))
    else:
        start = np.random.default_rng(0).random(size)
        values, vectors = eigsh(matrix, count, which="LA", v0=start, tol=1e-5, ncv=min(size, max(3 * count, 40)))
    return values[: -count - 1 : -1], vectors[:, : -count - 1 : -1]


def spectrum(graph: sparse.csr_array, count: int) -> tuple[Floats, Floats]:
    """The normalised graph's leading eigenvalues and vectors.

    Each separate piece has the eigenvalue 1, of which Lanczos' method would find only one. So those are given by hand.
    """
    degrees, (pieces, piece_of) = graph.sum(axis=1), connected_components(graph, directed=False)
    roots, ranks = np.sqrt(degrees), np.argsort(np.argsort(-np.bincount(piece_of), kind="stable"))[piece_of]
    known = sparse.csr_array((roots / np.sqrt(np.bincount(ranks, degrees))[ranks], (ranks, np.arange(len(roots)))))
    if pieces >= count:
        return np.ones(count), known[:count].T.toarray()
    entries = graph.data / roots.repeat(np.diff(graph.indptr)) / roots[graph.indices]
    scaled = sparse.csr_array((entries, graph.indices, graph.indptr), graph.shape)
    if len(roots) > _MOST_FOR_LANCZOS:
        parts = leiden(graph, _FINE_RESOLUTION, 0, passes=1)
        if count + _SPARE_VECTORS < parts.max() < len(roots) / 2:
            values, vectors = spectrum(contracted(graph, parts), count + _SPARE_VECTORS)
            spread = vectors[parts] * (roots / np.sqrt(np.bincount(parts, degrees))[parts])[:, None]
            values, vectors = _smoothed(scaled, spread, float(values[-1]))
            return values[:count], vectors[:, :count]
    rest = LinearOperator(graph.shape, lambda vector: scaled @ vector - 3 * (known.T @ (known @ vector)), dtype=float)
    values, vectors = leading_vectors(rest, count - pieces)
    return np.append(np.ones(pieces), values), np.hstack([known.T.toarray(), vectors])


def _smoothed(matrix: sparse.csr_array, vectors: Floats, least: float) -> tuple[Floats, Floats]:
    """Eigenvectors from a coarser graph's: Chebyshev's polynomial damps what lies below the eigenvalue `least`."""
    spans = [slice(first, first + _ROWS_IN_A_TASK) for first in range(0, len(vectors), _ROWS_IN_A_TASK)]
    bands = [matrix[span] for span in spans]

    def times(block: Floats) -> Floats:
        return np.vstack(map_in_threads(lambda band: band @ block, bands))

    for _ in range(_FILTERS):
        top = min(least, 1 - 2 / _FILTER_DEGREE**2)
        centre, radius, before = (top - 1) / 2, (top + 1) / 2, vectors
        vectors = (times(vectors) - centre * vectors) / radius
        for _ in range(_FILTER_DEGREE - 1):
            before, vectors = vectors, (times(vectors) - centre * vectors) * (2 / radius) - before
        values, turn = eigh(vectors.T @ times(vectors), vectors.T @ vectors)
        vectors, least = vectors @ turn[:, ::-1], float(values[0])
    return values[::-1], vectors


def labels_of_spectrum(vectors: Floats, seed: int) -> Ints:
    """A cluster for each eigenvector (Ng, Jordan and Weiss 2002)."""
    return k_means(flattened(vectors, "cosine"), vectors.shape[1], seed)


def spectral_labels(graph: sparse.csr_array, k: int, seed: int) -> Ints:
    return labels_of_spectrum(spectrum(graph, k)[1], seed)


def modularity(graph: sparse.csr_array | sparse.coo_array, labels: Ints) -> float:
    edges = graph.tocoo()
    ends, shares = labels[edges.row], edges.data / edges.data.sum()
    return float(shares[ends == labels[edges.col]].sum() - np.square(np.bincount(ends, shares)).sum())


def worst_conductance(graph: sparse.csr_array, labels: Ints) -> float:
    """The largest share of a cluster's links that leave it."""
    links = contracted(graph, labels)
    return float((1 - links.diagonal() / links.sum(axis=1)).max())


def small_cut(graph: sparse.csr_array) -> float:
    """A share of the links that counts as next to none. A cut through an even sheet of rows shrinks in the same way."""
    return float(0.04 / graph.shape[0] ** 0.5)


class CommunityLevels:
    """Leiden's communities, at least `fewest` of them, and their unions as the resolution falls."""

    def __init__(self, graph: sparse.csr_array, points: Floats, fewest: int, seed: int) -> None:
        self._graph, self._points, self._seed, self._highest = graph, points, seed, 1.0
        while (labels := leiden(graph, self._highest, seed, passes=2)).max() + 1 < fewest:
            self._highest *= max(1.5, fewest / (labels.max() + 1))
        self._finest, self.most = labels, int(labels.max()) + 1
        self._links = contracted(graph, labels)

    @cached_property
    def _tree(self) -> Tree:
        """Faint links between near centres join the pieces that the graph leaves apart."""
        centres = cluster_means(self._points, self._finest)
        (ends, lengths), degrees = spanning_tree(neighbours_of(centres, 1)), self._links.sum(axis=1)
        weights = (
            _FAINT * degrees[ends].prod(axis=1) / degrees.sum() / (1 + lengths / (lengths.min(initial=1.0) or 1.0))
        )
        faint = sparse.csr_array((weights, ends.T), self._links.shape)
        return Tree(merges_by_resolution(self._links + faint + faint.T), "average", "euclidean")

    def _range(self, k: int) -> tuple[float, float]:
        """The resolutions at which k communities are best."""
        heights = np.minimum(np.concatenate([[np.inf], self._tree.matrix[:, 2], [0.0]]), self._highest)
        return float(heights[self.most - k + 1]), float(heights[self.most - k])

    def resolution(self, k: int) -> float:
        return self._highest if k == self.most else sum(self._range(k)) / 2

    def labels(self, k: int) -> Ints:
        return self._tree.cut(k)[self._finest]

    def refined(self, k: int) -> Ints:
        """With its borders moved, unless that changes the number."""
        labels = leiden(self._graph, self.resolution(k), self._seed, start := self.labels(k), passes=2)
        return labels if labels.max() + 1 == k else start

    def scores(self) -> dict[int, float]:
        """By modularity, and by how wide a range of resolutions gives a level. Failing a wide one, the finest wins."""
        ks = range(2, self.most + 1)
        lows, highs = np.transpose([self._range(k) for k in ks]) + small_cut(self._graph)
        highs[-1] = max(highs[-1], _WIDE_RANGE * lows[-1])
        qualities = np.maximum([modularity(self._links, self._tree.cut(k)) for k in ks], 1e-6)
        return dict(zip(ks, (np.sqrt(qualities) * np.log(highs / lows)).tolist(), strict=True))
