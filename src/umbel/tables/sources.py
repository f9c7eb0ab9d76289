"""Opens whatever a user points at. A file's format is told from its content."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from umbel.core.errors import UmbelError
from umbel.core.protocols import has_table
from umbel.core.scratch import scratch_folder
from umbel.core.shared_options import Shared
from umbel.tables import databases, limits, map_files
from umbel.tables.addresses import is_postgresql
from umbel.tables.arff import is_arff, read_arff
from umbel.tables.bad_lines import check_lines
from umbel.tables.column_types import Spelling, typed_columns
from umbel.tables.decoding import decoded, encoding_notes
from umbel.tables.delimited import delimited_lines, read_delimited
from umbel.tables.frames import cells_of_object
from umbel.tables.json_rows import is_json, read_json
from umbel.tables.records import line_count
from umbel.tables.table import Cells, Column, Reading, Table
from umbel.tables.text_arrays import in_one_piece
from umbel.tables.totals import without_summaries
from umbel.tables.workbooks import read_workbook

_MARKUP_START = re.compile(r"(?i)\s*<(?:\?xml|!doctype|html)")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_URL = re.compile(r"([a-z][a-z0-9+]+)://(.*)", re.DOTALL)


@dataclass(frozen=True)
class Request:
    """What the user said about how to read the source."""

    table: str | None = None
    query: str | None = None
    sheet: str | None = None
    separator: str | None = None
    header: int | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()
    skip_bad_lines: bool | None = None
    spark: str | None = None


def path_of(source: Any) -> Path | None:
    """The file that a source names, if it names one."""
    if not isinstance(source, str | os.PathLike) or source == "-" or is_postgresql(source):
        return None
    if isinstance(source, str) and (url := _URL.fullmatch(source)):
        if url[1] not in ("sqlite", "duckdb"):  # The rest of an address may hold a password.
            raise UmbelError(f"Cannot read a {url[1]}:// address. Umbel reads postgresql://, sqlite:// and duckdb://.")
        source = url[2].removeprefix("/")
    return Path(source).expanduser()


def open_table(source: Any, request: Request) -> Table:
    if isinstance(source, Table):
        return source
    if has_table(source):  # A prepared table, or labelled rows.
        return cast(Table, source.as_table())
    _check_request(request)
    path = path_of(source)
    name = path.name if path else "standard input" if isinstance(source, str) else "the table"
    with naming_source(path or name):
        cells = _read_stream(path, request) if path or isinstance(source, str) else cells_of_object(source)
        check_options_apply(cells.reading.format, request)
        check_lines(cells.reading, request.skip_bad_lines)
        if not cells.arrays or not len(cells.arrays[0]):
            raise UmbelError("It has no rows.")
        limits.check_shape(len(cells.arrays[0]), len(cells.arrays))
        cells = replace(cells, arrays=[in_one_piece(array) for array in cells.arrays])
        cells, columns = _typed(cells, spelling_of(request))
    columns = cells.with_source_types(columns)
    index = source.index if hasattr(source, "iloc") else None
    return Table(name, columns, cells.reading, cells.line_numbers, path and path.absolute(), cells.geometry, index)


def cells_of_file(path: Path) -> Cells:
    """A file's cells, untyped, and with no row taken off as a total or a footnote. The caller checks for bad lines."""
    return _read_stream(path, Request())


class Lines(Iterator[list[str]]):
    """The cells of each line of a text, however many it has. `reading` is complete after the last."""

    def __init__(self, path: Path, text: str, encoding: str, request: Request) -> None:
        notes = encoding_notes(text, encoding, request.encoding)
        self.reading = Reading("text", {"encoding": encoding}, line_count(text), notes=notes)
        self._cells = self._read(path, text, request)

    def __next__(self) -> list[str]:
        return next(self._cells)

    def _read(self, path: Path, text: str, request: Request) -> Iterator[list[str]]:
        with naming_source(path):
            for line, written, fault in delimited_lines(text, request.separator):
                if not any(cells := [cell.strip() for cell in written]):
                    self.reading.set_aside[line] = fault or "blank"
                yield cells
            check_lines(self.reading, request.skip_bad_lines)


def lines_of(path: Path, request: Request) -> Lines | None:
    """If the file is plain text that need not be a table."""
    with naming_source(path):
        data = _text_bytes(path) if os.path.isfile(path) else None  # noqa: PTH113 (it never raises)
        if data is None:
            return None
        text, encoding = decoded(data, request.encoding)
    return None if _MARKUP_START.match(text) or is_json(text) or is_arff(text) else Lines(path, text, encoding, request)


@contextmanager
def naming_source(name: Path | str) -> Iterator[None]:
    try:
        yield
    except UmbelError as error:
        raise UmbelError(f"Cannot read {name}. {error}") from error


def text_of(path: Path, encoding: str | None = None) -> str | None:
    """The text of a file that may not be a table, or None if it is not text."""
    data = _text_bytes(path)
    return None if data is None else decoded(data, encoding)[0]


