"""Reads CSV and its relatives."""

import glob
import re
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.scratch import scratch_folder
from umbel.core.threads import thread_count
from umbel.tables import limits
from umbel.tables.arrow.text import bytes_and_offsets
from umbel.tables.formats.delimited.formulas import unescape_formulas
from umbel.tables.formats.delimited.records import (
    LINE,
    NO_SEPARATOR,
    WHITESPACE,
    CsvDialect,
    line_count,
    normalise_text,
    records_in,
)
from umbel.tables.formats.delimited.separator import find_dialect
from umbel.tables.layout.grid import Body, GridLayout, Record, body_of, head_of, layout_of, table_in
from umbel.tables.source_file import SourceFile
from umbel.tables.table import Cells, Reading, distinct_names

_SHOWN_AS = {"\t": "tab", WHITESPACE: "space", NO_SEPARATOR: "none"}
_SEPARATOR_NAMES = {"\\t": "\t", "comma": ",", "semicolon": ";"} | {name: mark for mark, name in _SHOWN_AS.items()}
_BEFORE_EMPTY_LINE = re.compile(r"\n(?=\r?\n)|^(?=\r?\n)")
_MARKUP_START = re.compile(r"(?i)\s*<(?:\?xml|!doctype|html)")
EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]')
_CHARACTERS_IN_A_WRITE = _BYTES_IN_A_BLOCK = 1 << 20
_BYTES_FOR_A_COLUMN = 10_000
# DuckDB takes seconds to plan a query over more columns than this.
_WIDEST_FOR_DUCKDB = 1000


def is_markup(source: SourceFile) -> bool:
    return bool(_MARKUP_START.match(source.text))


def read_delimited(source: SourceFile) -> Cells:
    if is_markup(source):
        raise UmbelError("It is a web page or XML, not a table.")
    dialect, header = dialect_of(source.text, source.options.separator), source.options.header
    text = normalise_text(source.text, dialect)
    reading = Reading("text", choices_of(dialect), lines := line_count(text))
    layout = text_layout(text, dialect, header)
    limits.check_shape(lines, len(layout.names))
    passed = layout.head[layout.start.body].line - 1 if layout.start.body < len(layout.head) else lines
    cells = table_in(layout, body_of_text(text, range(1, lines + 1), passed, dialect, layout), reading)
    cells = replace(cells, separator=dialect.separator, may_have_totals=True)
    return with_formulas_restored(cells) if "'" in text else cells


def with_formulas_restored(cells: Cells) -> Cells:
    names = unescape_formulas(pa.array(cells.names, pa.string())).to_pylist()
    return replace(cells, names=distinct_names(names), arrays=list(map(unescape_formulas, cells.arrays)))


def dialect_of(text: str, separator: str | None) -> CsvDialect:
    """`separator` is what the user named."""
    if separator is None:
        hint = EXCEL_HINT.match(text)
        return find_dialect(text, hint[1] if hint else None)
    mark = _SEPARATOR_NAMES.get(separator.lower(), separator)
    if len(mark) != 1 or mark in '"\r\n\0':
        raise UmbelError(Hint("{separator} takes one character, or 'tab', 'space' or 'none'."))
    return find_dialect(text, mark)


def choices_of(dialect: CsvDialect) -> dict[str, str]:
    quotes = {"quotes": "single"} if dialect.single_quotes else {}
    return {"separator": _SHOWN_AS.get(dialect.separator, dialect.separator), **quotes}


def text_layout(text: str, dialect: CsvDialect, header: int | None) -> GridLayout:
    """Of normalised text."""
    head = head_of(records_in(text, dialect), header)
    if EXCEL_HINT.match(text):
        head[0] = Record(1, [])
    return layout_of(head, header, dialect.separator == ",")


def body_of_text(text: str, lines: range, passed: int, dialect: CsvDialect, layout: GridLayout) -> Body:
    """The records of normalised text, whose lines have these numbers, after the first `passed` of them."""
    start, width = sum(len(match[0]) for match in islice(LINE.finditer(text), passed)), len(layout.names)
    body = _regular_body(text, start, lines[passed:], dialect, width) if start < len(text) else None
    return body or body_of(records_in(text, dialect, lines.start + passed, start), width, layout.rows, layout.ragged)


