"""Reads CSV and its relatives."""

import csv
import glob
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from umbel.core.errors import UmbelError
from umbel.tables import engine, limits
from umbel.tables.formulas import unescaped
from umbel.tables.grid import Body, Record, body_of, chosen_start, column_names, table_in
from umbel.tables.header import HEAD_RECORDS
from umbel.tables.separator import WHITESPACE, find_separator
from umbel.tables.table import Cells, Reading

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": WHITESPACE, "comma": ",", "semicolon": ";"}
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_BEFORE_EMPTY_LINE = re.compile(r"\n(?=\r?\n)")
_SPACED_CELL = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]')
# No cell holds this mark, so a file read with it has one column.
_NO_SEPARATOR = "\x1f"
_SHOWN_AS = {"\t": "tab", WHITESPACE: "space", _NO_SEPARATOR: "none"}
_CHARACTERS_IN_A_WRITE = 1 << 20
# DuckDB takes seconds to plan a query over more columns than this.
_WIDEST_FOR_DUCKDB = 1000


def read_delimited(text: str, separator: str | None, header: int | None) -> Cells:
    text = text.removesuffix("\x1a")  # DOS marks the end of a file.
    hint = _EXCEL_HINT.match(text)
    if separator is not None:
        mark = _named_separator(separator)
    else:
        mark = (hint[1] if hint else find_separator(text)) or _NO_SEPARATOR
    text = _with_doubled_quotes(text, mark)
    lines = _line_count(text)
    reading = Reading("text", {"separator": _SHOWN_AS.get(mark, mark)}, lines)
    with _long_cells_allowed():
        records = _records(text, mark, lines)
        head = _head(records, header)
        if hint:
            head[0] = Record(1, [])
        start = chosen_start(head, header)
        names = column_names(head, start)
        limits.check_shape(lines, len(names))
        body = None
        if start.body < len(head) and mark != WHITESPACE and len(names) <= _WIDEST_FOR_DUCKDB:
            body = _regular_body(text, mark, head[start.body].line, lines, len(names))
        ragged = start.header is None and len({len(record.cells) for record in head[start.body :]}) > 2
        body = body or body_of(chain(head[start.body :], records), len(names), ragged)
    names += [""] * (len(body.arrays) - len(names))
    cells = table_in(head, start, unescaped(pa.array(names)).to_pylist(), body, reading)
    arrays = [unescaped(array) for array in cells.arrays] if "'" in text else cells.arrays
    return replace(cells, arrays=arrays, separator=mark)


def delimited_lines(text: str, separator: str | None) -> Iterator[list[str]]:
    """The cells of each line, however many it has."""
    if hint := _EXCEL_HINT.match(text):
        text, separator = text[hint.end() :], separator or hint[1]
    mark = _named_separator(separator) if separator else find_separator(text) or _likeliest_mark(text)
    return ([cell.strip() for cell in one.cells] for one in _records(text, mark, _line_count(text)))


def _likeliest_mark(text: str) -> str:
    """For lines too uneven for a table. Spaces part cells if few words make many lines."""
    lines = set(text[:_CHARACTERS_IN_A_WRITE].splitlines()) - {""}
    words = {word for line in lines for word in line.split()}
    is_spaced = len(words) < len(lines) or all(word.isdigit() for word in words)
    return max(
        (WHITESPACE if is_spaced else _NO_SEPARATOR, *",;\t|"), key=lambda mark: mark != WHITESPACE and text.count(mark)
    )


def _named_separator(name: str) -> str:
    separator = _SEPARATOR_NAMES.get(name.lower(), name)
    if len(separator) != 1 or separator in '"\r\n\0':
        raise UmbelError("--separator takes one character, or 'tab' or 'space'.")
    return separator


def _with_doubled_quotes(text: str, separator: str) -> str:
    """Spark and MySQL put a backslash before a quote inside a cell, where others double the quote."""
    mark = re.escape(separator)
    opening = rf'(?<![^{mark}\r\n])"'
    if "\\" not in text or not re.search(rf'{opening}[^"\n]*\\"[^"{mark}\r\n]', text):
        return text
    escapes = {r"\"": '""', r"\\": "\\"}
    return re.sub(
        rf'(?s){opening}(?:[^"\\]|\\.)*+"',
        lambda cell: re.sub(r'\\["\\]', lambda escape: escapes[escape[0]], cell[0]),
        text,
    )


def _line_count(text: str) -> int:
    lone_returns = text.count("\r") - text.count("\r\n") if "\r" in text else 0
    return text.count("\n") + lone_returns + (not text.endswith(("\n", "\r")))


