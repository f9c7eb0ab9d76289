"""Opens whatever a user points at. A file's format is told from its content."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from umbel.core.errors import UmbelError
from umbel.core.formats import FORMATS, FileFormat, in_reading_order
from umbel.core.hints import Hint, flag
from umbel.core.plugins import resolved
from umbel.core.protocols import has_table
from umbel.core.threads import map_columns
from umbel.tables import limits
from umbel.tables.addresses import is_postgresql
from umbel.tables.arrow.text import as_contiguous, filled_cells
from umbel.tables.decoding import encoding_notes
from umbel.tables.formats.databases import database_format
from umbel.tables.formats.delimited.reader import is_markup
from umbel.tables.formats.delimited.records import line_count
from umbel.tables.formats.delimited.uneven_lines import delimited_lines, dialect_of_lines, lists_of_cells
from umbel.tables.formats.long_form import is_xml_folder, widened
from umbel.tables.formats.workbooks import sniff_workbook
from umbel.tables.frames import cells_of_object
from umbel.tables.inference.column_types import ParseOptions, typed_columns
from umbel.tables.layout.bad_lines import check_lines
from umbel.tables.layout.totals import without_summaries
from umbel.tables.named_blanks import check_columns
from umbel.tables.read_options import ReadOptions
from umbel.tables.source_file import SourceFile
from umbel.tables.table import Cells, Reading, Table

_URL = re.compile(r"([a-z][a-z0-9+]+)://(.*)", re.DOTALL)


def path_of(source: object) -> Path | None:
    """The file that a source names, if it names one."""
    if not isinstance(source, str | os.PathLike) or source == "-" or is_postgresql(source):
        return None
    if isinstance(source, str) and (url := _URL.fullmatch(source)):
        if url[1] not in ("sqlite", "duckdb"):  # The rest of an address may hold a password.
            raise UmbelError(f"Cannot read a {url[1]}:// address. Umbel reads postgresql://, sqlite:// and duckdb://.")
        source = url[2].removeprefix("/")
    return Path(source).expanduser()


def open_table(source: Any, options: ReadOptions) -> Table:
    if isinstance(source, Table):
        return source
    if has_table(source):  # A prepared table, or labelled rows.
        table: Table = source.as_table()
        return table
    _check_options(options)
    path = path_of(source)
    if path and is_xml_folder(path):
        with naming_source(path):
            check_options_apply("XML", options)
        return widened(path, parse_options_of(options))
    name = path.name if path else "standard input" if isinstance(source, str) else "the table"
    with naming_source(path or name):
        cells = _read_file(path, options) if path or isinstance(source, str) else cells_of_object(source)
        check_options_apply(cells.reading.format, options)
        check_lines(cells.reading, options.skip_bad_lines)
        if not cells.arrays or not len(cells.arrays[0]):
            raise UmbelError("It has no rows.")
        limits.check_shape(len(cells.arrays[0]), len(cells.arrays))
        check_columns(parse_options_of(options).missing, cells.names)
        cells = replace(cells, arrays=map_columns(as_contiguous, cells.arrays, len(cells.arrays[0])))
        if cells.may_have_totals:
            cells, columns = without_summaries(cells, parse_options_of(options))
        else:
            columns = typed_columns(cells, parse_options_of(options))
    columns = cells.with_source_types(columns)
    index = source.index if hasattr(source, "iloc") else None
    return Table(name, columns, cells.reading, cells.line_numbers, path and path.absolute(), cells.geometry, index)


def cells_of_file(path: Path) -> Cells:
    """A file's cells, untyped, and with no row taken off as a total or a footnote. The caller checks for bad lines."""
    return _read_file(path, ReadOptions())


