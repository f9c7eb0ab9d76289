"""Reads and writes Parquet."""

import glob
import itertools
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from umbel.core.errors import UmbelError
from umbel.core.threads import thread_count
from umbel.tables import engine, limits
from umbel.tables.arrow.conversions import as_text, register_types_in
from umbel.tables.formats.databases import DUCKDB_ERRORS, database_format
from umbel.tables.frames import cells_of_arrow
from umbel.tables.source_file import SourceFile
from umbel.tables.table import Cells, Reading
from umbel.tables.writing.cell_forms import ColumnForms


def scan_of(parquet: Path) -> str:
    return f"read_parquet({engine.literal(glob.escape(str(parquet.absolute())))}, hive_partitioning = false)"


def sniff_parquet(source: SourceFile) -> bool:
    return database_format(source.head) == "Parquet"


def read_parquet(source: SourceFile) -> Cells:
    return cells_of_parquet(source.path)


def cells_of_parquet(path: Path, only_first_row: bool = False) -> Cells:
    """Arrow reads it, since DuckDB has no durations, periods or categories, and forgets a time's zone."""
    import pyarrow.parquet

    try:
        register_types_in(pyarrow.parquet.read_schema(path))
        with pyarrow.parquet.ParquetFile(path) as file:
            if only_first_row:
                rows = pa.Table.from_batches([next(file.iter_batches(1))])
            else:
                limits.check_shape(file.metadata.num_rows, len(file.schema_arrow))
                rows = file.read(use_threads=thread_count() > 1)
            intervals = [column.path for column in file.schema if column.logical_type.type == "INTERVAL"]
        for name in set(intervals).intersection(rows.column_names):  # Arrow gives only their bytes.
            with engine.connect() as connection:
                spans = connection.sql(f"SELECT {engine.identifier(name)} FROM {scan_of(path)} LIMIT {len(rows)}")
                rows = rows.set_column(rows.column_names.index(name), name, spans.to_arrow_table()[0])
    except (pa.ArrowException, *DUCKDB_ERRORS) as error:
        raise UmbelError(f"It is not a Parquet file that can be read ({engine.first_line(error)}).") from error
    if index := None if only_first_row else range_index(rows.schema):
        rows = rows.add_column(0, index[0], pa.array(index[1], pa.int64())) if len(index[1]) == len(rows) else rows
    return cells_of_arrow(rows, Reading("Parquet"))


def range_index(schema: Any) -> tuple[str, range] | None:
    """pandas stores a named index of evenly spaced numbers, such as ids, as its ends alone."""
    with suppress(ValueError, KeyError, TypeError):
        for index in schema.pandas_metadata["index_columns"]:
            if isinstance(index, dict) and index["name"] is not None:
                return str(index["name"]), range(index["start"], index["stop"], index["step"])
    return None


def write_parquet(batches: Iterable[pa.Table], forms: ColumnForms, path: Path) -> None:
    import pyarrow.parquet

    first = next(pieces := map(_fit_for_parquet, batches))
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pyarrow.parquet.ParquetWriter(path, first.schema, use_dictionary=repeating) as writer:
        for rows in itertools.chain([first], pieces):
            writer.write_table(rows)


def _fit_for_parquet(rows: pa.Table) -> Any:
    for index, field in enumerate(rows.schema):
        if pa.types.is_union(field.type) or pa.types.is_interval(field.type):
            rows = rows.set_column(index, field.name, as_text(rows.column(index)))
    return rows
