import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, HDBSCAN, KMeans
from sklearn.datasets import load_iris, make_moons
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks.flat import blobs_in_noise
from umbel import UmbelError
from umbel.methods import limits
from umbel.methods.flat import denclue
from umbel.methods.flat.centroids import fit_kmedoids
from umbel.methods.flat.types import FlatOptions
from umbel.steps.cluster.methods import METHODS as method_table

METHODS = ["kmeans", "kmeans-tree", "kmedoids", "dbscan", "optics", "hdbscan", "spectral", "denclue", "ocluster"]
METHODS += ["genie", "leiden"]


@pytest.mark.parametrize("method", METHODS)
def test_each_finds_plain_blobs_and_assigns_them_again(blobs, tmp_path, method):
    frame, truth = blobs
    frame = pd.concat([frame, pd.DataFrame({"a": [np.nan]})], ignore_index=True)
    result = umbel.cluster(frame, method=method, out=tmp_path)
    assert (result.labels[:-1] == truth).mean() > 0.97
    assert (result.k, result.note[-1]) == (3, "no evidence")
    assert min(one["precision"] for one in result.summary["clusters"]) > 0.95
    assert (umbel.assign(tmp_path, frame).labels == result.labels).all()
    assert (umbel.cluster(frame[::-1], method=method).labels[::-1] == result.labels).all()
    assert umbel.assign(tmp_path, frame[:1] + 500).note[0] in ("noise", "unlike any cluster")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("columns", [["a"], ["kind", "flag"], ["score"]])
def test_each_takes_odd_tables(method, columns):
    frame = pd.DataFrame({"a": [0, 0.1, 0.2, 9, 9.1, 9.2] * 4, "kind": list("aaabbb") * 4, "flag": list("xxxyyy") * 4})
    frame = frame.assign(a=frame.a + np.arange(24) / 99, score=[1, 1, 1, 5, 5, 5] * 4)
    result = umbel.cluster(frame[columns], method=method)
    has_no_valley = (method, columns) == ("ocluster", ["score"])
    assert result.k == 1 if has_no_valley else adjusted_rand_score(frame.kind, result.labels) == 1
    assert "24 rows" in result.report()


@pytest.mark.parametrize("method", ["dbscan", "optics", "hdbscan", "spectral", "leiden"])
@pytest.mark.parametrize(("rows", "noise"), [(200, 0.05), (1000, 0.08)])
def test_two_moons(method, rows, noise):
    points, truth = make_moons(rows, noise=noise, random_state=7)
    assert adjusted_rand_score(truth, umbel.cluster(points, method=method).labels) > 0.95


@pytest.mark.parametrize("method", ["denclue", "ocluster", "dbscan", "hdbscan"])
@pytest.mark.parametrize(("rows", "columns"), [(1000, 2), (12_000, 4)])
def test_blobs_in_noise(method, rows, columns):
    points, truth = blobs_in_noise(rows, columns)
    result = umbel.cluster(points, method=method)
    assert result.k == 4
    assert adjusted_rand_score(truth, result.labels) > 0.88


@pytest.mark.parametrize("method", ["dbscan", "optics", "hdbscan", "ocluster"])
def test_one_blob_is_not_cut(method):
    assert umbel.cluster(np.random.default_rng(0).normal(size=(500, 2)), method=method).k == 1


def test_given_parameters_give_scikit_learn_s_clusters():
    points = blobs_in_noise(600, 2)[0]
    peers = [
        ({"method": "dbscan", "eps": 0.7, "min_samples": 6}, DBSCAN(0.7, min_samples=6)),
        ({"method": "hdbscan", "min_size": 20, "min_samples": 6}, HDBSCAN(20, 6, copy=True)),
    ]
    for options, peer in peers:
        assert (
            adjusted_rand_score(umbel.cluster(points, scale="none", **options).labels, peer.fit_predict(points)) > 0.99
        )
    assert umbel.optics(points, xi=0.1, min_size=50).k == 4


def test_k_means_reaches_the_best_iris_partition():
    points = load_iris().data
    labels = umbel.kmeans(points, k=3, scale="none").labels
    assert adjusted_rand_score(labels, KMeans(3, n_init=10, random_state=0).fit_predict(points)) == 1


def test_the_tree_of_means_adds_up(blobs):
    tree = umbel.kmeans_tree(blobs[0], k=5).summary["tree"]
    assert sorted(one["cluster"] for one in tree if one["cluster"]) == [1, 2, 3, 4, 5]
    assert (
        sum(one["size"] for one in tree if one["depth"] == 1)
        == sum(one["size"] for one in tree if one["cluster"])
        == 600
    )