def _regular_body(text: str, start: int, lines: range, dialect: CsvDialect, width: int) -> Body | None:
    """The quick reading of the `lines` from position `start` on, if each is one record and none is too long."""
    separator, quote = dialect.separator, "'" if dialect.single_quotes else '"'
    if separator == WHITESPACE or not separator.isascii() or (dialect.single_quotes and '"' in text):
        return None
    found = _read_plain(text, start, separator, width) if text.find(quote, start) < 0 else None
    if found is None and (found := _read_by_duckdb(text, start, separator, quote, width)) is None:
        return None
    empty = [] if found.num_rows == len(lines) else _empty_lines(text, start, lines.start)
    if found.num_rows + len(empty) != len(lines):
        return None
    numbers = np.delete(np.arange(lines.start, lines.stop), np.array(empty, int) - lines.start)
    return Body(found.columns, numbers, empty=empty)


def _read_plain(text: str, start: int, separator: str, width: int) -> pa.Table | None:
    """Arrow is the fastest, but takes no short rows, and would drop a stray quote without a word."""
    if text.startswith("\ufeff", start):  # It would drop that too.
        return None
    body = pa.py_buffer(text.encode())[len(text[:start].encode()) :]
    names, block = [str(index) for index in range(width)], max(_BYTES_IN_A_BLOCK, _BYTES_FOR_A_COLUMN * width)
    reading = csv.ReadOptions(use_threads=thread_count() > 1, block_size=block, column_names=names)
    as_text = csv.ConvertOptions(
        check_utf8=False,
        column_types=dict.fromkeys(names, pa.large_string()),
        null_values=[""],
        strings_can_be_null=True,
    )
    try:
        rows = csv.read_csv(body, reading, csv.ParseOptions(delimiter=separator, quote_char=False), as_text)
    except pa.ArrowInvalid:
        return None
    may_be_too_long = len(body) > limits.CELL_LENGTH
    longest = (pc.max(pc.binary_length(column)).as_py() or 0 for column in rows.columns)
    return None if may_be_too_long and max(longest) > limits.CELL_LENGTH else rows


def _read_by_duckdb(text: str, start: int, separator: str, quote: str, width: int) -> pa.Table | None:
    import duckdb

    from umbel.tables import engine

    has_quotes = quote in text
    if width > _WIDEST_FOR_DUCKDB or (has_quotes and any(f"{before} {quote}" in text for before in (separator, " "))):
        return None
    columns = ", ".join(f"'c{index}': 'VARCHAR'" for index in range(width))
    try:
        with scratch_folder() as folder, engine.connect() as connection:
            path = folder / "body.csv"
            with path.open("w", encoding="utf-8", newline="") as file:
                for index in range(start, len(text), _CHARACTERS_IN_A_WRITE):
                    file.write(text[index : index + _CHARACTERS_IN_A_WRITE])
            rows = connection.sql(
                f"""FROM read_csv({engine.literal(glob.escape(str(path)))}, auto_detect = false, header = false,
                delim = {engine.literal(separator)}, quote = {engine.literal(quote)}, escape = {engine.literal(quote)},
                strict_mode = true, null_padding = true, hive_partitioning = false,
                max_line_size = {limits.CELL_LENGTH}, columns = {{{columns}}})"""
            ).to_arrow_table()
    except (duckdb.Error, OSError):  # An error met while streaming reaches us through Arrow, as OSError.
        return None
    # DuckDB passes over spare empty cells, which may be the last ones of a row that has been pushed along.
    spare = text.count(separator, start) - rows.num_rows * (width - 1)
    return None if spare > 0 and (not has_quotes or spare > _count_in_cells(rows, separator)) else rows


def _count_in_cells(rows: pa.Table, separator: str) -> int:
    chunks = (chunk for column in rows.columns for chunk in column.chunks)
    return sum(bytes_and_offsets(chunk)[0].count(separator.encode()) for chunk in chunks)


def _empty_lines(text: str, start: int, first_line: int) -> list[int]:
    """The lines from position `start` on that the quick readers pass over without a word."""
    empty, line, counted_to = [], first_line, start
    for match in _BEFORE_EMPTY_LINE.finditer(text, max(start - 1, 0)):
        line, counted_to = line + text.count("\n", counted_to, match.end()), match.end()
        empty.append(line)
    return empty
