"""Lists the tables of a database."""

import sqlite3
from contextlib import closing

import duckdb

from umbel.core import sessions
from umbel.core.errors import UmbelError
from umbel.lazy.servers.addresses import postgresql_at
from umbel.tables import engine
from umbel.tables.addresses import is_postgresql
from umbel.tables.formats import databases
from umbel.tables.formats.databases import database_format
from umbel.tables.sources import path_of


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
