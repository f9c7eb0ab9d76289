"""How well two groups of components are set apart, judged on the rows along the line that best separates them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Floats
from umbel.methods.features.valleys import valley_score
from umbel.methods.mixture.model import Data, Mixture

_LEAST_MEMBERSHIP = 0.02
# A row whose known cells hold less of the separation than this would fill any valley.
_LEAST_INFORMATION = 0.6
_CATEGORY_BLUR = 0.5
_ENOUGH, _ENOUGH_WHEN_WIDE, _WIDE_GAP = 1.5, 0.5, 4.0


@dataclass(frozen=True)
class Border:
    evidence: float  # the valley's z-score, less what choosing the line and the groups from these rows adds
    gap: float  # between the two medians, in the groups' own deviations
    confusion: float  # the greater share of one group's rows that would be given to the other

    @property
    def real(self) -> bool:
        return self.evidence >= (_ENOUGH_WHEN_WIDE if self.gap >= _WIDE_GAP else _ENOUGH)


def border_between(
    data: Data, mixture: Mixture, posteriors: Floats, floors: Floats, one: Sequence[int], other: Sequence[int]
) -> Border:
    members = np.vstack([posteriors[:, one].sum(axis=1), posteriors[:, other].sum(axis=1)])
    rows = np.flatnonzero(members.sum(axis=0) > _LEAST_MEMBERSHIP)
    members = members[:, rows]
    if members.sum(axis=1).min() < 1e-3:
        return Border(-math.inf, 0.0, 1.0)
    confusion = float(((members * (members < members[::-1])).sum(axis=1) / members.sum(axis=1)).max())
    points, informed, blur = _log_odds(data.take(rows), mixture, floors, one, other)
    order = np.argsort(points, kind="stable")
    points, members = points[order], (members * informed)[:, order]
    low, medians, high = np.transpose([_quantiles(points, weights) for weights in members])
    if medians[1] - medians[0] < 1e-9:
        return Border(-math.inf, 0.0, confusion)
    spreads = np.hypot((high - low) / 2, blur)
    score = valley_score(points, members.sum(axis=0), medians, spreads, blur)
    optimism = 2 * math.sqrt((len(floors) + len(data.levels)) / members.sum(axis=1).min())
    return Border(score - optimism, float((medians[1] - medians[0]) / max(spreads.mean(), 1e-9)), confusion)


def _quantiles(ordered: Floats, weights: Floats) -> Floats:
    totals = np.cumsum(weights)
    # The odd shares keep a sum of whole rows from landing exactly on one, where rounding would pick the side.
    return np.asarray(ordered[np.searchsorted(totals, np.array([0.160001, 0.500001, 0.840001]) * totals[-1])])


def _moments(mixture: Mixture, group: Sequence[int]) -> tuple[Floats, Floats, Floats]:
    part = mixture.select(np.array(group))
    mean = part.weights @ part.means
    offsets = part.means - mean
    covariance = np.tensordot(part.weights, part.full_covariances(), 1) + (offsets.T * part.weights) @ offsets
    return mean, covariance, part.weights @ part.shares


def _log_odds(
    data: Data, mixture: Mixture, floors: Floats, one: Sequence[int], other: Sequence[int]
) -> tuple[Floats, Floats, float]:
    """Each row's linear discriminant, a weight for how much its known cells say, and the blur due to rounding."""
    (mean, covariance, shares), (mean_2, covariance_2, shares_2) = _moments(mixture, one), _moments(mixture, other)
    pooled, step = (covariance + covariance_2) / 2, mean_2 - mean
    direction = np.linalg.solve(pooled, step)
    offsets = data.values - (mean + mean_2) / 2
    blank = np.isnan(offsets)
    offsets[blank] = 0.0
    points, informed = offsets @ direction, np.ones(len(data))
    variance = float(direction**2 @ floors)
    whole = max(float(direction @ step), 1e-12)
    from_categories = 0.0
    if data.levels:
        odds, middle = np.log(shares_2 / shares), (shares + shares_2) / 2
        firsts = np.cumsum((0, *data.levels[:-1]))
        from_categories = float((shares_2 - shares) @ odds)
        # One category alone always has gaps between its levels, so the strongest is blurred.
        spreads = np.add.reduceat(middle * odds**2, firsts) - np.add.reduceat(middle * odds, firsts) ** 2
        variance += _CATEGORY_BLUR * float(spreads.max())
    if len(rows := np.flatnonzero(blank.any(axis=1))):
        known = ~blank[rows]
        blocks = pooled * (known[:, :, None] & known[:, None, :]) + blank[rows, :, None] * np.eye(len(step))
        directions = np.linalg.solve(blocks, (step * known)[:, :, None])[:, :, 0]
        held = directions @ step
        points[rows] = np.einsum("ij,ij->i", offsets[rows], directions) * whole / np.maximum(held, 0.1 * whole)
        informed[rows] = np.where(held + from_categories < _LEAST_INFORMATION * (whole + from_categories), 1e-3, 1.0)
    if data.levels:
        points += np.where(data.codes < 0, 0.0, odds[data.codes + firsts]).sum(axis=1)
    return points, informed, math.sqrt(variance)
