"""Log-likelihoods and parameter counts measured with R's mclust 6.0, whose fits are local optima."""

import math

import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine

from benchmarks.real import DATA
from umbel import GaussianMixture

SLACK = 0.05
# With three components at a tolerance of 1e-10: iris's log-likelihood and parameters, and faithful's log-likelihood.
CONVERGED = {
    "EII": (-401.8022, 15, -1663.5396),
    "VII": (-384.3141, 17, -1637.4344),
    "EEI": (-361.4255, 18, -1133.4554),
    "VEI": (-339.4687, 20, -1132.6668),
    "EVI": (-338.7888, 24, -1132.4224),
    "VVI": (-307.1776, 26, -1131.8185),
    "EEE": (-256.3540, 24, -1126.3159),
    "VEE": (-237.5602, 26, -1124.5282),
    "EVE": (-258.1055, 30, -1124.8319),
    "VVE": (-238.0596, 32, -1122.7968),
    "EEV": (-231.1758, 36, -1126.1633),
    "VEV": (-186.0733, 38, -1122.5494),
    "EVV": (-222.7838, 42, -1125.6609),
    "VVV": (-180.1855, 44, -1127.0717),
}


def table(name):
    if name != "faithful":
        return {"iris": load_iris, "wine": load_wine}[name]().data
    if not DATA.is_dir():
        pytest.skip("The folder of real data is absent.")
    return pd.read_csv(DATA / "faithful" / "faithful.csv")[["eruptions", "waiting"]].to_numpy()


def log_likelihood_and_parameters(values, k, family, **options):
    model = GaussianMixture(k, covariance_type=family, **options).fit(values)
    log_likelihood = model.score(values) * len(values)
    return log_likelihood, (model.bic(values) + 2 * log_likelihood) / math.log(len(values))


@pytest.mark.parametrize("family", CONVERGED)
def test_every_family_on_iris(family):
    log_likelihood, parameters = log_likelihood_and_parameters(table("iris"), 3, family)
    assert log_likelihood >= CONVERGED[family][0] - SLACK
    assert parameters == pytest.approx(CONVERGED[family][1])


@pytest.mark.parametrize("family", CONVERGED)
def test_every_family_on_faithful(family):
    assert log_likelihood_and_parameters(table("faithful"), 3, family)[0] >= CONVERGED[family][2] - SLACK


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "k", "family", "target", "count"),
    [
        ("faithful", 3, "tied", -1126.326, 11),
        ("faithful", 2, "full", -1130.264, 11),
        ("iris", 2, "VEV", -215.726, 26),
        ("iris", 1, "full", -379.915, 14),
        ("iris", 3, "full", -180.186, 44),
        ("iris", 3, "tied", -256.355, 24),
        ("iris", 3, "diag", -307.181, 26),
        ("iris", 3, "spherical", -384.317, 17),
        ("wine", 3, "VVE", -3015.333, 158),
    ],
)
def test_mclusts_default_fits_are_reached(name, k, family, target, count, seed):
    log_likelihood, parameters = log_likelihood_and_parameters(table(name), k, family, random_state=seed)
    assert log_likelihood >= target - SLACK
    assert parameters == pytest.approx(count)
