"""CSPA (Strehl and Ghosh 2002): rows are alike by the share of clusterings that put them together."""

from collections.abc import Sequence

import numpy as np
from sklearn.preprocessing import normalize

from umbel.core.arrays import Floats, Ints
from umbel.methods.kmeans import k_means


def consensus(members: Sequence[Ints], k: int, seed: int, weights: Floats | None = None) -> Ints:
    """The similarity is H H', where H has a 0/1 column for each cluster. So it is cut spectrally, and never formed."""
    shares = np.ones(len(members)) if weights is None else weights
    indicators = (labels[:, None] == np.arange(labels.max() + 1) for labels in members)
    marks = np.hstack([block * share**0.5 for block, share in zip(indicators, shares, strict=True)])
    marks /= np.sqrt(np.maximum(marks @ marks.sum(axis=0), 1e-300))[:, None]
    squares, directions = np.linalg.eigh(marks.T @ marks)
    leading = np.flatnonzero(squares > 1e-10)[-k:]
    return k_means(normalize(marks @ directions[:, leading] / np.sqrt(squares[leading])), k, seed, 10)
