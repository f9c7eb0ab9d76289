"""How well two groups of components are set apart, judged on the rows along the line that best separates them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from umbel.core.arrays import Floats
from umbel.methods.data import Data
from umbel.methods.mixture.model import Mixture
from umbel.methods.screening.valleys import valley_score

_LEAST_MEMBERSHIP = 0.02
# A row whose known cells hold less of the separation than this would fill any valley.
_LEAST_INFORMATION = 0.6
_CATEGORY_BLUR = 0.5
_PILED, _OTHER_DIFFERENCES = 0.6, 3.0
_SEVERAL, _SCORES = 4, 10
_FAR, _PLENTY = 7.0, 20


@dataclass(frozen=True)
class Border:
    evidence: float  # the valley's z-score, less what choosing the line and the groups from these rows adds
    gap: float  # between the two medians, in the groups' own deviations
    confusion: float  # the greater share of one group's rows that would be given to the other
    rows: float = 0.0  # in the smaller group
    real: bool = False  # the verdict, which also depends on the fit as a whole


@dataclass(frozen=True)
class Side:
    """A group of components, as one."""

    members: Floats  # each row's posterior
    mean: Floats
    covariance: Floats
    shares: Floats

    @classmethod
    def of(cls, mixture: Mixture, posteriors: Floats, group: Sequence[int]) -> "Side":
        part = mixture.select(np.array(group))
        mean = part.weights @ part.means
        offsets = part.means - mean
        covariance = np.tensordot(part.weights, part.full_covariances(), 1) + (offsets.T * part.weights) @ offsets
        return cls(posteriors[:, group].sum(axis=1), mean, covariance, part.weights @ part.shares)


def border_between(data: Data, floors: Floats, one: Side, other: Side, piles: int = 2) -> Border:
    """A pile on one value, at a cap or at zero, is a peak but no cluster: its border must hold without that column."""
    border = _border(data, floors, one, other)
    if (
        math.isinf(border.evidence)
        or not (piles and len(floors))
        or (column := _piled_column(data, one, other)) is None
    ):
        return border
    kept = np.flatnonzero(np.arange(len(floors)) != column)
    if not len(kept) and not data.levels:
        return Border(-math.inf, 0.0, 0.5)
    first, second = (
        replace(side, mean=side.mean[kept], covariance=side.covariance[np.ix_(kept, kept)]) for side in (one, other)
    )
    rest = border_between(replace(data, values=data.values[:, kept]), floors[kept], first, second, piles - 1)
    return (
        border
        if rest.gap > _OTHER_DIFFERENCES or rest.evidence > 0.5
        else replace(rest, confusion=float(ndtr(-rest.gap / 2)))
    )


def _piled_column(data: Data, one: Side, other: Side) -> int | None:
    """The column that most divides the sides, if one side sits on a single value of it and the other begins there."""
    step = other.mean - one.mean
    column = int((step**2 / np.diag(one.covariance + other.covariance)).argmax())
    cells = data.values[:, column]
    # In a table of scores every value is a pile, and the floors see to those.
    if len(step) >= _SEVERAL and len(np.unique(cells[~np.isnan(cells)])) <= _SCORES:
        return None
    for piled, spread in ((one, other), (other, one)):
        own, theirs = (cells[(side.members > 0.5) & ~np.isnan(cells)] for side in (piled, spread))
        if not len(own) or not len(theirs):
            return None
        pile = np.partition(own, len(own) // 2)[len(own) // 2]
        if (own == pile).mean() > _PILED and len(own) > 2:
            distances = np.abs(theirs - pile)
            next_value = np.abs(cells - pile)[np.abs(cells - pile) > 0].min(initial=math.inf)
            in_steps = len(np.unique(theirs)) < len(theirs) / 4
            if np.quantile(distances, 0.05, method="lower") <= max(theirs.std(), next_value * in_steps):
                return column
    return None


def _border(data: Data, floors: Floats, one: Side, other: Side) -> Border:
    step, smaller = other.mean - one.mean, float(min(one.members.sum(), other.members.sum()))
    distance = math.sqrt(abs(float(step @ np.linalg.solve((one.covariance + other.covariance) / 2, step))))
    # Most pairs are like this, and their rows need no look.
    if distance > _FAR and smaller > _PLENTY + len(floors):
        return Border(math.inf, distance, 0.0, smaller)
    members = np.vstack([one.members, other.members])
    rows = np.flatnonzero(members.sum(axis=0) > _LEAST_MEMBERSHIP)
    members = members[:, rows]
    if members.sum(axis=1).min() < 1e-3:
        return Border(-math.inf, 0.0, 1.0)
    confusion = float(((members * (members < members[::-1])).sum(axis=1) / members.sum(axis=1)).max())
    points, informed, blur = _log_odds(data.take(rows), floors, one, other)
    order = np.argsort(points, kind="stable")
    points, members = points[order], (members * informed)[:, order]
    low, medians, high = np.transpose([_quantiles(points, weights) for weights in members])
    if medians[1] - medians[0] < 1e-9:
        return Border(-math.inf, 0.0, confusion)
    spreads = np.hypot((high - low) / 2, blur)
    score = valley_score(points, members.sum(axis=0), medians, spreads, blur)
    smaller = float(members.sum(axis=1).min())
    optimism = 2 * math.sqrt((len(floors) + len(data.levels)) / smaller)
    return Border(score - optimism, float((medians[1] - medians[0]) / max(spreads.mean(), 1e-9)), confusion, smaller)


def _quantiles(ordered: Floats, weights: Floats) -> Floats:
    totals = np.cumsum(weights)
    # The odd shares keep a sum of whole rows from landing exactly on one, where rounding would pick the side.
    return np.asarray(ordered[np.searchsorted(totals, np.array([0.160001, 0.500001, 0.840001]) * totals[-1])])


def _log_odds(data: Data, floors: Floats, one: Side, other: Side) -> tuple[Floats, Floats, float]:
    """Each row's linear discriminant, a weight for how much its known cells say, and the blur due to rounding."""
    pooled, step = (one.covariance + other.covariance) / 2, other.mean - one.mean
    direction = np.linalg.solve(pooled, step)
    offsets = data.values - (one.mean + other.mean) / 2
    blank = np.isnan(offsets)
    offsets[blank] = 0.0
    points, informed = offsets @ direction, np.ones(len(data))
    variance = float(direction**2 @ floors)
    whole = max(float(direction @ step), 1e-12)
    from_categories = 0.0
    if data.levels:
        odds, middle = np.log(other.shares / one.shares), (one.shares + other.shares) / 2
        firsts = np.cumsum((0, *data.levels[:-1]))
        from_categories = float((other.shares - one.shares) @ odds)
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