class Lines:
    """The cells of each line of a text, however many it has. `reading` is complete once `every` has been called."""

    def __init__(self, path: Path, text: str, encoding: str, options: ReadOptions) -> None:
        notes = encoding_notes(text, encoding, options.encoding)
        self.reading = Reading("text", {"encoding": encoding}, line_count(text), notes=notes)
        self._path, self._text, self._options = path, text, options
        self._dialect = dialect_of_lines(text, options.separator)

    def first(self, count: int) -> list[list[str]]:
        with naming_source(self._path):
            records = islice(delimited_lines(self._text, self._dialect), count)
            return [[cell.strip() for cell in record.cells] for record in records]

    def every(self) -> pa.LargeListArray:
        with naming_source(self._path):
            lines, numbers, faults = lists_of_cells(self._text, self._dialect)
            blank = numbers[filled_cells(lines) == 0].tolist()
            self.reading.set_aside |= {line: faults.get(line, "blank") for line in blank}
            check_lines(self.reading, self._options.skip_bad_lines)
        return lines


def lines_of(path: Path, options: ReadOptions) -> Lines | None:
    """If the file is plain text that need not be a table."""
    if not os.path.isfile(path):  # noqa: PTH113 (it never raises)
        return None
    with naming_source(path), SourceFile(path, options) as source:
        if next(_formats_of(source)) is not FORMATS["csv"] or is_markup(source):
            return None
        return Lines(path, source.text, source.encoding or "", options)


@contextmanager
def naming_source(name: Path | str) -> Iterator[None]:
    try:
        yield
    except UmbelError as error:
        raise error.restated(f"Cannot read {name}. ") from error


def text_of(path: Path, encoding: str | None = None) -> str | None:
    """The text of a file that may not be a table, or None if it is not text."""
    with SourceFile(path, ReadOptions(encoding=encoding)) as source:
        return None if database_format(source.head) or sniff_workbook(source) else source.text


def parse_options_of(options: ReadOptions) -> ParseOptions:
    missing = [options.missing] if isinstance(options.missing, str) else options.missing or ()
    return ParseOptions(
        options.decimal, options.dates, [word if isinstance(word, str) else str(word) for word in missing]
    )


def _check_options(options: ReadOptions) -> None:
    if options.table is not None and options.query is not None:
        raise UmbelError(Hint("Give {table} or {query}, not both."))
    if options.decimal not in (None, ".", ","):
        raise UmbelError(Hint("{decimal} takes a point or a comma."))
    if options.dates not in (None, "dmy", "mdy", "ymd"):
        raise UmbelError(Hint("{dates} takes dmy, mdy or ymd."))
    if (options.header or 0) < 0:
        raise UmbelError(Hint("{header} takes the number of the header's line, or 0 for no header."))


def _read_file(path: Path | None, options: ReadOptions) -> Cells:
    """Standard input if there is no path."""
    with SourceFile(path, options) as source:
        for file_format in _formats_of(source):
            if file_format.read and (cells := resolved(file_format.read)(source)) is not None:
                break
        if not isinstance(cells, Cells):  # A plug-in may give a data frame.
            cells = cells_of_object(cells)
            cells.reading.format = file_format.name
        if source.encoding:
            cells.reading.choices["encoding"] = source.encoding
            cells.reading.notes += encoding_notes(source.text, source.encoding, options.encoding)
        return cells


def _formats_of(source: SourceFile) -> Iterator[FileFormat]:
    """Those that it may have. The last is plain text."""
    return (entry for entry in in_reading_order() if entry.sniff and resolved(entry.sniff)(source))


def has_plug_in_format(path: Path) -> bool:
    """Its reader may need the whole file."""
    with SourceFile(path, ReadOptions()) as source:
        return any(entry.sniff and resolved(entry.sniff)(source) for entry in FORMATS.plug_ins().values())


def check_options_apply(format_name: str, options: ReadOptions) -> None:
    """An option that does nothing would leave its user believing that it had."""
    for option in ("query", "table", "sheet", "separator", "header"):
        if getattr(options, option) is not None:
            formats = [entry.name for entry in in_reading_order() if option in entry.options]
            if format_name not in formats:
                cause = f" does not apply to its format ({format_name}), only to: {', '.join(formats)}."
                raise UmbelError(flag(option) + cause)
