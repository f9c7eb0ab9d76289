"""Ranks and correlations of columns with blanks."""

import numpy as np

from umbel.core.arrays import Floats
from umbel.methods.screening.magnitudes import magnitude


def rank_shares(values: Floats) -> Floats:
    """Each value's place in its column, between 0 and 1. Ties share their middle place, and blanks stay blank."""
    shares = np.full(values.shape, np.nan)
    for column, cells in enumerate(values.T):
        known = ~np.isnan(cells)
        _, places, counts = np.unique(cells[known], return_inverse=True, return_counts=True)
        shares[known, column] = (counts.cumsum() - counts / 2)[places] / max(known.sum(), 1)
    return shares


def standardised(values: Floats) -> Floats:
    """Columns of mean 0 and length 1, with 0 for a blank, so that their products are correlations."""
    known, values = ~np.isnan(values), values / magnitude(values)
    centred = np.where(known, values - np.nansum(values, axis=0) / np.maximum(known.sum(axis=0), 1), 0.0)
    lengths = np.linalg.norm(centred, axis=0)
    rounding = 1e-13 * np.nansum(np.abs(values), axis=0) / np.sqrt(len(values))
    return np.asarray(centred / np.where(lengths > rounding, lengths, np.inf))


def pairwise_correlations(values: Floats) -> Floats:
    """Pearson's r over the rows that have both columns; NaN where fewer than three do, or one column does not vary."""
    scores, known = standardised(values), (~np.isnan(values)).astype(float)
    counts, sums = known.T @ known, scores.T @ known
    spreads = (scores**2).T @ known - sums**2 / np.maximum(counts, 1)
    products = scores.T @ scores - sums * sums.T / np.maximum(counts, 1)
    defined = (counts >= 3) & (spreads > 1e-14) & (spreads.T > 1e-14)
    return np.where(defined, np.clip(products / np.sqrt(np.where(defined, spreads * spreads.T, 1.0)), -1, 1), np.nan)
