"""Labels rows in SQL, whatever cells they lack. It mirrors `ClusterModel.label`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError
from umbel.lazy import sql
from umbel.methods.auto.model import LEAST_CLUSTERED, ClusterModel
from umbel.steps.mixture.in_place import densities
from umbel.steps.mixture.in_place.query_chain import QueryChain, extreme, lower_products, total
from umbel.steps.mixture.in_place.sql_columns import ColumnStats
from umbel.steps.mixture.in_place.transform import TransformedRows, transformed

MOST_BLANKABLE = 30
_LIVE_COLUMNS = 900


@dataclass(frozen=True)
class LabelColumns:
    """Columns of the stages."""

    cluster: str  # from 1; NULL for a row with nothing known
    probability: str
    is_unlike: str
    bound: str
    distance: str  # from the nearest component, squared
    probabilities: list[str]  # expressions, one for each cluster


def scored(
    chain: QueryChain,
    values: list[str],
    codes: list[str],
    levels: Sequence[int],
    model: ClusterModel,
    stats: ColumnStats,
) -> LabelColumns:
    rows = transformed(chain, values, model.space, stats)
    known, mixture, size = densities.known_cells(chain, rows), model.mixture.with_background(), model.mixture.size
    distances, half_log_dets = _distances(chain, rows, model)
    logs = chain.add(
        densities.log_density(chain, mixture, k, distances[k], half_log_dets[k], known, codes, levels)
        for k in range(mixture.size)
    )
    top, nearest = chain.add([extreme("GREATEST", logs[:size]), extreme("LEAST", distances[:size])])
    members = [np.flatnonzero(model.owners == cluster).tolist() for cluster in range(model.size)]
    shares = chain.add(total([densities.share(f"{logs[k]} - {top}") for k in group]) for group in members)
    best, share_sum = chain.add([extreme("GREATEST", shares), total(shares)])
    # The log of the odds that the row is noise.
    (noise,) = chain.add([f"{logs[size]} - {top} - LN({share_sum})" if mixture.size > size else chain.number(-1e3)])

    def limit(limits: Floats) -> str:
        capped = np.minimum(limits, 1e300).tolist()
        return chain.number(capped[int(known)]) if known.isdecimal() else chain.by_code(known, capped)

    likeliest = sql.cases((f"{share} = {best}", str(cluster)) for cluster, share in enumerate(shares, 1))
    nearness = zip(distances, model.owners, strict=False)
    closest = sql.cases((f"{distance} = {nearest}", str(cluster + 1)) for distance, cluster in nearness)
    has_evidence = sql.chained("OR", [f"{known} > 0", *(f"{code} IS NOT NULL" for code in codes)])
    is_unlike = f"{has_evidence} AND ({rows.is_off_axes} OR {noise} > 0 OR {nearest} > {limit(model.farthest_own)})"
    near = [f"{extreme('LEAST', [distances[k] for k in group])} <= {limit(model.farthest_bound)}" for group in members]
    if not rows.values:
        near = [f"{share} >= 0.001 * {share_sum}" for share in shares]
    is_clustered = f"{noise} < {chain.number(-math.log(LEAST_CLUSTERED))}"
    cluster = sql.cases([(has_evidence, sql.cases([(is_clustered, likeliest)], closest))])
    posterior = f"{best} / {share_sum} / (1 + {densities.share(noise)})"
    probability = sql.cases([(f"NOT {has_evidence}", "NULL"), (f"{noise} > 50", "0")], posterior)
    bound = total([f"CASE WHEN {has_evidence} AND {test} THEN 1 ELSE 0 END" for test in near])
    cluster, probability, is_unlike, bound = chain.add([cluster, probability, is_unlike, bound])
    each = [sql.cases([(has_evidence, f"{share} / {share_sum}")]) for share in shares]
    if model.steadiness:
        steadiness = chain.by_code(f"({cluster} - 1)", list(model.steadiness))
        even = chain.number(1 / model.size)
        probability, *each = chain.add(f"({share} - {even}) * {steadiness} + {even}" for share in (probability, *each))
    capped = sql.cases([(f"{is_unlike} AND {probability} > 0.5", chain.number(0.5))], probability)
    (probability,) = chain.add([capped])
    return LabelColumns(cluster, probability, is_unlike, bound, nearest, each)


def _distances(chain: QueryChain, rows: TransformedRows, model: ClusterModel) -> tuple[list[str], list[str]]:
    """For each component, the noise last: the squared distance and half the log-determinant, over the known cells."""
    mixture, parts = model.mixture, list[Sequence[str]]()
    if not mixture.diagonal and rows.values:
        pivoted = replace(rows, blank=np.zeros_like(rows.blank)) if rows.are_blank_together else rows
        if (count := int(pivoted.blank.sum())) > MOST_BLANKABLE:
            raise UmbelError(
                f"SQL can score a full covariance with blanks in up to {MOST_BLANKABLE} columns, and this has {count}.",
                remedy="Use a diagonal family.",
            )
        length = max(1, _LIVE_COLUMNS // (len(rows.values) + (count + 2) ** 2 // 2))
        for start in range(0, mixture.size, length):
            batch = slice(start, start + length)
            parts += _eliminated(chain, pivoted, mixture.means[batch], mixture.covariances[batch])
        if rows.are_blank_together and rows.blank.any():
            parts = [[f"CASE WHEN {rows.values[0]} IS NULL THEN 0 ELSE {term} END" for term in part] for part in parts]
    else:
        for mean, variances in zip(mixture.means, mixture.variances(), strict=True):
            parts.append(densities.independent(chain, rows, mean, variances))
    if noise := mixture.background:
        parts.append(densities.independent(chain, rows, noise.means[0], noise.covariances[0]))
    distances, half_log_dets = chain.add_rows(list(zip(*parts, strict=True)))
    return distances, half_log_dets


def _eliminated(chain: QueryChain, rows: TransformedRows, means: Floats, covariances: Floats) -> list[list[str]]:
    """Gaussian elimination, row by row, which passes over a pivot whose cell is blank.

    The columns that are never blank are eliminated here, once for all rows. Each state holds the distance and the half
    log-determinant so far, the residuals that are left, and the lower half of their covariance.
    """
    sure, unsure = np.flatnonzero(~rows.blank), np.flatnonzero(rows.blank)
    gaps = chain.add_rows([densities.deviations(chain, rows.values, mean) for mean in means])
    states = []
    for deviations, covariance in zip(gaps, covariances, strict=True):
        block, across = covariance[np.ix_(sure, sure)], covariance[np.ix_(unsure, sure)]
        known = [deviations[column] for column in sure.tolist()]
        slopes = np.linalg.solve(block, across.T).T
        residuals = [
            f"{deviations[i]} - {chain.linear(row, known)}" for i, row in zip(unsure.tolist(), slopes, strict=True)
        ]
        rest = (covariance[np.ix_(unsure, unsure)] - slopes @ across.T)[np.tril_indices(len(unsure))]
        distance = densities.quadratic(chain, np.linalg.inv(block), known) if known else chain.number(0)
        # A product of two such would underflow.
        rest = np.where(np.abs(rest) < 1e-20 * np.abs(rest).max(initial=0), 0.0, rest)
        states.append([distance, chain.number(np.linalg.slogdet(block)[1] / 2), *residuals, *map(chain.number, rest)])
    states = chain.add_rows(states)
    for left in range(len(unsure), 0, -1):
        states = chain.add_rows([_pivoted(state, left) for state in states])
    return states


def _pivoted(state: list[str], count: int) -> list[str]:
    """Takes out the last of the `count` columns that are left."""
    (distance, half_log_det), residuals, lower = state[:2], state[2 : 2 + count], state[2 + count :]
    *others, last = residuals
    *across, pivot = lower[-count:]

    def unless_blank(old: str, change: str) -> str:
        return f"CASE WHEN {last} IS NULL THEN {old} ELSE {old} {change} END"

    products = lower_products(across, across)
    return [
        unless_blank(distance, f"+ {last} * {last} / {pivot}"),
        unless_blank(half_log_det, f"+ LN({pivot}) / 2"),
        *(unless_blank(old, f"- {entry} * {last} / {pivot}") for old, entry in zip(others, across, strict=True)),
        *(unless_blank(old, f"- {product} / {pivot}") for old, product in zip(lower, products, strict=False)),
    ]
