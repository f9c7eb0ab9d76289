import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import umbel
from benchmarks import generated
from umbel.columns.encoding import Input
from umbel.methods.auto.model import Space
from umbel.methods.screening.scales import Scale
from umbel.steps.mixture.in_place.partition import rows_with_the_same_moments
from umbel.steps.mixture.in_place.sql_columns import SqlColumns


@pytest.mark.parametrize(("rows", "columns"), [(100, 2), (160, 2), (160, 3), (320, 1)])
def test_two_far_blobs_are_two(placed, rows, columns):
    truth = np.arange(rows) % 2
    frame = pd.DataFrame(np.random.default_rng(rows).normal(12 * truth[:, None], size=(rows, columns))).add_prefix("c")
    result = umbel.cluster(placed("postgresql", frame), no_fetch=True)
    assert adjusted_rand_score(truth, result.assign(frame).labels) == 1


@pytest.mark.parametrize("seed", range(3))
def test_thirty_penguins_need_k(placed, penguins, seed):
    frame = penguins.dropna().sample(30, random_state=seed, ignore_index=True)
    table = placed("postgresql", frame.iloc[:, 2:6])
    with pytest.raises(umbel.UmbelError, match=r"30 rows.*Give -k"):
        umbel.cluster(table, no_fetch=True)
    labels = umbel.cluster(table, no_fetch=True, k=2).assign(frame).labels
    assert not set(labels[frame.species == "Gentoo"]) & set(labels[frame.species != "Gentoo"])


def test_clusters_behind_one_strong_factor_are_found(placed):
    frame, truth = generated.correlated(np.random.default_rng(0))
    assert umbel.cluster(placed("postgresql", frame), no_fetch=True).k == len(set(truth))


@pytest.mark.parametrize("engine", ["duckdb", "postgresql", "spark"])
def test_the_stand_ins_have_the_servers_moments_and_none_of_its_rows(placed, engine):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(35, 2)), columns=["a", "b"]).assign(kind=random.choice(["p", "q"], 35))
    inputs = [Input("a", "number"), Input("b", "number"), Input("kind", "category", ("p", "q"))]
    cells = SqlColumns.of(placed(engine, frame).query, inputs)
    data = rows_with_the_same_moments(cells, cells.stats(["a", "b"]), Space((Scale(0, 1),) * 2), 0)
    real = frame[["a", "b"]].to_numpy()
    np.testing.assert_allclose(data.values.mean(axis=0), real.mean(axis=0), atol=1e-9)
    np.testing.assert_allclose(np.cov(data.values.T), np.cov(real.T), atol=1e-9)
    assert (data.codes[:, 0] == 1).sum() == (frame.kind == "q").sum()
    assert np.abs(data.values[:, None] - real).max(axis=2).min() > 1e-6
