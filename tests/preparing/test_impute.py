import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, LogisticRegression

import umbel
from tests.preparing.checks import rows
from umbel import UmbelError
from umbel.core.outline import Outline
from umbel.lazy import statistics
from umbel.steps.preparing.cleaning import design_matrix, impute_by_drawing

nan = np.nan


def figure(values, method):
    return values.mode().min() if method == "mode" else values.agg(method)


@pytest.fixture
def classes():
    return pd.DataFrame(
        {
            "x": [1.5, 1.5, 7, 7, nan, 10, 20, 40, nan, nan, 3, nan],
            "n": pd.array([1, 2, None, 4, 9, 5, None, 6, 8, 7, 12, None], "Int64"),
            "colour": ["red", "blue", None, "red", "blue", "red", "red", None, "blue", None, "blue", None],
            "kind": [*"aaaaabbbbc", None, None],
        }
    )


@pytest.mark.parametrize("method", ["mean", "median", "min", "max", "mode"])
@pytest.mark.parametrize("by", [None, "kind"])
def test_figures_equal_pandas(classes, method, by):
    found = rows(umbel.impute(classes, method=method, columns="x,n", by=by))
    for name in ("x", "n"):
        values = classes[name].astype(float)
        within = values.groupby(classes.kind).transform(figure, method) if by else values
        np.testing.assert_allclose(found[name], values.fillna(within).fillna(figure(values, method)))
    assert list(found) == list(classes)


def test_columns_in_several_scans_get_the_same_figures(penguins, monkeypatch):
    expected = umbel.impute(penguins, by="species").to_pandas()
    monkeypatch.setattr(statistics, "_CELLS_STACKED_AT_ONCE", 1)
    pd.testing.assert_frame_equal(umbel.impute(penguins, by="species").to_pandas(), expected)


def test_the_default_suits_each_type():
    frame = pd.DataFrame(
        {
            "id": [f"c{place}" for place in range(12)],
            "amount": [0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024],
            "count": pd.array([3, 3, 4, 8, 8, 9, 9, 15, 20, 20, 31, 40], "Int64"),
            "code": [1, 1, 1, 1, 1, 2, 2, 2, 3, 3, 3, 3],
            "day": pd.date_range("2020-01-01", periods=12),
            "member": pd.array([True, False] * 6, "boolean"),
            "colour": ["red", "blue"] * 6,
            "nothing": nan,
        }
    ).reindex(range(13))
    table = umbel.impute(frame)
    last = rows(table).iloc[-1]
    assert list(map(str, last["amount":"colour"])) == ["24.0", "9", "1.0", "2020-01-06 00:00:00", "False", "blue"]
    assert last[["id", "nothing"]].isna().all()
    assert [note.rpartition(": ")[2] for note in table.notes] == ["id.", "nothing."]


def test_drop_unknown_and_constant(classes):
    table = umbel.impute(classes, method={"x": "drop", "colour": "unknown", "n": -1}, indicators=True)
    left = classes.dropna(subset="x")
    found = rows(table)
    assert found.colour.tolist() == left.colour.fillna("unknown").tolist()
    assert found.n.tolist() == left.n.fillna(-1).tolist()
    assert found.n_was_blank.tolist() == left.n.isna().tolist()
    assert list(found) == [*classes, "n_was_blank", "colour_was_blank"]
    assert len(umbel.impute(classes, method="drop")) == len(classes.dropna())


def test_a_general_method_gives_way_where_it_does_not_apply(classes):
    table = umbel.impute(classes, method=["mean", "kind=keep"], columns="x,colour,kind")
    found = rows(table)
    assert (found.x[4], found.colour[2]) == (classes.x.mean(), "blue")
    assert found.kind.isna().sum() == 2
    assert "colour" in table.notes[0]


