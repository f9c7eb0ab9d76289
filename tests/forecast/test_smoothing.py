"""The kernel, against the textbook's recursion and SciPy's optimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize

from umbel.methods.forecasting import kernel
from umbel.methods.forecasting.choice import METHODS, fit_smoothing
from umbel.methods.forecasting.models import first_states, fit_smoother
from umbel.methods.simd import BLOCK


def holt_winters(series, alpha, beta, gamma, damping, level, slope, *seasons):
    """The additive form, as Winters gives it."""
    seasons, forecasts = list(seasons), []
    for value in series:
        season, base = seasons.pop(0), level + damping * slope
        forecasts.append(base + season)
        new = alpha * (value - season) + (1 - alpha) * base
        level, slope = new, beta * (new - level) + (1 - beta) * damping * slope
        seasons.append(gamma * (value - level) + (1 - gamma) * season)
    return np.array(forecasts)


@pytest.mark.parametrize("seed", range(5))
def test_the_recursion_is_the_textbooks(seed):
    random = np.random.default_rng(seed)
    series, models = random.normal(size=30), random.random((kernel.SEASON + 4, BLOCK))
    expected = [holt_winters(series, *model) for model in models.T]
    kernel.advance(models, series, False, False, lines := np.empty((30, BLOCK)))
    assert np.allclose(lines.T, expected)


@pytest.mark.parametrize("seed", range(5))
def test_holts_fit_is_the_least_squares(seed):
    random = np.random.default_rng(seed)
    series = (random.normal(0, 0.02, 60).cumsum() + random.normal(0, 0.05, 60)).cumsum() + random.normal(0, 0.1, 60)
    series -= series.mean()

    def squares(free):
        return np.square(series - holt_winters(series, free[0], free[1], 0, 1, free[2], free[3], 0)).sum()

    best = minimize(squares, [0.5, 0.2, series[0], 0], bounds=[(1e-4, 0.9999)] * 2 + [(None, None)] * 2)
    ours = fit_smoother(series, METHODS["holt"], first_states(series, 1, "none"))
    assert ours.deviation**2 * (60 - 4) == pytest.approx(best.fun, rel=2e-3)


@pytest.mark.parametrize("seed", range(30))
def test_rough_series_get_finite_forecasts_inside_their_intervals(seed):
    random = np.random.default_rng(seed)
    series = random.lognormal(0, 1 + seed % 4, random.integers(3, 60)) * (
        random.random() < 0.5 or random.random() - 0.7
    )
    series *= (random.random(len(series)) < 0.4) if seed % 3 == 0 else 1
    middle, lower, upper = fit_smoothing(series, 4 + 8 * (seed % 2), None).forecast(24, 0.95, 0)
    assert (lower <= middle).all()
    assert (middle <= upper).all()
    assert np.abs(middle).max() <= 30 * np.abs(series).max()
