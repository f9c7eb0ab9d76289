"""Keeps rounding and repeated values from passing for clusters. The functions take standardised columns."""

import numpy as np

from umbel.core.arrays import Bools, Floats
from umbel.methods.mixture.floors import variance_floors

_WIDEST_GAP = 2.0
_MANY_VALUES = 20
_LOOSENING = 0.8


def tie_floors(values: Floats) -> Floats:
    """Variance floors under which a component could gain by sitting on one repeated value."""
    floors = variance_floors(values)
    for place, column in enumerate(values.T):
        distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(distinct) > 1:
            piles = (counts - 1) / counts.sum()
            steps = np.diff(distinct)
            gaps = np.minimum(np.minimum(np.append(steps, np.inf), np.append(np.inf, steps)), _WIDEST_GAP)
            # A pile with a share p stands for an interval about p wide, or for the gap to the next value.
            floors[place] = max(floors[place], min(1.0, max(3 * (piles**3).sum(), piles @ gaps**2 / 4)))
    return floors


def loosened(values: Floats, random: np.random.Generator) -> Floats:
    """The values with each pile spread in proportion to its share of the rows."""
    result = values.copy()
    for column in result.T:
        known = ~np.isnan(column)
        _, places, counts = np.unique(column[known], return_inverse=True, return_counts=True)
        column[known] += _LOOSENING * ((counts - 1) / max(known.sum(), 1))[places] * random.standard_normal(known.sum())
    return result


def pile_of(column: Floats) -> Bools:
    """The rows on a value that a twentieth of them share, and far more than any other, in a column of many values."""
    distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    is_piled = len(counts) > _MANY_VALUES and counts.max() > max(0.05 * counts.sum(), 4 * np.sort(counts)[-3], 5)
    return np.asarray(column == distinct[counts.argmax()]) if is_piled else np.zeros(len(column), bool)


def rounding_step(column: Floats) -> float:
    """The usual distance between a rounded column's values. 0 if most are unique, or if two tell of no grid."""
    distinct = np.unique(column)
    return float(np.median(np.diff(distinct))) if 2 < len(distinct) <= len(column) / 2 else 0.0


def dithered(column: Floats, random: np.random.Generator) -> Floats:
    """Each value, moved at random within the interval that rounds to it. A gap of several steps stays open."""
    distinct, places = np.unique(column, return_inverse=True)
    gaps = np.diff(distinct)
    below, above, usual = np.append(gaps[0], gaps), np.append(gaps, gaps[-1]), np.quantile(gaps, 0.5, method="lower")
    # The steps of a logarithm change slowly, so the other side tells how long a step is here.
    below, above = (
        np.minimum(side, 1.6 * np.maximum(other, usual)) / 2 for side, other in ((below, above), (above, below))
    )
    return np.asarray(column + random.uniform(-below[places], above[places]))
