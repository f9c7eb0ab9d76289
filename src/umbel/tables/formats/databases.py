"""Reads DuckDB and SQLite files. Neither is ever changed."""

import json
import re
import sqlite3
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import duckdb
import pyarrow as pa

from umbel.core.errors import UmbelError, listing, pick_name
from umbel.core.hints import Hint
from umbel.tables import engine
from umbel.tables.frames import cells_of_arrays, cells_of_arrow
from umbel.tables.source_file import SourceFile
from umbel.tables.table import Cells, Declared, Reading, distinct_names

# Errors met while streaming reach us through Arrow, and a name that is not UTF-8 fails in the Python binding.
DUCKDB_ERRORS = (duckdb.Error, OSError, RuntimeError, UnicodeError)
_SQLITE_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.large_string(), bytes: pa.large_binary()}


def stored_table(connection: duckdb.DuckDBPyConnection, table: str | None) -> tuple[str, str] | None:
    """The schema and name of the DuckDB table that a user means; None for a view."""
    tables = duckdb_tables(connection)
    schema, name, kind = tables[choose_table(tables, table)]
    return (schema, name) if kind == "BASE TABLE" else None


def duckdb_tables(connection: duckdb.DuckDBPyConnection) -> dict[str, tuple[str, str, str]]:
    rows = connection.sql("SELECT table_schema, table_name, table_type FROM information_schema.tables").fetchall()
    return {row[1] if row[0] == "main" else f"{row[0]}.{row[1]}": row for row in rows}


def is_read_as_text(duckdb_type: str) -> bool:
    """Arrow has nothing that holds these."""
    return duckdb_type in ("UHUGEINT", "BIGNUM", "BIT", "TIME WITH TIME ZONE") or duckdb_type.startswith("GEOMETRY")


def lossless_sql(column: str, duckdb_type: str) -> str:
    return f"CAST({column} AS TEXT)" if is_read_as_text(duckdb_type) else column


def sniff_duckdb(source: SourceFile) -> bool:
    return database_format(source.head) == "DuckDB"


