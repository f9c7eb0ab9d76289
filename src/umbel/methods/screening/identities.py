"""Finds measurements that were computed from others, as a total is from its parts or from a price and a quantity."""

import numpy as np

from umbel.core.arrays import Floats
from umbel.methods.screening.correlations import standardised
from umbel.methods.screening.valleys import has_valley

_MOST_COLUMNS = 60
_ROWS_FOR_A_COLUMN = 5
_EXACT = 2e-5  # the variance left over, in standard units
_A_TERM = 0.01


def computed_columns(values: Floats, columns: list[int]) -> dict[int, list[int]]:
    """Each of the given columns that is an exact sum or product of two or more others, and those others."""
    found: dict[int, list[int]] = {}
    if len(columns) > _MOST_COLUMNS:
        return found
    for terms in (values, np.log(np.where(values > 0, values, np.nan))):
        left = [column for column in columns if column not in found and np.isnan(terms[:, column]).mean() < 0.3]
        while identity := _identity(terms[:, left]):
            found[left[identity[0]]] = [left[place] for place in identity[1:]]
            del left[identity[0]]
    return found


def _identity(values: Floats) -> list[int]:
    """The columns of one linear identity, first the one whose removal leaves the others least related."""
    values = values[~np.isnan(values).any(axis=1)]
    if values.shape[1] < 3 or len(values) < max(30, _ROWS_FOR_A_COLUMN * values.shape[1]):
        return []
    scores = standardised(values)
    products = scores.T @ scores
    # Taking the columns one at a time keeps two identities from being mixed into one.
    for count in range(3, values.shape[1] + 1):
        sizes, axes = np.linalg.eigh(products[:count, :count])
        weights = np.where(np.abs(axes[:, 0]) > _A_TERM, axes[:, 0], 0.0)
        is_identity = sizes[0] < _EXACT and np.count_nonzero(weights) >= 3
        if is_identity and not has_valley((scores[:, :count] @ axes[:, 0]).round(7)):
            result = int(np.abs(weights).round(9).argmax())
            return [result, *(int(place) for place in np.flatnonzero(weights) if place != result)]
    return []
