"""Reads Excel and OpenDocument workbooks, and writes Excel's."""

import datetime
import decimal
import io
import itertools
import math
import re
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

from umbel.core.errors import UmbelError, listing, pick_name
from umbel.core.hints import Hint
from umbel.core.scratch import scratch_folder
from umbel.tables import limits
from umbel.tables.arrow.conversions import python_cells
from umbel.tables.inference.spelling import may_be_thousands
from umbel.tables.layout.grid import Record, cells_of_records
from umbel.tables.limits import ZIP_ERRORS
from umbel.tables.source_file import SourceFile
from umbel.tables.table import Cells, Declared, Reading
from umbel.tables.writing.cell_forms import ColumnForms

# Cells that hold something. One that only has a format closes at once, and takes no room.
_FILLED_CELL = re.compile(rb' r="([A-Z]+)(\d+)"[^>]*+(?<!/)>')
_OLD_WORKBOOK_MAGIC = b"\xd0\xcf\x11\xe0"
_BYTES_IN_A_SCAN = 1 << 22
_ROWS_SAMPLED = 1000
_DAY_ZERO = datetime.datetime(1899, 12, 31)
# A sheet with this many times the cells of any other is the data, and the others are notes.
_DATA_SHEET_RATIO = 10


_MAX_ROWS, _MAX_COLUMNS, _CELL_LENGTH = 1_048_575, 16_384, 32_767
_EXACT_BELOW = 1e15
_CELLS_IN_A_BATCH = 250_000
HEADER_STYLE: dict[str, object] = {"bold": True, "font_color": "white", "bg_color": "#1c2733", "valign": "bottom"}
_SHEETS_OF_A_RESULT = ["rows", "clusters", "profiles"]


def sniff_workbook(source: SourceFile) -> bool:
    return source.head.startswith((limits.ZIP_MAGIC, _OLD_WORKBOOK_MAGIC))


def read_workbook(source: SourceFile) -> Cells:
    data, sheet, header = source.data, source.options.sheet, source.options.header
    try:
        if data.startswith(b"PK"):
            _check_size(data)
        with _opened(data) as book:
            name = _chosen_sheet(book, sheet)
            rows = _rows(book, name)
            others = [other for other in book.sheet_names if other != name]
    except UmbelError:
        raise
    except (CalamineError, *ZIP_ERRORS) as error:
        raise UmbelError(f"It is not a workbook that can be opened ({error}).") from error
    _fix_long_times(rows)
    records = (Record(line, _texts(row)) for line, row in enumerate(rows, 1))
    reading = Reading("workbook", {"sheet": name}, lines=len(rows))
    if others and sheet is None:
        reading.notes.append(Hint("Read the sheet '{}'. {sheet} chooses another: {}.", name, listing(others)))
    cells = cells_of_records(records, header, reading)
    texts = (cell.strip() for row in rows for cell in filter(None, row) if may_be_thousands(cell))
    body = [rows[line - 1] for line in np.asarray(cells.line_numbers).tolist()]
    # Such a column is typed for computing, and goes back to a sheet as text.
    declared = {
        name: Declared("spreadsheet")
        for name, index in zip(cells.names, cells.places, strict=True)
        if all(type(row[index]) is str for row in body)
    }
    return replace(cells, typed_as_text=frozenset(texts), declared=declared, may_have_totals=True)


def sheets_of(data: bytes) -> list[str]:
    """Those that hold cells; none if it is no workbook."""
    with suppress(CalamineError, *ZIP_ERRORS):
        if data.startswith(b"PK"):
            _check_size(data)
        with _opened(data) as book:
            return [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    return []


def _opened(data: bytes) -> CalamineWorkbook:
    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(data))
    except CalamineError:
        if not data.startswith(b"PK"):
            raise
    # Calamine refuses an archive whose two copies of a part's header differ, even in time. Excel does not.
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as repacked:
        for name in dict.fromkeys(archive.namelist()):
            repacked.writestr(name, archive.read(name))
    copy.seek(0)
    return CalamineWorkbook.from_filelike(copy)


