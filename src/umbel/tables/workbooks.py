"""Reads Excel and OpenDocument workbooks."""

import datetime
import io
import re
import zipfile
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from umbel.core.errors import UmbelError, listing, pick_name
from umbel.tables import limits
from umbel.tables.grid import Record, body_of, chosen_start, column_names, table_in
from umbel.tables.header import HEAD_RECORDS
from umbel.tables.table import Cells, Reading

_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:[A-Z]+\d+:)?([A-Z]+)(\d+)"')
# A sheet with this many times the cells of any other is the data, and the others are notes.
_DWARFS = 10


def read_workbook(data: bytes, sheet: str | None, header: int | None) -> Cells:
    try:
        if data.startswith(b"PK"):
            _check_size(data)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            name = _chosen_sheet(book, sheet)
            rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            others = [other for other in book.sheet_names if other != name]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UmbelError(f"It is not a workbook that can be opened ({error}).") from error
    records = [Record(line, [_text(cell) for cell in row]) for line, row in enumerate(rows, 1)]
    head = records[: HEAD_RECORDS + (header or 0)]
    start = chosen_start(head, header)
    names = column_names(head, start)
    reading = Reading("workbook", {"sheet": name}, lines=len(records))
    if others and sheet is None:
        reading.notes.append(f"Read the sheet '{name}'. --sheet chooses another: {listing(others)}.")
    return table_in(head, start, names, body_of(records[start.body :], len(names)), reading)


def _check_size(data: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one far cell could take all memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_unpacked(sum(entry.file_size for entry in archive.infolist()), len(data))
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as part:
                    corner = _DIMENSION.search(part.read(4096))
                if corner:
                    columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(corner[1])))
                    if columns * int(corner[2]) > limits.SHEET_CELLS:
                        cell = (corner[1] + corner[2]).decode()
                        raise UmbelError(f"A sheet reaches to cell {cell}; the limit is {limits.SHEET_CELLS:,} cells.")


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
    if len(shown) < 2:
        return str((shown or names)[0])
    sizes = {name: (sheet := book.get_sheet_by_name(name)).height * sheet.width for name in shown}
    rivals = [name for name in shown if sizes[name] * _DWARFS > max(sizes.values())]
    if len(rivals) > 1:
        raise UmbelError(f"It has several sheets of data: {listing(rivals)}. Choose one with --sheet.")
    return str((rivals or shown)[0])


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
