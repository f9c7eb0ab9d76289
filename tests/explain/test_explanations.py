import itertools
import math

import numpy as np
import pytest

import umbel
from umbel.methods.explain.conditions import FOIL, GINI, BinnedColumns
from umbel.methods.explain.contributions import explain, ime
from umbel.methods.explain.ripper import fidelity, ripper
from umbel.methods.training_set import TrainingSet


def examples_of(values, classes, categories=()):
    return TrainingSet(
        values, np.isin(np.arange(values.shape[1]), categories), classes.astype(int), np.ones(len(values))
    )


@pytest.fixture
def model():
    values = np.random.default_rng(0).integers(3, size=(40, 4)).astype(float)

    def predict(donors):
        a, b, c, _ = values[donors, np.arange(4)].T
        chance = 1 / (1 + np.exp(2 - a * b - (c > 1)))
        return np.column_stack([1 - chance, chance])

    return predict, examples_of(values, np.arange(40) % 2)


@pytest.mark.parametrize("error", [0.05, 0.015])
def test_ime_is_within_its_error_of_the_shapley_values(model, error):
    predict, examples = model

    def worth(row, known):
        return predict(np.where(np.isin(range(4), known), row, np.arange(40)[:, None]))[:, 1].mean()

    exact = np.zeros((20, 4))
    for row, order in itertools.product(range(20), itertools.permutations(range(4))):
        for place, column in enumerate(order):
            exact[row, column] += (worth(row, order[: place + 1]) - worth(row, order[:place])) / math.factorial(4)
    found = ime(predict, examples, np.arange(20), np.ones(20, int), 0, error, 5000)
    assert found.errors.max() <= error
    assert (np.abs(found.values - exact) <= found.errors + 1e-12).mean() > 0.88
    assert np.abs(found.values - exact).max() < 2 * error
    assert not found.values[:, 3].any()


def test_explain_equals_its_definition(model):
    predict, examples = model
    with_it = predict(np.zeros((1, 4), int))[0, 1]
    without = [predict(np.where(np.arange(4) == one, np.arange(40)[:, None], 0))[:, 1].mean() for one in range(4)]
    p, q = ((np.array(one) * 40 + 1) / 42 for one in (with_it, without))
    expected = {"difference": p - q, "information": np.log2(p / q), "odds": np.log2(p / (1 - p) * (1 - q) / q)}
    for measure, values in expected.items():
        np.testing.assert_allclose(
            explain(predict, examples, np.array([0]), np.array([1]), measure).values[0], values, atol=1e-12
        )


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("criterion", [FOIL, GINI])
def test_the_best_condition(seed, criterion):
    random = np.random.default_rng(seed)
    values, wanted, weights = random.integers(6, size=(60, 3)) * 1.5, random.random(60) < 0.4, random.random(60)
    values[:, 2] //= 2
    values[random.random(values.shape) < 0.1] = np.nan

    def gain(met):
        right, mass, all_right, whole = weights @ (met & wanted), weights @ met, weights @ wanted, weights.sum()
        if criterion == FOIL:
            return right * np.log2(right / mass * whole / all_right)
        return right**2 / mass + (all_right - right) ** 2 / (whole - mass)

    tests = [
        test(values[:, one], cut * 1.5) for one in (0, 1) for cut in range(5) for test in (np.greater, np.less_equal)
    ]
    best = max(gain(met) for met in (*tests, *(values[:, 2] == level for level in range(4))) if (met & wanted).any())
    found = BinnedColumns(values, np.arange(3) == 2).best(np.arange(60), wanted, weights, criterion, 1)
    assert gain(found.holds(values[:, found.column])) == pytest.approx(best)


def test_ripper_recovers_planted_rules_through_noise():
    random = np.random.default_rng(0)
    values = np.column_stack([random.random((1500, 5)), random.integers(4, size=1500)])
    truth = ((values[:, 0] > 0.7) & (values[:, 1] < 0.5)) | ((values[:, 5] == 2) & (values[:, 2] > 0.5))
    examples = examples_of(values, truth ^ (random.random(1500) < 0.05), [5])
    rules = ripper(examples, 0)
    assert sorted(sorted(one.column for one in rule) for rule, _ in rules.rules) == [[0, 1], [2, 5]]
    assert (rules.predict(values) == truth).mean() > 0.99
    assert 0.92 < fidelity(examples, 3, 0) < 0.96
    assert len(ripper(examples_of(values, random.random(1500) < 0.3, [5]), 0).rules) <= 1


@pytest.mark.parametrize("what", ["mixture", "hierarchy", "column", "file"])
def test_any_labels_can_be_explained(penguins, penguin_clusters, tmp_path, what):
    penguin_clusters.save(tmp_path)
    source, options = {
        "mixture": (penguin_clusters, {}),
        "hierarchy": (umbel.cluster(penguins, method="ward", k=3, ignore="species"), {}),
        "column": (penguins, {"target": "species", "ignore": "island"}),
        "file": (penguins, {"model": tmp_path}),
    }[what]
    result = umbel.explain(source, row=200, **options)
    found = result.summary["explanation"]
    assert found["of_a_forest"] == (what in ("hierarchy", "column"))
    assert found["rule_set"]["fidelity"] > 0.9
    assert sum(one["contribution"] for one in found["row"]["contributions"]) == pytest.approx(1 - 123 / 342, abs=0.12)
    assert "Row 200" in result.report() and "Row 200" in repr(result)
    assert len(result.to_pandas()) >= 12


def test_the_chosen_row_leaves_the_rules_alone(penguins):
    first, other = (umbel.explain(penguins, target="species", row=row).summary["explanation"] for row in (1, 300))
    assert first["rule_set"] == other["rule_set"]