def test_dates_and_booleans_within_classes_of_dates():
    days = pd.to_datetime(["2020-01-01", "2020-01-03", None, "2021-01-01 10:00", None], format="ISO8601")
    frame = pd.DataFrame(
        {
            "day": days,
            "flag": pd.array([True, True, None, False, None], "boolean"),
            "batch": pd.to_datetime(["2000-01-01"] * 3 + ["2000-02-01"] * 2),
        }
    )
    found = rows(umbel.impute(frame, by="batch"))
    assert list(map(str, found.day[[2, 4]])) == ["2020-01-02 00:00:00", "2021-01-01 10:00:00"]
    assert found.flag.tolist() == [True, True, True, False, False]


@pytest.mark.parametrize("method", ["auto", "mean", "random", "partial", "model", "drop"])
def test_one_row_and_a_blank_column(method):
    table = umbel.impute(pd.DataFrame({"x": [2.5], "word": ["a"], "nothing": [nan]}), method=method)
    assert table.to_pandas().iloc[0, :2].tolist() == [2.5, "a"]
    assert table.notes[0] == "Left alone, being blank in every row: nothing."


def test_new_rows_get_the_old_figures_whatever_their_class(classes):
    known = classes.dropna(subset="x")
    table = umbel.impute(known, method="x=mean", by="kind")
    new = pd.DataFrame({"x": [nan, nan, nan, 1000], "kind": ["b", "unseen", None, "b"]})
    overall = known.x.mean()
    np.testing.assert_allclose(umbel.replay(new, table).to_pandas().x, [70 / 3, overall, overall, 1000])
    np.testing.assert_allclose(umbel.replay(new[["x"]], table).to_pandas().x, [overall] * 3 + [1000])


@pytest.mark.parametrize("options", [{"by": "kind"}, {"method": "model"}, {"method": "random"}])
def test_a_saved_model_fills_new_rows_that_lack_the_class(blobs, tmp_path, options):
    frame, labels = blobs
    table = umbel.impute(frame.assign(kind=[f"k{one}" for one in labels]), **options)
    umbel.cluster(table, k=3, ignore="kind").save(tmp_path / "out")
    raw = frame.iloc[::20].assign(a=nan)
    filled = umbel.replay(raw, table).to_pandas()
    assert filled.a.notna().all()
    found, expected = (umbel.assign(tmp_path / "out" / "model.json", one) for one in (raw, filled))
    # A random fill can put a row midway between two clusters, where the model's coarser values tip it either way.
    is_stray = expected.note == "unlike any cluster"
    assert ["unlike any cluster" in note for note in found.note] == list(is_stray)
    assert list(found.labels[~is_stray]) == list(expected.labels[~is_stray])


class TestPartialRows:
    def test_parts_are_in_proportion_and_sum_to_one(self, classes):
        frame = classes[["colour", "kind"]].assign(row=range(12))
        found = rows(umbel.impute(frame, method="colour,kind=partial"))
        shares = {name: frame[name].value_counts(normalize=True) for name in ("colour", "kind")}
        expected = {
            (row, colour, kind): first * second
            for own_colour, own_kind, row in frame.itertuples(index=False)
            for colour, first in (shares["colour"] if pd.isna(own_colour) else {own_colour: 1}).items()
            for kind, second in (shares["kind"] if pd.isna(own_kind) else {own_kind: 1}).items()
        }
        assert len(found) == len(expected)
        assert found.set_index(["row", "colour", "kind"]).weight.to_dict() == pytest.approx(expected)
        assert found.row.is_monotonic_increasing

    def test_later_steps_count_the_weights(self, classes):
        split = umbel.impute(classes, method="colour=partial")
        for method in ("mean", "median", "mode"):
            found = umbel.impute(split, method={"x": method}).summary["facts"]["Blanks"][0]["fill"]
            assert found == pytest.approx(figure(classes.x, method))
        again = rows(umbel.impute(split, method="kind=partial"))
        assert again.weight.sum() == pytest.approx(12)
        assert again.groupby("kind").weight.sum().tolist() == pytest.approx([6, 4.8, 1.2])

    def test_limits(self, monkeypatch):
        frame = pd.DataFrame({name: [*"uvwxy"] * 4 for name in "abcdef"})
        with pytest.raises(UmbelError, match="1 row would be split into over 10,000"):
            umbel.impute(frame.reindex(range(21)), method="partial")
        with pytest.raises(UmbelError, match="200 values"):
            umbel.impute(pd.DataFrame({"x": np.arange(200) / 7}), method="x=partial")
        table = umbel.impute(frame, method="partial")
        new = umbel.replay(frame.reindex([0, 99]), table).to_pandas()
        assert new.iloc[1].tolist() == [*"uuuuuu", 1]
        monkeypatch.setattr(impute_by_drawing, "MOST_ADDED_ROWS", 3)
        with pytest.raises(UmbelError, match="would add 4 rows"):
            umbel.impute(frame.reindex(range(21)), method="a=partial")


