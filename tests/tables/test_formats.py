"""Every format other than delimited text, as other programs write it."""

import gzip
import io
import json
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from umbel.core.errors import UmbelError
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import open_table, path_of


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_workbook_from_pandas(read, values, penguins, penguin_values):
    penguins.to_excel(file := io.BytesIO(), index=False, startrow=2, startcol=1, engine="openpyxl")
    table = read(file.getvalue())
    assert values(table) == penguin_values
    assert table.place(0) == "line 4"


def test_workbook_with_title_total_and_typed_cells(read, values):
    rows = [
        ["Sales"],
        [],
        ["zip", "day", "paid", "amount"],
        ["02134", date(2024, 3, 4), True, 1.234],
        ["10001", datetime(2024, 3, 5, 6, 30), False, "#DIV/0!"],
        ["90210", None, True, 2.345],
        ["Total", None, None, 3.579],
    ]
    table = read(workbook(sales=rows))
    assert values(table) == {
        "zip": ["02134", "10001", "90210"],
        "day": [datetime(2024, 3, 4), datetime(2024, 3, 5, 6, 30), None],
        "paid": ["TRUE", "FALSE", "TRUE"],
        "amount": [1.234, None, 2.345],
    }
    assert table.reading.set_aside == {1: "above the table", 2: "blank", 7: "a totals row"}


@pytest.mark.parametrize("form", ["workbook", "JSON"])
def test_own_numbers_beside_european_text(read, values, form):
    names, rows = ["own", "comma", "thousands"], [[1.234, "0,5", "3.751"], [2.345, "1,5", "4.400"]]
    records = [dict(zip(names, row, strict=True)) for row in rows]
    table = read(workbook(a=[names, *rows]) if form == "workbook" else json.dumps(records))
    assert values(table) == {"own": [1.234, 2.345], "comma": [0.5, 1.5], "thousands": [3751, 4400]}


def test_cells_merged_down_a_column(read, values):
    frame = pd.DataFrame({"site": ["N", "N", "S", "S"], "plot": list("abab"), "mass": [1.5, 2, 7, 3]})
    frame.set_index(["site", "plot"]).to_excel(file := io.BytesIO(), engine="openpyxl")
    assert values(read(file.getvalue())) == frame.to_dict("list")


def test_opendocument(read, values):
    cells = [
        '<table:table-cell office:value-type="string"><text:p>a</text:p></table:table-cell>',
        '<table:table-cell office:value-type="float" office:value="1.5"/>',
    ]
    rows = "".join(f"<table:table-row>{cell}</table:table-row>" for cell in cells)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<content><table:table table:name="s">{rows}</table:table></content>')
    assert values(read(file.getvalue())) == {"a": [1.5]}


def test_sheets(read, values):
    rows = [["a", "b"], *([row, row % 3] for row in range(20))]
    table = read(workbook(about=[["Read me"]], data=rows, hidden=rows, empty=[]))
    assert table.reading.choices["sheet"] == "data"
    assert "--sheet" in table.reading.notes[0]
    both = workbook(May=rows, June=[["c"], *([row] for row in range(20))])
    with pytest.raises(UmbelError, match=r"May, June.*--sheet"):
        read(both)
    assert list(values(read(both, sheet="june"))) == list(values(read(both, sheet="2"))) == ["c"]
    with pytest.raises(UmbelError, match="Did you mean 'June'"):
        read(both, sheet="Juni")


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_json_from_pandas(read, values, penguins, penguin_values, orient):
    found = values(read(penguins.to_json(orient=orient, index=False if orient == "table" else None)))
    assert found == penguin_values


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
@pytest.mark.parametrize("labels", [["p", "q", "r"], [1001, 1005, 1009]])
def test_json_keeps_row_labels(read, values, orient, labels):
    frame = pd.DataFrame({"a": [1, 5, 2], "b": [4, 3, 9]}, index=labels)
    assert values(read(frame.to_json(orient=orient))) == {"index": labels, "a": [1, 5, 2], "b": [4, 3, 9]}


@pytest.mark.parametrize(
    "text",
    [
        '{"a": [1, 5], "b": ["x", "y"]}',
        '[["a", "b"], [1, "x"], [5, "y"]]',
        '["a", "b"]\n[1, "x"]\n[5, "y"]\n',
        '{"count": 2, "result": {"items": [{"a": 1, "b": "x"}, {"b": "y", "a": "5"}]}}',
        '// exported in May\n[{"a": 1, "b": "x"}, {"a": 5, "b": "y"}]',
        '```json\n{"a": 1, "b": "x"}\n{"a": 5, "b": "y"}\n```\n',
    ],
)
def test_json_layouts(read, values, text):
    assert values(read(text)) == {"a": [1, 5], "b": ["x", "y"]}


