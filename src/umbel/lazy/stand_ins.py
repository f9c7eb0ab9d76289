"""Columns with the distributions of a table's own, made from aggregates alone. No row of them is a real one."""

from typing import Any

import numpy as np
import pyarrow as pa

from umbel.core.arrays import Floats
from umbel.lazy import cells, sql
from umbel.lazy.fields import ARROW_TYPES, Field
from umbel.lazy.query import Query
from umbel.lazy.statistics import counts_of_values, quantiles
from umbel.tables.table import Column

_MOST_QUANTILES, _ROWS_FOR_A_QUANTILE = 256, 4
_MOST_NUMBERS, _MOST_WORDS, _FEW = 60, 1000, 3
_SURE_COLLISIONS, _WIDE = 10, 100


def stand_ins(population: Query, sample: Query) -> list[Column]:
    """Each has as many rows as the sample."""
    fields, size = list(sample.fields.values()), sample.size
    totals = sample.totals([term for field in fields for term in _aggregates(field)])
    facts = {field: totals[3 * index : 3 * index + 3] for index, field in enumerate(fields)}
    listed = [
        field
        for field, (filled, distinct, _) in facts.items()
        if distinct <= min(_MOST_NUMBERS if cells.has_amounts(field.type) else _MOST_WORDS, max(filled / 2, _FEW))
    ]
    amounts = [field for field in fields if field not in listed and cells.has_amounts(field.type)]
    shares = np.linspace(0, 1, int(np.clip(size // _ROWS_FOR_A_QUANTILE, 2, _MOST_QUANTILES)) + 1)
    numbers = [cells.finite_number(field.sql, field.type) for field in amounts]
    grids = dict(zip(amounts, quantiles(sample.unweighted(), numbers, shares.tolist()), strict=True))
    levels = dict(zip(listed, counts_of_values(sample, listed), strict=True))
    unique = [field for field in amounts if field.type == "integer" and facts[field][0] == facts[field][1]]
    serial = _serial(population, unique if size > _FEW else [], grids, size)
    columns = []
    for field, (filled, distinct, texture) in facts.items():
        values: list[Any]
        if field in levels:
            values = [level for level, count in levels[field] for _ in range(count)]
        elif field in serial:
            values = list(range(1, filled + 1))
        elif field in grids:
            values = _spread(field, np.array(grids[field], float), filled, distinct, bool(texture))
        else:
            values = [f"{'a ' * round(texture)}{index % distinct}." for index in range(filled)]
        array = pa.array([*values, *[None] * (size - len(values))], ARROW_TYPES[field.type])
        columns.append(field.column_of(array))
    return columns


def _aggregates(field: Field) -> tuple[str, str, str]:
    """Counts of values and of distinct ones. Then of numbers with a fraction, or a text's mean count of spaces."""
    x = field.sql
    if field.type == "text":
        texture = f"FAVG(LEAST(LENGTH({x}) - LENGTH(REPLACE({x}, ' ', '')), 9))"
    else:
        whole = {"number": f"FLOOR({x})", "date": f"DATE_TRUNC('DAY', {x})"}.get(field.type, x)
        texture = f"COUNT({sql.cases([(f'{x} <> {whole}', '1')])})"
    return f"COUNT({x})", f"COUNT(DISTINCT {x})", texture


def _serial(population: Query, unique: list[Field], grids: dict[Field, Any], size: int) -> list[Field]:
    """Whole numbers that fill their range, or that do not repeat where amounts would have."""
    lacks = population.totals(
        [f"CAST(MAX({x}) AS DOUBLE) - MIN({x}) + 1 - COUNT({x})" for x in (field.sql for field in unique)]
    )
    return [
        field
        for field, lack in zip(unique, lacks, strict=True)
        if not lack or size**2 / 2 > _SURE_COLLISIONS * (grids[field][-1] - grids[field][0])
    ]


def _spread(field: Field, grid: Floats, filled: int, distinct: int, has_fractions: bool) -> list[Any]:
    if np.isnan(grid).any():
        return []
    shares = np.linspace(0, 1, filled)
    if distinct < filled and not has_fractions:  # Whole numbers that never repeat would pass for identifiers.
        shares = np.round(shares * (distinct - 1)) / (distinct - 1)
    values = np.interp(shares, np.linspace(0, 1, len(grid)), grid)
    # Across a wide gap, as beside a code for a blank, no values must be made up.
    steps, before = np.diff(grid), np.minimum((shares * (len(grid) - 1)).astype(int), len(grid) - 2)
    is_gap = steps[before] > _WIDE * np.median(steps[steps > 0]) if steps.any() else False
    values = np.where(is_gap, grid[before + (shares * (len(grid) - 1) - before > 0.5)], values)
    unit = cells.SECONDS_IN_A_DAY if field.type == "date" else 1
    values = values if has_fractions else np.round(values / unit) * unit
    values = values * 1e6 if field.type == "date" else values
    return list(values.astype(float if field.type == "number" else np.int64).tolist())