class TestRandom:
    def test_draws_follow_the_frequencies_and_the_seed(self):
        words = ["a"] * 6 + ["b"] * 3 + ["c"] + [None] * 5000
        frame = pd.DataFrame({"x": words, "y": words})
        found = rows(umbel.impute(frame, method="random"))
        assert found.x.value_counts(normalize=True).tolist() == pytest.approx([0.6, 0.3, 0.1], abs=0.025)
        assert (found.x == found.y).mean() == pytest.approx(0.46, abs=0.025)
        assert found.equals(umbel.impute(frame, method="random", threads=1).to_pandas())
        assert not found.equals(umbel.impute(frame, method="random", seed=1).to_pandas())

    def test_many_values_are_thinned_evenly(self):
        known = np.random.default_rng(0).exponential(size=5000)
        table = umbel.impute(pd.DataFrame({"x": np.r_[known, [nan] * 5000]}), method="random")
        drawn = table.to_pandas().x[5000:]
        assert drawn.isin(known).all()
        shares = [0.1, 0.5, 0.9]
        np.testing.assert_allclose([(drawn <= one).mean() for one in np.quantile(known, shares)], shares, atol=0.025)
        assert "evenly spaced" in table.notes[0]


class TestModel:
    @pytest.fixture
    def truth(self):
        random = np.random.default_rng(0)
        a, b, group = random.normal(size=600), random.normal(size=600), random.choice([*"pqr"], 600)
        y = 3 * a - b + 4 * (group == "q") + random.normal(size=600) / 2
        return pd.DataFrame({"a": a, "b": 1e6 + 1e3 * b, "group": group, "y": y})

    def test_numbers_equal_a_linear_regression(self, truth):
        frame = truth.assign(y=truth.y.mask(truth.index < 100), customer_id=truth.y.rank().astype(int))
        X = pd.get_dummies(truth.drop(columns="y").assign(b=truth.b / 1e3), dtype=float)
        expected = LinearRegression().fit(X[100:], truth.y[100:]).predict(X[:100]).clip(frame.y.min(), frame.y.max())
        np.testing.assert_allclose(rows(umbel.impute(frame, method="y=model")).y[:100], expected, atol=0.02)

    @pytest.mark.parametrize("edges", [[1], [-1, 2]])
    def test_categories_equal_a_logistic_regression(self, truth, edges):
        level = pd.Series(np.array(["it's", "b", "c"])[np.digitize(truth.y, edges)])
        table = umbel.impute(truth.assign(level=level.mask(truth.index < 100)), method="level=model", using="a,b")
        X = (truth[["a", "b"]] - truth[["a", "b"]].mean()) / truth[["a", "b"]].std(ddof=0)
        expected = LogisticRegression().fit(X[100:], level[100:]).predict(X[:100])
        assert rows(table).level[:100].tolist() == expected.tolist()

    def test_it_beats_the_mean_with_blank_and_collinear_inputs(self, truth, monkeypatch):
        monkeypatch.setattr(design_matrix, "_MOST_ROWS", 400)
        full = truth.assign(twice=2 * truth.a, total=truth.a + truth.b, same=1.0)
        frame = full.mask(np.random.default_rng(1).random(full.shape) < 0.15)
        table = umbel.impute(frame, method="model")
        found = table.to_pandas()
        assert found.notna().all(axis=None)
        for name in ("a", "y"):
            blank = frame[name].isna()
            assert ((found[name] - full[name])[blank] ** 2).mean() < full[name].var() / 3
        assert any("random sample" in note for note in table.notes)

    def test_a_wild_new_row_gets_a_tame_value(self, truth):
        new = pd.DataFrame({"a": [1e300, np.inf], "b": nan, "group": "unseen", "y": nan})
        found = umbel.replay(new, umbel.impute(truth, method="y=model")).to_pandas()
        assert found.y.between(truth.y.min(), truth.y.max()).all()

    def test_dates(self):
        days = pd.Series(pd.date_range("2020-01-01", periods=50))
        frame = pd.DataFrame({"day": days.mask(days.index == 7), "age": np.arange(50) / 7})
        assert str(rows(umbel.impute(frame, method="model")).day[7]) == "2020-01-08 00:00:00"


