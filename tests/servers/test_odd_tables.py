"""Tables as servers really hold them."""

from decimal import Decimal

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.parquet
import pytest

import umbel
from umbel import UmbelError
from umbel.core.secrets import without_passwords


@pytest.fixture
def rows(postgres, blobs):
    places = np.array(["", "north  ", "SOUTH", "east", "south "])[blobs[1] + np.arange(600) % 2 * 2 * (blobs[1] == 2)]
    postgres.put("points", blobs[0].assign(id=range(600), place=places), key="id")
    return postgres.url()


def _labels(postgres, select):
    return [label or 0 for (label,) in postgres.run(f"SELECT cluster FROM ({select}) AS rows ORDER BY id")]


def test_every_way_to_assign_agrees(postgres, rows):
    kept = umbel.filter(umbel.read(rows, table="points"), where="place <> 'EAST' and a < 8.5")
    model = umbel.cluster(kept, k=2, columns=["c", "place"], family="diag")
    expected = model.assign(rows, table="points").labels
    assert 100 < (expected == 0).sum() < 300
    assert not any(model.note)
    assigned = model.assign(rows, table="points", into="placed", replace=True)
    assert _labels(postgres, "TABLE placed") == assigned.labels.tolist() == expected.tolist()
    assert _labels(postgres, umbel.assign(model, sql="postgresql")) == expected[expected > 0].tolist()


def test_the_select_takes_zones_money_and_intervals(postgres, rows):
    postgres.run(
        """CREATE OR REPLACE VIEW typed AS SELECT id, a::numeric::money AS paid, c * interval '1 day' AS waited,
        timestamptz '2024-05-01 06:00+00' + b * interval '1 hour' AS seen FROM points"""
    )
    hours = umbel.derive(umbel.read(rows, table="typed"), columns={"h": "hour(seen)"})
    model = umbel.cluster(hours, k=3, columns=["h", "paid", "waited"], family="diag", method="gaussian")
    by_id = model.assign(rows, query="SELECT * FROM typed").to_pandas().sort_values("id")
    assert _labels(postgres, umbel.assign(model, sql="postgresql")) == by_id.cluster.tolist()


@pytest.mark.parametrize("first", [10**17, 10**19])
@pytest.mark.parametrize("engine", ["parquet", "postgresql", "spark"])
def test_long_decimal_keys_stay_exact(request, tmp_path, engine, first):
    table = pa.table({"account": pa.array([Decimal(first + one) for one in range(9)], pa.decimal128(20, 0))})
    if engine == "postgresql":
        url, query = (
            request.getfixturevalue("postgres").url(),
            f"SELECT {first}::numeric + generate_series(0, 8) account",
        )
        source = umbel.read(url, query=query)
    elif engine == "spark":
        source = request.getfixturevalue("spark").createDataFrame(table)
    else:
        pyarrow.parquet.write_table(table, source := tmp_path / "keys.parquet")
    assert sorted(map(int, umbel.deduplicate(source).to_pandas().account)) == list(range(first, first + 9))


def test_bytes_on_spark(spark):
    assert umbel.read(spark.sql("SELECT X'FF00' AS hash")).to_pandas().hash.tolist() == [b"\xff\x00"]


def test_no_fetch_knows_a_code_for_a_blank(placed, blobs):
    frame = blobs[0].assign(a=blobs[0].a.mask(np.arange(600) % 20 == 0, -999))
    result = umbel.cluster(placed("postgresql", frame), no_fetch=True, family=["diag", "full"])
    assert (result.k, {one.name: one.placeholders for one in result.model.inputs}["a"]) == (3, (-999,))


def test_doubtful_targets_are_refused(postgres, rows):
    postgres.run('CREATE SCHEMA IF NOT EXISTS "Sales"')
    postgres.run("DROP TABLE IF EXISTS whole; CREATE TABLE whole (LIKE points) PARTITION BY RANGE (id)")
    postgres.run("CREATE TABLE piece PARTITION OF whole DEFAULT; INSERT INTO whole TABLE points")
    refusals = {"no schema": {"into": "nosuch.t"}, "no key": {"id": "place"}, "the input": {"into": "whole"}}
    for cause, options in refusals.items():
        with pytest.raises(UmbelError, match=cause):
            umbel.cluster(rows, **{"table": "piece", "id": "id", "into": "t", "replace": True} | options)
    for name in ("sales.Copy", '"Sales"."Copy"'):
        umbel.write(umbel.read(rows, query="TABLE points; -- all"), out=rows, into=name, replace=True)
        assert len(umbel.read(rows, table=name)) == postgres.run('SELECT COUNT(*) FROM "Sales"."Copy"')[0][0] == 600


@pytest.mark.parametrize(
    "text",
    [
        "jdbc:postgresql:/127.0.0.1:5/db?user=me&password=hunter2",
        "host=127.0.0.1 user=me password=hunter2 dbname=db",
        "host=127.0.0.1 password='a hunter2'",
        "postgresql://me@127.0.0.1/db?password=a;'@hunter2&sslmode=require",
        "postgresql://me@corp:hunter2@127.0.0.1/db",
        "https://me:hunter2@127.0.0.1/feed",
    ],
)
def test_passwords_in_other_forms(text):
    assert "hunter2" not in without_passwords(f"Cannot read {text}.")
    assert "127.0.0.1" in without_passwords(text)


def test_an_at_sign_in_a_password_names_no_host(postgres, monkeypatch):
    given = {}

    def connect(**settings):
        given.update(settings)
        raise psycopg.OperationalError

    monkeypatch.setattr(psycopg, "connect", connect)
    with pytest.raises(UmbelError):
        umbel.read(f"postgresql://me@corp@127.0.0.1:{postgres.port}/db?password=a@b")
    assert (given["host"], given["user"], given["password"]) == ("127.0.0.1", "me@corp", "a@b")
