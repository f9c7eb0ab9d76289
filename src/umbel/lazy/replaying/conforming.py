"""Gives new rows the column names, types and spellings of the rows that a plan was fitted on."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from umbel.core.errors import shorten
from umbel.lazy import sql
from umbel.lazy.fields import SQL_TYPES, Field
from umbel.lazy.plans.grouping import Aggregate
from umbel.lazy.plans.operations import Compute, Filter, Lookup, Select
from umbel.lazy.plans.plan import Operation, Plan
from umbel.lazy.query import Query
from umbel.lazy.sql import FieldType
from umbel.lazy.statistics import count_where, frequencies
from umbel.tables.inference.column_types import fold_case

_MOST_LEVELS = 10_000


def conforming(query: Query, types: Mapping[str, FieldType], spellings: set[str], title: str) -> list[Operation]:
    """A column that is absent or does not convert is only put in doubt, since the model may not need it."""
    lacking = {name.casefold(): name for name in types if name not in query.fields}
    names = {name if name in types else lacking.pop(name.casefold(), name): name for name in query.fields}
    operations: list[Operation] = [] if list(names) == list(query.fields) else [Select(columns=names)]
    columns, doubts = {}, {}
    for name, kind in types.items():
        if name not in names:
            nearest = get_close_matches(name, [other for other in names if other not in types], 1)
            hint = f" If '{shorten(nearest[0])}' is the same, rename it." if nearest else ""
            doubts[name] = f"The model needs the column '{shorten(name)}', which {title} lacks.{hint}"
        elif (field := query.fields[names[name]]).doubt:
            doubts[name] = field.doubt
        else:
            term, doubt = _converted(query, field, kind)
            term = _respelled(query, term, spellings) if kind == "text" else term
            if doubt:
                doubts[name] = doubt
            elif term != field.sql:
                columns[name] = sql.with_column(term, sql.column(name))
    reread = list(columns)
    columns |= {name: f"CAST(NULL AS {SQL_TYPES[types[name]]})" for name in doubts}
    return [*operations, Compute(columns=columns, doubts=doubts, reread=reread)] if columns else operations


def spellings_in(plan: Plan) -> set[str]:
    """Every text that the plan compares values with."""
    return {text for branch in plan.branches() for operation in branch.operations() for text in _texts(operation)}


def _texts(operation: Operation) -> Iterator[str]:
    match operation:
        case Compute(columns=columns):
            yield from sql.texts_in(" ".join(columns.values()))
        case Aggregate(columns=summaries):
            yield from sql.texts_in(" ".join(of for _, of in summaries.values()))
        case Filter(where=where):
            yield from sql.texts_in(where)
        case Lookup(keys=keys):
            yield from (key for key in keys if isinstance(key, str))


def _converted(query: Query, field: Field, kind: FieldType) -> tuple[str, str]:
    """The SQL, or else why there is none. Whole numbers that now have fractions stay as they are."""
    if field.type == kind:
        return field.sql, ""
    if kind == "text":
        return f"CAST({field.sql} AS TEXT)", ""
    target = "DOUBLE" if kind == "integer" else SQL_TYPES[kind]
    convertible = field.type == "text" or "date" not in (kind, field.type)
    term = f"TRY_CAST({field.sql} AS {target})" if convertible else f"CAST(NULL AS {target})"
    (stray,) = query.totals([f"MIN(CASE WHEN {term} IS NULL THEN CAST({field.sql} AS TEXT) END)"])
    if stray is not None:
        cause = field.remark or f"It has '{shorten(stray, 30)}'."
        return term, f"Column '{shorten(field.name)}' must hold {'number' if kind == 'integer' else kind}s. " + cause
    if kind == "integer":
        whole = f"TRY_CAST({field.sql} AS BIGINT)"
        others = count_where(query, f"{whole} IS DISTINCT FROM {term}")
        return (field.sql if field.type == "number" else term) if others else whole, ""
    return term, ""


def _respelled(query: Query, term: str, spellings: set[str]) -> str:
    if not spellings:
        return term
    usual = {fold_case(text): text for text in sorted(spellings, reverse=True)}
    counts = frequencies(query, term, _MOST_LEVELS)
    levels = [level for level, _ in counts if level not in spellings and fold_case(level) in usual]
    return sql.cases(((sql.equals(term, level), sql.value(usual[fold_case(level)])) for level in levels), term)
