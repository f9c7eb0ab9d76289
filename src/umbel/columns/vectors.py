"""Columns that hold a list of numbers in each cell: as lists, or as text such as `[0.1, 0.2]` or `{0.1,0.2}`."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, counted, shorten
from umbel.tables.arrow.conversions import is_list
from umbel.tables.table import Column, Table

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LIST = re.compile(rf"[\[({{]\s*{_NUMBER}(?:(?:\s*,\s*|\s+){_NUMBER})+\s*[\])}}]")
_CELLS_LOOKED_AT = 20


def vector_width(column: Column) -> int:
    """0 unless its first cells are lists of one length, with fractions among them. Lists of ids have none."""
    if column.is_number or column.is_date:
        return 0
    cells = column.values.slice(0, 100 * _CELLS_LOOKED_AT).drop_null()[:_CELLS_LOOKED_AT].to_pylist()
    cells = [cell.strip() for cell in cells if cell.strip("[](){} ")]
    if not all(_LIST.fullmatch(cell) for cell in cells) or not any("." in cell for cell in cells):
        return 0
    widths = [len(re.findall(_NUMBER, cell)) for cell in cells]
    return width if widths.count(width := max(widths, key=widths.count)) >= 0.9 * len(widths) else 0


def vectors_of(table: Table, column: Column, width: int) -> Floats:
    """A blank cell or an empty list is a row of blanks."""
    name, lists = shorten(column.name), column.cells
    if not is_list(lists.type):
        texts = pc.utf8_trim(column.values.cast(pa.large_string()), "[](){} \n")
        lists = pc.ascii_split_whitespace(pc.replace_substring(pc.if_else(pc.equal(texts, ""), None, texts), ",", " "))
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
    if (is_odd := (lengths != width) & (lengths > 0)).any():
        row = int(is_odd.argmax())
        found = f"{counted(int(lengths[row]), 'item')} ({table.place(row)})"
        raise UmbelError(f"Column '{name}' must hold lists of {width:,} numbers, but one has {found}.")
    vectors = np.full((len(lengths), width), np.nan)
    try:
        vectors[lengths > 0] = np.reshape(pc.list_flatten(lists).cast(pa.float64()).fill_null(np.nan), (-1, width))
    except pa.ArrowInvalid as error:
        raise UmbelError(f"Column '{name}' must hold lists of numbers. {shorten(str(error), 120)}") from None
    if (is_infinite := np.isinf(vectors).any(axis=1)).any():
        raise UmbelError(f"Column '{name}' has an infinite value ({table.place(int(is_infinite.argmax()))}).")
    return vectors
