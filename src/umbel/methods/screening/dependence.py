"""Which columns share structure with others, and which only repeat another."""

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.data import Data
from umbel.methods.screening.correlations import rank_shares, standardised

# The chance that a column of pure noise passes each test.
_FALSE_ALARM = 0.005
_MOST_FOR_TABLES = 300
_MOST_FOR_PAIRS = 5000


def shares_structure(data: Data, strictness: float = 1.0) -> Bools:
    """For each measurement and then each category column, whether it depends on any other, beyond chance."""
    shares = rank_shares(data.values)
    columns = shares.shape[1] + len(data.levels)
    related = np.zeros(columns, bool)
    if columns < 2:
        return related
    if shares.shape[1] > 1:
        related[: shares.shape[1]] = _correlated(standardised(ndtri(shares)), _FALSE_ALARM / strictness)
    tabled = np.arange(columns) if shares.shape[1] <= _MOST_FOR_TABLES else np.arange(shares.shape[1], columns)
    if len(tabled) > 1:
        bins = int(np.clip(np.sqrt(len(data) / 12), 2, 6))
        codes = np.hstack([np.where(np.isnan(shares), -1, np.nan_to_num(shares) * bins).astype(np.intp), data.codes])
        p_values = _table_p_values(codes[:, tabled])
        np.fill_diagonal(p_values, 1.0)
        related[tabled] |= p_values.min(axis=1) * (len(tabled) - 1) < _FALSE_ALARM / strictness
    return related


def _correlated(scores: Floats, false_alarm: float) -> Bools:
    """One strong correlation passes, and so do many weak ones."""
    rows, columns = scores.shape
    if columns > _MOST_FOR_PAIRS:  # The sums of squares need no pass over the pairs.
        lengths = np.einsum("ij,ij->j", scores, scores)
        strongest, summed = np.zeros(columns), np.einsum("ij,ij->j", scores @ scores.T @ scores, scores) - lengths**2
    else:
        squares = (scores.T @ scores) ** 2
        np.fill_diagonal(squares, 0.0)
        strongest, summed = squares.max(axis=1), squares.sum(axis=1)
    fisher = np.arctanh(np.sqrt(np.minimum(strongest, 1 - 1e-12))) * np.sqrt(max(rows - 3, 0))
    single = 2 * ndtr(-fisher) * (columns - 1) < false_alarm
    many = chdtrc(columns - 1, np.maximum(summed, 0.0) * (rows - 1)) < false_alarm
    return np.asarray(single | many)


def _table_p_values(codes: Ints) -> Floats:
    """The chi-square test's p-value for every pair of coded columns, from one matrix product."""
    bases = [_contrasts(cells) for cells in codes.T]
    in_column = np.repeat(np.eye(len(bases)), [basis.shape[1] for basis in bases], axis=0)
    joined, known = np.hstack(bases), (codes >= 0) * 1.0
    both, each = known.T @ known, known.sum(axis=0)
    statistics = in_column.T @ (joined.T @ joined) ** 2 @ in_column * np.outer(each, each) / np.maximum(both, 1.0)
    freedom = np.outer(in_column.sum(axis=0), in_column.sum(axis=0))
    return np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), statistics), 1.0)


def _contrasts(cells: Ints) -> Floats:
    """Orthonormal columns that span the differences between a coded column's levels."""
    counts = np.bincount(cells[cells >= 0], minlength=1)
    # The test needs some rows in each cell, so a rare level gets no column of its own.
    common = np.flatnonzero(counts >= max(3, min(np.sqrt(len(cells)), 0.05 * len(cells))))
    if counts.sum() - counts[common].sum() < 3:
        common = common[1:]
    indicators = np.where(cells[:, None] < 0, np.nan, cells[:, None] == common)
    return np.asarray(np.linalg.qr(standardised(indicators))[0])
