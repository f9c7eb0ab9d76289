import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression

import umbel
from tests.preparing.checks import rows
from umbel import UmbelError
from umbel.core.outline import Outline

nan = np.nan
PRICES = pd.DataFrame({"price": [4, 8, 15, 21, 21, 24, 25, 28, 34]})


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("mean", [9, 9, 9, 22, 22, 22, 29, 29, 29]),
        ("median", [8, 8, 8, 21, 21, 21, 28, 28, 28]),
        ("boundary", [4, 4, 15, 21, 21, 24, 25, 25, 34]),
    ],
)
def test_three_bins_of_three(method, expected):
    table = umbel.smooth(PRICES, method=method, bins=3)
    assert rows(table).price.tolist() == expected
    assert table.query.fields["price"].type == "integer"


@pytest.mark.parametrize("method", ["mean", "median", "boundary"])
@pytest.mark.parametrize("equal", ["frequency", "width"])
def test_bins_equal_pandas(penguins, method, equal):
    found = rows(umbel.smooth(penguins, method=method, bins=12, equal=equal))
    for name in ("bill_length_mm", "flipper_length_mm", "body_mass_g"):
        x = penguins[name]
        bins = x.groupby((pd.qcut if equal == "frequency" else pd.cut)(x, 12, labels=False))
        low, high = bins.transform("min"), bins.transform("max")
        expected = low.where((x - low).round(9) <= (high - x).round(9), high)
        np.testing.assert_allclose(found[name], expected if method == "boundary" else bins.transform(method))
    assert found.year.equals(penguins.year)


def test_a_value_that_fills_several_bins_gets_one():
    table = umbel.smooth(pd.DataFrame({"x": [0.0] * 6 + [1, 2, 3, 4]}), bins=5)
    assert rows(table).x.tolist() == [0] * 6 + [1.5, 1.5, 3.5, 3.5]
    assert "fewer than 5" in table.notes[0]


@pytest.mark.parametrize(("method", "expected"), [("mean", [1, 4.5, 8.5, nan]), ("boundary", [0, 3, 9, nan])])
def test_new_values_go_to_the_end_bins_or_an_empty_one(method, expected):
    table = umbel.smooth(pd.DataFrame({"x": [0, 2, 8, 9]}), columns="x", method=method, bins=3, equal="width")
    found = umbel.replay(pd.DataFrame({"x": [-50, 4, np.inf, nan]}), table).to_pandas()
    np.testing.assert_array_equal(found.x, expected)


@pytest.mark.parametrize("equal", ["frequency", "width"])
def test_a_constant_a_blank_and_an_infinite_column(equal):
    frame = pd.DataFrame({"same": 2.5, "nothing": nan, 'a"; --': [1, 2, 8, 9, np.inf]})
    found = rows(umbel.smooth(frame, columns=list(frame), bins=2, equal=equal))
    np.testing.assert_array_equal(found.T, [[2.5] * 5, [nan] * 5, [1.5, 1.5, 8.5, 8.5, 8.5]])


def test_weights_count():
    frame = PRICES.assign(kind=["a", None, "b", "a", "a", "b", None, "a", "b"])
    found = umbel.smooth(umbel.impute(frame, method="kind=partial"), columns="price", bins=3).to_pandas()
    assert sorted(set(found.price.round(9))) == [9, 22, 29]


def test_regression_equals_scikit_learn(penguins):
    penguins.loc[0, "body_mass_g"] = nan
    penguins["twice"] = 2 * penguins.flipper_length_mm
    on = ["flipper_length_mm", "twice", "sex"]
    table = umbel.smooth(penguins, columns="body_mass_g", method="regression", on=on)
    known = penguins.dropna(subset=[*on, "body_mass_g"])
    X = pd.get_dummies(known[on], dtype=float)
    model = LinearRegression().fit(X, known.body_mass_g)
    expected = penguins.body_mass_g.copy()
    expected[known.index] = model.predict(X)
    np.testing.assert_allclose(rows(table).body_mass_g, expected)
    share = table.summary["facts"]["Smoothed"][0]["share of variance kept"]
    assert share == pytest.approx(model.score(X, known.body_mass_g), abs=1e-6)
    assert "9 cells" in table.notes[0]


def test_a_trend_over_dates_goes_on_in_new_rows():
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=4), "y": [0.5, 0.5, 1.5, 3.5]})
    table = umbel.smooth(frame, columns="y", method="regression", on="day")
    new = pd.DataFrame({"day": pd.to_datetime(["2020-01-11", None]), "y": [99, 7]})
    np.testing.assert_allclose(umbel.replay(new, table).to_pandas().y, [10, 7])


def test_a_saved_model_smooths_new_rows(blobs, tmp_path):
    frame, _ = blobs
    result = umbel.cluster(umbel.smooth(frame, bins=40), k=3)
    result.save(tmp_path / "out")
    found = umbel.assign(tmp_path / "out" / "model.json", frame.iloc[::25])
    assert list(found.labels) == list(result.labels)[::25]


@pytest.mark.parametrize(
    ("options", "option", "words"),
    [
        ({"method": "regression"}, "on", "--on"),
        ({"on": "a"}, "on", "would do nothing"),
        ({"method": "regression", "on": "a", "bins": 3}, "bins", "would do nothing"),
        ({"method": "regression", "on": "a", "columns": "a,b"}, "on", "on itself"),
        ({"bins": 1}, "bins", "greater than or equal to 2"),
        ({"columns": "c"}, "columns", "no column 'c'"),
    ],
)
def test_refused_before_any_row_is_read(options, option, words):
    with pytest.raises(UmbelError, match=words) as caught:
        umbel.smooth.infer_schema(umbel.smooth.checked(options) | {"source": Outline(("a", "b"))})
    assert caught.value.option == option


def test_refused_for_the_rows(penguins):
    with pytest.raises(UmbelError, match="must hold numbers"):
        umbel.smooth(penguins, columns="species")
    with pytest.raises(UmbelError, match="needs more than 2 rows"):
        umbel.smooth(penguins[:2], columns="body_mass_g", method="regression", on="bill_length_mm")
    with pytest.raises(UmbelError, match="Nothing in --on varies"):
        umbel.smooth(penguins[:20], columns="body_mass_g", method="regression", on="species")


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-5, 20), min_size=1, max_size=30), st.integers(2, 20), st.sampled_from(["frequency", "width"])
)
def test_means_keep_the_order_the_ties_and_the_total(values, bins, equal):
    x = pd.Series(sorted(values)) / 10
    found = umbel.smooth(x.to_frame("x"), columns="x", bins=bins, equal=equal).to_pandas().x
    assert found.is_monotonic_increasing
    assert found.nunique() <= bins
    assert (found.groupby(x).nunique() == 1).all()
    assert found.sum() == pytest.approx(x.sum())
