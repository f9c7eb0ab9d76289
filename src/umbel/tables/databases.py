"""Reads Parquet, DuckDB and SQLite files. None of them is ever changed."""

import glob
import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb

from umbel.core.errors import UmbelError, listing, pick_name
from umbel.tables import engine, limits
from umbel.tables.frames import array_of, cells_of_arrow
from umbel.tables.table import Cells, Reading, distinct_names

# Errors met while streaming reach us through Arrow, and a name that is not UTF-8 fails in the Python binding.
_DUCKDB_ERRORS = (duckdb.Error, OSError, RuntimeError, UnicodeError)


def scan_of(parquet: Path) -> str:
    return f"read_parquet({engine.literal(glob.escape(str(parquet.absolute())))}, hive_partitioning = false)"


def stored_table(connection: Any, table: str | None) -> tuple[str, str] | None:
    """The schema and name of the DuckDB table that a user means; None for a view."""
    tables = duckdb_tables(connection)
    schema, name, kind = tables[_chosen(tables, table)]
    return (schema, name) if kind == "BASE TABLE" else None


def duckdb_tables(connection: Any) -> dict[str, tuple[str, str, str]]:
    found = connection.sql("SELECT table_schema, table_name, table_type FROM information_schema.tables").fetchall()
    return {row[1] if row[0] == "main" else f"{row[0]}.{row[1]}": row for row in found}


def read_parquet(path: Path) -> Cells:
    try:
        with engine.connect() as connection:
            rows = connection.sql(f"FROM {scan_of(path)}")
            limits.check_shape(rows.count("*").fetchall()[0][0], len(rows.columns))
            return cells_of_arrow(rows.to_arrow_table(), Reading("Parquet"))
    except _DUCKDB_ERRORS as error:
        raise UmbelError(f"It is not a Parquet file that can be read ({engine.first_line(error)}).") from error


def read_duckdb(path: Path, table: str | None, query: str | None) -> Cells:
    try:
        with engine.connect(path) as connection:
            tables = {
                name: ".".join(map(engine.identifier, row[:2])) for name, row in duckdb_tables(connection).items()
            }
            reading = Reading("DuckDB")
            sql = _query(tables, table, query, reading)
            if [statement.type for statement in connection.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                raise UmbelError("--query takes one SELECT statement.")
            return cells_of_arrow(connection.sql(sql).to_arrow_table(), reading)
    except _DUCKDB_ERRORS as error:
        raise UmbelError(f"{engine.first_line(error)}.") from error


def sqlite_at(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)


def sqlite_tables(connection: sqlite3.Connection) -> dict[str, str]:
    found = connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')").fetchall()
    return {name: engine.identifier(name) for (name,) in found if not name.startswith("sqlite_")}


def read_sqlite(path: Path, table: str | None, query: str | None) -> Cells:
    try:
        with closing(sqlite_at(path)) as connection:
            tables = sqlite_tables(connection)
            # A read-only connection can still create other files, through ATTACH or VACUUM INTO.
            connection.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY * (action == sqlite3.SQLITE_ATTACH))
            reading = Reading("SQLite")
            cursor = connection.execute(_query(tables, table, query, reading))
            if not cursor.description:
                raise UmbelError("--query takes one SELECT statement.")
            names = distinct_names(column[0] for column in cursor.description)
            columns = list(zip(*cursor, strict=True)) or [() for _ in names]
    except (sqlite3.Error, UnicodeError) as error:
        raise UmbelError(f"{engine.first_line(error)}.") from error
    return Cells(names, [array_of(column) for column in columns], reading)


def _query(tables: dict[str, str], table: str | None, query: str | None, reading: Reading) -> str:
    if query is not None:
        return query
    reading.choices["table"] = _chosen(tables, table)
    return f"SELECT * FROM {tables[reading.choices['table']]}"


def _chosen(tables: Collection[str], table: str | None) -> str:
    if not tables:
        raise UmbelError("It has no tables.")
    if table is None and len(tables) > 1:
        raise UmbelError(f"It has several tables: {listing(sorted(tables))}. Choose one with --table, or give --query.")
    return next(iter(tables)) if table is None else pick_name(table, tables, "table")
