"""Runs lazy tables on DuckDB, in bounded memory and with no access to any file but their sources."""

import atexit
import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from umbel.core.errors import UmbelError, shorten
from umbel.core.scratch import scratch_folder
from umbel.core.threads import thread_count
from umbel.lazy import sql
from umbel.lazy.dialects.dialect import DUCKDB
from umbel.lazy.large_text import as_parquet
from umbel.tables import engine

_MEGABYTES, _MEGABYTES_FOR_A_THREAD = 600, 150
_ROWS_IN_A_BATCH = 131_072
_DEEPEST = 20_000
_MACROS = "; ".join(
    f"CREATE MACRO {name}(value, place := 0) AS {str(rule).format('value', 'place')}"
    for name, rule in DUCKDB.rules.items()
)

_TYPE_NAMES = {"VARCHAR": "text", "BIGINT|INT64|INT32|INTEGER(?:_LITERAL)?": "integer", "DOUBLE": "number"}
dialect = DUCKDB


class OnDisk(BaseModel):
    """A Parquet or text file, or a table of a DuckDB file, that is not brought into memory."""

    model_config = ConfigDict(frozen=True)

    path: Path
    table: tuple[str, str] | None = None  # its schema and name
    names: tuple[str, ...]  # of the columns, as Umbel calls them
    text: tuple[str, int] | None = None  # the separator, and the header's line

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def format(self) -> str:
        return "text" if self.text else "DuckDB" if self.table else "Parquet"


@dataclass(eq=False)
class MaterialisedQuery:
    """A costly query that runs once, if its result is small enough to hold."""

    text: str
    relations: Mapping[str, Any]
    most_rows: int

    @cached_property
    def rows(self) -> pa.Table | None:
        rows = arrow(f"SELECT * FROM ({self.text}) LIMIT {self.most_rows + 1}", self.relations)
        return rows if len(rows) <= self.most_rows else None


def arrow(text: str, relations: Mapping[str, Any]) -> pa.Table:
    with _connected(relations) as connection:
        try:
            return connection.sql(text).to_arrow_table()
        except duckdb.OutOfMemoryException:  # A median cannot spill to disk, and may have the machine's memory.
            return connection.execute("RESET memory_limit").sql(text).to_arrow_table()


def batches(text: str, relations: Mapping[str, Any]) -> Iterator[pa.Table]:
    with _connected(relations) as connection:
        try:
            reader = connection.sql(text).to_arrow_reader(_ROWS_IN_A_BATCH)
        except duckdb.OutOfMemoryException:
            reader = connection.execute("RESET memory_limit").sql(text).to_arrow_reader(_ROWS_IN_A_BATCH)
        empty = True
        for batch in reader:
            empty = False
            yield pa.table(batch)
        if empty:
            yield reader.schema.empty_table()


def types(text: str, relations: Mapping[str, Any] | None = None) -> list[str]:
    return list(arrow(f"DESCRIBE {sql.for_engines(text)}", relations or {})["column_type"].to_pylist())


def native(text: str, relations: Mapping[str, Any]) -> str:
    return sql.for_engines(text)


@contextmanager
def _connected(relations: Mapping[str, Any]) -> Iterator[duckdb.DuckDBPyConnection]:
    views: dict[str, str] = {}
    relations = _unpacked(relations, views)
    files = {name: relation for name, relation in relations.items() if isinstance(relation, OnDisk)}
    try:
        opened = _sealed(files) if files else _shared(os.getpid(), thread_count()).cursor()
        with opened as connection, engine.interruptible():
            engine.set_up(connection).execute(f"SET max_expression_depth = {_DEEPEST}")
            for name in relations.keys() - files.keys():
                connection.register(name, relations[name])
            for name, text in views.items():
                connection.execute(f"CREATE TEMP VIEW {name} AS {text}")
            yield connection
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        if "INTERRUPT" in str(error):
            raise KeyboardInterrupt from None
        raise UmbelError(_plain_message(error)) from error


def _unpacked(relations: Mapping[str, Any], views: dict[str, str]) -> dict[str, Any]:
    """Only files and Arrow tables. A kept query that is too large goes into `views`, after those that it reads."""
    plain: dict[str, Any] = {}
    for name, relation in relations.items():
        if isinstance(relation, MaterialisedQuery) and relation.rows is None:
            plain |= _unpacked(relation.relations, views)
            views[name] = relation.text
        else:
            plain[name] = relation.rows if isinstance(relation, MaterialisedQuery) else relation
    return plain


@cache
def _shared(process_id: int, threads: int) -> duckdb.DuckDBPyConnection:
    """Starting DuckDB takes ten times as long as a small query, so those that read no file share one."""
    atexit.register((stack := ExitStack()).close)
    return stack.enter_context(_sealed({}))


@contextmanager
def _sealed(files: Mapping[str, OnDisk]) -> Iterator[duckdb.DuckDBPyConnection]:
    with scratch_folder() as spill, engine.connect() as connection:
        allowed = _add_views(connection, files)
        if files:
            connection.execute(f"SET memory_limit = '{_MEGABYTES + _MEGABYTES_FOR_A_THREAD * thread_count()}MB'")
        connection.execute(
            f"""{_MACROS};
            SET temp_directory = {engine.literal(str(spill))};
            SET allowed_paths = [{", ".join(allowed)}];
            SET enable_external_access = false"""
        )
        yield connection


def _add_views(connection: duckdb.DuckDBPyConnection, files: Mapping[str, OnDisk]) -> list[str]:
    """Returns the paths that the views read."""
    paths, databases = [], dict[Path, str]()
    for name, file in files.items():
        if file.table:
            if file.path not in databases:
                databases[file.path] = f"{name}_file"
                connection.execute(f"ATTACH {engine.literal(str(file.path))} AS {name}_file (READ_ONLY)")
            rows = f"SELECT rowid, * FROM {'.'.join([databases[file.path], *map(sql.column, file.table)])}"
        else:
            path = str(as_parquet(file.path, *file.text, len(file.names)) if file.text else file.path)
            paths += [engine.literal(path), pattern := engine.literal(glob.escape(path))]
            rows = f"SELECT file_row_number, * FROM read_parquet({pattern}, hive_partitioning = false)"
        names = ", ".join([sql.ROW, *(sql.column(sql.engine_name(column)) for column in file.names)])
        connection.execute(f"CREATE VIEW {name} ({names}) AS {rows}")
    return paths


def _plain_message(error: Exception) -> str:
    message = re.sub(r"^(?:[A-Za-z ]+ Error: )+", "", sql.without_tags(engine.first_line(error)))
    message = re.sub(r"\. (?:You might need|Use TRY).*| when casting from source column.*", "", message)
    for theirs, ours in _TYPE_NAMES.items():
        message = re.sub(rf"\b(?:{theirs})\b", ours, message)
    return shorten(message, 300) + "."
