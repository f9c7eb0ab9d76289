"""Delimited text whose lines may have any number of cells, as baskets have."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Ints
from umbel.tables import limits
from umbel.tables.arrow.text import TEXT_LISTS
from umbel.tables.formats.delimited.reader import EXCEL_HINT, dialect_of
from umbel.tables.formats.delimited.records import NO_SEPARATOR, WHITESPACE, CsvDialect, normalise_text, records_in
from umbel.tables.layout.grid import Record

_CHARACTERS_SNIFFED = 1 << 20


def dialect_of_lines(text: str, separator: str | None) -> CsvDialect:
    dialect = dialect_of(text, separator)
    is_unknown = separator is None and dialect.separator == NO_SEPARATOR
    return replace(dialect, separator=_likeliest_mark(text)) if is_unknown else dialect


def delimited_lines(text: str, dialect: CsvDialect) -> Iterator[Record]:
    return islice(records_in(normalise_text(text, dialect), dialect), 1 if EXCEL_HINT.match(text) else 0, None)


def lists_of_cells(text: str, dialect: CsvDialect) -> tuple[pa.LargeListArray, Ints, dict[int, str]]:
    """Each record's trimmed cells, its line, and the faults by their lines."""
    if (lists := _split_by_arrow(text, dialect)) is not None:
        lines, faults = np.arange(1, len(lists) + 1), {}
    else:
        records = list(delimited_lines(text, dialect))
        lists = pa.array([record.cells for record in records], TEXT_LISTS)
        lines = np.array([record.line for record in records], np.int64)
        faults = {record.line: record.fault for record in records if record.fault}
    return pa.LargeListArray.from_arrays(lists.offsets, pc.utf8_trim_whitespace(lists.values)), lines, faults


def _split_by_arrow(text: str, dialect: CsvDialect) -> pa.Array | None:
    """If no cell is quoted, and none too long."""
    if '"' in text or dialect.single_quotes or EXCEL_HINT.match(text):
        return None
    text = normalise_text(text, dialect)
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").values
    lines = lines[:-1] if text.endswith("\n") else lines
    if pc.max(pc.binary_length(lines)).as_py() > limits.CELL_LENGTH:
        return None
    if dialect.separator == WHITESPACE:
        return pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines)).cast(TEXT_LISTS)
    return pc.split_pattern(lines, dialect.separator).cast(TEXT_LISTS)


def _likeliest_mark(text: str) -> str:
    """For lines too uneven for a table. Spaces part cells if few words make many lines."""
    lines = set(text[:_CHARACTERS_SNIFFED].splitlines()) - {""}
    words = {word for line in lines for word in line.split()}
    is_spaced = len(words) < len(lines) or all(word.isdigit() for word in words)
    marks = WHITESPACE if is_spaced else NO_SEPARATOR, *",;\t|"
    return max(marks, key=lambda mark: mark != WHITESPACE and text.count(mark))
