"""Writes rows as a workbook."""

import datetime
import decimal
import io
import itertools
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from umbel.core.errors import UmbelError
from umbel.core.scratch import scratch_folder
from umbel.tables.arrow_types import python_cells
from umbel.tables.cell_forms import ColumnForms

_ROWS, _COLUMNS, _CELL_LENGTH = 1_048_575, 16_384, 32_767
_EXACT_BELOW = 1e15
_CELLS_IN_A_BATCH = 250_000


def check_sheet_size(rows: int, columns: int) -> None:
    if rows > _ROWS or columns > _COLUMNS:
        raise UmbelError(f"A sheet holds {_ROWS:,} rows and {_COLUMNS:,} columns. Use csv or parquet.")


def write_xlsx(tables: Iterable[Any], forms: ColumnForms, path: Path) -> None:
    import xlsxwriter

    # Packed in memory, since a zip file that meets a full disk complains again when it is collected.
    packed = io.BytesIO()
    with scratch_folder() as folder:
        options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False, "tmpdir": folder}
        try:
            with xlsxwriter.Workbook(packed, options) as book:
                _fill(book, tables)
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # The OSError.
    path.write_bytes(packed.getbuffer())


def _fill(book: Any, tables: Iterable[Any]) -> None:
    first, sheet = next(pieces := iter(tables)), book.add_worksheet("rows")
    styles = {
        datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
        datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    }
    bold = book.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    for index, name in enumerate(first.column_names):
        sheet.set_column(index, index, min(max(len(name) + 2, 12), 40))
        _write_text(sheet, 0, index, name, bold)
    length = _CELLS_IN_A_BATCH // first.num_columns
    batches = (batch for rows in itertools.chain([first], pieces) for batch in rows.to_batches(length))
    records = (record for batch in batches for record in zip(*map(python_cells, batch.columns), strict=True))
    for number, record in enumerate(records, 1):
        for index, value in enumerate(record):
            if value is None or value == b"" or value != value:  # The last is NaN.
                continue
            if text := _sheet_text(value):
                _write_text(sheet, number, index, text)
            else:
                sheet.write(number, index, value, styles.get(type(value)))


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    if len(text) > _CELL_LENGTH:
        raise UmbelError(f"A cell in row {row:,} is too long for a sheet. Use csv or parquet.")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take this for its own markup.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)


def _sheet_text(value: object) -> str | None:
    """The value as text, if it is text or a sheet would change it."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    changed = (
        (isinstance(value, int) and abs(value) >= _EXACT_BELOW)
        or (isinstance(value, decimal.Decimal) and decimal.Decimal(f"{value:.15g}") != value)
        or (isinstance(value, float) and not math.isfinite(value))
        or (isinstance(value, datetime.date) and value.year < 1900)
    )
    return str(value) if changed or isinstance(value, str) else None
