"""Principal components, common factors, and the axes that stand in for columns that are too many for the rows."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from umbel.core.arrays import Floats

MOST_AXES = 20
_ROWS_FOR_A_COLUMN = 8
FENCE = 6.0
FILLING_ROUNDS = 12
_FAR = 5.0  # deviations of the log of a row's distance from the axes


@dataclass(frozen=True)
class Axes:
    centre: Floats
    directions: Floats  # axis, column; orthonormal
    residual: float  # the variance left in each other direction
    reach: float  # the greatest mean squared distance from the axes that is ordinary for a row

    def project(self, values: Floats) -> tuple[Floats, Floats]:
        """Each row's place on the axes, by least squares over its known cells, and its mean squared distance."""
        blank = np.isnan(values)
        fenced = np.where(blank, 0.0, np.clip(values, -FENCE, FENCE) - self.centre)
        places = fenced @ self.directions.T
        rows = np.flatnonzero(blank.any(axis=1))
        for _ in range(FILLING_ROUNDS if len(rows) else 0):
            places[rows] = np.where(blank[rows], places[rows] @ self.directions, fenced[rows]) @ self.directions.T
        misses = np.where(blank, 0.0, values - self.centre - places @ self.directions)
        places[blank.all(axis=1)] = np.nan
        return places, np.einsum("ij,ij->i", misses, misses) / np.maximum((~blank).sum(axis=1), 1)


def principal_scores(points: Floats | sparse.csr_array, count: int) -> Floats:
    """The rows on their first singular axes, near enough for a picture (Halko, Martinsson and Tropp 2011)."""
    basis = np.random.default_rng(0).standard_normal((points.shape[1], min(count + 10, points.shape[1])))
    for _ in range(3):
        basis = np.linalg.qr(points.T @ (points @ basis))[0]
    scores = points @ basis
    return np.asarray(scores @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1][:, :count])


def too_wide(rows: int, columns: int, most_axes: int) -> bool:
    return columns > min(most_axes, max(rows / _ROWS_FOR_A_COLUMN, 4))


def fit_axes(values: Floats, most_axes: int) -> Axes:
    """Keep the axes that rise above what noise would give: the upper edge of the Marchenko-Pastur law."""
    rows, columns = values.shape
    known = ~np.isnan(values)
    fenced = np.where(known, np.clip(values, -FENCE, FENCE), 0.0)
    centre = fenced.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    deviations = np.where(known, fenced - centre, 0.0)
    squares, vectors = np.linalg.eigh(deviations.T @ deviations if columns <= rows else deviations @ deviations.T)
    variances, vectors = np.maximum(squares[::-1], 0.0) / rows, vectors[:, ::-1]
    rank = int((variances > 1e-9 * variances[0]).sum())
    most = max(1, min(most_axes, rank - 1, max(rows // _ROWS_FOR_A_COLUMN, 2)))
    edge, count = (1 + (columns / rows) ** 0.5) ** 2, min(2, most)
    while count < most and variances[count] > edge * variances[count:].sum() / (columns - count):
        count += 1
    directions = (vectors[:, :count] if columns <= rows else np.linalg.qr(deviations.T @ vectors[:, :count])[0]).T
    directions = directions * np.where(directions @ np.linspace(1, 2, columns) < 0, -1.0, 1.0)[:, None]
    residual = float(variances[count:].sum() / (columns - count))
    logs = np.log(Axes(centre, directions, residual, 0.0).project(values)[1] + 1e-6)
    low, middle, high = np.quantile(logs, (0.16, 0.5, 0.84))
    return Axes(centre, directions, residual, float(np.exp(middle + _FAR * max(high - middle, middle - low, 0.1))))


@dataclass(frozen=True)
class Components:
    """Each array has a row for each component, the one that accounts for most variance first."""

    weights: Floats  # give a score from the centred columns
    loadings: Floats  # its covariances with the columns, if its variance is 1
    converged: bool = True

    @property
    def variances(self) -> Floats:
        return np.asarray((self.loadings**2).sum(axis=1))


def principal_components(covariance: Floats) -> Components:
    """Those with any variance."""
    variances, vectors = np.linalg.eigh(covariance)
    kept = variances > 1e-12 * variances[-1]
    return _arranged(vectors.T[kept], (vectors[:, kept] * np.sqrt(variances[kept])).T)


def most_factors(columns: int) -> int:
    """Ledermann's bound: more would have more unknowns than there are correlations."""
    return math.floor((2 * columns + 1 - math.sqrt(8 * columns + 1)) / 2)


def factor_count(correlation: Floats, rows: int) -> int:
    """The eigenvalues above the largest that unrelated columns would give, by the Marchenko-Pastur law."""
    return int((np.linalg.eigvalsh(correlation) > (1 + math.sqrt(len(correlation) / rows)) ** 2).sum())


def common_factors(correlation: Floats, count: int, rotate: bool) -> Components:
    """By maximum likelihood, with regression scores."""
    from sklearn.decomposition import FactorAnalysis
    from sklearn.exceptions import ConvergenceWarning

    # The likelihood sees only the covariance, so a few rows that have it exactly stand for all.
    roots = principal_components(correlation).loadings
    roots = np.vstack([roots, np.zeros((len(correlation) - len(roots), len(correlation)))])
    model = FactorAnalysis(count, tol=1e-7, max_iter=3000, svd_method="lapack", rotation="varimax" if rotate else None)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(np.vstack([roots, -roots]) * math.sqrt(len(roots)))
    weights = model.transform(np.eye(len(correlation))).T
    return _arranged(weights, model.components_, model.n_iter_ < model.max_iter)


def _arranged(weights: Floats, loadings: Floats, converged: bool = True) -> Components:
    """The largest loading of each is made positive; the first of several, where they are equal but for rounding."""
    largest = np.round(np.abs(loadings) / (np.abs(loadings).max(axis=1, keepdims=True) + 1e-300), 9).argmax(axis=1)
    signs = np.where(loadings[np.arange(len(loadings)), largest] < 0, -1.0, 1.0)[:, None]
    order = np.argsort(-(loadings**2).sum(axis=1), kind="stable")
    return Components((weights * signs)[order], (loadings * signs)[order], converged)
