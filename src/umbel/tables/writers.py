"""Writes a table's rows back, with columns of results added."""

import csv
import datetime
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.errors import UmbelError
from umbel.core.threads import map_in_threads
from umbel.tables.formulas import escaped
from umbel.tables.table import Column, Table

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL_LENGTH = 1_048_575, 16_384, 32_767
_SHEET_DIGITS = 1e15
_CELLS_IN_A_BATCH = 1_000_000


def renamed(table: Table, added: Mapping[str, Any]) -> dict[str, str]:
    """New names for the user's columns that are named like a result, so that both are kept."""
    taken = {name.casefold() for name in (*table.by_name, *added)}
    new_names = {}
    for name in table.by_name:
        if name.casefold() in added:
            new_name = f"{name}_original"
            while new_name.casefold() in taken:
                new_name += "_"
            taken.add(new_name.casefold())
            new_names[name] = new_name
    return new_names


def typed_rows(table: Table, added: Mapping[str, Any]) -> Any:
    """An Arrow table: typed sources keep their own types, and text has the types that were found."""
    return _joined(table, added, _typed)


def check_fits(table: Table, file_format: str) -> None:
    if file_format == "xlsx" and (len(table) > _SHEET_ROWS or len(table.columns) + 3 > _SHEET_COLUMNS):
        raise UmbelError(f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. Use csv or parquet.")


def write_rows(table: Table, added: Mapping[str, Any], file_format: str, path: Path) -> None:
    check_fits(table, file_format)
    if file_format == "csv":
        _write_csv(_joined(table, added, _as_written), path)
    elif file_format == "xlsx":
        _write_xlsx(_joined(table, added, lambda column: _simple(_typed(column), column)), path)
    else:
        import pyarrow.parquet

        pyarrow.parquet.write_table(typed_rows(table, added), path)


def _joined(table: Table, added: Mapping[str, Any], form: Callable[[Column], Any]) -> Any:
    new_names = renamed(table, added)
    return pa.table({new_names.get(column.name, column.name): form(column) for column in table.columns} | dict(added))


def _is_text(array: Any) -> bool:
    return array.type in (pa.string(), pa.large_string(), pa.string_view())


def _typed(column: Column) -> Any:
    if not _is_text(column.cells):
        return column.cells
    if column.is_number or column.is_date:
        return _dates_if_whole_days(column.values) if column.is_date else column.values
    return pc.if_else(column.values.is_null(), None, column.cells.cast(pa.large_string()))


def _dates_if_whole_days(times: Any) -> Any:
    whole = pc.all(pc.equal(times, pc.floor_temporal(times, unit="day"))).as_py()
    return times.cast(pa.date32()) if whole else times


def _simple(array: Any, column: Column) -> Any:
    """The array if a cell of a sheet or of a text file can hold its type, or else the column's standard form."""
    holds = (pa.types.is_integer, pa.types.is_boolean, pa.types.is_date, pa.types.is_decimal, pa.types.is_large_string)
    if any(test(array.type) for test in holds):
        return array
    return _dates_if_whole_days(column.values) if column.is_date else column.values


def _as_written(column: Column) -> Any:
    """The cells as the source had them, except that numbers are spelled to suit a comma-separated file."""
    if _is_text(column.cells) and not column.local_numbers:
        return column.cells.cast(pa.large_string())
    return column.values if column.local_numbers else _simple(column.cells, column)


def _write_csv(rows: Any, path: Path) -> None:
    """Arrow's own writer would quote every cell that is text here, and that includes the numbers."""
    length = max(1, _CELLS_IN_A_BATCH // rows.num_columns)
    comma, newline, nothing = (pa.scalar(mark, pa.large_string()) for mark in (",", "\n", ""))
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(escaped(pa.array(rows.column_names)).to_pylist())
    with path.open("ab") as binary:
        for batch in rows.to_batches(length):
            fields = map_in_threads(_csv_fields, batch.columns)
            fields[-1] = pc.binary_join_element_wise(fields[-1], newline, nothing)
            lines = pa.LargeListArray.from_arrays([0, len(batch)], pc.binary_join_element_wise(*fields, comma))
            binary.write(pc.binary_join(lines, nothing)[0].as_buffer())


def _csv_fields(array: Any) -> Any:
    text = array.cast(pa.large_string()).fill_null("")
    # One look at all the bytes is far quicker than a pattern for each cell, and clears any column of plain numbers.
    whole = pc.binary_join(pa.LargeListArray.from_arrays([0, len(text)], text), pa.scalar("", text.type))
    if not whole[0].as_buffer().to_pybytes().translate(None, b"0123456789.-eE+") and _all_numbers(text):
        return text
    text = escaped(text)
    quote = pa.scalar('"', text.type)
    quoted = pc.binary_join_element_wise(quote, pc.replace_substring(text, '"', '""'), quote, pa.scalar("", text.type))
    # A spreadsheet set to another separator would otherwise split there, and run what follows.
    return pc.if_else(pc.match_substring_regex(text, '[,;"\t\r\n]|^ '), quoted, text)


def _all_numbers(text: Any) -> bool:
    try:
        pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def _write_xlsx(rows: Any, path: Path) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(path, options) as book:
        sheet = book.add_worksheet("rows")
        styles = {
            datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        bold = book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for place, name in enumerate(rows.column_names):
            sheet.set_column(place, place, min(max(len(name) + 2, 12), 40))
            sheet.write_string(0, place, name, bold)
        batches = rows.to_batches(max(1, _CELLS_IN_A_BATCH // rows.num_columns))
        records = (
            row for batch in batches for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
        )
        for number, record in enumerate(records, 1):
            for place, value in enumerate(record):
                if value is None:
                    continue
                if not (text := _sheet_text(value)):
                    sheet.write(number, place, value, styles.get(type(value)))
                elif len(text) <= _SHEET_CELL_LENGTH:
                    sheet.write_string(number, place, text)
                else:
                    raise UmbelError(f"A cell in row {number:,} is too long for a sheet. Use csv or parquet.")


def _sheet_text(value: Any) -> str | None:
    """The value as text, if it is text or a sheet would change it."""
    changed = (
        (isinstance(value, int) and abs(value) >= _SHEET_DIGITS)
        or (isinstance(value, float) and not math.isfinite(value))
        or (isinstance(value, datetime.date) and value.year < 1900)
    )
    return str(value) if changed or isinstance(value, str) else None
