"""Writes rows as Parquet."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from umbel.tables.arrow_types import as_text
from umbel.tables.cell_forms import ColumnForms


def write_parquet(batches: Iterable[Any], forms: ColumnForms, path: Path) -> None:
    first = next(pieces := map(_fit_for_parquet, batches))
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pyarrow.parquet.ParquetWriter(path, first.schema, use_dictionary=repeating) as writer:
        for rows in itertools.chain([first], pieces):
            writer.write_table(rows)


def _fit_for_parquet(rows: Any) -> Any:
    for index, field in enumerate(rows.schema):
        if pa.types.is_union(field.type) or pa.types.is_interval(field.type):
            rows = rows.set_column(index, field.name, as_text(rows.column(index)))
    return rows
