"""Makes a table in a SQLite or DuckDB file, in one transaction."""

import decimal
import itertools
import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from umbel.core.errors import UmbelError, shorten
from umbel.core.formats import FORMATS, Destination, format_for
from umbel.core.hints import Hint
from umbel.core.output import write_together
from umbel.core.scratch import scratch_folder
from umbel.tables import engine
from umbel.tables.arrow.conversions import as_text, is_binary, is_date, python_cells
from umbel.tables.engine import identifier
from umbel.tables.formats.databases import database_format
from umbel.tables.writing.cell_forms import ColumnForms

_PACKED, _ROWS_IN_A_BATCH = pa.ipc.IpcWriteOptions(compression="lz4"), 100_000
_SQLITE_TYPE = re.compile(r"[A-Za-z0-9_ ]*(?:\([-+0-9, ]+\))?")
_SQLITE_CONSTRAINT = re.compile(r"(?i)\b(?:as|check|collate|constraint|default|not|null|primary|references|unique)\b")


def system_of(path: Path) -> Destination:
    """A file that exists stays what it is, and a new one is what its name says."""
    if not _exists(path):
        return FORMATS[format_for(path, "tables")].destination
    with path.open("rb") as file:
        system = database_format(file.read(16))
    if system not in ("SQLite", "DuckDB"):
        raise UmbelError(f"Cannot write to {path}: it is not a SQLite or DuckDB database.", "out")
    return "SQLite" if system == "SQLite" else "DuckDB"


def _exists(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def write_into(batches: Iterable[pa.Table], forms: ColumnForms, path: Path, table: str, replace: bool) -> None:
    into_system = _into_sqlite if system_of(path) == "SQLite" else _into_duckdb
    first = next(pieces := iter(batches))
    if len(set(map(str.lower, first.column_names))) < first.num_columns:
        remedy = "Rename one."
        raise UmbelError("A database cannot hold two columns whose names differ only in letter case.", remedy=remedy)
    # The rows may come from this very database, so they are all out before it is opened for writing.
    with scratch_folder() as folder:
        with (folder / "rows").open("wb") as file, pa.ipc.new_stream(file, first.schema, options=_PACKED) as writer:
            for rows in itertools.chain([first], pieces):
                writer.write_table(rows, _ROWS_IN_A_BATCH)

        def write(target: Path) -> None:
            with pa.OSFile(str(folder / "rows")) as file:
                into_system(pa.ipc.open_stream(file), forms, target, table, replace)

        try:
            if _exists(path):
                write(path)
            else:
                write_together(path.parent, {path.name: write})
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
    return UmbelError(
        f"{path.name} already has a table {shorten(table)}.", "replace", remedy=Hint("To replace it, give {replace}.")
    )


def _into_duckdb(rows: Any, forms: ColumnForms, path: Path, table: str, replace: bool) -> None:
    # DuckDB would store a period as its count.
    spelled = [field.name for field in rows.schema if getattr(field.type, "extension_name", "").startswith("pandas.")]

    def readable(batch: Any) -> Any:
        columns = {name: as_text(batch[name]) if name in spelled else batch[name] for name in batch.schema.names}
        return pa.record_batch(columns)

    schema = pa.schema(field.with_type(pa.large_string()) if field.name in spelled else field for field in rows.schema)
    with engine.connect() as connection:
        connection.register("umbel_rows", pa.RecordBatchReader.from_batches(schema, map(readable, rows)))
        terms = [
            f"CAST(#{index} AS {connection.sqltype(kind)})" if (kind := forms.type_in("DuckDB", name)) else f"#{index}"
            for index, name in enumerate(schema.names, 1)
        ]
        columns = ", ".join(f"{term} AS {identifier(name)}" for term, name in zip(terms, schema.names, strict=True))
        connection.execute(f"ATTACH {engine.literal(str(path))} AS target (TYPE DUCKDB)")
        create = "CREATE OR REPLACE TABLE" if replace else "CREATE TABLE"
        connection.execute(f"{create} target.main.{identifier(table)} AS SELECT {columns} FROM umbel_rows")


def _into_sqlite(rows: Any, forms: ColumnForms, path: Path, table: str, replace: bool) -> None:
    columns = ", ".join(f"{identifier(field.name)} {_sqlite_type(field, forms)}" for field in rows.schema)
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("BEGIN")  # Closing without the COMMIT undoes it all.
        if replace:
            connection.execute(f"DROP TABLE IF EXISTS {identifier(table)}")
        connection.execute(f"CREATE TABLE {identifier(table)} ({columns})")
        insert = f"INSERT INTO {identifier(table)} VALUES ({', '.join('?' * len(rows.schema))})"
        for batch in rows:
            connection.executemany(insert, zip(*map(_sqlite_cells, batch.columns), strict=True))
        connection.execute("COMMIT")


def _sqlite_type(field: pa.Field, forms: ColumnForms) -> str:
    if (declared := forms.type_in("SQLite", field.name)) is not None:
        # A file can declare any text at all as a type.
        return declared if _SQLITE_TYPE.fullmatch(declared) and not _SQLITE_CONSTRAINT.search(declared) else ""
    kind = field.type
    if pa.types.is_decimal(kind) or kind == pa.uint64():  # With a type, SQLite would round the long ones.
        return ""
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return "INTEGER"
    if pa.types.is_floating(kind) or pa.types.is_duration(kind):
        return "REAL"
    return "BLOB" if is_binary(kind) else "TEXT"


def _sqlite_cells(array: pa.Array) -> list[Any]:
    cells = python_cells(as_text(array) if is_date(array.type) else array)
    if not (pa.types.is_decimal(array.type) or array.type == pa.uint64()):
        return cells
    return [None if cell is None else _sqlite_number(decimal.Decimal(cell)) for cell in cells]


def _sqlite_number(number: decimal.Decimal) -> int | float | str:
    if number.as_tuple().exponent == 0 and abs(number) < 2**63:
        return int(number)
    return float(number) if decimal.Decimal(repr(float(number))) == number else str(number)
