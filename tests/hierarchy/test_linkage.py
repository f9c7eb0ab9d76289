import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import ward_tree

from tests.hierarchy import reference
from tests.hierarchy.reference import chain, grid, random_graph, star
from umbel.methods.hierarchy import centres, pairs, unconstrained
from umbel.methods.hierarchy.distances import METRICS
from umbel.methods.hierarchy.linkage import METHODS, linkage

EVERY_PAIRING = [
    (method, metric) for method in METHODS for metric in METRICS if method in METHODS[:3] or metric == "euclidean"
]


@pytest.fixture(params=[False, True], ids=["plain", "eager hubs"])
def hubs(request, monkeypatch):
    """Small maps reach the code for hubs only if nearly every cluster counts as one."""
    if request.param:
        monkeypatch.setattr(centres, "_HUB_DEGREE", 1)
        monkeypatch.setattr(pairs, "_HUB_DEGREE", 1)


def problem(metric, random, size, weighted):
    columns = 24 if metric == "hamming" else 4
    X = random.normal(size=(size, columns))
    options = {"weights": random.uniform(0.2, 3, columns) if weighted or metric == "hamming" else None}
    if metric == "hamming":
        X = X.round() / 3
    if metric == "gower":
        options["categorical"] = np.array([True, False, False, False])
        X[:, 0] = random.integers(3, size=size) / 10
        if weighted:
            X[:, :3][random.random((size, 3)) < 0.2] = np.nan
    return X, options


def assert_merges(tree, expected):
    assert tree.pieces == tree.size - len(expected)
    assert_array_equal(tree.matrix[: len(expected), [0, 1, 3]], expected[:, [0, 1, 3]])
    assert_allclose(tree.matrix[: len(expected), 2], expected[:, 2], rtol=1e-9, atol=1e-12)
    assert np.isinf(tree.matrix[len(expected) :, 2]).all()
    assert hierarchy.is_valid_linkage(tree.matrix)


@pytest.mark.parametrize(("method", "metric"), EVERY_PAIRING)
def test_under_a_graph_it_equals_brute_force(method, metric, hubs):
    random = np.random.default_rng(0)
    for trial, graph in enumerate([grid(9, 10), random_graph(60, random), star(40), random_graph(70, random, 8)]):
        X, options = problem(metric, random, graph.shape[0], weighted=trial % 2)
        between = reference.distances(X, metric, **options)
        scaled = X if options["weights"] is None else X * np.sqrt(options["weights"])
        assert_merges(linkage(X, method, metric, graph, **options), reference.merges(scaled, method, between, graph))


@pytest.mark.parametrize(("method", "metric"), EVERY_PAIRING)
@pytest.mark.parametrize("most_rows_for_scipy", [0, 1000])
def test_without_a_graph_it_equals_brute_force(method, metric, most_rows_for_scipy, monkeypatch):
    monkeypatch.setattr(unconstrained, "_MOST_ROWS_FOR_SCIPY", most_rows_for_scipy)
    for weighted in (False, True):
        X, options = problem(metric, np.random.default_rng(1), 25, weighted)
        between = reference.distances(X, metric, **options)
        scaled = X if options["weights"] is None else X * np.sqrt(options["weights"])
        assert_merges(linkage(X, method, metric, **options), reference.merges(scaled, method, between))


@pytest.mark.parametrize(
    ("method", "metric"),
    [(method, "euclidean") for method in METHODS if method != "average"]
    + [(method, metric) for method in METHODS[:3] for metric in ("sqeuclidean", "manhattan", "hamming")],
)
def test_ties_break_by_index(method, metric, hubs):
    random = np.random.default_rng(2)
    for graph in (grid(6, 8), star(40), random_graph(40, random, 5)):
        X = random.integers(3, size=(graph.shape[0], 2)).astype(float)
        expected = reference.merges(X, method, reference.distances(X, metric), graph, exact=True)
        assert_merges(linkage(X, method, metric, graph), expected)


@pytest.mark.parametrize("method", METHODS)
def test_it_equals_scipy_even_with_ties(method):
    X = np.random.default_rng(3).normal(size=(300, 2)).round(1)
    assert_array_equal(linkage(X, method).matrix, hierarchy.linkage(X, {"midpoint": "median"}.get(method, method)))


@pytest.mark.parametrize("method", METHODS)
def test_a_complete_graph_is_no_constraint(method):
    X = np.random.default_rng(4).normal(size=(400, 5))
    assert_merges(linkage(X, method, graph=sparse.csr_array(np.ones((400, 400)))), linkage(X, method).matrix)


@pytest.mark.parametrize(("method", "metric"), [*((method, "euclidean") for method in METHODS), ("average", "cosine")])
@pytest.mark.parametrize("kind", ["noise", "mostly zeros", "few values", "patches"])
def test_hubs_change_nothing_on_a_large_map(method, metric, kind, monkeypatch):
    random = np.random.default_rng(5)
    X = random.normal(size=(3600, 4))
    if kind == "mostly zeros":
        X = 1 + X * (random.random((3600, 1)) < 0.2)
    if kind == "few values":
        X = 1.0 + (X > 1.4)
        metric = "sqeuclidean" if method == "average" else metric  # Sums of roots would tie only up to rounding.
    if kind == "patches":
        X += np.repeat(random.normal(0, 3, (6, 4)), 600, axis=0)
    matrices = []
    for degree in (10**9, 2, 40):
        monkeypatch.setattr(centres, "_HUB_DEGREE", degree)
        monkeypatch.setattr(pairs, "_HUB_DEGREE", degree)
        matrices.append(linkage(X, method, metric, grid(60, 60)).matrix)
    assert_allclose(matrices[1], matrices[0], rtol=1e-10)
    assert_allclose(matrices[2], matrices[0], rtol=1e-10)


