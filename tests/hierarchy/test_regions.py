import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from tests.hierarchy.reference import chain, grid, random_graph, star
from umbel.core.errors import UmbelError
from umbel.methods.hierarchy.floors import Floor, cut_with_floors
from umbel.methods.hierarchy.linkage import METHODS, linkage
from umbel.methods.hierarchy.refine import explained_share, is_contiguous, refine


def least_size(size, least):
    return Floor("size", np.ones(size), least)


def is_valid(graph, labels, k, floors):
    return (
        sorted(set(labels)) == list(range(k))
        and (graph is None or is_contiguous(graph, labels))
        and all(np.bincount(labels, floor.amounts).min() >= floor.least for floor in floors)
    )


def test_the_plain_cut_is_kept_when_it_serves():
    X, graph = np.random.default_rng(0).normal(size=(100, 2)), grid(10, 10)
    tree = linkage(X, graph=graph)
    for floors in ([], [least_size(100, 0)], [least_size(100, np.bincount(tree.cut(5)).min())]):
        assert_array_equal(cut_with_floors(X, graph, tree, 5, floors), tree.cut(5))


def test_an_outlier_is_absorbed_and_the_real_border_found():
    X = np.r_[np.zeros(10), np.full(10, 5.0)]
    X[3] = 100
    tree = linkage(X, "average", graph=chain(20))
    assert cut_with_floors(X, chain(20), tree, 2, [least_size(20, 6)]).tolist() == [0] * 10 + [1] * 10


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("graph", [grid(15, 16), None], ids=["map", "free"])
@pytest.mark.parametrize("tightness", [0.3, 0.9])
def test_floors_are_met_and_survive_refinement(method, graph, tightness):
    random = np.random.default_rng(1)
    for k in (2, 7, 15):
        X, people = random.standard_t(3, size=(240, 3)), random.lognormal(0, 0.7, 240)
        floors = [least_size(240, int(tightness * 240 / k)), Floor("people", people, tightness * people.sum() / k)]
        labels = cut_with_floors(X, graph, linkage(X, method, graph=graph), k, floors)
        assert is_valid(graph, labels, k, floors)
        if graph is not None:
            refined = refine(X, graph, labels, floors)
            assert is_valid(graph, refined, k, floors)
            assert explained_share(X, refined) >= explained_share(X, labels)


@pytest.mark.parametrize("graph", [grid(10, 12), chain(120), None], ids=["grid", "chain", "free"])
@pytest.mark.parametrize("k", [2, 6, 12])
def test_a_floor_with_nothing_to_spare(graph, k):
    X, floors = np.random.default_rng(2).normal(size=(120, 2)), [least_size(120, 120 // k)]
    assert is_valid(graph, cut_with_floors(X, graph, linkage(X, graph=graph), k, floors), k, floors)


def test_rows_with_no_amount_do_not_keep_the_search_going():
    random, graph = np.random.default_rng(5), grid(8, 8)
    for _ in range(20):
        X, people = random.normal(size=(64, 2)), random.uniform(0.5, 1, 64) * (random.random(64) < 0.6)
        floors = [Floor("people", people, 0.85 * people.sum() / 6)]
        assert is_valid(graph, cut_with_floors(X, graph, linkage(X, graph=graph), 6, floors), 6, floors)


def test_regions_go_to_the_pieces_that_can_hold_them():
    graph = sparse.block_diag([grid(3, 5), grid(6, 7), chain(10)])
    X, floors = np.random.default_rng(3).normal(size=(67, 2)), [least_size(67, 10)]
    X[:15] *= 50
    for k in range(3, 7):
        assert is_valid(graph, cut_with_floors(X, graph, linkage(X, graph=graph), k, floors), k, floors)


@pytest.mark.parametrize(
    ("graph", "k", "amounts", "least", "message"),
    [
        (chain(10), 3, np.ones(10), 4, "that takes 12, and the total is 10"),
        (sparse.block_diag([chain(8), chain(2)]), 2, np.ones(10), 3, "piece of the map, of 2 rows, has only 2"),
        (sparse.block_diag([chain(5), chain(5)]), 3, np.ones(10), 3, "at most 2 regions"),
        (chain(10), 3, np.r_[1000, np.ones(9)], 8, "at most 2 regions"),
        (star(10), 2, np.ones(10), 2, "Found no way"),
        (chain(10), 2, np.r_[np.ones(9), np.nan], 2, "row 9 has nan"),
        (chain(10), 2, np.r_[-1, np.ones(9)], 2, "row 0 has -1"),
        (chain(10), 2, np.ones(4), 2, "4 amounts for 10 rows"),
    ],
)
def test_floors_that_cannot_be_met_say_why(graph, k, amounts, least, message):
    X = np.arange(10.0) ** 2
    with pytest.raises(UmbelError, match=message):
        cut_with_floors(X, graph, linkage(X, graph=graph), k, [Floor("people", amounts, least)])


def test_another_graph_than_the_trees_is_refused():
    X = [0, 10, 0, 10, 0, 10, 0, 99]
    with pytest.raises(UmbelError, match="not built on this graph"):
        cut_with_floors(X, chain(8), linkage(X), 2, [least_size(8, 2)])


@pytest.mark.parametrize("seed", range(4))
def test_refinement_leaves_no_move_that_would_help(seed):
    random = np.random.default_rng(seed)
    X, graph = random.normal(size=(56, 2)), grid(7, 8) if seed % 2 else random_graph(56, random, 4)
    tree = linkage(X, "average", graph=graph)
    k, floors = tree.pieces + 3, [least_size(56, 1)]
    start = tree.cut(k)
    labels = refine(X, graph, start)
    assert_array_equal(start, tree.cut(k))
    assert is_valid(graph, labels, k, floors)
    for unit, other in zip(*graph.nonzero(), strict=True):
        moved = labels.copy()
        moved[unit] = labels[other]
        assert explained_share(X, moved) <= explained_share(X, labels) + 1e-9 or not is_valid(graph, moved, k, floors)


def test_refinement_of_a_large_map_stays_connected():
    X, graph = np.random.default_rng(4).normal(size=(12_000, 3)), grid(100, 120)
    start, floors = np.arange(12_000) // 3000, [least_size(12_000, 2900)]
    labels = refine(X, graph, start, floors)
    assert is_valid(graph, labels, 4, floors)
    assert explained_share(X, labels) > 2 * explained_share(X, start)


def test_refinement_keeps_the_labels_and_ignores_the_units_of_measure():
    for scale in (1e-12, 1, 1e12):
        assert refine(np.array([0, 0, 0, 9, 9]) * scale, chain(5), [7, 7, 3, 3, 3]).tolist() == [7, 7, 7, 3, 3]
    assert refine(np.full(5, 0.1), chain(5), [7, 7, 3, 3, 3]).tolist() == [7, 7, 3, 3, 3]


def test_the_explained_share():
    assert explained_share([0, 2, 10, 12], ["a", "a", "b", "b"]) == pytest.approx(100 / 104)
    assert explained_share([0.1, 0.1, 0.1], [0, 1, 1]) == 0
    assert explained_share([0, np.nan, 2], [0, 1, 2]) == pytest.approx(1)


def test_contiguity():
    assert is_contiguous(chain(4), [5, 5, 2, 2])
    assert not is_contiguous(chain(4), [5, 2, 2, 5])


def test_the_documented_example_runs(capsys):
    page = (Path(__file__).parents[2] / "docs" / "hierarchies.md").read_text("utf-8")
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], {})
    assert "[20 20 20]" in capsys.readouterr().out
