"""The sums behind a table of profiles and the counts behind a drift check, from rows that stay where they are."""

from collections.abc import Sequence

import numpy as np

from umbel.columns.encoding import Input
from umbel.core.arrays import Floats
from umbel.lazy import sql
from umbel.lazy.query import Query
from umbel.methods.auto.model import ClusterModel
from umbel.methods.explain.column_sums import ColumnSums
from umbel.results.baseline import Baseline, ColumnBaseline
from umbel.results.drift import Observed
from umbel.steps.mixture.in_place.backends import Backend
from umbel.steps.mixture.in_place.scoring import scored
from umbel.steps.mixture.in_place.sql_columns import value_of

_TERMS_IN_A_QUERY = 1200


def cluster_sums(backend: Backend, model: ClusterModel, inputs: Sequence[Input]) -> list[ColumnSums]:
    query, weight = backend.columns.query, "umbel_w" if backend.columns.weight else "1"
    values = [value_of(query.fields[column.name], column) for column in inputs]
    ends = query.totals([f"{end}({value})" for value in values for end in ("MIN", "MAX")])
    lows, highs = np.nan_to_num(np.array(ends, float).reshape(-1, 2).T)
    units, terms = np.where(highs > lows, highs - lows, 1.0), list[list[str]]()
    for place, column in enumerate(inputs):
        x = f"umbel_v{place}"
        if not column.levels:
            values[place] = f"({values[place]} - {sql.value(lows[place])}) / {sql.value(units[place])}"
        parts = [f"CASE WHEN {x} = {code} THEN {weight} END" for code in range(len(column.levels))]
        known = [f"CASE WHEN {x} IS NOT NULL THEN {power} END" for power in (weight, f"{weight} * {weight}")]
        terms.append([*known, *(parts or (f"{weight} * {x}", f"{weight} * {x} * {x}"))])
    table = _summed_by_cluster(backend, model, values, [term for own in terms for term in own])
    tables = np.split(table, np.cumsum([len(own) for own in terms], dtype=int), axis=1)
    return [
        ColumnSums(own[:, 0], own[:, 1], own[:, 2:], float(low), float(unit), bool(low >= 0))
        for own, low, unit in zip(tables, lows, units, strict=False)
    ]


def _summed_by_cluster(backend: Backend, model: ClusterModel, values: list[str], terms: list[str]) -> Floats:
    columns, table = backend.columns, np.zeros((model.size + 1, len(terms)))
    chain, used, codes = columns.chain({f"umbel_v{place}": value for place, value in enumerate(values)})
    cluster = scored(chain, used, codes, columns.levels, model, backend.stats).cluster
    for first in range(0, len(terms), _TERMS_IN_A_QUERY):
        some = terms[first : first + _TERMS_IN_A_QUERY]
        sums = [
            f"CAST(SUM({term}) AS {chain.dialect.types['number']}) AS sum_{place}" for place, term in enumerate(some)
        ]
        answer = columns.ask(chain.select([f"{cluster} AS label", *sums], "GROUP BY 1"))
        table[answer[:, 0].astype(int), first : first + len(some)] = answer[:, 1:]
    return table[1:]


def counted_bins(query: Query, columns: Sequence[ColumnBaseline]) -> list[list[int]]:
    """As `ColumnBaseline.counted`, in one scan."""
    fields, terms = {name.casefold(): field for name, field in query.fields.items()}, list[list[str]]()
    for own in columns:
        x = value_of(field := fields[own.name.casefold()], own.input, in_own_units=False)
        tests = [f"{x} = {code}" for code in range(len(own.levels))] + [
            f"{x} <= {sql.value(edge)}" for edge in own.edges
        ]
        terms.append(
            [*(f"COUNT(CASE WHEN {test} THEN 1 END)" for test in tests), f"COUNT({field.sql if own.levels else x})"]
        )
    totals, counts = iter(query.totals([term for own in terms for term in own])), []
    for own, own_terms in zip(columns, terms, strict=True):
        *parts, known = (next(totals) for _ in own_terms)
        counts.append(np.diff([0, *(np.cumsum(parts) if own.levels else parts), known, query.size]).tolist())
    return counts


def observed_in_place(query: Query, baseline: Baseline | None) -> list[Observed]:
    fields = {name.casefold(): field for name, field in query.fields.items()}
    columns = [own for own in (baseline.columns if baseline else ()) if own.name.casefold() in fields]
    measured = [own for own in columns if own.edges and own.is_scaled == bool(fields[own.name.casefold()].unscaled)]
    means = query.totals([f"FAVG({value_of(fields[own.name.casefold()], own.input)})" for own in measured])
    mean_of = {own.name: mean for own, mean in zip(measured, means, strict=True)}
    pairs = zip(columns, counted_bins(query, columns), strict=True)
    return [Observed(own, counts, mean_of.get(own.name)) for own, counts in pairs]
