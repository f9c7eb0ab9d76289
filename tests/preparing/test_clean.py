import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import umbel
from tests.preparing.checks import rows
from umbel import UmbelError
from umbel.core.outline import Outline

nan = np.nan


def counts(table):
    return {record["column"]: record for record in table.summary["facts"]["Cells"]}


@pytest.fixture
def people():
    return pd.DataFrame(
        {
            "age": [30, 41, -5, 0, nan, 35, 35, 200, 28, 110, 33, nan],
            "retired": [False] * 11 + [True],
            "town": ["Brno", "Brno", "??x", "Zlin", "Zlin", None, "Brno", "Zlin", "??x", "Most", "Most", "Most"],
        }
    )


RULES = {
    "empty_if": {"age": "is null and retired"},
    "missing_if": {"age": 0},
    "invalid_if": {"age": "outside 1 to 120"},
    "outlier_if": {"age": "iqr 1.5"},
}
AGE_TAGS = "valid valid invalid missing missing valid valid invalid valid outlier valid empty".split()  # noqa: SIM905


def test_each_cell_gets_the_first_tag_that_fits(people):
    table = umbel.clean(people, **RULES, tags=True)
    assert rows(table).age_tag.tolist() == AGE_TAGS
    assert counts(table) == {"age": {"column": "age", "valid": 6, "empty": 1, "missing": 2, "invalid": 2, "outlier": 1}}
    np.testing.assert_array_equal(table.to_pandas().age, people.age)
    assert table.query.fields["age_tag"].aside


@pytest.mark.parametrize("tag", ["empty", "missing", "invalid", "outlier"])
@pytest.mark.parametrize("treatment", ["blank", "drop", "constant -1", "mean", "median", "mode"])
def test_treatments_equal_pandas(people, tag, treatment):
    tags = np.array(AGE_TAGS)
    valid = people.age[tags == "valid"]
    fills = {"blank": nan, "constant -1": -1, "mean": valid.mean(), "median": valid.median(), "mode": valid.mode()[0]}
    expected = people.age[tags != tag] if treatment == "drop" else people.age.mask(tags == tag, fills[treatment])
    np.testing.assert_allclose(umbel.clean(people, **RULES, **{f"on_{tag}": treatment}).to_pandas().age, expected)


def test_clip_takes_each_tags_own_bounds(people):
    low, high = np.quantile([30, 41, 35, 35, 28, 110, 33], [0.25, 0.75])
    found = rows(umbel.clean(people, **RULES, on_invalid="clip", on_outlier="clip"))
    np.testing.assert_allclose(found.age, [30, 41, 1, 0, nan, 35, 35, 120, 28, high + 1.5 * (high - low), 33, nan])


@pytest.mark.parametrize("rule", ["z 2", "tails 5%", "iqr"])
def test_learned_bounds_come_from_the_cells_that_are_left(rule):
    x = pd.Series(np.random.default_rng(0).standard_t(2, 300))
    x[:20], x[20:25] = -999, nan
    left = x[25:]
    first, third = left.quantile([0.25, 0.75])
    low, high = {
        "z 2": (left.mean() - 2 * left.std(ddof=0), left.mean() + 2 * left.std(ddof=0)),
        "tails 5%": left.quantile([0.05, 0.95]),
        "iqr": (first - 1.5 * (third - first), third + 1.5 * (third - first)),
    }[rule]
    table = umbel.clean(x.to_frame("x"), missing_if=-999, outlier_if=rule, on_missing="blank", on_outlier="clip")
    np.testing.assert_allclose(rows(table).x, x.replace(-999, nan).clip(low, high))


def test_with_no_rule_it_counts_and_changes_nothing(penguins):
    penguins.loc[0, "body_mass_g"] = 50_000
    table = umbel.clean(penguins)
    assert {name: one["missing"] for name, one in counts(table).items()} == penguins.isna().sum().to_dict()
    assert counts(table)["body_mass_g"]["outlier"] == 1
    pd.testing.assert_frame_equal(rows(table), umbel.read(penguins).to_pandas())


def test_a_column_overrides_the_general_rule_and_treatment():
    frame = pd.DataFrame({"a": [-1.5, 2.5, 9.5, 1], "b": [-1.5, 2.5, 9.5, 1], "c": [-1.5, 2.5, 9.5, 1]})
    found = rows(umbel.clean(frame, invalid_if=["< 0", "b=> 5"], on_invalid=["blank", "c=clip"]))
    np.testing.assert_array_equal(found.T, [[nan, 2.5, 9.5, 1], [-1.5, 2.5, nan, 1], [0, 2.5, 9.5, 1]])


