from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_diabetes
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import CategoricalNB
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.relevance import reference
from umbel import FeatureSelector, ReliefF, UmbelError
from umbel.core.threads import using_threads
from umbel.methods.feature_selection.searches import SubsetSearch
from umbel.methods.training_set import TrainingSet


def kept(X, y=None, *arguments, **options):
    return FeatureSelector(*arguments, **options).fit(X, y).get_support(indices=True).tolist()


@parametrize_with_checks(
    [ReliefF(), FeatureSelector(), FeatureSelector("information")],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "a row's copies would be its neighbours, or in other folds"
    },
    xfail_strict=False,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_relief_on_iris_is_wekas():
    found = ReliefF().fit(*reference.uci_iris()).feature_importances_
    np.testing.assert_allclose(found, [0.140, 0.122, 0.359, 0.376], atol=0.001)


@pytest.mark.parametrize("seed", range(6))
def test_relief_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    X, y = random.integers(0, 5, (45, 5)).astype(float), random.integers(0, 2 + seed, 45)
    X[:, 4], y[0] = 7, y.max() + 1
    X[random.random(X.shape) < 0.15 * (seed % 2)] = np.nan
    y = np.unique(y, return_inverse=True)[1]
    found = ReliefF(4, categorical_features=[1, 2]).fit(X, y).feature_importances_
    np.testing.assert_allclose(found, reference.relief(X, y, 4, (1, 2)), atol=1e-12)


def test_relief_finds_an_xor_pair():
    X = np.random.default_rng(0).random((1500, 20))
    y = (X[:, 3] > 0.5) ^ (X[:, 11] > 0.5)
    fitted = ReliefF().fit(X, y)
    assert fitted.get_support(indices=True).tolist() == [3, 11]
    assert fitted.to_sql("t") == 'SELECT "x3", "x11" FROM "t"'
    with using_threads(1):
        np.testing.assert_array_equal(ReliefF().fit(X, y).feature_importances_, fitted.feature_importances_)
    assert ReliefF(max_samples=400).fit(X, y).get_support(indices=True).tolist() == [3, 11]


def test_information_gain_on_iris_is_wekas():
    """Weka's ranker prices a cut lower than its discretiser does, and so makes one more in each length."""
    X, y = reference.uci_iris()
    X[:, 0], X[:, 2] = np.digitize(X[:, 0], [5.55, 6.15, 7.05]), np.digitize(X[:, 2], [2.45, 4.75, 5.15])
    found = FeatureSelector("information", categorical_features=[0, 2]).fit(X, y).scores_
    np.testing.assert_allclose(found, [0.698, 0.376, 1.418, 1.378], atol=5e-4)


def test_filters_equal_scipy(penguins):
    X, y = penguins[["island", "sex"]], penguins.species
    whole = stats.entropy(y.value_counts(), base=2)
    information = np.array([mutual_info_score(X[name].fillna(""), y) for name in X]) / np.log(2)
    expected = {
        "chi2": [stats.chi2_contingency(pd.crosstab(X[name].fillna(""), y)).statistic for name in X],
        "information": information,
        "entropy": whole - information,
        "dependence": information / whole,
        "correlation": [stats.contingency.association(pd.crosstab(X[name], y)) for name in X],
    }
    for criterion, scores in expected.items():
        fitted = FeatureSelector(criterion).fit(X, y)
        np.testing.assert_allclose(fitted.scores_, scores)
        assert (fitted.ranking_.tolist(), fitted.support_.tolist()) == ([1, 2], [True, False])


def test_correlation_is_pearsons(penguins):
    frame = penguins.dropna()
    X = frame[["bill_length_mm", "body_mass_g"]]
    for y in (frame.sex == "male", frame.bill_depth_mm):
        np.testing.assert_allclose(FeatureSelector("correlation").fit(X, y).scores_, X.corrwith(y.astype(float)).abs())


def test_the_bayes_wrapper_equals_scikit_learn():
    random = np.random.default_rng(0)
    y = random.integers(3, size=500)
    X = np.where(random.random((500, 4)) < 0.4, y[:, None], random.integers(3, size=(500, 4)))
    folds = PredefinedSplit(TrainingSet(X, np.ones(4, bool), y, np.ones(500)).folds(5, 0))
    for subset, score in FeatureSelector(search="backward", categorical_features=range(4)).fit(X, y).subsets_.items():
        assert score == pytest.approx((cross_val_predict(CategoricalNB(), X[:, subset], y, cv=folds) == y).mean())


