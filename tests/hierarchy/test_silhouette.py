import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import silhouette_score

from tests.hierarchy.reference import distances, grid
from umbel.core.errors import UmbelError
from umbel.core.threads import using_threads
from umbel.methods.hierarchy import silhouette as module
from umbel.methods.hierarchy.distances import METRICS
from umbel.methods.hierarchy.linkage import linkage
from umbel.methods.hierarchy.silhouette import sampled_rows, silhouette, silhouette_curve


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("method", "graph"), [("complete", None), ("single", grid(5, 9))])
def test_every_level_equals_scikit_learn(metric, method, graph):
    random = np.random.default_rng(0)
    X, options = random.normal(size=(45, 5)).round(1), {"weights": random.uniform(0.5, 2, 5)}
    if metric == "gower":
        X[random.random(X.shape) < 0.2] = X[7] = np.nan
        options["categorical"] = np.arange(5) == 0
    tree, between = linkage(X, method, metric, graph, **options), distances(X, metric, **options)
    np.fill_diagonal(between, 0)
    expected = [silhouette_score(between, tree.cut(k), metric="precomputed") for k in range(2, 45)]
    assert_allclose(silhouette_curve(X, tree), [np.nan, np.nan, *expected, np.nan], atol=1e-12)
    labels = random.choice([-1, 3, 8, 9], size=45)
    assert silhouette(X, labels, tree) == pytest.approx(silhouette_score(between, labels, metric="precomputed"))


def test_repeated_rows_score_as_in_scikit_learn():
    X = np.repeat([[0.0], [1.0], [5.0]], 12, axis=0)
    tree = linkage(X)
    expected = [silhouette_score(X, tree.cut(k)) for k in range(2, 36)]
    assert_allclose(silhouette_curve(X, tree)[2:-1], expected, atol=1e-12)
    assert_allclose([silhouette(X, tree.cut(k), tree) for k in range(2, 36)], expected, atol=1e-12)


def test_it_is_undefined_below_the_pieces_and_on_tiny_trees():
    X = np.random.default_rng(1).normal(size=(18, 2))
    tree = linkage(X, graph=sparse.block_diag([grid(2, 3)] * 3))
    curve = silhouette_curve(X, tree)
    assert np.flatnonzero(np.isnan(curve)).tolist() == [0, 1, 2, 18]
    assert curve[3] == pytest.approx(silhouette_score(X, tree.cut(3)))
    assert np.isnan(silhouette(X, np.zeros(18), tree))
    for size in (1, 2):
        assert_array_equal(silhouette_curve(X[:size], linkage(X[:size])), [np.nan] * (size + 1))


def test_the_threads_change_no_bit():
    X = np.random.default_rng(2).normal(size=(1500, 3))
    tree, results = linkage(X, graph=grid(30, 50)), []
    for threads in (1, 2, 3):
        with using_threads(threads):
            results.append([*silhouette_curve(X, tree), silhouette(X, tree.cut(5), tree)])
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])


def test_a_sample_is_seeded_and_close(monkeypatch):
    assert sampled_rows(25_000) == 25_000
    random = np.random.default_rng(3)
    X = random.normal(size=(3000, 2)) + np.repeat([[0, 0], [6, 0], [0, 6]], 1000, axis=0)
    tree = linkage(X, graph=grid(60, 50))
    exact = silhouette_curve(X, tree)
    monkeypatch.setattr(module, "_MOST_PAIRS", 3000 * 700)
    assert sampled_rows(3000) == 700
    sampled = silhouette_curve(X, tree, seed=1)
    assert_allclose(sampled, exact, atol=0.04)
    assert_array_equal(sampled, silhouette_curve(X, tree, seed=1))
    assert sampled[3] != silhouette_curve(X, tree, seed=2)[3]
    assert silhouette(X, tree.cut(3), tree, seed=1) == pytest.approx(sampled[3])


def test_other_rows_are_refused():
    with pytest.raises(UmbelError, match="X has 3 rows, but the tree was built on 4"):
        silhouette_curve([0, 1, 2], linkage([0, 1, 2, 3]))
