"""Brings a lazy table's rows into memory."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from umbel.columns.kinds import kind_of
from umbel.core import progress
from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError
from umbel.core.kinds import Kind
from umbel.lazy.embedded import OnDisk
from umbel.lazy.notes import reading_of
from umbel.lazy.output import Output
from umbel.lazy.query import Field, Query
from umbel.lazy.sql import ROW
from umbel.lazy.stand_ins import stand_ins
from umbel.tables import limits
from umbel.tables.arrow_types import standard_values
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import open_table
from umbel.tables.table import Column, Table
from umbel.tables.text_arrays import in_one_piece

if TYPE_CHECKING:
    from umbel.lazy.table import LazyTable

_CELLS_FOR_KINDS, _FEWEST_ROWS_FOR_KINDS = 4_000_000, 5000
_ROWS_FOR_STAND_INS, _MOST_CELLS_FROM_A_SERVER = 20_000, 50_000_000
_DIGITS_UNSCALED = 12
_KEY = "\0"


def rows_of(table: "LazyTable", limit: int | None = None) -> Any:
    if not limit:
        check_fits(table)
    return Output(table.query, "Arrow").fetch(limit)


def table_of(table: "LazyTable", in_own_units: bool) -> Table:
    plan, source = table.plan, table.sources[table.plan.source.name]
    if not plan.stages and (isinstance(source, Table) or (isinstance(source, OnDisk) and not source.text)):
        held = source if isinstance(source, Table) else open_table(source.path, ReadOptions(**plan.source.reading))
        return replace(held, preparation=plan)
    progress.stage("Preparing the rows")
    check_fits(table)
    check_has_rows(table)
    query = table.query if in_own_units else _without_units(table.query)
    columns, places = columns_of(query, Output(query, "Umbel", in_own_units=True))
    return with_origins(like(table, columns), source, places) if isinstance(source, Table) else like(table, columns)


def check_has_rows(table: "LazyTable") -> None:
    if not len(table):
        cause = "is left after its preparation" if table.plan.stages else "is there"
        raise UmbelError(f"No row of {table.name} {cause}.")


def like(table: "LazyTable", columns: list[Column]) -> Table:
    """A table of these columns, which knows where the lazy one came from."""
    source = table.sources[table.plan.source.name]
    return Table(
        table.name,
        columns,
        replace(reading_of(source), tables=table.stored_tables),
        path=source.path,
        weight=table.query.weight,
        preparation=table.plan,
        fetched_from=None if table.query.server else type(table)(table.plan, table.sources),
        other_paths=tuple(table.paths),
        related={name: one for name, one in table.sources.items() if one is not source and not one.path},
    )


def columns_of(query: Query, output: Output | None = None) -> tuple[list[Column], Any]:
    """The columns, and each row's place in the source if it has one. With no `output`, their cells are their values."""
    scaled = {f"\0\0{name}": field.unscaled for name, field in query.fields.items() if field.unscaled}
    terms = {name: field.sql for name, field in query.fields.items()} | scaled | {_KEY: ROW}
    terms |= output.terms if output else {}
    rows = pa.concat_tables(query.batches(terms)) if query.server else query.fetch(terms)
    written, columns = output.rows(rows) if output else {}, []
    for place, (name, field) in enumerate(query.fields.items()):
        column = _column(field, rows.column(place))
        own = _column(field, _rounded(rows[f"\0\0{name}"])) if field.unscaled else column
        if output and output.has_cells(name):
            own = replace(own, cells=in_one_piece(written[name]), declared=output.forms.declared.get(name))
        columns.append(replace(column, cells=own.cells, declared=own.declared, unscaled=own) if field.unscaled else own)
    return columns, np.asarray(rows[_KEY]) // query.spread if not query.regrouped else None


def with_origins(fetched: Table, source: Table, places: Any) -> Table:
    """Rows that are still the source's own keep its line numbers, shapes and index."""
    if places is None:
        return fetched
    return replace(
        fetched,
        line_numbers=None if source.line_numbers is None else source.line_numbers[places],
        geometry=source.geometry and replace(source.geometry, shapes=source.geometry.shapes[places]),
        index=None if source.index is None else source.index[places],
    )


def keys_of(query: Query, where: str = "TRUE") -> Ints:
    return np.asarray(query.fetch({_KEY: ROW}, where).column(0))


def kinds_of(query: Query) -> dict[str, Kind]:
    kinds = {column.name: kind_of(column).kind for column in spread_sample(query)}
    # The sample has only values, and as seconds a duration can pass for something else.
    doubtful = (query.fields[name] for name, kind in kinds.items() if kind in (Kind.YEAR, Kind.ID, Kind.DATE))
    return kinds | {
        field.name: Kind.MEASUREMENT for field in doubtful if field.origin and field.origin.style.is_duration
    }


def spread_sample(query: Query) -> list[Column]:
    """Every row, unless there are too many. A server's rows stay there, and columns like theirs stand in."""
    query = _without_units(query)
    if query.server:
        return stand_ins(query, query.thinned(_ROWS_FOR_STAND_INS))
    return columns_of(query.thinned(max(_CELLS_FOR_KINDS // len(query.fields), _FEWEST_ROWS_FOR_KINDS)))[0]


def _without_units(query: Query) -> Query:
    return replace(
        query,
        fields={
            name: replace(field, unscaled="", origin=None) if field.unscaled else field
            for name, field in query.fields.items()
        },
    )


def _column(field: Field, cells: Any) -> Column:
    cells = in_one_piece(cells)
    return Column(
        field.name,
        standard_values(cells),
        cells,
        field.remark,
        field.doubt,
        aside=field.aside,
        describes=field.describes,
    )


def _rounded(cells: Any) -> Any:
    """Undoing a scale leaves noise in the last digits."""
    numbers = np.asarray(cells.cast(pa.float64()).fill_null(np.nan))
    largest = np.abs(numbers[np.isfinite(numbers)]).max(initial=0.0)
    if 1e-200 < largest < 10.0**_DIGITS_UNSCALED:
        numbers = np.round(numbers, _DIGITS_UNSCALED - math.ceil(math.log10(largest))) + 0.0
    return pa.array(numbers, from_pandas=True)


def check_fits(table: "LazyTable") -> None:
    shape = len(table), len(table.columns)
    try:
        limits.check_shape(*shape, _MOST_CELLS_FROM_A_SERVER if table.query.server else limits.CELLS)
    except UmbelError as error:
        raise UmbelError(f"The rows will not fit in memory. {error} Sample them, or write them to a file.") from None
    table.query.announce(len(table))
