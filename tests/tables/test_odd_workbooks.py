import io
import zipfile

import openpyxl
import pytest


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("form", ["hh:mm:ss", "[h]:mm:ss", "mm:ss.0", "h:mm AM/PM"])
def test_times_are_seconds_however_long(read, form):
    book, seconds = openpyxl.Workbook(), [304, 3000, 108_000, 0, 172_800]
    book.active.append(["length"])
    for row, number in enumerate(seconds, 2):
        book.active.cell(row, 1, number / 86_400).number_format = form
    column = read(saved(book)).column("length")
    assert column.values.to_pylist() == seconds
    assert column.cells.to_pylist()[:3] == ["00:05:04", "00:50:00", "30:00:00"]


def test_zip_headers_that_differ_in_time(read, values):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "a", 1
    data = bytearray(saved(book))
    for entry in zipfile.ZipFile(io.BytesIO(data)).infolist():
        data[entry.header_offset + 10] ^= 1
    assert values(read(bytes(data))) == {"a": [1]}


def test_a_table_far_down_its_sheet(read, values):
    book = openpyxl.Workbook()
    book.active["B65535"], book.active["B65536"] = "a", 1
    assert values(read(saved(book))) == {"a": [1]}