@pytest.mark.parametrize("method", ["single", "complete", "average"])
def test_heights_of_large_clusters_cover_all_their_members(method):
    random = np.random.default_rng(6)
    X = random.normal(size=(1500, 3)) + np.repeat(random.normal(0, 4, (3, 3)), 500, axis=0)
    X[random.random(1500) < 0.3] = 0.1
    between, members = squareform(pdist(X)), [[row] for row in range(1500)]
    for a, b, height, _ in linkage(X, method, graph=grid(50, 30)).matrix:
        block = between[np.ix_(members[int(a)], members[int(b)])]
        assert height == pytest.approx({"single": block.min, "complete": block.max, "average": block.mean}[method]())
        members.append(members[int(a)] + members[int(b)])


def test_constrained_ward_equals_scikit_learn():
    X, graph = np.random.default_rng(7).normal(size=(2000, 6)), grid(40, 50)
    heights = ward_tree(X, connectivity=graph, return_distance=True)[-1]
    assert_allclose(linkage(X, graph=graph).matrix[:, 2], heights)


@pytest.mark.parametrize(
    ("method", "heights"),
    [
        ("single", [7, 4, 3, 5.5, 7.5]),
        ("complete", [7, 7.5, 8, 11, 24]),
        ("average", [7, 7.5, 5, 7.5, 15]),
        ("ward", [7, 7.5, 8, 4.9497, 24.4949]),
    ],
)
def test_a_small_grid_has_the_full_order_heights(method, heights):
    assert_allclose(linkage([0, 11, 3, 7, 24, 16.5], method, graph=grid(2, 3)).matrix[:, 2], heights, atol=1e-4)


@pytest.mark.parametrize(("method", "heights"), [("complete", [1, 3, 7]), ("average", [1, 2.5, 17 / 3])])
def test_a_chain(method, heights):
    assert_allclose(linkage([0, 1, 3, 7], method, graph=chain(4)).matrix[:, 2], heights)


@pytest.mark.parametrize("method", METHODS)
def test_identical_rows_merge_at_exactly_zero(method):
    for graph in (grid(20, 20), star(400)):
        assert not linkage(np.full((400, 3), 0.1), method, graph=graph).matrix[:, 2].any()


@pytest.mark.parametrize(("method", "metric"), [("ward", "euclidean"), ("average", "sqeuclidean")])
def test_a_distant_origin_costs_no_digits(method, metric):
    X = (np.random.default_rng(8).normal(size=(100, 3)) + 1e9) - 1e9
    near, far = (linkage(X + shift, method, metric, grid(10, 10)).matrix for shift in (0, 1e9))
    assert_allclose(far, near, rtol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_the_graph_is_tidied_and_the_inputs_are_left_alone(method):
    X, tidy = np.random.default_rng(9).normal(size=(12, 2)), grid(3, 4)
    upper = sparse.triu(tidy, format="coo")
    rows, columns = np.r_[upper.row, 5, 0, 1], np.r_[upper.col, 5, 11, 0]
    untidy = sparse.csr_matrix((np.r_[upper.data * 2.5, 1, 0, -2.5], (rows, columns)), (12, 12))
    before = X.copy(), untidy.data.copy(), untidy.indices.copy()
    assert_array_equal(linkage(X, method, graph=untidy).matrix, linkage(X, method, graph=tidy).matrix)
    for kept, now in zip(before, (X, untidy.data, untidy.indices), strict=True):
        assert_array_equal(now, kept)


def test_gower_reads_a_data_frames_types():
    frame = pd.DataFrame({"age": [20, 30, None, 60], "town": ["a", "b", "c", None], "member": [True, False] * 2})
    codes = np.array([[20, 0, 1], [30, 1, 0], [np.nan, 2, 1], [60, np.nan, 0]])
    tree = linkage(frame, "average", "gower")
    assert tree.categorical.tolist() == [False, True, True]
    assert_merges(tree, reference.merges(codes, "average", reference.distances(codes, "gower", None, tree.categorical)))


def test_rows_with_no_column_in_common_are_as_far_apart_as_gower_allows():
    assert linkage([[1, np.nan], [np.nan, 2]], "single", "gower").matrix[0, 2] == 1


def test_scipys_names_are_accepted():
    assert linkage([0, 1, 3], "median").method == "midpoint"
    assert linkage([0, 1, 3], "Average", "cityblock").metric == "manhattan"


@pytest.mark.parametrize("method", METHODS)
def test_one_row_and_no_edges(method):
    for graph in (None, sparse.csr_array((1, 1))):
        assert linkage([[1.0, 2.0]], method, graph=graph).cut(1).tolist() == [0]
    assert linkage([1, 2, 3], method, graph=sparse.csr_array((3, 3))).pieces == 3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("columns", [1, 3, 40])
def test_the_kernels_equal_scipy_on_many_rows(method, columns):
    X = np.random.default_rng(columns).lognormal(size=(2500, columns)) + 1e4
    expected = hierarchy.linkage(X - 1e4, {"midpoint": "median"}.get(method, method))
    assert_allclose(linkage(X, method).matrix, expected, rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize("method", METHODS)
def test_copies_merge_first(method):
    X = np.random.default_rng(0).integers(4, size=(6000, 2))
    tree = linkage(X, method)
    assert hierarchy.is_valid_linkage(tree.matrix)
    assert (tree.matrix[:, 2] > 0).sum() == 15
    assert len(np.unique(np.column_stack([X, tree.cut(16)]), axis=0)) == 16
