"""A cell that no step changed leaves as it came."""

import csv
import datetime
import sqlite3
import subprocess
import sys
from contextlib import closing
from decimal import Decimal

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import umbel
from umbel import UmbelError
from umbel.lazy import on_disk

KINDS_OF_CELL = {
    "price": ["250.10", "3.50", "7", "1e3", "0.000", "NA", "-0.0", ""],
    "phone": ["+441234567890", "+15551234567", "", "+33123456789"],
    "surname": ["Null", "SMITH", "Smith", "Smith", "N/A", "-", "de Vries ", "O'Neil", 'say "hi"', "two\nlines"],
    "born": ["25/12/55", "01/02/99", "30/11/72", "?"],
    "code": ["2310009E13", "2310009E14", "12", "5"],
    "long": ["9007199254740993", "5.0", "9007199254740992"],
    "zip": ["02134", "10001", "00501"],
    "money": ["$1,200.50", "$5", "($3.10)", "$0.10"],
    "share": ["12%", "7.50%", "100%"],
    "flag": ["TRUE", "false", "True", ""],
    "moment": ["2024-03-31T01:30:00+01:00", "2024-07-01T00:00:00+02:00"],
    "month": ["2024-01", "2023-12"],
}


def text_table(seed, size=40):
    random = np.random.default_rng(seed)
    names = random.permutation(list(KINDS_OF_CELL))[: random.integers(8, len(KINDS_OF_CELL) + 1)]
    columns = {"id": [str(number) for number in range(size)], "x": [f"{one:.3f}" for one in random.normal(size=size)]}
    return columns | {str(name): random.choice(KINDS_OF_CELL[name], size).tolist() for name in names}


def saved(path, columns, separator=","):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def cells_in(path, separator=","):
    with path.open(encoding="utf-8", newline="") as file:
        names, *rows = csv.reader(file, delimiter=separator)
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def written(table, tmp_path):
    umbel.write(table, out=tmp_path / "written.csv")
    return cells_in(tmp_path / "written.csv")


def half(source, part):
    return umbel.filter(source, where=f"id % 2 = {part}")


# Each leaves `id` and the other columns alone, whatever it does to `x` and to the rows.
STEPS = {
    "read": lambda source: source,
    "filter": lambda source: half(source, 0),
    "derive": lambda source: umbel.derive(source, columns={"y": "x * 2"}),
    "select": lambda source: umbel.select(umbel.select(source, rename={"x": "y"}), drop="y"),
    "deduplicate": lambda source: umbel.deduplicate(umbel.union([source, source])),
    "union": lambda source: umbel.union([half(source, 1), half(source, 0), half(source, 1)]),
    "join": lambda source: umbel.join(umbel.select(source, columns="id,x"), half(source, 0), on="id"),
    "sample": lambda source: umbel.sample(source, rows=30, replace=True),
    "split": lambda source: umbel.split(source).test,
    "folds": lambda source: umbel.folds(source, k=3),
    "scale": lambda source: umbel.scale(source, columns="x"),
    "clean": lambda source: umbel.clean(source, invalid_if={"x": "< 0"}, on_invalid={"x": "blank"}),
    "windows": lambda source: umbel.windows(source, columns="x", width=2),
    "cluster": lambda source: umbel.cluster(umbel.scale(source, columns="x"), columns="x", k=2, method="kmeans"),
}
ONE_OF_EACH_OPERATION = ["read", "deduplicate", "join", "sample", "windows", "cluster"]


def assert_same_cells(found, original, step):
    assert found["id"]
    for name in original.keys() - {"x"}:
        for cell, row in zip(found[name], map(int, found["id"]), strict=True):
            has_partner = step != "join" or name == "id" or row % 2 == 0
            assert not has_partner or repr(cell) == repr(original[name][row]), name


@pytest.fixture(params=["in memory", "in place"])
def where(request, monkeypatch):
    if request.param == "in place":
        monkeypatch.setattr(on_disk, "CELLS_IN_MEMORY", 0)
        monkeypatch.setattr(on_disk, "TEXT_BYTES_IN_MEMORY", 0)


