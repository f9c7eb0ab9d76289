"""On noise, no identifier and no chain of steps may score above chance."""

import re

import numpy as np
import pandas as pd
import pytest

import umbel
from umbel.core.errors import UmbelError
from umbel.methods.grouping import gives_class_away


def visits(name, label=int, subjects=60, each=8, spread=0.05):
    random, whose = np.random.default_rng(0), np.repeat(np.arange(subjects), each)
    values = random.normal(size=(subjects, 4))[whose] + spread * random.normal(size=(len(whose), 4))
    rows = pd.DataFrame(values.round(3), columns=list("abcd"))
    rows.insert(0, name, [label(one) for one in whose])
    return rows.assign(y=random.choice(["ill", "well"], subjects)[whose])


def classified(rows, **options):
    return umbel.classify(rows, target="y", method="bayes", folds=3, **options).summary


def person(number):
    return f"{'ABCDEFGHIJ'[number % 10]}nn {'KLMNOP'[number // 10]}ee"


@pytest.mark.parametrize(
    "rows",
    [
        visits("name", person),
        visits("USUBJID", "01-701-1{:03}".format),
        visits("record_id", subjects=15, each=20, spread=5),
        visits("Paciente", subjects=15, each=20),
        visits("ptno"),
    ],
)
def test_subjects_are_found_whatever_their_name(rows):
    name, split = rows.columns[0], umbel.split(rows)
    assert not set(split.train.to_pandas()[name]) & set(split.test.to_pandas()[name])
    assert f"'{name}' repeats" in str(classified(rows)["notes"])


@pytest.mark.parametrize("label", [int, person])
def test_classes_that_mostly_agree_show_subjects(label):
    rows = visits("who", label, spread=5)
    rows.loc[::12, "y"] = rows.y[::12].map({"ill": "well", "well": "ill"})
    assert "'who' repeats" in str(classified(rows)["notes"])
    with pytest.raises(UmbelError, match="Every test row"):
        classified(rows, test=rows[::4])


def test_an_identifier_on_first_rows_only():
    rows = visits("patient_id").assign(place=lambda rows: "p" + rows.index.astype(str))
    rows["patient_id"] = rows.patient_id.mask(rows.patient_id.duplicated())
    assert "'patient_id' repeats" in str(classified(rows)["notes"])
    assert set((umbel.split(rows).test.to_pandas().place.str[1:].astype(int) // 8).value_counts()) == {8}


def test_a_category_is_no_subject():
    assert "repeats" not in str(classified(visits("island", person, subjects=5, each=60))["notes"])


def test_subjects_pass_through_outliers_and_stay_out_of_the_model(tmp_path):
    rows = umbel.outliers(umbel.select(visits("patient_id", "P{:03}".format), drop=["patient_id"]))
    assert "'patient_id' repeats" in str(classified(rows, out=tmp_path)["notes"])
    assert "P017" not in (tmp_path / "model.json").read_text()


@pytest.fixture
def noise():
    rows = visits("n", subjects=80, each=1).drop(columns="n")
    return rows.assign(a=rows.a.mask(rows.index % 3 == 0))


@pytest.mark.parametrize(
    ("step", "options"),
    [
        ("discretise", {"target": "y", "method": "hellinger"}),
        ("features", {"target": "y", "criterion": "relief", "keep": 2}),
        ("impute", {"by": "y"}),
    ],
)
def test_the_targets_use_is_told_and_passes_through_cluster(noise, step, options):
    prepared = getattr(umbel, step)(noise, **options)
    assert "Do not predict it" in str(prepared.notes)
    clustered = umbel.cluster(prepared, k=2, ignore=["y"])
    with pytest.raises(UmbelError, match=f"{step} used the target"):
        classified(clustered)
    with pytest.raises(UmbelError, match="Split before cluster"):
        umbel.split(clustered)


@pytest.mark.parametrize("step", ["features", "explain"])
def test_no_score_after_fills_by_the_target(noise, step):
    with pytest.raises(UmbelError, match="impute used the target"):
        getattr(umbel, step)(umbel.impute(noise, by="y"), target="y")


def test_a_model_holds_no_boundary_cell(tmp_path):
    cells = np.append(np.random.default_rng(0).normal(size=299), 77.123456).round(6)
    smoothed = umbel.smooth(pd.DataFrame({"a": cells}), method="boundary", bins=40)
    umbel.cluster(smoothed, k=2, method="kmeans", out=tmp_path)
    figures = np.array(re.findall(r"\d+\.\d+", (tmp_path / "model.json").read_text()), float)
    assert np.abs(figures[:, None] - np.abs(cells)).min() > 1e-9


def test_a_telling_whole_measurement_is_no_subject():
    for seed in range(200):
        random = np.random.default_rng(seed)
        classes = random.integers(0, 3, 260)
        assert not gives_class_away(np.round(30 * classes + random.normal(0, 12, 260)), classes)
