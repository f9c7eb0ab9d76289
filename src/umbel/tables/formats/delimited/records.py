"""Cuts delimited text into records.

The csv module only gets well-formed lines: it would drop stray quotes, and join the lines between two of them.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from umbel.core.errors import UmbelError
from umbel.tables import limits
from umbel.tables.layout.bad_lines import OPEN_QUOTE
from umbel.tables.layout.grid import Record

WHITESPACE = " "
# No cell holds this mark, so a file read with it has one column.
NO_SEPARATOR = "\x1f"
LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_LINE_BREAK = re.compile(r"\r\n?|\n")
_TERMINATOR = re.compile(r";+ *(?![^\r\n])")
# A quoted cell that holds so many separators, each just where a row would have it, is rows.
_SEPARATORS_PROVING_ROWS = 8


@dataclass(frozen=True)
class CsvDialect:
    separator: str
    single_quotes: bool = False  # they enclose a cell, as double quotes always do
    terminated: bool = False  # each line ends in semicolons that belong to no cell


def normalise_text(text: str, dialect: CsvDialect) -> str:
    """The same lines with no terminators, and with quotes inside cells doubled."""
    text = _TERMINATOR.sub("", text) if dialect.terminated else text
    for quote in _quotes(dialect) if "\\" in text else ():
        text = _with_doubled_quotes(text, dialect.separator, quote)
    return text


def line_count(text: str) -> int:
    lone_returns = text.count("\r") - text.count("\r\n") if "\r" in text else 0
    return text.count("\n") + lone_returns + (not text.endswith(("\n", "\r")))


def records_in(text: str, dialect: CsvDialect, first_line: int = 1, position: int = 0) -> Iterator[Record]:
    """A cell keeps its spaces, and any quotes that do not enclose it."""
    separator, number = dialect.separator, first_line
    for line in LINE.finditer(text, position):
        if line.start() < position:  # It is part of the record before.
            continue
        content, position, breaks = line[0].rstrip("\r\n"), line.end(), 0
        cells: list[str] | None
        if '"' not in content and not (dialect.single_quotes and "'" in content):
            cells = content.split() if separator == WHITESPACE else content.split(separator) if content else []
        elif separator == WHITESPACE:
            cells = list(map(_unquoted, _spaced_cell(_quotes(dialect)).findall(content)))
        elif (cells := _well_formed(content, dialect)) is None:
            cells, end = _quoted_record(text, line.start(), dialect)
            if cells and end > position:
                if _takes_in_rows(cells, separator):
                    cells = None
                else:
                    position, breaks = end, line_count(text[position:end])
        if cells and position - line.start() > limits.CELL_LENGTH and max(map(len, cells)) > limits.CELL_LENGTH:
            raise UmbelError(f"A cell on line {number:,} is longer than {limits.CELL_LENGTH:,} characters.")
        yield Record(number, [], OPEN_QUOTE) if cells is None else Record(number, cells)
        number += 1 + breaks


def _quotes(dialect: CsvDialect) -> str:
    return "\"'" if dialect.single_quotes else '"'


def _well_formed(line: str, dialect: CsvDialect) -> list[str] | None:
    if dialect.single_quotes or ' "' in line:
        return None
    try:
        return next(csv.reader((line,), _strict(dialect.separator)))
    except csv.Error:
        return None


@cache
def _strict(separator: str) -> Any:
    return csv.reader((), delimiter=separator, strict=True).dialect


def _quoted_record(text: str, position: int, dialect: CsvDialect) -> tuple[list[str] | None, int]:
    """The cells of the record that starts here, and where it ends. No cells if a quote is left open."""
    cells = []
    for match in _cell(dialect).finditer(text, position):
        quoted, bare, ending = match.groups()
        if ending is None:
            break
        cells.append(bare if quoted is None else quoted[1:-1].replace(quoted[0] * 2, quoted[0]))
        if ending != dialect.separator:
            return cells, match.end()
    return None, position


@cache
def _cell(dialect: CsvDialect) -> re.Pattern[str]:
    """A cell and what ends it, or else nothing. Only a cell in well-formed double quotes may span lines."""
    mark = re.escape(dialect.separator)
    enclosed = [r'"(?:[^"]++|"")*+"', *([r"'(?:[^'\r\n]++|'')*+'"] if dialect.single_quotes else [])]
    # Quotes inside that nobody doubled, as in "a 5" nail", unless one of them opens the next cell.
    enclosed += [rf"{quote}(?:(?!{mark} *{quote})[^\r\n])*?{quote}" for quote in _quotes(dialect)]
    bare = rf'(?: *"[^"\r\n]*+(?<!{mark})"|(?! *"))[^{mark}\r\n]*+'
    return re.compile(rf"(?: *({'|'.join(enclosed)}) *|({bare}))({mark}|\r\n?|\n|\Z)|")


@cache
def _spaced_cell(quotes: str) -> re.Pattern[str]:
    enclosed = "|".join(f"{quote}(?:[^{quote}]|{quote}{quote})*+{quote}" for quote in quotes)
    return re.compile(rf"({enclosed})(?!\S)|(\S+)")


def _unquoted(cell: tuple[str, str]) -> str:
    quoted, bare = cell
    return bare or quoted[1:-1].replace(quoted[0] * 2, quoted[0])


def _takes_in_rows(cells: list[str], separator: str) -> bool:
    """Two stray quotes in a column would silently turn the rows between them into one cell."""
    width = len(cells)
    for index, cell in enumerate(cells):
        if width < 2 or separator not in cell:
            continue
        counts = [line.count(separator) for line in _LINE_BREAK.split(cell)]
        if counts == [width - 1 - index, *[width - 1] * (len(counts) - 2), index]:
            is_unlike_prose = sum(counts) > 1 and re.search(r"\d", cell) and f"{separator} " not in cell
            if is_unlike_prose or sum(counts) >= _SEPARATORS_PROVING_ROWS:
                return True
    return False


def _with_doubled_quotes(text: str, separator: str, quote: str) -> str:
    """Spark and MySQL put a backslash before a quote inside a cell, where others double the quote."""
    mark = re.escape(separator)
    opening = rf"(?<![^{mark}\r\n]){quote}"
    if not re.search(rf"{opening}[^{quote}\n]*\\{quote}[^{quote}{mark}\r\n]", text):
        return text
    escapes = {f"\\{quote}": quote * 2, r"\\": "\\"}
    return re.sub(
        rf"(?s){opening}(?:[^{quote}\\]|\\.)*+{quote}",
        lambda cell: re.sub(rf"\\[{quote}\\]", lambda escape: escapes[escape[0]], cell[0]),
        text,
    )
