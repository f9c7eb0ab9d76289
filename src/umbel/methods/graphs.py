"""Graphs of nearest rows, and spectral clustering on them."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.preprocessing import normalize

from umbel.core.arrays import Floats, Ints
from umbel.methods.kmeans import k_means

_DENSE = 300


def affinities(distances: Floats, rows: Ints) -> sparse.csr_array:
    """Gaussian, on each row's own scale (Zelnik-Manor and Perona 2004)."""
    scales = distances[:, -1] + 1e-9 * (distances.max() or 1.0)
    weights = np.exp(-np.minimum(2 * distances**2 / (scales[:, None] * scales[rows]), 8))
    return symmetric_graph(weights, rows)


def symmetric_graph(weights: Floats, neighbours: Ints) -> sparse.csr_array:
    """From each row's links to its neighbours. A link that goes both ways has the sum of its weights."""
    size, count = neighbours.shape
    graph = sparse.csr_array((weights.ravel(), neighbours.ravel(), np.arange(size + 1) * count), (size, size))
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
    roots, (pieces, piece_of) = np.sqrt(graph.sum(axis=1)), connected_components(graph, directed=False)
    ranks = np.argsort(np.argsort(-np.bincount(piece_of), kind="stable"))[piece_of]
    known = normalize(sparse.csr_array((roots, (ranks, np.arange(len(roots))))))
    if pieces >= count:
        return np.ones(count), known[:count].T.toarray()
    scaled = sparse.csr_array(graph / roots[:, None] / roots)
    rest = LinearOperator(graph.shape, lambda vector: scaled @ vector - 3 * (known.T @ (known @ vector)), dtype=float)
    values, vectors = leading_vectors(rest, count - pieces)
    return np.append(np.ones(pieces), values), np.hstack([known.T.toarray(), vectors])


def spectral_labels(graph: sparse.csr_array, k: int, seed: int) -> Ints:
    """Ng, Jordan and Weiss (2002)."""
    return k_means(normalize(spectrum(graph, k)[1]), k, seed)


def modularity(graph: sparse.csr_array | sparse.coo_array, labels: Ints) -> float:
    edges = graph.tocoo()
    ends, shares = labels[edges.row], edges.data / edges.data.sum()
    return float(shares[ends == labels[edges.col]].sum() - np.square(np.bincount(ends, shares)).sum())
