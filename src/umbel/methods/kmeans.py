"""k-means: greedy k-means++ starts, and Lloyd's iteration, which skips the rows that cannot have changed sides.

A row's slack is how much nearer its centre is than the next. It shrinks by no more than the centres move, so a row is
measured again only when its slack is used up (Hamerly 2010). The result is that of the plain iteration.
"""

import math
from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.threads import map_in_threads
from umbel.methods.compiling import compiled
from umbel.methods.labels import without_gaps
from umbel.methods.simd import BLOCK, if_greater, larger, load_block, smaller, spread_block, store

_ROWS_IN_A_TASK, _ROWS_FOR_A_START, _ROWS_FOR_THE_VARIANCE = 32_768, 20_000, 2048
# Exact ties are common among scores and categories. This share of the variance settles them alike in any units.
_TIE_BREAK = 1e-10


@dataclass(frozen=True)
class KMeansFit:
    labels: Ints  # a label goes unused only if there are too few different rows
    centres: Floats
    between: float  # the sum of squares that the centres explain, plus a constant of the rows


def k_means(points: Floats, k: int, seed: int, runs: int = 4) -> Ints:
    """The labels, without gaps."""
    labels = fit_k_means(points, min(k, len(points)), np.random.default_rng(seed), runs).labels
    return without_gaps(labels)


def fit_k_means(
    points: Floats,
    k: int,
    random: np.random.Generator,
    runs: int = 1,
    weights: Floats | None = None,
    iterations: int = 300,
    tolerance: float = 1e-4,
) -> KMeansFit:
    """The best of some runs."""
    points = np.require(points, np.float64, ["C", "W"])
    starts = (points[k_means_plus_plus(points, k, random, weights)] for _ in range(runs))
    fits = [lloyd(points, start, weights, iterations, tolerance) for start in starts]
    most = max(fit.between for fit in fits)
    return next(fit for fit in fits if fit.between >= most * (1 - 1e-11))


def k_means_plus_plus(points: Floats, k: int, random: np.random.Generator, weights: Floats | None = None) -> Ints:
    """The rows that greedy k-means++ starts from (Arthur and Vassilvitskii 2007)."""
    weights = np.ones(len(points)) if weights is None else weights
    rows: Ints = np.arange(len(points))
    if len(points) > (most := max(_ROWS_FOR_A_START, 20 * k)):
        rows, weights = _coreset(points, weights, most, random)
    points = points[rows] - points[0]
    lengths, nearest, chosen = np.einsum("ij,ij->i", points, points), np.full(len(points), math.inf), []
    for place in range(k):
        odds = np.cumsum(weights * nearest if place else weights)
        draws = random.random(2 + int(math.log(k)) if place else 1) * odds[-1]
        tried = np.minimum(np.searchsorted(odds, draws), len(points) - 1)
        squares = np.maximum(np.minimum(lengths[tried, None] + lengths - 2 * points[tried] @ points.T, nearest), 0.0)
        costs = squares @ weights
        best = np.argmax(costs <= costs.min() * (1 + 1e-9))  # Rounding error must not settle a tie.
        chosen.append(tried[best])
        nearest = squares[best]
    return rows[chosen]


def _coreset(points: Floats, weights: Floats, size: int, random: np.random.Generator) -> tuple[Ints, Floats]:
    """Weighted rows, of which the far ones are likelier, so that a small far group is seen (Bachem et al. 2018)."""
    centre = _spaced(points).mean(axis=0)
    squares = np.maximum(np.einsum("ij,ij->i", points, points) - points @ (2 * centre) + centre @ centre, 0.0)
    odds = squares + (squares.mean() or 1.0)
    totals = np.cumsum(weights * odds)
    rows = np.searchsorted(totals, np.sort(random.random(size)) * totals[-1])
    return rows, 1 / odds[rows]


