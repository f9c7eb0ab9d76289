"""The scale on which each measurement is clustered: standardised, and logarithmic where the evidence favours that.

The logarithm is log(1 + (x - anchor) / width), continued as a straight line below the anchor. Anchor and width come
from the column's own quantiles, so a change of units, with or without an offset, changes nothing.
"""

import math
from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Floats
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.screening.magnitudes import mean_and_deviation

_POINTS = 200
# Widths to try, in units of the distance from the anchor to the median.
_WIDTHS = 2.0 ** np.arange(-9.0, 2.5, 0.5)
_LEAST_ROWS = 20
_FEW_VALUES = 12
_LEAST_BEND = 3.0


@dataclass(frozen=True)
class Scale:
    centre: float
    spread: float
    anchor: float = 0.0
    width: float = 0.0  # 0 for no logarithm; negative when the long tail is on the left

    def apply(self, values: Floats) -> Floats:
        return (_straightened(values, self.anchor, self.width) - self.centre) / self.spread

    def log_slope(self, values: Floats) -> Floats:
        """The log of the derivative of `apply`."""
        bend = 0 * values
        if self.width:
            bend = np.log(abs(self.width) + np.maximum((values - self.anchor) * np.sign(self.width), 0.0))
        return np.asarray(-math.log(self.spread) - bend)

    def bend(self, values: Floats) -> float:
        """How many times steeper the scale is at one end of the values than at the other."""
        return float(np.exp(np.ptp(self.log_slope(np.nanquantile(values, (0.01, 0.99)))))) if self.width else 1.0

    def undo(self, scaled: Floats) -> Floats:
        values = scaled * self.spread + self.centre
        if not self.width:
            return values
        values = values * np.sign(self.width)
        return np.asarray(self.anchor + self.width * np.where(values > 0, np.expm1(np.minimum(values, 700.0)), values))


def _straightened(values: Floats, anchor: float, width: float) -> Floats:
    if not width:
        return values
    steps = (values - anchor) / width
    return np.asarray(np.sign(width) * (np.log1p(np.maximum(steps, 0.0)) + np.minimum(steps, 0.0)))


def fit_scale(values: Floats, allow_log: bool = True) -> Scale:
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return Scale(0.0, 1.0)
    anchor, width = _logarithm(ordered) if allow_log and len(ordered) >= _LEAST_ROWS else (0.0, 0.0)
    ordered = _straightened(ordered, anchor, width)
    # Wild values count as if they were at a fence, or one of them would flatten the whole column.
    low, high = ordered[len(ordered) // 20], ordered[-1 - len(ordered) // 20]
    fenced = np.clip(ordered, 2 * low - high, 2 * high - low) if high > low else ordered
    centre, spread = mean_and_deviation(fenced)
    return Scale(centre, spread or 1.0, anchor, width)


def robust_scale(column: Floats) -> Scale:
    """Logarithmic only if the bulk is skewed, since a few outliers on one side would make any column seem so."""
    known = np.sort(column[~np.isnan(column)])
    bulk = known[len(known) // 25 : len(known) - len(known) // 25]
    return fit_scale(column, fit_scale(bulk).bend(bulk) > _LEAST_BEND)


def _logarithm(ordered: Floats) -> tuple[float, float]:
    """The anchor and width of the logarithm, if a small mixture explains the column better with it than without.

    Comparing mixtures, and not single Gaussians, keeps a small cluster at one end from passing for skew.
    """
    trim = len(ordered) // 200
    low, high = ordered[trim], ordered[-1 - trim]
    if high <= low or len(np.unique(ordered)) <= _FEW_VALUES:
        return 0.0, 0.0
    body = ordered[trim : len(ordered) - trim]
    centre, spread = mean_and_deviation(body)
    deviations = (body - centre) / spread
    skew = float(np.mean(deviations**2 * deviations))
    if abs(skew) < max(0.3, 2 * math.sqrt(6 / len(body))):
        return 0.0, 0.0
    anchor, sign = (low, 1.0) if skew > 0 else (high, -1.0)
    # Rows piled on the anchor say nothing about the tail, and would reward an ever narrower width.
    distances = np.sort(sign * (body - anchor))
    piled = int((distances == 0).sum())
    distances = distances[piled:]
    if len(distances) < _LEAST_ROWS // 2:
        return 0.0, 0.0
    from umbel.methods.screening.bumps import best_bic  # Only a skewed column needs Numba.

    unit = distances[len(distances) // 2]
    narrowest = distances[min(piled - 1, len(distances) // 2)] / unit
    points = _evened(distances / unit)
    weight = len(distances) / len(points)
    widths = _WIDTHS[narrowest * (1 - 1e-9) <= _WIDTHS]
    logs = np.log1p(points / widths[:, None])
    slopes = -np.log(points + widths[:, None]).sum(axis=1)
    single = slopes - len(points) * np.log(logs.std(axis=1))
    cost = math.log(len(distances))
    best = best_bic(points, weight, cost) + cost
    chosen = 0.0
    nearest = int(single.argmax())
    for place in sorted({nearest, max(nearest - 3, 0), min(nearest + 2, len(widths) - 1)}):
        bic = best_bic(logs[place], weight, cost) - 2 * weight * slopes[place] + cost
        if bic < best:
            best, chosen = bic, widths[place]
    if not chosen:
        return 0.0, 0.0
    # A model keeps the anchor, so it moves off the row that set it. The curve above that row stays the same.
    width, gap = chosen * unit, float(np.sort(sign * (body - anchor))[:MIN_GROUP_SIZE].mean())
    shift = 0.1 * width * (gap / (gap + width))
    return float(anchor - sign * shift), float(sign * (width - shift))


def _evened(ordered: Floats) -> Floats:
    """A few quantiles that stand for the column, with tied values spread across the gap that rounding closed."""
    distinct, counts = np.unique(ordered, return_counts=True)
    half = float(np.min(np.diff(distinct), initial=distinct[0])) / 2
    edges = np.column_stack([distinct - half, distinct + half]).ravel()
    shares = np.repeat(np.append(0, counts.cumsum()), 2)[1:-1] / len(ordered)
    count = min(len(ordered), _POINTS)
    return np.interp((np.arange(count) + 0.5 + 1e-6) / count, shares, edges)
