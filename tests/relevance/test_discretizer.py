import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.relevance import reference
from umbel import CategoryGrouper, Discretizer, UmbelError
from umbel.methods.discretisation.ordering import ordered

METHODS = ["width", "frequency", "mdl", "hellinger", "kex", "fuzzy"]


def cuts(x, y=None, weights=None, **options):
    return Discretizer(**options).fit(np.array(x, float)[:, None], y, weights).cuts_[0].tolist()


def noisy(seed, rows, classes, decimals=2):
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    return (y * random.uniform(0.3, 2) + random.normal(size=rows)).round(decimals), y, random


@parametrize_with_checks([*(Discretizer(method) for method in METHODS), CategoryGrouper()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_mdl_on_iris_is_wekas():
    found = Discretizer().fit(*reference.uci_iris()).cuts_
    assert [one.tolist() for one in found] == [[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]]


def test_three_classes_of_thirty():
    assert cuts(range(90), np.arange(90) // 30) == [29.5, 59.5]


@pytest.mark.parametrize("seed", range(16))
def test_mdl_equals_brute_force(seed):
    x, y, random = noisy(seed, [40, 300, 1500, 3000][seed % 4], [2, 3, 5, 12][seed // 4], 1)
    weights = random.uniform(0.2, 3, len(x)) if seed % 3 == 0 else None
    expected = reference.mdl_cuts(x, y, np.ones(len(x)) if weights is None else weights)
    assert cuts(x, y, weights) == pytest.approx(expected)


def test_mdl_with_all_values_distinct():
    x, y, _ = noisy(5, 1200, 3, 12)
    assert cuts(x, y) == pytest.approx(reference.mdl_cuts(x, y, np.ones(len(x))))


@given(st.lists(st.tuples(st.floats(), st.integers(0, 69)), min_size=1, max_size=80), st.sampled_from([1, 2, 5, 70]))
@settings(max_examples=150, deadline=None, derandomize=True)
def test_the_packed_sort_loses_nothing(pairs, count):
    x, y = np.array([value for value, _ in pairs]), np.array([label % count for _, label in pairs])
    found, known = ordered(x, y, None, count), np.isfinite(x)
    assert found.values.tolist() == sorted(x[known])
    assert sorted(zip(found.values, found.classes, strict=True)) == sorted(zip(x[known], y[known], strict=True))


def test_a_blank_has_a_named_bin():
    fitted = Discretizer("width", 3, encode="names").fit(X := [[1], [2], [np.nan], [4]])
    assert fitted.transform(X).ravel().tolist() == ["<= 2", "<= 2", "blank", "> 3"]
    assert fitted.set_params(encode="ordinal").transform(X).ravel().tolist() == [0, 0, 3, 2]


@pytest.mark.parametrize(
    ("x", "bins", "expected"),
    [
        ([0] * 9 + [40, 900], 4, [20, 470]),
        ([1, 2, 3, 4, 5, 6] + [9] * 30, 4, [2.5, 4.5, 7.5]),
        ([1, 2] + [5] * 30 + [7, 8], 3, [3.5, 6]),
        (range(12), 4, [2.5, 5.5, 8.5]),
    ],
)
def test_equal_frequency(x, bins, expected):
    assert cuts(x, method="frequency", n_bins=bins) == expected


def test_widths_and_frequencies_equal_pandas():
    x = np.random.default_rng(0).lognormal(size=1000)
    for method, peer in (("width", pd.cut), ("frequency", pd.qcut)):
        np.testing.assert_array_equal(Discretizer(method, 8).fit_transform(x[:, None])[:, 0], peer(x, 8, labels=False))


def from_counts(counts):
    """Values from 1, each with so many rows of each class."""
    values, classes = np.nonzero(counts)
    repeats = np.array(counts)[values, classes]
    return np.repeat(values + 1, repeats), np.repeat(classes, repeats)


def test_lee_shin_worked_example():
    # Neighbours lie apart by 0.14, 0.52, 0.12 and 0.65: 3 joins 4, and 1 joins 2. Then they are 0.64 and 0.60.
    x, y = from_counts([[9, 1], [8, 2], [3, 7], [2, 8], [9, 2]])
    assert [cuts(x, y, method="hellinger", n_bins=bins) for bins in (4, 3)] == [[1.5, 2.5, 4.5], [2.5, 4.5]]
    assert cuts(x, y, method="hellinger", n_bins=2) == [2.5]


@pytest.mark.parametrize("seed", range(6))
def test_lee_shin_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    x, y, weights = np.repeat(np.arange(40.0), 3), np.tile([0, 1, 2], 40), random.uniform(0.1, 5, 120)
    assert cuts(x, y, weights, method="hellinger", n_bins=2 + seed, min_rows=1) == reference.hellinger_cuts(
        x, y, weights, 2 + seed
    )


# There are 34 rows of each class. 1 and 3 have only the first; 2 is undecided, and joins both. 4 and 5 are undecided.
# 6 is mixed, but its chi-square of 8.3 decides it. 7 is too small, and joins 6 and 8.
KEX = [[10, 0], [2, 2], [12, 0], [4, 2], [4, 4], [1, 11], [1, 0], [0, 15]]


def test_kex_worked_example():
    # With 4 and 5, the lower interval (32, 8) has a chi-square of 14.4 and the upper (10, 32) has 11.5.
    assert cuts(*from_counts(KEX), method="kex", min_rows=3) == [5]
    # Mirrored, and with 4 leaning the other way, they go to the other class.
    assert cuts(*from_counts([*KEX[:3], [1, 3], [3, 4], *KEX[5:]]), method="kex", min_rows=3) == [3]
    assert cuts(*from_counts(KEX), method="kex", min_rows=1) == [5, 6, 7]


def test_fuzzy_kex_worked_example():
    x, y = from_counts(KEX)
    fitted = Discretizer("fuzzy", min_rows=3).fit(np.column_stack([x, -x]), y)
    assert [one.tolist() for one in fitted.ramps_] == [[[3, 6]], [[-6, -3]]]
    codes, weights, rows = fitted.partial_rows([[4, -5], [3, np.nan], [7, -4]], [9, 1, 3])
    assert codes.tolist() == [[0, 0], [0, 1], [1, 0], [1, 1], [0, 2], [1, 0], [1, 1]]
    np.testing.assert_allclose(weights, [4, 2, 2, 1, 1, 1, 2])
    assert rows.tolist() == [0, 0, 0, 0, 1, 2, 2]


def test_the_parts_of_a_row_weigh_one():
    X, y = reference.uci_iris()
    _, weights, rows = Discretizer("fuzzy").fit(X, y).partial_rows(X)
    assert len(rows) > len(X)
    np.testing.assert_allclose(np.bincount(rows, weights), 1)


def test_too_many_parts_are_refused():
    x, y = from_counts(KEX)
    with pytest.raises(UmbelError, match="ramps of 13 columns"):
        Discretizer("fuzzy", min_rows=3).fit(X := np.tile(x, (13, 1)).T, y).partial_rows(X)


@pytest.mark.parametrize("seed", range(5))
def test_lee_shin_leaves_no_slivers(seed):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=600)
    x = (random.normal(size=600) + y)[:, None]
    default, published = (
        np.bincount(Discretizer("hellinger", min_rows=least).fit_transform(x, y)[:, 0].astype(int))
        for least in (None, 1)
    )
    assert (len(default), default.min() >= 30, published.min() < 5) == (5, True, True)


def test_lee_shin_gives_a_rare_class_its_bin():
    assert cuts(range(1000), np.arange(1000) >= 988, method="hellinger", n_bins=2) == [987.5]


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
@pytest.mark.parametrize("method", ["kex", "hellinger"])
def test_the_defaults_hold_up_beside_mdl(load, method):
    models = (make_pipeline(Discretizer(own), CategoricalNB(min_categories=100)) for own in (method, "mdl"))
    ours, mdl = (cross_val_score(model, *load(return_X_y=True), cv=3).mean() for model in models)
    assert ours > mdl - 0.025


def test_kex_cuts_a_column_whose_classes_overlap():
    random = np.random.default_rng(0)
    y = random.random(768) < 0.35
    codes = Discretizer("kex").fit_transform(np.round(random.normal(110 + 31 * y, 28))[:, None], y)[:, 0]
    assert pd.crosstab(codes, y).max(axis=1).sum() / 768 > (1 - y.mean()) + 0.06


def test_kex_finds_little_in_noise():
    random = np.random.default_rng(0)
    assert np.mean(Discretizer("kex").fit(random.random((2000, 40)), random.random(2000) < 0.3).n_bins_) < 1.5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("factor", "offset"), [(1e-7, 0), (0.3, 32), (86_400, 1.7e9)])
def test_bins_do_not_depend_on_units(method, factor, offset):
    X, y = reference.uci_iris()
    moved = Discretizer(method, 6).fit(X * factor + offset, y)
    codes = Discretizer(method, 6).fit_transform(X, y)
    if method == "fuzzy":
        np.testing.assert_allclose(
            moved.partial_rows(X * factor + offset)[1], Discretizer(method).fit(X, y).partial_rows(X)[1]
        )
    np.testing.assert_array_equal(moved.transform(X * factor + offset), codes)
    assert all(len(set(names)) == len(names) for names in moved.bin_names_)


@pytest.mark.parametrize("method", METHODS)
def test_weights_count_as_repeats(method):
    x, y, random = noisy(1, 400, 3, 1)
    weights = random.integers(0, 4, 400)
    assert cuts(x, y, weights, method=method) == cuts(np.repeat(x, weights), np.repeat(y, weights), method=method)


@pytest.mark.parametrize("method", METHODS)
def test_constant_and_blank_columns_have_one_bin(method):
    fitted = Discretizer(method).fit([[1, np.nan], [1, np.nan], [1, np.nan]], ["a", "b", None])
    assert fitted.bin_names_ == [["all", "blank"]] * 2


def test_classes_are_needed():
    with pytest.raises(UmbelError, match="needs each row's class"):
        cuts([1, 2])
    with pytest.raises(UmbelError, match="one class"):
        cuts([1, 2], [5, 5])


def test_own_cuts():
    frame = pd.DataFrame({"age": [17, 18, 70], "x": [1, 2, 3]})
    fitted = Discretizer("width", 2, cuts={"age": [18, 65]}, encode="names").set_output(transform="pandas")
    assert fitted.fit_transform(frame).to_dict("list") == {
        "age": ["<= 18", "<= 18", "> 65"],
        "x": ["<= 2", "<= 2", "> 2"],
    }
    with pytest.raises(UmbelError, match="rising"):
        Discretizer(cuts=[3, 2]).fit(frame)


def test_grouping_worked_example():
    values, y = from_counts(KEX)
    fitted = CategoryGrouper(encode="names").fit(pd.DataFrame({"v": np.array(list(" abcdefgh"))[values]}), y)
    assert fitted.groups_[0].tolist() == [0, 2, 0, 2, 2, 1, 0, 1]
    new = pd.DataFrame({"v": ["a", "f", "d", "z", None]})
    assert fitted.transform(new).ravel().tolist() == ["c, a, g", "h, f", "e, d, b", "other", "blank"]


@pytest.mark.parametrize("encode", ["ordinal", "names"])
def test_the_sql_does_what_transform_does(penguins, encode):
    frame = penguins.rename(columns={"island": 'is"land'}).replace("Dream", "D'ream")
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("rows", connection)
        for fitted, X in (
            (Discretizer("frequency", 20, encode=encode), frame.select_dtypes("number")),
            (CategoryGrouper(encode=encode), frame[['is"land', "sex"]]),
        ):
            expected = fitted.fit_transform(X, frame.species)
            np.testing.assert_array_equal(pd.read_sql(fitted.to_sql("rows"), connection), expected)
