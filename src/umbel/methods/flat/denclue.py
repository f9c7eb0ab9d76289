"""DENCLUE 2.0 (Hinneburg and Gabriel 2007): each row climbs a kernel estimate of the density to its peak."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.threads import map_in_threads
from umbel.methods.flat.types import FlatFit, FlatOptions
from umbel.methods.labels import without_small
from umbel.methods.neighbours.search import k_nearest, reach_of

_SAMPLE, _ROWS_IN_A_TASK = 3000, 100
_GAIN, _FEWEST_STEPS, _MOST_STEPS, _LEAST_RADIUS, _FURTHER_CLIMBS = 1e-6, 3, 300, 0.01, 2
_OF_EVEN_DENSITY, _OF_SCOTT = 0.5, 0.8


def step(places: Floats, points: Floats) -> tuple[Floats, Floats]:
    """In units of the bandwidth: the kernels' sum at each place, and their weighted mean, which lies higher."""
    kernels = places @ points.T
    kernels -= np.square(points).sum(axis=1) / 2
    kernels -= np.square(places).sum(axis=1, keepdims=True) / 2
    np.exp(np.maximum(kernels, -40, out=kernels), out=kernels)
    heights = kernels.sum(axis=1)
    return heights, kernels @ points / heights[:, None]


def _climbed(starts: Floats, points: Floats, gain: float) -> Floats:
    """For each start: the height there and at its end, the length of its last two steps, and its end."""
    places, heights, last_two = starts.copy(), np.zeros((2, len(starts))), np.zeros((2, len(starts)))
    moving = np.arange(len(starts))
    for turn in range(_MOST_STEPS):
        new, moved = step(places[moving], points)
        last_two[turn % 2, moving] = np.linalg.norm(moved - places[moving], axis=1)
        is_rising = (new - heights[1, moving] > gain * new) | (turn + 1 < _FEWEST_STEPS)
        places[moving], heights[bool(turn) :, moving] = moved, new
        if not len(moving := moving[is_rising]):
            break
    return np.column_stack([*heights, np.maximum(last_two.sum(axis=0), _LEAST_RADIUS), places])


def peaks(points: Floats) -> tuple[Ints, Floats, Floats]:
    """Each row's peak, and the height at the row and at its end. Ends that are linked but not all alike climb on."""

    def climb(starts: Floats, gain: float) -> Floats:
        tasks = np.array_split(starts, 1 + len(starts) // _ROWS_IN_A_TASK)
        return np.vstack(map_in_threads(lambda some: _climbed(some, points, gain), tasks))

    ends = climb(points, _GAIN)
    for further in range(_FURTHER_CLIMBS + 1):
        linked = cdist(ends[:, 3:], ends[:, 3:]) <= ends[:, 2] + ends[:, 2:3]
        labels = connected_components(sparse.csr_array(linked), directed=False)[1]
        loose = np.flatnonzero(np.isin(labels, labels[linked.sum(axis=1) < np.bincount(labels)[labels]]))
        if not len(loose) or further == _FURTHER_CLIMBS:
            break
        ends[loose, 1:] = climb(ends[loose, 3:], _GAIN / 100 ** (further + 1))[:, 1:]
    return labels, ends[:, 0], ends[:, 1]


def fit_denclue(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    rows, (size, width) = points[:_SAMPLE], points[:_SAMPLE].shape
    progress.stage("Climbing the density")
    # In many columns Scott's rule would leave each row on a peak of its own.
    spacing = float(np.median(k_nearest(rows, rows, max(round(size**0.5 / 2), 3))[0][:, -1]))
    scott = _OF_SCOTT * float(rows.var(axis=0).mean()) ** 0.5 * size ** (-1 / (width + 4))
    bandwidth = options.bandwidth or max(scott, spacing / 2.2) or 1.0
    scaled = (rows - rows.mean(axis=0)) / bandwidth
    labels, heights, tops = peaks(scaled)
    even = size * np.exp(-np.log(np.maximum(np.ptp(scaled, axis=0) / np.sqrt(2 * np.pi), 1)).sum())
    share, least = _OF_EVEN_DENSITY if options.min_density is None else options.min_density, options.least_cluster(size)
    # Chance alone leaves bumps in an even background, so a peak must stand well above one.
    is_low = (heights < share * even) | (tops < min(3 * share * even, tops.max() / 2))
    least_in_sample = max(round(least * (size / len(points) if options.min_size else 1)), 1)
    labels = without_small(np.where(is_low, -1, labels), least_in_sample)
    parameters = {"bandwidth": bandwidth, "min_density": share, "min_size": least}
    return FlatFit(labels, parameters, rows, labels, reach_of(rows))
