"""With no options, the clusters are the true ones."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks import generated


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(2, 20))])
def test_penguins_are_three_species_numbered_alike_on_every_seed(penguins, seed):
    result = umbel.cluster(penguins.drop(columns="species"), seed=seed)
    assert adjusted_rand_score(penguins.species, result.labels) >= 0.9
    assert [penguins.species[result.labels == one].mode()[0] for one in range(1, result.k + 1)] == [
        "Adelie",
        "Gentoo",
        "Chinstrap",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_raw_penguins_are_three_species_despite_the_seasons(public_data, seed):
    path = public_data / "penguins" / "penguins-raw.csv"
    result = umbel.cluster(path, ignore="Species", seed=seed)
    assert adjusted_rand_score(pd.read_csv(path).Species, result.labels) >= 0.9


def test_wine():
    values, truth = datasets.load_wine(return_X_y=True)
    assert adjusted_rand_score(truth, umbel.cluster(values).labels) >= 0.9


@pytest.mark.sweep
@pytest.mark.parametrize("family", generated.CLUSTERED)
def test_each_generated_family_is_recovered(family):
    tables = [generated.CLUSTERED[family](np.random.default_rng(seed)) for seed in (1, 2, 3)]
    scores = [adjusted_rand_score(y[y >= 0], umbel.cluster(frame).labels[y >= 0]) for frame, y in tables]
    # Some draws overlap heavily. The quality benchmark compares the means with the peers'.
    assert np.median(scores) >= (0.6 if family == "touching" else 0.8)


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw", ["standard_normal", *(pytest.param(one, marks=pytest.mark.sweep) for one in ("random", "lognormal"))]
)
def test_noise_has_no_clear_clusters(draw):
    tables = [getattr(np.random.default_rng(seed), draw)(size=(500, 2 + seed % 3)) for seed in range(20)]
    results = [umbel.cluster(table) for table in tables]
    assert sum(result.k == 1 for result in results) >= 19
    assert all(("no clear clusters" in result.summary["answer"]) == (result.k == 1) for result in results)


def test_a_given_k_splits_noise_and_says_that_the_split_is_weak():
    summary = umbel.cluster(np.random.default_rng(0).random((500, 2)), k=3).summary
    assert (summary["k"], summary["weak"]) == (3, True)
    assert "weak" in summary["answer"]
    assert 1 in [other["k"] for other in summary["other_k"]]


@pytest.mark.parametrize(("rows", "k"), [(2, 2), (7, 7), (30, 12), (200, 9)])
def test_a_given_k_is_met_exactly(rows, k):
    labels = umbel.cluster(np.random.default_rng(k).standard_normal((rows, 2)), k=k).labels
    assert sorted(set(labels)) == list(range(1, k + 1))
    assert (np.diff(np.bincount(labels)[1:]) <= 0).all()


def test_real_clusters_are_stable_and_forced_ones_are_not(blobs):
    real = umbel.cluster(blobs[0], k=3).summary
    forced = umbel.cluster(np.random.default_rng(0).standard_normal((400, 4)), k=4).summary
    assert not real["weak"]
    assert min(one["stability"] for one in real["clusters"]) > 0.95
    assert np.mean([one["stability"] for one in forced["clusters"]]) < 0.75


def test_a_skewed_cluster_stays_whole():
    random = np.random.default_rng(0)
    values = random.gamma(1.5, size=(3000, 2)) @ [[1, 0.7], [-0.7, 1]]
    values[1500:] = [-8, -6] - values[1500:]
    result = umbel.cluster(values)
    assert result.k == 2
    assert adjusted_rand_score(np.arange(3000) >= 1500, result.labels) > 0.99


def test_thin_clusters_that_cross_are_told_apart():
    random = np.random.default_rng(0)
    thin = random.standard_normal((1000, 2)) * [3, 0.25]
    values = np.vstack([thin[:500] @ [[0.8, 0.6], [-0.6, 0.8]], thin[500:] @ [[0.8, -0.6], [0.6, 0.8]] + [1, 0]])
    assert adjusted_rand_score(np.arange(1000) >= 500, umbel.cluster(values).labels) > 0.7


@pytest.mark.parametrize("wild", [60.0, -999.0, 1e9])
def test_outliers_are_flagged_and_form_no_cluster(blobs, wild):
    frame, truth = blobs
    frame.loc[:1, "a"] = wild
    result = umbel.cluster(frame)
    assert (result.labels[2:] == truth[2:]).all()
    assert list(result.note[:3]) == ["unlike any cluster", "unlike any cluster", ""]


def test_a_repeated_placeholder_is_a_blank_and_no_cluster(blobs):
    frame, truth = blobs
    frame.loc[::10, "a"] = -999
    result = umbel.cluster(frame)
    assert (result.labels == truth).all()
    assert result.note[0] == "a of -999 taken as blank"


def test_piles_on_one_value_are_not_clusters():
    random = np.random.default_rng(0)
    assert umbel.cluster(random.lognormal(size=(800, 4)) * (random.random((800, 4)) < 0.6)).k == 1
    assert umbel.cluster(random.poisson(1.5, (1000, 3))).k == 1


def test_no_component_collapses_onto_a_year_or_an_indicator(penguins):
    frame = penguins.assign(male=(penguins.sex == "male") * 1)
    model = umbel.cluster(frame, columns="bill_length_mm,flipper_length_mm,year,male").summary["model"]
    year = model["dimensions"].index("year")
    assert min(one["covariance"][year][year] for one in model["components"]) > 0.1


def test_a_large_table_is_searched_on_a_sample_and_fitted_on_every_row():
    random = np.random.default_rng(0)
    truth = random.random(30_000) < 0.3
    values = random.standard_normal((30_000, 2)) + 7 * truth[:, None]
    summary = umbel.cluster(values).summary
    assert summary["evidence"]["sampled"]
    means = [one["means"] for one in summary["model"]["components"]]
    np.testing.assert_allclose(means, [values[~truth].mean(axis=0), values[truth].mean(axis=0)], atol=0.003)


@pytest.mark.parametrize(
    ("family", "mclust"), [("full", -180.186), ("tied", -256.355), ("diag", -307.181), ("spherical", None)]
)
def test_the_plain_method_reaches_the_published_log_likelihood(family, mclust):
    iris = datasets.load_iris().data
    if mclust is None:  # Round components depend on the units, and the command standardises.
        iris = (iris - iris.mean(axis=0)) / iris.std(axis=0)
        mclust = 150 * umbel.GaussianMixture(3, covariance_type=family).fit(iris).score(iris)
    model = umbel.cluster(iris, method="gaussian", family=family, k=3, tol=1e-7).summary["model"]
    assert mclust - 0.05 <= model["log_likelihood"] < mclust + 1


def test_the_iteration_limit_and_the_stopping_rules_are_obeyed(blobs):
    def iterations(**options):
        return umbel.cluster(blobs[0], k=5, method="gaussian", **options).summary["model"]["iterations"]

    assert iterations(tol=0, max_iter=7) == 7
    assert iterations(tol=1e-7, stop="absolute", max_iter=999) < iterations(tol=1e-7, stop="percent", max_iter=999)


def test_icl_prefers_fewer_components_where_they_overlap():
    random = np.random.default_rng(0)
    values = random.standard_normal((3000, 1)) + 2.5 * (np.arange(3000) % 2)[:, None]
    assert [umbel.cluster(values, method="gaussian", criterion=one).k for one in ("bic", "icl")] == [2, 1]


@pytest.mark.parametrize("seed", range(4))
def test_scores_piled_at_their_cap_are_one_group(seed):
    scores = np.random.default_rng(seed).multivariate_normal([90, 90], [[100, 60], [60, 100]], 1000)
    assert umbel.cluster(scores.clip(0, 100).round(1)).k == 1


def test_a_pile_far_from_the_rest_is_a_cluster():
    random = np.random.default_rng(0)
    buyer = random.random(600) < 0.7
    result = umbel.cluster({"spend": buyer * random.normal(500, 80, 600), "age": random.normal(45, 10, 600)})
    assert adjusted_rand_score(buyer, result.labels) == 1
    assert "--missing 0" in " ".join(result.notes)


def test_minus_one_among_amounts_is_a_blank(blobs):
    frame, truth = blobs
    frame += 20
    frame.loc[::10, "b"] = -1
    np.testing.assert_array_equal(umbel.cluster(frame).labels, truth)


@pytest.mark.parametrize("whole", [False, True])
def test_uneven_weights_invent_no_clusters(blobs, whole):
    random = np.random.default_rng(0)
    weights = random.lognormal(8, 1.5, 600).round(0 if whole else 3)
    assert umbel.cluster(blobs[0].assign(w=weights), weight="w").k == 3
    assert umbel.cluster(pd.DataFrame(random.standard_normal((600, 3))).assign(w=weights), weight="w").k == 1
