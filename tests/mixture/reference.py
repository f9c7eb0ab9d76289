"""The E-step written the slow and obvious way, and random problems to try it on."""

import math

import numpy as np
from scipy import special, stats

from umbel.methods.mixture.model import Mixture, Statistics


def random_problem(rows, columns, k, *, diagonal=False, blanks=0.0, levels=(), degrees=math.inf, spread=1.0):
    """A mixture, and rows drawn from it with a share of their cells made blank."""
    random = np.random.default_rng([rows, columns, k])
    shapes = np.eye(columns) + random.normal(0, 0.4 / max(columns, 1) ** 0.5, (k, columns, columns))
    covariances = random.uniform(0.5, 2, (k, columns)) if diagonal else shapes @ shapes.transpose(0, 2, 1)
    shares = np.hstack([np.empty((k, 0)), *(random.dirichlet(np.full(count, 2), k) for count in levels)])
    means = random.normal(5, spread, (k, columns))
    mixture = Mixture(random.dirichlet(np.full(k, 5)), means, covariances, shares, degrees)
    data = mixture.draw(rows, levels, random)[0].take(random.permutation(rows))
    data.values[random.random(data.values.shape) < blanks] = np.nan
    data.codes[random.random(data.codes.shape) < blanks] = -1
    return data, mixture


def _one_component(data, mean, covariance, degrees):
    """For each row: the log-density and distance of its known part, its completed deviation, what stays unknown."""
    rows, columns = data.values.shape
    log_densities, distances = np.zeros(rows), np.zeros(rows)
    deviations, unknowns = data.values - mean, np.zeros((rows, columns, columns))
    blanks = np.isnan(data.values)
    for blank in np.unique(blanks, axis=0):
        chosen, known = np.flatnonzero((blanks == blank).all(axis=1)), ~blank
        seen, block = deviations[chosen][:, known], covariance[np.ix_(known, known)]
        slopes = covariance[np.ix_(blank, known)] @ np.linalg.inv(block)
        deviations[np.ix_(chosen, blank)] = seen @ slopes.T
        unknown = covariance[np.ix_(blank, blank)] - slopes @ covariance[np.ix_(known, blank)]
        unknowns[np.ix_(chosen, blank, blank)] = unknown
        if known.any():
            distances[chosen] = (seen @ np.linalg.inv(block) * seen).sum(axis=1)
            log_densities[chosen] = stats.multivariate_t(shape=block, df=degrees).logpdf(seen)
    return log_densities, distances, deviations, unknowns


def expectations(data, mixture, weights=None):
    """The statistics, and each row's log-likelihood, posteriors and distances."""
    weights = np.ones(len(data)) if weights is None else weights
    components = zip(mixture.means, mixture.full_covariances(), strict=True)
    parts = [_one_component(data, mean, covariance, mixture.degrees) for mean, covariance in components]
    log_densities, distances, deviations, unknowns = map(np.array, zip(*parts, strict=True))
    joint = np.log(mixture.weights)[:, None] + log_densities + np.log(mixture.shares) @ data.indicators().T
    log_likelihoods = special.logsumexp(joint, axis=0)
    posteriors = np.exp(joint - log_likelihoods)
    shares = pulls = posteriors * weights
    if math.isfinite(mixture.degrees):
        pulls = shares * (mixture.degrees + (~np.isnan(data.values)).sum(axis=1)) / (mixture.degrees + distances)
    scatters = np.einsum("kr,kra,krb->kab", pulls, deviations, deviations) + np.einsum("kr,krab->kab", shares, unknowns)
    statistics = Statistics(
        log_likelihood=weights @ log_likelihoods,
        doubt=-weights @ np.log(posteriors.max(axis=0)),
        counts=shares.sum(axis=1),
        pulls=pulls.sum(axis=1),
        sums=np.einsum("kr,kra->ka", pulls, deviations),
        scatters=np.einsum("kaa->ka", scatters) if mixture.diagonal else scatters,
        tallies=shares @ data.indicators(),
    )
    return statistics, (log_likelihoods, posteriors.T, distances.T)


def blobs(rows, columns, k, spread=4.0):
    """Rows from k Gaussians, each with its own covariance."""
    return random_problem(rows, columns, k, spread=spread)[0].values