@pytest.mark.parametrize("seed", range(5))
def test_no_swap_betters_the_medoids(seed):
    points = np.random.default_rng(seed).random((16, 2))
    apart, found = (
        cdist(points, points),
        fit_kmedoids(points, FlatOptions(3, pairwise=lambda rows: cdist(rows, rows)), 0).examples,
    )
    sums = {frozenset(own): apart[list(own)].min(axis=0).sum() for own in itertools.combinations(range(16), 3)}
    ours = frozenset(cdist(found, points).argmin(axis=1).tolist())
    assert sums[ours] == min(total for own, total in sums.items() if len(own & ours) >= 2)
    assert sums[ours] < 1.05 * min(sums.values())


def test_medoids_by_gower(penguins):
    result = umbel.kmedoids(penguins, metric="gower", k=6)
    assert pd.crosstab(result.labels, penguins.species).max(axis=1).sum() > 330
    assert (result.assign(penguins).labels == result.labels).all()


def test_the_density_never_falls_in_a_climb():
    places = points = np.random.default_rng(0).normal(size=(200, 3)) * 2
    heights = []
    for _ in range(30):
        height, places = denclue.step(places, points)
        heights.append(height)
    np.testing.assert_allclose(heights[0], np.exp(-cdist(points, points, "sqeuclidean") / 2).sum(axis=1))
    assert np.diff(heights, axis=0).min() > -1e-9


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "dbscan", "eps": 1e-4}, "Every row is noise.*Raise --eps"),
        ({"method": "hdbscan", "min_size": 500}, "Every row is noise.*Lower --min-size"),
        ({"method": "denclue", "bandwidth": 1e-3}, "Every row is noise.*Raise --bandwidth"),
        ({"method": "dbscan", "k": 3}, "-k does not apply"),
        ({"method": "kmeans", "k": 601}, "Cannot form"),
        ({"method": "optics", "min_samples": 601}, "at most"),
    ],
)
def test_refusals(blobs, options, cause):
    with pytest.raises(UmbelError, match=cause):
        umbel.cluster(blobs[0], **options)


def test_a_job_of_hours_or_past_the_limit_is_refused(monkeypatch):
    points = np.random.default_rng(0).random((3000, 2))
    monkeypatch.setitem(method_table.built_in, "spectral", replace(method_table["spectral"], most_rows=2999))
    with pytest.raises(UmbelError, match="Spectral clustering takes up to 2,999 rows"):
        umbel.cluster(points, method="spectral")
    monkeypatch.setattr(limits, "_MOST_HOURS", 1e-9)
    with pytest.raises(UmbelError, match=r"OPTICS on 3,000 rows.*hdbscan"):
        umbel.cluster(points, method="optics")


@pytest.mark.parametrize("method", ["dbscan", "optics", "hdbscan", "spectral", "genie", "leiden"])
@pytest.mark.parametrize("rows", [300, 2000, 30_000])
@pytest.mark.parametrize("rounded", [2, 1])
def test_rounding_makes_no_clusters(method, rows, rounded):
    random = np.random.default_rng(rows)
    truth = random.integers(2, size=rows)
    points = random.normal(size=(rows, 2)) + truth[:, None] * 8 / 2**0.5
    points[:, :rounded] = points[:, :rounded].round()
    result = umbel.cluster(points, method=method)
    assert result.k == 2
    assert adjusted_rand_score(truth, result.labels) > 0.9
    assert pd.Series(result.labels).groupby(list(points.T)).nunique().max() == 1
    assert not any("sample" in note for note in result.summary["notes"])


@pytest.mark.parametrize("method", ["genie", "leiden", "spectral"])
@pytest.mark.parametrize("k", [1, 2, 3, 7, 40])
def test_a_graph_gives_the_k_that_is_asked(blobs, method, k):
    assert umbel.cluster(blobs[0], method=method, k=k).k == k


def test_genie_follows_shapes_where_strays_defeat_single_linkage():
    points, truth = make_moons(1000, noise=0.08, random_state=7)
    points[0] = -2, 2
    assert adjusted_rand_score(truth, umbel.genie(points, k=2).labels) > 0.95
    assert adjusted_rand_score(truth, umbel.genie(points, k=2, gini=1).labels) < 0.1


def test_a_higher_resolution_gives_more_communities(blobs):
    assert 3 == umbel.leiden(blobs[0], resolution=0.01).k < umbel.leiden(blobs[0], resolution=1).k
    with pytest.raises(UmbelError, match="resolution"):
        umbel.leiden(blobs[0], resolution=1, k=3)
