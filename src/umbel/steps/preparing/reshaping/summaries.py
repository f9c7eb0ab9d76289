"""Sums up groups of rows: to one row each, or spread across columns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

from umbel.core.errors import UmbelError, counted, listing, pick_name, shorten
from umbel.core.hints import Hint, flag
from umbel.core.kinds import Kind
from umbel.lazy import sql
from umbel.lazy.cells import Cell, name_of
from umbel.lazy.exact_keys import with_exact_keys
from umbel.lazy.fields import Field
from umbel.lazy.plans.grouping import Aggregate, Function
from umbel.lazy.plans.operations import Compute, Lookup
from umbel.lazy.plans.plan import Operation
from umbel.lazy.statistics import count_where, frequencies
from umbel.lazy.table import LazyTable, free_name
from umbel.steps.preparing.opening import name_taken
from umbel.steps.preparing.reshaping.rows import refuse_weights

MOST_NEW_COLUMNS = 5000
ZERO_WITH_NO_ROWS = ("count", "distinct", "sum")

_FUNCTIONS = [name for name in get_args(Function) if name != "only"]
_SYNONYMS = {"avg": "mean", "average": "mean", "std": "sd", "minimum": "min", "maximum": "max", "nunique": "distinct"}
_BY_KIND = {
    Kind.MEASUREMENT: "sum,min,max,mean",
    Kind.CATEGORY: "distinct,mode",
    Kind.YEAR: "min,max",
    Kind.DATE: "min,max",
    Kind.TEXT: "distinct",
}


def summaries(
    table: LazyTable, keys: Sequence[str], requested: Mapping[str, str] | None
) -> tuple[dict[str, tuple[Function, str]], list[str]]:
    """The new columns, a count of rows first, and notes."""
    refuse_weights(table, "summing up")
    notes = _sampling_notes(table)
    if requested is None:
        others = [field for name, field in table.query.fields.items() if name not in keys and not field.aside]
        requested = {field.name: functions for field in others if (functions := _usual(table, field))}
        if left := [field.name for field in others if field.name not in requested]:
            notes.append(f"Not summed up, being identifiers, blank or unclear: {listing(left, 8)}.")
    columns: dict[str, tuple[Function, str]] = {free_name("count", keys): ("count", sql.ROW)}
    for name, functions in requested.items():
        field = table.field(name)
        for word in filter(None, map(str.strip, functions.split(","))):
            for suffix, summary in _summaries_for(table, field, word).items():
                new = f"{field.name}_{suffix}"
                columns[new if columns.get(new) == summary else free_name(new, [*keys, *columns])] = summary
    return columns, notes


def _sampling_notes(table: LazyTable) -> list[str]:
    note = "Counts and sums cover only the rows that were sampled. To sample whole groups, sum up first."
    return [note] if any(stage.step == "sample" for stage in table.plan.stages) else []


def _usual(table: LazyTable, field: Field) -> str:
    kind = table.kinds[field.name]
    # Few values or one, a number is still an amount: a quantity of 1 or 2, a fixed fee.
    kind = Kind.MEASUREMENT if field.is_number and kind in (Kind.CATEGORY, Kind.CONSTANT) else kind
    kind = (Kind.DATE if field.type == "date" else Kind.CATEGORY) if kind == Kind.CONSTANT else kind
    return "" if field.doubt or field.remark else _BY_KIND.get(kind, "")


def _summaries_for(table: LazyTable, field: Field, word: str) -> dict[str, tuple[Function, str]]:
    if has := re.fullmatch(r"(?is)has(?:\s+(.+))?", word):
        levels = [_level(table, field, has[1].strip("'\""))] if has[1] else levels_of(table, field)
        return {
            f"has_{name_of(level)}": ("max", sql.cases([(sql.equals(field.sql, level), "1")], "0")) for level in levels
        }
    function: Any = pick_name(_SYNONYMS.get(word.lower(), word), [*_FUNCTIONS, "has"], "function")
    check_function(field, function)
    return {function: (function, field.sql)}


def check_function(field: Field, function: str) -> None:
    needs_numbers = function in ("sum", "sd") or (function in ("mean", "median") and field.type != "date")
    if function in ("min", "max") and field.remark:
        raise UmbelError(f"The {function} of '{shorten(field.name)}' would be alphabetical.", remedy=field.remark)
    if needs_numbers and not field.is_number and field.type != "boolean":
        raise UmbelError(f"'{shorten(field.name)}' has no {function}: it does not hold numbers.", remedy=field.remark)


def _level(table: LazyTable, field: Field, word: str) -> Any:
    if field.type != "text":
        return table.query.ask(f"SELECT CAST({sql.value(word)} AS {table.query.types_of([field.sql])[0]})")[0][0]
    word = table.spelling_of(field.name, word)
    if not count_where(table.query, sql.equals(field.sql, word)):
        return pick_name(word, (cell for cell, _ in frequencies(table.query, field.sql, 1000)), "value")
    return word


def levels_of(table: LazyTable, field: Field, blanks: bool = False) -> list[Any]:
    levels = [cell for cell, _ in frequencies(table.query, field.sql, MOST_NEW_COLUMNS + 1, blanks)]
    if len(levels) > MOST_NEW_COLUMNS:
        raise UmbelError(
            f"'{shorten(field.name)}' has over {MOST_NEW_COLUMNS:,} different values, and each would become a column."
        )
    return sorted(levels, key=lambda cell: (cell is None, cell))


def aggregate(table: LazyTable, by: list[str], requested: Mapping[str, str] | None) -> LazyTable:
    table = with_exact_keys(table, by, "aggregate")
    keys = [field.name for field in table.fields(by)]
    columns, notes = summaries(table, keys, requested)
    account = f"Summed up the rows for each {listing(keys)}."
    return table.with_stage("aggregate", account, Aggregate(by=keys, columns=columns), notes=notes)


def pivot(
    table: LazyTable, by: list[str], names: str, values: list[str] | None, function: Function | None, prefix: str
) -> LazyTable:
    refuse_weights(table, "pivot")
    table = with_exact_keys(table, [*by, names], "pivot")
    keys, spread = [field.name for field in table.fields(by)], table.field(names)
    fields = table.fields(values or [])
    if spread.name in keys:
        raise UmbelError(f"'{shorten(spread.name)}' cannot give both the rows and the columns.", "names")
    if not fields and function not in (None, "count"):
        raise UmbelError(Hint("Name the column to take the {} of, with {values}.", function), "values")
    function = function or ("only" if fields else "count")
    levels, columns = levels_of(table, spread, blanks=True), dict[str, tuple[Function, str]]()
    if len(levels) * len(fields) > MOST_NEW_COLUMNS:
        raise UmbelError(
            f"The pivot would have {len(levels) * len(fields):,} new columns; the limit is {MOST_NEW_COLUMNS:,}."
        )
    taken = {key.casefold() for key in keys}
    for field in [*fields] if fields else (None,):
        if field:
            check_function(field, function)
        for level in levels:
            name = prefix + (f"{field.name}_" if field and len(fields) > 1 else "") + name_of(level)
            name = free_name(name, taken) if name.casefold() in taken else name
            taken.add(name.casefold())
            columns[name] = function, sql.cases([(sql.equals(spread.sql, level), field.sql if field else "1")])
    grouping = Aggregate(by=keys, columns=columns)
    grouping.verify(table.query)
    operations: list[Operation] = [grouping]
    if function == "sum":
        operations.append(Compute(columns={name: f"COALESCE({sql.column(name)}, 0)" for name in columns}))
    account = f"Made a row for each {listing(keys)}, and a column for each {shorten(spread.name)}."
    flags = {f"unseen value of {spread.name}": unseen(spread, levels)}
    return table.with_stage("pivot", account, *operations, learned=True, notes=_sampling_notes(table), flags=flags)


def unseen(field: Field, levels: Iterable[object]) -> str:
    """The condition for a value that is none of these."""
    known = ", ".join(sql.value(level) for level in levels if level is not None)
    return f"{field.sql} NOT IN ({known})" if known else f"{field.sql} IS NOT NULL"


def unpivot(table: LazyTable, names: list[str], name_column: str, value_column: str) -> LazyTable:
    fields = table.fields(names)
    for option, name in (("names", name_column), ("values", value_column)):
        if name.casefold() in {column.casefold() for column in table.columns} or name_column == value_column:
            raise name_taken(name, option, Hint("Choose another name with {}.", flag(option)))
    counts = table.query.totals([f"COUNT({field.sql})" for field in fields])
    filled = [field for field, count in zip(fields, counts, strict=True) if count] or fields
    kinds = ["number" if field.is_number else field.type for field in filled]
    if odd := next((field for field, kind in zip(filled, kinds, strict=True) if kind != kinds[0]), None):
        both, cause = f"'{shorten(filled[0].name)}' and '{shorten(odd.name)}'", odd.remark or filled[0].remark
        raise UmbelError(f"{both} have different types.", "columns", remedy=cause)
    chosen = sql.cases((sql.equals(sql.column(name_column), field.name), field.sql) for field in filled)
    headers: list[Cell] = [field.name for field in fields]
    copies = Lookup(on="0", keys=[0] * len(fields), columns={name_column: headers}, makes_parts=False)
    values = Compute(columns={value_column: chosen}, drop=sorted(field.name for field in fields))
    account = f"Made a row of each cell in {counted(len(fields), 'column')}."
    return table.with_stage("unpivot", account, copies, values)
