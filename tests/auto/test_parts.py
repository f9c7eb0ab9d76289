"""The statistics behind the choices, each against an independent reference."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from umbel.methods.data import Data
from umbel.methods.decomposition import fit_axes
from umbel.methods.metrics.agreement import best_overlaps
from umbel.methods.screening.correlations import pairwise_correlations, rank_shares
from umbel.methods.screening.dependence import shares_structure
from umbel.methods.screening.scales import fit_scale
from umbel.methods.screening.valleys import has_valley


def test_correlations_and_ranks_match_pandas():
    random = np.random.default_rng(0)
    values = (random.standard_normal((200, 4)) @ random.standard_normal((4, 4))).round(1) * [1e-20, 1, 1, 1e9]
    values[random.random(values.shape) < 0.2] = np.nan
    frame = pd.DataFrame(values)
    np.testing.assert_allclose(pairwise_correlations(values), frame.corr(), atol=1e-9)
    np.testing.assert_allclose(rank_shares(values), (frame.rank() - 0.5) / frame.count())


def test_dependence_is_found_without_correlation_and_seldom_in_noise():
    random = np.random.default_rng(0)
    x = random.standard_normal(500)
    values = np.column_stack([x, x**2 + random.standard_normal(500), random.random((500, 100))])
    related = shares_structure(Data.of_values(values))
    assert related[:2].all()
    assert related[2:].sum() <= 4


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_tail_is_straightened_and_the_scale_can_be_undone(sign):
    values = sign * np.random.default_rng(0).lognormal(3, 1.2, 1000)
    scale = fit_scale(values)
    assert abs(stats.skew(scale.apply(values))) < 0.5
    np.testing.assert_allclose(scale.undo(scale.apply(values)), values)
    slopes = (scale.apply(values + 1e-6) - scale.apply(values - 1e-6)) / 2e-6
    np.testing.assert_allclose(np.exp(scale.log_slope(values)), slopes, rtol=1e-3)


def test_a_small_far_cluster_is_not_taken_for_skew():
    values = np.random.default_rng(0).normal(np.repeat([0, 12], [900, 100]))
    assert fit_scale(values).width == 0


def test_valleys():
    random = np.random.default_rng(0)
    assert has_valley(random.normal(np.repeat([0, 6], 150)))
    one_peak = [random.random(800), random.lognormal(size=800), random.standard_t(2, 800), random.poisson(30, 800)]
    assert not any(has_valley(column.astype(float)) for column in one_peak)


@pytest.mark.parametrize("shape", [(400, 40), (60, 300)])
def test_axes_keep_the_planted_factors_and_place_rows_with_blanks(shape):
    random = np.random.default_rng(0)
    values = 0.5 * (random.standard_normal((shape[0], 3)) @ random.standard_normal((3, shape[1])))
    values += 0.3 * random.standard_normal(shape)
    axes = fit_axes(values, 20)
    leading = np.linalg.svd(values - values.mean(axis=0))[2][:3]
    assert 3 <= len(axes.directions) <= 4
    np.testing.assert_allclose(np.abs((axes.directions[:3] * leading).sum(axis=1)), 1, atol=1e-3)
    holed = np.where(random.random(shape) < 0.3, np.nan, values)
    assert np.abs(axes.project(holed)[0] - axes.project(values)[0]).mean() < 0.3


def test_best_overlaps():
    overlaps = best_overlaps(np.array([0, 0, 0, 1, 1]), np.array([1, 1, 0, 0, 0]), 3)
    np.testing.assert_allclose(overlaps, [2 / 3, 2 / 3, np.nan])
