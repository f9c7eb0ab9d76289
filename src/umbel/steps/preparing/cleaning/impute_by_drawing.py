"""Fills blanks with the column's own values, in proportion to their frequencies: one at random, or all in part."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.lazy import cells, sql
from umbel.lazy.cells import Cell
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Compute, Lookup
from umbel.lazy.statistics import Operand, common_values, distributions, without_noise
from umbel.steps.preparing.cleaning.fills import Fills, is_category

MOST_PARTS_OF_A_CELL, MOST_PARTS_OF_A_ROW, MOST_ADDED_ROWS = 100, 10_000, 50_000_000
_MOST_VALUES, _FEWEST_VALUES, _VALUES_IN_ALL = 1000, 60, 30_000


def fill_at_random(fills: Fills, columns: Sequence[Field], seed: int) -> None:
    max_values = min(max(_VALUES_IN_ALL // len(columns), _FEWEST_VALUES), _MOST_VALUES)
    spreads = distributions(fills.table.query, [Operand(column.sql, column.type) for column in columns], max_values)
    draws, shortened = {}, []
    for column, (shares, count) in zip(columns, spreads, strict=True):
        if not count:
            continue
        name = fills.working_column()
        draws[name] = sql.cases([(f"{column.sql} IS NULL", sql.uniform(f"{seed}:{sql.engine_name(column.name)}"))])
        values = [value for value, _ in shares]
        tops = [without_noise(top) for top in accumulate(share for _, share in shares[:-1])]
        fills.values[column.name] = cells.by_interval(sql.column(name), tops, list(map(sql.value, values)))
        fills.shown[column.name] = f"one of {counted(len(shares), 'value')}"
        if (shared := _shared_values(fills, column, values)) != values:
            fills.redact(column, cells.by_interval(sql.column(name), tops, list(map(sql.value, shared))))
        if count > max_values:
            shortened.append(column.name)
    if draws:
        fills.operations.append(Compute(columns=draws))
    if shortened:
        fills.notes.append(
            f"The draws are among {max_values:,} values at evenly spaced ranks for {listing(shortened, 8)}."
        )


def _shared_values(fills: Fills, column: Field, values: list[Any]) -> list[Any]:
    """What a model draws in place of each: itself if it is common, and else the mean of some rare neighbours."""
    common = common_values(fills.table.query, column.sql)
    rare = [value for value in values if value not in common]
    means: dict[Any, Any] = {}
    if len(rare) >= MIN_GROUP_SIZE and not is_category(fills.table, column):
        for indices in np.array_split(np.arange(len(rare)), len(rare) // MIN_GROUP_SIZE):
            first, *others = run = [rare[index] for index in indices]
            mean = first + sum((value - first for value in others), first - first) / len(run)
            means |= dict.fromkeys(run, round(mean) if column.type == "integer" else mean)
    usual = next((value for value in values if value in common), None)
    return [value if value in common else means.get(value, usual) for value in values]


def fill_in_part(fills: Fills, columns: Sequence[Field]) -> None:
    query = fills.table.query
    spreads = distributions(query, [Operand(column.sql, column.type) for column in columns], MOST_PARTS_OF_A_CELL)
    for column, (_, count) in zip(columns, spreads, strict=True):
        if count > MOST_PARTS_OF_A_CELL:
            raise UmbelError(
                f"'{shorten(column.name)}' has {count:,} values, and a blank can be split among at most"
                f" {MOST_PARTS_OF_A_CELL}.",
                "method",
                remedy="Put its values into bins first, or use random.",
            )
    if not (spread := {column: shares for column, (shares, count) in zip(columns, spreads, strict=True) if count}):
        return
    # In logarithms, since the product could overflow.
    logs = {column.sql: sql.value(math.log(len(shares))) for column, shares in spread.items()}
    log_parts = sql.chained("+", [sql.cases([(f"{column} IS NULL", log)], "0") for column, log in logs.items()])
    too_many = f"{log_parts} > {sql.value(math.log(MOST_PARTS_OF_A_ROW + 0.5))}"
    _check_size(fills, log_parts, too_many)
    # New rows cannot be refused one by one, so one with too many blanks stays whole and gets the commonest values.
    stays_whole, names = fills.working_column(), [column.name for column in spread]
    splits = {column: fills.working_column() for column in spread}
    keys = {
        name: sql.cases([(f"{column.sql} IS NULL AND NOT {sql.column(stays_whole)}", "1")], "0")
        for column, name in splits.items()
    }
    fills.operations.append(Compute(columns={stays_whole: too_many}, may_lack=names))
    fills.operations.append(Compute(columns=keys, may_lack=names))
    fills.flags["too many blanks for partial rows"] = too_many
    for column, shares in spread.items():
        value, share = fills.working_column(), fills.working_column()
        parts: dict[str, list[Cell]] = {value: [cells.stored(level) for level, _ in shares]}
        parts[share] = [fraction for _, fraction in shares]
        common = common_values(query, column.sql)
        rare = [index for index, (level, _) in enumerate(shares) if level not in common]
        fills.operations.append(
            Lookup(on=sql.column(splits[column]), keys=[1] * len(shares), columns=parts, withheld=rare)
        )
        commonest, _ = max(shares, key=lambda pair: pair[1])
        fills.values[column.name] = f"{cells.restored(sql.column(value), column.type)}, {sql.value(commonest)}"
        if commonest not in common:
            fills.redact(column, cells.restored(sql.column(value), column.type))
        fills.shown[column.name] = f"each of {counted(len(shares), 'value')}"
        fills.weight_factors.append(f"COALESCE({sql.column(share)}, 1)")


def _check_size(fills: Fills, log_parts: str, too_many: str) -> None:
    query = fills.table.preview(fills.operations)
    extra_rows = f"SUM(ROUND(EXP(LEAST({log_parts}, 50))) - 1)"
    oversized, added = query.totals([f"COUNT(CASE WHEN {too_many} THEN 1 END)", extra_rows])
    remedy = "Use partial for fewer columns, or use random."
    if oversized:
        cause = f"{counted(oversized, 'row')} would be split into over {MOST_PARTS_OF_A_ROW:,} parts."
        raise UmbelError(cause, "method", remedy=remedy)
    if (added or 0) > MOST_ADDED_ROWS:
        raise UmbelError(
            f"That would add {added:,.0f} rows, and the limit is {MOST_ADDED_ROWS:,}.", "method", remedy=remedy
        )
