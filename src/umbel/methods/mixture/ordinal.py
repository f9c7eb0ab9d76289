"""Ordered categories in a mixture: the adjacent-category model, as in Latent GOLD (Vermunt and Magidson 2005).

A level m has the share exp(a[m] + b[class] * m) / Z in a class, so each class has one parameter for a column.
"""

import numpy as np

from umbel.core.arrays import Floats

_ROUNDS_FROM_AFAR, _ROUNDS, _LONGEST_STEP = 8, 2, 3.0


def ordinal_shares(
    tallies: Floats, levels: tuple[int, ...], ordered: tuple[bool, ...], previous: Floats | None
) -> Floats:
    """Moves towards the likeliest shares: the levels' totals by proportional fitting, and the slopes by Newton's step.

    An unordered column gets its own shares. `tallies` has no zeros.
    """
    firsts = np.cumsum((0, *levels[:-1]))
    places = np.concatenate([np.linspace(-1, 1, count) for count in levels])

    def totals(table: Floats) -> Floats:
        return np.repeat(np.add.reduceat(table, firsts, axis=1), levels, axis=1)

    rows, overall = totals(tallies), tallies.sum(axis=0)
    wanted, shares = totals(tallies * places) / rows, np.ones(tallies.shape) if previous is None else previous
    for _ in range(_ROUNDS_FROM_AFAR if previous is None else _ROUNDS):
        shares = shares * overall / (shares * rows).sum(axis=0)
        shares /= totals(shares)
        means = totals(shares * places)
        steps = (wanted - means) / (totals(shares * places**2) - means**2 + 1e-9)
        shares *= np.exp(np.clip(steps, -_LONGEST_STEP / 2, _LONGEST_STEP / 2) * places)
        shares = np.maximum(shares / totals(shares), 1e-12)
    return np.where(np.repeat(ordered, levels), shares, tallies / rows)
