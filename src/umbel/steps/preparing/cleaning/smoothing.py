"""The `smooth` step: replaces numbers with their bin's figure, or with a regression's prediction."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.lazy import cells, sql
from umbel.lazy.cells import Cell
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Compute
from umbel.lazy.plans.plan import Stage
from umbel.lazy.statistics import counts_where
from umbel.lazy.table import LazyTable
from umbel.steps.preparing.cleaning.design_matrix import CategoryInput, Sample, input_of, linear, sample_of
from umbel.steps.preparing.cleaning.smooth_by_bins import by_bins

_MOST_LEVELS = 200
# Directions in which the inputs vary less than this are taken for collinearity.
_LEAST_SPREAD = 1e-9


def smooth_by_bins(table: LazyTable, names: list[str] | None, method: str, count: int, equal: str) -> LazyTable:
    columns, notes = table.numbers(names), table.passed_over(names)
    found, redactions = by_bins(table.query, columns, method, count, equal == "width")
    if blank := [field.name for field in columns if field.name not in found]:
        notes.append(f"Left alone, having no value: {listing(blank, 8)}.")
    if equal == "frequency" and (fewer := [name for name, (_, bins) in found.items() if bins < count]):
        notes.append(f"Equal values share a bin, so there are fewer than {count} in {listing(fewer, 8)}.")
    account = f"Smoothed {counted(len(found), 'column')} by the {method} of {count} bins of equal {equal}."
    facts: list[dict[str, Cell]] = [{"column": name, "bins with values": bins} for name, (_, bins) in found.items()]
    return _smoothed(table, {name: value for name, (value, _) in found.items()}, account, notes, facts, {}, redactions)


def smooth_by_regression(table: LazyTable, names: list[str] | None, on: list[str], seed: int) -> LazyTable:
    given, notes = table.fields(on), table.passed_over(names)
    if not (columns := [field for field in table.numbers(names) if field not in given]):
        raise UmbelError("No measurement is left to smooth.", "columns", remedy=Hint("Name one with {columns}."))
    amounts = [field for field in given if cells.has_amounts(field.type)]
    sample = sample_of(table.query, [*columns, *amounts], [field for field in given if field not in amounts], seed)
    for name, levels in sample.levels.items():
        if len(levels) > _MOST_LEVELS:
            cause = table.field(name).remark
            raise UmbelError(f"'{shorten(name)}' is text with over {_MOST_LEVELS} values.", "on", remedy=cause)
    with threadpool_limits(1):  # So that sums are added in one order.
        lines = {field: _line(sample, field, given) for field in columns}
    if not sample.is_whole:
        notes.append(f"The regression was fitted on a random sample of {counted(len(sample.weights), 'row')}.")
    # An infinite input gives no usable prediction either.
    usable = {field: cells.finite(line, "number") for field, (line, _, _) in lines.items()}
    kept = {field.name: f"{field.sql} IS NOT NULL AND {line} IS NULL" for field, line in usable.items()}
    counts = counts_where(table.query, list(kept.values()))
    if total := sum(counts):
        notes.append(f"Where a row lacks an input, its value was kept: {counted(total, 'cell')}.")
    values = {
        field.name: sql.cases([(f"{field.sql} IS NOT NULL", f"COALESCE({line}, {field.sql})")])
        for field, line in usable.items()
    }
    facts: list[dict[str, Cell]] = [
        {"column": field.name, "share of variance kept": share} for field, (_, share, _) in lines.items()
    ]
    inputs = listing((field.name for field in given), 6)
    account = f"Smoothed {counted(len(columns), 'column')} by regression on {inputs}."
    flags = {f"{name} was not smoothed": kept[name] for name in kept}
    redactions = {private: shared for _, _, own in lines.values() for private, shared in own.items()}
    return _smoothed(table, values, account, notes, facts, flags, redactions)


def _line(sample: Sample, column: Field, given: Sequence[Field]) -> tuple[str, float, dict[str, str]]:
    """Least squares on the rows that have every value, its R squared, and its redactions."""
    known = np.ones(len(sample.weights), bool)
    for name in (field.name for field in (column, *given)):
        known &= sample.columns[name] >= 0 if name in sample.levels else ~np.isnan(sample.columns[name])
    complete = sample.of_rows(known, [field.name for field in (column, *given)])
    inputs = [found for field in given if (found := input_of(complete, field, _MOST_LEVELS))]
    unknowns = 1 + sum(len(predictor.levels) - 1 if isinstance(predictor, CategoryInput) else 1 for predictor in inputs)
    if known.sum() <= unknowns:
        raise UmbelError(
            f"A regression for '{shorten(column.name)}' needs more than {counted(unknowns, 'row')} with every value, "
            f"and there {'is' if known.sum() == 1 else 'are'} {known.sum()}.",
            "on",
        )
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


def _smoothed(
    table: LazyTable,
    values: dict[str, str],
    account: str,
    notes: list[str],
    facts: list[dict[str, Cell]],
    flags: dict[str, str],
    redactions: dict[str, str],
) -> LazyTable:
    return table.then(
        Stage(
            step="smooth",
            account=account,
            operations=[Compute(columns=values, units={name: sql.column(name) for name in values})],
            learned=True,
            flags=flags,
            redactions=redactions,
            notes=notes,
            facts={"Smoothed": facts} if facts else {},
        )
    )
