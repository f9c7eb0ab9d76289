"""Brings a lazy table's rows into memory."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from umbel.columns.kinds import kind_of
from umbel.core.arrays import Ints
from umbel.core.kinds import Kind
from umbel.core.threads import map_columns
from umbel.lazy.output import QueryOutput
from umbel.lazy.query import Query
from umbel.lazy.sql import ROW
from umbel.lazy.stand_ins import stand_ins
from umbel.tables.arrow.text import as_contiguous
from umbel.tables.table import Column, Table

_CELLS_FOR_KINDS, _FEWEST_ROWS_FOR_KINDS = 4_000_000, 5000
_ROWS_FOR_STAND_INS = 20_000
_DIGITS_UNSCALED = 12
_KEY = "\0"


def columns_of(query: Query, output: QueryOutput | None = None) -> tuple[list[Column], Ints | None]:
    """The columns, and each row's place in the source if it has one. With no `output`, their cells are their values."""
    scaled = {f"\0\0{name}": field.unscaled for name, field in query.fields.items() if field.unscaled}
    terms = {name: field.sql for name, field in query.fields.items()} | scaled | {_KEY: ROW}
    terms |= output.terms if output else {}
    rows = pa.concat_tables(query.batches(terms)) if query.server else query.fetch(terms)
    written, columns = output.rows(rows) if output else {}, []
    for index, (name, field) in enumerate(query.fields.items()):
        column = field.column_of(as_contiguous(rows.column(index)))
        original = field.column_of(_rounded(rows[f"\0\0{name}"])) if field.unscaled else column
        if output and output.has_cells(name):
            original = replace(original, cells=as_contiguous(written[name]), declared=output.forms.declared.get(name))
        columns.append(
            replace(column, cells=original.cells, declared=original.declared, unscaled=original)
            if field.unscaled
            else original
        )
    return columns, np.asarray(rows[_KEY]) // query.spread if not query.regrouped else None


def with_origins(fetched: Table, source: Table, indices: Ints | None) -> Table:
    """Rows that are still the source's own keep its line numbers, shapes and index."""
    if indices is None:
        return fetched
    return replace(
        fetched,
        line_numbers=None if source.line_numbers is None else source.line_numbers[indices],
        geometry=source.geometry and replace(source.geometry, shapes=source.geometry.shapes[indices]),
        index=None if source.index is None else source.index[indices],
    )


def keys_of(query: Query, where: str = "TRUE") -> Ints:
    return np.asarray(query.fetch({_KEY: ROW}, where).column(0))


def kinds_of(query: Query) -> dict[str, Kind]:
    columns = spread_sample(query)
    kinds = dict(map_columns(lambda column: (column.name, kind_of(column).kind), columns, len(columns[0].values)))
    # The sample has only values, and as seconds a duration can pass for something else.
    doubtful = (query.fields[name] for name, kind in kinds.items() if kind in (Kind.YEAR, Kind.ID, Kind.DATE))
    durations = [field.name for field in doubtful if field.origin and field.origin.style.is_duration]
    return kinds | dict.fromkeys(durations, Kind.MEASUREMENT)


def spread_sample(query: Query) -> list[Column]:
    """Every row, unless there are too many. A server's rows stay there, and columns like theirs stand in."""
    query = without_units(query)
    if query.server:
        return stand_ins(query, query.sample(_ROWS_FOR_STAND_INS))
    return columns_of(query.sample(max(_CELLS_FOR_KINDS // len(query.fields), _FEWEST_ROWS_FOR_KINDS)))[0]


def without_units(query: Query) -> Query:
    scaled = [field for field in query.fields.values() if field.unscaled]
    plain = {field.name: replace(field, unscaled="", origin=None) for field in scaled}
    return replace(query, fields=query.fields | plain)


def _rounded(cells: pa.Array) -> pa.Array:
    """Undoing a scale leaves noise in the last digits."""
    numbers = np.asarray(cells.cast(pa.float64()).fill_null(np.nan))
    largest = np.abs(numbers[np.isfinite(numbers)]).max(initial=0.0)
    if 1e-200 < largest < 10.0**_DIGITS_UNSCALED:
        numbers = np.round(numbers, _DIGITS_UNSCALED - math.ceil(math.log10(largest))) + 0.0
    return pa.array(numbers, from_pandas=True)
