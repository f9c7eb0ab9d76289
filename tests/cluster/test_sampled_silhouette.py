import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

import umbel
from umbel.methods.metrics import indices
from umbel.steps.cluster import fit


def with_a_small_cluster(seed, size):
    truth = np.repeat([0, 1], [size - 6, 6])
    return np.random.default_rng(seed).normal(100 * truth[:, None], size=(size, 2)), truth


@pytest.mark.parametrize("seed", range(4))
def test_sampled_indices_are_near_those_of_every_row(monkeypatch, seed):
    points, truth = with_a_small_cluster(seed, 2000)
    whole = indices.internal_indices(points, truth)
    monkeypatch.setattr(indices, "MOST_ROWS_FOR_PAIRS", 100)
    sampled = indices.internal_indices(points, truth, seed)
    assert sampled["silhouette"] == pytest.approx(silhouette_score(points, truth), abs=0.005)
    assert sampled["ratio_of_averages"] == pytest.approx(whole["ratio_of_averages"], rel=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_a_results_silhouette_sees_a_small_cluster(monkeypatch, seed):
    monkeypatch.setattr(fit, "_ROWS_FOR_THE_SILHOUETTE", 100)
    points, truth = with_a_small_cluster(seed, 2000)
    summary = umbel.cluster(points, method="kmeans", k=2, scale="none", seed=seed).summary
    assert summary["silhouette"] == pytest.approx(silhouette_score(points, truth), abs=0.005)
    assert not summary["weak"]


@pytest.mark.parametrize("method", ["kmeans", "kmeans-tree"])
def test_the_choice_of_k_sees_a_small_cluster(method):
    points, truth = with_a_small_cluster(0, 60_000)
    assert adjusted_rand_score(truth, umbel.cluster(points, method=method, scale="none").labels) == 1
