import numpy as np
import pandas as pd
import pytest
from scipy import stats

import umbel

RUN = {"method": "gaussian", "k": 3, "family": "full", "start": "random", "starts": 1}


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    centres = np.array([[0, 0], [3, 20], [1, 45]])[random.integers(3, size=300)]
    return pd.DataFrame(centres + random.normal(size=(300, 2)) * [1, 9], columns=["a", "b"])


def parts(result):
    components = result.summary["model"]["components"]
    return [np.array([own[name] for own in components]) for name in ("weight", "means", "covariance")]


def densities(rows, weights, means, covariances):
    each = zip(weights, means, covariances, strict=True)
    return np.column_stack(
        [weight * stats.multivariate_normal(mean, spread).pdf(rows) for weight, mean, spread in each]
    )


def test_one_more_iteration_is_one_step_of_em(rows):
    before, after = (umbel.cluster(rows, max_iter=count, tol=0, **RUN) for count in (2, 3))
    shares = densities(rows, *parts(before))
    assert before.summary["model"]["log_likelihood"] == pytest.approx(np.log(shares.sum(axis=1)).sum())
    shares /= shares.sum(axis=1, keepdims=True)
    means = shares.T @ rows.to_numpy() / shares.sum(axis=0)[:, None]
    np.testing.assert_allclose(np.sort(parts(after)[1], axis=0), np.sort(means, axis=0), rtol=1e-6)


def test_a_short_run_is_the_start_of_a_long_one(rows):
    short, long = (umbel.cluster(rows, max_iter=count, tol=1e-9, **RUN) for count in (1, 5000))
    first, whole = (result.summary["model"] for result in (short, long))
    assert (first["iterations"], first["converged"], whole["converged"]) == (1, False, True)
    assert first["trace"] == pytest.approx(whole["trace"][:2])
    assert len(whole["trace"]) == whole["iterations"] + 1
    assert (np.diff(whole["trace"]) > -1e-9).all()
    assert whole["log_likelihood"] == whole["trace"][-1] > first["log_likelihood"] + 1
    assert 'id="trace"' in long.report()


def test_the_tolerance_stops_the_run(rows):
    gains = np.diff(umbel.cluster(rows, tol=1e-3, **RUN).summary["model"]["trace"][:-1]) / len(rows)
    assert gains[-1] < 1e-3 <= gains[:-1].min()


def test_the_limit_holds_while_k_and_the_family_are_chosen(rows):
    model = umbel.cluster(rows, method="gaussian", max_iter=2).summary["model"]
    assert (model["iterations"], len(model["trace"]), model["is_traced_whole"]) == (2, 3, True)


@pytest.mark.parametrize("compute", ["auto", "local", "sql"])
def test_bindings_are_written_to_the_rows(rows, compute, tmp_path):
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    result = umbel.cluster(path, **RUN, bindings=True, probabilities=True, compute=compute, out=tmp_path / "out")
    _, means, covariances = parts(result)
    offsets = rows.to_numpy()[:, None] - means
    tails = stats.chi2.sf(np.einsum("rki,kij,rkj->rk", offsets, np.linalg.inv(covariances), offsets), 2)
    expected = np.where(tails < 0.001, 0, tails)
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "out" / "clusters.csv").filter(like="binding_"), expected, atol=1e-4
    )
    np.testing.assert_allclose(result.bindings, expected, atol=1e-4)
    again = umbel.assign(tmp_path / "out", rows, bindings=True).to_pandas()
    np.testing.assert_allclose(again.filter(like="binding_"), expected, atol=1e-4)
    assert "binding_1" not in result.assign(rows).to_pandas()


def test_only_a_mixture_has_bindings(rows):
    with pytest.raises(umbel.UmbelError, match="mixture"):
        umbel.cluster(rows, method="ward", bindings=True)
    with pytest.raises(umbel.UmbelError, match="mixture"):
        umbel.cluster(rows, method="kmeans", k=2).assign(rows, bindings=True)
