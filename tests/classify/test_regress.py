import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, r2_score

import umbel
from umbel import UmbelError
from umbel.cli.main import run

METHODS = ["linear", "tree", "boosted"]


@pytest.fixture
def houses():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"area": random.uniform(30, 200, 400), "idle": random.normal(size=400)})
    rows["town"] = random.choice(["Ayr", "Bath", "Cork"], 400)
    by_town = rows.town.map({"Ayr": 0, "Bath": 50_000, "Cork": 20_000})
    return rows.assign(price=10_000 + 2000 * rows.area + by_town + random.normal(0, 10_000, 400))


def quick(rows, method="linear", **options):
    return umbel.regress(rows, **{"target": "price", "method": method, "folds": 3} | options)


def test_a_linear_law_is_found_and_said_in_its_units(houses):
    result = umbel.regress(houses, target="price")
    summary, points = result.summary, pd.get_dummies(houses.drop(columns="price"))
    assert summary["method"] == "linear"
    assert summary["rmse"] == pytest.approx(10_000, rel=0.1)
    assert summary["cross_validated"]["baseline_rmse"] == pytest.approx(houses.price.std(), rel=0.02)
    peer = LinearRegression().fit(points, houses.price).predict(points)
    np.testing.assert_allclose(result.to_pandas().prediction, peer, atol=1000)
    terms = {(term["column"], term["level"]): term["value"] for term in summary["coefficients"]}
    summed = terms[None, None] + houses.area * terms["area", None] + houses.idle * terms["idle", None]
    summed += [terms["town", town] for town in houses.town]
    np.testing.assert_allclose(result.to_pandas().prediction, summed, atol=1)
    area, town, idle = summary["importance"]
    assert (area["column"], town["low"]["value"], town["high"]["value"]) == ("area", "Ayr", "Bath")
    assert town["high"]["prediction"] - town["low"]["prediction"] == pytest.approx(50_000, rel=0.1)
    assert abs(idle["rise"]) < 200


def test_a_bent_law_takes_boosted_trees_and_its_score_holds_on_new_rows():
    points, target = make_friedman1(3000, noise=1, random_state=0)
    rows = pd.DataFrame(points).add_prefix("x").assign(y=target)
    result = umbel.regress(rows[:1000], target="y", test=rows[1000:], folds=5)
    summary, predicted = result.summary, np.array(result.assign(rows[1000:]))
    assert summary["method"] == "boosted"
    assert summary["held_out"]["r2"] == pytest.approx(r2_score(target[1000:], predicted), abs=1e-4)
    assert summary["held_out"]["mae"] == pytest.approx(mean_absolute_error(target[1000:], predicted), abs=1e-4)
    assert summary["r2"] == pytest.approx(summary["held_out"]["r2"], abs=0.03)
    assert {own["column"] for own in summary["importance"][:5]} == {f"x{column}" for column in range(5)}


def test_noise_is_not_predicted():
    tables = (pd.DataFrame(np.random.default_rng(seed).normal(size=(60, 31))).add_prefix("x") for seed in range(4))
    results = [umbel.regress(rows, target="x0", folds=4) for rows in tables]
    assert np.mean([result.summary["r2"] for result in results]) < 0.02
    assert "hardly predict" in min(results, key=lambda result: result.summary["r2"]).findings.answer


@pytest.mark.parametrize("name", ["patient_id", "column_1"])
def test_a_subjects_rows_stay_in_one_fold(name):
    random = np.random.default_rng(0)
    subject = np.repeat(np.arange(80), 6)
    rows = pd.DataFrame(random.normal(size=(80, 5))[subject] + random.normal(0, 0.05, (480, 5))).add_prefix("x")
    rows = rows.rename(columns={"x0": "price"}).assign(**{name: subject})
    assert quick(rows, "boosted", group="none").summary["r2"] > 0.6
    summary = quick(rows, "boosted").summary
    assert (summary["group"], summary["r2"] < 0.1) == (name, True)


def test_the_target_does_not_reach_the_inputs(houses):
    derived = quick(umbel.derive(houses, columns={"unit_price": "price / area"}))
    assert derived.summary["columns"]["unit_price"] == "ignored"
    holed = houses.assign(area=houses.area.mask(houses.index % 5 == 0), price=houses.price.mask(houses.index < 40))
    prepared = quick(umbel.scale(umbel.impute(holed))).summary
    assert (prepared["rows"], prepared["mae"] > 10_000) == (360, True)
    assert any("In each fold" in note for note in prepared["notes"])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("factor", [1e-12, 1e9])
