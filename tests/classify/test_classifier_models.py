"""What a classifier's model holds, and what it says when it has nothing to go by."""

import json

import numpy as np
import pandas as pd
import pytest

import umbel

METHODS = ["bayes", "tree", "boosted", "network", "genetic", "ripper", "mixture", "vote"]
MEASUREMENTS = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


@pytest.mark.parametrize("method", METHODS)
def test_a_row_with_no_evidence_gets_the_classes_shares(penguins, method, tmp_path):
    rows = penguins[["species", *MEASUREMENTS]]
    result = umbel.classify(rows, target="species", method=method, folds=2, class_weights="balanced", out=tmp_path)
    for found in (result.to_pandas(), umbel.assign(tmp_path, rows).to_pandas()):
        blank = found[found.note == "no evidence"]
        assert list(blank.index) == list(rows.index[rows.body_mass_g.isna()])
        assert (set(blank.prediction), set(blank.probability)) == ({"Adelie"}, {round(152 / 344, 4)})


def test_a_tree_does_not_guess_a_blank(penguins):
    result = umbel.classify(penguins, target="species", method="tree", folds=2)
    found = result.to_pandas()[penguins.body_mass_g.isna()]
    assert (set(found.note), set(found.probability)) == ({"no evidence"}, {round(152 / 344, 4)})
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.normal(size=400), "z": random.normal(size=400)})
    result = umbel.classify(rows.assign(y=(rows.x > 0) & (rows.z > -1)), target="y", method="tree", folds=2)
    assert result.assign({"x": [np.nan, 1.0], "z": [1.0, 1.0]}).probability == pytest.approx([0.5, 1], abs=0.1)


def test_blanks_that_tell_the_class_are_evidence():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["x", "z"]).assign(y=[0, 0, 0, 1] * 25)
    found = umbel.classify(rows.assign(x=rows.x.mask(rows.y == 1)), target="y", method="tree", folds=2)
    assert found.summary["accuracy"] == pytest.approx(1)


def numbers_in(stored):
    if isinstance(stored, dict | list):
        return [one for part in (stored.values() if isinstance(stored, dict) else stored) for one in numbers_in(part)]
    return [stored] if isinstance(stored, float) else []


@pytest.mark.parametrize("method", METHODS)
def test_a_model_holds_nobodys_row(method, tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(60, 2)), columns=["x", "z"]).assign(
        y=["a", "b"] * 30, job=["cook", "vet"] * 30
    )
    rows.loc[0] = [7.25, -6.5, "lone", "astronaut"]
    rows.loc[[1, 3], ["x", "z"]] = [[-9.5, 8.25], [-9.4, 8.3]]
    rows["seldom"] = pd.Series({5: 1234.5, 6: 1236.25})
    umbel.classify(rows, target="y", method=method, folds=2, out=tmp_path)
    text = (tmp_path / "model.json").read_text()
    assert "astronaut" not in text
    stored = json.loads(text)["classifier"]
    assert not [number for number in numbers_in(stored) if 1234 < number < 1237]
    for member in stored.get("members", [stored]):
        for tally in [node["tally"] for node in member.get("nodes", [])] + member.get("tallies", [None])[:-1]:
            assert sum(tally) >= 5
        for mean in member.get("means", []):
            values = [
                figure * scale["spread"] + scale["centre"] for figure, scale in zip(mean, member["scales"], strict=True)
            ]
            assert np.abs(rows[["x", "z"]].iloc[[0, 1, 3]] - values[:2]).max(axis=1).min() > 1


def test_a_network_is_unsure_of_rows_that_lack_what_it_always_had(penguins, tmp_path):
    result = umbel.classify(penguins, target="sex", method="network", folds=2, out=tmp_path)
    assert result.to_pandas().probability[penguins.body_mass_g.isna()].max() < 0.7
    # The other measurements tell much of a missing one.
    lacking = penguins.dropna().assign(body_mass_g=np.nan)
    found = umbel.assign(tmp_path, lacking).to_pandas()
    assert (accuracy := (found.prediction == lacking.sex).mean()) > 0.85
    assert found.probability.mean() == pytest.approx(accuracy, abs=0.06)
    assert umbel.assign(tmp_path, lacking[7:8]).to_pandas().probability.item() == found.probability.iloc[7]