@pytest.mark.parametrize("step", STEPS)
def test_text_to_text(tmp_path, where, step):
    columns = text_table(seed=list(STEPS).index(step))
    source = umbel.read(saved(tmp_path / "in.csv", columns))
    assert_same_cells(written(STEPS[step](source), tmp_path), columns, step)


FLOW = """format = 1
[nodes.rows]
step = "read"
options = {{ source = "in.parquet" }}
[nodes.copy]
step = "write"
inputs = {{ source = "rows" }}
options = {{ out = "{}.parquet" }}
"""


def typed_frame(size=12):
    cycle = lambda *cells: [cells[place % len(cells)] for place in range(size)]  # noqa: E731
    return pd.DataFrame(
        {
            "id": np.arange(size, dtype="int16"),
            "x": np.linspace(-1, 1, size) ** 3,
            "wait": pd.to_timedelta(cycle(304, 3000.5, None), "s"),
            "month": pd.period_range("2024-01", periods=size, freq="M"),
            "grade": pd.Categorical(cycle("low", "high", None), ["unused", "low", "high"], ordered=True),
            "moment": pd.date_range("2024-03-30", periods=size, tz="Europe/Berlin", unit="ns") + pd.Timedelta(1),
            "midnight": pd.date_range("2024-03-30", periods=size, unit="ms"),
            "day": cycle(datetime.date(9999, 12, 31), None, datetime.date(1, 1, 1)),
            "clock": cycle(datetime.time(12, 30), None),
            "count": pd.array(cycle(1, None, 3), "Int32"),
            "small": np.float32(cycle(39.1, np.nan, np.inf)),
            "huge": np.uint64(cycle(2**64 - 1, 2**64 - 2)),
            "money": cycle(Decimal("123456789012345678.10"), Decimal("123456789012345678.11"), None),
            "word": cycle("SMITH", "Smith", "Smith", " NA", "", None),
            "digits": cycle("1.10", "1.1", "7"),
            "flag": pd.array(cycle(True, None, False), "boolean"),
            "bytes": cycle(b"\xff\x00", b"", None),
            "list": cycle([1, 2], [], None),
            "record": cycle({"a": 1, "b": "x"}, None),
        }
    )


@pytest.mark.parametrize("step", ONE_OF_EACH_OPERATION)
def test_parquet_to_parquet(tmp_path, where, step):
    typed_frame().to_parquet(source := tmp_path / "in.parquet")
    umbel.write(STEPS[step](umbel.read(source)), out=(out := tmp_path / "out.parquet"))
    before, after = pq.read_table(source), pq.read_table(out)
    for name in set(before.column_names) - {"x"}:
        assert after[name].type == before[name].type or name in ("word", "digits"), name
    assert_same_cells(after.to_pydict(), before.to_pydict(), step)
    assert pd.read_parquet(out).dtypes["count"] == "Int32"
    assert pd.read_parquet(out).grade.cat.categories.tolist() == ["unused", "low", "high"]


def test_a_cached_table_keeps_its_periods_in_a_new_process(tmp_path):
    typed_frame().to_parquet(tmp_path / "in.parquet")
    for out in ("first", "second"):
        (tmp_path / "flow.toml").write_text(FLOW.format(out), encoding="utf-8")
        subprocess.run([sys.executable, "-m", "umbel", "run", "flow.toml"], cwd=tmp_path, check=True)
    assert pq.read_table(tmp_path / "second.parquet")["month"].equals(pq.read_table(tmp_path / "in.parquet")["month"])


def test_a_frame_comes_back_equal():
    frame = typed_frame()
    pd.testing.assert_frame_equal(umbel.filter(frame, where="id >= 0").to_pandas(), pa.table(frame).to_pandas())


def test_parquet_is_computed_with_as_its_frame_is(tmp_path, where):
    frame = typed_frame()
    frame.to_parquet(tmp_path / "in.parquet")
    for source in (frame, tmp_path / "in.parquet"):
        found = umbel.derive(source, columns={"s": "wait + 0", "m": "month(month)", "y": "year(month)"}).to_pandas()
        assert found.s[:2].tolist() == [304, 3000.5]
        assert (found.m.tolist(), set(found.y)) == (list(range(1, 13)), {2024})


