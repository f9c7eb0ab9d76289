"""Writes a table's rows back, with columns of results added."""

import datetime
import decimal
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.errors import UmbelError
from umbel.core.threads import map_in_threads, thread_count
from umbel.tables.formulas import escaped
from umbel.tables.table import Column, Table
from umbel.tables.text_arrays import bytes_and_offsets, in_one_piece, is_text, text_scalar

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL_LENGTH = 1_048_575, 16_384, 32_767
_SHEET_DIGITS = 1e15
_CELLS_IN_A_BATCH, _FEWEST_ROWS_IN_A_BATCH = 250_000, 1000
# The formats in which a column of text was declared to be text.
_TYPED_FORMATS = ("Parquet", "DuckDB", "table", "GeoJSON", "GeoPackage", "shapefile")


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


def typed_rows(table: Table, added: Mapping[str, Any]) -> Any:
    """An Arrow table: typed sources keep their own types, and text has the types that were found."""
    return _joined(table, added, lambda column: _typed(column, table))


def check_fits(table: Table, file_format: str) -> None:
    check_size(len(table), len(table.columns) + 3, file_format)


def check_size(rows: int, columns: int, file_format: str) -> None:
    if file_format == "xlsx" and (rows > _SHEET_ROWS or columns > _SHEET_COLUMNS):
        raise UmbelError(f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. Use csv or parquet.")


def write_rows(table: Table, added: Mapping[str, Any], file_format: str, path: Path) -> None:
    check_fits(table, file_format)
    if file_format == "csv":
        numeric = {place for place, column in enumerate(table.columns) if column.is_number}
        _write_csv([_joined(table, added, _as_written)], numeric, path)
    elif file_format == "xlsx":
        _write_xlsx(_joined(table, added, lambda column: _simple(_typed(column, table), column)), path)
    else:
        import pyarrow.parquet

        pyarrow.parquet.write_table(typed_rows(table, added), path)


def write_batches(batches: Iterable[Any], file_format: str, path: Path) -> None:
    """Arrow tables with one schema, as csv or parquet."""
    if file_format == "csv":
        _write_csv(map(_with_short_times, batches), set(), path)
        return
    import pyarrow.parquet

    first = next(pieces := iter(batches))
    repeating = [one.name for one in first.schema if not pa.types.is_floating(one.type)]
    with pyarrow.parquet.ParquetWriter(path, first.schema, use_dictionary=repeating) as writer:
        for rows in itertools.chain([first], pieces):
            writer.write_table(rows)


def _with_short_times(rows: Any) -> Any:
    """Times as text, with no fraction of a second where it is 0."""
    for place, array in enumerate(rows.columns):
        if pa.types.is_timestamp(array.type):
            text = pc.replace_substring_regex(array.cast(pa.large_string()), r"\.0+$", "")
            rows = rows.set_column(place, rows.column_names[place], text)
    return rows


def _joined(table: Table, added: Mapping[str, Any], form: Callable[[Column], Any]) -> Any:
    new_names = renamed(table.by_name, added)
    return pa.table({new_names.get(column.name, column.name): form(column) for column in table.columns} | dict(added))


def _typed(column: Column, table: Table) -> Any:
    if not is_text(column.cells):
        return column.cells
    if table.reading.format in _TYPED_FORMATS:
        return column.cells.cast(pa.large_string())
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
    if column.local_numbers:
        return column.values
    if is_text(column.cells):
        return column.cells.cast(pa.large_string())
    array = _simple(column.cells, column)
    if not pa.types.is_timestamp(array.type):
        return array
    whole_seconds = pc.all(pc.equal(array, pc.floor_temporal(array, unit="second"))).as_py()
    zone = "UTC" if getattr(column.cells.type, "tz", None) else None
    return array.cast(pa.timestamp("s" if whole_seconds else "us", zone))


def _batch_length(rows: Any) -> int:
    return max(_FEWEST_ROWS_IN_A_BATCH, _CELLS_IN_A_BATCH // int(rows.num_columns))


def _write_csv(tables: Iterable[Any], numeric: set[int], path: Path) -> None:
    """Arrow's own writer would quote every cell that is text here, and that includes the `numeric` columns."""
    with path.open("wb") as file:
        for rows in tables:
            if not file.tell():
                header = _csv_fields(pa.array(rows.column_names, pa.large_string()), is_number=False)
                file.write(",".join(header.to_pylist()).encode() + b"\n")
            starts = range(0, len(rows), length := _batch_length(rows))
            for first in range(0, len(starts), step := thread_count()):
                batches = [rows.slice(start, length) for start in starts[first : first + step]]
                file.writelines(map_in_threads(lambda batch: _csv_lines(batch, numeric), batches))


def _csv_lines(rows: Any, numeric: set[int]) -> Any:
    fields = [_csv_fields(in_one_piece(array), place in numeric) for place, array in enumerate(rows.columns)]
    fields[-1] = pc.binary_join_element_wise(fields[-1], text_scalar("\n"), text_scalar(""))
    lines = pc.binary_join_element_wise(*fields, text_scalar(","))
    return bytes_and_offsets(lines)[0]


def _csv_fields(array: Any, is_number: bool) -> Any:
    text = array.cast(pa.large_string()).fill_null("")
    if (is_number or not is_text(array)) and not bytes_and_offsets(text)[0].translate(None, b"0123456789.-eE+NA?"):
        return text
    # Most columns of text repeat a few values, and each needs only one look.
    encoded = text.dictionary_encode()
    values, quote = escaped(encoded.dictionary), text_scalar('"')
    quoted = pc.binary_join_element_wise(quote, pc.replace_substring(values, '"', '""'), quote, text_scalar(""))
    # A spreadsheet set to another separator would otherwise split there, and run what follows.
    return pc.if_else(pc.match_substring_regex(values, '[,;|"\t\r\n]|^ '), quoted, values).take(encoded.indices)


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
            _write_text(sheet, 0, place, name, bold)
        batches = rows.to_batches(_batch_length(rows))
        records = (
            row for batch in batches for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
        )
        for number, record in enumerate(records, 1):
            for place, value in enumerate(record):
                if value is None:
                    continue
                if text := _sheet_text(value):
                    _write_text(sheet, number, place, text)
                else:
                    sheet.write(number, place, value, styles.get(type(value)))


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    if len(text) > _SHEET_CELL_LENGTH:
        raise UmbelError(f"A cell in row {row:,} is too long for a sheet. Use csv or parquet.")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take this for its own markup.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)


def _sheet_text(value: Any) -> str | None:
    """The value as text, if it is text or a sheet would change it."""
    changed = (
        (isinstance(value, int) and abs(value) >= _SHEET_DIGITS)
        or (isinstance(value, decimal.Decimal) and decimal.Decimal(f"{value:.15g}") != value)
        or (isinstance(value, float) and not math.isfinite(value))
        or (isinstance(value, datetime.date) and value.year < 1900)
    )
    return str(value) if changed or isinstance(value, str) else None