def test_rules_add_up_and_see_the_cells_as_they_came():
    frame = pd.DataFrame({"a": [0, 99, 5, 7], "b": [1, 2, 0, 99]})
    table = umbel.clean(
        frame, missing_if=["a,b=0", "a,b=99"], invalid_if={"b": "a = 99"}, on_missing="blank", on_invalid=-1
    )
    np.testing.assert_array_equal(rows(table).T, [[nan, nan, 5, 7], [1, -1, nan, nan]])


def test_a_tie_for_the_mode_goes_to_the_least_value(people):
    table = umbel.clean(people, invalid_if={"town": "like '?%'"}, on_invalid="mode", on_missing="constant no town")
    assert rows(table).town[[2, 5, 8]].tolist() == ["Brno", "no town", "Brno"]


def test_a_general_treatment_passes_over_the_columns_it_does_not_suit(people):
    table = umbel.clean(people, on_missing="median")
    assert rows(table).isna().sum().to_dict() == {"age": 0, "retired": 0, "town": 1}
    assert "town" in table.notes[0]


def test_dates():
    days = pd.to_datetime(["1900-01-01", "2020-01-01", "2020-01-04", None, "2999-01-01"])
    table = umbel.clean(
        pd.DataFrame({"day": days}),
        invalid_if="day=outside 2000-01-01 to '2030-01-01'",
        on_invalid="clip",
        on_missing="mean",
    )
    assert rows(table).day.astype(str).tolist() == [
        "2000-01-01",
        "2020-01-01",
        "2020-01-04",
        "2020-01-02",
        "2030-01-01",
    ]


def test_a_column_that_is_mostly_one_value_is_not_flattened():
    frame = pd.DataFrame({"claims": [0.0] * 40 + [1.5, 2.5, 3.5, 80]})
    table = umbel.clean(frame, on_outlier="clip")
    np.testing.assert_array_equal(rows(table).claims, frame.claims)
    assert "most values are equal" in table.notes[0]


def test_infinities_are_outliers_and_spoil_no_figure():
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5, np.inf, -np.inf]})
    assert rows(umbel.clean(frame, outlier_if="x=z 3", on_outlier="mean")).x.tolist() == [1.5, 2.5, 3.5, 2.5, 2.5]


class TestStrays:
    @pytest.fixture
    def file(self, tmp_path):
        cells = [*(f"{one}.5" for one in range(-1, 30)), "refused", "oops"]
        (tmp_path / "pay.csv").write_text("pay,kind\n" + "".join(f"{one},a\n" for one in cells))
        return tmp_path / "pay.csv"

    def test_they_are_counted_and_kept(self, file):
        table = umbel.clean(file)
        assert counts(table)["pay"]["invalid"] == 2
        assert rows(table).pay.tolist()[-2:] == ["refused", "oops"]

    def test_treating_them_makes_the_column_numeric(self, file):
        table = umbel.clean(
            file, missing_if="pay=pay = 'refused'", invalid_if="pay=pay < 0", on_missing="median", on_invalid="blank"
        )
        np.testing.assert_array_equal(rows(table).pay, [nan, *np.arange(30) + 0.5, 15, nan])
        new = umbel.replay(pd.DataFrame({"pay": [3, -3], "kind": "a"}), table)
        np.testing.assert_array_equal(new.to_pandas().pay, [3, nan])

    def test_one_that_is_kept_keeps_the_column_text(self, file):
        table = umbel.clean(file, empty_if="pay='refused'", on_invalid="blank")
        assert rows(table).pay.dropna().tolist()[-2:] == ["29.5", "refused"]
        assert "stays text while it keeps 'refused'" in " ".join(table.notes)

    def test_numbers_with_marks_are_not_taken_for_strays(self, file):
        file.write_text(file.read_text() + '"1,200.5",a\n')
        table = umbel.clean(file, on_invalid="blank")
        assert rows(table).pay.tolist()[-1] == "1,200.5"
        assert "1,200.5" in " ".join(table.notes)

    def test_any_text_can_be_declared_numeric(self):
        table = umbel.clean(pd.DataFrame({"x": ["1", "two", "three"]}), invalid_if="x=not a number", on_invalid="drop")
        assert rows(table).x.tolist() == [1]


def test_new_rows_get_the_old_bounds_and_figures(people):
    table = umbel.clean(people, **RULES, on_missing="median", on_invalid="drop", on_outlier="clip")
    new = pd.DataFrame({"age": [0, 500, 90, 36], "retired": False})
    assert umbel.replay(new, table).to_pandas().age.tolist() == [34, 47.75, 36]


