"""The estimator on the inputs that trip other mixtures."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from tests.mixture.reference import blobs, random_problem
from umbel import GaussianMixture, UmbelError
from umbel.core.families import FAMILIES
from umbel.core.threads import using_threads
from umbel.methods.mixture.starts import KINDS

ROOT = Path(__file__).parents[2]
MEASUREMENTS = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
every_family = pytest.mark.parametrize("family", FAMILIES)


@pytest.fixture(scope="module")
def penguins():
    return pd.read_csv(ROOT / "examples" / "penguins.csv").dropna(subset=MEASUREMENTS)


def column(*values):
    return np.array(values, float)[:, None]


def assert_weights_equal_repeats(values, weights, **options):
    repeated = np.repeat(values, weights, axis=0)
    weighted = GaussianMixture(**options).fit(values, sample_weight=weights)
    plain = GaussianMixture(**options).fit(repeated)
    for name in ("weights_", "means_", "covariances_"):
        assert_allclose(getattr(weighted, name), getattr(plain, name), rtol=1e-7, atol=1e-10)
    for name in ("score", "bic", "aic", "icl"):
        assert getattr(weighted, name)(values, sample_weight=weights) == pytest.approx(getattr(plain, name)(repeated))


@pytest.mark.parametrize("k", [1, 2])
def test_three_weighted_rows_equal_the_rows_repeated(k):
    assert_weights_equal_repeats(column(1, 2, 3), [1, 1, 5], n_components=k)


@pytest.mark.parametrize("family", ["full", "tied", "diag", "spherical", "VVE"])
def test_weights_equal_repeats_with_blanks_and_zeros(family):
    values = random_problem(120, 3, 3, blanks=0.1, spread=3.0)[0].values
    weights = np.random.default_rng(0).integers(4, size=120)
    assert_weights_equal_repeats(values, weights, n_components=3, covariance_type=family)


@pytest.mark.parametrize("scale", [1e-9, 1e-2])
def test_fractional_weights_fit_alike_at_any_scale(scale):
    values = blobs(150, 2, 3)
    small = GaussianMixture(3).fit(values, sample_weight=np.full(150, scale))
    assert adjusted_rand_score(small.predict(values), GaussianMixture(3).fit_predict(values)) == 1


@every_family
def test_a_large_offset_costs_no_digits(family):
    model = GaussianMixture(covariance_type=family).fit(column(0, 1, 2, 3) + 1.7e9)
    assert model.covariances_.item() == pytest.approx(1.25, rel=1e-9)


@every_family
def test_a_common_unit_does_not_change_the_labels(family, penguins):
    values = penguins[MEASUREMENTS].to_numpy()
    model = GaussianMixture(3, covariance_type=family, n_init=4)
    assert_array_equal(model.fit_predict(values * 1e-4), model.fit_predict(values))


# The other families compare lengths across columns, so by definition they depend on the units.
@pytest.mark.parametrize("family", ["EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVV", "VVV"])
def test_each_columns_unit_does_not_change_the_labels(family, penguins):
    values = penguins[MEASUREMENTS].to_numpy()
    model = GaussianMixture(3, covariance_type=family, n_init=4)
    assert_array_equal(model.fit_predict(values * [1e-4, 1e4, 1, 1e-7] + 3), model.fit_predict(values))


@pytest.mark.parametrize("seed", range(5))
def test_penguins_fall_into_their_species(seed, penguins):
    labels = GaussianMixture(3, random_state=seed).fit_predict(penguins[MEASUREMENTS])
    assert adjusted_rand_score(penguins["species"], labels) >= 0.9


@every_family
@pytest.mark.parametrize("extra", [["year"], ["sex", "island"]], ids=["year", "indicators"])
def test_no_component_collapses_onto_one_value(extra, family, penguins):
    frame = pd.get_dummies(penguins[MEASUREMENTS + extra], dtype=float)
    model = GaussianMixture(3, covariance_type=family, n_init=4).fit(frame)
    variances = model.covariances_ if family[2] == "I" else np.diagonal(model.covariances_, axis1=1, axis2=2)
    assert (variances[:, 4:] / frame.var().to_numpy()[4:]).min() > 0.1


@pytest.mark.parametrize("start", ["mixed", *KINDS])
@pytest.mark.parametrize("family", ["full", "tied", "diag", "spherical"])
def test_every_start_takes_blanks(start, family):
    values = column(0, 1, np.nan, 9, 10)
    model = GaussianMixture(2, covariance_type=family, init_params=start, tol=1e-9, max_iter=500).fit(values)
    assert_allclose(np.sort(model.means_.ravel()), [0.5, 9.5], atol=1e-3)


def test_a_blank_row_is_no_evidence():
    values = blobs(200, 3, 2)
    options = {"tol": 1e-12, "max_iter": 1000}
    model = GaussianMixture(2, **options).fit(np.vstack([values, np.full((20, 3), np.nan)]))
    assert_allclose(model.predict_proba([[np.nan] * 3]), [model.weights_])
    assert model.score_samples([[np.nan] * 3]) == pytest.approx([0], abs=1e-12)
    assert model.score(values) == pytest.approx(GaussianMixture(2, **options).fit(values).score(values))


def test_blanks_that_depend_on_another_column_bias_nothing():
    values = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 20_000)
    values[values[:, 0] > 0, 1] = np.nan
    model = GaussianMixture(tol=1e-8, max_iter=1000).fit(values)
    assert_allclose(model.means_, [[0, 0]], atol=0.04)
    assert_allclose(model.covariances_, [[[1, 0.8], [0.8, 1]]], atol=0.05)


def test_text_columns_are_categories_in_the_same_model(penguins):
    frame = penguins[[*MEASUREMENTS, "island"]]
    model = GaussianMixture(3).fit(frame)
    assert adjusted_rand_score(penguins["species"], model.predict(frame)) >= 0.9
    assert model.means_.shape == (3, 4)
    assert list(model.categories_[0]) == ["Biscoe", "Dream", "Torgersen"]
    assert_allclose(model.weights_ @ model.category_probabilities_[0], np.array([167, 124, 51]) / 342, atol=1e-4)
    assert_array_equal(model.score_samples(frame.assign(island="new")), model.score_samples(frame.assign(island=None)))


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, pd.DataFrame.convert_dtypes])
def test_every_kind_of_frame_gives_the_same_fit(convert, penguins):
    frame = penguins[[*MEASUREMENTS, "sex"]].reset_index(drop=True)
    model = GaussianMixture(3, n_init=1)
    assert_array_equal(model.fit_predict(convert(frame)), model.fit_predict(frame))


def test_a_table_of_categories_with_no_rows_is_refused(penguins):
    with pytest.raises(UmbelError, match="no rows"):
        GaussianMixture().fit(penguins[["island"]]).predict(penguins[["island"]][:0])


@pytest.mark.parametrize("chosen", [["year"], [4], [-1], [False] * 4 + [True]])
def test_categories_are_chosen_by_name_position_or_mask(chosen, penguins):
    model = GaussianMixture(categorical_features=chosen).fit(penguins[[*MEASUREMENTS, "year"]])
    assert list(model.categories_[0]) == [2007, 2008, 2009]


@pytest.mark.parametrize("family", ["full", "tied", "diag", "spherical", "EII", "VVE", "VEV"])
def test_categories_alone_can_be_clustered(family):
    frame = pd.DataFrame({"a": list("xxxxyyyy") * 5, "b": list("ppppqqqq") * 5, "c": [True] * 4 + [False] * 36})
    labels = GaussianMixture(2, covariance_type=family).fit_predict(frame)
    assert adjusted_rand_score(frame["a"], labels) == 1


def test_a_category_may_mix_text_and_numbers():
    frame = pd.DataFrame({"x": np.arange(6.0), "grade": ["a", 1, "b", None, 1, "a"]})
    assert set(GaussianMixture().fit(frame).categories_[0]) == {"a", "b", 1}


def test_students_t_is_not_pulled_by_outliers():
    values = np.append(np.random.default_rng(0).normal(size=200), [500, 800])[:, None]
    assert GaussianMixture().fit(values).means_.item() > 5
    assert GaussianMixture(degrees_of_freedom=4).fit(values).means_.item() == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize("family", ["full", "diag"])
def test_samples_follow_the_fit(family, penguins):
    model = GaussianMixture(2, covariance_type=family).fit(penguins[["bill_length_mm", "island", "bill_depth_mm"]])
    rows, labels = model.sample(40_000)
    first = rows[labels == 0]
    covariance = np.cov(first[:, [0, 2]].astype(float).T)
    assert (labels == 0).mean() == pytest.approx(model.weights_[0], abs=0.01)
    assert_allclose(covariance if family == "full" else np.diag(covariance), model.covariances_[0], rtol=0.05, atol=0.1)
    assert (first[:, 1] == "Biscoe").mean() == pytest.approx(model.category_probabilities_[0][0, 0], abs=0.02)


def test_a_percentage_stops_relative_to_the_log_likelihood():
    model = GaussianMixture(3, n_init=1, stop="percent", tol=0.01).fit(blobs(500, 3, 3, spread=1.0))
    gains = np.diff(model.lower_bounds_) / np.abs(model.lower_bounds_[1:]) * 100
    assert gains[-1] < 0.01 <= gains[:-1].min()


@pytest.mark.parametrize("family", ["full", "diag", "VVE"])
def test_the_fit_is_the_same_on_any_number_of_threads(family):
    values = random_problem(30_000, 5, 4, blanks=0.02, spread=2.0)[0].values
    fits = []
    for threads in (1, 2, 3):
        with using_threads(threads):
            model = GaussianMixture(4, covariance_type=family, n_init=1, max_iter=5, tol=0).fit(values)
            fits.append([part.tobytes() for part in (model.means_, model.covariances_, model.predict_proba(values))])
    assert fits[0] == fits[1] == fits[2]


def test_the_documented_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(re.search(r"```python\n(.*?)```", Path("docs/mixture.md").read_text("utf-8"), re.DOTALL)[1], names)
    assert adjusted_rand_score(names["penguins"]["species"], names["model"].predict(names["rows"])) >= 0.9


def test_a_very_wide_table_needs_the_diagonal_family():
    values = np.random.default_rng(0).normal(size=(2, 50_000))
    with pytest.raises(UmbelError, match="diagonal family, 'diag'"):
        GaussianMixture().fit(values)
    assert_allclose(GaussianMixture(covariance_type="diag").fit(values).means_[0], values.mean(axis=0), atol=1e-12)


@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
def test_infinities_are_refused(infinity):
    with pytest.raises(ValueError, match="infinity"):
        GaussianMixture().fit(column(1, 2, infinity))
    with pytest.raises(ValueError, match="infinity"):
        GaussianMixture().fit(column(1, 2, 3)).predict(column(infinity))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_numbers_whose_squares_cannot_be_held_are_refused(unit):
    with pytest.raises(UmbelError, match="Rescale"):
        GaussianMixture(2).fit(blobs(50, 2, 2) * [1, unit])


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_very_large_and_very_small_units_fit(unit):
    values = blobs(80, 3, 2)
    assert_array_equal(GaussianMixture(2).fit_predict(values * unit), GaussianMixture(2).fit_predict(values))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 11}, "needs as many rows"),
        ({"covariance_type": "round"}, "Choose from full"),
        ({"weights_init": [0.5, 0.6]}, "sum to 1"),
        ({"means_init": [[0, 0]]}, r"shape \(2, 2\)"),
        ({"precisions_init": [-np.eye(2)] * 2}, "positive definite"),
        ({"precisions_init": [[[1, 5], [0, 1]]] * 2}, "symmetric"),
        ({"categorical_features": [2]}, "does not fit the 2 columns"),
        ({"categorical_features": ["hight"]}, "Did you mean 'height'"),
    ],
)
def test_bad_options_are_named(options, message):
    frame = pd.DataFrame(blobs(10, 2, 2), columns=["height", "mass"])
    with pytest.raises(UmbelError, match=message):
        GaussianMixture(**{"n_components": 2, **options}).fit(frame)