def _head(records: Iterator[Record], header: int | None) -> list[Record]:
    head = []
    for record in islice(records, HEAD_RECORDS + (header or 0)):
        limits.check_shape(1, len(record.cells))
        head.append(record)
    return head


@contextmanager
def _long_cells_allowed() -> Iterator[None]:
    before = csv.field_size_limit(limits.CELL_LENGTH)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _records(text: str, separator: str, line_count: int) -> Iterator[Record]:
    lines = (match[0] for match in _LINE.finditer(text))
    if separator == WHITESPACE:
        for number, line in enumerate(lines, 1):
            cells = [bare or quoted.replace('""', '"') for quoted, bare in _SPACED_CELL.findall(line)]
            if len(line) > limits.CELL_LENGTH and max(map(len, cells), default=0) > limits.CELL_LENGTH:
                raise UmbelError(f"A cell on line {number:,} is longer than {limits.CELL_LENGTH:,} characters.")
            yield Record(number, cells)
        return
    # A last line that only an open quote can swallow.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=separator, skipinitialspace=True)
    first = 1
    try:
        for cells in reader:
            if reader.line_num > line_count:
                if cells:
                    raise UmbelError(f"A quote that opens on line {first:,} is never closed.")
                return
            if reader.line_num > first:
                _check_quotes(cells, separator, first, reader.line_num)
            yield Record(first, cells)
            first = reader.line_num + 1
    except csv.Error as error:
        raise UmbelError(
            f"A cell on line {first:,} is longer than {limits.CELL_LENGTH:,} characters, or its quote is never closed."
        ) from error


def _check_quotes(cells: list[str], separator: str, first: int, last: int) -> None:
    """Two stray quotes in a column would silently turn the rows between them into one cell."""
    width = len(cells)
    for place, cell in enumerate(cells):
        counts = [line.count(separator) for line in re.split(r"\r\n?|\n", cell)]
        shaped_as_rows = counts == [width - 1 - place, *[width - 1] * (len(counts) - 2), place]
        if width > 2 and shaped_as_rows and re.search(r"\d", cell) and f"{separator} " not in cell:
            raise UmbelError(f"A quote on line {first:,} is not closed until line {last:,}, and takes in whole rows.")


def _regular_body(text: str, separator: str, first_line: int, lines: int, width: int) -> Body | None:
    """DuckDB's quick reading, if no record spans lines or is too long. Otherwise the line numbers need `csv`."""
    if '"' in text and f'{separator} "' in text:
        return None
    start = sum(len(match[0]) for match in islice(_LINE.finditer(text), first_line - 1))
    try:
        found = _read_by_duckdb(text, start, separator, width)
    except (duckdb.Error, OSError):  # An error met while streaming reaches us through Arrow, as OSError.
        return None
    numbers = np.arange(first_line, lines + 1)
    empty = [] if found.num_rows == len(numbers) else _empty_lines(text, start, first_line)
    if found.num_rows + len(empty) != len(numbers):
        return None
    return Body(found.columns, np.delete(numbers, np.array(empty, int) - first_line), empty=empty)


def _read_by_duckdb(text: str, start: int, separator: str, width: int) -> Any:
    columns = ", ".join(f"'c{place}': 'VARCHAR'" for place in range(width))
    with tempfile.TemporaryDirectory(prefix="umbel-") as folder, engine.connect() as connection:
        path = Path(folder, "body.csv")
        with path.open("w", encoding="utf-8", newline="") as file:
            for place in range(start, len(text), _CHARACTERS_IN_A_WRITE):
                file.write(text[place : place + _CHARACTERS_IN_A_WRITE])
        return connection.sql(
            f"""FROM read_csv({engine.literal(glob.escape(str(path)))}, auto_detect = false, header = false,
            delim = {engine.literal(separator)}, quote = '"', escape = '"', strict_mode = true, null_padding = true,
            hive_partitioning = false, max_line_size = {limits.CELL_LENGTH}, columns = {{{columns}}})"""
        ).to_arrow_table()


def _empty_lines(text: str, start: int, first_line: int) -> list[int]:
    """The lines from position `start` on that DuckDB passes over without a word."""
    empty, line, counted_to = [], first_line, start
    for match in _BEFORE_EMPTY_LINE.finditer(text, max(start - 1, 0)):
        line, counted_to = line + text.count("\n", counted_to, match.end()), match.end()
        empty.append(line)
    return empty
