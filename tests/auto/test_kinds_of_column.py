"""Columns that are not plain amounts, and splits that only restate one."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import umbel


def segments(random, rows=1200):
    truth = random.integers(3, size=rows)
    values = (
        random.normal(size=(rows, 8)) + 1.1 * np.array([[1, -1, 0], [0, 1, -1], [-1, 0, 1]]).repeat(3, 1)[truth, :8]
    )
    return pd.DataFrame(values).add_prefix("q"), truth


@pytest.mark.parametrize("lure", ["zeros", "cap", "sex"])
def test_one_column_s_own_split_is_not_the_answer(lure):
    frame, truth = segments(random := np.random.default_rng(0))
    is_marked, amounts = (
        random.random(len(frame)) < 0.35 + 0.1 * (truth == 0),
        np.exp(frame.q0 / 3 + random.normal(5, 0.3, len(frame))),
    )
    lures = {
        "zeros": amounts * ~is_marked,
        "cap": np.where(is_marked, 999.5, amounts),
        "sex": np.where(is_marked, "f", "m"),
    }
    result = umbel.cluster(frame.assign(lure=lures[lure]))
    assert adjusted_rand_score(is_marked, result.labels) < 0.1
    assert adjusted_rand_score(truth, result.labels) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "column"), [("bfi", "gender"), ("creditcard", "card"), ("carseats", "US"), ("tips", "time")]
)
def test_business_tables_are_not_one_column_restated(public_data, name, column):
    frame = pd.read_csv(public_data / "business" / f"{name}.csv.gz")
    assert adjusted_rand_score(frame[column], umbel.cluster(frame).labels) < 0.35


@pytest.mark.parametrize(
    ("name", "period", "first"), [("hour_of_day", 24, 0), ("month", 12, 1), ("wind_direction", 360, 0)]
)
def test_what_goes_round_is_not_cut_at_its_seam(name, period, first, tmp_path):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=800)
    frame = pd.DataFrame({name: random.normal(truth * period / 2, period / 14).round() % period + first})
    frame["spend"] = random.normal(50 + 10 * truth, 8)
    result = umbel.cluster(frame, out=tmp_path)
    assert adjusted_rand_score(truth, result.labels) > 0.97
    np.testing.assert_array_equal(umbel.assign(tmp_path, frame).labels, result.labels)
    for cluster in result.summary["clusters"]:
        assert (frame.eval(cluster["rule"]) == (result.labels == cluster["cluster"])).mean() > 0.97


@pytest.mark.parametrize(
    ("name", "kind"), [("region", "category"), ("REGIONS", "category"), ("number_of_regions", "measurement")]
)
def test_codes_are_categories(blobs, name, kind):
    roles = umbel.cluster(blobs[0].assign(**{name: np.arange(600) % 4 * 10 + 10})).summary["roles"]
    assert roles[-1]["kind"] == kind


def test_ordered_levels_keep_their_order():
    order = ["Very inaccurate", "Inaccurate", "Neutral", "Accurate", "Very accurate"]
    values, truth = segments(np.random.default_rng(0))
    frame = values.apply(
        lambda cells: pd.Categorical.from_codes((cells + 2).round().clip(0, 4).astype(int), order, True)
    )
    result = umbel.cluster(frame)
    assert adjusted_rand_score(truth, result.labels) > 0.7
    assert all(profile["levels"] == order for profile in result.summary["profiles"])
    for condition in (part for cluster in result.summary["clusters"] for part in cluster["rule"].split(" and ")):
        taken = np.unique(frame.query(condition)[condition.split()[0]].cat.codes)
        assert np.ptp(taken) + 1 == len(taken)


def embedded(random, rows=400):
    truth = random.integers(4, size=rows)
    vectors = np.random.default_rng(9).normal(size=(4, 64))[truth] + random.normal(size=(rows, 64))
    return vectors * random.lognormal(0, 1, (rows, 1)), truth


@pytest.mark.parametrize("form", ["lists", "text", "columns"])
def test_embeddings_are_clustered_by_angle_and_described_by_the_rest(form, tmp_path):
    def table(seed):
        vectors, truth = embedded(np.random.default_rng(seed))
        frame = pd.DataFrame({"desk": np.array(["news", "sport", "arts", "money"])[truth]})
        if form == "columns":
            return frame.join(pd.DataFrame(vectors).add_prefix("e")), truth
        return frame.assign(
            emb=list(vectors) if form == "lists" else [json.dumps(row) for row in vectors.tolist()]
        ), truth

    (frame, truth), (new, new_truth) = table(0), table(1)
    result = umbel.cluster(frame, out=tmp_path)
    assert adjusted_rand_score(truth, result.labels) > 0.98
    assert sorted(cluster["rule"] for cluster in result.summary["clusters"]) == [
        f"desk == '{desk}'" for desk in ("arts", "money", "news", "sport")
    ]
    assert adjusted_rand_score(new_truth, umbel.assign(tmp_path, new.drop(columns="desk")).labels) > 0.98


def test_a_list_of_another_length_is_named():
    vectors = embedded(np.random.default_rng(0))[0].tolist()
    vectors[300] = vectors[300][:5]
    with pytest.raises(umbel.UmbelError, match="lists of 64 numbers, but one has 5 items"):
        umbel.cluster(pd.DataFrame({"emb": vectors}))


@pytest.mark.parametrize("kind", ["moons", "hours", "embedding", "unsteady"])
def test_sql_fits_and_labels_them_as_memory_does(kind, tmp_path):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=800)
    frame = pd.DataFrame({"hour": random.normal(12 * truth, 2).round() % 24, "spend": random.normal(9 * truth, 8)})
    if kind != "hours":
        values = {"moons": make_moons(800, noise=0.05, random_state=0)[0], "embedding": embedded(random)[0]}
        frame = pd.DataFrame(values.get(kind, random.normal(size=(500, 3)))).add_prefix("e")
    frame.to_parquet(path := tmp_path / "rows.parquet")
    k = 4 if kind == "unsteady" else None
    in_memory, in_place = umbel.cluster(frame, k=k, out=tmp_path / "out"), umbel.cluster(path, k=k, compute="sql")
    assert adjusted_rand_score(in_memory.labels, in_place.labels) > (0.99 if k is None else 0.3)
    assert in_place.at(2).k == 2
    assert "partitions" in in_place.report()
    query = umbel.assign(tmp_path / "out", sql="duckdb", table="rows")
    scored = duckdb.connect().execute(f"CREATE TABLE rows AS FROM '{path}'").execute(str(query)).df()
    np.testing.assert_array_equal(scored.cluster, in_memory.labels)
    np.testing.assert_allclose(scored.probability, in_memory.probability, atol=2e-4)
