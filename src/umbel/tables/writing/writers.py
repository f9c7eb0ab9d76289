"""Writes a table's rows back, with columns of results added."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

import pyarrow as pa

from umbel.core.errors import UmbelError
from umbel.core.formats import FORMATS, Destination
from umbel.core.plugins import resolved
from umbel.tables.table import Table
from umbel.tables.writing.cell_forms import ColumnForms, cells_for, with_pandas_types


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


def rows_for(table: Table, added: Mapping[str, Any], destination: Destination) -> tuple[pa.Table, ColumnForms]:
    new_names = renamed(table.by_name, added)
    columns = {new_names.get(column.name, column.name): column for column in table.columns}
    rows = pa.table({name: cells_for(column, destination) for name, column in columns.items()} | dict(added))
    forms = ColumnForms.of(columns)
    return with_pandas_types(rows, forms), forms


def typed_rows(table: Table, added: Mapping[str, Any]) -> pa.Table:
    """An Arrow table: typed sources keep their own types, and text has the types that were found."""
    return rows_for(table, added, "Arrow")[0]


def check_fits(table: Table, file_format: str) -> None:
    check_size(len(table), len(table.columns) + 4, file_format)


def check_size(rows: int, columns: int, file_format: str) -> None:
    if check := FORMATS[file_format].check_size:
        resolved(check)(rows, columns)


def write_rows(table: Table, added: Mapping[str, Any], file_format: str, path: Path, **extras: Any) -> None:
    check_fits(table, file_format)
    rows, forms = rows_for(table, added, FORMATS[file_format].destination)
    write_batches([rows], forms, file_format, path, **extras)


def write_batches(batches: Iterable[pa.Table], forms: ColumnForms, file_format: str, path: Path, **extras: Any) -> None:
    """At least one Arrow table, all with one schema."""
    resolved(FORMATS[file_format].write or _refuse_writing(file_format))(batches, forms, path, **extras)


def write_map(table: Table, rows: pa.Table, file_format: str, path: Path) -> None:
    """The rows, with the shapes of `table`."""
    resolved(FORMATS[file_format].write_map or _refuse_writing(file_format))(table, rows, path)


def _refuse_writing(file_format: str) -> NoReturn:
    raise UmbelError(f"{FORMATS[file_format].name} files can be read, but not written.", "format")
