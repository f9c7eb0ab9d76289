"""Ranks and correlations of columns with blanks."""

import numpy as np

from umbel.core.arrays import Floats
from umbel.core.threads import map_columns
from umbel.methods.screening.magnitudes import magnitude


def rank_shares(values: Floats) -> Floats:
    """Each value's place in its column, between 0 and 1. Ties share their middle place, and blanks stay blank."""
    shares = np.full_like(values, np.nan, float)
    for column, cells in enumerate(values.T):
        known = ~np.isnan(cells)
        _, places, counts = np.unique(cells[known], return_inverse=True, return_counts=True)
        shares[known, column] = (counts.cumsum() - counts / 2)[places] / max(known.sum(), 1)
    return shares


def standardised(values: Floats) -> Floats:
    """Columns of mean 0 and length 1, with 0 for a blank, so that their products are correlations."""
    known, values = ~np.isnan(values), values / magnitude(values)
    values[~known] = 0.0
    rounding = 1e-13 * np.abs(values).sum(axis=0) / np.sqrt(len(values))
    np.subtract(values, values.sum(axis=0) / np.maximum(known.sum(axis=0), 1), out=values, where=known)
    lengths = np.linalg.norm(values, axis=0)
    values /= np.where(lengths > rounding, lengths, np.inf)
    return values


def pairwise_correlations(values: Floats) -> Floats:
    """Pearson's r over the rows that have both columns; NaN where fewer than three do, or one column does not vary."""
    scores, is_blank = np.empty(values.shape, order="F"), np.isnan(values)

    def standardise(column: int) -> None:
        scores[:, column : column + 1] = standardised(values[:, column : column + 1])

    map_columns(standardise, range(values.shape[1]), len(values))
    # The complete rows count alike for every pair.
    is_complete = ~is_blank.any(axis=1)
    others, known = scores[~is_complete], (~is_blank[~is_complete]).astype(float)
    counts = known.T @ known + is_complete.sum()
    sums = others.T @ known + (scores.sum(axis=0) - others.sum(axis=0))[:, None]
    squares = np.einsum("ij,ij->j", scores, scores)[:, None] - np.square(others).T @ (1 - known)
    spreads = squares - sums**2 / np.maximum(counts, 1)
    products = scores.T @ scores - sums * sums.T / np.maximum(counts, 1)
    defined = (counts >= 3) & (spreads > 1e-14) & (spreads.T > 1e-14)
    return np.where(defined, np.clip(products / np.sqrt(np.where(defined, spreads * spreads.T, 1.0)), -1, 1), np.nan)
