import json

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import CategoricalNB

import umbel

METHODS = ["bayes", "tree", "network", "genetic", "ripper", "mixture", "vote"]


@pytest.fixture
def noise():
    random = np.random.default_rng(0)
    return pd.DataFrame(random.normal(size=(80, 150))).add_prefix("x").assign(y=random.permutation(["a", "b"] * 40))


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_the_public_tables(public_data, method):
    pima = umbel.classify(public_data / "pima/pima-indians-diabetes.csv", target="column_9", method=method).summary
    assert pima["accuracy"] > pima["baseline"] == pytest.approx(500 / 768)
    credit = umbel.classify(public_data / "credit_japanese/crx.data", target="column_16", method=method).summary
    assert credit["accuracy"] >= (0.75 if method == "bayes" else 0.8)


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_model_predicts_the_same(penguins_path, penguins, method, tmp_path):
    result = umbel.classify(penguins_path, target="species", method=method, folds=3, out=tmp_path)
    assert result.summary["accuracy"] > 0.9
    umbel.assign(tmp_path, penguins_path, out=tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "predictions.csv").read_bytes()
    new = umbel.assign(tmp_path, penguins.drop(columns="species").assign(island="Atlantis")).to_pandas()
    assert new.prediction.notna().all()
    assert new.note.str.contains("unseen value of island").all()
    stored = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(stored | {"rules": stored["rules"][1:]}))
    with pytest.raises(umbel.UmbelError, match="damaged"):
        umbel.assign(tmp_path, penguins_path)


def test_naive_bayes_matches_scikit_learn(penguins):
    rows = penguins.dropna()[["species", "island", "sex"]]
    codes = rows.apply(lambda column: column.astype("category").cat.codes)
    peer = CategoricalNB().fit(codes[["island", "sex"]], codes.species).predict_proba(codes[["island", "sex"]])
    found = umbel.classify(rows, target="species", method="bayes").to_pandas()
    assert found.probability.to_numpy() == pytest.approx(peer.max(axis=1), abs=1e-4)


def test_the_drawn_tree_is_the_model(penguins):
    result = umbel.classify(rows := penguins.dropna(), target="species", method="tree")
    path, predicted = [], result.to_pandas().prediction
    for one in result.summary["tree"][1:]:
        path[one["depth"] - 1 :] = [one["condition"]]
        reached = rows.query(" and ".join(path))
        assert len(reached) == sum(one["counts"])
        assert not one["is_leaf"] or set(predicted[reached.index]) == {result.summary["classes"][one["label"]]}


def test_a_selection_is_fitted_again_in_each_fold(noise):
    chosen = umbel.features(noise, target="y", criterion="correlation", keep=10)
    leaked, fair = (umbel.classify(one, target="y", method="bayes") for one in (chosen.to_pandas(), chosen))
    assert leaked.summary["accuracy"] > 0.72 > 0.62 > fair.summary["accuracy"]


def test_repeated_rows_are_not_tested_on(noise):
    repeated = umbel.sample(noise.iloc[:, -6:], rows=600, replace=True)
    assert umbel.classify(repeated, target="y", method="tree").summary["accuracy"] < 0.68


def test_a_split_and_its_preparation(penguins, tmp_path):
    train, test = umbel.split(penguins, by="species")
    result = umbel.classify(umbel.scale(umbel.impute(train)), target="species", test=test, method="bayes", out=tmp_path)
    right = umbel.assign(tmp_path, test.to_pandas()).to_pandas().eval("prediction == species")
    assert (result.summary["held_out"]["rows"], result.summary["held_out"]["accuracy"]) == (
        len(test),
        pytest.approx(right.mean()),
    )
    assert result.summary["cross_validated"]["rows"] == len(train)


@pytest.mark.parametrize("options", [{"costs": "1=9"}, {"costs": {"1:0": 9}}, {"class_weights": "balanced"}])
def test_costs_and_weights_move_the_border(options):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"y": (y := (random.random(4000) < 0.1) * 1), "x": random.normal(y * 1.5)})
    found = umbel.classify(rows, target="y", method="bayes", **options).to_pandas()
    assert (found.prediction == (rows.x > 0.75)).mean() > 0.96


def test_rows_with_no_class_are_predicted(penguins):
    result = umbel.classify(penguins, target="sex", folds=3)
    assert (result.summary["rows"], result.to_pandas().prediction.notna().sum()) == (333, 344)
    assert umbel.explain(result).summary["noun"] == "class"


@pytest.mark.parametrize("method", METHODS)
def test_a_tiny_table_with_a_lone_class(method):
    rows = pd.DataFrame({"x": [1.5, 2.5, 2.1, 1.2, 9.1, 8.2, 9.9, 8.8, 30.2], "y": list("aaaabbbbc")})
    assert len(umbel.classify(rows, target="y", method=method).to_pandas()) == 9


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "one"}, "one class"),
        ({"target": "bill_length_mm"}, "no classes"),
        ({"target": "sex", "costs": "cat=2"}, "is no class"),
        ({"target": "sex", "class_weights": "male=-1"}, "above 0"),
        ({"target": "sex", "columns": "sex"}, "is the target"),
    ],
)
def test_bad_input(penguins, options, words):
    with pytest.raises(umbel.UmbelError, match=words):
        umbel.classify(penguins.assign(one="x"), **options)


def test_preparation_leaves_the_target_alone(penguins):
    rows = penguins.assign(grade=(penguins.body_mass_g // 600 / 2).mask(penguins.index % 3 == 0)).drop(
        columns="body_mass_g"
    )
    plain, prepared = (
        umbel.classify(one, target="grade", method="bayes", folds=3).summary
        for one in (rows, umbel.scale(umbel.impute(rows)))
    )
    assert (prepared["rows"], prepared["classes"]) == (plain["rows"], plain["classes"])
    assert prepared["accuracy"] == pytest.approx(plain["accuracy"], abs=0.1)


def test_a_column_made_from_the_target_is_left_out(noise):
    told = umbel.derive(noise.iloc[:, -3:], columns={"tell": "y = 'a'"})
    found = umbel.classify(told, target="y", method="tree").summary
    assert [name for name, role in found["columns"].items() if role == "used"] == ["x148", "x149"]


def test_classes_that_a_step_made(penguins):
    binned = umbel.discretise(penguins, columns="body_mass_g", method="frequency", bins=3)
    assert umbel.classify(binned, target="body_mass_g", method="bayes").summary["accuracy"] > 0.6


def test_copies_of_a_row_stay_in_one_fold(noise):
    found = umbel.classify(pd.concat([noise.iloc[:, -6:]] * 4), target="y", method="tree").summary
    assert (found["accuracy"] < 0.68, found["baseline"]) == (True, pytest.approx(0.5))


def test_bred_rules_rank_a_rare_class():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"y": (y := (random.random(2000) < 0.1) * 1), "a": random.normal(y), "b": random.normal(y)})
    assert (
        umbel.classify(rows, target="y", method="genetic", folds=3).summary["cross_validated"]["classes"][1]["auc"]
        > 0.7
    )
