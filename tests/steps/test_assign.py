import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import umbel
from benchmarks import generated
from umbel.columns.encoding import encode
from umbel.results.model_file import KINDS
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import open_table

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("family", ["skewed", "blanks", "mixed types", "only categories", "wide", "outliers"])
def test_a_saved_model_gives_the_training_rows_their_labels(family, tmp_path):
    frame, _ = generated.CLUSTERED[family](np.random.default_rng(4))
    result = umbel.cluster(frame, out=tmp_path)
    again = umbel.assign(tmp_path / "model.json", frame.iloc[::-1, ::-1])
    np.testing.assert_array_equal(again.labels[::-1], result.labels)
    np.testing.assert_allclose(again.probability[::-1], result.probability, atol=1e-9)
    assert [result.assign(frame.iloc[[row]])[0] for row in range(5)] == list(result.labels[:5])


@pytest.mark.parametrize("name", [path.name.partition(".")[0] for path in sorted(STORED.glob("*.format-1.json"))])
def test_models_of_format_1_still_open(name, penguins):
    assigned = umbel.assign(STORED / f"{name}.format-1.json", penguins)
    assert "".join(map(str, assigned)) == (STORED / f"{name}.labels.txt").read_text().strip()


@pytest.mark.parametrize("model", sorted((STORED / "visits").glob("*.json")), ids=lambda path: path.stem)
def test_models_of_format_2_still_open(model):
    expected = pd.read_csv(model.with_name("labels.csv"))[model.name.partition(".")[0]]
    assert umbel.assign(model, model.with_name("rows.csv")).labels.tolist() == expected.tolist()


def test_every_kind_of_model_is_kept():
    assert {json.loads(path.read_text())["method"] for path in STORED.glob("*.json")} == set(KINDS)


def test_a_newer_format_is_refused(penguins, tmp_path):
    (tmp_path / "model.json").write_text('{"format": 3}')
    with pytest.raises(umbel.UmbelError, match=r"format 3.*Upgrade Umbel"):
        umbel.assign(tmp_path, penguins)


@pytest.mark.parametrize("change", [{"body_mass_g": 3.75}, {"bill_length_mm": -999}, {"flipper_length_mm": 1e99}])
def test_an_absurd_row_is_unlike_any_cluster(penguin_clusters, penguins, change):
    assigned = penguin_clusters.assign(penguins.dropna().assign(**change))
    assert set(assigned.note) == {"unlike any cluster"}
    assert assigned.probability.max() <= 0.5


def test_an_absurd_value_is_noticed_among_many_columns():
    frame, _ = generated.wide(np.random.default_rng(0))
    result = umbel.cluster(frame)
    used = next(name for name, role in result.summary["columns"].items() if role == "used")
    assert list(result.assign(frame[:2].assign(**{used: [0, -999]})).note) == ["", "unlike any cluster"]


def test_a_blank_row_has_no_cluster(penguin_clusters, penguins):
    rows = penguin_clusters.assign(penguins[3:4]).to_pandas()
    assert rows.cluster.isna().all()
    assert rows.probability.isna().all()
    assert rows.note.tolist() == ["no evidence"]


def test_categories_match_in_any_letter_case_and_an_unseen_one_is_noted(penguins):
    result = umbel.cluster(penguins, columns="island,flipper_length_mm", k=2)
    assigned = result.assign({"Island": ["BISCOE", "Atlantis"], "flipper_length_mm": [215, 215]})
    assert list(assigned.note) == ["", "unseen value of island"]
    assert assigned.probability[0] > assigned.probability[1]


def test_what_meant_a_blank_in_fitting_still_does(blobs, tmp_path):
    frame = blobs[0].astype(object)
    frame.iloc[0] = "refused"
    umbel.cluster(frame, missing="refused", out=tmp_path)
    assert umbel.assign(tmp_path, frame).note[0] == "no evidence"


def test_bindings_and_quality_follow_the_chi_square_tail(penguins):
    frame = penguins.iloc[:, 2:6].dropna()
    result = umbel.cluster(frame, method="gaussian", k=3, family="full")
    model = result.summary["model"]
    values, tails = frame[model["measurements"]].to_numpy(), []
    for one in model["components"]:
        offsets = values - one["means"]
        tails.append(stats.chi2.sf((offsets @ np.linalg.inv(one["covariance"]) * offsets).sum(axis=1), 4))
    wanted = np.where(np.transpose(tails) < 0.001, 0, np.transpose(tails))
    np.testing.assert_allclose(
        result.model.clusters.bindings(encode(open_table(frame, ReadOptions()), result.model.inputs).data),
        wanted,
        atol=1e-9,
    )
    assert model["quality"] == pytest.approx(((wanted > 0).sum(axis=1) == 1).mean())


def test_missing_and_mistyped_columns_are_named(penguin_clusters, penguins):
    with pytest.raises(umbel.UmbelError, match=r"column 'body_mass_g'.*If 'body_mass' is the same"):
        penguin_clusters.assign(penguins.rename(columns={"body_mass_g": "body_mass"}))
    with pytest.raises(umbel.UmbelError, match=r"'body_mass_g' must hold numbers.*heavy"):
        penguin_clusters.assign(penguins.assign(body_mass_g="heavy"))


def first_component(model):
    return model["components"][0]


DAMAGE = {
    "Upgrade Umbel": lambda model: model.update(format=3),
    "no format number": lambda model: model.pop("format"),
    "damaged at components": lambda model: model.pop("components"),
    "match the clusters": lambda model: model["rules"].pop(),
    "does not match": lambda model: first_component(model)["mean"].pop(),
    "finite": lambda model: first_component(model).update(mean=[float("nan")] * 4),
    "positive definite": lambda model: first_component(model).update(covariance=(-np.eye(4)).tolist()),
    "sum to 1": lambda model: first_component(model).update(weight=5),
    "damaged": lambda model: first_component(model)["covariance"][1].pop(),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_model_is_refused(message, tmp_path):
    model = json.loads((STORED / "penguins.format-1.json").read_text())
    DAMAGE[message](model)
    (tmp_path / "model.json").write_text(json.dumps(model))
    with pytest.raises(umbel.UmbelError, match=message):
        umbel.assign(tmp_path, pd.DataFrame({"a": [1]}))


def test_booleans_match_across_formats_and_their_rules_run():
    random = np.random.default_rng(0)
    frame = pd.DataFrame((np.arange(400) % 2 == 0)[:, None] ^ (random.random((400, 6)) < 0.1)).add_prefix("b")
    result = umbel.cluster(frame)
    for other in (frame.astype(int), frame.astype(float), frame.map({True: "Yes", False: "No"}.get)):
        np.testing.assert_array_equal(result.assign(other), result.labels)
    first = result.summary["clusters"][0]
    assert frame.eval(first["rule"])[result.labels == 1].mean() == pytest.approx(first["recall"])


def test_a_model_of_too_few_rows_is_not_called_damaged(penguins, tmp_path):
    umbel.cluster(penguins.dropna()[:4], method="kmeans", k=2, out=tmp_path)
    with pytest.raises(umbel.UmbelError, match=r"^The model \S+ cannot label rows"):
        umbel.assign(tmp_path, penguins)
