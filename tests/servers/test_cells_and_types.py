"""Cells leave a server as they came, and a table is made only where it can be."""

import csv
import time
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import umbel
from umbel import UmbelError
from umbel.core import sessions

ROWS = r"""CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE zoo AS SELECT i AS id, (i % 2 * 9 + SIN(i))::FLOAT8 AS x,
    GEN_RANDOM_UUID() AS key, '{"a": [1]}'::JSONB AS doc,
    ARRAY[i, NULL] AS list, '\xff00'::BYTEA AS bytes, 123456789012345678.10::NUMERIC(20, 2) + i / 100.0 AS loose,
    (123456789012345678.10 + i / 100.0)::NUMERIC(20, 2) AS money, (i + 0.1)::NUMERIC(6, 2) AS price,
    (ARRAY['9999-12-31 23:59:59-05', '2024-01-01 00:00+01', NULL])[i % 3 + 1]::TIMESTAMPTZ AS "Zoned at",
    (ARRAY['infinity', '2024-01-31', '0044-03-15 BC'])[i % 3 + 1]::DATE AS day, '2024-01-01'::TIMESTAMP AS midnight,
    '1 month'::INTERVAL AS span, (ARRAY['SMITH', 'Smith', 'Smith', '', NULL])[i % 5 + 1]::VARCHAR(5) AS "it's",
    'glad'::mood AS mood, (ARRAY['NaN', NULL, '39.1'])[i % 3 + 1]::REAL AS small, NULLIF(i % 4, 0)::SMALLINT AS count,
    'a'::CHAR(3) AS padded, '10.0.0.1'::INET AS host, '(1,2)'::POINT AS place, i % 2 = 0 AS flag
FROM GENERATE_SERIES(0, 59) AS i;
ALTER TABLE zoo ADD PRIMARY KEY (id); CREATE VIEW zoo_view AS SELECT id, x FROM zoo"""
TYPES = (
    "SELECT attname, FORMAT_TYPE(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = %s::REGCLASS AND attnum > 0"
)


@pytest.fixture(scope="module")
def zoo(postgres):
    postgres.run(ROWS)
    return lambda role="analyst": umbel.read(postgres.url(role), table="zoo")


def half(source, part):
    return umbel.filter(source, where=f"id % 2 = {part}")


STEPS = {
    "read": lambda source: source,
    "filter": lambda source: umbel.scale(half(source, 0), columns="x"),
    "deduplicate": lambda source: umbel.deduplicate(umbel.union([half(source, 0), source, source])),
    "join": lambda source: umbel.join(umbel.select(half(source, 0), columns="id"), source, on="id"),
    "sample": lambda source: umbel.sample(source, rows=30, replace=True),
    "cluster": lambda source: umbel.cluster(source, columns="x", k=2),
    "tree": lambda source: umbel.cluster(source, columns="x", k=2, method="ward"),
}


@pytest.mark.parametrize("role", ["analyst", "reader"])
@pytest.mark.parametrize("step", STEPS)
def test_within_postgresql(postgres, zoo, step, role):
    """Under another role's address the rows pass through this machine."""
    umbel.write(STEPS[step](zoo(role)), out=postgres.url(), into="zoo_copy", replace=True)
    before, after = (dict(postgres.run(TYPES, [name])) for name in ("zoo", "zoo_copy"))
    del before["x"]
    assert {name: after[name] for name in before} == before
    for name in before:
        differs = f'zoo."{name}"::TEXT IS DISTINCT FROM zoo_copy."{name}"::TEXT'
        counts = postgres.run(
            f"SELECT COUNT(*) FILTER (WHERE {differs}), COUNT(*) > 9 FROM zoo_copy JOIN zoo USING (id)"
        )
        assert counts == [(0, True)], name


def test_keys_and_filled_columns_keep_their_types(postgres, zoo):
    filled = umbel.impute(zoo(), columns="count,Zoned at,it's", method="mode")
    sums = umbel.aggregate(filled, by="key,mood,money,count", columns={"list": "first", "Zoned at": "last"})
    umbel.write(sums, out=postgres.url(), into="zoo_sums")
    assert list(dict(postgres.run(TYPES, ["zoo_sums"])).values()) == [
        *("uuid", "mood", "numeric(20,2)", "smallint"),
        *("bigint", "integer[]", "timestamp without time zone"),
    ]
    assert (
        len(umbel.deduplicate(zoo(), columns="money")) == len(umbel.aggregate(zoo(), by="loose", columns="x=sum")) == 60
    )
    umbel.write(umbel.impute(zoo(), columns="count", method="mean"), out=postgres.url(), into="zoo_means")
    umbel.cluster(zoo(), columns="x", k=2, id="key", method="ward", into="zoo_labels")
    assert dict(postgres.run(TYPES, ["zoo_labels"]))["key"] == "uuid"


