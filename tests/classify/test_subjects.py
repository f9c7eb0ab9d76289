"""Rows of one subject are never tested on each other."""

import uuid

import numpy as np
import pandas as pd
import pytest

import umbel
from umbel import UmbelError


def visits(seed=0, patients=60, each=8):
    """The class is a coin toss for each patient, whose visits look alike."""
    random = np.random.default_rng(seed)
    whose = np.repeat(np.arange(patients), each)
    values = random.normal(size=(patients, 5))[whose] + random.normal(0, 0.03, (len(whose), 5))
    rows = pd.DataFrame(values).add_prefix("x").assign(y=random.permutation(["a", "b"] * (patients // 2))[whose])
    return rows.assign(patient_id=whose + 1).sample(frac=1, random_state=seed).reset_index(drop=True)


def scored(rows, **options):
    return umbel.classify(rows, target="y", **{"method": "tree", "folds": 5} | options).summary


def sides(split, column="patient_id"):
    return [set(side.to_pandas()[column]) for side in split]


def test_a_repeated_identifier_groups_the_folds():
    found = scored(visits(), method="auto")
    assert found["group"] == "patient_id"
    assert any("'patient_id' repeats" in note for note in found["notes"])
    assert (found["accuracy"] < 0.68, found["held_out"]["accuracy"] < 0.8) == (True, True)
    assert scored(visits(), group="none")["accuracy"] > 0.9


SPELLINGS = {
    "subject": lambda number: f"S{number:02}",
    "customer": lambda number: chr(65 + number % 26) + "nn " + chr(65 + number // 26) + "ay",
    "PatientID": lambda number: number * 977,
    "userid": lambda number: number,
    "id_cliente": lambda number: number,
    "Account No": lambda number: number + 5000,
    "who": lambda number: f"P{number}",
    "token": lambda number: str(uuid.UUID(int=number * 3**70)),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_identifiers_of_any_spelling(name):
    rows = visits().rename(columns={"patient_id": name})
    rows[name] = rows[name].map(SPELLINGS[name])
    found = scored(rows)
    assert (found["group"], found["columns"][name], found["accuracy"] < 0.68) == (name, "ignored", True)
    train, test = sides(umbel.split(rows), name)
    assert (len(train), len(test), train & test) == (45, 15, set())


def test_a_column_that_works_as_an_identifier_whatever_its_name():
    assert scored(visits().rename(columns={"patient_id": "fall"}))["group"] == "fall"
    rows = visits()
    found = scored(rows.assign(height=rows.groupby("patient_id").x0.transform("mean")).drop(columns="patient_id"))
    assert (found["group"], found["accuracy"] < 0.68) == ("height", True)


def test_categories_and_measurements_are_no_identifiers():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"age": random.integers(18, 80, 900), "x": random.normal(size=900), "row_id": range(900)})
    for name, values in {
        "store_id": [1, 2, 3, 4],
        "customer": ["new", "returning", "trade"],
        "subject": ["maths", "art", "music", "history", "biology"],
        "customer_type_id": range(25),
        "dept": [f"D{number}" for number in range(30)],
        "orders_per_customer": range(40),
    }.items():
        rows[name] = random.choice(values, 900)
    found = scored(rows.assign(y=rows.age > 40))
    assert (found["group"], found["accuracy"] > 0.97) == (None, True)
    assert len(umbel.split(rows).test) == 225


def test_named_groups():
    rows = visits(patients=16, each=20).rename(columns={"patient_id": "cage"})
    assert scored(rows)["group"] == "cage"
    for options in ({"group": "cage"}, {"id": "cage"}):
        assert scored(rows, **options)["group"] == "cage"
    for group, words in (("y", "is the class"), ("cgae", "cage"), ("one", "one group")):
        with pytest.raises(UmbelError, match=words):
            scored(rows.assign(one=1), group=group)


def test_the_wider_of_nested_subjects_groups():
    rows = visits()
    rows = rows.assign(family_id=rows.patient_id // 3, visit_id=rows.groupby("patient_id").cumcount())
    assert scored(rows)["group"] == "family_id"
    rows = visits().rename(columns={"patient_id": "account_id"})
    train, test = sides(umbel.split(rows.assign(payee_id=rows.index[:200].to_series() // 2)), "account_id")
    assert not train & test


@pytest.mark.parametrize(
    "prepare",
    [
        lambda rows: umbel.select(rows, drop="patient_id"),
        lambda rows: umbel.select(umbel.scale(umbel.impute(rows)), drop="patient_id"),
        lambda rows: umbel.discretise(rows, columns="patient_id,x0,x1,x2,x3,x4", bins=4),
        lambda rows: umbel.sample(rows, replace=True),
    ],
)
def test_an_identifier_that_a_step_dropped_or_changed_still_groups(prepare):
    rows = visits()
    assert scored(prepare(rows))["accuracy"] < 0.68
    train, test = sides(umbel.split(prepare(rows.assign(copy=rows.patient_id + 0.5))), "copy")
    assert not train & test


def test_inner_choices_are_grouped_too():
    assert len(scored(visits())["tree"]) < len(scored(visits(), group="none")["tree"]) / 2


def test_groups_with_strata_and_blanks():
    rows = visits()
    rows["event"] = (rows.patient_id <= 8) & (rows.x0 > rows.groupby("patient_id").x0.transform("median"))
    train, test = sides(umbel.split(rows, by="event"))
    assert (train & test, len(test), sum(number <= 8 for number in test)) == (set(), 15, 2)
    rows["patient_id"] = rows.patient_id.mask(rows.index % 50 == 0)
    for by in ("y", "event"):
        found = umbel.folds(rows, k=4, by=by).to_pandas()
        assert (list(found), len(found)) == ([*rows, "fold"], len(rows))
        assert found.groupby("patient_id").fold.nunique().max() == 1
    assert umbel.folds(rows, group="none").to_pandas().groupby("patient_id").fold.nunique().min() > 1


def test_copies_stay_on_one_side_though_their_ids_differ():
    def copied(seed):
        return pd.concat([visits(seed, each=1).drop(columns="patient_id")] * 4).assign(row_id=range(240))

    train, test = sides(umbel.split(copied(0)), "x0")
    assert (len(test), train & test) == (15, set())
    found = [scored(umbel.scale(copied(seed))) for seed in range(4)]
    assert np.mean([summary["accuracy"] for summary in found]) < 0.62
    assert "180 rows with the same inputs as an earlier one stayed in its fold." in found[0]["notes"]


def test_given_test_rows_must_be_of_other_subjects():
    rows = visits()
    with pytest.raises(UmbelError, match="--group none"):
        scored(rows[:400], test=rows[400:])
    is_test = (rows.patient_id > 50) | (rows.index < 20)
    assert scored(rows[~is_test], test=rows[is_test])["held_out"]["rows"] == 80
    train, test = umbel.split(rows.assign(day=rows.index / 2), order="day")
    assert scored(train, test=test)["held_out"]["rows"] == 120


def test_features_and_explain_are_tested_on_other_subjects():
    chosen = umbel.features(visits(), target="y", model="neighbours", keep=2, search="forward")
    assert (chosen.summary["accuracy"] < 0.68, "patient_id" in chosen.columns) == (True, True)
    assert umbel.explain(visits(), target="y").summary["explanation"]["rule_set"]["fidelity"] < 0.68
