import itertools

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.cross_decomposition import CCA
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks.views import made_up
from umbel.methods.explain.conditions import BinnedColumns
from umbel.methods.graphs import spectrum
from umbel.methods.multiview import multilayer
from umbel.methods.multiview.consensus import consensus
from umbel.methods.multiview.cotraining import shared_axes
from umbel.methods.multiview.redescriptions import Agreement, met_by, redescribe


def variability(similarity, members):
    """CRV: how far each member's similarities lie from their means inside and outside the cluster."""
    layer = multilayer._Layer(similarity)
    inside = layer.sums[np.ix_(members, members)].sum(axis=1)
    return float((np.square(layer.sums[members]).sum(axis=1) - layer.explained(inside, members, len(members))).sum())


def slow_weights(views, labels, variant, neighbours):
    gaps = [np.abs(view[:, None] - view) / np.ptp(view, axis=0) for view in views]
    size, weights = len(views[0]), [np.zeros(view.shape[1]) for view in views]
    for own, other in itertools.permutations(range(len(views)), 2):
        apart = np.mean([one.mean(axis=2) for one in (gaps if "md" in variant else [gaps[own]])], axis=0)
        classes, priors = labels[other], np.bincount(labels[other]) / size
        for row in range(size):
            order = [one for one in np.argsort(apart[row], kind="stable") if one != row]
            hits = [one for one in order if all(y[one] == y[row] for y in (labels if "mh" in variant else [classes]))]
            for label, prior in enumerate(priors if hits else ()):
                near = hits if label == classes[row] else [one for one in order if classes[one] == label]
                share = -1 if label == classes[row] else prior / (1 - priors[classes[row]])
                weights[own] += share * gaps[own][row, near[:neighbours]].mean(axis=0) / size / (len(views) - 1)
    return weights


@pytest.mark.parametrize("variant", ["base", "md", "mh", "mdmh"])
def test_mv_relief_equals_its_definition(variant):
    views = [frame.to_numpy() for frame in made_up(70, views=3, gap=1.5)[0]]
    fitted = clone(umbel.MultiViewReliefF(variant=variant, n_neighbors=4)).fit(views)
    np.testing.assert_allclose(
        fitted.feature_importances_, slow_weights(views, fitted.view_labels_, variant, 4), atol=1e-12
    )


def test_mv_relief_ranks_the_shared_columns_first():
    fits = (umbel.MultiViewReliefF(n_clusters=3).fit(made_up(seed=seed)[0]) for seed in range(10))
    assert sum(all(set(np.argsort(-own)[:2]) == {0, 1} for own in fit.feature_importances_) for fit in fits) >= 9


def test_mv_relief_takes_text_and_blanks():
    (one, other), truth = made_up()
    one.insert(0, "word", np.array(["a", "b", None])[truth])
    kept = umbel.MultiViewReliefF().fit_transform([one, other.mask(np.eye(180, 8, dtype=bool))])
    assert [list(view) for view in kept] == [["word", "x0", "x1"], ["x0", "x1"]]


@pytest.mark.parametrize("seed", range(5))
def test_consensus(seed):
    random = np.random.default_rng(seed)
    truth = random.choice(5, 300, p=[0.6, 0.2, 0.1, 0.07, 0.03])
    assert adjusted_rand_score(consensus([random.permutation(5)[truth] for _ in range(3)], 5, 0), truth) == 1
    noisy = [np.where(random.random(300) < 0.1, random.integers(3, size=300), truth % 3) for _ in range(9)]
    assert adjusted_rand_score(consensus(noisy, 3, 0), truth % 3) > 0.98


def test_a_spectrum_with_separate_pieces():
    blocks = [sparse.random_array((150, 150), density=0.1, rng=seed) for seed in range(3)]
    graph = sparse.block_diag([block + block.T for block in blocks], "csr")
    roots = np.sqrt(graph.sum(axis=1))
    np.testing.assert_allclose(
        spectrum(graph, 6)[0], np.linalg.eigvalsh(graph.toarray() / roots / roots[:, None])[:-7:-1], atol=1e-6
    )


def test_the_worked_crv_example():
    table = np.zeros((4, 4))
    table[np.triu_indices(4, 1)] = 0.8, 0.1, 0.2, 0.1, 0, 0.6
    table += table.T
    expected = {
        (0,): 0.286667,
        (1,): 0.38,
        (2,): 0.166667,
        (3,): 0.186667,
        (0, 1): 0.01,
        (2, 3): 0.02,
        (0, 1, 2, 3): 1.02,
    }
    assert {own: variability(table, np.array(own)) for own in expected} == pytest.approx(expected, abs=1e-6)
    assert multilayer.merge_layers([table], 2).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("seed", range(4))
def test_multilayer_merging_equals_brute_force(seed):
    points = np.random.default_rng(seed).random((14, 1))
    tables = [np.exp(-np.abs(points - points.T) * rate) for rate in (3, 9)]
    groups = [[row] for row in range(14)]

    def gain(pair):
        parts = [np.array(own) for own in (*pair, pair[0] + pair[1])]
        return min(np.dot([1, 1, -1], [variability(table, own) for own in parts]) for table in tables)

    while len(groups) > 1:
        best = max(itertools.combinations(groups, 2), key=gain)
        groups = [group for group in groups if group not in best] + [best[0] + best[1]]
        labels = multilayer.merge_layers(tables, len(groups))
        assert sorted(np.flatnonzero(labels == one).tolist() for one in set(labels)) == sorted(map(sorted, groups))


def test_shared_axes_have_the_canonical_correlations():
    views = [frame.to_numpy() for frame in made_up(300, gap=1.0, noise=1)[0]]
    one, other = CCA(2, tol=1e-12, max_iter=5000).fit_transform(*views)
    assert shared_axes(views, ridge=0)[1] == pytest.approx(np.corrcoef(one.T, other.T).diagonal(2), abs=1e-4)


def test_the_worked_redescription_figures():
    rows = np.arange(100)
    counts = Agreement.of(rows < 30, (rows >= 10) & (rows < 35))
    assert counts == Agreement(20, 10, 5, 65)
    assert (counts.jaccard, counts.p_value) == pytest.approx((4 / 7, 4.760676e-5))


def test_a_planted_redescription_is_found_and_none_in_noise():
    left, right = np.random.default_rng(0).random((2, 500, 4))
    sides = [BinnedColumns(side.copy(), np.zeros(4, bool)) for side in (left, right)]
    assert redescribe(*sides, 2, 0) == []
    planted = (left[:, 0] > 0.5) & (left[:, 2] < 0.5)
    right[:, 3] = np.where(planted, 2, stats.rankdata(right[:, 3]) % 2)
    best = redescribe(sides[0], BinnedColumns(right, np.arange(4) == 3), 2, 0)[0]
    assert (met_by(best.right, right) == planted).all()
    assert best.agreement == Agreement.of(met_by(best.left, left), planted)
    assert best.agreement.jaccard > 0.95
