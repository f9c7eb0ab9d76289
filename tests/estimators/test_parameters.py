"""The estimators refuse bad parameters and weights, and use only scikit-learn's public API."""

import ast
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

import umbel
from umbel import CategoryGrouper, Discretizer, FeatureSelector, GaussianMixture, MultiViewReliefF, ReliefF, UmbelError

X, Y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
ESTIMATORS = [CategoryGrouper(), Discretizer(), FeatureSelector(), GaussianMixture(), ReliefF()]
PRIVATE_HOOKS = {"_parameter_constraints", "_validate_params", "_fit_context", "_validate_data", "_more_tags"}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_every_parameter_is_checked(estimator):
    for name in estimator.get_params():
        with pytest.raises(UmbelError, match=f"'{name}' parameter of {type(estimator).__name__} must be"):
            clone(estimator).set_params(**{name: object()}).fit(X, Y)


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (GaussianMixture(0), "an integer of 1 or more. Got 0"),
        (GaussianMixture(2.0), "an integer of 1 or more. Got 2.0"),
        (GaussianMixture(tol=np.nan), "a number of 0 or more"),
        (GaussianMixture(reg_covar="none"), "'auto', or a number"),
        (Discretizer(alpha=1), "between 0 and 1"),
        (ReliefF(categorical_features="all"), "an array, or 'from_dtype', or None"),
    ],
)
def test_a_refusal_says_what_would_do(estimator, expected):
    with pytest.raises(UmbelError, match=expected):
        estimator.fit(X, Y)


def test_numpy_scalars_are_parameters_too():
    GaussianMixture(np.int64(1), tol=np.float32(0.1), warm_start=np.True_, random_state=np.random.RandomState(0)).fit(X)


@pytest.mark.parametrize("weights", [np.ones(3), np.ones((40, 2)), np.zeros(40), -1.0, np.full(40, np.nan)])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weight"):
        GaussianMixture().fit(X, sample_weight=weights)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table, lambda view: pd.DataFrame(view).values])
def test_views_keep_their_type(container):
    view = container({"group": 9.0 * Y + X[:, 0], "noise": X[:, 1]})
    for kept in MultiViewReliefF(2).fit_transform([view, view]):
        assert (type(kept), kept.shape) == (type(view), (40, 1))


def test_nothing_private_is_taken_from_scikit_learn():
    private = []
    for path in Path(umbel.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = [prefix + alias.name for alias in node.names]
                private += [(path.name, name) for name in names if name.startswith("sklearn.") and "._" in name]
            elif (name := getattr(node, "attr", getattr(node, "id", None))) in PRIVATE_HOOKS:
                private.append((path.name, name))
    assert not private
