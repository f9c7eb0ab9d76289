"""EM climbs, keeps to its family, and survives degenerate tables."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.mixture.reference import blobs, random_problem
from umbel import GaussianMixture
from umbel.core.families import FAMILIES
from umbel.methods.data import Data
from umbel.methods.mixture.em import Constraints, Stopping, run_em
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.floors import variance_floors
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.mixture.starts import Starts

every_family = pytest.mark.parametrize("family", FAMILIES)


def fitted(data, k, family, iterations=40, weights=None, **options):
    constraints = Constraints(Family(family), variance_floors(data.values), data.levels, **options)
    starts = Starts(data, weights, np.random.default_rng(0))
    start = starts.mixture(starts.partition("random", k), k, constraints)
    return run_em(PackedRows(data, weights), start, constraints, Stopping(iterations, 0.0), recoveries=0)


def coarse_scores():
    """Whole numbers with so few values that the floors bind."""
    return Data.of_values(np.round(blobs(300, 4, 3, spread=2.0) * [0.2, 0.3, 0.5, 3]))


@every_family
@pytest.mark.parametrize("degrees", [math.inf, 4.0])
@pytest.mark.parametrize("blanks", [0.0, 0.2])
def test_the_log_likelihood_never_falls(family, blanks, degrees):
    data, _ = random_problem(400, 4, 3, blanks=blanks, levels=(3,))
    history = fitted(data, 3, family, weights=np.linspace(0.5, 3, 400), degrees=degrees).history
    assert np.diff(history).min() > -1e-9
    assert history[-1] > history[0] + 0.01


@every_family
@pytest.mark.parametrize("k", [2, 3, 5])
def test_the_log_likelihood_never_falls_where_floors_bind(family, k):
    assert np.diff(fitted(coarse_scores(), k, family).history).min() > -1e-9


@every_family
def test_covariances_have_the_form_that_the_letters_name(family):
    covariances = fitted(Data.of_values(blobs(400, 3, 3)), 3, family).mixture.full_covariances()
    volumes = np.linalg.det(covariances) ** (1 / 3)
    scaled = covariances / volumes[:, None, None]
    shapes = np.linalg.eigvalsh(scaled)
    commuting = all(np.allclose(scaled[0] @ other, other @ scaled[0]) for other in scaled)
    found = (
        "E" if np.allclose(volumes, volumes[0]) else "V",
        "I" if np.allclose(shapes, 1) else "E" if np.allclose(shapes, shapes[0]) else "V",
        "I" if np.allclose(scaled, scaled * np.eye(3)) else "E" if commuting else "V",
    )
    assert "".join(found) == family


@pytest.mark.parametrize("family", ["VVV", "VVI", "EEE"])
def test_the_background_takes_the_outliers(family):
    random = np.random.default_rng(0)
    values = np.vstack([random.normal(size=(450, 2)), random.uniform(-60, 60, (50, 2))])
    noise = Mixture(np.array([0.01]), np.zeros((1, 2)), np.full((1, 2), 1200.0), np.empty((1, 0)))
    mixture = fitted(Data.of_values(values), 1, family, background=noise).mixture
    assert mixture.background.weights[0] == pytest.approx(0.1, abs=0.01)
    assert_allclose(mixture.variances(), [[1, 1]], atol=0.15)


def degenerate_tables():
    values = blobs(60, 3, 2)
    holed = np.where(np.random.default_rng(0).random((60, 4)) < 0.2, np.nan, values[:, [0, 1, 1, 2]])
    return {
        "duplicates": (np.repeat(values[:3], 20, axis=0), 5),
        "one distinct row": (np.full((10, 2), 7.0), 2),
        "zeros": (np.zeros((10, 2)), 2),
        "constant columns": (np.c_[values, np.full(60, 1.7e9), np.zeros(60)], 2),
        "collinear columns": (np.c_[values, values[:, 0] * 3, values.sum(axis=1)], 2),
        "collinear with blanks": (holed, 2),
        "as many components as rows": (values[:6], 6),
        "one row to spare": (values[:7], 6),
        "more columns than rows": (blobs(5, 12, 2), 2),
        "a blank column": (np.c_[values, np.full(60, np.nan)], 2),
        "nothing but blanks": (np.full((6, 2), np.nan), 2),
        "a wild outlier": (np.vstack([values, np.full(3, 1e12)]), 3),
        "very unequal units": (values * [1e-8, 1, 1e8], 2),
    }


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@every_family
@pytest.mark.parametrize("name", degenerate_tables())
def test_degenerate_tables_give_a_finite_fit(name, family):
    values, k = degenerate_tables()[name]
    model = GaussianMixture(k, covariance_type=family, n_init=4).fit(values)
    for part in (model.weights_, model.means_, model.covariances_, model.precisions_, model.score_samples(values)):
        assert np.isfinite(part).all()
    assert model.weights_.sum() == pytest.approx(1)
    assert_allclose(model.predict_proba(values).sum(axis=1), 1)


@pytest.mark.parametrize("family", ["full", "tied", "diag", "EVV", "VEE"])
@pytest.mark.parametrize("useless", [np.nan, 0.0, 1.7e9])
def test_a_column_that_says_nothing_changes_no_label(family, useless):
    values = blobs(200, 3, 3)
    model = GaussianMixture(3, covariance_type=family, n_init=4)
    labels, wider = model.fit_predict(values), model.fit_predict(np.c_[values, np.full(200, useless)])
    assert len(set(zip(labels, wider, strict=True))) == 3


@every_family
def test_an_emptied_component_is_restarted(family):
    values = np.random.default_rng(0).normal(size=(300, 2)) + np.repeat([[0, 0], [12, 0], [0, 40]], 100, axis=0)
    start = fitted(Data.of_values(values), 3, "EII" if family[2] == "I" else "EEE", 0).mixture
    start = replace(start, means=np.array([[6.0, 0], [1e6, 1e6], [0, 40]]), weights=np.full(3, 1 / 3))
    constraints = Constraints(Family(family), variance_floors(values))
    fit = run_em(PackedRows(Data.of_values(values)), start, constraints, Stopping(500, 1e-9))
    assert not fit.collapsed
    assert fit.mixture.weights.min() > 0.1


def test_a_component_that_shrinks_onto_one_row_is_restarted():
    values = blobs(200, 2, 1)
    start = {"means_init": [values.mean(axis=0), values[0]], "precisions_init": [np.eye(2), np.eye(2) * 1e8]}
    model = GaussianMixture(2, weights_init=[0.99, 0.01], **start).fit(values)
    assert model.weights_.min() * 200 > 3
    assert np.linalg.eigvalsh(model.covariances_).min() > 1e-3


def test_floors_follow_each_columns_step_and_unit():
    steps = np.arange(100.0)
    floors = variance_floors(np.c_[steps, steps * 1e-4 + 5, steps == 0])
    assert_allclose(floors, [1 / (2 * math.pi), 1e-8 / (2 * math.pi), 0.01 * 0.99])
