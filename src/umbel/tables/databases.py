"""Reads Parquet, DuckDB and SQLite files. None of them is ever changed."""

import glob
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb

from umbel.core.errors import UmbelError, listing, pick_name
from umbel.tables import engine, limits
from umbel.tables.frames import array_of, cells_of_arrow
from umbel.tables.table import Cells, Reading, distinct_names

# Errors met while streaming reach us through Arrow, and a name that is not UTF-8 fails in the Python binding.
_DUCKDB_ERRORS = (duckdb.Error, OSError, RuntimeError, UnicodeError)


def read_parquet(path: Path) -> Cells:
    source = engine.literal(glob.escape(str(path.absolute())))
    try:
        with engine.connect() as connection:
            rows = connection.sql(f"FROM read_parquet({source}, hive_partitioning = false)")
            limits.check_shape(rows.count("*").fetchall()[0][0], len(rows.columns))
            return cells_of_arrow(rows.to_arrow_table(), Reading("Parquet"))
    except _DUCKDB_ERRORS as error:
        raise UmbelError(f"It is not a Parquet file that can be read ({engine.first_line(error)}).") from error


def read_duckdb(path: Path, table: str | None, query: str | None) -> Cells:
    try:
        with engine.connect(path) as connection:
            found = connection.sql("SELECT table_schema, table_name FROM information_schema.tables").fetchall()
            tables = {
                name
                if schema == "main"
                else f"{schema}.{name}": f"{engine.identifier(schema)}.{engine.identifier(name)}"
                for schema, name in found
            }
            reading = Reading("DuckDB")
            sql = _query(tables, table, query, reading)
            if [statement.type for statement in connection.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                raise UmbelError("--query takes one SELECT statement.")
            return cells_of_arrow(connection.sql(sql).to_arrow_table(), reading)
    except _DUCKDB_ERRORS as error:
        raise UmbelError(f"{engine.first_line(error)}.") from error


def read_sqlite(path: Path, table: str | None, query: str | None) -> Cells:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            found = connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')").fetchall()
            tables = {name: engine.identifier(name) for (name,) in found if not name.startswith("sqlite_")}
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
    if not tables:
        raise UmbelError("It has no tables.")
    if table is None and len(tables) > 1:
        raise UmbelError(f"It has several tables: {listing(sorted(tables))}. Choose one with --table, or give --query.")
    reading.choices["table"] = next(iter(tables)) if table is None else pick_name(table, tables, "table")
    return f"SELECT * FROM {tables[reading.choices['table']]}"
