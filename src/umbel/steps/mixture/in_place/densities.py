"""The parts of a component's log-density that the E-step and the scoring query share."""

import math
from collections.abc import Sequence

import numpy as np

from umbel.core.arrays import Floats
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import log_normalisers
from umbel.steps.mixture.in_place.query_chain import QueryChain, total
from umbel.steps.mixture.in_place.transform import TransformedRows

# PostgreSQL takes an underflow for an error. A share below e^-37 is lost when added to 1.
LEAST_LOG = -37


def share(log_ratio: str) -> str:
    return f"CASE WHEN {log_ratio} > {LEAST_LOG} THEN EXP({log_ratio}) ELSE 0 END"


def deviations(chain: QueryChain, values: Sequence[str], mean: Floats) -> list[str]:
    return [f"({x} - {chain.number(centre)})" for x, centre in zip(values, mean, strict=True)]


def quadratic(chain: QueryChain, precision: Floats, terms: Sequence[str]) -> str:
    """d'Pd, with each product taken once."""
    lower = np.tril(2 * precision) - np.diag(np.diag(precision))
    return total([f"{term} * ({chain.linear(row, terms)})" for term, row in zip(terms, lower, strict=True)])


def independent(chain: QueryChain, rows: TransformedRows, mean: Floats, variances: Floats) -> tuple[str, str]:
    """The squared distance and half the log-determinant, over a row's known cells."""
    squares, logs = [], [chain.number(np.log(variances[~rows.blank]).sum() / 2)]
    gaps = deviations(chain, rows.values, mean)
    for x, gap, variance, blank in zip(rows.values, gaps, variances, rows.blank, strict=True):
        square = f"{gap} * {gap} * {chain.number(1 / variance)}"
        squares.append(f"COALESCE({square}, 0)" if blank else square)
        logs += [f"CASE WHEN {x} IS NULL THEN 0 ELSE {chain.number(math.log(variance) / 2)} END"] if blank else []
    return total(squares), total(logs)


def log_density(
    chain: QueryChain,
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
    offset = chain.number(offsets[int(known)]) if known.isdecimal() else chain.by_code(known, offsets.tolist())
    if math.isinf(mixture.degrees):
        decay = f"{chain.number(0.5)} * {distance}"
    else:
        degrees = chain.number(mixture.degrees)
        decay = f"({degrees} + {known}) / 2 * LN(1 + {distance} / {degrees})"
    logs = np.split(np.log(mixture.shares[component]), np.cumsum(levels, dtype=int))
    categories = [chain.by_code(code, shares.tolist()) for code, shares in zip(codes, logs, strict=False)]
    return total([f"{offset} - {half_log_det} - {decay}", *categories])


def known_cells(chain: QueryChain, rows: TransformedRows) -> str:
    return chain.add([rows.known])[0] if rows.blank.any() else str(len(rows.values))
