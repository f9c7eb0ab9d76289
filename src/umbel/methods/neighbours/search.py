"""The nearest of some known rows to each new one: several by Euclidean distance, or one in any metric."""

import numpy as np
from scipy.spatial.distance import cdist

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.neighbours import exact
from umbel.methods.neighbours.kdtree import kd_tree

_CELLS_IN_A_BATCH, _ROWS_FOR_A_REACH, _ROWS_AROUND = 2_000_000, 2000, 20_000


def k_nearest(known: Floats, new: Floats, count: int, is_manhattan: bool = False) -> tuple[Floats, Ints]:
    """The distances from each new row to its nearest known ones, up to `count` of them, and which they are."""
    count = min(count, len(known))
    if not len(new):
        return np.empty((0, count)), np.empty((0, count), np.intp)
    distances, rows, _ = exact.search(kd_tree(known, is_manhattan), kd_tree(new), count)
    return distances if is_manhattan else np.sqrt(distances), rows.astype(np.intp)


def reach_of(points: Floats) -> float:
    """Twice as far as the loneliest of the first rows is from the next."""
    return 2 * float(k_nearest(points[:_ROWS_AROUND], points[:_ROWS_FOR_A_REACH], 2)[0].max()) or 1e-9


def nearest_rows(
    known: Floats,
    new: Floats,
    metric: str,
    categorical: Bools | None = None,
    weights: Floats | None = None,
    place: int = 1,
    ranges: Floats | None = None,
    offsets: Floats | None = None,
) -> tuple[Ints, Floats]:
    """Which row is the nearest, or with `place=2` the second nearest, and how far it is.

    `offsets` count against each known row in the choice, as `Prototypes` has them.
    """
    place = min(place, len(known))
    if metric not in ("gower", "hamming"):
        known, new, power = flattened(known, metric), flattened(new, metric), 1 if metric == "manhattan" else 2
        if offsets is None or not len(offsets):
            distances, rows = k_nearest(known, new, place, power == 1)
            return rows[:, -1], distances[:, -1]
        # An offset is a height above the plane in which the new rows lie.
        raised = np.column_stack([known, (offsets - offsets.min()) ** (1 / power)])
        rows = k_nearest(raised, np.pad(new, ((0, 0), (0, 1))), place, power == 1)[1][:, -1]
        return rows, np.linalg.norm(new - known[rows], power, axis=1)
    ranges = np.ptp(known, axis=0) if ranges is None else ranges
    rows, distances, length = np.empty(len(new), np.intp), np.empty(len(new)), max(1, _CELLS_IN_A_BATCH // len(known))
    for batch in (slice(first, first + length) for first in range(0, len(new), length)):
        totals = distances_between(new[batch], known, metric, categorical, weights, ranges)
        rows[batch] = totals.argmin(axis=1) if place == 1 else np.argpartition(totals, place - 1)[:, place - 1]
        distances[batch] = totals[np.arange(len(totals)), rows[batch]]
    return rows, distances


def distances_between(
    rows: Floats, other: Floats, metric: str, categorical: Bools | None, weights: Floats | None, ranges: Floats
) -> Floats:
    if metric not in ("gower", "hamming"):
        scipy_metric = "cityblock" if metric == "manhattan" else "euclidean"
        plain = cdist(flattened(rows, metric), flattened(other, metric), scipy_metric)
        return np.asarray(plain if metric in ("manhattan", "euclidean") else plain**2)
    matched = np.ones(rows.shape[1], bool) if categorical is None else categorical
    shares, totals = np.ones(rows.shape[1]) if weights is None else weights, np.zeros((len(rows), len(other)))
    for column, share in enumerate(shares / shares.sum()):
        gaps = np.abs(rows[:, column, None] - other[:, column])
        totals += share * (gaps > 0 if matched[column] else gaps / (ranges[column] or 1.0))
    return totals


def flattened(values: Floats, metric: str) -> Floats:
    """Rows between which Euclidean distance has the same order as the angle does."""
    if metric not in ("cosine", "correlation"):
        return values
    values = values - values.mean(axis=1, keepdims=True) if metric == "correlation" else values
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-300))
