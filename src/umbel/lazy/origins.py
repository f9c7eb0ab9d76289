"""Where a query's cells are as their source had them.

A query computes with values. Beside each it carries a way back to the cell, which is NULL once a step has changed it.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import pyarrow as pa

from umbel.lazy import sql
from umbel.tables.arrow.text import is_text
from umbel.tables.inference.cell_styles import CellStyle, style_of
from umbel.tables.table import Column, Declared

CELL_OF_ROW, AS_DECLARED = "UMBEL_CELL", "UMBEL_AS"
"""Functions that a dialect spells: a whole row's cell by its stored name, and a cast to a server's own type."""


@dataclass(frozen=True, eq=False)
class Origin:
    carrier: str  # the bare column that the query selects
    carries: Literal["place", "cell", "text"]  # a place in `columns`, the cell itself, or the server's text for it
    columns: tuple[Column, ...]  # end to end. Unless the carrier has places, they are only examples of the type
    part: str | None = None  # the cell's stored name, if the carrier is a whole row
    is_edited: bool = False  # some rows have a value and no cell

    @property
    def example(self) -> Column:
        return self.columns[0]

    @property
    def stored_sql(self) -> str:
        return self.carrier if self.part is None else f"{CELL_OF_ROW}({self.carrier}, {sql.value(self.part)})"

    @property
    def sql(self) -> str:
        """What the carrier holds for this column alone."""
        is_cast = self.part is not None and self.carries == "text"
        return f"CAST({self.stored_sql} AS TEXT)" if is_cast else self.stored_sql

    @property
    def blank_sql(self) -> str:
        return {"place": "CAST(NULL AS BIGINT)", "text": "CAST(NULL AS TEXT)", "cell": "NULL"}[self.carries]

    @property
    def has_text(self) -> bool:
        return is_text(self.example.cells)

    @cached_property
    def style(self) -> CellStyle:
        styles = list(map(style_of, self.columns))
        return replace(styles[0], decimal=next(filter(None, (style.decimal for style in styles)), None))

    @cached_property
    def cells(self) -> pa.Array:
        """What the places point into."""
        if len(self.columns) == 1:
            return self.example.cells
        parts = [column.cells.cast(pa.large_string()) if self.has_text else column.cells for column in self.columns]
        return pa.chunked_array(parts).combine_chunks()


class Carriers(dict[str, str]):
    """The bare columns that one operation adds, and the SQL of each."""

    def __init__(self, input_sql: str) -> None:
        super().__init__()
        self._input_sql = input_sql
        self._names: dict[str, str] = {}

    @cached_property
    def _prefix(self) -> str:
        # The same operation gets the same names each time, so that its result can be found again.
        return f"umbel_cell_{zlib.crc32(self._input_sql.encode(errors='replace')):08x}"

    def add(self, expression: str) -> str:
        name = self._names.setdefault(expression, f"{self._prefix}_{len(self._names)}")
        self[name] = expression
        return name

    def origin(self, like: Origin, expression: str) -> Origin:
        """One whose carrier is this expression, in terms of `like.sql`."""
        return like if expression == like.sql else replace(like, carrier=self.add(expression), part=None)


def merged(origins: Sequence[Origin | None], is_text_column: bool) -> tuple[Origin, list[str]] | None:
    """For a column that takes cells from several: their common origin, and each one's SQL for it.

    There is none if their types differ, or if together their spellings of numbers or dates could be misread.
    """
    present = [origin for origin in origins if origin]
    if not present or not all(_go_together(present[0], origin, is_text_column) for origin in present[1:]):
        return None
    first, has_plain = present[0], len(present) < len(origins)
    if has_plain and not first.has_text:  # Its type might round the others' values.
        return None
    starts, columns, size = dict[int, int](), list[Column](), 0
    for origin in present:
        if id(origin.columns) not in starts:
            starts[id(origin.columns)] = size
            columns += origin.columns
            size += sum(len(column.cells) for column in origin.columns) if first.carries == "place" else 0
    styles = set(map(style_of, columns)) if len(columns) > 1 and not is_text_column else set()
    if any(style.contradicts(other) for style in styles for other in styles):
        return None
    if len({column.declared for column in columns}) > 1:
        columns[0] = replace(columns[0], declared=Declared("Arrow") if is_text_column else None)
    terms = [_shifted(origin.sql, starts[id(origin.columns)]) if origin else first.blank_sql for origin in origins]
    is_edited = has_plain or any(origin.is_edited for origin in present)
    return replace(first, columns=tuple(columns), is_edited=is_edited), terms


def _shifted(index: str, start: int) -> str:
    return f"{index} + {start}" if start else index


def _go_together(first: Origin, second: Origin, is_text_column: bool) -> bool:
    if first.carries != second.carries:
        return False
    if first.has_text and second.has_text and (is_text_column or first.carries != "text"):
        return True
    ours, theirs = first.example, second.example
    return bool(ours.cells.type == theirs.cells.type and ours.declared == theirs.declared)
