"""The `smooth` step: replaces numbers with their bin's figure, or with a regression's prediction."""

from collections.abc import Mapping, Sequence
from typing import Unpack

import numpy as np
from threadpoolctl import threadpool_limits

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.lazy import cells, sql
from umbel.lazy.cells import Facts
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Compute
from umbel.lazy.plans.plan import StageDetails
from umbel.lazy.query import Query
from umbel.lazy.statistics import Operand, counts_where, quantiles, statistic_by_class
from umbel.lazy.table import LazyTable
from umbel.steps.preparing.cleaning.design_matrix import CategoryInput, Sample, input_of, linear, sample_of

_MOST_LEVELS = 200
# Directions in which the inputs vary less than this are taken for collinearity.
_LEAST_SPREAD = 1e-9


# Lifts a quantile clear of the value that it should equal, which rounding could leave just above it.
_NUDGE = 1e-13


def smooth_by_bins(table: LazyTable, names: list[str] | None, method: str, count: int, equal: str) -> LazyTable:
    columns, notes = table.numbers(names), table.passed_over(names)
    smoothed, redactions = _bin_expressions(table.query, columns, method, count, equal == "width")
    if blank := [field.name for field in columns if field.name not in smoothed]:
        notes.append(f"Left alone, having no value: {listing(blank, 8)}.")
    if equal == "frequency" and (fewer := [name for name, (_, bins) in smoothed.items() if bins < count]):
        notes.append(f"Equal values share a bin, so there are fewer than {count} in {listing(fewer, 8)}.")
    account = f"Smoothed {counted(len(smoothed), 'column')} by the {method} of {count} bins of equal {equal}."
    facts: Facts = [{"column": name, "bins with values": bins} for name, (_, bins) in smoothed.items()]
    values = {name: value for name, (value, _) in smoothed.items()}
    return _with_values(table, account, values, facts, flags={}, redactions=redactions, notes=notes)


def smooth_by_regression(table: LazyTable, names: list[str] | None, on: list[str], seed: int) -> LazyTable:
    predictors, notes = table.fields(on), table.passed_over(names)
    if not (columns := [field for field in table.numbers(names) if field not in predictors]):
        raise UmbelError("No measurement is left to smooth.", "columns", remedy=Hint("Name one with {columns}."))
    amounts = [field for field in predictors if cells.has_amounts(field.type)]
    sample = sample_of(table.query, [*columns, *amounts], [field for field in predictors if field not in amounts], seed)
    for name, levels in sample.levels.items():
        if len(levels) > _MOST_LEVELS:
            cause = table.field(name).remark
            raise UmbelError(f"'{shorten(name)}' is text with over {_MOST_LEVELS} values.", "on", remedy=cause)
    with threadpool_limits(1):  # So that sums are added in one order.
        lines = {field: _line(sample, field, predictors) for field in columns}
    if not sample.is_whole:
        notes.append(f"The regression was fitted on a random sample of {counted(len(sample.weights), 'row')}.")
    # An infinite input gives no usable prediction either.
    usable = {field: cells.finite(line, "number") for field, (line, _, _) in lines.items()}
    unsmoothed = {field.name: f"{field.sql} IS NOT NULL AND {line} IS NULL" for field, line in usable.items()}
    counts = counts_where(table.query, list(unsmoothed.values()))
    if total := sum(counts):
        notes.append(f"Where a row lacks an input, its value was kept: {counted(total, 'cell')}.")
    values = {
        field.name: sql.cases([(f"{field.sql} IS NOT NULL", f"COALESCE({line}, {field.sql})")])
        for field, line in usable.items()
    }
    facts: Facts = [{"column": field.name, "share of variance kept": share} for field, (_, share, _) in lines.items()]
    inputs = listing((field.name for field in predictors), 6)
    account = f"Smoothed {counted(len(columns), 'column')} by regression on {inputs}."
    flags = {f"{name} was not smoothed": unsmoothed[name] for name in unsmoothed}
    redactions = {private: shared for _, _, secrets in lines.values() for private, shared in secrets.items()}
    return _with_values(table, account, values, facts, flags=flags, redactions=redactions, notes=notes)


