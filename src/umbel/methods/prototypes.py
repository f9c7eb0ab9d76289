"""Labels a row by the nearest of some means of rows, whose borders are tuned to give the fitted rows their labels."""

import math
from dataclasses import dataclass, field

import numpy as np
from sklearn.neighbors import NearestNeighbors

from umbel.core.arrays import Floats, Ints
from umbel.methods.explain.rules import roundest
from umbel.methods.metrics.nearest import flattened, nearest_rows
from umbel.methods.metrics.sampling import stratified_sample
from umbel.methods.microaggregation import microaggregate

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 1000, 5_000_000
_RIVALS, _ROUNDS, _STEP = 12, 100, 0.6


@dataclass(frozen=True)
class Prototypes:
    points: Floats
    clusters: Ints  # from 1; 0 for noise
    # Added to each one's distance, or to its square unless the metric is Manhattan. Empty for none.
    offsets: Floats = field(default_factory=lambda: np.empty(0))
    # How far from each a row may lie and not be noise. Empty where one limit serves them all.
    radii: Floats = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.clusters)


@dataclass(frozen=True)
class PrototypeFit:
    prototypes: Prototypes
    reach: float  # a row that is farther from its prototype is unlike the fitted ones
    agreement: float  # the share of the fitted rows that get their own label


def rows_to_summarise(labels: Ints, width: int) -> Ints:
    """A large table gives a sample, which leaves out many rows and no cluster."""
    most = min(max(_MOST_CELLS // width, _FEWEST_ROWS), _MOST_ROWS)
    sample = stratified_sample(labels, most)
    return sample if len(sample) < 0.9 * len(labels) else np.arange(len(labels))


def fit_prototypes(points: Floats, labels: Ints, metric: str, noise_reach: float | None = None) -> PrototypeFit | None:
    """None if the rows are too few. `noise_reach` is how far from its rows the method that made noise lets one lie."""
    groups = microaggregate(flat := flattened(points, metric), labels - 1)
    if not len(groups.clusters):
        return None
    means, clusters = groups.means(flat), groups.clusters + 1
    offsets = fit_offsets(flattened(means, metric), clusters, flat, labels, metric)
    nearest, distances = nearest_rows(means, points, metric, offsets=offsets)
    given, radii = clusters[nearest], np.empty(0)
    if noise_reach is not None:
        radii = _radii(nearest, distances, labels > 0, len(means), noise_reach)
        given = given * (distances <= radii[nearest])
    reach = rough_limit(2 * float(distances[labels > 0].max()))
    return PrototypeFit(Prototypes(means, clusters, offsets, radii), reach, float((given == labels).mean()))


def rough_limit(distance: float) -> float:
    """The next power of two, since the distance itself is that of a single row."""
    return 2.0 ** math.ceil(math.log2(distance)) if distance else 0.0


def fit_offsets(means: Floats, clusters: Ints, points: Floats, labels: Ints, metric: str) -> Floats:
    """Moves the borders between prototypes as a perceptron would, and keeps the round that mislabels fewest rows."""
    power = 1 if metric == "manhattan" else 2
    search = NearestNeighbors(n_neighbors=min(_RIVALS, len(means)), p=power).fit(means)
    distances, near = search.kneighbors(points)
    is_own = clusters[near] == labels[:, None]
    at_border = is_own.any(axis=1) & ~is_own.all(axis=1)
    costs, near, is_own = distances[at_border] ** power, near[at_border], is_own[at_border]
    offsets: Floats = np.zeros(len(means))
    best = offsets
    fewest, every = len(points) + 1, np.arange(len(costs))
    for turn in range(_ROUNDS):
        totals = costs + offsets[near]
        own, rival = (np.where(mask, totals, np.inf).argmin(axis=1) for mask in (is_own, ~is_own))
        # With a little to spare, so that rounding cannot undo it.
        shortfalls = totals[every, own] - totals[every, rival] + 1e-3 * costs[every, own]
        if len(wrong := np.flatnonzero(shortfalls > 0)) < fewest:
            best, fewest, last_gain = offsets, len(wrong), turn
        if not len(wrong) or turn > last_gain + _ROUNDS // 4:
            break
        steps, changes = _STEP * shortfalls[wrong] + 0.01 * costs[wrong, own[wrong]], np.zeros((2, len(means)))
        for change, side in zip(changes, (rival, own), strict=True):
            np.maximum.at(change, near[wrong, side[wrong]], steps)
        offsets = offsets + changes[0] - changes[1]
    return best if best.any() else np.empty(0)


def _radii(nearest: Ints, distances: Floats, is_member: np.ndarray, size: int, reach: float) -> Floats:
    """For each prototype, a round number between its members and its noise."""
    order = np.lexsort((distances, nearest))
    usual, radii = float(np.median(distances[is_member])), np.empty(size)
    for place, rows in enumerate(np.split(order, np.bincount(nearest, minlength=size).cumsum()[:-1])):
        kept = int(np.append(0, np.where(is_member[rows], 1, -1).cumsum()).argmax())
        inner = float(distances[rows[kept - 1]]) if kept else 0.0
        room = reach if is_member.all() else min(reach, max(inner, usual))
        room = min(room, float(distances[rows[kept]]) - inner) if kept < len(rows) else room
        radii[place] = roundest(inner + 0.4 * room, inner + 0.9 * room) if room else inner
    return radii