DUCKDB_ROWS = """CREATE TABLE p AS SELECT i::SMALLINT AS id, sin(i) AS x, uuid() AS key,
    (2::HUGEINT << 100) + i AS huge,
    '340282366920938463463374607431768211455'::UHUGEINT AS unsigned, 'a'::ENUM('b', 'a') AS mood,
    '{"a":  1}'::JSON AS doc,
    INTERVAL '1 month 2 days' AS span, '12:00:00+02'::TIMETZ AS clock, '101'::BIT AS bits, [i, 2]::INTEGER[2] AS pair,
    ['infinity', '2024-01-01', '12000-01-01'][i % 3 + 1]::DATE AS day, '-infinity'::TIMESTAMP AS early,
    '2024-01-01 10:00:00+02'::TIMESTAMPTZ AS zoned, MAP {'a': i} AS map, '\\xFF'::BLOB AS bytes,
    123456789012345678.10::DECIMAL(20, 2) AS money, ['SMITH', 'Smith', 'Smith', '', NULL][i % 5 + 1] AS word,
    ['nan', NULL, '1.1'][i % 3 + 1]::FLOAT AS small FROM range(12) AS numbers(i)"""


@pytest.mark.slow
@pytest.mark.parametrize("step", ONE_OF_EACH_OPERATION)
def test_within_duckdb(tmp_path, where, step):
    with duckdb.connect(path := tmp_path / "d.duckdb") as connection:
        connection.execute(DUCKDB_ROWS)
    umbel.write(STEPS[step](umbel.read(path, table="p")), out=path, into="q")
    with duckdb.connect(path) as connection:
        before, after = (dict(connection.sql(f"SELECT #1, #2 FROM (DESCRIBE {one})").fetchall()) for one in "pq")
        cells = [connection.sql(f"SELECT COLUMNS(*)::TEXT FROM {one}").to_arrow_table().to_pydict() for one in "qp"]
    assert {name: after[name] for name in before if name != "x"} == {n: t for n, t in before.items() if n != "x"}
    assert_same_cells(*cells, step)


def sqlite_cells(connection, table):
    cursor = connection.execute(f"SELECT * FROM {table}")
    return dict(zip((one[0] for one in cursor.description), zip(*cursor, strict=True), strict=True))


@pytest.mark.parametrize("reading", [{"table": "p"}, {"query": "select * from p;"}])
@pytest.mark.parametrize("step", ONE_OF_EACH_OPERATION)
def test_within_sqlite(tmp_path, step, reading):
    types = "id INTEGER, x REAL, code VARCHAR(8), day DATE, money NUMERIC(10, 2), flag BOOLEAN, bytes BLOB, mixed ANY"
    cells = [
        ("1.10", "25/12/2024", 5, 1, b"\xff", 12),
        ("007", None, 2.5, 0, b"", "n/a"),
        ("", "", 2**60 + 1, 1, None, 0.5),
    ]
    with closing(sqlite3.connect(path := tmp_path / "d.db")) as connection, connection:
        connection.execute(f"CREATE TABLE p ({types.removesuffix(' ANY')})")
        connection.executemany(
            "INSERT INTO p VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [(n, np.sin(n), *cells[n % 3]) for n in range(12)]
        )
        connection.execute("UPDATE p SET mixed = '12' WHERE id = 4")
    umbel.write(STEPS[step](umbel.read(path, **reading)), out=path, into="q")
    with closing(sqlite3.connect(path)) as connection:
        assert_same_cells(sqlite_cells(connection, "q"), sqlite_cells(connection, "p"), step)
        declared = dict(connection.execute("SELECT name, type FROM pragma_table_info('q')"))
    assert [declared[name] for name in ("code", "day", "money")] == ["VARCHAR(8)", "DATE", "NUMERIC(10, 2)"]


@pytest.mark.parametrize(
    ("cells", "filled"),
    [
        (["250.10", "NA", "250.10", "7"], "250.1"),
        (["2,50", "", "2,50", "1.000,5"], "2,5"),
        (["$2.50", "?", "$2.50", "$9"], "$2.5"),
        (["12 kg", "", "12 kg", "7 kg"], "12 kg"),
        (["25/12/2024", "", "25/12/2024", "01/02/2023"], "2024-12-25"),
        (["1h 30m", "", "1h 30m", "45m"], "01:30:00"),
        (["08:30", "", "08:30", "59:10"], "00:08:30"),
        (["SMITH", "N/A", "Smith", "Smith"], "Smith"),
    ],
)
def test_only_the_filled_cell_changes_and_it_reads_back(tmp_path, where, cells, filled):
    source = saved(tmp_path / "in.csv", {"id": list("abcd"), "v": cells}, ";")
    table = umbel.impute(source, columns="v", method="mode")
    assert written(table, tmp_path)["v"] == [cells[0], filled, *cells[2:]]
    values = [umbel.read(one).query.fetch()["v"].to_pylist() for one in (table, tmp_path / "written.csv")]
    assert values[0] == values[1]


