"""Rows that a plan holds itself, since they were learned from the rows that it was fitted on."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.lazy import fetching, sql
from umbel.lazy.fields import ARROW_TYPES
from umbel.lazy.plans.grouping import Aggregate
from umbel.lazy.plans.plan import Plan, PlanSource
from umbel.lazy.table import LazyTable
from umbel.tables.arrow.conversions import standard_values
from umbel.tables.table import Column, Reading, Table

MOST_CELLS = 1_000_000


def frozen(table: LazyTable, name: str) -> LazyTable:
    """Rows that a model file cannot hold must be given to `assign`, as those of a related table are."""
    fields = {name: replace(field, unscaled="") for name, field in table.query.fields.items()}
    columns = fetching.columns_of(replace(table.query, fields=fields))[0]
    rows, cells = Table(name, columns, Reading("Arrow"), preparation=table.plan), None
    if len(rows) * len(columns) <= MOST_CELLS:
        arrays = (column.cells.cast(pa.string()) if column.is_date else column.cells for column in columns)
        cells = {column.name: array.to_pylist() for column, array in zip(columns, arrays, strict=True)}
        if any(cell in (math.inf, -math.inf) for column in cells.values() for cell in column):
            cells = None
    opened = LazyTable.opened(rows, name, {}, None if cells else "aggregate", cells)
    source = opened.plan.source.model_copy(update={"withheld": _small_groups(table) if cells else []})
    return LazyTable(Plan(source=source), opened.sources)


def _small_groups(table: LazyTable) -> list[int]:
    """The places of the rows that sum up too few. Together they sum up enough, or the totals would give them away."""
    stages = table.plan.stages
    stage, index, grouping = next(
        (stage, index, operation)
        for stage in reversed(range(len(stages)))
        for index, operation in reversed(list(enumerate(stages[stage].operations)))
        if isinstance(operation, Aggregate)
    )
    if any(function in ("first", "last") for function, _ in grouping.columns.values()):  # These are a row's cells.
        return list(range(len(table)))
    before = LazyTable(table.plan.until(stage), table.sources)
    counting = Aggregate(by=grouping.by, columns={(name := before.free_name("rows")): ("count", "1")})
    counts = before.preview([*stages[stage].operations[:index], counting])
    size_of = dict(counts.ask(f"SELECT {sql.ROW}, {sql.column(name)} FROM {counts.table}"))
    keys = table.query.ask(f"SELECT {sql.ROW} FROM {table.query.table} ORDER BY {sql.ROW}")
    sizes = np.array([size_of.get(key, 1) for (key,) in keys], int)
    is_small = sizes < MIN_GROUP_SIZE
    if 0 < sizes[is_small].sum() < MIN_GROUP_SIZE:
        is_small[np.where(is_small, np.inf, sizes).argmin()] = True
    return list(np.flatnonzero(is_small).tolist())


def thawed(source: PlanSource) -> LazyTable:
    rows = source.rows or {}
    arrays = {name: pa.array(cells).cast(ARROW_TYPES[source.types[name]]) for name, cells in rows.items()}
    columns = [Column(name, standard_values(array), array) for name, array in arrays.items()]
    return LazyTable.opened(Table(source.name, columns, Reading("Arrow")), source.name, {}, rows=source.rows)
