"""Runs lazy tables on DuckDB, in bounded memory and with no access to any file but their sources."""

import glob
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from umbel.core.errors import UmbelError, shorten
from umbel.core.threads import thread_count
from umbel.tables import engine
from umbel.tables.lazy import sql

_MEGABYTES, _MEGABYTES_FOR_A_THREAD = 600, 150
_ROWS_IN_A_BATCH = 131_072
_DEEPEST = 20_000
_UNIFORM = "CREATE MACRO umbel_uniform(key) AS CAST(md5_number_lower(key) >> 12 AS DOUBLE) / 4503599627370496"


class OnDisk(BaseModel):
    """A Parquet file, or a table of a DuckDB file, that is scanned where it lies."""

    model_config = ConfigDict(frozen=True)

    path: Path
    table: tuple[str, str] | None = None  # its schema and name
    names: tuple[str, ...]  # of the columns, as Umbel calls them


def arrow(text: str, relations: Mapping[str, Any]) -> Any:
    with _running(text, relations) as result:
        return result.to_arrow_table()


def batches(text: str, relations: Mapping[str, Any]) -> Iterator[Any]:
    with _running(text, relations) as result:
        reader, empty = result.to_arrow_reader(_ROWS_IN_A_BATCH), True
        for batch in reader:
            empty = False
            yield batch
        if empty:
            yield reader.schema.empty_table()


def types(text: str, relations: Mapping[str, Any] | None = None) -> list[str]:
    return list(arrow(f"DESCRIBE {text}", relations or {})["column_type"].to_pylist())


@contextmanager
def _running(text: str, relations: Mapping[str, Any]) -> Iterator[Any]:
    query = sql.substituted(text, lambda name: sql.column(sql.engine_name(name)))
    with tempfile.TemporaryDirectory(prefix="umbel-") as spill, engine.connect() as connection:
        try:
            _prepare(connection, relations, spill)
            try:
                result = connection.execute(query)
            except duckdb.OutOfMemoryException:  # A median cannot spill to disk, and may have the machine's memory.
                result = connection.execute("RESET memory_limit").execute(query)
            yield result
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            if "INTERRUPT" in str(error):
                raise KeyboardInterrupt from None
            raise UmbelError(_plainly(error)) from error


def _prepare(connection: Any, relations: Mapping[str, Any], spill: str) -> None:
    files, databases = [], dict[Path, str]()
    for name, relation in relations.items():
        if not isinstance(relation, OnDisk):
            connection.register(name, relation)
            continue
        if relation.table:
            if relation.path not in databases:
                databases[relation.path] = f"{name}_file"
                connection.execute(f"ATTACH {engine.literal(str(relation.path))} AS {name}_file (READ_ONLY)")
            rows = f"SELECT rowid, * FROM {'.'.join([databases[relation.path], *map(sql.column, relation.table)])}"
        else:
            files += [engine.literal(str(relation.path)), pattern := engine.literal(glob.escape(str(relation.path)))]
            rows = f"SELECT file_row_number, * FROM read_parquet({pattern}, hive_partitioning = false)"
        names = ", ".join([sql.ROW, *(sql.column(sql.engine_name(one)) for one in relation.names)])
        connection.execute(f"CREATE VIEW {name} ({names}) AS {rows}")
    connection.execute(
        f"""{_UNIFORM};
        SET temp_directory = {engine.literal(spill)};
        SET memory_limit = '{_MEGABYTES + _MEGABYTES_FOR_A_THREAD * thread_count()}MB';
        SET max_expression_depth = {_DEEPEST};
        SET allowed_paths = [{", ".join(files)}];
        SET enable_external_access = false"""
    )


def _plainly(error: Exception) -> str:
    message = re.sub(r"^(?:[A-Za-z ]+ Error: )+", "", sql.without_tags(engine.first_line(error)))
    message = re.sub(r"\. (?:You might need|Use TRY).*| when casting from source column.*", "", message)
    for theirs, ours in (
        ("VARCHAR", "text"),
        ("BIGINT|INT64|INT32|INTEGER(?:_LITERAL)?", "integer"),
        ("DOUBLE", "number"),
    ):
        message = re.sub(rf"\b(?:{theirs})\b", ours, message)
    return shorten(message, 300) + "."
