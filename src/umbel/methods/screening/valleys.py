"""A test for a valley of density between two places on a line.

With one peak, a density is rarely lower midway than a t-like tail would be: that is, than the power mean, with
exponent -1/2, of its values at the two places. The test counts rows in three windows and gives the shortfall of the
middle one as a z-score. The tails of skewed and heavy-tailed clusters pass; gaps and necks do not.
"""

from itertools import combinations

import numpy as np
from scipy.special import ndtr

from umbel.core.arrays import Floats

_POWER = -0.5
_PLACES = np.array([0.35, 0.5, 0.65])
_QUANTILES = (0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97)
# High enough for the many places that are tried in each of many columns.
_CLEAR_VALLEY = 4.0
_ROWS = 1000
# By the best cut in two. A Gaussian has 0.66, and a column under this needs no closer look.
_LEAST_EXPLAINED = 0.69
# Added to each count, so that the square root of a Poisson count has nearly constant variance.
_OFFSET = 0.25


def valley_score(points: Floats, weights: Floats, ends: Floats, spreads: Floats, blur: float) -> float:
    """`ends` are the two places and `spreads` the widths of the peaks there. Each point is blurred by `blur`."""
    length = ends[1] - ends[0]
    half = length * np.minimum(_PLACES, 1 - _PLACES) / 2
    # A window on a narrow peak shrinks to fit it.
    halves = np.vstack([np.clip(spreads[:, None], half / 4, half), half])[:, :, None]
    centres = np.vstack([np.repeat(ends[:, None], len(_PLACES), axis=1), ends[0] + _PLACES * length])[:, :, None]
    edge = np.hypot(blur, 0.15 * half)[:, None]
    windows = ndtr((centres + halves - points) / edge) - ndtr((centres - halves - points) / edge)
    windows *= half[:, None] / halves
    counts, variances = windows @ weights + _OFFSET, windows**2 @ weights + _OFFSET
    shares = np.vstack([1 - _PLACES, _PLACES])
    expected = (shares * counts[:2] ** _POWER).sum(axis=0) ** (1 / _POWER)
    slopes = shares * (counts[:2] / expected) ** (_POWER - 1)
    noise = variances[2] / counts[2] + (slopes**2 * variances[:2]).sum(axis=0) / expected
    return float(np.max(2 * (np.sqrt(expected) - np.sqrt(counts[2])) / np.sqrt(noise)))


def has_valley(column: Floats) -> bool:
    """Whether a column, taken alone, plainly has more than one peak. Rounding and piles on one value do not count."""
    points = np.unique(column[~np.isnan(column)][:_ROWS])
    if len(points) < 20:
        return False
    inner = points[len(points) // 50 : len(points) - len(points) // 50]
    sums, lower = np.cumsum(inner - inner.mean())[:-1], np.arange(1, len(inner))
    if (sums**2 / (lower * (len(inner) - lower))).max() < _LEAST_EXPLAINED * inner.var():
        return False
    blur = float(np.median(np.diff(points)))
    return any(
        valley_score(points, np.ones(len(points)), np.array(ends), np.full(2, np.inf), blur) > _CLEAR_VALLEY
        for ends in combinations(np.quantile(points, _QUANTILES), 2)
    )
