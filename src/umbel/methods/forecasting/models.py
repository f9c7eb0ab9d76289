"""One model of exponential smoothing, fitted to a series, and the futures that it gives."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from umbel.core.arrays import Floats
from umbel.methods.forecasting import kernel
from umbel.methods.forecasting.kernel import DAMPING, LEVEL, LEVEL_WEIGHT, SEASON, SEASON_WEIGHT, SLOPE, TREND_WEIGHT
from umbel.methods.simd import BLOCK

# Past a monthly season, the starting indices are too many to optimise.
_LONGEST_FREE_SEASON, _SEASONS_FOR_A_START, _POINTS_FOR_A_START = 12, 6, 10
_STARTS = np.array(list(product((0.03, 0.15, 0.4, 0.8), (0.001, 0.02, 0.1, 0.3), (0.001, 0.3)))).T
_NAMES = {"level": LEVEL_WEIGHT, "trend": TREND_WEIGHT, "season": SEASON_WEIGHT, "damping": DAMPING}


class Form(NamedTuple):
    trend: str  # none, straight or damped
    season: str  # none, additive or multiplicative

    @property
    def weights(self) -> list[int]:
        is_used = True, self.trend != "none", self.season != "none", self.trend == "damped"
        return [row for row in range(LEVEL) if is_used[row]]


@dataclass(frozen=True)
class Smoother:
    form: Form
    model: Floats  # with the states after the last point, and the next step's season first
    is_relative: bool  # its errors grow with its forecasts
    deviation: float  # of its errors
    criterion: float  # AICc

    @property
    def parameters(self) -> dict[str, float]:
        return {name: float(self.model[row]) for name, row in _NAMES.items() if row in self.form.weights}

    def futures(self, shocks: Floats) -> Floats:
        """A path for each column of standard normal shocks. They come in whole blocks."""
        paths, models = shocks * self.deviation, np.repeat(self.model[:, None], shocks.shape[1], axis=1)
        kernel.advance(models, np.empty(0), self.form.season == "multiplicative", self.is_relative, paths)
        return paths

    def forecast(self, horizon: int) -> Floats:
        return self.futures(np.zeros((horizon, BLOCK)))[:, 0]


def first_states(series: Floats, period: int, season: str) -> Floats:
    """The level, the slope and the season's indices, by classical decomposition of the first years."""
    indices, early = np.zeros(1), series[: max(_POINTS_FOR_A_START, period * (season != "none"))]
    if season != "none":
        years, remove = series[: _SEASONS_FOR_A_START * period], np.subtract if season == "additive" else np.divide
        window = np.convolve(np.ones(period), np.ones(2 - period % 2))
        trend = np.convolve(years, window / window.sum(), "valid")
        steps = np.arange(len(trend)) + len(window) // 2
        indices = np.bincount(steps % period, remove(years[steps], trend)) / np.bincount(steps % period)
        indices = remove(indices, indices.mean())
        early = remove(early, indices[np.arange(len(early)) % period])
    times = np.arange(len(early)) - (len(early) - 1) / 2
    slope = times @ early / (times @ times)
    return np.array([early.mean(), slope, *indices])


def fit_smoother(series: Floats, form: Form, states: Floats) -> Smoother:
    """`series` is of a size near 1, and `states` are its `first_states`."""
    points, period, is_multiplicative = len(series), len(states) - 2, form.season == "multiplicative"
    models = np.empty((SEASON + period, BLOCK))
    models[:DAMPING], models[DAMPING], models[LEVEL:] = _STARTS, 0.95 if form.trend == "damped" else 1, states[:, None]
    if form.trend == "none":
        models[TREND_WEIGHT] = models[SLOPE] = 0
    else:  # The level is that in the middle of the early points. A line back from there may pass zero.
        level = states[0] - states[1] * (min(max(_POINTS_FOR_A_START, period), points) + 1) / 2
        models[LEVEL], models[SLOPE] = (states[0], 0) if is_multiplicative and level <= 0 else (level, states[1])
    models[SEASON_WEIGHT] *= form.season != "none"
    free = [*form.weights, LEVEL, *[SLOPE] * (form.trend != "none")]
    parameters = len(free) + period  # The last index follows from the others, and the errors' deviation counts too.
    free += range(SEASON, SEASON + period - 1) if period <= _LONGEST_FREE_SEASON else ()
    kernel.optimise(models, np.array(free), series, is_multiplicative)
    kernel.advance(models, series, is_multiplicative, False, lines := np.empty((points, BLOCK)))
    model = np.append(models[:SEASON, 0], models[SEASON + (points + np.arange(period)) % period, 0])
    with np.errstate(all="ignore"):
        squares, is_relative, spread = _errors(series, lines[:, 0])
        # The floor makes the simplest win among exact fits.
        misfit = points * np.log(np.maximum(squares / points, 1e-18))
    charge = 2 * parameters + 2 * parameters * (parameters + 1) / max(points - parameters - 1, 1)
    deviation = (spread / max(points - parameters + 1, points / 4)) ** 0.5
    return Smoother(form, model, is_relative, deviation, float(misfit + charge))


def _errors(series: Floats, forecasts: Floats) -> tuple[float, bool, float]:
    """Their squares in the series' units; whether they are likelier as shares of the forecasts; their own squares."""
    errors = series - forecasts
    squares, relative = float(errors @ errors), float(np.square(errors / forecasts).sum())
    rescaled = float(relative * np.exp(2 * np.log(forecasts).sum() / len(series)))
    return (rescaled, True, relative) if series.min() > 0 and rescaled < squares else (squares, False, squares)
