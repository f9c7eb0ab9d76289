"""Writes a table's rows back, with columns of results added."""

import itertools
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from umbel.tables.arrow_types import as_text
from umbel.tables.cell_forms import ColumnForms, Destination, cells_for, with_pandas_types
from umbel.tables.csv_writer import write_csv
from umbel.tables.table import Table
from umbel.tables.xlsx_writer import check_sheet_size, write_xlsx

DESTINATIONS: dict[str, Destination] = {"csv": "csv", "xlsx": "xlsx", "parquet": "Arrow"}


def renamed(names: Collection[str], added: Collection[str]) -> dict[str, str]:
    """New names for the user's columns that are named like a result, so that both are kept."""
    taken = {name.casefold() for name in (*names, *added)}
    new_names = {}
    for name in names:
        if name.casefold() in added:
            new_name = f"{name}_original"
            while new_name.casefold() in taken:
                new_name += "_"
            taken.add(new_name.casefold())
            new_names[name] = new_name
    return new_names


def rows_for(table: Table, added: Mapping[str, Any], destination: Destination) -> tuple[Any, ColumnForms]:
    new_names = renamed(table.by_name, added)
    columns = {new_names.get(column.name, column.name): column for column in table.columns}
    rows = pa.table({name: cells_for(column, destination) for name, column in columns.items()} | dict(added))
    forms = ColumnForms.of(columns)
    return with_pandas_types(rows, forms), forms


def typed_rows(table: Table, added: Mapping[str, Any]) -> Any:
    """An Arrow table: typed sources keep their own types, and text has the types that were found."""
    return rows_for(table, added, "Arrow")[0]


def check_fits(table: Table, file_format: str) -> None:
    check_size(len(table), len(table.columns) + 3, file_format)


def check_size(rows: int, columns: int, file_format: str) -> None:
    if file_format == "xlsx":
        check_sheet_size(rows, columns)


def write_rows(table: Table, added: Mapping[str, Any], file_format: str, path: Path) -> None:
    check_fits(table, file_format)
    rows, forms = rows_for(table, added, DESTINATIONS[file_format])
    write_batches([rows], forms, file_format, path)


def write_batches(batches: Iterable[Any], forms: ColumnForms, file_format: str, path: Path) -> None:
    """At least one Arrow table, all with one schema."""
    if file_format == "csv":
        write_csv(batches, forms, path)
    elif file_format == "xlsx":
        write_xlsx(batches, path)
    else:
        _write_parquet(batches, path)


def _write_parquet(batches: Iterable[Any], path: Path) -> None:
    import pyarrow.parquet

    first = next(pieces := map(_fit_for_parquet, batches))
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pyarrow.parquet.ParquetWriter(path, first.schema, use_dictionary=repeating) as writer:
        for rows in itertools.chain([first], pieces):
            writer.write_table(rows)


def _fit_for_parquet(rows: Any) -> Any:
    for place, field in enumerate(rows.schema):
        if pa.types.is_union(field.type) or pa.types.is_interval(field.type):
            rows = rows.set_column(place, field.name, as_text(rows.column(place)))
    return rows
