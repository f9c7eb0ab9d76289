"""The yearly cycle of a daily series, whose season is the week. It is taken out before smoothing."""

from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Floats, Ints

WEEKS_IN_A_YEAR, _HARMONICS = 365.25 / 7, 10


@dataclass(frozen=True)
class YearlyCycle:
    length: float  # in steps
    coefficients: Floats
    is_multiplicative: bool

    def applied(self, values: Floats, first: int, sign: int = 1) -> Floats:
        """`values` start at step `first`. With a sign of -1 the cycle is taken out."""
        curve = sign * _waves(first + np.arange(len(values)), self.length) @ self.coefficients
        return values * np.exp(curve) if self.is_multiplicative else values + curve


def repeats(series: Floats, period: int) -> bool:
    """Whether points a season apart are far more alike than those within one, whatever the trend."""
    changes = (series[lag:] - series[:-lag] for lag in np.unique(np.linspace(1, period, 24).astype(int)))
    *within, apart = (own @ own / len(own) - (own.sum() / len(own)) ** 2 for own in changes)
    return bool(apart < 0.4 * np.mean(within))


def yearly_cycle(series: Floats, week: int) -> YearlyCycle | None:
    """If the series has two years, and they are alike."""
    year = int(length := week * WEEKS_IN_A_YEAR)
    if len(series) < 2 * year:
        return None
    values = np.log(series) if (is_multiplicative := bool(series.min() > 0)) else series
    weekly = np.convolve(values, np.ones(week) / week, "valid")
    if np.ptp(weekly) < 1e-9 or not repeats(weekly, year):
        return None
    # The trend is a curve through the means of whole years, in which the cycle cancels.
    means = np.convolve(weekly, np.ones(year) / year, "valid")
    steps = np.arange(len(weekly)) + (week - 1) / 2
    trend = np.polynomial.Polynomial.fit(steps[: len(means)] + (year - 1) / 2, means, min(len(series) // year - 1, 2))
    return YearlyCycle(length, np.linalg.lstsq(_waves(steps, length), weekly - trend(steps))[0], is_multiplicative)


def _waves(steps: Floats | Ints, length: float) -> Floats:
    angles = np.outer(steps, 2 * np.pi / length * np.arange(1, _HARMONICS + 1))
    return np.hstack([np.sin(angles), np.cos(angles)])
