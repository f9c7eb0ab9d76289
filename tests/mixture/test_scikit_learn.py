"""The estimator keeps scikit-learn's contract, and agrees with its GaussianMixture."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.mixture.reference import blobs
from umbel import GaussianMixture, UmbelError

FITTED = ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_", "lower_bounds_", "n_iter_")


@parametrize_with_checks([GaussianMixture(), GaussianMixture(2, covariance_type="diag", n_init=2)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("family", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize(("columns", "k"), [(1, 2), (2, 3), (7, 4)])
def test_the_same_start_gives_scikit_learns_fit(family, columns, k):
    values = blobs(900, columns, k, spread=2.0)
    precisions = {
        "full": np.array([np.eye(columns)] * k),
        "tied": np.eye(columns),
        "diag": np.ones((k, columns)),
        "spherical": np.ones(k),
    }
    start = {"weights_init": np.full(k, 1 / k), "means_init": values[:k], "precisions_init": precisions[family] / 2}
    options = {"covariance_type": family, "tol": 0, "max_iter": 12, "reg_covar": 1e-6, **start}
    ours, theirs = GaussianMixture(k, **options).fit(values), mixture.GaussianMixture(k, **options).fit(values)
    for name in FITTED:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-9, err_msg=name, strict=True)
    for name in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        assert_allclose(getattr(ours, name)(values), getattr(theirs, name)(values), rtol=1e-7, atol=1e-9, err_msg=name)


def test_a_grid_search_over_a_pipeline_finds_the_planted_number():
    values = blobs(600, 3, 3, spread=8.0)
    values[::17, 1] = np.nan
    pipeline = make_pipeline(StandardScaler(), GaussianMixture(n_init=2))
    search = GridSearchCV(pipeline, {"gaussianmixture__n_components": [1, 2, 3, 12]}, cv=3, error_score="raise")
    assert search.fit(values).best_params_ == {"gaussianmixture__n_components": 3}
    assert set(search.predict(values)) == {0, 1, 2}


def test_a_clone_and_a_pickle_give_the_same_answers():
    values = blobs(200, 3, 3)
    model = GaussianMixture(3, covariance_type="VVE", degrees_of_freedom=5, random_state=4).fit(values)
    assert not hasattr(clone(model), "means_")
    assert_array_equal(clone(model).fit(values).means_, model.means_)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(values), model.predict_proba(values))


@pytest.mark.parametrize("family", ["full", "spherical", "VVE"])
def test_a_warm_start_continues_where_the_last_fit_stopped(family):
    values = blobs(300, 3, 3, spread=1.0)
    options = {"covariance_type": family, "tol": 0, "n_init": 1}
    stepped = GaussianMixture(3, max_iter=2, warm_start=True, **options).fit(values).fit(values).fit(values)
    assert_array_equal(stepped.means_, GaussianMixture(3, max_iter=6, **options).fit(values).means_)


@pytest.mark.parametrize("change", [{"n_components": 3}, {"covariance_type": "diag"}])
def test_a_warm_start_refuses_a_different_model(change):
    values = blobs(100, 2, 2)
    model = GaussianMixture(2, warm_start=True).fit(values)
    with pytest.raises(UmbelError, match="warm_start"):
        model.set_params(**change).fit(values)


def test_running_out_of_iterations_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = GaussianMixture(3, n_init=1, max_iter=2, tol=1e-12).fit(blobs(300, 3, 3, spread=1.0))
    assert (model.converged_, model.n_iter_) == (False, 2)
