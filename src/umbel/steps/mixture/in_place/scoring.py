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
from umbel.steps.mixture.in_place.inputs import Census
from umbel.steps.mixture.in_place.query_chain import Stages, extreme, total
from umbel.steps.mixture.in_place.transform import Placed, placed

MOST_BLANKABLE = 30
_LIVE_COLUMNS = 900


@dataclass(frozen=True)
class Scored:
    """Columns of the stages."""

    cluster: str  # from 1; NULL for a row with nothing known
    probability: str
    is_unlike: str
    bound: str


def scored(
    stages: Stages, values: list[str], codes: list[str], levels: Sequence[int], model: ClusterModel, census: Census
) -> Scored:
    rows = placed(stages, values, model.space, census)
    known, mixture, size = densities.known_cells(stages, rows), model.mixture.with_background(), model.mixture.size
    distances, half_log_dets = _distances(stages, rows, model)
    logs = stages.add(
        densities.log_density(stages, mixture, one, distances[one], half_log_dets[one], known, codes, levels)
        for one in range(mixture.size)
    )
    top, nearest = stages.add([extreme("GREATEST", logs[:size]), extreme("LEAST", distances[:size])])
    members = [np.flatnonzero(model.owners == cluster).tolist() for cluster in range(model.size)]
    shares = stages.add(total([densities.share(f"{logs[one]} - {top}") for one in own]) for own in members)
    best, whole = stages.add([extreme("GREATEST", shares), total(shares)])
    # The log of the odds that the row is noise.
    (noise,) = stages.add([f"{logs[size]} - {top} - LN({whole})" if mixture.size > size else stages.number(-1e3)])

    def limit(limits: Floats) -> str:
        capped = np.minimum(limits, 1e300).tolist()
        return stages.number(capped[int(known)]) if known.isdecimal() else stages.by_code(known, capped)

    likeliest = sql.cases((f"{one} = {best}", str(cluster)) for cluster, one in enumerate(shares, 1))
    closest = sql.cases(
        (f"{one} = {nearest}", str(owner + 1)) for one, owner in zip(distances, model.owners, strict=False)
    )
    has_evidence = sql.chained("OR", [f"{known} > 0", *(f"{code} IS NOT NULL" for code in codes)])
    is_unlike = f"{has_evidence} AND ({rows.is_off_axes} OR {noise} > 0 OR {nearest} > {limit(model.farthest_own)})"
    near = [f"{extreme('LEAST', [distances[one] for one in own])} <= {limit(model.farthest_bound)}" for own in members]
    if not rows.values:
        near = [f"{one} >= 0.001 * {whole}" for one in shares]
    cluster, probability, is_unlike, bound = stages.add(
        [
            sql.cases(
                [
                    (
                        has_evidence,
                        sql.cases([(f"{noise} < {stages.number(-math.log(LEAST_CLUSTERED))}", likeliest)], closest),
                    )
                ]
            ),
            sql.cases(
                [(f"NOT {has_evidence}", "NULL"), (f"{noise} > 50", "0")],
                f"{best} / {whole} / (1 + {densities.share(noise)})",
            ),
            is_unlike,
            total([f"CASE WHEN {has_evidence} AND {one} THEN 1 ELSE 0 END" for one in near]),
        ]
    )
    (probability,) = stages.add(
        [sql.cases([(f"{is_unlike} AND {probability} > 0.5", stages.number(0.5))], probability)]
    )
    return Scored(cluster, probability, is_unlike, bound)


def _distances(stages: Stages, rows: Placed, model: ClusterModel) -> tuple[list[str], list[str]]:
    """For each component, the noise last: the squared distance and half the log-determinant, over the known cells."""
    mixture, parts = model.mixture, list[Sequence[str]]()
    if not mixture.diagonal and rows.values:
        own = replace(rows, blank=np.zeros_like(rows.blank)) if rows.are_blank_together else rows
        if (count := int(own.blank.sum())) > MOST_BLANKABLE:
            raise UmbelError(
                f"SQL can score a full covariance with blanks in up to {MOST_BLANKABLE} columns, "
                f"and this has {count}. Use a diagonal family."
            )
        length = max(1, _LIVE_COLUMNS // (len(rows.values) + (count + 2) ** 2 // 2))
        for start in range(0, mixture.size, length):
            parts += _eliminated(
                stages, own, mixture.means[start : start + length], mixture.covariances[start : start + length]
            )
        if rows.are_blank_together and rows.blank.any():
            parts = [[f"CASE WHEN {rows.values[0]} IS NULL THEN 0 ELSE {term} END" for term in part] for part in parts]
    else:
        parts += [
            densities.independent(stages, rows, *one) for one in zip(mixture.means, mixture.variances(), strict=True)
        ]
    if noise := mixture.background:
        parts.append(densities.independent(stages, rows, noise.means[0], noise.covariances[0]))
    distances, half_log_dets = stages.add_rows(list(zip(*parts, strict=True)))
    return distances, half_log_dets


def _eliminated(stages: Stages, rows: Placed, means: Floats, covariances: Floats) -> list[list[str]]:
    """Gaussian elimination, row by row, which passes over a pivot whose cell is blank.

    The columns that are never blank are eliminated here, once for all rows. Each state holds the distance and the half
    log-determinant so far, the residuals that are left, and the lower half of their covariance.
    """
    sure, unsure = np.flatnonzero(~rows.blank), np.flatnonzero(rows.blank)
    gaps = stages.add_rows([densities.deviations(stages, rows.values, mean) for mean in means])
    states = []
    for own, covariance in zip(gaps, covariances, strict=True):
        block, across, known = (
            covariance[np.ix_(sure, sure)],
            covariance[np.ix_(unsure, sure)],
            [own[one] for one in sure.tolist()],
        )
        slopes = np.linalg.solve(block, across.T).T
        residuals = [
            f"{own[one]} - {stages.linear(row, known)}" for one, row in zip(unsure.tolist(), slopes, strict=True)
        ]
        rest = (covariance[np.ix_(unsure, unsure)] - slopes @ across.T)[np.tril_indices(len(unsure))]
        distance = densities.quadratic(stages, np.linalg.inv(block), known) if known else stages.number(0)
        # A product of two such would underflow.
        rest = np.where(np.abs(rest) < 1e-20 * np.abs(rest).max(initial=0), 0.0, rest)
        states.append([distance, stages.number(np.linalg.slogdet(block)[1] / 2), *residuals, *map(stages.number, rest)])
    states = stages.add_rows(states)
    for left in range(len(unsure), 0, -1):
        states = stages.add_rows([_pivoted(state, left) for state in states])
    return states


def _pivoted(state: list[str], count: int) -> list[str]:
    """Takes out the last of the `count` columns that are left."""
    (distance, half_log_det), residuals, lower = state[:2], state[2 : 2 + count], state[2 + count :]
    *others, last = residuals
    *across, pivot = lower[-count:]

    def unless_blank(old: str, change: str) -> str:
        return f"CASE WHEN {last} IS NULL THEN {old} ELSE {old} {change} END"

    pairs = ((one, other) for place, one in enumerate(across) for other in across[: place + 1])
    return [
        unless_blank(distance, f"+ {last} * {last} / {pivot}"),
        unless_blank(half_log_det, f"+ LN({pivot}) / 2"),
        *(unless_blank(old, f"- {one} * {last} / {pivot}") for old, one in zip(others, across, strict=True)),
        *(unless_blank(old, f"- {one} * {other} / {pivot}") for old, (one, other) in zip(lower, pairs, strict=False)),
    ]
