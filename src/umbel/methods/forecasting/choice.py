"""Weighs the models of a series against each other, and tests the result on the series' own past."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Floats
from umbel.methods.forecasting.models import Form, Smoother, first_states, fit_smoother
from umbel.methods.forecasting.yearly import YearlyCycle, repeats, yearly_cycle
from umbel.methods.screening.magnitudes import quantiles_of_sorted
from umbel.methods.simd import BLOCK

METHODS = {
    "simple": Form("none", "none"),
    "holt": Form("straight", "none"),
    "damped": Form("damped", "none"),
    "additive": Form("straight", "additive"),
    "multiplicative": Form("straight", "multiplicative"),
}
_LEAST_FOR_A_TREND, _BLOCKS_OF_PATHS, _ORIGINS = 10, 125, 3
# Akaike's weights would have 2. They trust the leader too far, because AICc looks only one step ahead.
_TEMPERATURE = 8.0
_COMPLETE, _BEYOND_CHANCE = 0.8, 0.999
_DIGITS = 12  # The rest is rounding noise, which would put an exact series outside its own interval.


def method_of(form: Form) -> str:
    return form.season if form.season != "none" else {"none": "simple", "straight": "holt"}.get(form.trend, "damped")


@dataclass(frozen=True)
class SmoothingFit:
    smoothers: list[Smoother]  # the best first
    weights: Floats
    unit: float  # the series was divided by it
    points: int
    cycle: YearlyCycle | None

    @property
    def shares(self) -> dict[str, float]:
        """Of each method that was tried, in the forecast."""
        methods = np.array([method_of(smoother.form) for smoother in self.smoothers])
        return {method: float(self.weights[methods == method].sum()) for method in METHODS if method in methods}

    @property
    def method(self) -> str:
        return max(shares := self.shares, key=lambda method: shares[method])

    @property
    def criteria(self) -> dict[str, float]:
        """The AICc of each method's best model."""
        return {method: self._best_of(method).criterion for method in self.shares}

    @property
    def parameters(self) -> dict[str, float]:
        return self._best_of(self.method).parameters

    def _best_of(self, method: str) -> Smoother:
        return next(smoother for smoother in self.smoothers if method_of(smoother.form) == method)

    def forecast(self, horizon: int, level: float, seed: int) -> tuple[Floats, Floats, Floats]:
        """With its lower and upper ends, from futures of which each model simulates its share."""
        shocks, cuts = _shocks(horizon, seed), np.round(np.append(0, self.weights.cumsum()) * _BLOCKS_OF_PATHS)
        middle, paths = np.zeros(horizon), []
        for smoother, weight, first, stop in zip(self.smoothers, self.weights, cuts, cuts[1:], strict=False):
            middle += weight * smoother.forecast(horizon) if weight else 0
            paths += [smoother.futures(shocks[:, int(first) * BLOCK : int(stop) * BLOCK])] if stop > first else []
        ordered = np.sort(np.hstack(paths))
        lower, median, upper = np.array(
            [quantiles_of_sorted(own, (0.5 - level / 2, 0.5, 0.5 + level / 2)) for own in ordered]
        ).T
        return self._restored(middle), self._restored(middle + lower - median), self._restored(middle + upper - median)

    def _restored(self, future: Floats) -> Floats:
        future = self.cycle.applied(future, self.points) if self.cycle else future
        return np.round(future * self.unit, min(_DIGITS - math.ceil(math.log10(self.unit)), 300))


@lru_cache(2)
def _shocks(horizon: int, seed: int) -> Floats:
    return np.random.default_rng(seed).standard_normal((horizon, _BLOCKS_OF_PATHS * BLOCK))


def applicable_methods(series: Floats, period: int) -> list[str]:
    methods = ["simple", "holt", "damped"] if len(series) >= _LEAST_FOR_A_TREND else ["simple"]
    if 1 < period <= len(series) / 2:
        methods += ["additive", "multiplicative"] if series.min() > 0 else ["additive"]
    return methods


def _forms_for(series: Floats, period: int) -> list[Form]:
    methods = applicable_methods(series, period)
    trends = ("none", "straight", "damped") if "holt" in methods else ("none",)
    return [Form(trend, season) for season in dict.fromkeys(METHODS[own].season for own in methods) for trend in trends]


def fit_smoothing(series: Floats, period: int, method: str | None, week: int = 0) -> SmoothingFit:
    """With no method named, every model that the series allows has a share. A daily series has `week` steps a week."""
    series = series / (unit := float(np.abs(series).mean()) or 1.0)
    if cycle := yearly_cycle(series, week) if week and not method else None:
        series = cycle.applied(series, 0, -1)
    forms = [METHODS[method]] if method else _forms_for(series, period)
    states = {season: first_states(series, period, season) for season in {form.season for form in forms}}
    smoothers = sorted(
        (fit_smoother(series, form, states[form.season]) for form in forms), key=lambda own: own.criterion
    )
    smoothers = [own for own in smoothers if np.isfinite(own.criterion)] or [
        fit_smoother(series, (plain := METHODS["simple"]), first_states(series, period, plain.season))
    ]
    criteria = np.array([smoother.criterion for smoother in smoothers])
    # AICc charges for each step of a season, and looks one step ahead. A long season then loses, however plain it is.
    is_seasonal = np.array([smoother.form.season != "none" for smoother in smoothers])
    if is_seasonal.any() and repeats(series, period):
        criteria[~is_seasonal] = np.inf
    weights = np.exp((criteria.min() - criteria) / _TEMPERATURE)
    return SmoothingFit(smoothers, weights / weights.sum(), unit, len(series), cycle)


def shortfall_of_last(series: Floats, period: int, week: int) -> float | None:
    """What the last point should have been, if it is so far below that its period may not have been over."""
    if len(series) <= _LEAST_FOR_A_TREND or series.min() < 0:
        return None
    last, earlier = series[-1], series[-1 - period] if period < len(series) else 0
    if last >= _COMPLETE * max(series[-2], earlier):
        return None
    expected, lower, _ = fit_smoothing(series[:-1], period, None, week).forecast(1, _BEYOND_CHANCE, 0)
    return float(expected[0]) if last < min(lower[0], _COMPLETE * expected[0]) else None


class BacktestFold(NamedTuple):
    start: int
    forecast: Floats
    lower: Floats
    upper: Floats
    naive: Floats


def back_test(
    series: Floats, period: int, method: str | None, horizon: int, level: float, seed: int, week: int = 0
) -> list[BacktestFold]:
    """Forecasts of the last stretches from the points before each. If no method is named, each chooses its own."""
    season = period if len(series) > 2 * period else 1
    least = max(2 * season, _LEAST_FOR_A_TREND, len(series) // 2)
    if (length := min(horizon, len(series) - least)) < 1:
        return []
    folds = []
    for start in range(len(series) - length, least - 1, -length)[:_ORIGINS]:
        if method is None or method in applicable_methods(series[:start], period):
            made = fit_smoothing(series[:start], period, method, week).forecast(length, level, seed)
            folds.append(BacktestFold(start, *made, np.resize(series[start - season : start], length)))
    return folds[::-1]
