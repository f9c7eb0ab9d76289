"""Finds columns that only restate another. Left in, such a pair would count twice, or pass for clusters."""

import numpy as np
from scipy.special import ndtri

from umbel.core.arrays import Floats, Ints
from umbel.methods.data import Data
from umbel.methods.screening.correlations import pairwise_correlations, rank_shares
from umbel.methods.screening.identities import computed_columns
from umbel.methods.screening.valleys import has_valley

_SAME_ORDER = 0.998
_DETERMINED = 0.98
_LEAST_ROWS = 30
_MOST_COLUMNS = 500


def restatements(data: Data) -> dict[int, list[int]]:
    """Each such column to those that it restates. The categories are numbered after the measurements."""
    width = data.values.shape[1]
    if len(data) < _LEAST_ROWS or width + len(data.levels) > _MOST_COLUMNS:
        return {}
    found = _same_order(data.values)
    nested = _nested(data)
    # Where most of the categories agree, their agreement is the structure.
    if (len(nested) < 2 < width + len(data.levels)) or 2 * len(nested) < len(data.levels):
        found |= {width + column: width + other for column, other in nested.items()}
    orders = [np.argsort(column, kind="stable")[: (~np.isnan(column)).sum()] for column in data.values.T]
    for column, codes in enumerate(data.codes.T):
        for other, order in enumerate(orders):
            if other not in found and _are_bands(codes[order], data.values[order, other]):
                found[width + column] = other
    computed = computed_columns(data.values, [column for column in range(width) if column not in found])
    return {column: [other] for column, other in found.items()} | computed


def _same_order(values: Floats) -> dict[int, int]:
    shares = rank_shares(values)
    likeness, known = pairwise_correlations(shares), (~np.isnan(values)).astype(float)
    both, found = known.T @ known, {}
    # The column with more known and more distinct values is the one to keep.
    ranked = sorted(range(len(both)), key=lambda column: (-both[column, column], -len(np.unique(values[:, column]))))
    for place, column in enumerate(ranked):
        for other in ranked[:place]:
            alike = abs(likeness[column, other]) > _SAME_ORDER and both[column, other] >= 0.9 * both[column, column]
            if alike and other not in found:
                # Clusters can lie in the small difference between two columns.
                difference = ndtri(shares[:, column]) - np.sign(likeness[column, other]) * ndtri(shares[:, other])
                if abs(likeness[column, other]) > 0.9999 or not has_valley(np.round(difference, 9)):
                    found[column] = other
                    break
    return found


def _nested(data: Data) -> dict[int, int]:
    """Categories that another one determines, as a town does its country."""
    found: dict[int, int] = {}
    ranked = sorted(range(len(data.levels)), key=lambda column: -data.levels[column])
    for place, column in enumerate(ranked):
        for other in ranked[:place]:
            both = (data.codes[:, column] >= 0) & (data.codes[:, other] >= 0)
            cells = data.codes[both, other] * data.levels[column] + data.codes[both, column]
            table = np.bincount(cells, minlength=data.levels[other] * data.levels[column])
            table = table.reshape(data.levels[other], -1)
            guessed_wrong = table.sum() - table.sum(axis=0).max()
            still_wrong = table.sum() - table.max(axis=1).sum()
            if other not in found and guessed_wrong >= 10 and still_wrong <= (1 - _DETERMINED) * guessed_wrong:
                found[column] = other
                break
    return found


def _are_bands(codes: Ints, ordered: Floats) -> bool:
    """Whether each level covers one range of a measurement, as an age group does."""
    known = codes >= 0
    codes, ordered = codes[known], ordered[known]
    changes, counts = np.flatnonzero(np.diff(codes)), np.bincount(codes, minlength=1)
    if len(codes) - counts.max() < 10 or len(changes) >= np.count_nonzero(counts):
        return False
    return bool((ordered[changes] < ordered[changes + 1]).all())
