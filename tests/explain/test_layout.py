import numpy as np
import pytest
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

from umbel.methods.hierarchy.leaf_order import leaf_order_of


@pytest.mark.parametrize("method", ["single", "ward"])
def test_every_level_is_scipys_cut_for_all_leaves_and_for_some(method):
    random = np.random.default_rng(0)
    matrix = hierarchy.linkage(random.random((40, 2)), method)
    layout, some = leaf_order_of(matrix), random.permutation(40)[:15]
    order, splits = layout.among(some)
    for k, labels in zip(range(40, 0, -1), hierarchy.cut_tree(matrix).T, strict=True):
        assert set(layout.branches(k)) == set(range(1, k + 1))
        assert adjusted_rand_score(labels, layout.branches(k)) == 1
        assert adjusted_rand_score(labels[some[order]], np.cumsum(splits <= k)) == 1
