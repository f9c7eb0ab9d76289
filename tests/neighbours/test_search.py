import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from umbel.core.threads import using_threads
from umbel.methods.neighbours import graph
from umbel.methods.neighbours.graph import neighbours_of
from umbel.methods.neighbours.search import k_nearest
from umbel.methods.neighbours.spanning import spanning_tree


def table(seed):
    """Of any size and width, and smooth, skewed or full of ties."""
    random = np.random.default_rng(seed)
    points = random.normal(size=(random.choice([2, 3, 31, 32, 33, 100, 700]), random.choice([1, 2, 5, 30])))
    points += 20 * random.integers(3, size=(len(points), 1))
    return [points, np.exp(points / 4), points.round(), points.round() % 2][seed % 4], random


def between(points, metric="euclidean"):
    distances = cdist(points, points, metric)
    np.fill_diagonal(distances, np.inf)
    return distances


@pytest.mark.parametrize("seed", range(60))
def test_the_nearest_are_those_of_brute_force(seed):
    points, random = table(seed)
    count, metric = int(random.choice([1, 4, 50])), random.choice(["euclidean", "cityblock"])
    found, distances = neighbours_of(points, count, is_manhattan=metric == "cityblock"), between(points, metric)
    assert_allclose(found.distances, np.sort(distances)[:, : min(count, len(points) - 1)])
    assert_allclose(np.take_along_axis(distances, found.rows, 1), found.distances)
    assert (np.diff(np.sort(found.rows)) > 0).all()
    new = random.normal(0, 20, (45, points.shape[1]))
    lengths, rows = k_nearest(points, new, count, metric == "cityblock")
    assert_allclose(lengths, np.sort(cdist(new, points, metric))[:, :count])
    assert_allclose(np.take_along_axis(cdist(new, points, metric), rows, 1), lengths)


@pytest.mark.parametrize("seed", range(60))
def test_the_spanning_tree_is_scipy_s_and_weights_are_copies(seed):
    points, random = table(seed)
    weights = random.integers(1, 4 if seed % 3 else 2, len(points))
    min_samples = min(int(random.choice([1, 3, 40])), weights.sum())
    cores = np.sort(cdist(points, points.repeat(weights, axis=0)))[:, min_samples - 1]
    found = neighbours_of(points, int(random.choice([1, 6])), min_samples, weights)
    assert_allclose(np.sqrt(found.cores), cores)
    reach, tree = np.maximum(cdist(points, points), np.maximum.outer(cores, cores)), spanning_tree(found)
    assert_allclose(tree.lengths + 1, np.sort(minimum_spanning_tree(np.triu(reach + 1, 1)).data))
    assert_allclose(reach[*tree.ends.T], tree.lengths)
    assert tree.linkage(weights)[-1, 3] == weights.sum()


def wide(rows, seed=0):
    random = np.random.default_rng(seed)
    groups = random.integers(5, size=rows)
    latent = random.normal(size=(rows, 8)) + 1000 * np.eye(8)[groups]
    return latent @ random.normal(size=(8, 120)) + random.normal(0, 0.3, (rows, 120)), groups


@pytest.mark.parametrize("is_noise", [False, True])
def test_approximate_neighbours_have_the_recall_that_they_state(is_noise, monkeypatch):
    points = np.random.default_rng(0).normal(size=(3000, 120)) if is_noise else wide(3000)[0]
    exact = neighbours_of(points, 10, 4)
    monkeypatch.setattr(graph, "_CELLS_OF_A_QUICK_JOB", 0)
    found = neighbours_of(points, 10, 4)
    recall = (found.rows[:, :, None] == exact.rows[:, None]).any(axis=2).mean()
    assert exact.recall is None
    assert 0.93 < recall == pytest.approx(found.recall, abs=0.02)
    assert_allclose(found.distances, np.linalg.norm(points[found.rows] - points[:, None], axis=2))
    assert_array_equal(found.cores, found.unrooted[:, 2])
    assert spanning_tree(found).lengths.sum() == pytest.approx(spanning_tree(exact).lengths.sum(), rel=0.01)


@pytest.mark.parametrize("is_wide", [False, True])
def test_threads_change_nothing(is_wide, monkeypatch):
    monkeypatch.setattr(graph, "_CELLS_OF_A_QUICK_JOB", 0)
    points = wide(4000)[0] if is_wide else np.random.default_rng(0).normal(size=(30_000, 3)).round(1)
    results = []
    for threads in (1, 3):
        with using_threads(threads):
            found = neighbours_of(points, 4, 9)
            results.append((found.rows, found.cores, *spanning_tree(found)))
    for first, second in zip(*results, strict=True):
        assert_array_equal(first, second)
