"""Spares a query the full distance from a row to each component that cannot have a share of it.

A full distance takes d^2 / 2 products. Its part along a linear discriminant takes d, and is never larger.
"""

from collections.abc import Callable

import numpy as np

from umbel.methods.mixture.model import Mixture
from umbel.steps.mixture.in_place.densities import LEAST_LOG
from umbel.steps.mixture.in_place.query_chain import QueryChain, extreme

_FEWEST_COLUMNS, _FEWEST_COMPONENTS = 12, 3
_LEAST_DEVIATION = 1e-3


def is_worth_pruning(mixture: Mixture) -> bool:
    """With more components than columns, the pairs of them would make the query too long."""
    size, width = mixture.means.shape
    return bool(width >= _FEWEST_COLUMNS and _FEWEST_COMPONENTS <= size <= width)


def pruned_distances(
    chain: QueryChain,
    mixture: Mixture,
    gaps: list[str],
    distances: list[str],
    log_density: Callable[[int, str], str],
) -> list[str]:
    """The `distances`; or a lower bound of one, where even that gives the component no share.

    `gaps` are the deviations from the first mean.
    """
    components, steps = range(mixture.size), mixture.means - mixture.means[0]
    directions = np.linalg.solve(np.tensordot(mixture.weights, mixture.covariances, 1), steps.T).T
    offsets = -np.einsum("ij,ij->i", directions, steps) / 2
    scores = chain.add(chain.linear(own, gaps, offset) for own, offset in zip(directions, offsets, strict=True))
    whens = " ".join(f"WHEN {score} THEN {index}" for index, score in enumerate(scores))
    (guess,) = chain.add([f"CASE {extreme('GREATEST', scores)} {whens} END"])  # A wrong one costs only time.

    def by_guess(terms: list[str]) -> str:
        return f"CASE {guess} {' '.join(f'WHEN {index} THEN {term}' for index, term in enumerate(terms))} END"

    def along(own: int, other: int) -> str:
        """The difference of their scores, in the deviations that it has among the rows of `own`."""
        direction = directions[other] - directions[own]
        deviation = np.sqrt(max(direction @ mixture.covariances[own] @ direction, 0))
        if deviation < _LEAST_DEVIATION:
            return chain.number(0)
        usual = direction @ steps[own] + offsets[other] - offsets[own]
        return f"({scores[other]} - {scores[own]} - {chain.number(usual)}) / {chain.number(deviation)}"

    parts = [by_guess([along(own, other) for other in components]) for own in components]
    nearest, *parts = chain.add([by_guess(distances), *parts])
    (enough,) = chain.add([f"{by_guess([log_density(own, nearest) for own in components])} + ({LEAST_LOG})"])
    # The square of a part below 1 might underflow, which PostgreSQL takes for an error.
    bounds = [f"CASE WHEN ABS({part}) > 1 THEN {part} * {part} ELSE 0 END" for part in parts]
    return [
        f"CASE WHEN {guess} = {own} THEN {nearest} WHEN {log_density(own, bound)} < {enough} THEN {bound} "
        f"ELSE {distances[own]} END"
        for own, bound in enumerate(bounds)
    ]