def test_filled_columns_keep_their_type_where_the_fill_fits(tmp_path, where):
    columns = {
        "whole": pa.array([1, None, 3], pa.int8()),
        "half": pa.array([1, None, 2], pa.int8()),
        "money": pa.array([Decimal("1.10"), None, Decimal("1.30")], pa.decimal128(6, 2)),
        "finer": pa.array([Decimal("1.10"), None, Decimal("1.11")], pa.decimal128(6, 2)),
        "long": pa.array([Decimal("12345678901234567.11"), None, Decimal("-12345678901234567.11")]),
        "wait": pa.array([1000, None, 2000], pa.duration("ms")),
        "moment": pa.array([0, None, 7200], pa.timestamp("ms", "Asia/Tokyo")),
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    found = umbel.impute(tmp_path / "in.parquet", columns=list(columns), method="mean").to_arrow()
    assert [name for name, array in columns.items() if found[name].type != array.type] == ["half", "finer"]
    assert found["long"].to_pylist()[::2] == columns["long"].to_pylist()[::2]
    fills = found.slice(1, 1).to_pylist()[0]
    assert [fills[name] for name in ("whole", "half", "money", "finer")] == [
        2,
        1.5,
        Decimal("1.20"),
        pytest.approx(1.105),
    ]
    assert (fills["wait"].total_seconds(), fills["moment"].timestamp()) == (1.5, 3.6)


def test_a_new_word_joins_a_category():
    frame = pd.DataFrame({"grade": pd.Categorical(["low", None], ["low", "high"], ordered=True)})
    found = umbel.impute(frame, columns="grade", method="unknown").to_pandas().grade
    assert (found.tolist(), found.cat.categories.tolist()) == (["low", "unknown"], ["low", "high", "unknown"])


@pytest.mark.parametrize("times", [["08:30", "12:00", "17:45"], ["08:30:10", "12:00:00", "17:45:00"]])
def test_times_are_compared_with_times(tmp_path, times):
    source = saved(tmp_path / "in.csv", {"id": list("abc"), "slot": times})
    for where, wanted in {
        "slot > '12:00'": "c",
        "slot = '12:00'": "b",
        "slot between '08:00' and '12:00'": "ab",
    }.items():
        assert written(umbel.filter(source, where=where), tmp_path)["id"] == list(wanted)


def test_durations_near_2000_seconds_are_no_years(tmp_path):
    source = saved(tmp_path / "in.csv", {"lap": [f"0:33:{second}" for second in range(20, 50)]})
    for table in (source, {"lap": pd.to_timedelta(range(2000, 2030), "s")}):
        assert umbel.scale(table).to_pandas().lap.mean() == pytest.approx(0)


def test_derive_changes_only_the_cells_that_it_computes(tmp_path):
    source = saved(tmp_path / "in.csv", {"a": ["1.50", "-2.50", "NA"], "w": ["Ann ", "ANN", "Ann"]})
    formulas = {"twin": "a", "a": "case when a < 0 then 0 else a end", "sum": "twin + 0", "w": "trim(w)"}
    assert written(umbel.derive(source, columns=formulas), tmp_path) == {
        "a": ["1.50", "0", "NA"],
        "w": ["Ann", "Ann", "Ann"],
        "twin": ["1.50", "-2.50", "NA"],
        "sum": ["1.5", "-2.5", ""],
    }


def test_cells_move_whole_from_wide_to_long_and_back(tmp_path, where):
    columns = {"key": ["+4412345678", "+4487654321"], "a": ["1.10", "2.00"], "b": ["1.1", "3.50"]}
    long = umbel.unpivot(saved(tmp_path / "in.csv", columns), columns="a,b", names="name", values="value")
    assert written(long, tmp_path)["value"] == ["1.10", "1.1", "2.00", "3.50"]
    assert written(umbel.pivot(long, by="key", names="name", values="value"), tmp_path) == columns


def test_scaled_columns_are_labelled_as_they_were_written(tmp_path):
    columns = text_table(0) | {"price": [f"{one}.10" for one in range(40)]}
    prepared = umbel.log(umbel.scale(saved(tmp_path / "in.csv", columns), columns="x"), columns="price")
    umbel.cluster(prepared, columns="x,price", k=2, out=tmp_path / "out")
    assert cells_in(tmp_path / "out" / "clusters.csv").items() >= columns.items()


def test_tables_whose_spellings_disagree_are_stacked_as_values(tmp_path):
    first = saved(tmp_path / "a.csv", {"day": ["25/12/2024", "01/02/2024"], "x": ["1,5", "2,250"]}, ";")
    second = saved(tmp_path / "b.csv", {"day": ["12/25/2024", "01/02/2024"], "x": ["1.5", "2,250"]})
    assert written(umbel.union([first, second]), tmp_path) == {
        "day": ["2024-12-25", "2024-02-01", "2024-12-25", "2024-01-02"],
        "x": ["1.5", "2.25", "1.5", "2250"],
    }


def test_decimal_commas_that_could_be_misread_get_semicolons(tmp_path):
    source = saved(tmp_path / "in.csv", {"id": ["a", "b"], "x": ["1,234", "2,5"]}, ";")
    assert written(source, tmp_path)["x"] == ["1,234", "2,5"]
    umbel.write(umbel.filter(source, where="id = 'a'"), out=tmp_path / "one.csv")
    assert cells_in(tmp_path / "one.csv", ";")["x"] == ["1,234"]


def test_typed_formats_keep_as_text_what_a_number_would_lose(tmp_path):
    columns = {name: KINDS_OF_CELL[name][:2] for name in ("phone", "code", "price", "moment")}
    source = saved(tmp_path / "in.csv", columns | {"long": ["9007199254740993", "5.5"]})
    umbel.write(source, out=tmp_path / "out.xlsx")
    first = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1]
    assert first == ("+441234567890", "2310009E13", 250.1, "2024-03-31T01:30:00+01:00", "9007199254740993")