def _spaced(points: Floats) -> Floats:
    return points[:: 1 + len(points) // _ROWS_FOR_THE_VARIANCE]


def nearest_centres(points: Floats, centres: Floats) -> Ints:
    return lloyd(points, centres, iterations=0).labels


def lloyd(
    points: Floats, start: Floats, weights: Floats | None = None, iterations: int = 300, tolerance: float = 1e-4
) -> KMeansFit:
    """It ends when no row moves, or the centres' squared steps add up to `tolerance` times a column's variance."""
    points, centres = np.require(points, np.float64, ["C", "W"]), np.array(start, np.float64, order="C")
    weights = np.ones(len(points)) if weights is None else np.require(weights, np.float64, ["C", "W"])
    (k, width), variance = centres.shape, float(_spaced(points).var(axis=0).sum()) / max(points.shape[1], 1)
    labels, slacks, shrinkage = np.full(len(points), -1, np.intp), np.zeros(len(points)), np.zeros(k)
    # For each cluster: the sums about the first row, so that a distant origin costs no digits; the weight; the rows.
    totals = np.zeros((k, width + 2))
    tasks = [slice(first, first + _ROWS_IN_A_TASK) for first in range(0, len(points), _ROWS_IN_A_TASK)]

    def changes(rows: slice) -> Floats:
        change, scratch = np.zeros(totals.shape), np.zeros((width + 4, BLOCK))
        state = labels[rows], slacks[rows], shrinkage
        _reassign(points[rows], weights[rows], points[0], centres, _TIE_BREAK * variance, *state, change, scratch)
        return change

    is_settled = False
    for iteration in range(iterations + 1):
        totals += sum(map_in_threads(changes, tasks))
        if is_settled or iteration == iterations:
            break
        is_used = (totals[:, -1] > 0) & (totals[:, -2] > 0)
        means = np.where(
            is_used[:, None], points[0] + totals[:, :-2] / np.where(is_used, totals[:, -2], 1)[:, None], centres
        )
        if not is_used.all():
            _restart_unused(means, is_used, points, labels)
        steps, centres = np.sqrt(np.square(means - centres).sum(axis=1)), means
        shrinkage, is_settled = steps + steps.max(), bool(steps @ steps <= tolerance * variance)
    between = np.square(totals[:, :-2]).sum(axis=1) / np.where(totals[:, -2] > 0, totals[:, -2], np.inf)
    return KMeansFit(labels, centres, float(between.sum()))


def _restart_unused(centres: Floats, is_used: Bools, points: Floats, labels: Ints) -> None:
    """Each goes to the row that is then farthest from its own, unless all rows sit on theirs."""
    squares = np.square(points - centres[labels]).sum(axis=1)
    for unused in np.flatnonzero(~is_used):
        if squares.max() > 1e-20 * np.square(points[farthest := squares.argmax()] - points[0]).sum() + 1e-300:
            centres[unused] = points[farthest]
            squares = np.minimum(squares, np.square(points - centres[unused]).sum(axis=1))


@compiled
def _reassign(
    points: Floats,
    weights: Floats,
    origin: Floats,
    centres: Floats,
    tie_break: float,
    labels: Ints,
    slacks: Floats,
    shrinkage: Floats,
    change: Floats,
    scratch: Floats,
) -> None:
    """Gathers the rows without slack into blocks. The last lines of `scratch` hold what is found of each."""
    size, width = points.shape
    row = 0
    while row < size:
        count = 0
        while row < size and count < BLOCK:
            slacks[row] -= shrinkage[labels[row]]
            scratch[width, count] = row
            count += slacks[row] <= 0
            row += 1
        for lane in range(count):
            for column in range(width):
                scratch[column, lane] = points[int(scratch[width, lane]), column]
        least = second = spread_block(np.inf)
        nearest = spread_block(0.0)
        for centre in range(len(centres)):
            squares = spread_block(centre * tie_break)
            for column in range(width):
                gap = load_block(scratch, column, 0) - centres[centre, column]
                squares += gap * gap
            nearest = if_greater(least, squares, centre, nearest)
            second, least = smaller(second, larger(least, squares)), smaller(least, squares)
        store(scratch, width + 1, 0, nearest)
        store(scratch, width + 2, 0, least)
        store(scratch, width + 3, 0, larger(second - len(centres) * tie_break, 0.0))
        for lane in range(count):
            moved, new = int(scratch[width, lane]), int(scratch[width + 1, lane])
            slacks[moved] = math.sqrt(scratch[width + 3, lane]) - math.sqrt(scratch[width + 2, lane])
            label, sign = new, 1.0 if new != labels[moved] else 0.0
            while sign and label >= 0:  # Into the new cluster, and then out of the old.
                for column in range(width):
                    change[label, column] += sign * weights[moved] * (points[moved, column] - origin[column])
                change[label, width] += sign * weights[moved]
                change[label, width + 1] += sign
                label, sign = labels[moved] if sign > 0 else -1, -1.0
            labels[moved] = new
