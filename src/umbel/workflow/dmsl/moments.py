"""Each cluster's mean and covariance in the columns' own units, which is all that DMSL can say of a mixture."""

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.steps.mixture.model import MixtureModel

ClusterMoments = tuple[Floats, Floats | None]  # for each cluster, the means and the covariance matrix


def of_components(model: MixtureModel, with_covariances: bool) -> ClusterMoments:
    """For a model with no log scale and no axes. A cluster of several components has the moments of their mixture."""
    clusters, mixture = model.clusters, model.clusters.mixture
    shares = mixture.weights * (clusters.owners == np.arange(clusters.size)[:, None])
    shares /= shares.sum(axis=1, keepdims=True)
    centres = clusters.space.in_units(mixture.means)
    means = shares @ centres
    if not with_covariances:
        return means, None
    units, offsets = np.array([scale.spread for scale in clusters.space.scales]), centres - means[clusters.owners]
    within = mixture.full_covariances() * np.outer(units, units) * clusters.widening
    return means, np.tensordot(shares, within + offsets[:, :, None] * offsets[:, None, :], 1)


def of_rows(values: Floats, labels: Ints, weights: Floats, clusters: int, with_covariances: bool) -> ClusterMoments:
    """For a model that is not in the columns' units. Undoing a logarithm instead would let a faint, wide component
    put the mean far beyond every row.

    Labels are from 1. Blanks draw a covariance towards 0, which keeps the matrix positive semi-definite.
    """
    means, covariances = [], []
    for cluster in range(1, clusters + 1):
        rows, counts = values[labels == cluster], weights[labels == cluster, None]
        totals = (~np.isnan(rows) * counts).sum(axis=0)
        means.append(np.nansum(rows * counts, axis=0) / totals)
        if with_covariances:
            deviations = np.nan_to_num(rows - means[-1]) * np.sqrt(counts / totals)
            covariances.append(deviations.T @ deviations)
    return np.array(means), np.array(covariances) if with_covariances else None
