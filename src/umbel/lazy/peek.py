"""The names of a source's tables and columns, for the cost of reading its head."""

import sqlite3
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import duckdb

from umbel.core import sessions
from umbel.core.errors import UmbelError
from umbel.core.formats import table_option_for
from umbel.core.outline import UNKNOWN, Outline
from umbel.core.paths import Stamp, stamp_of
from umbel.core.scratch import scratch_folder
from umbel.lazy.large_text import open_decompressed
from umbel.lazy.servers.addresses import is_remote, open_remote, postgresql_at
from umbel.tables import engine
from umbel.tables.addresses import is_postgresql
from umbel.tables.formats import databases, map_files
from umbel.tables.formats.databases import database_format
from umbel.tables.formats.parquet import scan_of
from umbel.tables.frames import names_of_arrow
from umbel.tables.layout.header import HEAD_RECORDS
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import has_plug_in_format, open_table, path_of
from umbel.tables.table import Table

_SMALL_BYTES = 256 * 1024
_HEAD_BYTES = 2 * 1024**2
_HEAD_LINES = 5 * HEAD_RECORDS
_DATABASE_ERRORS = (duckdb.Error, sqlite3.Error, OSError, RuntimeError, UnicodeError)


def outline_of(source: str | Path, request: ReadOptions) -> Outline:
    """`UNKNOWN` when only a full reading can tell. Raises only where a full reading would."""
    if is_remote(source, request.spark):
        return UNKNOWN if request.spark else Outline(tuple(open_remote(source, request).fields))
    path = path_of(source)
    if path is None or not path.is_file():
        return UNKNOWN
    try:
        with path.open("rb") as file:
            magic = file.read(map_files.MAGIC_LENGTH)
    except OSError as error:
        raise UmbelError(f"Cannot read {path}. {error.strerror}.") from error
    if map_files.is_shapefile(magic) or map_files.is_geopackage(magic):
        return UNKNOWN
    try:
        match database_format(magic):
            case "SQLite":
                return _of_sqlite(path, request)
            case "DuckDB":
                return _of_duckdb(path, request)
            case "Parquet":
                with engine.connect() as connection:
                    return _named(connection.sql(f"FROM {scan_of(path)}").columns)
    except _DATABASE_ERRORS:
        return UNKNOWN
    except UmbelError as error:
        raise error.restated(f"Cannot read {path}. ", "table") from None
    return _of_head(path, request)


def _of_duckdb(path: Path, request: ReadOptions) -> Outline:
    with engine.connect(path) as connection:
        if request.query is not None:
            kinds = [statement.type for statement in connection.extract_statements(request.query)]
            return _named(connection.sql(request.query).columns) if kinds == [duckdb.StatementType.SELECT] else UNKNOWN
        tables = databases.duckdb_tables(connection)
        chosen = tables[databases.choose_table(list(tables), request.table)][:2]
        return _named(connection.sql(f"FROM {'.'.join(map(engine.identifier, chosen))}").columns)


def _of_sqlite(path: Path, request: ReadOptions) -> Outline:
    with closing(databases.connect_sqlite(path)) as connection:
        if request.query is not None:
            # As a subquery it can only be a SELECT. A repeated name comes back numbered in SQLite's own way.
            cursor = connection.execute(f"SELECT * FROM ({request.query.strip().rstrip(';')}\n) LIMIT 0")
            names = [column[0] for column in cursor.description]
            return UNKNOWN if any(":" in name for name in names) else _named(names)
        table = databases.choose_table(list(databases.sqlite_tables(connection)), request.table)
        cursor = connection.execute(f"SELECT * FROM {engine.identifier(table)} LIMIT 0")
        return _named([column[0] for column in cursor.description])


def _named(names: list[str]) -> Outline:
    return Outline(tuple(names_of_arrow(names)))


def head_of(path: Path, request: ReadOptions) -> Table | None:
    """The first lines of a text file as a table, if they make one."""
    if has_plug_in_format(path) or (head := _first_bytes(path)) is None:
        return None
    lines = head.splitlines(keepends=True)[:-1][: _HEAD_LINES + (request.header or 0)]
    with scratch_folder() as folder:
        (copy := folder / "head").write_bytes(b"".join(lines))
        try:
            return open_table(copy, replace(request, missing=(), skip_bad_lines=True))
        except UmbelError:
            return None


def _first_bytes(path: Path) -> bytes | None:
    try:
        with open_decompressed(path) as file:
            return file.read(_HEAD_BYTES)
    except (OSError, UmbelError):
        return None


def _of_head(path: Path, request: ReadOptions) -> Outline:
    if (head := _first_bytes(path)) is not None and len(head) <= _SMALL_BYTES:
        return Outline(tuple(open_table(path, request).by_name))
    if (table := head_of(path, request)) is None:
        return UNKNOWN
    # Later rows can bring new keys to JSON, and can change the guess at any encoding but UTF-8.
    is_guessed = request.encoding is None and not table.reading.choices.get("encoding", "").lower().startswith("utf-8")
    if table.reading.format not in ("text", "ARFF") or len(table) < HEAD_RECORDS:
        return UNKNOWN
    if is_guessed and not all(name.isascii() for name in table.by_name):
        return UNKNOWN
    return Outline(tuple(table.by_name), ("column_",))  # A column with no name may have its first cell further down.


def sheets_in(path: Path) -> list[str]:
    return _sheets_in(path, stamp) if table_option_for(path.name) == "sheet" and (stamp := stamp_of(path)) else []


@lru_cache(maxsize=32)
def _sheets_in(path: Path, stamp: Stamp) -> list[str]:
    from umbel.tables.formats.workbooks import sheets_of

    with suppress(OSError, UmbelError):
        return sheets_of(path.read_bytes())
    return []


def tables_in(source: str) -> list[str]:
    if is_postgresql(source):
        server = postgresql_at(source)
        from umbel.lazy.servers.postgresql_tables import tables_of

        with sessions.shared():
            return list(tables_of(server)[0])
    try:
        if path := path_of(source):
            with path.open("rb") as file:
                kind = database_format(file.read(16))
            if kind == "DuckDB":
                with engine.connect(path) as connection:
                    return sorted(databases.duckdb_tables(connection))
            if kind == "SQLite":
                with closing(databases.connect_sqlite(path)) as stored:
                    return sorted(databases.sqlite_tables(stored))
    except (OSError, sqlite3.Error, duckdb.Error) as error:
        raise UmbelError(f"Cannot list the tables. {engine.first_line(error)}.") from error
    raise UmbelError("The source is no SQLite, DuckDB or PostgreSQL database, so it has no tables to list.")