def _check_size(data: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one far cell could take all memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_unpacked(sum(entry.file_size for entry in archive.infolist()), len(data))
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as part:
                    rows, columns = _extent(part)
                if rows * columns > limits.SHEET_CELLS:
                    raise UmbelError(
                        f"A sheet reaches to row {rows:,} and column {columns:,}; "
                        f"the limit is {limits.SHEET_CELLS:,} cells."
                    )


def _extent(sheet: IO[bytes]) -> tuple[int, int]:
    """The last row and column in use. The size that a sheet declares is often wrong, in either direction."""
    last_row, letters, carried = 0, set(), b""
    while block := sheet.read(_BYTES_IN_A_SCAN):
        references = _FILLED_CELL.findall(carried + block)
        letters |= {column for column, _ in references}
        last_row = max([last_row, *map(int, {row for _, row in references})])
        carried = block[-200:]
    numbers = (sum((letter - 64) * 26**power for power, letter in enumerate(column[::-1])) for column in letters)
    return last_row, max(numbers, default=0)


def _chosen_sheet(book: CalamineWorkbook, requested: str | None) -> str:
    names = book.sheet_names
    if requested is not None:
        by_number = requested not in names and requested.isdecimal() and 1 <= int(requested) <= len(names)
        return names[int(requested) - 1] if by_number else pick_name(requested, names, "sheet")
    visible = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    shown = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == visible]
    if not names:
        raise UmbelError("It has no sheets.")
    if len(shown) < 2 or names == _SHEETS_OF_A_RESULT:
        return (shown or names)[0]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
    sizes = {sheet.name: sheet.height * sheet.width for sheet in sheets}
    candidates = [name for name in shown if sizes[name] * _DATA_SHEET_RATIO > max(sizes.values())]
    if len(candidates) > 1:
        remedy = Hint("Choose one with {sheet}.")
        raise UmbelError(f"It has several sheets of data: {listing(candidates)}.", remedy=remedy)
    return (candidates or shown)[0]


def _rows(book: CalamineWorkbook, name: str) -> list[list[Any]]:
    """A cell merged down a column holds for each of its rows."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in merged:
        for row in rows[top + 1 : bottom + 1] if left == right else ():
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _fix_long_times(rows: list[list[Any]]) -> None:
    """In a column of times, one of 24 hours or more arrives as a day early in 1900."""
    sampled = rows[:: max(1, len(rows) // _ROWS_SAMPLED)]
    for column in {index for row in sampled for index, cell in enumerate(row) if type(cell) is datetime.time}:
        for row in rows:
            if isinstance(cell := row[column], datetime.date) and (cell.year, cell.month) == (1900, 1):
                row[column] = datetime.datetime.fromisoformat(cell.isoformat()) - _DAY_ZERO


def _texts(row: list[Any]) -> list[str]:
    return [] if row.count("") == len(row) else list(map(_text, row))


def _text(cell: object) -> str:
    match cell:
        case bool():
            return "TRUE" if cell else "FALSE"
        case float():
            return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else repr(cell)
        case datetime.timedelta():
            hours, rest = divmod(abs(cell), datetime.timedelta(hours=1))
            return f"{'-' if cell.days < 0 else ''}{hours:02}{str(rest)[1:]}"
        case _:
            return str(cell)


def check_sheet_size(rows: int, columns: int) -> None:
    if rows > _MAX_ROWS or columns > _MAX_COLUMNS:
        remedy = "Use csv or parquet."
        raise UmbelError(f"A sheet holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns.", remedy=remedy)


def write_xlsx(
    tables: Iterable[Any], forms: ColumnForms, path: Path, add_sheets: Callable[[Any], None] | None = None
) -> None:
    import xlsxwriter

    # Packed in memory, since a zip file that meets a full disk complains again when it is collected.
    packed = io.BytesIO()
    with scratch_folder() as folder:
        options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False, "tmpdir": folder}
        try:
            with xlsxwriter.Workbook(packed, options) as book:
                _fill_sheet(book, tables)
                if add_sheets:
                    add_sheets(book)
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # The OSError.
    path.write_bytes(packed.getbuffer())


def _fill_sheet(book: Any, tables: Iterable[Any]) -> None:
    first, sheet = next(pieces := iter(tables)), book.add_worksheet("rows")
    styles = {
        datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
        datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    }
    bold = book.add_format(HEADER_STYLE)
    sheet.freeze_panes(1, 0)
    for index, name in enumerate(first.column_names):
        sheet.set_column(index, index, min(max(len(name) + 4, 36 if name == "cluster_name" else 12), 40))
        write_text(sheet, 0, index, name, bold)
    length = _CELLS_IN_A_BATCH // first.num_columns
    batches = (batch for rows in itertools.chain([first], pieces) for batch in rows.to_batches(length))
    records = (record for batch in batches for record in zip(*map(python_cells, batch.columns), strict=True))
    number = 0
    for number, record in enumerate(records, 1):
        for index, value in enumerate(record):
            if value is None or value == b"" or value != value:  # The last is NaN.
                continue
            if text := _sheet_text(value):
                write_text(sheet, number, index, text)
            else:
                sheet.write(number, index, value, styles.get(type(value)))
    sheet.autofilter(0, 0, number, first.num_columns - 1)


def write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    if len(text) > _CELL_LENGTH:
        raise UmbelError(f"A cell in row {row:,} is too long for a sheet.", remedy="Use csv or parquet.")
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