def _line(sample: Sample, column: Field, predictors: Sequence[Field]) -> tuple[str, float, dict[str, str]]:
    """Least squares on the rows that have every value, its R squared, and its redactions."""
    is_complete = np.ones(len(sample.weights), bool)
    for name in (field.name for field in (column, *predictors)):
        is_complete &= sample.columns[name] >= 0 if name in sample.levels else ~np.isnan(sample.columns[name])
    complete = sample.of_rows(is_complete, [field.name for field in (column, *predictors)])
    inputs = [found for field in predictors if (found := input_of(complete, field, _MOST_LEVELS))]
    unknowns = 1 + sum(len(predictor.levels) - 1 if isinstance(predictor, CategoryInput) else 1 for predictor in inputs)
    if is_complete.sum() <= unknowns:
        needs = f"A regression for '{shorten(column.name)}' needs more than {counted(unknowns, 'row')} with every value"
        raise UmbelError(f"{needs}, and there {'is' if is_complete.sum() == 1 else 'are'} {is_complete.sum()}.", "on")
    if not inputs:
        raise UmbelError(Hint("Nothing in {on} varies among the rows that have '{}'.", shorten(column.name)), "on")
    y, roots = complete.columns[column.name], np.sqrt(complete.weights)
    mean = float(np.average(y, weights=complete.weights))
    X = np.hstack([predictor.features(complete.columns[predictor.field.name]) for predictor in inputs]) * roots[:, None]
    deviations = (y - mean) * roots
    coefficients = np.linalg.lstsq(X, deviations, rcond=_LEAST_SPREAD)[0]
    share = np.sum((X @ coefficients) ** 2) / np.sum(deviations**2) if y.min() < y.max() else 1.0
    redactions = {private: shared for predictor in inputs for private, shared in predictor.redactions.items()}
    return linear(inputs, coefficients, mean, bounded=False), round(float(share), 6), redactions


def _with_values(
    table: LazyTable, account: str, values: dict[str, str], rows: Facts, **details: Unpack[StageDetails]
) -> LazyTable:
    operation = Compute(columns=values, units={name: sql.column(name) for name in values})
    details |= {"learned": True, "facts": {"Smoothed": rows} if rows else {}}
    return table.with_stage("smooth", account, operation, **details)


def _bin_expressions(
    query: Query, columns: Sequence[Field], method: str, count: int, equal_widths: bool
) -> tuple[dict[str, tuple[str, int]], dict[str, str]]:
    """SQL for each column that has values, and the number of its bins that hold some. A bin includes its top.

    Also the redactions, which join small bins for a model.
    """
    tops = _tops(query, columns, count, equal_widths)
    smoothed = _by_tops(query, tops, method, equal_widths)
    if method == "boundary":
        joined = {
            column: _without_small_bins(query, column, tops[column]) for column in tops if column.name in smoothed
        }
        return smoothed, {
            smoothed[column.name][0]: _by_mean_ends(query, column, edges) for column, edges in joined.items()
        }
    joined = {
        column: merged for column, each in tops.items() if (merged := _without_small_bins(query, column, each)) != each
    }
    shared = _by_tops(query, joined, method, equal_widths)
    return smoothed, {smoothed[name][0]: text for name, (text, _) in shared.items()}


def _by_mean_ends(query: Query, column: Field, tops: list[float]) -> str:
    """A bin's ends are single rows' cells, so a model gets the means of the few values nearest to them."""
    value = cells.finite_number(column.sql, column.type)
    bin_number = _bin_number(column, tops)
    ranks = [f"ROW_NUMBER() OVER (PARTITION BY umbel_bin ORDER BY umbel_value {way})" for way in ("ASC", "DESC")]
    means = [f"AVG(CASE WHEN umbel_{end} <= {MIN_GROUP_SIZE} THEN umbel_value END)" for end in ("up", "down")]
    bins = query.ask(
        f"SELECT MIN(umbel_value), MAX(umbel_value), {', '.join(means)} "
        f"FROM (SELECT umbel_bin, umbel_value, {ranks[0]} AS umbel_up, {ranks[1]} AS umbel_down "
        f"FROM (SELECT {bin_number} AS umbel_bin, {value} AS umbel_value FROM {query.table}) AS umbel_binned "
        "WHERE umbel_value IS NOT NULL) AS umbel_ranked GROUP BY umbel_bin ORDER BY umbel_bin"
    )
    if not bins:
        return column.sql
    minima, maxima, lows, highs = np.array(bins, float).T.tolist()
    if column.type == "integer":
        lows, highs = list(map(round, lows)), list(map(round, highs))
    # An edge of equal frequency is a cell too.
    edges = [_middle(below, above) for below, above in zip(maxima, minima[1:], strict=False)]
    return _smoothing_sql(column, edges, dict(enumerate(lows)), dict(enumerate(highs)), "boundary", False)


