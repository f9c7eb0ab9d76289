"""`cluster`, `assign` and `profile` on rows that stay where they are."""

import json
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import umbel
from tests.servers.problems import embeddings
from umbel import UmbelError
from umbel.cli.main import run
from umbel.lazy import embedded, on_disk, placement
from umbel.lazy.servers import postgresql
from umbel.steps.mixture.in_place import sampling

SIZES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
WAYS = [("duckdb", "sql"), ("duckdb", "local"), ("postgresql", "auto"), ("postgresql", "local"), ("spark", "auto")]


def groups(count, seed=0):
    random = np.random.default_rng(seed)
    truth = random.choice(3, count, p=[0.5, 0.3, 0.2])
    values = np.array([[0, 0, 0], [7, 7, 0], [0, 7, 7]])[truth] + random.standard_normal((count, 3))
    frame = pd.DataFrame(values + np.array([0, 1e9, 0]), columns=["a", "b c", "D"])
    frame["a"] = frame.a.mask(random.random(count) < 0.03)
    return frame.assign(
        shop=np.array(["north", "south", "it's"])[np.where(random.random(count) < 0.8, truth, 0)]
    ), truth


@pytest.mark.parametrize(("engine", "compute"), WAYS)
def test_the_figures_are_those_of_every_row(placed, monkeypatch, engine, compute):
    monkeypatch.setattr(sampling, "ROWS_FETCHED", 500)
    frame, truth = groups(3000)
    result = umbel.cluster(placed(engine, frame, numbered=True), compute=compute)
    labels, summary = result.labels, result.summary
    assert adjusted_rand_score(truth, labels) > 0.98
    assert (summary["rows"], summary["columns"]["key"]) == (3000, "ignored")
    assert "a sample of 50" in summary["notes"][0] or "a sample of 49" in summary["notes"][0]
    assert (result.assign(frame).labels == labels).all()
    for cluster in summary["clusters"]:
        is_own = labels == cluster["cluster"]
        matched = umbel.filter(frame.assign(own=is_own), where=cluster["rule"]).to_pandas().own
        assert cluster["size"] == is_own.sum()
        assert (cluster["precision"], cluster["recall"]) == pytest.approx(
            (matched.mean(), matched.sum() / is_own.sum()), abs=1e-3
        )


def test_weights_count_as_copies(placed):
    frame = groups(600)[0].assign(w=np.random.default_rng(0).integers(0, 4, 600))
    options = {"k": 3, "method": "gaussian", "family": "full", "columns": ["a", "b c", "D"], "tol": 1e-9}
    weighted = umbel.cluster(placed("postgresql", frame), weight="w", **options)
    copied = umbel.cluster(frame.loc[frame.index.repeat(frame.w)], **options)
    np.testing.assert_allclose(weighted.assign(frame).probability, copied.assign(frame).probability, atol=0.01)


@pytest.fixture
def transferred(monkeypatch):
    """How many rows each answer from PostgreSQL had."""
    counts = []
    for cursor in (postgresql.psycopg.Cursor, postgresql.psycopg.ServerCursor):
        for name in ("fetchall", "fetchmany"):
            original = getattr(cursor, name)

            def counting(self, *size, fetch=original):
                counts.append(len(rows := fetch(self, *size)))
                return rows

            monkeypatch.setattr(cursor, name, counting)
    return counts


def test_no_fetch_moves_only_aggregates(postgres, transferred, tmp_path):
    frame, truth = groups(30_000)
    frame["name"] = [f"secret{place}" for place in range(len(frame))]
    postgres.put("private", frame)
    result = umbel.cluster(postgres.url("reader"), table="private", no_fetch=True, out=tmp_path)
    del transferred[0]  # The names of the tables.
    assert max(transferred) <= 64
    assert sum(transferred) < 500
    assert sorted(file.name for file in tmp_path.iterdir()) == [".umbel.json", "model.json", "report.html"]
    assert not any("secret" in file.read_text("utf-8") for file in tmp_path.iterdir())
    assert adjusted_rand_score(truth, result.assign(frame).labels) > 0.98
    transferred.clear()
    umbel.cluster(postgres.url("reader"), table="private")
    assert 9000 < sum(transferred) < 11_000