def test_codes_stay_text_in_typed_formats(tmp_path):
    columns = {"version": ["1.10", "1.1"], "host": ["192.168.100.200", "172.217.160.142"], "price": ["1.10", "2.00"]}
    source = saved(tmp_path / "in.csv", columns)
    assert umbel.read(source).to_arrow().to_pydict() == columns | {"price": [1.1, 2.0]}
    sheet = [["code", "n"], ["1001", 1], ["NA", 2], ["-", 3]]
    pd.DataFrame(sheet[1:], columns=sheet[0]).to_excel(tmp_path / "in.xlsx", index=False)
    umbel.write(umbel.filter(tmp_path / "in.xlsx", where="n > 0"), out=tmp_path / "out.xlsx")
    assert list(map(list, openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)) == sheet


def test_an_index_of_ids_in_parquet_is_a_column(tmp_path, where):
    pd.DataFrame({"x": [1.5, 2.5, 3.5]}, pd.RangeIndex(1001, 1004, name="id")).to_parquet(tmp_path / "in.parquet")
    assert written(tmp_path / "in.parquet", tmp_path)["id"] == ["1001", "1002", "1003"]


def test_an_apostrophe_before_a_number_is_the_cells_own(tmp_path):
    columns = {"id": ["a", "b", "c"], "cell": ["'-5", "'+44", "-infinity"]}
    assert written(saved(tmp_path / "in.csv", columns), tmp_path) == columns


