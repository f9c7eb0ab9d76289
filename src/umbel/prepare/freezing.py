"""Rows that a plan holds itself, since they were learned from the rows that it was fitted on."""

import math

import pyarrow as pa

from umbel.prepare.lazy_table import LazyTable
from umbel.prepare.plans.plan import Source
from umbel.tables.arrow_types import standard_values
from umbel.tables.lazy.query import ARROW_TYPES
from umbel.tables.table import Column, Reading, Table

MOST_CELLS = 1_000_000


def frozen(table: LazyTable, name: str) -> LazyTable:
    """Rows that a model file cannot hold must be given to `assign`, as those of a related table are."""
    rows = table.as_table(in_own_units=False)
    held, cells = Table(name, rows.columns, Reading("Arrow")), None
    if len(rows) * len(rows.columns) <= MOST_CELLS:
        cells = {
            one.name: (one.cells.cast(pa.string()) if one.is_date else one.cells).to_pylist() for one in rows.columns
        }
        if any(cell in (math.inf, -math.inf) for column in cells.values() for cell in column):
            cells = None
    return LazyTable.opened(held, name, {}, None if cells else "aggregate", cells)


def thawed(source: Source) -> LazyTable:
    arrays = {
        name: pa.array(cells).cast(ARROW_TYPES[source.types[name]]) for name, cells in (source.rows or {}).items()
    }
    columns = [Column(name, standard_values(array), array) for name, array in arrays.items()]
    return LazyTable.opened(Table(source.name, columns, Reading("Arrow")), source.name, {}, rows=source.rows)
