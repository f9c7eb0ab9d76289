import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

from tests.hierarchy.reference import chain, grid
from umbel.core.errors import UmbelError
from umbel.methods.hierarchy.linkage import linkage
from umbel.methods.hierarchy.refine import is_contiguous


@pytest.fixture
def islands():
    """A grid of two halves, an island of one cell and an island of two."""
    values = np.r_[np.tile([0, 0, 10, 10], 4), 5, 5, 5] + np.random.default_rng(0).normal(0, 0.1, 19)
    return linkage(values, graph=sparse.block_diag([grid(4, 4), sparse.csr_array((1, 1)), chain(2)]))


def test_heights_that_fall_still_give_exactly_k_clusters():
    tree = linkage([0, 10, 0.1, 10.2, 0.3], graph=chain(5))
    assert (np.diff(tree.matrix[:, 2]) < 0).any()
    for k in range(1, 6):
        assert sorted(set(tree.cut(k))) == list(range(k))
        assert is_contiguous(chain(5), tree.cut(k))


def test_cuts_equal_scipys():
    tree = linkage(np.random.default_rng(1).normal(size=(80, 2)))
    for k in range(1, 80):
        assert adjusted_rand_score(tree.cut(k), hierarchy.fcluster(tree.matrix, k, "maxclust")) == 1
    for height in (0, 0.5, tree.matrix[40, 2], 100):
        assert tree.k_at_height(height) == hierarchy.fcluster(tree.matrix, height, "distance").max()


def test_pieces_stay_apart(islands):
    assert islands.pieces == 3
    assert islands.cut(4).tolist() == [0, 0, 1, 1] * 4 + [2, 3, 3]
    assert islands.matrix[-1, 2:].tolist() == [np.inf, 19]
    assert islands.k_at_height(np.inf) == 3
    with pytest.raises(UmbelError, match="the map has 3 separate pieces"):
        islands.cut(2)


def test_a_height_is_compared_with_the_running_maximum():
    tree = linkage([0, 11, 3, 7, 24, 16.5], "single", graph=grid(2, 3))  # 7, 4, 3, 5.5, 7.5
    assert [tree.k_at_height(height) for height in (5, 7, 7.5)] == [6, 2, 1]


def test_the_largest_gap(islands):
    tree = linkage([0, 1, 10, 11, 22, 23], "single")
    assert [tree.k_at_largest_gap(most) for most in (None, 3, 2, 1)] == [3, 3, 2, 1]
    assert (islands.k_at_largest_gap(), islands.k_at_largest_gap(3)) == (4, 3)
    assert linkage([1, 1, 1, 1]).k_at_largest_gap() == linkage([1]).k_at_largest_gap() == 1


@pytest.mark.parametrize(("k", "message"), [(0, "at least 1"), (2.5, "whole number"), (4, "4 clusters from 3 rows")])
def test_an_impossible_k(k, message):
    with pytest.raises(UmbelError, match=message):
        linkage([0, 1, 3]).cut(k)
