"""Keeps sums and squares of very large or very small numbers from overflowing or vanishing."""

from collections.abc import Sequence

import numpy as np

from umbel.core.arrays import Floats

LARGEST = 1e305  # Larger numbers leave no room for their differences, or for an axis around them.
LARGEST_TO_SQUARE = 1e100


def magnitude(values: Floats) -> Floats:
    """For each column, a power of two near its largest value. Dividing by it changes no digit."""
    largest = np.abs(values).max(axis=0, initial=0.0, where=np.isfinite(values))
    return np.asarray(np.ldexp(1.0, np.frexp(largest)[1] - 1))


def squarable_unit(size: float) -> float:
    """1, unless numbers of this size cannot be squared. Then it is the nearest power of ten."""
    if not size or 1 / LARGEST_TO_SQUARE < size < LARGEST_TO_SQUARE:
        return 1.0
    return 10.0 ** max(round(np.log10(size)), -307)


def mean_and_deviation(values: Floats, ddof: int = 0) -> tuple[float, float]:
    unit = magnitude(values)
    values = values / unit
    return float(values.mean() * unit), float(values.std(ddof=ddof) * unit)


def quantiles_of_sorted(ordered: Floats, shares: Sequence[float]) -> Floats:
    """As NumPy's, which would copy the values and search them."""
    places = np.array(shares) * (len(ordered) - 1)
    below, above = ordered[np.floor(places).astype(np.intp)], ordered[np.ceil(places).astype(np.intp)]
    part, step = places % 1, above - below
    return np.asarray(np.where(part < 0.5, below + step * part, above - step * (1 - part)))
