"""Replaces related measurements with a few principal components or common factors."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, counted, listing
from umbel.core.hints import Hint
from umbel.lazy import sql
from umbel.lazy.cells import Facts
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Compute
from umbel.lazy.statistics import count_incomplete, mean_products, moments
from umbel.lazy.table import LazyTable
from umbel.methods import decomposition
from umbel.steps.preparing.opening import name_taken

MOST_COLUMNS = {"pca": 5000, "factors": 500}
MOST_WEIGHTS = 200_000


@dataclass(frozen=True)
class _Centred:
    step: str
    fields: list[Field]
    terms: list[str]  # in which a blank is 0
    covariance: Floats
    notes: list[str]


def pca(
    table: LazyTable, names: list[str] | None, count: int | None, share: float, scaled: bool, prefix: str, keep: bool
) -> LazyTable:
    centred = _centred(table, names, scaled, "pca")
    with threadpool_limits(1):
        components = decomposition.principal_components(centred.covariance)
    if count and count > len(components.weights):
        raise UmbelError(f"These columns have only {counted(len(components.weights), 'component')}.", "components")
    enough = int(np.searchsorted(components.variances.cumsum() / components.variances.sum(), share - 1e-12)) + 1
    return _with_scores(table, centred, components, count or enough, prefix, keep)


def factor_analysis(
    table: LazyTable, names: list[str] | None, count: int | None, rotate: bool, prefix: str, keep: bool
) -> LazyTable:
    centred = _centred(table, names, True, "factors")
    width = len(centred.fields)
    if (count or 1) > (limit := decomposition.most_factors(width)):
        cause = f"determine at most {counted(limit, 'factor')}" if limit else "are too few for a factor, which takes 3"
        raise UmbelError(
            f"{width} columns {cause}.", "factors" if count else "columns", remedy="Use pca, or more columns."
        )
    correlation = centred.covariance / np.sqrt(np.outer(*[np.diag(centred.covariance)] * 2))
    with threadpool_limits(1):
        if not (count := count or min(decomposition.factor_count(correlation, len(table)), limit)):
            raise UmbelError(
                "These columns are no more related than by chance.", remedy=Hint("To fit anyway, give {factors}.")
            )
        factors = decomposition.common_factors(correlation, count, rotate)
    unique = 1 - (factors.loadings**2).sum(axis=0)
    if explained := [field.name for field, share in zip(centred.fields, unique, strict=True) if share < 0.005]:
        centred.notes.append(
            f"The factors leave no variance of its own to {listing(explained, 6)}. There may be too many."
        )
    elif not factors.converged:
        centred.notes.append("The fit had not quite settled when it was stopped.")
    return _with_scores(table, centred, factors, count, prefix, keep)


def _centred(table: LazyTable, names: list[str] | None, scaled: bool, step: str) -> _Centred:
    numbers, notes = table.numbers(names), table.passed_over(names)
    if len(numbers) > MOST_COLUMNS[step]:
        raise UmbelError(
            f"{step} takes up to {MOST_COLUMNS[step]:,} columns, and these are {len(numbers):,}.", "columns"
        )
    stats = dict(zip(numbers, moments(table.query, [field.sql for field in numbers]), strict=True))
    fields = [field for field in numbers if stats[field].sd]
    if len(fields) < 2:
        raise UmbelError(f"{step} needs two columns of numbers that vary, and there are {len(fields)}.", "columns")
    if constant := [field.name for field in numbers if not stats[field].sd]:
        notes.append(f"Left alone, having one value or none: {listing(constant)}.")
    lines = {field: (float(stats[field].mean), stats[field].sd if scaled else 1.0) for field in fields}
    terms = [f"COALESCE(({field.sql} - {sql.value(mean)}) / {sql.value(sd)}, 0)" for field, (mean, sd) in lines.items()]
    if blanks := count_incomplete(table.query, fields):
        notes.append(f"A blank counts as its column's mean, in {counted(blanks, 'row')}. impute has other ways.")
    return _Centred(step, fields, terms, mean_products(table.query, terms), notes)


def _with_scores(
    table: LazyTable, centred: _Centred, components: decomposition.Components, count: int, prefix: str, keep: bool
) -> LazyTable:
    noun = "principal component" if centred.step == "pca" else "factor"
    names, inputs = [f"{prefix}{number}" for number in range(1, count + 1)], [field.name for field in centred.fields]
    others = {name.casefold() for name in table.columns if keep or name not in inputs}
    if taken := [name for name in names if name.casefold() in others or name in inputs]:
        raise name_taken(taken[0], "prefix")
    if count * len(inputs) > MOST_WEIGHTS:
        limit = MOST_WEIGHTS // len(inputs)
        raise UmbelError(
            f"{count:,} {noun}s of {len(inputs):,} columns are too many.", remedy=f"Ask for {limit:,} or fewer."
        )
    # Each column is centred once, and a row with no value at all gets no scores.
    working = {table.free_name(f"centred {index}"): term for index, term in enumerate(centred.terms)}
    is_known = table.free_name("known")
    has_value = sql.chained("OR", [f"{field.sql} IS NOT NULL" for field in centred.fields])
    scores = {
        name: sql.cases([(sql.column(is_known), _weighted_sum(list(working), weights))])
        for name, weights in zip(names, components.weights, strict=False)
    }
    replaced, describing = ([], inputs) if keep else (inputs, [])
    reasons = dict.fromkeys(describing, f"summed up in the {noun}s")
    centring = Compute(columns=working | {is_known: has_value})
    scoring = Compute(columns=scores, drop=[*working, is_known, *replaced], describing=reasons)
    shares = components.variances[:count] / np.trace(centred.covariance)
    correlations = np.round(components.loadings[:count] / np.sqrt(np.diag(centred.covariance)), 3).T.tolist()
    variance: Facts = [
        {noun: name, "share": round(share, 4), "so far": round(total, 4)}
        for name, share, total in zip(names, shares.tolist(), shares.cumsum().tolist(), strict=True)
    ]
    loadings: Facts = [
        {"column": name, **dict(zip(names[:20], row, strict=False))}
        for name, row in zip(inputs, correlations, strict=True)
    ]
    account = f"Summed up {len(inputs):,} columns in {counted(count, noun)}, with {shares.sum():.0%} of their variance."
    facts = {"Variance": variance, "Loadings": loadings}
    return table.with_stage(centred.step, account, centring, scoring, learned=True, notes=centred.notes, facts=facts)


def _weighted_sum(names: list[str], weights: Floats) -> str:
    pairs = zip(names, weights.tolist(), strict=True)
    return sql.chained("+", [f"{sql.value(weight)} * {sql.column(name)}" for name, weight in pairs])