def _text_bytes(path: Path) -> bytes | None:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UmbelError(f"{error.strerror}.") from error
    data = _unpacked(data) if data.startswith(b"\x1f\x8b") else data
    return None if database_format(data[:16]) or data.startswith(_WORKBOOK_STARTS) else data


def spelling_of(request: Request) -> Spelling:
    missing = [request.missing] if isinstance(request.missing, str) else request.missing or ()
    return Spelling(request.decimal, request.dates, [str(word) for word in missing])


def _check_request(request: Request) -> None:
    if request.table is not None and request.query is not None:
        raise UmbelError("Give --table or --query, not both.")
    if request.decimal not in (None, ".", ","):
        raise UmbelError("--decimal takes a point or a comma.")
    if request.dates not in (None, "dmy", "mdy", "ymd"):
        raise UmbelError("--dates takes dmy, mdy or ymd.")
    if (request.header or 0) < 0:
        raise UmbelError("--header takes the number of the header's line, or 0 for no header.")


def _read_stream(path: Path | None, request: Request) -> Cells:
    """Read a file, or standard input if there is no path."""
    try:
        if "\0" in str(path):
            raise FileNotFoundError
        if path and path.is_file():
            with path.open("rb") as file:
                magic = file.read(map_files.MAGIC_LENGTH)
            if map_files.is_shapefile(magic):
                return map_files.read_shapefile(path, request.table, request.encoding)
            if cells := _read_database(path, magic, request):
                return cells
        data = path.read_bytes() if path else sys.stdin.buffer.read()
    except FileNotFoundError:
        raise UmbelError("There is no such file.") from None
    except OSError as error:
        raise UmbelError(f"{error.strerror}.") from error
    if data.startswith(b"\x1f\x8b"):
        data = _unpacked(data)
    if cells := _read_binary(data, request):
        return cells
    text, encoding = decoded(data, request.encoding)
    del data  # A large file would otherwise stay in memory twice.
    cells = _read_text(text, request)
    cells.reading.choices["encoding"] = encoding
    cells.reading.notes += encoding_notes(text, encoding, request.encoding)
    return cells


def database_format(magic: bytes) -> str | None:
    if magic.startswith(b"SQLite format 3\0"):
        return "SQLite"
    if magic[8:12] == b"DUCK" and b"\0" in magic[12:16]:
        return "DuckDB"
    return "Parquet" if magic.startswith(b"PAR1") and not magic[4:16].decode("latin-1").isprintable() else None


def _read_database(path: Path, magic: bytes, request: Request) -> Cells | None:
    if map_files.is_geopackage(magic) and request.query is None:
        return map_files.read_geopackage(path, request.table)
    match database_format(magic):
        case "SQLite":
            return databases.read_sqlite(path, request.table, request.query)
        case "DuckDB":
            return databases.read_duckdb(path, request.table, request.query)
        case "Parquet":
            return databases.read_parquet(path)
    return None


def _read_binary(data: bytes, request: Request) -> Cells | None:
    if database_format(data[:16]):
        with scratch_folder() as folder:
            (path := folder / "table").write_bytes(data)
            return _read_database(path, data[: map_files.MAGIC_LENGTH], request)
    if map_files.is_shapefile(data):
        raise UmbelError("A shapefile is several files. Give the path of its .shp file, or a zip of them all.")
    if data.startswith(b"PK\x03\x04") and (cells := map_files.read_zipped_map(data, request.table, request.encoding)):
        return cells
    if data.startswith(_WORKBOOK_STARTS):
        return read_workbook(data, request.sheet, request.header)
    return None


def _read_text(text: str, request: Request) -> Cells:
    if _MARKUP_START.match(text):
        raise UmbelError("It is a web page or XML, not a table.")
    if request.separator is None and is_json(text):
        return map_files.read_geojson(text) or read_json(text, request.table, request.header)
    return read_arff(text) if is_arff(text) else read_delimited(text, request.separator, request.header)


def _unpacked(packed: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(packed)) as file:
            data = file.read(limits.unpacked_limit(len(packed)) + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UmbelError(f"Its gzip data is damaged ({error}).") from error
    limits.check_unpacked(len(data), len(packed))
    return data


def check_options_apply(found: str, request: Request) -> None:
    """An option that does nothing would leave its user believing that it had."""
    applies = {
        "query": ("SQLite", "DuckDB"),
        "table": ("SQLite", "DuckDB", "JSON", "GeoPackage", "shapefile"),
        "sheet": ("workbook",),
        "separator": ("text",),
        "header": ("text", "workbook", "JSON", "JSON Lines"),
    }
    for option, formats in applies.items():
        if getattr(request, option) is not None and found not in formats:
            raise UmbelError(f"--{option} does not apply to its format ({found}), only to: {', '.join(formats)}.")


def _typed(cells: Cells, spelling: Spelling) -> tuple[Cells, list[Column]]:
    """In files that people lay out by eye, totals and footnotes are taken off first."""
    if cells.reading.format in ("text", "workbook"):
        return without_summaries(cells, spelling)
    return cells, typed_columns(cells, spelling)


def request_of(options: Shared) -> Request:
    reading: dict[str, Any] = {name: value for name, value in options.items() if name not in ("threads", "quiet")}
    return Request(**reading)
