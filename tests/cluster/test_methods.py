import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, HDBSCAN, OPTICS, KMeans, cluster_optics_dbscan
from sklearn.datasets import load_iris, make_moons
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks.flat import blobs_in_noise
from umbel import UmbelError
from umbel.methods.flat import denclue, density
from umbel.methods.flat.centroids import fit_kmedoids
from umbel.methods.flat.types import FlatOptions

METHODS = ["kmeans", "kmeans-tree", "kmedoids", "dbscan", "optics", "hdbscan", "spectral", "denclue", "ocluster"]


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


@pytest.mark.parametrize("method", ["dbscan", "optics", "hdbscan", "spectral"])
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
    order, reach, cores, _ = density.reachability(points, 6)
    peer = OPTICS(min_samples=6).fit(points)
    np.testing.assert_allclose(cores, peer.core_distances_)
    for radius in (0.3, 0.7, 3):  # Ties fall otherwise, which changes the order and not the clusters of the cores.
        ours = cluster_optics_dbscan(reachability=reach, core_distances=cores, ordering=order, eps=radius)
        assert (
            adjusted_rand_score(ours[cores < radius], DBSCAN(radius, min_samples=6).fit_predict(points)[cores < radius])
            == 1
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


@pytest.mark.parametrize(
    "options", [{"method": "optics", "xi": 0.1}, {"method": "hdbscan", "min_size": 9}, {"method": "dbscan", "eps": 5}]
)
def test_a_quadratic_job_is_refused(options):
    with pytest.raises(UmbelError, match="all pairs"):
        umbel.cluster(np.random.default_rng(0).random((300_000, 2)), **options)
