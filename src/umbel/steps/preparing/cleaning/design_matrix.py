"""A bounded sample of a table as a matrix for linear models, and such a model as SQL."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.lazy import cells, sql
from umbel.lazy.fields import Field
from umbel.lazy.query import Query
from umbel.lazy.statistics import weight_of
from umbel.methods.screening.magnitudes import magnitude
from umbel.methods.screening.rounding import roundest

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 50_000, 2000, 4_000_000


@dataclass(frozen=True)
class Sample:
    columns: dict[str, Any]  # floats with NaN for amounts; for categories, places in `levels` with -1 for a blank
    levels: dict[str, list[Any]]  # the commonest first
    weights: Floats
    is_whole: bool

    def of_rows(self, rows: Bools, names: Sequence[str]) -> "Sample":
        """Levels that none of these rows has are left out. The rows must have no blank."""
        columns, levels = {name: self.columns[name][rows] for name in names}, {}
        for name in columns.keys() & self.levels.keys():
            indices, columns[name] = np.unique(columns[name], return_inverse=True)
            levels[name] = [self.levels[name][index] for index in indices]
        return Sample(columns, levels, self.weights[rows], self.is_whole)


@dataclass(frozen=True)
class NumericInput:
    """An input of one standardised feature."""

    field: Field
    mean: float
    sd: float
    min: float
    max: float

    def features(self, cells_of_column: Floats | Ints) -> Floats:
        return np.asarray(np.nan_to_num((cells_of_column - self.mean) / self.sd)[:, None])

    def term(self, coefficients: Floats, bounded: bool) -> str:
        value, mean = cells.as_number(self.field.sql, self.field.type), sql.value(self.mean)
        if bounded:
            value = f"LEAST(GREATEST(COALESCE({value}, {mean}), {sql.value(self.min)}), {sql.value(self.max)})"
        return f"{sql.value(float(coefficients[0] / self.sd))} * ({value} - {mean})"

    @property
    def redactions(self) -> dict[str, str]:
        """The bounds are single rows' values, so a model has round ones a little further out."""
        margin = (self.max - self.min) / 10
        low = -roundest(margin / 10 - self.min, margin - self.min)
        high = roundest(self.max + margin / 10, self.max + margin)
        return {f", {sql.value(self.min)}), {sql.value(self.max)})": f", {sql.value(low)}), {sql.value(high)})"}


@dataclass(frozen=True)
class CategoryInput:
    """An input with a centred feature for each level, so that a blank or another value is the average."""

    field: Field
    levels: list[Any]
    shares: Floats
    rare: list[Any]  # the levels that a model must not name

    def features(self, cells_of_column: Floats | Ints) -> Floats:
        indices = cells_of_column[:, None]
        centred = (indices == np.arange(len(self.levels))) - self.shares
        return np.where((indices >= 0) & (indices < len(self.levels)), centred, 0.0)

    def term(self, coefficients: Floats, bounded: bool) -> str:
        effects = (coefficients - coefficients @ self.shares).tolist()
        tests = (sql.equals(self.field.sql, level) for level in self.levels)
        branches = zip(tests, map(sql.value, effects), strict=True)
        return sql.cases(branches, sql.value(0.0) if bounded else "NULL")

    @property
    def redactions(self) -> dict[str, str]:
        return {f"WHEN {sql.equals(self.field.sql, level)} THEN": "WHEN FALSE THEN" for level in self.rare}


Predictor: TypeAlias = NumericInput | CategoryInput


def sample_of(query: Query, amounts: Sequence[Field], categories: Sequence[Field], seed: int) -> Sample:
    share = min(max(_MOST_CELLS // (len(amounts) + len(categories)), _FEWEST_ROWS), _MOST_ROWS) / max(query.size, 1)
    terms = [cells.finite_number(field.sql, field.type) for field in amounts]
    terms += [*(field.sql for field in categories), cells.as_number(weight_of(query), "number")]
    drawn = f" AND {sql.uniform(f'{seed}:sample')} < {sql.value(share)}" if share < 1 else ""
    query.announce(round(min(share, 1) * query.size))
    named = {str(index): term for index, term in enumerate(terms)}
    *arrays, weights = query.arrow(query.ordered(named, f"{weight_of(query)} > 0{drawn}")).columns
    columns = {field.name: _floats(array) for field, array in zip(amounts, arrays, strict=False)}
    levels = {}
    for field, array in zip(categories, arrays[len(amounts) :], strict=True):
        counts = sorted((-entry["counts"], entry["values"]) for entry in array.drop_null().value_counts().to_pylist())
        levels[field.name] = [level for _, level in counts]
        indices = {level: index for index, level in enumerate(levels[field.name])}
        columns[field.name] = np.array([indices.get(cell, -1) for cell in array.to_pylist()], dtype=np.int64)
    return Sample(columns, levels, _floats(weights), share >= 1)


def input_of(sample: Sample, field: Field, most_levels: int) -> Predictor | None:
    """None for a column that does not vary."""
    column = sample.columns[field.name]
    if field.name in sample.levels:
        levels = sample.levels[field.name][:most_levels]
        known = (column >= 0) & (column < len(levels))
        masses = np.bincount(column[known], sample.weights[known], len(levels))
        rare = list(compress(levels, np.bincount(column[known], minlength=len(levels)) < MIN_GROUP_SIZE))
        return CategoryInput(field, levels, masses / masses.sum(), rare) if len(levels) > 1 else None
    known = ~np.isnan(column)
    values, weights = column[known], sample.weights[known]
    if not len(values) or values.min() == values.max():
        return None
    mean = float(np.average(values, weights=weights))
    unit = magnitude(values)
    sd = float(unit * np.sqrt(np.average(((values - mean) / unit) ** 2, weights=weights)))
    return NumericInput(field, mean, sd, float(values.min()), float(values.max())) if sd else None


def linear(inputs: Sequence[Predictor], coefficients: Floats, intercept: float, bounded: bool) -> str:
    """If `bounded`, inputs are held to their range and a blank is the average. Otherwise a blank gives a blank."""
    terms, start = [sql.value(float(intercept))], 0
    for predictor in inputs:
        stop = start + (len(predictor.levels) if isinstance(predictor, CategoryInput) else 1)
        terms.append(predictor.term(coefficients[start:stop], bounded))
        start = stop
    return sql.chained("+", terms)


def _floats(array: pa.ChunkedArray) -> Floats:
    return np.asarray(array.fill_null(np.nan), dtype=np.float64)