@pytest.mark.parametrize("method", ["mode", "random", "partial", "model"])
def test_names_and_values_stay_text(method):
    name, word = "a\"; DROP TABLE x; --'", "'); DROP--\""
    frame = pd.DataFrame({name: [word] * 9 + [None], "X": 1.5, "x": [nan] + [2.5] * 9, "working 0": 3, "Weight": 4})
    found = rows(umbel.impute(frame, method=method, by="X" if method == "mode" else None))
    assert found.drop_duplicates().to_numpy()[:, :5].tolist() == [[word, 1.5, 2.5, 3, 4]]


@pytest.mark.parametrize(
    ("options", "option", "words"),
    [
        ({"method": "meen"}, "method", "Did you mean 'mean'"),
        ({"method": "y=mean"}, "method", "no column 'y'"),
        ({"method": "constant"}, "method", "which constant"),
        ({"method": ["x=mean", "x,n=max"]}, "method", "two methods"),
        ({"method": ["mean", "x=max"], "columns": "x"}, "method", "would do nothing"),
        ({"method": "x=keep"}, "method", "would do nothing"),
        ({"method": "random", "by": "kind"}, "by", "would do nothing"),
        ({"using": "x"}, "using", "would do nothing"),
        ({"seed": 3}, "seed", "would do nothing"),
        ({"method": "drop", "indicators": True}, "indicators", "would do nothing"),
        ({"method": "x=model", "using": "x"}, "using", "from itself"),
    ],
)
def test_refused_before_any_row_is_read(classes, options, option, words):
    with pytest.raises(UmbelError, match=words) as caught:
        umbel.impute.infer_schema(umbel.impute.checked(options) | {"source": Outline(tuple(classes))})
    assert caught.value.option == option


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "colour=mean"}, "has no mean"),
        ({"method": "mean", "columns": "colour"}, "suits none"),
        ({"method": "x=constant many"}, "no value for 'x'"),
        ({"method": "x=unknown"}, "would make it text"),
    ],
)
def test_refused_for_the_columns_types(classes, options, words):
    with pytest.raises(UmbelError, match=words):
        umbel.impute(classes, **options)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.none() | st.integers(-3, 3), st.none() | st.sampled_from("ab")), max_size=15),
    st.sampled_from(["mean", "median", "mode"]),
)
def test_any_small_table_equals_pandas(pairs, method):
    frame = pd.DataFrame([(1, "a"), *pairs], columns=["x", "kind"]).astype({"x": float})
    expected = frame.x.fillna(frame.x.groupby(frame.kind).transform(figure, method)).fillna(figure(frame.x, method))
    np.testing.assert_allclose(umbel.impute(frame, method={"x": method}, by="kind").to_pandas().x, expected)
