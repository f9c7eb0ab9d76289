"""Makes a table in a SQLite or DuckDB file, in one transaction."""

import sqlite3
import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet

from umbel.core.errors import UmbelError, shorten
from umbel.core.output import write_together
from umbel.tables import engine
from umbel.tables.databases import scan_of
from umbel.tables.engine import identifier
from umbel.tables.sources import database_format
from umbel.tables.writers import write_batches

ENDINGS = {".sqlite": "SQLite", ".sqlite3": "SQLite", ".db": "SQLite", ".duckdb": "DuckDB", ".ddb": "DuckDB"}


def write_into(batches: Iterable[Any], path: Path, kind: str, table: str, replace: bool) -> None:
    """`kind` is for a new file; one that exists stays what it is."""
    if exists := path.exists() and path.stat().st_size > 0:
        with path.open("rb") as file:
            kind = database_format(file.read(16)) or ""
        if kind not in ENDINGS.values():
            raise UmbelError(f"Cannot write to {path}: it is not a SQLite or DuckDB database.", "out")
    write = _into_sqlite if kind == "SQLite" else _into_duckdb
    # The rows may come from this very database, so they are all out before it is opened for writing.
    with tempfile.TemporaryDirectory(prefix="umbel-") as folder:
        write_batches(batches, "parquet", rows := Path(folder, "rows.parquet"))
        names = pyarrow.parquet.read_schema(rows).names
        if len(set(map(str.lower, names))) < len(names):
            raise UmbelError("A database cannot hold two columns whose names differ only in letter case. Rename one.")
        try:
            if exists:
                write(rows, path, table, replace)
            else:
                write_together(path.parent, {path.name: lambda new: write(rows, new, table, replace)})
        except (sqlite3.Error, duckdb.Error, ValueError) as error:
            if "already exists" in str(error):
                raise _taken(path, table) from None
            raise UmbelError(f"Cannot write to {path}: {engine.first_line(error)}.") from error


def check_free(path: Path, kind: str, table: str) -> None:
    """Raises if the database has such a table."""
    listing = "SELECT name FROM sqlite_master"  # DuckDB has this view too.
    with closing(sqlite3.connect(path)) if kind == "SQLite" else engine.connect(path) as connection:
        if table.lower() in {name.lower() for (name,) in connection.execute(listing).fetchall()}:
            raise _taken(path, table)


def _taken(path: Path, table: str) -> UmbelError:
    return UmbelError(f"{path.name} already has a table {shorten(table)}. To replace it, give --replace.", "replace")


def _into_duckdb(rows: Path, path: Path, table: str, replace: bool) -> None:
    with engine.connect() as connection:
        connection.execute(f"ATTACH {engine.literal(str(path))} AS target (TYPE DUCKDB)")
        connection.execute(
            f"CREATE {'OR REPLACE ' * replace}TABLE target.main.{identifier(table)} AS FROM {scan_of(rows)}"
        )


def _into_sqlite(rows: Path, path: Path, table: str, replace: bool) -> None:
    with pyarrow.parquet.ParquetFile(rows) as file, closing(sqlite3.connect(path, isolation_level=None)) as connection:
        columns = ", ".join(f"{identifier(one.name)} {_sqlite_type(one.type)}" for one in file.schema_arrow)
        connection.execute("BEGIN")  # Closing without the COMMIT undoes it all.
        if replace:
            connection.execute(f"DROP TABLE IF EXISTS {identifier(table)}")
        connection.execute(f"CREATE TABLE {identifier(table)} ({columns})")
        insert = f"INSERT INTO {identifier(table)} VALUES ({', '.join('?' * len(file.schema_arrow))})"
        for batch in file.iter_batches():
            arrays = [one.cast(pa.string()) if pa.types.is_temporal(one.type) else one for one in batch.columns]
            connection.executemany(insert, zip(*(array.to_pylist() for array in arrays), strict=True))
        connection.execute("COMMIT")


def _sqlite_type(kind: Any) -> str:
    return (
        "INTEGER"
        if pa.types.is_integer(kind) or pa.types.is_boolean(kind)
        else "REAL"
        if pa.types.is_floating(kind)
        else "TEXT"
    )
