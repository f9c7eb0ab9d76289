"""Clusters as independent normals and multinomials, perhaps over an even background."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from umbel.core.arrays import Floats, Ints

_FLOOR, _ROUNDS, _WORTH_A_BACKGROUND = 1e-4, 25, 0.02


@dataclass(frozen=True)
class ClusterDensities:
    """The measurements come first in a row, and then the categories' codes."""

    weights: Floats
    means: Floats
    variances: Floats
    shares: list[Floats]  # for each category: cluster, level
    background: float = 0.0  # its weight times its density

    def logs(self, rows: Floats) -> Floats:
        """For each cluster, and last for the background."""
        width, pairs = self.means.shape[1], zip(self.means, self.variances, strict=True)
        squares = [(np.square(rows[:, :width] - mean) / var + np.log(2 * np.pi * var)).sum(1) for mean, var in pairs]
        logs = np.log(self.weights) - np.column_stack(squares) / 2
        for shares, codes in zip(self.shares, rows[:, width:].T.astype(np.intp), strict=True):
            logs += np.log(shares.T[codes])
        return np.column_stack([logs, np.full(len(rows), np.log(self.background) if self.background else -np.inf)])

    def predict_proba(self, rows: Floats) -> Floats:
        logs = self.logs(rows)
        return np.asarray(np.exp(logs - logsumexp(logs, axis=1, keepdims=True)))

    def only(self, clusters: Ints) -> "ClusterDensities":
        parts = self.weights[clusters], self.means[clusters], self.variances[clusters]
        return ClusterDensities(*parts, [shares[clusters] for shares in self.shares], self.background)


def fit_densities(rows: Floats, levels: tuple[int, ...], labels: Ints, masses: Floats) -> ClusterDensities:
    width, size = rows.shape[1] - len(levels), int(labels.max()) + 1
    totals = np.bincount(labels, masses, size) + 1e-9

    def mean_of(cells: Floats) -> Floats:
        return np.reshape([np.bincount(labels, masses * column, size) / totals for column in cells.T], (-1, size)).T

    means = mean_of(rows[:, :width])
    variances = mean_of(np.square(rows[:, :width] - means[labels])) + _FLOOR * rows[:, :width].var(axis=0) + 1e-12
    marks = (codes[:, None] == np.arange(count) for codes, count in zip(rows[:, width:].T, levels, strict=True))
    shares = [(mean_of(mark * 1.0) * totals[:, None] + 0.5) / (totals[:, None] + 0.5 * mark.shape[1]) for mark in marks]
    return ClusterDensities(totals / len(rows), means, variances, shares)


def with_background(rows: Floats, levels: tuple[int, ...], labels: Ints) -> ClusterDensities:
    """Each row is shared between its own cluster and the background, if that explains the rows far better."""
    plain = scoring = fit_densities(rows, levels, labels, np.ones(len(rows)))
    log_volume = np.log(np.ptp(rows[:, : plain.means.shape[1]], axis=0) + 1e-12).sum() + np.log(levels).sum()
    density, share = float(np.exp(-np.clip(log_volume, -600, 600))), 0.2
    for _ in range(_ROUNDS):
        masses = 1 - replace(scoring, background=share * density).predict_proba(rows)[:, -1]
        scoring, share = fit_densities(rows, levels, labels, masses), max(float(1 - masses.mean()), 1e-6)
    noisy = replace(scoring, background=share * density)
    gain = logsumexp(noisy.logs(rows), axis=1).mean() - logsumexp(plain.logs(rows), axis=1).mean()
    is_worth_it = gain > _WORTH_A_BACKGROUND + 5 / len(rows) and share < 0.7
    return noisy if is_worth_it and labels.any() and plain.means.shape[1] else plain
