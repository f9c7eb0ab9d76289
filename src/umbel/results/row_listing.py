"""The rows that the report lists."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from umbel.core import wording
from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, pick_name, shorten
from umbel.core.hints import Hint
from umbel.results.assignment import Assignment
from umbel.results.summary import RowListing
from umbel.tables.table import Column, Table

_LISTED_ROWS = 5000
_LISTED_COLUMNS = 40
_LISTED_BYTES = 4_000_000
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


def listed_rows(page_rows: PageRows, extra: Callable[[Ints], dict[str, list[str]]] | None = None) -> RowListing:
    """`extra` gives the method's own columns for the chosen rows."""
    rows, shuffled, ranked, id = page_rows.assignment, page_rows.shuffled, page_rows.ranked, page_rows.id
    table = rows.table
    noted = np.concatenate([np.empty(0, np.intp), *rows.noted_rows.values()])[: _LISTED_ROWS // 10]
    chosen = np.array(list(dict.fromkeys([*noted.tolist(), *shuffled[:_LISTED_ROWS].tolist()]))[:_LISTED_ROWS])
    chosen = np.arange(len(table)) if len(table) <= _LISTED_ROWS else chosen
    by_priority = dict.fromkeys([*([id.name] if id else []), *list(table.by_name)[:5], *ranked, *table.by_name])
    shown = set(list(by_priority)[:_LISTED_COLUMNS])
    columns = sorted((column for column in table.columns if column.name in shown), key=lambda column: column is not id)
    results = {
        "row": [str(row + 1) for row in chosen.tolist()],
        "cluster": [str(label or "") for label in rows.labels[chosen]],
    }
    results |= (extra(chosen) if extra else {}) | {"note": [shorten(note, _LONGEST_CELL) for note in rows.note[chosen]]}
    texts = [cell_texts(column, chosen) for column in columns]
    cells = [list(record) for record in zip(*results.values(), *texts, strict=True)]
    sizes = np.cumsum([len(json.dumps(record)) + 5 * sum(map("".join(record).count, "<>&'")) for record in cells])
    cells = sorted(cells[: max(1, int((sizes <= _LISTED_BYTES).sum()))], key=lambda record: int(record[0]))
    names = [*results, *(shorten(column.name) for column in columns)]
    return RowListing(names, cells, len(table.columns) - len(columns))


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
