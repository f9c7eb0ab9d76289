"""Principal components and common factors of a covariance matrix."""

import math
import warnings
from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Floats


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
