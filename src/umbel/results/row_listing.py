"""How a page names rows, and how a user does."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from umbel.core import wording
from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, pick_name, shorten
from umbel.core.hints import Hint
from umbel.results.assignment import Assignment
from umbel.tables.table import Column, Table

_LONGEST_CELL = 80


@dataclass(frozen=True)
class PageRows:
    """The labelled rows, as a page picks, orders and names them."""

    assignment: Assignment
    shuffled: Ints  # the order in which samples take them
    ranked: list[str]  # the columns, the most telling first
    id: Column | None

    def names(self, rows: Ints) -> list[str]:
        return row_names(self.assignment.table, self.id, rows)


def row_named(table: Table, id: Column | None, name_or_number: str | None, labels: Ints) -> tuple[int, str]:
    """The position and the name of the row that a user means; by default the first that has a label of 0 or more."""
    if name_or_number is None:
        index = int(np.argmax(labels >= 0))
    elif id:
        names = [str(name) for name in id.values.cast(pa.large_string()).to_pylist()]
        index = names.index(pick_name(name_or_number, names if name_or_number in names else names[:5000], "id"))
    elif not name_or_number.isdecimal() or not 0 <= (index := int(name_or_number) - 1) < len(table):
        raise UmbelError(Hint("{row} takes a number from 1 to {:,}, or with {id} an id.", len(table)), "row")
    if labels[index] < 0:
        raise UmbelError(f"Row {shorten(str(name_or_number))} is in no group, so there is nothing to explain.", "row")
    return index, cell_texts(id, np.array([index]))[0] if id else f"Row {index + 1:,}"


def row_names(table: Table, id: Column | None, rows: Ints) -> list[str]:
    return cell_texts(id, rows) if id else [table.place(row) for row in rows]


def cell_texts(column: Column, rows: Ints) -> list[str]:
    column = column.unscaled or column
    if column.is_date:
        return ["" if np.isnan(days) else wording.date(days, with_time=True) for days in column.numbers[rows].tolist()]
    cells = column.values.take(pa.array(rows)).to_pylist()
    return [
        "" if cell is None else f"{cell:.10g}" if isinstance(cell, float) else shorten(str(cell), _LONGEST_CELL)
        for cell in cells
    ]
