"""Texts as vectors of length 1."""

import numpy as np
from scipy import sparse

from umbel.core.arrays import Floats, Ints
from umbel.methods.text.words import texts_with


def rarities(counts: sparse.csr_array) -> Floats:
    """Each term's inverse document frequency, smoothed as scikit-learn does."""
    return np.asarray(np.log((1 + counts.shape[0]) / (1 + texts_with(counts))) + 1).round(5)


def tf_idf(counts: sparse.csr_array, rarity: Floats) -> sparse.csr_array:
    """A word's further uses in a text count for ever less."""
    weighted = counts.astype(np.float32)
    weighted.data = np.minimum(weighted.data, 1 + np.log(np.maximum(weighted.data, 1)))
    weighted.data *= rarity.astype(np.float32)[weighted.indices]
    squares = sparse.csr_array((np.square(weighted.data), weighted.indices, weighted.indptr), weighted.shape)
    lengths = np.sqrt(squares.sum(axis=1))
    weighted.data /= np.repeat(lengths, np.diff(weighted.indptr))
    return weighted


def unit_rows(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30))


def membership(labels: Ints, size: int) -> sparse.csr_array:
    """Times a matrix, it sums the rows of each cluster."""
    return sparse.csr_array((np.ones(len(labels), np.float32), (labels, np.arange(len(labels)))), (size, len(labels)))
