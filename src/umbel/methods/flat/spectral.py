"""Spectral clustering on a graph of nearest rows, with k from the widest gap between its eigenvalues."""

import numpy as np

from umbel.core.arrays import Floats
from umbel.methods.flat.types import FlatFit, FlatOptions
from umbel.methods.graphs import affinities, spectral_labels, spectrum
from umbel.methods.neighbours import k_nearest

_SAMPLE, _MOST_TRIED, _SMALL = 5000, 15, 0.0001


def fit_spectral(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    firsts, copies = np.unique(points[:_SAMPLE], axis=0, return_index=True, return_inverse=True)[1:]
    rows, scores = points[firsts], dict[int, float]()  # Copies of a row would be each other's only neighbours.
    count = options.min_samples or int(np.clip(len(rows) ** 0.5 / 2, min(10, len(rows) // 3 + 1), 30))
    if len(rows) < 2:
        return FlatFit(np.zeros(len(copies), np.intp), {"k": 1}, rows, np.zeros(1, np.intp))
    graph = affinities(*k_nearest(rows, None, count))
    if not (k := options.k):
        values = 1 - spectrum(graph, min(_MOST_TRIED + 1, max(len(rows) // 3, 3), len(rows)))[0]
        gaps = np.diff(values)[1:] / (values[1:-1] + _SMALL)
        scores = dict(enumerate(np.log1p(np.maximum(gaps, 0)).tolist(), 2))
        k = max(scores, key=scores.__getitem__, default=len(rows))
    labels = spectral_labels(graph, min(k, len(rows)), seed)
    return FlatFit(labels[copies.ravel()], {"k": k, "min_samples": count}, rows, labels, scores=scores)
