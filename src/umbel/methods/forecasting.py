"""Exponential smoothing by statsmodels, with the choice of method, intervals and a back-test."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from statsmodels.tsa.holtwinters import ExponentialSmoothing, HoltWintersResults

from umbel.core.arrays import Floats

# The trend, whether it is damped, and the season.
METHODS = {
    "simple": (None, False, None),
    "holt": ("add", False, None),
    "damped": ("add", True, None),
    "additive": ("add", False, "add"),
    "multiplicative": ("add", False, "mul"),
}
_LEAST_FOR_A_TREND, _PATHS, _ORIGINS = 10, 4000, 3
_PARAMETERS = {"level": "smoothing_level", "trend": "smoothing_trend", "season": "smoothing_seasonal"}


@dataclass(frozen=True)
class SmoothingFit:
    method: str
    criteria: dict[str, float]  # the AICc of each method that was tried
    fit: HoltWintersResults
    unit: float  # the series was divided by it, since the optimiser's tolerances are absolute

    @property
    def parameters(self) -> dict[str, float]:
        fitted = {name: self.fit.params[key] for name, key in (_PARAMETERS | {"damping": "damping_trend"}).items()}
        return {name: float(value) for name, value in fitted.items() if np.isfinite(value)}

    def forecast(self, horizon: int, level: float, seed: int) -> tuple[Floats, Floats, Floats]:
        """With its lower and upper ends, from simulated futures."""
        with np.errstate(divide="ignore"):  # It takes the log of an exact fit's error.
            middle = self.fit.forecast(horizon)
        error = "mul" if self.method == "multiplicative" else "add"
        paths = self.fit.simulate(horizon, repetitions=_PATHS, error=error, rng=np.random.default_rng(seed))
        spread = np.reshape(paths, (horizon, -1))
        lower, upper = np.quantile(spread, [(1 - level) / 2, (1 + level) / 2], axis=1) - np.median(spread, axis=1)
        return middle * self.unit, (middle + lower) * self.unit, (middle + upper) * self.unit


def applicable_methods(series: Floats, period: int) -> list[str]:
    methods = ["simple", "holt", "damped"] if len(series) >= _LEAST_FOR_A_TREND else ["simple"]
    if 1 < period <= len(series) / 2:
        methods += ["additive", "multiplicative"] if series.min() > 0 else ["additive"]
    return methods


def fit_smoothing(series: Floats, period: int, method: str | None) -> SmoothingFit:
    unit, fits = float(np.abs(series).mean()) / 100 or 1.0, {}
    for name in [method] if method else applicable_methods(series, period):
        trend, is_damped, season = METHODS[name]
        # Past a monthly season, the starting indices are too many to optimise.
        start = "heuristic" if season and period > 12 else "estimated"
        options = {"seasonal_periods": period if season else None, "initialization_method": start}
        with warnings.catch_warnings(action="ignore"):  # It warns of an exact fit, and of an optimum on a bound.
            fits[name] = ExponentialSmoothing(series / unit, trend, is_damped, season, **options).fit()
    criteria = {name: _criterion(fit, len(series), period if METHODS[name][2] else 0) for name, fit in fits.items()}
    # AICc charges for each step of a season, and looks one step ahead. A long season then loses, however plain it is.
    seasonal = [name for name in criteria if METHODS[name][2] and _repeats(series, period)]
    best = min(seasonal or criteria, key=lambda name: criteria[name])
    return SmoothingFit(best, criteria, fits[best], unit)


def _repeats(series: Floats, period: int) -> bool:
    """Whether points a season apart are far more alike than those within one, whatever the trend."""
    lags = np.unique(np.linspace(1, period, 24).astype(int))
    *within, apart = (np.var(series[lag:] - series[:-lag]) for lag in lags)
    return bool(apart < 0.4 * np.mean(within))


def _criterion(fit: HoltWintersResults, points: int, seasons: int) -> float:
    """AICc, with a floor under the error so that among exact fits the simplest wins."""
    free = 2 + 2 * bool(fit.model.trend) + bool(fit.model.damped_trend) + seasons
    error = max(float(np.nan_to_num(fit.sse, nan=1e300)) / points, 1e-6)
    return float(points * np.log(error) + 2 * free + 2 * free * (free + 1) / max(points - free - 1, 1))


class BacktestFold(NamedTuple):
    start: int
    forecast: Floats
    lower: Floats
    upper: Floats
    naive: Floats


def back_test(
    series: Floats, period: int, method: str | None, horizon: int, level: float, seed: int
) -> list[BacktestFold]:
    """Forecasts of the last stretches from the points before each. If no method is named, each chooses its own."""
    season = period if len(series) > 2 * period else 1
    least = max(2 * season, _LEAST_FOR_A_TREND, len(series) // 2)
    if (length := min(horizon, len(series) - least)) < 1:
        return []
    folds = []
    for start in range(len(series) - length, least - 1, -length)[:_ORIGINS]:
        if method is None or method in applicable_methods(series[:start], period):
            made = fit_smoothing(series[:start], period, method).forecast(length, level, seed)
            folds.append(BacktestFold(start, *made, np.resize(series[start - season : start], length)))
    return folds[::-1]