def test_dates_past_the_calendar_pass_through(tmp_path, where):
    with duckdb.connect(path := tmp_path / "d.duckdb") as connection:
        connection.execute(DUCKDB_ROWS)
    table = umbel.derive(umbel.select(path, columns="day,early"), columns={"year": "year(day)"})
    found = written(table, tmp_path)
    assert (found["day"][:3], found["year"][:3]) == (["infinity", "2024-01-01", "12000-01-01"], ["", "2024", ""])
    umbel.write(table, out=tmp_path / "out.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1][:2] == ("infinity", "-infinity")
    assert "infinity" in repr(table)


CLOSE_KEYS = [["1.10", "1.1", "2.5"], ["9007199254740993", "9007199254740992", "5.5"], ["1e3", "1000", "5"]]


@pytest.mark.slow
@pytest.mark.parametrize("keys", CLOSE_KEYS)
def test_keys_are_compared_without_rounding(tmp_path, where, keys):
    source = saved(tmp_path / "in.csv", {"code": keys * 2, "n": list("123456")})
    names = saved(tmp_path / "names.csv", {"code": keys[1:], "name": ["second", "third"]})
    assert written(umbel.deduplicate(source, columns="code"), tmp_path)["code"] == keys
    assert written(umbel.deduplicate(umbel.select(source, columns="code")), tmp_path)["code"] == keys
    sums = written(umbel.aggregate(source, by="code", columns="n=sum"), tmp_path)
    assert (sums["code"], sums["n_sum"]) == (keys, ["5", "7", "9"])
    assert written(umbel.join(source, names), tmp_path)["name"] == ["", "second", "third"] * 2


def test_long_decimals_and_nanoseconds_are_keys_too(tmp_path, where):
    frame = typed_frame(6).assign(moment=pd.to_datetime([1, 2] * 3, unit="ns"))
    frame.to_parquet(source := tmp_path / "in.parquet")
    for name in ("money", "moment"):
        assert len(umbel.deduplicate(source, columns=name)) == frame[name].nunique(dropna=False)
        assert len(umbel.aggregate(source, by=name, columns="x=sum")) == frame[name].nunique(dropna=False)


def test_a_whole_number_is_one_key_with_or_without_its_point(tmp_path):
    source = saved(tmp_path / "in.csv", {"code": ["5", "5.0", "6.0"], "n": list("123")})
    assert written(umbel.aggregate(source, by="code", columns="n=sum"), tmp_path)["n_sum"] == ["3", "3"]
    assert umbel.join(source, {"code": [5, 6], "name": ["a", "b"]}).to_pandas().name.tolist() == ["a", "a", "b"]


def test_a_model_replays_keys_as_they_are_written(tmp_path):
    codes = ["1.10", "1.1", "2.5", "3"] * 10
    source = saved(tmp_path / "in.csv", {"code": codes, "n": [str(number % 7) for number in range(40)]})
    sizes = saved(tmp_path / "sizes.csv", {"code": codes[:4], "size": ["1.5", "90.5", "2.5", "91.5"]})
    result = umbel.cluster(umbel.join(source, sizes), columns="size", k=2, method="kmeans", out=tmp_path / "out")
    assert result.labels[0] != result.labels[1]
    assert umbel.assign(tmp_path / "out" / "model.json", source).labels.tolist() == result.labels.tolist()


@pytest.mark.parametrize("ending", ["sqlite", "duckdb"])
@pytest.mark.parametrize(
    "reading",
    [
        {"query": "select * from P"},
        {"table": "v"},
        {"query": "select * from other join (select id from other) using (id) natural join p"},
        {"query": "select other.* from other join p using (id)"},
        {"query": "select * from other where id in (select id from v)"},
    ],
)
def test_a_table_under_a_query_or_a_view_is_not_replaced(tmp_path, ending, reading):
    connect = sqlite3.connect if ending == "sqlite" else duckdb.connect
    path = tmp_path / f"d.{ending}"
    for name in ("p", "other"):
        umbel.write(typed_frame(40)[["id", "x"]], out=path, into=name)
    with closing(connect(str(path))) as connection:
        connection.execute("CREATE VIEW v AS SELECT * FROM p")
    with pytest.raises(UmbelError, match="would replace the input"):
        umbel.cluster(path, **reading, id="id", into="p", replace=True)
    joined = umbel.join({"id": [1, 2, 3]}, umbel.read(path, **reading))
    for source in (umbel.read(path, **reading), joined, umbel.cluster(joined, columns="x", k=2, method="kmeans")):
        with pytest.raises(UmbelError, match="would replace the input"):
            umbel.write(source, out=path, into="p", replace=True)
    assert umbel.read(path, table="p").columns == ["id", "x"]
