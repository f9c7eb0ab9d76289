"""Reads Excel and OpenDocument workbooks."""

import datetime
import io
import re
import zipfile
import zlib
from dataclasses import replace
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

from umbel.core.errors import UmbelError, listing, pick_name
from umbel.tables import limits
from umbel.tables.grid import Record, body_of, chosen_start, column_names, table_in
from umbel.tables.header import HEAD_RECORDS
from umbel.tables.spelling import may_be_thousands
from umbel.tables.table import Cells, Reading

# Cells that hold something. One that only has a format closes at once, and takes no room.
_FILLED_CELL = re.compile(rb' r="([A-Z]+)(\d+)"[^>]*+(?<!/)>')
_BYTES_IN_A_SCAN = 1 << 22
# A sheet with this many times the cells of any other is the data, and the others are notes.
_DWARFS = 10
# zipfile has no one error for a damaged archive.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def read_workbook(data: bytes, sheet: str | None, header: int | None) -> Cells:
    try:
        if data.startswith(b"PK"):
            _check_size(data)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            name = _chosen_sheet(book, sheet)
            rows = _rows(book, name)
            others = [other for other in book.sheet_names if other != name]
    except UmbelError:
        raise
    except (CalamineError, *ZIP_ERRORS) as error:
        raise UmbelError(f"It is not a workbook that can be opened ({error}).") from error
    records = [Record(line, [_text(cell) for cell in row]) for line, row in enumerate(rows, 1)]
    head = records[: HEAD_RECORDS + (header or 0)]
    start = chosen_start(head, header)
    names = column_names(head, start)
    reading = Reading("workbook", {"sheet": name}, lines=len(records))
    if others and sheet is None:
        reading.notes.append(f"Read the sheet '{name}'. --sheet chooses another: {listing(others)}.")
    cells = table_in(head, start, names, body_of(records[start.body :], len(names)), reading)
    return replace(cells, typed_as_text=frozenset(str(c).strip() for row in rows for c in row if may_be_thousands(c)))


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
        found = _FILLED_CELL.findall(carried + block)
        letters |= {column for column, _ in found}
        last_row = max([last_row, *map(int, {row for _, row in found})])
        carried = block[-200:]
    numbers = (sum((letter - 64) * 26**power for power, letter in enumerate(column[::-1])) for column in letters)
    return last_row, max(numbers, default=0)


def _chosen_sheet(book: Any, wanted: str | None) -> str:
    names: list[str] = book.sheet_names
    if wanted is not None:
        by_number = wanted not in names and wanted.isdecimal() and 1 <= int(wanted) <= len(names)
        return names[int(wanted) - 1] if by_number else pick_name(wanted, names, "sheet")
    shown = [
        s.name
        for s in book.sheets_metadata
        if s.typ == SheetTypeEnum.WorkSheet and s.visible == SheetVisibleEnum.Visible
    ]
    if not names:
        raise UmbelError("It has no sheets.")
    if len(shown) < 2:
        return str((shown or names)[0])
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
    sizes = {sheet.name: sheet.height * sheet.width for sheet in sheets}
    rivals = [name for name in shown if sizes[name] * _DWARFS > max(sizes.values())]
    if len(rivals) > 1:
        raise UmbelError(f"It has several sheets of data: {listing(rivals)}. Choose one with --sheet.")
    return str((rivals or shown)[0])


def _rows(book: Any, name: str) -> list[list[Any]]:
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


def _text(cell: Any) -> str:
    match cell:
        case bool():
            return "TRUE" if cell else "FALSE"
        case float():
            return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else repr(cell)
        case datetime.timedelta():
            return _text(cell.total_seconds())
        case _:
            return str(cell)
