"""Profiles a table that stays where it is: a sample says what to look for, and aggregates give the figures."""

from dataclasses import replace

import numpy as np

from umbel.lazy import cells, fetching, sql
from umbel.lazy.cells import name_of
from umbel.lazy.fields import Field
from umbel.lazy.query import Query
from umbel.lazy.statistics import counts_where, frequencies, moments, quantiles
from umbel.lazy.table import LazyTable
from umbel.steps.profile.columns import COMMONEST, edges_for
from umbel.steps.profile.summary import ColumnFacts
from umbel.tables.table import Table

_ROWS, _CELLS, _FEWEST_ROWS = 20_000, 2_000_000, 2000


def sample_of(table: LazyTable, seed: int) -> Table:
    table.check_has_rows()
    query = table.query.sample(min(_ROWS, max(_CELLS // len(table.columns), _FEWEST_ROWS)), seed)
    query.announce(query.size)
    return table.table_of(fetching.columns_of(query)[0])


def duplicate_rows(query: Query) -> int:
    columns = ", ".join(field.sql for field in query.fields.values())
    ((distinct,),) = query.ask(f"SELECT COUNT(*) FROM (SELECT DISTINCT {columns} FROM {query.table}) AS umbel_distinct")
    return query.size - int(distinct)


def of_every_row(query: Query, sampled: list[ColumnFacts]) -> list[ColumnFacts]:
    query, fields = query.unweighted(), list(query.fields.values())
    terms = [term for field in fields for term in (f"COUNT(*) - COUNT({field.sql})", f"COUNT(DISTINCT {field.sql})")]
    totals = query.totals(terms)
    return [
        _with_spread(query, field, _with_levels(query, field, replace(facts, blanks=blanks, distinct=distinct)))
        for field, facts, blanks, distinct in zip(fields, sampled, totals[::2], totals[1::2], strict=True)
    ]


def _with_levels(query: Query, field: Field, facts: ColumnFacts) -> ColumnFacts:
    if not facts.commonest:
        return facts
    commonest = {name_of(level): int(count) for level, count in frequencies(query, field.sql, COMMONEST)}
    return replace(facts, commonest=commonest, mode=next(iter(commonest)) if max(commonest.values()) > 1 else None)


def _with_spread(query: Query, field: Field, facts: ColumnFacts) -> ColumnFacts:
    if not facts.histogram:
        return facts
    x = cells.as_number(cells.finite(field.sql, field.type), field.type)
    x = f"({x} / {cells.SECONDS_IN_A_DAY})" if facts.is_date else x
    (stats,), ((lower, median, upper),) = moments(query, [x]), quantiles(query, [x], (0.25, 0.5, 0.75))
    ((mode, repeats),) = frequencies(query, x, 1)
    edges = edges_for(stats.least, stats.most, field.type == "integer").tolist()
    from_each = counts_where(query, [f"{x} >= {sql.value(edge)}" for edge in edges[:-1]])
    return replace(
        facts,
        mode=mode if repeats > 1 else None,
        minimum=stats.least,
        lower_quartile=lower,
        median=median,
        upper_quartile=upper,
        maximum=stats.most,
        mean=stats.mean,
        deviation=stats.sd * (stats.count / (stats.count - 1)) ** 0.5 if stats.count > 1 else None,
        histogram=(-np.diff([*from_each, 0])).tolist(),
        edges=edges,
    )
