"""The least variance that a component may have in each column."""

import math

import numpy as np

from umbel.core.arrays import Floats

_ROWS = 4096
_RELATIVE_FLOOR = 1e-10
_FEW_VALUES = 20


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
