"""The different rows of a table and their neighbours, with rounding undone where it would pass for structure."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from umbel.core.arrays import Floats, Ints
from umbel.methods.data import row_numbers
from umbel.methods.neighbours.graph import Neighbours, neighbours_of
from umbel.methods.neighbours.search import k_nearest
from umbel.methods.screening.ties import dithered, rounding_step

_ROWS_IN_A_PROBE, _DENSEST_SHARE = 1000, 0.05


@dataclass(frozen=True)
class DistinctRows:
    points: Floats
    weights: Floats  # how many copies each has
    of_row: Ints
    originals: Ints | None  # if rounding was undone, a number for each row that its former copies share

    def neighbours(self, count: int, min_samples: int = 1) -> Neighbours:
        return neighbours_of(self.points, count, min_samples, self.weights)

    def labels_of_rows(self, labels: Ints) -> Ints:
        """Rows that were equal get the label that most of them have."""
        labels = labels[self.of_row]
        if self.originals is None:
            return labels
        votes = sparse.coo_array((np.ones(len(labels)), (self.originals, labels + 1))).tocsr()
        groups = np.repeat(np.arange(votes.shape[0]), np.diff(votes.indptr))
        return np.asarray(
            votes.indices[np.lexsort((-votes.data, groups))[votes.indptr[:-1]]][self.originals] - 1, np.intp
        )


def distinct_rows(points: Floats, count: int = 0, seed: int = 0) -> DistinctRows:
    """Of rows in random order. For a method that looks at `count` neighbours, coarsely rounded columns are dithered."""
    firsts, numbers = row_numbers(points)
    if count and len(coarse := _coarse_columns(points, count)):
        points, random = points.copy(), np.random.default_rng(seed)
        for column in coarse:
            points[:, column] = dithered(points[:, column], random)
        return DistinctRows(points, np.ones(len(points)), np.arange(len(points)), numbers)
    return DistinctRows(
        points if len(firsts) == len(points) else points[firsts], np.bincount(numbers) * 1.0, numbers, None
    )


def _coarse_columns(points: Floats, count: int) -> Ints:
    """The rounded ones, if a step is too long for the densest neighbourhoods to cross."""
    steps = np.array([rounding_step(column) for column in points[: 20 * _ROWS_IN_A_PROBE].T])
    if not steps.any():
        return np.empty(0, np.intp)
    radii = k_nearest(points, points[:_ROWS_IN_A_PROBE], count + 1)[0][:, -1]
    # A column that is just short of that would leave stripes once the others were spread out.
    is_coarse = steps.max() * (1 + 1e-9) >= np.quantile(radii, _DENSEST_SHARE)
    return np.flatnonzero(steps * is_coarse)
