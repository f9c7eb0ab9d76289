"""Slides a window along a series, so that each row holds its own past."""

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.lazy import cells, sql
from umbel.lazy.exact_keys import with_exact_keys
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Compute, Filter, Window
from umbel.lazy.plans.plan import repeated_key
from umbel.lazy.statistics import count_where, quantiles
from umbel.lazy.table import LazyTable
from umbel.steps.preparing.opening import name_taken
from umbel.steps.preparing.reshaping.rows import refuse_blank_order, refuse_weights
from umbel.steps.preparing.reshaping.summaries import MOST_NEW_COLUMNS

# Months and quarters differ in length by a tenth.
_LONGEST_USUAL_STEP = 1.5


def lag_names(columns: list[str], width: int) -> dict[str, tuple[str, int]]:
    if len(columns) * (width - 1) > MOST_NEW_COLUMNS:
        raise UmbelError(f"The windows would add over {MOST_NEW_COLUMNS:,} columns.", "width")
    return {f"{name}_lag{back}": (name, back) for name in columns for back in range(width - 1, 0, -1)}


def windows(
    table: LazyTable, names: list[str], width: int, order: str | None, by: list[str] | None, stride: int
) -> LazyTable:
    refuse_weights(table, "windows")
    table = with_exact_keys(table, by or [], "windows")
    lags = lag_names([field.name for field in table.fields(names)], width)
    if taken := [name for name in lags if table.free_name(name) != name]:
        raise name_taken(taken[0], "columns", "Rename it with select.")
    groups, times, notes = [field.sql for field in table.fields(by or [])], [], []
    if order:
        times = [(field := table.field(order)).sql]
        _check_order(table, field, groups)
        notes += _gaps(table, field, groups)
    position = table.free_name("place", lags)
    is_whole = f"{sql.column(position)} >= {width}"
    if stride > 1:
        is_whole += f" AND ({sql.column(position)} - {width}) % {stride} = 0"
    window = Window(by=groups, order=times, place=position, lags=lags)
    operations = window, Filter(where=is_whole), Compute(columns={}, drop=[position])
    if not (left := table.preview(operations).size):
        raise UmbelError(f"No series has {width:,} rows, which a window needs.", "width")
    notes.append(f"The {counted(len(table), 'row')} gave {counted(left, 'whole window')}.")
    along = f"by {shorten(table.field(order).name)}" if order else "in the rows' order"
    account = f"Slid a window of {width} along {listing(names, 6)}, {along}."
    return table.with_stage("windows", account, *operations, notes=notes)


def _check_order(table: LazyTable, field: Field, groups: list[str]) -> None:
    name = shorten(field.name)
    if not cells.has_amounts(field.type):
        raise UmbelError(
            f"'{name}' holds neither dates nor numbers.", "order", remedy=field.remark or "Cast it with derive."
        )
    refuse_blank_order(table, field)
    if repeat := repeated_key(table.query, [*groups, field.sql]):
        cause = f"'{name}' does not order the rows: {repeat}."
        raise UmbelError(cause, "order", remedy=Hint("Name each series with {by}, or aggregate first."))


def _gaps(table: LazyTable, field: Field, groups: list[str]) -> list[str]:
    before = table.free_name("before")
    query = table.preview([Window(by=groups, order=[field.sql], lags={before: (field.name, 1)})])
    step = f"{cells.as_number(field.sql, field.type)} - {cells.as_number(sql.column(before), field.type)}"
    ((usual,),) = quantiles(query, [step], [0.5])
    gaps = count_where(query, f"{step} > {sql.value(_LONGEST_USUAL_STEP * (usual or 0.0))}")
    return [f"'{shorten(field.name)}' has {counted(gaps, 'gap')}; a window counts rows, not time."] if gaps else []
