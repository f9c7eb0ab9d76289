import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import umbel
from tests.preparing.checks import rows
from umbel import UmbelError

SIZES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


@pytest.mark.parametrize("method", ["width", "frequency", "mdl", "hellinger", "kex"])
def test_the_step_equals_the_transformer(penguins, method):
    result = umbel.discretise(penguins, target="species", method=method)
    expected = umbel.Discretizer(method, encode="names").fit_transform(penguins[SIZES], penguins.species)
    np.testing.assert_array_equal(rows(result.table)[SIZES], expected)
    for one in result.summary["columns"]:
        counts = pd.crosstab(result.to_pandas()[one["name"]], penguins.species)
        assert {part["name"]: part["counts"] for part in one["bins"] if any(part["counts"])} == counts.T.to_dict("list")


def test_fuzzy_rows_are_weighted_parts(penguins):
    frame = penguins.assign(n=range(len(penguins)))
    result = umbel.discretise(frame, target="species", method="fuzzy", codes=True)
    found = rows(result.table)
    codes, weights, origins = umbel.Discretizer("fuzzy").fit(frame[SIZES], frame.species).partial_rows(frame[SIZES])
    np.testing.assert_array_equal(found[[*SIZES, "n"]], np.column_stack([codes, origins]))
    np.testing.assert_allclose(found.weight, weights)
    np.testing.assert_allclose(found.groupby("n").weight.sum(), 1)
    assert len(umbel.features(result, target="species").summary["kept"]) < 5
    clusters = umbel.cluster(result, columns=SIZES, k=3, quiet=True)
    assert len(clusters.assign(frame.drop(columns="species"))) == len(frame) < len(clusters.labels)


def test_the_loss_is_by_definition(penguins):
    def best(frame, names):
        counts = frame.groupby([*names, "species"], dropna=False).size().unstack(fill_value=0)
        return counts.max(axis=1).sum() / len(frame), len(counts)

    result = umbel.discretise(penguins, target="species", bins=2)
    losses = [
        (list(penguins)[1:], result.summary["loss"]),
        *(([one["name"]], one["loss"]) for one in result.summary["columns"]),
    ]
    for names, loss in losses:
        assert (loss["before"], loss["distinct_before"]) == pytest.approx(best(penguins, names))
        assert (loss["after"], loss["distinct_after"]) == pytest.approx(best(result.to_pandas(), names))


def test_own_cuts_of_numbers_and_dates():
    frame = pd.DataFrame({"age": [17, 18, 70, None], "day": ["2024-01-31", "2024-02-01", "2023-05-05", None]})
    found = umbel.discretise(frame, cuts={"age": [18, 65], "day": "2024-01-31"}).to_pandas()
    assert found.age.tolist() == ["<= 18", "<= 18", "> 65", "blank"]
    assert found.day.tolist() == ["<= 2024-01-31", "> 2024-01-31", "<= 2024-01-31", "blank"]


def test_a_model_cuts_and_selects_raw_rows(penguins, tmp_path):
    cut = umbel.discretise(penguins, target="species", columns=SIZES, group="island")
    chosen = umbel.features(cut, target="species", keep=3)
    result = umbel.cluster(chosen, ignore="species", k=3, out=tmp_path, quiet=True)
    raw = penguins[chosen.summary["kept"]]
    np.testing.assert_array_equal(umbel.assign(tmp_path, raw).labels, result.labels)


def test_grouping_keeps_opposites_apart_when_a_class_is_rare():
    frame = pd.DataFrame({"v": np.repeat(["high", "low", "usual"], 300), "y": 0})
    frame.loc[[*range(90), *range(300, 306), *range(600, 648)], "y"] = 1
    assert len(umbel.discretise(frame, target="y", group="v").to_pandas().v.unique()) == 3


def test_weights_that_are_shares(penguins):
    found = umbel.discretise(penguins.assign(share=1 / 344), target="species", weight="share")
    pd.testing.assert_frame_equal(
        found.to_pandas()[SIZES], umbel.discretise(penguins, target="species").to_pandas()[SIZES]
    )


def test_only_rejected_candidates_are_dropped(penguins):
    frame = penguins.assign(tag=[f"p{row}" for row in range(344)], one=1, noise=np.random.default_rng(0).random(344))
    result = umbel.features(frame, target="species", ignore="year")
    assert set(result.columns) == {"species", "year", "tag", "one", *result.summary["kept"]}
    assert "noise" not in result.columns
    assert result.summary["not_considered"]["tag"] == "an identifier"


def test_constant_and_blank_columns_are_reported():
    frame = pd.DataFrame({"x": np.arange(40.0), "flat": 1.0, "none": np.nan, "y": [None, *"a" * 19, *"b" * 20]})
    result = umbel.discretise(frame, target="y", columns="x,flat,none")
    assert result.to_pandas().iloc[0].tolist()[:3] == ["<= 19.5", "all", "blank"]
    assert [words in " ".join(result.notes) for words in ("1 row with no y", "one value: flat", "no value: none")] == [
        True
    ] * 3
    assert "<svg" in result.report()


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        (umbel.discretise, {"method": "mdl"}, "needs a class"),
        (umbel.discretise, {"group": "sex"}, "needs a class"),
        (umbel.discretise, {"target": "one"}, "has one class"),
        (umbel.discretise, {"target": "body_mass_g"}, "no classes"),
        (umbel.discretise, {"target": "none"}, "No row has a value"),
        (umbel.discretise, {"target": "sex", "method": "mdl", "bins": 3}, "--bins would do nothing"),
        (umbel.discretise, {"columns": "island"}, "--group"),
        (umbel.discretise, {"cuts": "year=2009,2008"}, "must rise"),
        (umbel.features, {"criterion": "chi2"}, "needs a class"),
        (umbel.features, {"target": "one"}, "has one class"),
        (umbel.features, {"target": "sex", "keep": 30}, "Cannot keep 30"),
        (umbel.features, {"target": "sex", "criterion": "relief", "search": "floating"}, "only rank"),
    ],
)
def test_refusals(penguins, step, options, message):
    with pytest.raises(UmbelError, match=message):
        step(penguins.assign(one="a", none=np.nan), **options)


def test_names_stay_text_in_the_reports(penguins):
    frame = penguins.rename(columns={"bill_length_mm": "<script>alert(1)</script>"}).replace("Adelie", '"><b>')
    for step in (umbel.discretise, umbel.features):
        page = step(frame, target="species").report()
        assert ("<script>alert" in page, '"><b>' in page.partition("<script>")[0].replace('legend"><b>', "")) == (
            False,
            False,
        )


def test_the_credit_example(tmp_path, public_data):
    shutil.copy(public_data / "credit_japanese/crx.data", tmp_path)
    results = umbel.run(shutil.copy(Path(__file__).parents[2] / "examples/credit/relevance.toml", tmp_path), quiet=True)
    assert results["chosen"].summary["kept"][0] == "A9"
    assert results["test"].columns == results["chosen"].columns