def test_no_fetch_finds_the_penguins(placed, penguins):
    result = umbel.cluster(placed("postgresql", penguins), ignore="species", no_fetch=True)
    assert adjusted_rand_score(penguins.species, result.labels) > 0.9


@pytest.mark.parametrize("draw", ["normal", "uniform", "lognormal"])
def test_no_fetch_invents_no_clusters(placed, draw):
    frame = pd.DataFrame(getattr(np.random.default_rng(0), draw)(size=(3000, 3)), columns=list("abc"))
    assert umbel.cluster(placed("postgresql", frame), no_fetch=True).k == 1


def test_many_patterns_of_blanks_take_a_diagonal_family(placed):
    random = np.random.default_rng(0)
    values = random.normal(size=(1500, 1)) + random.normal(size=(1500, 8)) * 0.5 + random.choice([0, 9], (1500, 1))
    table = placed("postgresql", pd.DataFrame(values).add_prefix("x").mask(random.random(values.shape) < 0.25))
    result = umbel.cluster(table, k=2, method="gaussian", columns=table.columns)
    assert any("independent columns" in note for note in result.summary["notes"])
    with pytest.raises(UmbelError, match="--compute local"):
        umbel.cluster(table, k=2, method="gaussian", columns=table.columns, family="full")


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["parquet", "duckdb", "csv"])
def test_a_large_file_is_streamed(tmp_path, monkeypatch, capsys, ending):
    frame, truth = groups(4000)
    with duckdb.connect(tmp_path / "rows.duckdb") as connection:
        connection.from_df(frame).create("t")
    frame.to_parquet(tmp_path / "rows.parquet")
    frame.to_csv(tmp_path / "rows.csv", index=False, sep=";", decimal=",")
    for module, name in (
        (on_disk, "CELLS_IN_MEMORY"),
        (on_disk, "TEXT_BYTES_IN_MEMORY"),
        (placement, "CELLS_IN_MEMORY"),
    ):
        monkeypatch.setattr(module, name, 0)
    monkeypatch.setattr(embedded, "_ROWS_IN_A_BATCH", 500)
    monkeypatch.chdir(tmp_path)
    assert run(["cluster", f"rows.{ending}", "--json"]) == 0
    assert "a batch at a time" in json.loads(capsys.readouterr().out)["notes"][0]
    written = pd.read_csv("rows-umbel/clusters.csv")
    own = pd.read_csv("rows-umbel/clusters.csv", decimal="," if ending == "csv" else ".")
    pd.testing.assert_frame_equal(own[frame.columns], frame)
    assert adjusted_rand_score(truth, written.cluster) > 0.98
    assert run(["assign", "rows-umbel", f"rows.{ending}", "--out", "again.csv"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), written)


