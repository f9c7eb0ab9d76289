"""Columns with the distributions of a table's own, made from aggregates alone. No row of them is a real one."""

from typing import Any

import numpy as np
import pyarrow as pa

from umbel.lazy import cells, sql
from umbel.lazy.query import ARROW_TYPES, Field, Query
from umbel.lazy.statistics import counts_of_values, quantiles
from umbel.tables.arrow_types import standard_values
from umbel.tables.table import Column

_MOST_QUANTILES, _ROWS_FOR_A_QUANTILE = 256, 4
_MOST_NUMBERS, _MOST_WORDS, _FEW = 60, 1000, 3
_SURE_COLLISIONS, _WIDE = 10, 100


def stand_ins(whole: Query, sample: Query) -> list[Column]:
    """Each has as many rows as the sample."""
    fields, size = list(sample.fields.values()), sample.size
    terms = [part for one in fields for part in (f"COUNT({one.sql})", f"COUNT(DISTINCT {one.sql})", _third(one))]
    found = sample.totals(terms)
    facts = {one: found[3 * place : 3 * place + 3] for place, one in enumerate(fields)}
    listed = [
        one
        for one, (known, distinct, _) in facts.items()
        if distinct <= min(_MOST_NUMBERS if cells.has_amounts(one.type) else _MOST_WORDS, max(known / 2, _FEW))
    ]
    amounts = [one for one in fields if one not in listed and cells.has_amounts(one.type)]
    shares = np.linspace(0, 1, int(np.clip(size // _ROWS_FOR_A_QUANTILE, 2, _MOST_QUANTILES)) + 1)
    numbers = [cells.as_number(cells.finite(one.sql, one.type), one.type) for one in amounts]
    grids = dict(zip(amounts, quantiles(sample.unweighted(), numbers, shares.tolist()), strict=True))
    levels = dict(zip(listed, counts_of_values(sample, listed), strict=True))
    serial = _serial(
        whole, [one for one in amounts if one.type == "integer" and facts[one][0] == facts[one][1]], grids, size
    )
    columns = []
    for field, (known, distinct, third) in facts.items():
        values: list[Any]
        if field in levels:
            values = [level for level, count in levels[field] for _ in range(count)]
        elif field in serial:
            values = list(range(1, known + 1))
        elif field in grids:
            values = _spread(field, np.array(grids[field], float), known, distinct, bool(third))
        else:
            values = [f"{'a ' * round(third)}{place % distinct}." for place in range(known)]
        array = pa.array([*values, *[None] * (size - len(values))], ARROW_TYPES[field.type])
        columns.append(
            Column(
                field.name,
                standard_values(array),
                array,
                field.remark,
                field.doubt,
                aside=field.aside,
                describes=field.describes,
            )
        )
    return columns


def _third(field: Field) -> str:
    """Of a number, how many have a fraction; of text, the mean number of spaces."""
    if field.type == "text":
        return f"FAVG(LEAST(LENGTH({field.sql}) - LENGTH(REPLACE({field.sql}, ' ', '')), 9))"
    whole = {"number": f"FLOOR({field.sql})", "date": f"DATE_TRUNC('DAY', {field.sql})"}.get(field.type, field.sql)
    return f"COUNT({sql.cases([(f'{field.sql} <> {whole}', '1')])})"


def _serial(whole: Query, unique: list[Field], grids: dict[Field, Any], size: int) -> list[Field]:
    """Whole numbers that fill their range, or that do not repeat where amounts would have."""
    unique = [one for one in unique if size > _FEW]
    lacks = whole.totals([f"CAST(MAX({one.sql}) AS DOUBLE) - MIN({one.sql}) + 1 - COUNT({one.sql})" for one in unique])
    return [
        one
        for one, lack in zip(unique, lacks, strict=True)
        if not lack or size**2 / 2 > _SURE_COLLISIONS * (grids[one][-1] - grids[one][0])
    ]


def _spread(field: Field, grid: Any, known: int, distinct: int, has_fractions: bool) -> list[Any]:
    if np.isnan(grid).any():
        return []
    places = np.linspace(0, 1, known)
    if distinct < known and not has_fractions:  # Whole numbers that never repeat would pass for identifiers.
        places = np.round(places * (distinct - 1)) / (distinct - 1)
    values = np.interp(places, np.linspace(0, 1, len(grid)), grid)
    # Across a wide gap, as beside a code for a blank, no values must be made up.
    steps, before = np.diff(grid), np.minimum((places * (len(grid) - 1)).astype(int), len(grid) - 2)
    is_gap = steps[before] > _WIDE * np.median(steps[steps > 0]) if steps.any() else False
    values = np.where(is_gap, grid[before + (places * (len(grid) - 1) - before > 0.5)], values)
    unit = cells.SECONDS_IN_A_DAY if field.type == "date" else 1
    values = values if has_fractions else np.round(values / unit) * unit
    return list(
        (values * 1e6 if field.type == "date" else values)
        .astype(float if field.type == "number" else np.int64)
        .tolist()
    )