def test_units_do_not_matter(houses, method, factor):
    usual, other = quick(houses, method), quick(houses.assign(price=houses.price * factor), method)
    assert other.summary["r2"] == pytest.approx(usual.summary["r2"], abs=1e-3)
    np.testing.assert_allclose(other.to_pandas().prediction / factor, usual.to_pandas().prediction, rtol=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_a_stored_model_predicts_the_same_and_holds_no_row(penguins, method, tmp_path):
    rows = penguins.assign(island=penguins.island.mask(penguins.index < 2, "Secret"), seldom=pd.Series({5: 1234.5}))
    result = quick(rows, method, target="body_mass_g", out=tmp_path, format="parquet")
    again = umbel.assign(tmp_path, rows.drop(columns="body_mass_g"))
    assert list(again) == list(pd.read_parquet(tmp_path / "predictions.parquet").prediction)
    assert again.summary["predicted"]["mean"] == pytest.approx(penguins.body_mass_g.mean(), rel=0.01)
    assert result.summary["r2"] > 0.7
    text = (tmp_path / "model.json").read_text()
    assert ("Secret" in text, "1234.5" in text) == (False, False)


def test_new_rows_say_what_is_odd_about_them(houses):
    new = {"area": [100, 9000, None, 100], "idle": [0, 0, None, 0], "town": ["Ayr", "Ayr", None, "Derry"]}
    found = quick(houses).assign(new).to_pandas()
    notes = ["", "area is far from what was learned", "no evidence", "unseen value of town"]
    assert found.note.fillna("").tolist() == notes
    assert found.prediction[2] == pytest.approx(houses.price.mean())


def test_raw_rows_go_through_the_preparation(houses, tmp_path):
    quick(umbel.scale(umbel.filter(houses, where="area > 50")), out=tmp_path)
    found = umbel.assign(tmp_path, houses).to_pandas()
    assert (found.prediction.isna() == (houses.area <= 50)).all()
    assert (found.prediction - houses.price).abs().mean() < 10_000
    assert umbel.assign(tmp_path, houses[houses.area <= 50]).summary["predicted"] == {}


def test_weights_decide_whose_law_is_learned(houses):
    rows = houses.assign(price=houses.price.mask(houses.index < 200, 0), w=np.where(houses.index < 200, 1e-6, 1))
    assert quick(rows, weight="w").summary["rmse"] == pytest.approx(10_000, rel=0.15)


def test_a_placeholder_is_no_target(houses):
    summary = quick(houses.assign(price=houses.price.mask(houses.index < 9, -999))).summary
    assert (summary["rows"], summary["r2"] > 0.98) == (391, True)


@pytest.mark.parametrize(
    ("cells", "message"),
    [("a", "use classify"), (7.0, "one value, 7"), (np.nan, "no value"), (pd.Timestamp(2020, 1, 1), "holds dates")],
)
def test_a_target_that_is_no_amount_is_refused(houses, cells, message):
    with pytest.raises(UmbelError, match=message):
        quick(houses.assign(price=cells))


def test_what_takes_classes_refuses_the_model(houses, tmp_path):
    result = quick(houses, out=tmp_path)
    for use in (
        lambda: result.assign(houses, probabilities=True),
        lambda: result.assign(houses, names={1: "dear"}),
        lambda: umbel.explain(houses, model=tmp_path),
    ):
        with pytest.raises(UmbelError, match="a number"):
            use()


@pytest.mark.parametrize(("method", "key"), [("linear", "slopes"), ("tree", "means"), ("boosted", "numbers")])
def test_a_damaged_model_is_named(houses, method, key, tmp_path):
    quick(houses, method, out=tmp_path)
    stored = json.loads((tmp_path / "model.json").read_text())
    stored["regressor"][key].pop()
    (tmp_path / "model.json").write_text(json.dumps(stored))
    with pytest.raises(UmbelError, match="is damaged"):
        umbel.assign(tmp_path, houses)


@pytest.mark.parametrize(
    ("words", "table"),
    [
        ("regress --target price --method linear", "predictions"),
        ("classify --target town --method bayes", "predictions"),
        ("outliers", "outliers"),
        ("forecast --value price", "forecast"),
        ("baskets --columns town,large --min-support 0.1", "itemsets"),
        ("explain --target town", "contributions"),
    ],
)
def test_every_mining_command_takes_a_format(houses, words, table, tmp_path):
    houses[:60].assign(large=houses.area > 100).to_csv(source := tmp_path / "houses.csv", index=False)
    step, *options = words.split()
    assert not run([step, str(source), *options, "--format", "xlsx", "--out", str(tmp_path / "out")])
    assert len(pd.read_excel(tmp_path / "out" / f"{table}.xlsx", engine="openpyxl"))
    assert not list((tmp_path / "out").glob("*.csv"))
