import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris

import umbel
from umbel.cli.main import run
from umbel.methods.metrics import indices


def test_dunn_on_iris():
    points, species = load_iris(return_X_y=True)
    frame = pd.DataFrame(points).assign(species=species, means=KMeans(3, n_init=10, random_state=0).fit_predict(points))
    found = umbel.compare(frame, labels=["species", "means"], scale="none").to_pandas()
    assert found.dunn.tolist() == pytest.approx([0.0584805, 0.0988074], abs=1e-7)


def test_noise_is_left_out_and_counted():
    frame = pd.DataFrame({"x": [0, 1, 10, 11, -50, 60.0], "cluster": [0, 0, 1, 1, -1, -1]})
    (found,) = umbel.compare(frame).summary["clusterings"]
    assert (found["indices"]["silhouette"], found["noise"]) == pytest.approx((0.90, 1 / 3), abs=0.001)


@pytest.mark.parametrize("seed", range(8))
def test_indices_equal_their_peers(seed, monkeypatch):
    monkeypatch.setattr(indices, "_CELLS_IN_A_BLOCK", 500)
    random = np.random.default_rng(seed)
    points, one, other = random.random((80, 3)), np.append(random.integers(4, size=79), 4), random.integers(3, size=80)
    apart, together, pairs = cdist(points, points), one[:, None] == one, ~np.eye(80, dtype=bool)
    assert indices.internal_indices(points, one) == pytest.approx(
        {
            "silhouette": metrics.silhouette_score(points, one),
            "dunn": apart[~together].min() / apart[together].max(),
            "ratio_of_averages": apart[~together].mean() / apart[together & pairs].mean(),
            "calinski_harabasz": metrics.calinski_harabasz_score(points, one),
            "davies_bouldin": metrics.davies_bouldin_score(points, one),
        }
    )
    truth, ours, shared = (other[:, None] == other)[pairs], together[pairs], metrics.mutual_info_score
    assert indices.external_indices(one, other) == pytest.approx(
        {
            "adjusted_rand": metrics.adjusted_rand_score(other, one),
            "nmi": metrics.normalized_mutual_info_score(other, one, average_method="geometric"),
            "pair_precision": metrics.precision_score(truth, ours),
            "pair_recall": metrics.recall_score(truth, ours),
            "pair_f": metrics.f1_score(truth, ours),
            "rand": metrics.rand_score(other, one),
            "fowlkes_mallows": metrics.fowlkes_mallows_score(other, one),
            "jaccard": metrics.jaccard_score(truth, ours),
            "variation_of_information": shared(one, one) + shared(other, other) - 2 * shared(one, other),
        }
    )


def test_several_methods_and_then_their_folders(penguins_path, penguins, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    methods = ["--method", "auto", "--method", "dbscan", "--method", "ward"]
    assert run(["cluster", str(penguins_path), *methods, "--truth", "species", "--out", "all", "--json"]) == 0
    first, rows = json.loads(capsys.readouterr().out)["clusterings"], pd.read_csv("all/clusters.csv")
    for one in first:
        expected = metrics.adjusted_rand_score(penguins.species, rows[f"cluster_{one['name']}"].fillna(0))
        assert one["truth"]["indices"]["adjusted_rand"] == pytest.approx(expected)
    assert run(["compare", "all/auto", "all/dbscan", "all/ward", "--truth", "species", "--json"]) == 0
    assert [
        (one["name"], one["indices"], one["truth"]) for one in json.loads(capsys.readouterr().out)["clusterings"]
    ] == [(one["name"], pytest.approx(one["indices"]), one["truth"]) for one in first]


def test_the_truth_is_no_input(penguins):
    result = umbel.cluster(penguins, truth="species")
    assert result.summary["columns"]["species"] == "ignored"
    assert result.notes[-1].startswith("Against species: an adjusted Rand index of 0.9")


@pytest.mark.parametrize(("rows", "cause"), [(slice(9), "same rows"), (slice(None, None, -1), "different orders")])
def test_other_rows_are_refused(blobs, rows, cause):
    with pytest.raises(umbel.UmbelError, match=cause):
        umbel.compare(umbel.kmeans(blobs[0], k=2), umbel.kmeans(blobs[0][rows], k=2))


def test_a_clustering_that_used_the_truth_is_pointed_out(penguins, tmp_path):
    result = umbel.kmeans(penguins, columns=["species", "body_mass_g"], k=3, out=tmp_path)
    for source in (result, tmp_path):
        assert "used 'species' itself" in umbel.compare([source], truth="species").notes[-1]
