"""Filters, stacks and deduplicates rows."""

from collections.abc import Sequence
from itertools import compress
from typing import Literal

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.threads import map_columns
from umbel.lazy import sql
from umbel.lazy.exact_keys import may_confuse
from umbel.lazy.fields import SQL_TYPES, Field
from umbel.lazy.plans.operations import Compute, Filter, Select, Transcribe, Window
from umbel.lazy.plans.plan import Operation, Union
from umbel.lazy.statistics import count_incomplete, counts_where, frequencies
from umbel.lazy.table import LazyTable
from umbel.steps.preparing.opening import name_taken
from umbel.tables.inference.column_types import fold_case

_MOST_LEVELS_RESPELLED = 10_000


def filter_rows(table: LazyTable, where: str, fitting_only: bool) -> LazyTable:
    condition = table.condition(where)
    kept, undecided = counts_where(table.query, [condition, f"{condition} IS NULL"])
    if not kept:
        raise UmbelError(f"No row meets '{shorten(where)}'.{_values_hint(table, condition)}", "where")
    notes = [f"Kept {kept:,} of {counted(len(table), 'row')}."]
    if undecided:
        notes.append(f"{counted(undecided, 'row')} of those left out had a blank where the condition needs a value.")
    account = f"Kept the rows where {shorten(' '.join(where.split()), 200)}."
    return table.with_stage("filter", account, Filter(where=condition), fitting_only=fitting_only, notes=notes)


def _values_hint(table: LazyTable, condition: str) -> str:
    for field in map(table.field, sql.columns_in(condition)):
        if field.type == "text":
            values = listing(cell for cell, _ in frequencies(table.query, field.sql, 8))
            return f" The commonest values of '{shorten(field.name)}' are: {values}."
    return ""


def deduplicate(table: LazyTable, names: list[str] | None, keep: Literal["first", "last", "none"]) -> LazyTable:
    refuse_weights(table, "deduplicate")
    names = table.columns if names is None else table.outline.pick_all(names)
    counter, exact = table.free_name("repeat"), dict[str, str]()
    for name in compress(names, map_columns(may_confuse, [table.query.fields[name] for name in names], len(table))):
        exact[table.free_name(f"{name} as written", [counter, *exact])] = name
    keys = [sql.column(name) for name in (*names, *exact)]
    position, size = (None, counter) if keep == "none" else (counter, None)
    window = Window(by=keys, as_written=True, descending=keep == "last", place=position, size=size)
    operations: list[Operation] = [Transcribe(columns=exact)] if exact else []
    operations += [window, Filter(where=f"{sql.column(counter)} = 1"), Compute(columns={}, drop=[counter, *exact])]
    removed = len(table) - table.preview(operations).size
    alike = "every column" if len(names) == len(table.columns) else listing(names, 6)
    account = f"Of rows alike in {alike}, kept {'' if keep == 'none' else 'the '}{keep}."
    notes = [f"Removed {removed:,} of {counted(len(table), 'row')}."]
    return table.with_stage("deduplicate", account, *operations, picks_rows=True, notes=notes)


def union(tables: Sequence[LazyTable], label: str | None) -> LazyTable:
    for table in tables:
        refuse_weights(table, "union")
    first, others, notes = tables[0], list[LazyTable](), list[str]()
    names = {name.casefold(): name for table in reversed(tables) for name in table.columns}
    if label and label.casefold() in names:
        raise name_taken(label, "label", "Give the label another name.")
    for table in tables[1:]:
        first, other = first.beside(table)
        others.append(other)
    parts = [first, *(_named_alike(other, first, names) for other in others)]
    if not set(parts[0].columns).intersection(*(part.columns for part in parts)):
        raise UmbelError(
            "The tables have no column in common.", remedy="Rename their columns with select, or join them."
        )
    every_name = dict.fromkeys(name for part in parts for name in part.columns)
    for index, part in enumerate(parts, 1):
        if lacking := [name for name in every_name if name not in part.query.fields]:
            notes.append(f"Table {index} ({part.name}) lacks {listing(lacking, 6)}, which its rows have blank.")
    changes = [dict[str, str]() for _ in parts]
    for name in every_name:
        holders = {index: part for index, part in enumerate(parts) if name in part.query.fields}
        for index, expression in _reconciled(name, holders, notes).items():
            changes[index][name] = expression
    if label:
        for change, part in zip(changes, parts, strict=True):
            change[label] = sql.value(part.plan.source.name)
    aside = {label: "the table that a row came from"} if label else {}
    first_compute, *computes = (
        Compute(columns=change, aside=aside, reread=[name for name in change if name != label]) for change in changes
    )
    plans = [part.extended("union", compute).plan for part, compute in zip(parts[1:], computes, strict=True)]
    account = f"Stacked {listing(part.name for part in parts)}."
    return first.with_stage("union", account, first_compute, Union(others=plans), notes=notes)


def _named_alike(table: LazyTable, first: LazyTable, names: dict[str, str]) -> LazyTable:
    """A header in another letter case is the same header."""
    renamed = {name if name in first.query.fields else names[name.casefold()]: name for name in table.columns}
    if len(renamed) < len(table.columns) or list(renamed) == table.columns:
        return table
    return table.extended("union", Select(columns=renamed))


def _reconciled(name: str, holders: dict[int, LazyTable], notes: list[str]) -> dict[int, str]:
    """SQL for those tables that must spell or type the column differently to agree with the others."""
    fields: dict[int, Field] = {index: table.query.fields[name] for index, table in holders.items()}
    column, changes = sql.column(name), {}
    if len({"number" if field.is_number else field.type for field in fields.values()}) > 1:
        filled = {
            index: field for index, field in fields.items() if holders[index].query.totals([f"COUNT({column})"])[0]
        }
        types = {"number" if field.is_number else field.type for field in filled.values()}
        remark = next(filter(None, (field.remark or field.doubt for field in filled.values())), "")
        if len(types) > 1 and remark:
            raise UmbelError(f"Column '{shorten(name)}' has another type in one of the tables.", remedy=remark)
        if len(types) > 1:
            notes.append(f"'{shorten(name)}' has different types in the tables, and is now text.")
        kind = next(iter(filled.values() or fields.values())).type
        changes = {index: f"CAST(NULL AS {SQL_TYPES[kind]})" for index in fields if index not in filled}
        fields = filled
    if len(fields) > 1 and all(field.type == "text" for field in fields.values()):
        usual: dict[str, str] = {}
        for index in fields:
            levels = [cell for cell, _ in frequencies(holders[index].query, column, _MOST_LEVELS_RESPELLED + 1)]
            if len(levels) > _MOST_LEVELS_RESPELLED:
                return {}
            if respelled := {
                level: usual[fold_case(level)] for level in levels if usual.get(fold_case(level), level) != level
            }:
                branches = ((sql.equals(column, old), sql.value(new)) for old, new in respelled.items())
                changes[index] = sql.cases(branches, column)
            usual = {fold_case(level): level for level in reversed(levels)} | usual
    return changes


def refuse_weights(table: LazyTable, step: str) -> None:
    if table.query.weight:
        raise UmbelError(
            f"The rows have weights, in '{shorten(table.query.weight)}', which {step} would get wrong. "
            "Do it before they are weighted."
        )


def refuse_blank_order(table: LazyTable, field: Field) -> None:
    if blanks := count_incomplete(table.query, [field]):
        cause = f"'{shorten(field.name)}' is blank in {counted(blanks, 'row')}."
        raise UmbelError(cause, "order", remedy="Filter them out first.")
