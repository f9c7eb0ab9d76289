"""The parts of a component's log-density that the E-step and the scoring query share."""

import math
from collections.abc import Sequence

import numpy as np

from umbel.core.arrays import Floats
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import log_normalisers
from umbel.steps.mixture.in_place.query_chain import Stages, total
from umbel.steps.mixture.in_place.transform import Placed

# PostgreSQL takes an underflow for an error. A share below e^-50 changes no sum.
_LEAST_LOG = -50


def share(log_ratio: str) -> str:
    return f"CASE WHEN {log_ratio} > {_LEAST_LOG} THEN EXP({log_ratio}) ELSE 0 END"


def deviations(stages: Stages, values: Sequence[str], mean: Floats) -> list[str]:
    return [f"({x} - {stages.number(centre)})" for x, centre in zip(values, mean, strict=True)]


def quadratic(stages: Stages, precision: Floats, terms: Sequence[str]) -> str:
    """d'Pd, with each product taken once."""
    lower = np.tril(2 * precision) - np.diag(np.diag(precision))
    return total([f"{term} * ({stages.linear(row, terms)})" for term, row in zip(terms, lower, strict=True)])


def independent(stages: Stages, rows: Placed, mean: Floats, variances: Floats) -> tuple[str, str]:
    """The squared distance and half the log-determinant, over a row's known cells."""
    squares, logs = [], [stages.number(np.log(variances[~rows.blank]).sum() / 2)]
    for x, gap, variance, blank in zip(
        rows.values, deviations(stages, rows.values, mean), variances, rows.blank, strict=True
    ):
        square = f"{gap} * {gap} * {stages.number(1 / variance)}"
        squares.append(f"COALESCE({square}, 0)" if blank else square)
        logs += [f"CASE WHEN {x} IS NULL THEN 0 ELSE {stages.number(math.log(variance) / 2)} END"] * bool(blank)
    return total(squares), total(logs)


def log_density(
    stages: Stages,
    mixture: Mixture,
    component: int,
    distance: str,
    half_log_det: str,
    known: str,
    codes: Sequence[str],
    levels: Sequence[int],
) -> str:
    """With the component's weight. `known` is a column, or a number."""
    offsets = math.log(mixture.weights[component]) + log_normalisers(mixture.means.shape[1], mixture.degrees)
    offset = stages.number(offsets[int(known)]) if known.isdecimal() else stages.by_code(known, offsets.tolist())
    if math.isinf(mixture.degrees):
        decay = f"{stages.number(0.5)} * {distance}"
    else:
        degrees = stages.number(mixture.degrees)
        decay = f"({degrees} + {known}) / 2 * LN(1 + {distance} / {degrees})"
    logs = np.split(np.log(mixture.shares[component]), np.cumsum(levels, dtype=int))
    return total(
        [
            f"{offset} - {half_log_det} - {decay}",
            *(stages.by_code(code, own.tolist()) for code, own in zip(codes, logs, strict=False)),
        ]
    )


def known_cells(stages: Stages, rows: Placed) -> str:
    return stages.add([rows.known])[0] if rows.blank.any() else str(len(rows.values))