@pytest.fixture
def decoy():
    """The class is the sum of columns 1, 2 and 3 modulo 2, and column 0 is a poor copy of it."""
    random = np.random.default_rng(0)
    X = (random.random((4000, 8)) < 0.25).astype(int)
    y = X[:, 1:4].sum(axis=1) % 2
    X[:, 0] = y ^ (random.random(4000) < 0.25)
    return X, y


@pytest.mark.parametrize("search", ["floating", "floating-backward", "adaptive", "stepwise", "backward", "random"])
def test_floating_search_finds_what_forward_search_misses(decoy, search):
    assert 0 in kept(*decoy, "dependence", "forward", n_features_to_select=3)
    assert kept(*decoy, "dependence", search, n_features_to_select=3) == [1, 2, 3]


@pytest.mark.parametrize("criterion", ["chi2", "entropy", "information"])
def test_the_evidence_sets_the_size(decoy, criterion):
    assert kept(*decoy, criterion, "floating") == [1, 2, 3]


def test_a_tree_as_the_wrapper(decoy):
    assert kept(*decoy, estimator="tree", search="backward") == [1, 2, 3]


def test_adaptive_search_moves_columns_together():
    X = np.random.default_rng(0).integers(2, size=(3000, 12))
    y = X[:, 4] ^ X[:, 7] ^ X[:, 9]
    assert kept(X, y, "information", "floating", n_features_to_select=3) != [4, 7, 9]
    assert kept(X, y, "information", "adaptive", n_features_to_select=3) == [4, 7, 9]


@pytest.mark.parametrize("seed", range(10))
def test_records_hold_the_best_of_each_size_that_was_met(seed):
    random = np.random.default_rng(seed)
    scores = {subset: random.random() + size / 4 for size in range(1, 8) for subset in combinations(range(7), size)}
    searches = {name: SubsetSearch(scores.__getitem__, 7) for name in ("forward", "floating", "backward")}
    searches["forward"].stepwise(4, 1, 0, lambda: False)
    searches["floating"].floating(4, True, lambda: False)
    searches["backward"].floating(4, False, lambda: False)
    for search in searches.values():
        assert scores[search.records[4]] == max(score for subset, score in search.scores.items() if len(subset) == 4)
    assert scores[searches["floating"].records[3]] >= scores[searches["forward"].records[3]]


@pytest.mark.parametrize("criterion", ["separability", "likelihood"])
def test_selecting_for_clusters(criterion):
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 6)) * [1, 100, 1, 1, 1, 1]
    X[:, [2, 4]] += 7 * random.integers(2, size=(600, 2))
    assert kept(X, None, criterion) == [2, 4]


def test_a_rare_class_is_not_drowned():
    X = np.random.default_rng(0).normal(size=(4000, 6))
    y = np.arange(4000) < 120
    X[y, 2] += 1.2
    assert kept(X, y) == [2]
    assert kept(X, y, balance="no") == list(range(6))


def test_a_target_of_whole_amounts_is_no_class():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    np.testing.assert_allclose(FeatureSelector("correlation").fit(X, y.astype(int)).scores_, X.corrwith(y).abs())
    with pytest.raises(UmbelError, match="looks like a measurement"):
        kept(X, y)
    with pytest.raises(UmbelError, match="'day' holds dates"):
        kept(X.assign(day=pd.Timestamp("2020-01-01")), y > 100)


def test_a_category_of_many_values_does_not_win_a_search(decoy):
    X = pd.DataFrame(decoy[0]).assign(name=[f"n{row // 3}" for row in range(4000)]).rename(columns=str)
    assert kept(X, decoy[1], "information", "floating") == [1, 2, 3]


def test_a_search_goes_on_while_it_is_cheap():
    X = np.random.default_rng(1).integers(2, size=(400, 10))
    assert kept(X, X[:, 6] ^ X[:, 8], "information", "floating") == [6, 8]


def test_a_search_seldom_finds_anything_in_noise():
    randoms = map(np.random.default_rng, range(20))
    found = [kept(one.normal(size=(500, 12)), one.integers(2, size=500), "information", "forward") for one in randoms]
    assert sum(len(one) < 12 for one in found) <= 4


def test_noise_drops_nothing():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(500, 6)), random.integers(2, size=500)
    for criterion in ("accuracy", "chi2", "correlation", "separability"):
        assert kept(X, y, criterion) == list(range(6))


def test_a_search_that_is_too_long_is_refused_at_once():
    with pytest.raises(UmbelError, match="over 300,000 subsets"):
        kept(np.random.default_rng(0).random((20, 900)), np.arange(20) % 2, "chi2", "backward")
