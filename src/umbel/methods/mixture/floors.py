"""The least variance that a component may have in each column."""

import math

import numpy as np

from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError

_ROWS = 4096
_RELATIVE_FLOOR = 1e-10
_FEW_VALUES = 20
# Squares of the values, their sums and their reciprocals must all fit in a double.
_LARGEST_VALUE, _LEAST_FLOOR = 1e100, 1e-220


def variance_floors(values: Floats, weights: Floats | None = None, rounding: bool = True) -> Floats:
    """Floors that scale with each column.

    A column recorded in steps of h gets h^2 / (2 pi). A narrower Gaussian would give one recorded value a probability
    above 1, so with this floor a component gains nothing by shrinking onto that value.
    """
    # A stride could fall in step with the table's own period.
    rows = np.random.default_rng(0).integers(len(values), size=_ROWS) if len(values) > _ROWS else slice(None)
    floors = np.ones(values.shape[1])
    for index, column in enumerate(np.sort(values[rows].T)):
        distinct = _distinct(column)
        if len(distinct) < 2:
            distinct = _distinct(np.sort(values[:, index]))
        if len(distinct) < 2:
            # No spread to be relative to. The floor only has to exceed the rounding error of the mean.
            floors[index] = _RELATIVE_FLOOR * (distinct[0] ** 2 if len(distinct) and distinct[0] else 1.0)
            continue
        quarter = len(distinct) // 4
        floors[index] = _RELATIVE_FLOOR * (distinct[-1 - quarter] - distinct[quarter]) ** 2
        if rounding:
            step_floor = _step(distinct) ** 2 / (2 * math.pi)
            if len(distinct) <= _FEW_VALUES:  # Only then can the step be wider than the column itself.
                step_floor = min(step_floor, _variance(values[:, index], weights))
            floors[index] = max(floors[index], step_floor)
    return floors


def checked_floors(values: Floats, weights: Floats | None, rounding: bool) -> Floats:
    largest = max(np.fmax.reduce(values, axis=None, initial=0.0), -np.fmin.reduce(values, axis=None, initial=0.0))
    if largest > _LARGEST_VALUE:
        raise UmbelError(f"A value of size {largest:.3g} is too large to model. Rescale its column.")
    floors = variance_floors(values, weights, rounding)
    if (floors < _LEAST_FLOOR).any():
        raise UmbelError(f"The values of measurement {floors.argmin()} (from 0) are too small to model. Rescale them.")
    return floors


def _variance(column: Floats, weights: Floats | None) -> float:
    known = ~np.isnan(column)
    weights = None if weights is None else weights[known]
    return float(np.average((column[known] - np.average(column[known], weights=weights)) ** 2, weights=weights))


def _distinct(ordered: Floats) -> Floats:
    known = ordered[~np.isnan(ordered)]
    return known[np.append(True, known[1:] != known[:-1])] if len(known) else known


def _step(distinct: Floats) -> float:
    """The lower quartile of the gaps, since the smallest may be due to one filled-in cell."""
    gaps = np.diff(distinct)
    return float(np.partition(gaps, (len(gaps) - 1) // 4)[(len(gaps) - 1) // 4])
