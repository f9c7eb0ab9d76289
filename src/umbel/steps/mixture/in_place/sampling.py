"""The rows on which the columns, the number of clusters and the start are chosen."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from umbel.columns.roles import MOST_NAMED_LEVELS, ColumnUsage, used_inputs
from umbel.core import progress
from umbel.core.errors import UmbelError
from umbel.core.kinds import MIN_GROUP_SIZE, Role
from umbel.lazy import fetching
from umbel.lazy.cells import SECONDS_IN_A_DAY
from umbel.lazy.fields import ARROW_TYPES
from umbel.lazy.query import Query
from umbel.lazy.source_queries import query_of_table
from umbel.lazy.stand_ins import stand_ins
from umbel.lazy.statistics import counts_of_values
from umbel.lazy.table import LazyTable
from umbel.methods.auto.model import Space
from umbel.methods.screening.scales import fit_scale
from umbel.steps.mixture.in_place.partition import rows_with_the_same_moments
from umbel.steps.mixture.in_place.sql_columns import SqlColumns
from umbel.tables.arrow.conversions import standard_values
from umbel.tables.table import Column, Table

ROWS_FETCHED, ROWS_HELD = 10_000, 4000
_MOST_CELLS, _FEWEST_ROWS, _CELLS_HELD = 5_000_000, 2000, 400_000

Usages = dict[str, ColumnUsage]


def sampled_rows(table: LazyTable, seed: int, keys: Sequence[int] = ()) -> Table:
    rows = min(ROWS_FETCHED, max(_MOST_CELLS // len(table.columns), _FEWEST_ROWS))
    columns = fetching.columns_of(table.query.sample(rows, seed, keys))[0]
    return table.table_of(_with_keys_aside(table.query, columns))


def fetched_sample(table: LazyTable, seed: int, usages_of: Callable[[Table], Usages]) -> tuple[Table, Usages]:
    progress.stage("Fetching a sample")
    sample = sampled_rows(table, seed)
    usages = _with_every_level(table.query, usages_of(sample))
    even = [
        name for name, usage in usages.items() if usage.reason.endswith("in every row") and len(sample) < len(table)
    ]
    return sample, usages | {
        name: replace(usages[name], reason=f"{usages[name].reason} of the sample") for name in even
    }


def summed_up_sample(
    table: LazyTable, seed: int, usages_of: Callable[[Table], Usages], weight: str | None
) -> tuple[Table, Usages]:
    """Stand-ins. The columns that may form clusters have the server's moments, and the others its distributions."""
    query = table.query
    subset = query.sample(min(ROWS_HELD, max(_CELLS_HELD // len(table.columns), _FEWEST_ROWS)), seed).materialise()
    columns = {column.name: column for column in stand_ins(query, subset)}
    usages = _with_every_level(query, usages_of(table.table_of(list(columns.values()))))
    inputs = used_inputs(usages)
    sql_columns = SqlColumns.of(subset, inputs, weight)
    measurements = (column for column in inputs if column.type != "category")
    space = Space(tuple(fit_scale(column.numbers(columns[column.name])) for column in measurements))
    data = rows_with_the_same_moments(sql_columns, sql_columns.stats([column.name for column in inputs]), space, seed)
    picks = pa.array(np.random.default_rng(seed).permutation(subset.size)[: len(data)])
    arrays = {name: column.cells.take(picks) for name, column in columns.items()}
    for column, values in zip(inputs, (*data.values.T, *data.codes.T), strict=True):
        if column.type == "category":
            codes = pa.array(values, mask=values < 0)
            arrays[column.name] = pa.array(column.levels).take(codes).cast(ARROW_TYPES[query.fields[column.name].type])
        elif column.type == "date":
            microseconds = (values * SECONDS_IN_A_DAY * 1e6).round().astype(np.int64)
            arrays[column.name] = pa.array(microseconds, ARROW_TYPES["date"])
        else:
            arrays[column.name] = pa.array(values)
    # Through a query, so that a scaled column gets its own units back.
    plain = table.table_of([Column(name, standard_values(array), array) for name, array in arrays.items()])
    sample = table.table_of(fetching.columns_of(replace(query_of_table(plain), fields=query.fields))[0])
    return sample, {name: replace(usage, column=sample.by_name[name]) for name, usage in usages.items()}


def _with_keys_aside(query: Query, columns: list[Column]) -> list[Column]:
    """A sample of serial numbers looks like amounts, but the whole fills its range exactly."""
    integers = [column for column in columns if pa.types.is_integer(column.values.type)]
    unique = [column for column in integers if len(column.values.unique()) == len(column.values) < query.size]
    terms = [query.fields[column.name].sql for column in unique]
    lacks = query.totals([f"CAST(MAX({x}) AS DOUBLE) - MIN({x}) + 1 - COUNT(*)" for x in terms])
    serial = {column.name for column, lack in zip(unique, lacks, strict=True) if not lack}
    key = "an identifier"
    return [replace(column, aside=column.aside or key) if column.name in serial else column for column in columns]


def _with_every_level(query: Query, usages: Usages) -> Usages:
    """A value that the sample missed is still one of the model's, and one that few rows have is not."""
    inputs = [usage.input for usage in usages.values() if usage.input and usage.input.type == "category"]
    fields, changed = [query.fields[column.name] for column in inputs], {}
    for column, field, counts in zip(inputs, fields, counts_of_values(query, fields), strict=True):
        fewest = MIN_GROUP_SIZE if usages[column.name].role == Role.USED else 1
        ranked = [level for level, count in sorted(counts, key=lambda pair: -pair[1]) if count >= fewest]
        if not (commonest := ranked[:MOST_NAMED_LEVELS]):
            changed[column.name] = replace(
                usages[column.name], role=Role.IGNORED, reason="only rare values", input=None
            )
            continue
        array = standard_values(pa.array(commonest, ARROW_TYPES[field.type]))
        levels = tuple(Column("", array, array).categories[1])
        levels = column.levels if column.is_ordered and set(levels) <= set(column.levels) else levels
        changed[column.name] = replace(usages[column.name], input=replace(column, levels=levels))
    if all(usage.role != Role.USED for usage in (usages | changed).values()):
        raise UmbelError(f"No column has a value that {MIN_GROUP_SIZE} rows share.", "columns", remedy="Name others.")
    return usages | changed
