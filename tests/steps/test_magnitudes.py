import numpy as np
import pandas as pd
import pytest

import umbel

UNITS = [1e-300, 1e300]
METHODS = ["gaussian", "ward", "single", "kmeans", "kmeans-tree", "kmedoids", "dbscan", "optics", "hdbscan"]
METHODS += ["genie", "leiden"]
METHODS += ["spectral", "denclue", "ocluster"]
TRUTH = np.repeat([0, 1, 2], [50, 40, 30])


@pytest.fixture
def frame():
    values = np.array([[0, 0, 1], [8, 8, 3], [0, 8, 9]])[TRUTH] + np.random.default_rng(0).normal(size=(120, 3))
    values[:, 2], values[5, 1] = np.exp(values[:, 2] / 2), np.nan
    return pd.DataFrame(values, columns=list("abc"))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "options",
    [{}, *({"method": name} for name in METHODS), *({"method": "ward", "scale": one} for one in ("log", "none"))],
    ids=str,
)
def test_clusters_are_the_same_at_any_magnitude(frame, options, tmp_path):
    wanted = umbel.cluster(frame, **options)
    for unit in UNITS:
        assert (umbel.cluster(frame * unit, out=tmp_path, **options).labels == wanted.labels).all()
        assert (umbel.assign(tmp_path, frame * unit).labels == wanted.assign(frame).labels).all()


@pytest.mark.parametrize("unit", UNITS)
def test_a_profile_is_the_same_at_any_magnitude(frame, unit):
    summary = umbel.profile(frame * unit).summary
    assert [one["deviation"] / unit for one in summary["columns"]] == pytest.approx(frame.std().tolist())
    assert abs(summary["correlations"][0]["pearson"]) == pytest.approx(np.triu(frame.corr().abs(), 1).max())


@pytest.mark.parametrize("unit", UNITS)
def test_other_steps_are_the_same_at_any_magnitude(frame, unit):
    def results(table):
        classes = table.assign(kind=np.array(list("pqr"))[TRUTH])
        return [
            umbel.views([table[["a"]], table[["b", "c"]]]).labels.tolist(),
            umbel.classify(classes, target="kind", method="bayes").assign(classes).labels.tolist(),
            umbel.outliers(table).to_pandas().iloc[:, 3].round(5).tolist(),
            umbel.scale(table).to_pandas().c.round(9).tolist(),
        ]

    assert results(frame * unit) == results(frame)


@pytest.mark.parametrize("method", ["ward", "dbscan"])
def test_an_enormous_new_value_is_noted(frame, method):
    assert umbel.cluster(frame, method=method).assign(frame[:1] * 1e300).note[0] in ("noise", "unlike any cluster")
