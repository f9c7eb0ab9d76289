"""A class that is pure noise scores at chance through any chain."""

import numpy as np
import pandas as pd
import pytest

import umbel
from umbel import UmbelError

STEPS = [
    lambda rows: umbel.impute(rows),
    lambda rows: umbel.impute(rows, method="random"),
    lambda rows: umbel.scale(rows, method="robust"),
    lambda rows: umbel.clean(rows, outlier_if="z 3", on_outlier="drop"),
    lambda rows: umbel.clean(rows, on_outlier="clip"),
    lambda rows: umbel.smooth(rows),
    lambda rows: umbel.encode(rows, columns="town", method="frequency"),
    lambda rows: umbel.sample(rows, by="y", balance="rows", replace=True),
    lambda rows: umbel.sample(rows, share=0.9),
    lambda rows: umbel.deduplicate(rows),
    lambda rows: umbel.union([rows, rows]),
]
LAST_STEPS = [
    lambda rows: umbel.features(rows, target="y", criterion="correlation", keep=8),
    lambda rows: umbel.discretise(rows, target="y", method="hellinger", bins=6),
    lambda rows: umbel.pca(umbel.features(rows, target="y", criterion="correlation", keep=10), components=4),
    lambda rows: umbel.discretise(rows, target="y", group="town", alpha=0.9),
]


def noise(seed, rows=160, columns=24):
    random = np.random.default_rng(seed)
    values = np.where(random.random((rows, columns)) < 0.05, np.nan, random.normal(size=(rows, columns)))
    towns = random.choice([first + last for first in "ABCD" for last in "aeiou"], rows)
    return pd.DataFrame(values).add_prefix("x").assign(town=towns, y=random.permutation(["a", "b"] * (rows // 2)))


@pytest.mark.slow
def test_noise_scores_at_chance_through_any_chain():
    validated, held_out = [], []
    for seed in range(8):
        random, table = np.random.default_rng(seed), noise(seed)
        for place in sorted(random.choice(len(STEPS), 2, replace=False)):
            table = STEPS[place](table)
        train, test = umbel.split(LAST_STEPS[seed % len(LAST_STEPS)](table), by="y", seed=seed)
        found = umbel.classify(train, target="y", test=test, method="bayes", folds=2).summary
        validated.append(found["accuracy"])
        held_out.append(found["held_out"]["accuracy"])
    assert np.mean(validated) == pytest.approx(0.5, abs=0.05)
    assert np.mean(held_out) == pytest.approx(0.5, abs=0.07)
    assert max(validated) < 0.7


def test_the_means_of_a_tables_own_groups_are_worked_out_in_each_fold():
    rows = noise(0, columns=2).assign(y=lambda rows: (rows.y == "a") * 1, lot=np.arange(160) // 2 * 1.5)
    table = umbel.impute(rows)
    joined = umbel.join(table, umbel.aggregate(table, by="lot", columns={"y": "mean"}), on="lot")
    assert umbel.classify(joined, target="y", method="tree", folds=4).summary["accuracy"] < 0.62


def test_a_search_reports_its_score_on_other_rows():
    options = {"target": "y", "keep": 4, "search": "forward", "model": "tree", "folds": 2}
    found = [umbel.features(noise(seed, 90, 10), **options).summary for seed in range(4)]
    assert np.mean([summary["subsets"][3]["score"] for summary in found]) > 0.6
    assert np.mean([summary["accuracy"] for summary in found]) == pytest.approx(0.5, abs=0.06)


def test_refitted_folds_are_stratified(monkeypatch):
    from umbel.steps.classify.scores import Evaluator

    tested, predict = [], Evaluator.trial
    monkeypatch.setattr(Evaluator, "trial", lambda *given: tested.append(given[2]) or predict(*given))
    rows = noise(0, 100, 2).assign(y=["rare"] * 10 + ["usual"] * 90)
    umbel.classify(umbel.scale(rows), target="y", method="bayes", folds=5)
    assert [fold.test.tally() for fold in tested[0]] == [[2, 18]] * 5


@pytest.mark.parametrize(
    "prepare",
    [
        lambda rows: umbel.impute(rows, by="y"),
        lambda rows: umbel.scale(umbel.impute(rows, by="y", columns="x0")),
        lambda rows: umbel.split(umbel.impute(rows, by="y")).train,
        lambda rows: umbel.impute(rows, method="model"),
        lambda rows: umbel.select(umbel.impute(umbel.select(rows, rename={"y": "z"}), by="z"), rename={"z": "y"}),
        lambda rows: umbel.derive(umbel.impute(rows.rename(columns={"y": "z"}), by="z"), columns={"y": "z = 'a'"}),
    ],
)
def test_blanks_filled_by_the_class_are_refused(prepare):
    with pytest.raises(UmbelError, match=r"impute used the target 'y' to fill x0"):
        umbel.classify(prepare(noise(0, columns=3)), target="y")


def test_impute_says_that_its_fills_give_the_class_away():
    rows = noise(0, columns=3)
    filled = umbel.impute(rows, by="y", columns="x0")
    assert any("give 'y' away" in note for note in filled.notes)
    assert umbel.classify(filled, target="y", ignore="x0", method="bayes", folds=2).summary["accuracy"] < 0.65
    parted = umbel.impute(rows.assign(y=rows.y.mask(rows.index < 6)), method="y=partial")
    assert umbel.classify(parted, target="y", method="bayes", folds=2).summary["rows"] == 154
    made = umbel.scale(umbel.impute(umbel.derive(rows, columns={"high": "x1 > 0"}), by="town"))
    assert umbel.classify(made, target="high", method="tree", folds=2).summary["accuracy"] > 0.9


@pytest.mark.parametrize("options", [{"method": "bayes", "leaves": 4}, {"parts": 3}, {"test": "absent.csv"}])
def test_options_are_checked_before_any_fit(options, monkeypatch):
    monkeypatch.setattr("umbel.methods.classification.fit.Learner.fit", None)
    with pytest.raises(UmbelError):
        umbel.classify(noise(0, columns=2), target="y", **options)
