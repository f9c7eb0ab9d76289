import re

import numpy as np
import pandas as pd
import pytest

import umbel


@pytest.fixture
def people():
    """One row lives alone in its town, and has the highest income."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(120, 2)) + np.repeat([[10], [20]], 60, axis=0), columns=["age", "income"])
    frame["town"] = ["North"] * 60 + ["South"] * 53 + ["East"] * 6 + ["Secretville"]
    frame.loc[119, "income"] += 30
    frame.loc[[3, 70], "income"] = frame.loc[[5, 80], "town"] = np.nan
    return frame


def with_town_means(frame):
    table = umbel.read(frame)
    return umbel.join(table, umbel.aggregate(table, by="town", columns="income=mean"), on="town")


STEPS = {
    "group means": with_town_means,
    "ordinal codes": lambda frame: umbel.encode(frame, method="ordinal"),
    "frequencies": lambda frame: umbel.encode(frame, method="frequency"),
    "fills by class": lambda frame: umbel.impute(frame, method="mean", columns="income", by="town"),
    "random fills": lambda frame: umbel.impute(frame, method="random"),
    "partial rows": lambda frame: umbel.impute(frame, method="partial", columns="town"),
    "predicted fills": lambda frame: umbel.impute(frame, method="model"),
    "small bins": lambda frame: umbel.smooth(frame, method="mean", bins=8, equal="width"),
    "regression": lambda frame: umbel.smooth(frame, method="regression", columns="age", on="town"),
    "strata": lambda frame: umbel.sample(frame, share=0.9, by="town"),
}


@pytest.mark.slow
@pytest.mark.parametrize("step", STEPS)
def test_a_models_preparation_holds_no_rows_values(people, step, tmp_path):
    table = STEPS[step](people)
    umbel.cluster(table, k=2, out=tmp_path)
    for text in ((tmp_path / "model.json").read_text(), str(umbel.assign(tmp_path, sql="duckdb"))):
        numbers = np.array(re.findall(r"\d+\.\d+", text), float)
        assert np.nanmin(np.abs(numbers[:, None] - people[["age", "income"]].to_numpy().ravel())) > 1e-9
        assert "Secretville" not in text
    labels = umbel.assign(tmp_path, people).labels
    assert (labels[:113] == np.repeat([labels[0], 3 - labels[0]], [60, 53])).mean() > 0.97


def test_the_step_itself_still_uses_every_value(people):
    assert with_town_means(people).to_pandas().iloc[-1, -1] == people.income.iloc[-1]
    assert umbel.replay(people, like=umbel.encode(people, method="ordinal")).to_pandas().town.iloc[-1] == 2


def test_a_lone_group_is_not_the_total_less_the_others(people, tmp_path):
    umbel.cluster(with_town_means(people), k=2, out=tmp_path)
    assert "East" not in (tmp_path / "model.json").read_text()


def test_rows_that_were_prepared_alike_are_recognised(people):
    table = umbel.encode(people, method="ordinal")
    result = umbel.cluster(table, k=2)
    assert (result.assign(table).labels == result.labels).all()


def test_a_lookup_of_only_rare_values_still_opens(people, tmp_path):
    frame = people.assign(name=[f"Secret {row}" for row in range(120)])
    result = umbel.cluster(umbel.encode(frame, columns="name", method="ordinal"), columns="age", k=2, out=tmp_path)
    assert "Secret" not in (tmp_path / "model.json").read_text()
    assert (umbel.assign(tmp_path, frame).labels == result.labels).all()