def test_a_saved_model_cleans_new_rows(blobs, tmp_path):
    frame, _ = blobs
    table = umbel.clean(frame, missing_if=-999, invalid_if="> 20", on_missing="median", on_invalid="clip")
    umbel.cluster(table, k=3).save(tmp_path / "out")
    raw = pd.DataFrame({"a": [-999, 8.0, 0], "b": [8.0, 1e6, 0], "c": [8.0, 0, 0]})
    by_hand = raw.replace({-999: frame.a.median(), 1e6: 20})
    found, expected = (umbel.assign(tmp_path / "out" / "model.json", one) for one in (raw, by_hand))
    assert list(found.labels) == list(expected.labels)
    assert len(set(found.labels)) == 3


def test_names_and_values_stay_text():
    name, word = "a\"; DROP TABLE x; --'", "'); DROP--\""
    frame = pd.DataFrame({name: ["it's", "b", None], "X": [1, -1, 2], "x": [-1, 1, 2], "x_tag": 0})
    table = umbel.clean(
        frame,
        invalid_if={name: "'it''s'", "x": "in (-1, 7)"},
        on_invalid={name: f"constant {word}", "x": "blank"},
        tags=True,
    )
    found = rows(table)
    assert found[name][0] == word
    assert (found.X.tolist(), found.x.isna().tolist()) == ([1, -1, 2], [True, False, False])
    assert found.x_tag_2.tolist() == ["invalid", "valid", "valid"]


@pytest.mark.parametrize(
    ("options", "option", "words"),
    [
        ({"invalid_if": "agee=< 0"}, "invalid_if", "Did you mean 'age'"),
        ({"invalid_if": "age<=0"}, "invalid_if", "equals sign"),
        ({"invalid_if": "age=years < 0"}, "invalid_if", "no column 'years'"),
        ({"missing_if": "town=nowhere"}, "missing_if", "single quotes"),
        ({"invalid_if": "age=age > (select 1)"}, "invalid_if", "not allowed"),
        ({"invalid_if": "age=iqr 2"}, "invalid_if", "--outlier-if"),
        ({"invalid_if": "age=outside 1..2"}, "invalid_if", "not a range"),
        ({"outlier_if": "tails 60"}, "outlier_if", "between 0 and 50"),
        ({"on_empty": "blank"}, "on_empty", "would do nothing"),
        ({"on_missing": "blank"}, "on_missing", "would do nothing"),
        ({"missing_if": 0, "on_outlier": "clip"}, "on_outlier", "would do nothing"),
        ({"invalid_if": "age=age < 0", "on_invalid": "clip"}, "on_invalid", "bounds"),
        ({"on_missing": "medain"}, "on_missing", "Did you mean 'median'"),
        ({"on_missing": ["mean", "drop"]}, "on_missing", "two choices"),
    ],
)
def test_refused_before_any_row_is_read(people, options, option, words):
    with pytest.raises(UmbelError, match=words) as caught:
        umbel.clean.infer_schema(umbel.clean.checked(options) | {"source": Outline(tuple(people))})
    assert caught.value.option == option


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"invalid_if": "age=age + 1"}, "not a condition"),
        ({"invalid_if": "age=outside 9 to 1"}, "No value of 'age' could pass"),
        ({"outlier_if": "town=z 3"}, "needs numbers"),
        ({"on_missing": "town=mean"}, "has no mean"),
        ({"on_missing": "age=constant old"}, "no value for 'age'"),
        ({"on_invalid": "age=drop"}, "No rule tags"),
    ],
)
def test_refused_for_the_columns_types(people, options, words):
    with pytest.raises(UmbelError, match=words):
        umbel.clean(people, **options)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.lists(st.none() | st.integers(-4, 12), max_size=20), st.integers(-3, 3), st.integers(4, 9))
def test_tags_partition_the_cells(values, low, high):
    x = pd.Series([5, *values], dtype=float)
    table = umbel.clean(
        x.to_frame("x"), missing_if="x=0", invalid_if=f"x=outside {low} to {high}", on_invalid="clip", tags=True
    )
    tags = pd.Series(np.select([x.isna() | (x == 0), ~x.between(low, high)], ["missing", "invalid"], "valid"))
    found = table.to_pandas()
    assert found.x_tag.tolist() == tags.tolist()
    assert all(counts(table)["x"][tag] == count for tag, count in tags.value_counts().items())
    np.testing.assert_array_equal(found.x, x.where(tags != "invalid", x.clip(low, high)))