def read_duckdb(source: SourceFile) -> Cells:
    path, table, query = source.path, source.options.table, source.options.query
    try:
        with engine.connect(path) as connection:
            stored = duckdb_tables(connection)
            tables = {name: ".".join(map(engine.identifier, row[:2])) for name, row in stored.items()}
            reading = Reading("DuckDB")
            sql = _query(tables, table, query, reading)
            if [statement.type for statement in connection.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                raise UmbelError(Hint("{query} takes one SELECT statement."))
            reading.tables += [(path.absolute(), name) for name in _duckdb_tables_under(connection, sql)]
            rows = connection.sql(sql)
            types = list(map(str, rows.types))
            exact = rows.project(", ".join(lossless_sql(f"#{index}", kind) for index, kind in enumerate(types, 1)))
            cells = cells_of_arrow(exact.to_arrow_table().rename_columns(rows.columns), reading)
            declared = {name: Declared("DuckDB", kind) for name, kind in zip(cells.names, types, strict=True)}
            return replace(cells, declared=declared)
    except DUCKDB_ERRORS as error:
        raise UmbelError(f"{engine.first_line(error)}.") from error


def _duckdb_tables_under(connection: duckdb.DuckDBPyConnection, sql: str) -> list[str]:
    """Those that the query's plan scans, before any scan is optimised away."""
    connection.execute("PRAGMA disable_optimizer")
    try:
        plan = connection.sql(sql).explain(format="json")
    finally:
        connection.execute("PRAGMA enable_optimizer")
    scanned = [json.loads(name) for name in re.findall(r'"Table": ("(?:[^"\\]|\\.)*")', plan)]
    names = {name for _, name, _ in duckdb_tables(connection).values()}
    return sorted(name for name in names for full in scanned if full.endswith((f".{name}", engine.identifier(name))))


def connect_sqlite(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{sqlite_uri(path.absolute())}?mode=ro", uri=True)


def sqlite_uri(path: PurePath) -> str:
    """SQLite takes no host in a URI, so a Windows share's server goes into the path."""
    return "file://" + re.sub("^(?!/)", "//", path.as_uri().removeprefix("file://"))


def sqlite_tables(connection: sqlite3.Connection) -> dict[str, str]:
    rows = connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')").fetchall()
    return {name: engine.identifier(name) for (name,) in rows if not name.startswith("sqlite_")}


def sniff_sqlite(source: SourceFile) -> bool:
    return database_format(source.head) == "SQLite"


def read_sqlite(source: SourceFile) -> Cells:
    path, table, query = source.path, source.options.table, source.options.query
    reading, tables_read = Reading("SQLite"), set[str]()

    def authorize(action: int, table: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ and table:
            tables_read.add(table)
        # A read-only connection can still create other files, through ATTACH or VACUUM INTO.
        return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK

    try:
        with closing(connect_sqlite(path)) as connection:
            sql = _query(sqlite_tables(connection), table, query, reading)
            connection.set_authorizer(authorize)
            cursor = connection.execute(sql)
            if not cursor.description:
                raise UmbelError(Hint("{query} takes one SELECT statement."))
            names = distinct_names(column[0] for column in cursor.description)
            columns = list(zip(*cursor, strict=True)) or [() for _ in names]
            tables_read |= _sqlite_tables_opened(connection, sql)
            reading.tables += [(path.absolute(), name) for name in sorted(tables_read)]
            types = _sqlite_types(connection, sql, reading.choices.get("table")) or [""] * len(names)
    except (sqlite3.Error, UnicodeError) as error:
        raise UmbelError(f"{engine.first_line(error)}.") from error
    cells = cells_of_arrays(names, list(map(_sqlite_array, columns)), reading)
    return replace(cells, declared={name: Declared("SQLite", kind) for name, kind in zip(names, types, strict=True)})


def _sqlite_tables_opened(connection: sqlite3.Connection, sql: str) -> set[str]:
    """The authorizer hears nothing of a table that only gives the column of a USING."""
    try:
        program = connection.execute(f"EXPLAIN {sql}").fetchall()
    except sqlite3.Error:  # It is an EXPLAIN itself.
        return set()
    pages = {page for _, opcode, _, page, *_ in program if opcode == "OpenRead"}
    return {name for name, page in connection.execute("SELECT tbl_name, rootpage FROM sqlite_master") if page in pages}


def _sqlite_types(connection: sqlite3.Connection, sql: str, table: str | None) -> list[str]:
    """The declared types, which Python's module does not give for a query."""
    if table is None:
        try:
            connection.execute(f"CREATE TEMP VIEW {(table := 'umbel_query')} AS {sql}")
        except sqlite3.Error:  # It gives rows, as a PRAGMA does, but can be no view.
            return []
    rows = connection.execute("SELECT type FROM pragma_table_xinfo(?) WHERE hidden <> 1", [table]).fetchall()
    # Outside a strict table, ANY would turn text into numbers.
    return [kind if kind.upper() != "ANY" else "" for (kind,) in rows]


def _sqlite_array(cells: Sequence[Any]) -> Any:
    """Each cell of a SQLite column has its own type."""
    types = set(map(type, cells))
    kinds = [kind for kind in _SQLITE_TYPES if kind in types]
    if len(kinds) < 2:
        return pa.array(cells, _SQLITE_TYPES[kinds[0]] if kinds else None)
    codes = pa.array([0 if cell is None else kinds.index(type(cell)) for cell in cells], pa.int8())
    parts = [pa.array([cell if type(cell) is kind else None for cell in cells], _SQLITE_TYPES[kind]) for kind in kinds]
    return pa.UnionArray.from_sparse(codes, parts)


def _query(tables: dict[str, str], table: str | None, query: str | None, reading: Reading) -> str:
    if query is not None:
        return query
    reading.choices["table"] = choose_table(tables, table)
    return f"SELECT * FROM {tables[reading.choices['table']]}"


def choose_table(tables: Collection[str], table: str | None) -> str:
    if not tables:
        raise UmbelError("It has no tables.")
    if table is None and len(tables) > 1:
        remedy = Hint("Choose one with {table}, or give {query}.")
        raise UmbelError(f"It has several tables: {listing(sorted(tables))}.", remedy=remedy)
    return next(iter(tables)) if table is None else pick_name(table, tables, "table")


def database_format(magic: bytes) -> str | None:
    if magic.startswith(b"SQLite format 3\0"):
        return "SQLite"
    if magic[8:12] == b"DUCK" and b"\0" in magic[12:16]:
        return "DuckDB"
    return "Parquet" if magic.startswith(b"PAR1") and not magic[4:16].decode("latin-1").isprintable() else None