def test_json_lines(read, values, penguins, penguin_values):
    assert values(read(gzip.compress(penguins.to_json(orient="records", lines=True).encode()))) == penguin_values
    table = read('{"a": 1}\r\n\r\n{"a": 2,\r\n"b": true}\r\n# end\r\n')
    assert values(table) == {"a": [1, 2], "b": [None, "true"]}
    assert (table.reading.lines, table.reading.set_aside) == (5, {2: "blank", 5: "a comment"})
    with pytest.raises(UmbelError, match="line 2"):
        read('{"a": 1}\n{"a": }\n')


def test_nested_json(read, values):
    text = r'[{"at": {"city": "Rome"}, "at.city": "x", "tags": [1, 2]}, {"at": null, "tags": "\ud83d!"}]'
    assert values(read(text)) == {"at.city": ["Rome", None], "at.city_2": ["x", None], "tags": ["[1, 2]", "?!"]}


def test_json_with_several_lists(read, values):
    text = '{"cats": [{"a": 1}], "dogs": [{"b": 2}]}'
    with pytest.raises(UmbelError, match=r"cats, dogs.*--table"):
        read(text)
    assert values(read(text, table="dogs")) == {"b": [2]}


ARFF = """% Birds
@RELATION birds
@attribute 'full name' string
@attribute kind {gull, 'sea eagle'}
@attribute mass NUMERIC
@attribute ring {1,2}
@attribute seen date "dd/MM/yyyy"
@data
"""


def test_arff_dense_and_sparse(read, values):
    rows = (
        "'O\\'Hara, 5%', 'sea eagle', 1.234, 2, 03/04/2024 % first\n\n% more\n?,?,?,?,?\n{0 Al, 4 05/06/2024}\n{2 7}\n"
    )
    table = read(ARFF + rows)
    assert values(table) == {
        "full name": ["O'Hara, 5%", None, "Al", None],
        "kind": ["sea eagle", None, "gull", "gull"],
        "mass": [1.234, None, 0, 7],
        "ring": ["2", None, "1", "1"],
        "seen": [datetime(2024, 4, 3), None, datetime(2024, 6, 5), None],
    }
    assert (table.reading.lines, table.reading.header_lines) == (14, 8)
    assert table.reading.set_aside == {10: "blank", 11: "a comment"}


@pytest.mark.parametrize("row", ["a,gull,1", "{9 1}", "{2}", "a,gull,1,1,?,{5}"])
def test_arff_names_a_faulty_line(read, row):
    with pytest.raises(UmbelError, match="Line 9"):
        read(ARFF + row)


def test_parquet(read, values, penguins, penguin_values, tmp_path):
    (folder := tmp_path / "year=1 [it's]*").mkdir()
    penguins.to_parquet(path := folder / "a.parquet")
    assert values(open_table(path, ReadOptions())) == values(read(gzip.compress(path.read_bytes()))) == penguin_values


TYPED = {
    "small": (pa.array([39.1, np.nan], pa.float32()), [39.1, None]),
    "money": (pa.array([Decimal("1.10"), None]), [1.1, None]),
    "huge": (pa.array([2**63, 1], pa.uint64()), [str(2**63), "1"]),
    "flag": (pa.array([True, None]), ["true", None]),
    "day": (pa.array([date(2024, 3, 4), None]), [datetime(2024, 3, 4), None]),
    "moment": (pa.array([3600 * 10**9, None], pa.timestamp("ns", "Asia/Tokyo")), [datetime(1970, 1, 1, 1), None]),
    "level": (pa.array(["a", None]).dictionary_encode(), ["a", None]),
    "list": (pa.array([[1, 2], None]), ["[1, 2]", None]),
    "zip": (pa.array(["02134", "10001"]), ["02134", "10001"]),
}


@pytest.mark.parametrize("through_parquet", [False, True])
def test_typed_columns(values, tmp_path, through_parquet):
    source = pa.table({name: array for name, (array, _) in TYPED.items()})
    if through_parquet:
        pl.from_arrow(source).write_parquet(source := tmp_path / "typed.parquet")
    assert values(open_table(source, ReadOptions())) == {name: expected for name, (_, expected) in TYPED.items()}


@pytest.fixture(params=["sqlite", "duckdb"])
def database(request, tmp_path, penguins):
    path = tmp_path / "my #1.db"
    if request.param == "sqlite":
        with closing(sqlite3.connect(path)) as connection:
            penguins.to_sql("the birds", connection, index=False)
            connection.execute("CREATE VIEW few AS SELECT 1 AS a")
    else:
        with duckdb.connect(made := tmp_path / "made.db") as connection:
            connection.register("frame", penguins)
            connection.execute('CREATE TABLE "the birds" AS FROM frame; CREATE VIEW few AS SELECT 1 AS a')
        made.rename(path)
    return path


def test_database_table_and_query(values, database, penguin_values):
    assert values(open_table(database, ReadOptions(table="The Birds"))) == penguin_values
    query = 'SELECT count(*) AS n, max(year) AS n FROM "the birds";'
    assert values(open_table(database, ReadOptions(query=query))) == {"n": [344], "n_2": [2009]}
    with pytest.raises(UmbelError, match=r"few, the birds.*--table"):
        open_table(database, ReadOptions())
    with pytest.raises(UmbelError, match="no rows"):
        open_table(database, ReadOptions(query="SELECT * FROM few WHERE a = 2"))


