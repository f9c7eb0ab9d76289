"""Decides whether a file is scanned where it lies."""

from pathlib import Path

import duckdb

from umbel.core.errors import UmbelError
from umbel.lazy.embedded import OnDisk
from umbel.lazy.large_text import FIND_HEADER, text_copy
from umbel.lazy.peek import head_of
from umbel.tables import engine, limits
from umbel.tables.formats import databases
from umbel.tables.formats.databases import database_format
from umbel.tables.formats.parquet import range_index, scan_of
from umbel.tables.frames import names_of_arrow
from umbel.tables.layout.bad_lines import check_lines
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import check_options_apply, naming_source

CELLS_IN_MEMORY, TEXT_BYTES_IN_MEMORY = 10_000_000, 1024**3


def on_disk(path: Path | None, request: ReadOptions) -> OnDisk | None:
    """None for anything else, also a file with a fault: the ordinary reader has the words for that."""
    if not path or request.query is not None:
        return None
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            magic, size = file.read(16), path.stat().st_size
    except (OSError, ValueError):
        return None
    if file_format := database_format(magic):
        return _large_table(path, file_format, request) if file_format in ("Parquet", "DuckDB") else None
    return _large_text(path, request) if size > TEXT_BYTES_IN_MEMORY else None


def _large_table(path: Path, file_format: str, request: ReadOptions) -> OnDisk | None:
    try:
        check_options_apply(file_format, request)
        with engine.connect(path if file_format == "DuckDB" else None) as connection:
            table = databases.stored_table(connection, request.table) if file_format == "DuckDB" else None
            if file_format == "DuckDB" and table is None:
                return None
            stored = ".".join(map(engine.identifier, table)) if table else scan_of(path)
            rows = connection.sql(f"FROM {stored}")
            names, size = names_of_arrow(rows.columns), rows.count("*").fetchall()[0][0]
    except (OSError, ValueError, duckdb.Error, UmbelError):
        return None
    hides_key = ("rowid" if table else "file_row_number") in map(str.lower, names)
    if size * len(names) <= CELLS_IN_MEMORY or len(names) > limits.COLUMNS or hides_key:
        return None
    import pyarrow.parquet

    if not table and range_index(pyarrow.parquet.read_schema(path)):  # DuckDB would miss it.
        return None
    return OnDisk(path=path.absolute(), table=table, names=tuple(names))


def _large_text(path: Path, request: ReadOptions) -> OnDisk | None:
    """Its first lines say whether it can be read in pieces."""
    head = head_of(path, request)
    if head is None or head.reading.format != "text":
        return None
    if not (request.encoding or head.reading.choices["encoding"]).lower().startswith(("ascii", "utf-8", "utf8")):
        return None
    layout = head.reading.choices["separator"], FIND_HEADER if request.header is None else request.header
    with naming_source(path):
        copy = text_copy(path.absolute(), *layout)
        check_lines(copy.reading, request.skip_bad_lines)
    return OnDisk(path=path.absolute(), names=tuple(copy.names), text=layout)
