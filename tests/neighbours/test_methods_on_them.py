import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, HDBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score

from benchmarks.flat import blobs_in_noise
from benchmarks.timing import planted
from umbel.core.threads import using_threads
from umbel.methods import graphs
from umbel.methods.distinct_rows import distinct_rows
from umbel.methods.flat.density import fit_dbscan, fit_hdbscan
from umbel.methods.flat.optics import reachability
from umbel.methods.flat.types import FlatOptions
from umbel.methods.hierarchy.genie import genie_order
from umbel.methods.hierarchy.linkage import linkage
from umbel.methods.kmeans import fit_k_means, lloyd
from umbel.methods.leiden import leiden
from umbel.methods.neighbours.graph import neighbours_of
from umbel.methods.neighbours.spanning import spanning_tree


def with_copies(seed):
    points = blobs_in_noise(400, 2 + seed % 3, seed)[0]
    return np.vstack([points, points[: 40 * (seed % 2)]])


@pytest.mark.parametrize("seed", range(8))
def test_dbscan_has_scikit_learn_s_cores_and_noise(seed):
    points = with_copies(seed).round(seed // 2)
    ours, peer = fit_dbscan(points, FlatOptions(eps=1.05, min_samples=5), 0).labels, DBSCAN(1.05).fit(points)
    assert_array_equal(ours < 0, peer.labels_ < 0)
    assert adjusted_rand_score(ours[peer.core_sample_indices_], peer.labels_[peer.core_sample_indices_]) == 1


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("min_samples", [1, 6])
def test_hdbscan_is_scikit_learn_s(seed, min_samples):
    """Mutual reachabilities tie, and a tie decides a few rows at a border."""
    points = with_copies(seed)
    ours = fit_hdbscan(points, FlatOptions(min_size=12, min_samples=min_samples), 0).labels
    agreement = adjusted_rand_score(ours, HDBSCAN(12, min_samples, copy=True).fit_predict(points))
    assert agreement >= (1 if min_samples == 1 else 0.97)


@pytest.mark.parametrize("seed", range(6))
def test_optics_always_takes_a_most_reachable_row(seed):
    points = with_copies(seed)
    rows, between = distinct_rows(points), cdist(points, points)
    order, distances, predecessors = reachability(rows, rows.neighbours(1, 5).cores)
    reach = np.maximum(between, np.sort(between)[:, 4:5])
    assert sorted(order) == list(range(len(points)))
    for place in range(1, len(points)):
        assert distances[order[place]] == pytest.approx(reach[np.ix_(order[:place], order[place:])].min())
        assert predecessors[order[place]] in order[:place]
    assert_allclose(reach[predecessors[order[1:]], order[1:]], distances[order[1:]])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("gini", [0, 0.13, 0.31, 0.52, 1])
def test_genie_follows_its_definition(seed, gini):
    random = np.random.default_rng(seed)
    tree = spanning_tree(neighbours_of(random.lognormal(size=(80, 2)), 3))
    copies = random.integers(1, 2 + 3 * (seed % 2), 80)
    labels, left, expected = np.arange(80), tree.ends.tolist(), []
    while left:
        totals = np.bincount(labels, copies, 80)
        sizes = totals[totals > 0]
        is_unequal = np.abs(sizes[:, None] - sizes).sum() / 2 > gini * (len(sizes) - 1) * sizes.sum()
        edge = next(edge for edge in left if not is_unequal or totals[labels[edge]].min() == sizes.min())
        labels[labels == labels[edge[0]]] = labels[edge[1]]
        left.remove(edge)
        expected.append(edge)
    assert genie_order(tree, gini, copies).ends.tolist() == expected


@pytest.mark.parametrize("seed", range(5))
def test_leiden_s_communities_are_connected_and_no_move_helps(seed):
    graph = graphs.affinities(neighbours_of(planted(300, 6, 4, 1.0, seed)[0], 6))
    labels = leiden(graph, 1.0, seed, passes=20)
    best, links = graphs.modularity(graph, labels), graph.toarray()
    for label in range(labels.max() + 1):
        assert connected_components(graph[labels == label][:, labels == label])[0] == 1
    for node in range(0, 300, 7):
        for label in set(labels[links[node] > 0]):
            assert graphs.modularity(graph, np.where(np.arange(300) == node, label, labels)) < best + 1e-4


def test_leiden_finds_the_known_best_of_a_ring_of_cliques():
    """With 30 cliques of 5, modularity is best for pairs of cliques (Fortunato and Barthélemy 2007)."""
    links = np.kron(np.eye(30), 1 - np.eye(5))
    links[np.arange(4, 150, 5), np.arange(5, 155, 5) % 150] = 1
    graph = graphs.sparse.csr_array(np.maximum(links, links.T))
    assert 0.876 < graphs.modularity(graph, leiden(graph, 1.0, 0)) < 0.8885
    assert adjusted_rand_score(leiden(graph, 2.0, 0), np.arange(150) // 5) == 1


def test_the_spectrum_through_a_coarser_graph_is_lanczos(monkeypatch):
    graph = graphs.affinities(neighbours_of(planted(12_000, 3, 5, 4.0)[0], 15))
    values, vectors = graphs.spectrum(graph, 5)
    monkeypatch.setattr(graphs, "_MOST_FOR_LANCZOS", 10**6)
    exact_values, exact_vectors = graphs.spectrum(graph, 5)
    assert_allclose(1 - values, 1 - exact_values, rtol=0.2, atol=1e-4)
    assert np.linalg.svd(vectors.T @ exact_vectors)[1].min() > 0.99


def test_many_cuts_at_once_are_the_cuts():
    tree, rows = linkage(np.random.default_rng(0).normal(size=(90, 2))), np.arange(0, 90, 2)
    for k, labels in enumerate(tree.cuts_of(rows, range(2, 60)), 2):
        assert adjusted_rand_score(labels, tree.cut(k)[rows]) == 1


@pytest.mark.parametrize(("rows", "columns", "k"), [(50, 1, 3), (3000, 5, 12), (70_000, 3, 6), (2000, 70, 40)])
def test_lloyd_is_scikit_learn_s_on_any_number_of_threads(rows, columns, k):
    points, weights = planted(rows, columns, 4, 1.5)[0], np.random.default_rng(0).uniform(0.5, 3, rows)
    peer = KMeans(k, init=points[:k], n_init=1, tol=0).fit(points, sample_weight=weights)
    fit = lloyd(points + 1e6, points[:k] + 1e6, weights, tolerance=0)
    assert_array_equal(fit.labels, peer.labels_)
    assert_allclose(fit.centres - 1e6, peer.cluster_centers_, atol=1e-8)
    with using_threads(1):
        assert_array_equal(lloyd(points + 1e6, points[:k] + 1e6, weights, tolerance=0).centres, fit.centres)


def test_k_means_uses_every_centre_and_sees_a_small_far_group():
    points = np.random.default_rng(0).normal(size=(200_000, 2))
    assert np.bincount(lloyd(points[:500], [[0, 0], [0, 0], [99, 99]]).labels, minlength=3).min() > 50
    points[-3:] += 5000
    assert np.bincount(fit_k_means(points, 2, np.random.default_rng(0)).labels).min() == 3
