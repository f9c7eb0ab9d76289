"""What cannot be read gives an UmbelError that says why, and never another exception."""

import gzip
import io
import random
import sqlite3
import zipfile
from contextlib import closing, suppress

import duckdb
import openpyxl
import pytest

from umbel.core.errors import UmbelError
from umbel.tables import limits
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import open_table

LONG = "x" * (limits.CELL_LENGTH + 1)
FAULTS = {
    "empty": ("", {}, "nothing in it"),
    "empty, no header": ("", {"header": 0}, "nothing in it"),
    "blank": (" \n\n,,\n", {}, "nothing in it"),
    "header only": ("a,b\n", {}, "no rows"),
    "empty list": ("[]", {}, "no rows"),
    "empty object": ("{}", {}, "no table"),
    "web page": ("<!DOCTYPE html><p>Log in", {}, "web page"),
    "picture": (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), {}, "not text"),
    "cut gzip": (gzip.compress(b"a,b\n1,2\n")[:-9], {}, "gzip data is damaged"),
    "cut JSON": ('[{"a": 1}, {"a"', {}, "not valid JSON"),
    "uneven JSON": ('{"a": [1, 2], "b": [1]}', {}, "differ in length"),
    "long JSON row": ('{"columns": ["a"], "data": [[1, 2]]}', {}, "Row 1"),
    "ARFF without data": ("@relation a\n@attribute b real\n", {}, "@data"),
    "wrong encoding": ("é,b\n1,2\n".encode("cp1252"), {"encoding": "utf-8"}, "--encoding"),
    "unknown encoding": ("a\n1\n", {"encoding": "klingon"}, "--encoding"),
    "long separator": ("a\n1\n", {"separator": "::"}, "--separator"),
    "unknown decimal": ("a\n1\n", {"decimal": ";"}, "--decimal"),
    "unknown order": ("a\n1\n", {"dates": "myd"}, "--dates"),
    "negative header": ("a\n1\n", {"header": -500}, "--header"),
    "sheet of a text file": ("a\n1\n", {"sheet": "a"}, "--sheet does not apply"),
    "query of a text file": ("a\n1\n", {"query": "SELECT 1"}, "--query does not apply"),
    "table of a list": ('[{"a": 1}]', {"table": "a"}, "--table does not apply"),
    "header of objects": ('[{"a": 1}]', {"header": 1}, "--header does not apply"),
    "table and query": ("a\n1\n", {"table": "a", "query": "SELECT 1"}, "not both"),
    "many columns": ("1," * limits.COLUMNS + "1\n", {}, "100,001 columns; the limit"),
    "many keys": ("[{" + ",".join(f'"{key}":1' for key in range(limits.COLUMNS + 1)) + "}]", {}, "columns; the limit"),
    "many cells": ("a," * 50_000 + "a\n" + "1\n" * 20_000, {"header": 1, "separator": ","}, "500,000,000 cells"),
    "long cell": (f"a,b\n{LONG},1\n", {}, "line 2 is longer than"),
    "late long cell": ("a,b\n" + "x,1\n" * 500 + f"{LONG},1\n", {}, "line 502 is longer than"),
    "long spaced cell": (f"a b\n{LONG} 1\n", {"separator": "space"}, "line 2 is longer than"),
    "long JSON value": (f'[{{"a": "{LONG}"}}]', {}, "longer than"),
    "long ARFF value": (f"@relation a\n@attribute b string\n@data\n{LONG}\n", {}, "line 4 is longer than"),
    "deep objects": ('{"a":' * 40 + "1" + "}" * 40, {}, "levels deep"),
    "deep lists": ("[" * 40 + "1" + "]" * 40, {}, "levels deep"),
    "very deep lists": ("[" * 100_000, {}, "levels deep"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_refusal_names_the_cause(read, fault):
    content, options, message = FAULTS[fault]
    with pytest.raises(UmbelError, match=message):
        read(content, **options)


@pytest.mark.parametrize(("name", "message"), [("absent.csv", "no such file"), ("", "directory"), ("a\0", "no such")])
def test_path_that_is_no_file(tmp_path, name, message):
    with pytest.raises(UmbelError, match=message):
        open_table(tmp_path / name, ReadOptions())


def test_a_wide_table_within_the_limit_is_read(read):
    table = read("".join(",".join(f"{row}{place}" for place in range(3000)) + "\n" for row in ("g", "0.", "7.")))
    assert (len(table.columns), table.column("g2999").numbers.tolist()) == (3000, [0.2999, 7.2999])


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_packed_files_that_unpack_to_too_much(read, monkeypatch):
    monkeypatch.setattr(limits, "FREELY_UNPACKED_BYTES", 1024**2)
    filling = b"1" * 20 * 1024**2
    with zipfile.ZipFile(book := io.BytesIO(saved(openpyxl.Workbook())), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", filling)
    for content in (gzip.compress(filling), book.getvalue()):
        with pytest.raises(UmbelError, match="unpacks to more than"):
            read(content)


def test_a_far_cell_counts_only_if_it_holds_something(read):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "a", 1
    book.active["XFD1000000"].number_format = "0.00"
    assert len(read(saved(book))) == 1
    book.active["XFD1000000"] = 1
    with pytest.raises(UmbelError, match="row 1,000,000 and column 16,384"):
        read(saved(book))


def write_sqlite(frame, path):
    with closing(sqlite3.connect(path)) as connection:
        frame.to_sql("a", connection)


def write_duckdb(frame, path):
    with duckdb.connect(path) as connection:
        connection.from_df(frame).create("a")


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "gzip": lambda frame, path: frame.to_csv(path, compression="gzip"),
    "json": lambda frame, path: frame.to_json(path, orient="split"),
    "xlsx": lambda frame, path: frame.to_excel(path, engine="openpyxl"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "sqlite": write_sqlite,
    "duckdb": write_duckdb,
}


@pytest.mark.parametrize("form", WRITERS)
def test_damaged_file_is_read_or_refused(read, penguins, tmp_path, form):
    WRITERS[form](penguins[:12], path := tmp_path / f"whole.{form}")
    whole, chance = path.read_bytes(), random.Random(0)
    assert len(read(whole)) == 12
    for _ in range(12):
        damaged = bytearray(whole[: chance.randrange(len(whole))] if chance.random() < 0.3 else whole)
        for place in chance.sample(range(len(damaged)), min(4, len(damaged))):
            damaged[place] = chance.randrange(256)
        with suppress(UmbelError):
            assert len(read(bytes(damaged))) > 0