def _without_small_bins(query: Query, column: Field, tops: list[float]) -> list[float]:
    tests = [f"{column.sql} <= {sql.value(top)}" for top in tops]
    *below, total = counts_where(query, [*tests, f"{column.sql} IS NOT NULL"])
    if not any(0 < size < MIN_GROUP_SIZE for size in np.diff([0, *below, total])):
        return tops
    merged, passed = [], 0
    for top, rows in zip(tops, below, strict=True):
        if min(rows - passed, total - rows) >= MIN_GROUP_SIZE:
            merged.append(top)
            passed = rows
    return merged


def _by_tops(
    query: Query, tops: Mapping[Field, list[float]], method: str, equal_widths: bool
) -> dict[str, tuple[str, int]]:
    binned = [Operand(column.sql, column.type, _bin_number(column, edges)) for column, edges in tops.items()]
    lows = statistic_by_class(query, "min" if method == "boundary" else method, binned)
    highs = statistic_by_class(query, "max", binned) if method == "boundary" else lows
    return {
        column.name: (_smoothing_sql(column, each, low, high, method, equal_widths), len(low))
        for (column, each), low, high in zip(tops.items(), lows, highs, strict=True)
        if low
    }


def _tops(query: Query, columns: Sequence[Field], count: int, equal_widths: bool) -> dict[Field, list[float]]:
    """Of every bin but the last."""
    values = [cells.finite_number(column.sql, column.type) for column in columns]
    edges: Sequence[Sequence[float | None]]
    if equal_widths:
        ends = query.totals([f"{end}({value})" for value in values for end in ("MIN", "MAX")])
        pairs = zip(ends[::2], ends[1::2], strict=True)
        edges = [[] if low == high else np.linspace(low, high, count + 1)[1:-1].tolist() for low, high in pairs]
    else:
        edges = quantiles(query, values, [index / count + _NUDGE for index in range(1, count)])
    return {
        column: sorted({top for top in each if top is not None}) for column, each in zip(columns, edges, strict=True)
    }


def _smoothing_sql(
    column: Field, tops: list[float], lows: dict[int, float], highs: dict[int, float], method: str, keeps_empty: bool
) -> str:
    """An empty bin joins the next one, unless widths matter: then new values in it take its middle or its ends."""
    indices, results = range(min(lows), max(lows) + 1) if keeps_empty else sorted(lows), []
    for index in indices:
        low, high = (lows[index], highs[index]) if index in lows else (tops[index - 1], tops[index])
        if method == "boundary" and low != high:
            is_nearer_low = f"{cells.as_number(column.sql, column.type)} <= {sql.value(_middle(low, high))}"
            results.append(sql.cases([(is_nearer_low, sql.value(low))], sql.value(high)))
        else:
            results.append(sql.value(low if low == high else (low + high) / 2))
    chosen = cells.by_interval(column.sql, [tops[index] for index in indices[:-1]], results)
    return sql.cases([(f"{column.sql} IS NOT NULL", chosen)])


def _middle(low: float, high: float) -> float:
    """A value that is halfway on paper goes to the lower end, whichever way its digits were rounded."""
    middle = (low + high) / 2
    return float(min(middle + 2 * np.spacing(float(max(-low, high))), np.nextafter(float(high), -np.inf)))


def _bin_number(column: Field, tops: list[float]) -> str:
    return cells.by_interval(column.sql, tops, list(map(str, range(len(tops) + 1))))