def test_odd_values_reach_files(postgres, zoo, tmp_path):
    result = umbel.cluster(zoo(), columns="x", k=2)
    for file_format in ("csv", "xlsx", "parquet"):
        result.save(tmp_path / file_format, file_format)
    umbel.write(zoo(), out=tmp_path / "zoo.csv")
    result.assign(zoo()).save(tmp_path / "assigned.csv")
    for path in (tmp_path / "csv" / "clusters.csv", tmp_path / "zoo.csv"):
        first = next(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
        wanted = ["10000-01-01 04:59:59+00", "infinity", "1 mon", "0.10", "123456789012345678.10", "SMITH"]
        assert [first[name] for name in ("Zoned at", "day", "span", "price", "money", "it's")] == wanted
    names, cells, *_ = openpyxl.load_workbook(tmp_path / "xlsx" / "clusters.xlsx")["rows"].values
    assert [cells[names.index(name)] for name in ("day", "price", "money")] == ["infinity", 0.1, wanted[4]]
    first = pq.read_table(tmp_path / "parquet" / "clusters.parquet").to_pylist()[0]
    assert [first[name] for name in ("bytes", "price", "money", "flag")] == [b"\xff\x00", 0.1, Decimal(wanted[4]), True]


@pytest.mark.parametrize("role", ["analyst", "reader"])
@pytest.mark.parametrize("reading", [{"table": "zoo_view"}, {"query": "SELECT id, x FROM zoo"}])
def test_the_input_is_not_replaced_through_another_address(postgres, zoo, role, reading):
    with pytest.raises(UmbelError, match="would replace the input"):
        umbel.write(umbel.read(postgres.url(role), **reading), out=postgres.url(), into="zoo", replace=True)


def test_a_table_that_cannot_be_replaced_is_refused_before_the_fit(postgres, zoo, blobs, monkeypatch):
    monkeypatch.setattr("umbel.core.progress.stage", assert_reading)
    with pytest.raises(UmbelError, match="a view depends on it"):
        umbel.cluster(postgres.url(), table=postgres.put("others", blobs[0]), id="a", into="zoo", replace=True)


def assert_reading(stage):
    assert stage == "Reading"


def test_a_session_survives_the_servers_limit_on_idling(postgres, zoo):
    with sessions.shared():
        table = umbel.read(f"{postgres.url()}?options=-c%20idle_in_transaction_session_timeout%3D150", table="zoo")
        time.sleep(0.4)
        assert len(table) == 60


def test_one_allowed_connection_is_named_before_the_fit(postgres, zoo, monkeypatch):
    postgres.run("CREATE ROLE lonely LOGIN CONNECTION LIMIT 1 PASSWORD 'pw' IN ROLE analyst", role="owner")
    monkeypatch.setattr("umbel.core.progress.stage", assert_reading)
    with pytest.raises(UmbelError, match=r"second connection.*too many connections"):
        umbel.cluster(postgres.url("lonely", "pw"), table="zoo", columns="x", into="zoo_lonely")


def test_a_replica_is_named_as_the_reason(postgres, zoo):
    with postgres.replica() as replica:
        assert len(umbel.read(replica.url(), table="zoo")) == 60
        with pytest.raises(UmbelError, match="read-only replica"):
            umbel.cluster(replica.url(), table="zoo", columns="x", into="zoo_there")


@pytest.mark.parametrize("step", ["deduplicate", "join", "cluster"])
def test_from_spark(spark, tmp_path, step):
    rows = pa.table(
        {
            "id": pa.array(range(40), pa.int16()),
            "x": [number % 2 * 9 + number / 50 for number in range(40)],
            "money": [Decimal("123456789012345678.10"), Decimal("123456789012345678.11"), None, Decimal("0.10")] * 10,
            "small": pa.array([39.1, None] * 20, pa.float32()),
            "word": ["SMITH", "Smith", "Smith", "", None] * 8,
            "list": pa.array([[1, 2], []] * 20, pa.list_(pa.field("element", pa.int64()))),
            "bytes": [b"\xff", None] * 20,
            "zoned": pa.array(range(40), pa.timestamp("us", "UTC")),
            "day": pa.array(range(40), pa.date32()),
        }
    )
    result = STEPS[step](umbel.read(spark.createDataFrame(rows)))
    found = result.to_arrow()
    assert found.select(rows.column_names).equals(rows.take(found["id"]))
    if step == "cluster":
        assert result.assign(spark.createDataFrame(rows)).to_arrow().select(rows.column_names).equals(rows)