def test_labels_go_into_an_embedded_database(tmp_path, penguins, penguin_clusters):
    with closing(sqlite3.connect(path := tmp_path / "birds.db")) as connection:
        penguins.assign(ring=penguins.index + 7).to_sql("birds", connection, index=False)
    options = {"table": "birds", "ignore": "species", "id": "ring", "into": "labels"}
    umbel.cluster(path, **options)
    with pytest.raises(UmbelError, match="--replace"):
        umbel.cluster(path, **options, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    labels = umbel.read(path, table="labels").to_pandas()
    assert labels.columns.tolist() == ["ring", "cluster", "cluster_name", "probability", "note"]
    assert labels.cluster.fillna(0).tolist() == penguin_clusters.labels.tolist()


@pytest.mark.parametrize("engine", ["postgresql", "spark"])
def test_a_profile_is_of_every_row(placed, monkeypatch, engine):
    monkeypatch.setattr("umbel.steps.profile.in_place._ROWS", 200)
    frame = groups(1500)[0].round(0)
    found, expected = umbel.profile(placed(engine, frame)).summary, umbel.profile(frame).summary
    assert (found["rows"], found["duplicate_rows"]) == (expected["rows"], expected["duplicate_rows"])
    for one, other in zip(found["columns"], expected["columns"], strict=True):
        for name in ("name", "blanks", "distinct"):
            assert one[name] == other[name]


def test_a_hierarchy_says_that_it_fetches(placed, penguins, capsys, postgres, tmp_path):
    postgres.put("birds", penguins)
    words = ["cluster", postgres.url(), "--table", "birds", "--method", "ward", "--out", str(tmp_path)]
    assert run(words) == 0
    assert "Fetching 344 rows" in capsys.readouterr().err


def test_rows_that_will_not_fit_are_refused(postgres):
    with pytest.raises(UmbelError, match="will not fit in memory"):
        columns = ", ".join(f"n AS c{place}" for place in range(100))
        umbel.cluster(postgres.url(), query=f"SELECT {columns} FROM generate_series(1, 600000) n", method="ward")


@pytest.mark.parametrize(("engine", "compute"), WAYS)
def test_a_cluster_too_small_for_the_sample_is_found(placed, monkeypatch, engine, compute):
    monkeypatch.setattr(sampling, "ROWS_FETCHED", 400)
    truth = np.append(np.full(20, 2), np.arange(29_980) % 2)
    values = np.random.default_rng(0).normal(size=(30_000, 2)) + np.array([[0, 0], [9, 9], [-9, 25]])[truth]
    result = umbel.cluster(placed(engine, pd.DataFrame(values, columns=["a", "b"]), numbered=True), compute=compute)
    assert adjusted_rand_score(truth, result.labels) > 0.999
    assert (result.labels[:20] == 3).all()
    assert result.summary["clusters"][2]["recall"] > 0.9 < result.summary["clusters"][2]["precision"]
    assert [level["k"] for level in result.summary["levels"] if level["recommended"]] == [3]
    assert (result.at(3).labels == result.labels).all()


@pytest.mark.slow
@pytest.mark.parametrize(("engine", "compute"), WAYS)
def test_a_column_of_lists_is_clustered_where_it_lies(placed, engine, compute):
    frame, truth = embeddings(300)
    result = umbel.cluster(placed(engine, frame, numbered=True), compute=compute)
    assert adjusted_rand_score(truth, result.labels) > 0.98
    assert all(cluster["rule"].startswith("desk == ") for cluster in result.summary["clusters"])


@pytest.mark.parametrize("engine", ["postgresql", "spark"])
def test_profiles_drift_and_refits_stay_on_the_server(placed, postgres, engine):
    frame, new = groups(1500)[0], groups(1500, 1)[0]
    result = umbel.cluster(placed(engine, frame, numbered=True), names={1: "it's big"}, probabilities=True)
    np.testing.assert_allclose(result.profiles().loc["a"][:3], frame.a.groupby(result.labels).mean())
    np.testing.assert_allclose(result.probabilities, result.assign(frame).probabilities, atol=2e-4)
    for rows in (new, new.assign(D=2 * new.D)):
        into = {"into": "drifted", "replace": True} if engine == "postgresql" else {}
        source = {"table": postgres.put("to_score", rows.assign(key=range(1500)), "key")} if into else {}
        there = result.assign(postgres.url("owner") if into else placed(engine, rows), **source, **into).summary[
            "drift"
        ]
        here = result.assign(rows).summary["drift"]
        assert there["changed"] is here["changed"] is (rows is not new)
        assert [(own["column"], own["gap"]) for own in there["columns"]] == [
            (own["column"], own["gap"]) for own in here["columns"]
        ]
    refit = umbel.cluster(placed(engine, new, numbered=True), like=result)
    assert refit.names == result.names
    assert (refit.labels == result.assign(new).labels).mean() > 0.99


@pytest.mark.parametrize("engine", ["postgresql", "spark"])
def test_recency_on_a_server(placed, engine):
    frame = pd.DataFrame({"who": [1, 1, 2, 3], "day": [991231, 105, 991201, 301], "amount": [1.0, 2, 4, 8]})
    found = umbel.rfm(placed(engine, frame), by="who", date="day").to_pandas().sort_values("who")
    assert found.values.tolist() == [[1, 56, 2, 3], [2, 91, 1, 4], [3, 0, 1, 8]]
