"""Labels a row by the nearest of some means of rows, whose borders are tuned to give the fitted rows their labels."""

import math
from dataclasses import dataclass, field

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.labels import stratified_sample
from umbel.methods.microaggregation import microaggregate
from umbel.methods.neighbours.search import flattened, k_nearest, nearest_rows
from umbel.methods.screening.rounding import roundest

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 1000, 5_000_000
_RIVALS, _ROUNDS, _STEP = 12, 100, 0.6


@dataclass(frozen=True)
class Prototypes:
    points: Floats
    clusters: Ints  # from 1; 0 for noise
    # Added to each one's distance, or to its square unless the metric is Manhattan. Empty for none.
    offsets: Floats = field(default_factory=lambda: np.empty(0))
    # A row outside all these is noise. Empty where one limit serves them all.
    radii: Floats = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.clusters)

    def covers(self, rows: Floats) -> Bools:
        """Whether each row is within the radius of any, by Euclidean distance."""
        nearest, distances = nearest_rows(self.points, rows, "euclidean", offsets=-np.square(self.radii))
        return distances <= self.radii[nearest]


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
    given = clusters[nearest]
    radii: Floats = np.empty(0)
    if noise_reach is not None:
        radii = _radii(means, points, labels > 0, noise_reach)
        given = given * Prototypes(means, clusters, offsets, radii).covers(points)
    reach = rough_limit(2 * float(distances[labels > 0].max()))
    return PrototypeFit(Prototypes(means, clusters, offsets, radii), reach, float((given == labels).mean()))


def rough_limit(distance: float) -> float:
    """The next power of two, since the distance itself is that of a single row."""
    return 2.0 ** math.ceil(math.log2(distance)) if distance else 0.0


def fit_offsets(means: Floats, clusters: Ints, points: Floats, labels: Ints, metric: str) -> Floats:
    """Moves the borders between prototypes as a perceptron would, and keeps the round that mislabels fewest rows."""
    power = 1 if metric == "manhattan" else 2
    distances, near = k_nearest(means, points, _RIVALS, power == 1)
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


def _radii(means: Floats, points: Floats, is_member: Bools, reach: float) -> Floats:
    """Round radii of balls about the means that hold no noise, and between them all the members that they can."""
    limits = np.full(len(means), np.inf)
    if not is_member.all():
        limits = k_nearest(points[~is_member], means, 1)[0][:, 0]
    distances, near = k_nearest(means, points[is_member], _RIVALS)
    fits = distances < limits[near]
    rows, needed = np.flatnonzero(fits.any(axis=1)), np.zeros(len(means))
    chosen = rows, fits[rows].argmax(axis=1)
    np.maximum.at(needed, near[chosen], distances[chosen])
    rooms = reach if is_member.all() else np.minimum(reach, np.maximum(needed, np.median(distances[:, 0])))
    rooms = np.minimum(rooms, limits - needed)
    ends = zip((needed + 0.4 * rooms).tolist(), (needed + 0.9 * rooms).tolist(), strict=True)
    return np.array([roundest(low, high) if high else 0.0 for low, high in ends])
