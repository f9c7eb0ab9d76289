"""The three kinds of answer, the levels beside them, and how far each is said to hold."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import umbel
from benchmarks import generated
from benchmarks.judge import examples, tables
from umbel.methods.auto import contest
from umbel.methods.auto.judge import packaged_judge
from umbel.methods.auto.pool import _agreements


def spirals(random):
    truth, angles = np.arange(900) % 2, random.uniform(1.5, 11, 900)
    arms = np.column_stack([np.cos(angles + np.pi * truth), np.sin(angles + np.pi * truth)]) * angles[:, None]
    return arms + random.normal(0, 0.2, arms.shape), truth


@pytest.mark.parametrize("shape", ["rings", "moons", "spirals"])
def test_any_shape_is_found_and_stored_as_a_mixture(shape, tmp_path):
    def draw(seed):
        if shape == "spirals":
            return spirals(np.random.default_rng(seed))
        return (
            make_moons(900, noise=0.06, random_state=seed)
            if shape == "moons"
            else make_circles(900, noise=0.05, factor=0.4, random_state=seed)
        )

    (points, truth), (new, new_truth) = draw(0), draw(1)
    result = umbel.cluster(points, out=tmp_path)
    assert adjusted_rand_score(truth, result.labels) > 0.98
    assert not result.summary["weak"]
    assert adjusted_rand_score(new_truth, umbel.assign(tmp_path, new).labels) > 0.97
    assert adjusted_rand_score(truth, umbel.cluster(points, k=2).labels) > 0.98


def test_overlapping_segments_are_labelled_and_weak():
    random = np.random.default_rng(0)
    truth = random.integers(4, size=2500)
    answers = random.normal(3 + 0.7 * random.choice([-1, 1], (4, 12))[truth], 1.1).round().clip(1, 5)
    result = umbel.cluster(answers)
    assert (result.k, result.summary["weak"]) == (4, True)
    assert adjusted_rand_score(truth, result.labels) > 0.5


@pytest.mark.parametrize("factors", [1, 3])
def test_a_questionnaire_has_segments_if_its_answers_vary_in_several_directions(factors):
    random = np.random.default_rng(0)
    traits = random.normal(size=(1500, factors)).repeat(12 // factors, axis=1)
    result = umbel.cluster(random.normal(3 + 0.8 * traits, 0.9).round().clip(1, 5))
    assert (result.k > 1) == result.summary["weak"] == (factors > 1)


@pytest.mark.parametrize("is_noise", [False, True])
def test_each_level_is_what_k_gives_and_needs_no_new_search(blobs, is_noise, monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3))) if is_noise else blobs[0]
    result, asked = umbel.cluster(frame), umbel.cluster(frame, k=5)
    levels = result.summary["levels"]
    assert result.k == (1 if is_noise else 3)
    assert [level["k"] for level in levels] == list(range(2, 9))
    assert len(recommended := [level["k"] for level in levels if level["recommended"]]) == 1
    assert is_noise or recommended == [3]
    assert "(recommended)" in str(result)
    assert 'id="levels"' in result.report()
    monkeypatch.setattr(contest, "pool_of", None)
    for level in levels:
        other = result.at(level["k"])
        assert np.bincount(other.labels)[1:].tolist() == level["sizes"]
        assert np.mean([cluster["stability"] for cluster in other.summary["clusters"]]) == pytest.approx(
            level["stability"]
        )
        assert other.summary["weak"] == level["weak"] == (is_noise or level["k"] > 3)
    np.testing.assert_array_equal(result.at(5).labels, asked.labels)
    assert result.at(5).summary == asked.summary


def test_at_refuses_what_is_no_level(blobs):
    with pytest.raises(umbel.UmbelError, match="whole number"):
        umbel.cluster(blobs[0]).at(2.5)
    with pytest.raises(umbel.UmbelError, match="default method or of a hierarchy has levels"):
        umbel.cluster(blobs[0], method="kmeans").at(2)


def test_probabilities_allow_for_unsteady_clusters_and_survive_saving(tmp_path):
    values = np.random.default_rng(0).normal(size=(400, 4))
    result = umbel.cluster(values, k=4, out=tmp_path)
    for cluster in result.summary["clusters"]:
        assert (
            result.probability[result.labels == cluster["cluster"]].max() <= 0.251 + 0.75 * cluster["stability"] < 0.99
        )
    np.testing.assert_allclose(umbel.assign(tmp_path, values).probability, result.probability)


def test_the_seed_changes_only_the_resamples():
    frame = generated.touching(np.random.default_rng(0))[0]
    np.testing.assert_array_equal(umbel.cluster(frame).labels, umbel.cluster(frame, seed=5).labels)


def test_over_a_hundred_clusters():
    random = np.random.default_rng(0)
    truth = random.integers(110, size=8000)
    result = umbel.cluster(np.column_stack(np.divmod(truth, 11)) * 12 + random.normal(size=(8000, 2)))
    assert adjusted_rand_score(truth, result.labels) > 0.99


@pytest.mark.parametrize("others", [1, 3])
def test_fifty_rows_among_a_million(others):
    random = np.random.default_rng(others)
    truth = np.append(np.full(50, others), random.integers(others, size=999_950))
    values = random.normal(size=(1_000_000, 3)) + 9 * np.eye(4)[truth, :3] - 10 * (truth == others)[:, None] * [0, 0, 1]
    result = umbel.cluster(values)
    assert result.k == others + 1
    assert ((result.labels == result.k) == (truth == others)).mean() > 1 - 3e-6
    assert result.summary["clusters"][-1]["recall"] > 0.8
    assert result.summary["clusters"][-1]["rule"] != "all rows"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(25))
def test_any_small_odd_table_gets_a_consistent_answer(seed):
    random = np.random.default_rng(seed)
    frame = (
        tables.table(10**6 + seed)[1]
        .iloc[:, :12]
        .sample(int(random.choice([6, 9, 12, 22, 26, 60])), replace=True, random_state=seed)
    )
    frame = frame.assign(level=random.choice([1.5, 2.5, 9.0], len(frame)))
    result = umbel.cluster(frame)
    for level in result.summary["levels"]:
        assert len(level["sizes"]) == level["k"]
        assert sum(level["sizes"]) == (result.labels > 0).sum()
    assert f"{len(frame)} rows" in result.report()


def test_the_judge_takes_the_measures_that_the_training_script_makes():
    _, frame, labels = tables.table(0)
    assert examples.example_of("", "", False, frame, [labels]).names == packaged_judge().names


def test_agreement_is_the_adjusted_rand_index():
    labelings = np.random.default_rng(0).integers(1, 5, (5, 80)) // [[1], [2], [1], [3], [2]]
    expected = [[adjusted_rand_score(first, second) for second in labelings] for first in labelings]
    np.testing.assert_allclose(_agreements(labelings)[0], expected, atol=1e-9)


def test_the_estimator_agrees_with_the_step(penguins):
    frame = penguins.drop(columns=["species", "year"]).dropna()
    model, result = umbel.AutoCluster().fit(frame), umbel.cluster(frame)
    assert adjusted_rand_score(model.labels_, result.labels) > 0.98
    np.testing.assert_array_equal(model.predict_proba(frame).argmax(axis=1), model.predict(frame))
    np.testing.assert_allclose(model.predict_proba(frame).sum(axis=1), 1)
    assert umbel.AutoCluster(5).fit(frame).n_clusters_ == 5


@parametrize_with_checks([umbel.AutoCluster()])
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(3))
def test_more_clusters_than_the_gaps_call_for_are_no_slivers(seed):
    random = np.random.default_rng(seed)
    rows = random.standard_t(8, (450, 4)) + np.repeat(random.normal(0, 6, (3, 4)), 150, axis=0)
    result = umbel.cluster(pd.DataFrame(rows).add_prefix("x"))
    assert min(np.bincount(result.at(result.k + 1).labels)[1:]) >= 20
