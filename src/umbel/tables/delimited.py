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
_SPACED_CELL = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]')
# No cell holds this mark, so a file read with it has one column.
_NO_SEPARATOR = "\x1f"
# DuckDB takes seconds to plan a query over more columns than this.
_WIDEST_FOR_DUCKDB = 1000


def read_delimited(text: str, separator: str | None, header: int | None) -> Cells:
    text = text if not text.endswith("\x1a") else text[:-1]  # DOS marks the end of a file.
    if separator is not None:
        separator = _SEPARATOR_NAMES.get(separator.lower(), separator)
        if len(separator) != 1 or separator in '"\r\n':
            raise UmbelError("--separator takes one character, or 'tab' or 'space'.")
    hint = _EXCEL_HINT.match(text)
    separator = separator or (hint[1] if hint else find_separator(text))
    reading = Reading(
        "text", {"separator": {"\t": "tab", WHITESPACE: "space"}.get(separator or "", separator or "none")}
    )
    returns = text.count("\r")
    reading.lines = text.count("\n") + (returns and returns - text.count("\r\n")) + (not text.endswith(("\n", "\r")))
    with _long_cells_allowed():
        records = _records(text, separator or _NO_SEPARATOR)
        head = list(islice(records, HEAD_RECORDS + (header or 0)))
        if hint:
            head[0] = Record(1, [])
        start = chosen_start(head, header)
        names = column_names(head, start)
        limits.check_shape(reading.lines, len(names))
        body = None
        if start.body < len(head) and separator != WHITESPACE and len(names) <= _WIDEST_FOR_DUCKDB:
            body = _regular_body(text, separator or _NO_SEPARATOR, head[start.body].line, reading.lines, len(names))
        ragged = start.header is None and len({len(record.cells) for record in head[start.body :]}) > 2
        body = body or body_of(chain(head[start.body :], records), len(names), ragged)
        names += [""] * (len(body.arrays) - len(names))
    cells = table_in(head, start, unescaped(pa.array(names)).to_pylist(), body, reading)
    return replace(cells, arrays=[unescaped(array) for array in cells.arrays], separator=separator or "")


@contextmanager
def _long_cells_allowed() -> Iterator[None]:
    before = csv.field_size_limit(limits.CELL_LENGTH)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _records(text: str, separator: str) -> Iterator[Record]:
    lines = (match[0] for match in _LINE.finditer(text))
    if separator == WHITESPACE:
        for number, line in enumerate(lines, 1):
            yield Record(number, [bare or quoted.replace('""', '"') for quoted, bare in _SPACED_CELL.findall(line)])
        return
    # A last line that only an open quote can swallow.
    reader = csv.reader(chain(lines, ["\0"]), delimiter=separator, skipinitialspace=True)
    first = 1
    try:
        for cells in reader:
            if cells and cells[-1].endswith("\0"):
                if cells != ["\0"]:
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
    """Two stray quotes would silently turn the rows between them into one cell."""
    for cell in cells:
        inner = cell.splitlines()[1:-1]
        if (
            len(cells) > 2
            and inner
            and all(line.count(separator) == len(cells) - 1 for line in inner)
            and any(character.isdigit() for character in inner[0])
            and f"{separator} " not in inner[0]
        ):
            raise UmbelError(f"A quote on line {first:,} is not closed until line {last:,}, and takes in whole rows.")


def _regular_body(text: str, separator: str, first_line: int, lines: int, width: int) -> Body | None:
    """DuckDB's quick reading, if each remaining line is one whole record. Otherwise the line numbers need `csv`."""
    if f'{separator} "' in text:
        return None
    skipped = sum(len(match[0]) for match in islice(_LINE.finditer(text), first_line - 1))
    columns = ", ".join(f"'c{place}': 'VARCHAR'" for place in range(width))
    with tempfile.TemporaryDirectory(prefix="umbel-") as folder, engine.connect() as connection:
        path = Path(folder, "body.csv")
        stop = len(text[-1000:].rstrip("\r\n")) + max(len(text) - 1000, 0)
        closing_blanks = max(len(_LINE.findall(text, stop)) - 1, 0)
        path.write_text(text[skipped:stop], encoding="utf-8", newline="")
        try:
            found = connection.sql(
                f"""FROM read_csv({engine.literal(glob.escape(str(path)))}, auto_detect = false, header = false,
                delim = {engine.literal(separator)}, quote = '"', escape = '"', strict_mode = true,
                max_line_size = {limits.CELL_LENGTH}, columns = {{{columns}}})"""
            ).to_arrow_table()
        except (duckdb.Error, OSError):  # An error met while streaming reaches us through Arrow, as OSError.
            return None
    if found.num_rows != lines - closing_blanks - first_line + 1:
        return None
    blanks = pa.nulls(closing_blanks, pa.large_string())
    arrays = [pa.concat_arrays([*column.chunks, blanks]) for column in found.columns]
    return Body(arrays, np.arange(first_line, lines + 1))
