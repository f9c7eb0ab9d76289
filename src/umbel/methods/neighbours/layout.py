"""A map on which rows lie near their nearest neighbours: the layout of UMAP (McInnes, Healy and Melville 2018)."""

import numpy as np
from scipy import sparse

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled
from umbel.methods.decomposition import principal_scores
from umbel.methods.neighbours.graph import neighbours_of

_AXES, _NEIGHBOURS, _EPOCHS, _PUSHES, _LONGEST_STEP = 40, 12, 120, 4, 4.0


def neighbour_map(points: Floats | sparse.csr_array) -> Floats:
    """Two coordinates for each row. The distances between its islands mean little."""
    centred = points if sparse.issparse(points) else points - points.mean(axis=0)
    reduced = principal_scores(centred, min(_AXES, *points.shape))
    if sparse.issparse(points):  # Texts are compared by their angles.
        reduced /= np.maximum(np.linalg.norm(reduced, axis=1, keepdims=True), 1e-12)
        reduced = np.roll(reduced - reduced.mean(axis=0), -1, axis=1)
    rows = neighbours_of(reduced, max(2, min(_NEIGHBOURS, len(reduced) // 6))).rows
    start = np.pad(reduced, ((0, 0), (0, 1)))[:, :2]
    places = 3 * start / (start.std() or 1.0) + np.random.default_rng(0).normal(0, 0.01, start.shape)
    _settle(places, np.ascontiguousarray(rows, np.int64))
    return np.asarray(places)


@compiled
def _settle(places: Floats, neighbours: Ints) -> None:
    """Each link pulls its ends together, the nearer ones more often, and a few random rows push its first end away."""
    draw = 1
    for epoch in range(_EPOCHS):
        rate = 1 - epoch / _EPOCHS
        for row in range(len(places)):
            for rank in range(neighbours.shape[1]):
                if (epoch + row) % (1 + rank // 3):
                    continue
                for turn in range(1 + _PUSHES):
                    draw = (draw * 48271) % 2147483647
                    other = draw % len(places) if turn else neighbours[row, rank]
                    x, y = places[row, 0] - places[other, 0], places[row, 1] - places[other, 1]
                    square = x * x + y * y
                    force = 2 / ((0.001 + square) * (1 + square)) if turn else -2 / (1 + square)
                    x = rate * min(max(force * x, -_LONGEST_STEP), _LONGEST_STEP)
                    y = rate * min(max(force * y, -_LONGEST_STEP), _LONGEST_STEP)
                    places[row, 0] += x
                    places[row, 1] += y
                    if not turn:
                        places[other, 0] -= x
                        places[other, 1] -= y
