import csv
from datetime import date, datetime
from decimal import Decimal
from pathlib import PurePosixPath, PureWindowsPath

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from umbel.core.errors import UmbelError
from umbel.core.threads import using_threads
from umbel.tables.formats.databases import sqlite_uri
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import open_table
from umbel.tables.writing.writers import check_fits, renamed, typed_rows, write_rows

FORMULAS = ["=1+1", "+A1", "-A1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", " =1", "\n=1", "'=1", "''=1", "{=1}", "a;=1"]
AWKWARD = [*FORMULAS, "'plain", 'say "hi"', "a,b", "two\nlines", "http://example.org", "<r>x</r>", "_x0041_", "é😀"]
PEOPLE = "zip;born;height;age;cluster\n02134;15.03.2024;1,5;30;a\n10001;NA;1.234,25;NA;b\n"


@pytest.fixture
def write(tmp_path):
    def write(source, file_format):
        table = open_table(source, ReadOptions())
        write_rows(table, {"cluster": pa.array(range(len(table)))}, file_format, path := tmp_path / f"o.{file_format}")
        return path

    return write


def csv_rows(path, separator=","):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=separator))


def test_csv_keeps_cells_as_written(read, write):
    assert write(read(PEOPLE), "csv").read_text() == (
        'zip,born,height,age,cluster_original,cluster\n02134,15.03.2024,"1,5",30,a,0\n10001,NA,"1.234,25",NA,b,1\n'
    )


def test_csv_escapes_formulas_and_reads_back_unchanged(write):
    path = write({"=name": AWKWARD, "b;=1": [-1.5] * len(AWKWARD)}, "csv")
    rows = csv_rows(path)
    assert not any(row[0].lstrip().startswith(tuple("=+-@")) or row[0][0] in "\t\r" for row in rows)
    assert {row[1] for row in rows[1:]} == {"-1.5"}
    assert '"b;=1"' in path.read_text(encoding="utf-8")
    back = open_table(path, ReadOptions())
    assert list(back.by_name) == ["=name", "b;=1", "cluster"]
    assert back.columns[0].cells.to_pylist() == AWKWARD


def test_csv_leaves_signs_and_negative_numbers_alone(read, write):
    rows = csv_rows(write(read("a,b\n+,-1e-3\n-,-$5\n"), "csv"))
    assert rows[1:] == [["+", "-1e-3", "0"], ["-", "-$5", "1"]]


def test_csv_of_typed_columns(write):
    source = {
        "small": pa.array([39.1, None], pa.float32()),
        "flag": [True, False],
        "day": [datetime(2024, 3, 4), None],
        "moment": pa.array([3600, 60], pa.timestamp("s", "Asia/Tokyo")),
        "level": pa.array(["=a", None]).dictionary_encode(),
        "list": [[1, 2], []],
    }
    assert csv_rows(write(source, "csv"))[1:] == [
        ["39.1", "true", "2024-03-04", "1970-01-01 10:00:00+09:00", "'=a", "[1, 2]", "0"],
        ["", "false", "", "1970-01-01 09:01:00+09:00", "", "[]", "1"],
    ]


@pytest.mark.parametrize("threads", [1, 3])
def test_csv_of_many_batches_is_whole_and_in_order(tmp_path, threads):
    chance = np.random.default_rng(0)
    frame = pd.DataFrame({"x": chance.normal(size=150_000), "word": chance.choice(["a", "b,c", None], 150_000)})
    added = {"cluster": np.arange(len(frame)), "probability": chance.random(len(frame))}
    with using_threads(threads):
        write_rows(open_table(frame, ReadOptions()), added, "csv", path := tmp_path / "rows.csv")
    pd.testing.assert_frame_equal(pd.read_csv(path), frame.assign(**added), rtol=1e-12)


def test_parquet_is_typed(read, write):
    rows = pq.read_table(write(read(PEOPLE), "parquet"))
    assert rows.to_pydict() == {
        "zip": ["02134", "10001"],
        "born": [date(2024, 3, 15), None],
        "height": [1.5, 1234.25],
        "age": [30, None],
        "cluster_original": ["a", "b"],
        "cluster": [0, 1],
    }
    assert rows["age"].type == pa.int64()


def test_typed_source_keeps_its_own_types():
    source = pa.table({"key": ["123", "NA"], "money": [Decimal("1.10"), None], "list": [[1], []], "flag": [True, None]})
    assert typed_rows(open_table(source, ReadOptions()), {}).to_pydict() == source.to_pydict()


def test_xlsx_is_typed(read, write):
    assert list(openpyxl.load_workbook(write(read(PEOPLE), "xlsx")).active.values) == [
        ("zip", "born", "height", "age", "cluster_original", "cluster"),
        ("02134", datetime(2024, 3, 15), 1.5, 30, "a", 0),
        ("10001", None, 1234.25, None, "b", 1),
    ]


def test_text_stays_text_in_xlsx(write):
    path = write({"=name": AWKWARD}, "xlsx")
    assert {(cell.data_type, cell.hyperlink) for cell in openpyxl.load_workbook(path).active["A"]} == {("s", None)}
    assert open_table(path, ReadOptions()).column("=name").cells.to_pylist() == AWKWARD


def test_xlsx_writes_as_text_what_a_sheet_would_change(write):
    source = {"id": [2**60], "far": [np.inf], "old": [date(1850, 1, 2)], "money": [Decimal("12345678901234567.89")]}
    row = list(openpyxl.load_workbook(write(source, "xlsx")).active.values)[1]
    assert row == (str(2**60), "inf", "1850-01-02", "12345678901234567.89", 0)


def test_what_a_sheet_cannot_hold_is_refused(write):
    tall = open_table(np.zeros(1_048_576), ReadOptions())
    check_fits(tall, "csv")
    with pytest.raises(UmbelError, match="Use csv or parquet"):
        check_fits(tall, "xlsx")
    with pytest.raises(UmbelError, match="row 1 is too long"):
        write({"a": ["x" * 40_000]}, "xlsx")


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\share\a b.db"), "file:////server/share/a%20b.db"),
        (PureWindowsPath(r"C:\data\a.db"), "file:///C:/data/a.db"),
        (PurePosixPath("/data/a?b.db"), "file:///data/a%3Fb.db"),
    ],
)
def test_sqlite_gets_a_uri_with_no_host(path, uri):
    assert sqlite_uri(path) == uri


def test_zoned_times_are_written_on_their_own_clock(write):
    times = pd.to_datetime(["2024-01-01 00:00", "2024-07-01 00:00", None]).tz_localize("America/St_Johns")
    assert [row[0] for row in csv_rows(write({"at": times}, "csv"))[1:3]] == list(map(str, times[:2]))
    assert openpyxl.load_workbook(write({"at": times}, "xlsx")).active["A3"].value == datetime(2024, 7, 1)


def test_users_columns_are_never_replaced_by_results(read):
    table = read("Cluster,cluster_original,note,x\n1,5,7,2\n")
    assert renamed(table.by_name, {"cluster": [0], "note": [""]}) == {
        "Cluster": "Cluster_original_",
        "note": "note_original",
    }