@pytest.mark.parametrize(
    "query",
    [
        "DROP VIEW few",
        "SELECT 1; DROP VIEW few",
        "ATTACH '{0}' AS b",
        "VACUUM INTO '{0}'",
        "COPY few TO '{0}'",
        "",
        "x",
    ],
)
def test_a_query_only_reads(database, tmp_path, query):
    before = database.read_bytes()
    with pytest.raises(UmbelError):
        open_table(database, ReadOptions(query=query.format(tmp_path / "other")))
    assert database.read_bytes() == before
    assert list(tmp_path.iterdir()) == [database]


def test_sqlite_column_of_mixed_types(values, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "a.db")) as connection, connection:
        connection.execute("CREATE TABLE t (a, b)")
        connection.executemany("INSERT INTO t VALUES (?, ?)", [(1, b"\xff"), ("2.5", "x"), ("", None)])
    assert values(open_table(f"sqlite:///{path}", ReadOptions())) == {"a": [1, 2.5, None], "b": ["\\xff", "x", None]}


def test_standard_input_from_a_pipe():
    code = "from umbel.tables.sources import *; t = open_table('-', ReadOptions()); print(t.name, t.columns[1].numbers)"
    done = subprocess.run([sys.executable, "-c", code], input=gzip.compress(b"a;b\n1;2,5\n"), capture_output=True)
    assert done.stdout.strip() == b"standard input [2.5]"


def test_an_address_is_refused_without_showing_its_password():
    with pytest.raises(UmbelError) as refusal:
        path_of("mysql://me:secret@localhost/db")
    assert "secret" not in str(refusal.value)


OBJECTS = {
    "pandas": lambda frame: frame,
    "nullable pandas": lambda frame: frame.convert_dtypes(),
    "categorical pandas": lambda frame: frame.astype({"sex": "category"}),
    "object pandas": lambda frame: frame.astype(object),
    "Polars": pl.from_pandas,
    "lazy Polars": lambda frame: pl.from_pandas(frame).cast({"sex": pl.Categorical}).lazy(),
    "Arrow": lambda frame: pa.concat_tables([pa.table(frame[:9]), pa.table(frame).slice(9)]),
    "lists": lambda frame: frame.to_dict("list"),
    "series": lambda frame: frame.to_dict("series"),
    "dictionaries": lambda frame: frame.to_dict(),
    "records": lambda frame: frame.to_dict("records"),
    "record array": lambda frame: frame.to_records(index=False),
}


@pytest.mark.parametrize("form", OBJECTS)
def test_tables_in_python(values, penguins, penguin_values, form):
    assert values(open_table(OBJECTS[form](penguins), ReadOptions())) == penguin_values


@pytest.mark.parametrize(
    "form", [list, np.array, np.ma.array, sparse.csr_matrix, lambda x: sparse.csr_matrix(x).todense()]
)
def test_arrays(values, form):
    assert values(open_table(form([[1, 2.5], [3, 0]]), ReadOptions())) == {"column_1": [1, 3], "column_2": [2.5, 0]}


def test_what_only_pandas_has(values):
    frame = pd.DataFrame(
        {
            "mixed": [1, "2.5", pd.NA],
            "bin": pd.cut([1, 3, np.nan], [0, 2, 4]),
            "month": pd.PeriodIndex(["2024-01", "2024-02", None], freq="M"),
            "wait": pd.to_timedelta(["90s", "1s", None]),
            "half": np.array([1.5, 2, np.nan], np.float16),
            "answer": pd.Categorical(["yes", "refused", None]),
        },
        index=["p", "q", "r"],
    )
    assert values(open_table(frame, ReadOptions(missing=["refused", "2"]))) == {
        "index": ["p", "q", "r"],
        "mixed": [1, 2.5, None],
        "bin": ["(0.0, 2.0]", "(2.0, 4.0]", None],
        "month": [datetime(2024, 1, 1), datetime(2024, 2, 1), None],
        "wait": [90, 1, None],
        "half": [1.5, None, None],
        "answer": ["yes", None, None],
    }


@pytest.mark.parametrize(
    "source",
    [None, 5, [], {}, {"a": 1}, {"a": [1], "b": [1, 2]}, [[1, 2], [3]], np.zeros((2, 2, 2)), pd.DataFrame({"a": []})],
)
def test_objects_that_are_no_table(source):
    with pytest.raises(UmbelError):
        open_table(source, ReadOptions())


def test_json_numbers_keep_their_spelling(read, values):
    table = read('[{"x": 250.10, "y": [1.50, {"z": "é"}]}, {"x": 1e3}, {"x": 1.500}]')
    assert table.column("x").cells.to_pylist() == ["250.10", "1e3", "1.500"]
    assert values(table) == {"x": [250.1, 1000, 1.5], "y": ['[1.50, {"z": "é"}]', None, None]}
