"""What a value that a user typed means beside a column: it is read as one more of that column's cells."""

import re

import numpy as np
import pyarrow as pa

from umbel.core import wording
from umbel.core.errors import UmbelError, shorten
from umbel.tables.inference.cell_styles import CellStyle, style_of
from umbel.tables.inference.column_types import ParseOptions, typed_columns
from umbel.tables.table import Cells, Column, Reading

_ISO_DATE = re.compile(r"\s*\d{4}-\d\d?-\d\d?(?:[ T].*)?")
_PLAIN_NUMBER = re.compile(r"\s*[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?\s*")
_LARGEST_SHARE, _LARGEST_PERCENTAGE = 2, 100


def date_beside(column: Column | None, text: str) -> str:
    """As SQL takes it. The column's cells settle whether the day or the month comes first."""
    if _ISO_DATE.fullmatch(text):
        return text
    is_day_first = style_of(column).is_day_first if column else None
    read = _as_cell(text, ParseOptions(dates=None if is_day_first is None else "dmy" if is_day_first else "mdy"))
    if read.doubt:
        raise UmbelError(f"'{shorten(text)}' could have the day or the month first.", remedy="Write it as 2024-12-31.")
    return wording.date(float(read.numbers[0]), with_time=True) if read.is_date else text


def number_beside(column: Column | None, name: str, text: str) -> str | float:
    """A percentage is a share, unless the column's own cells are written as percentages."""
    style = style_of(column) if column else CellStyle()
    if _PLAIN_NUMBER.fullmatch(text):
        return text
    if not (read := _as_cell(text, ParseOptions(style.decimal or "."))).is_number:
        return text
    number = float(read.numbers[0])
    if "%" not in text or "%" in style.suffix:
        return number
    if column and _LARGEST_SHARE < np.nanmax(np.abs(column.numbers), initial=0) <= _LARGEST_PERCENTAGE:
        cause = f"'{shorten(name)}' has values above 1 and no percent signs, so {text} could mean two things."
        raise UmbelError(cause, remedy=f"Write {number:g} or {number / 100:g}.")
    return float(f"{number!r}e-2") if "e" not in repr(number) else number / 100


def _as_cell(text: str, options: ParseOptions) -> Column:
    return typed_columns(Cells(["value"], [pa.array([text], pa.large_string())], Reading("text")), options)[0]
