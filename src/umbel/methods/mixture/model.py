"""A mixture's parameters, and the sufficient statistics that any engine can compute from them."""

import math
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.data import Data


@dataclass(frozen=True)
class Mixture:
    """Gaussian or t components over the measurements, times a multinomial for each category column."""

    weights: Floats
    means: Floats
    covariances: Floats  # component, column, column; for a diagonal family component, column
    shares: Floats  # component, level: the category columns side by side
    degrees: float = math.inf  # finite for Student's t, whose `covariances` are scale matrices
    axes: Floats | None = field(default=None, repr=False)  # the orientation that EVE and VVE components share
    # With a noise component, this is it. It stands last in the statistics, and EM changes only its weight.
    background: "Mixture | None" = None
    # Names the family and floors under which an M-step made these covariances; None if they came from elsewhere.
    made_under: tuple[str, bytes] | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def diagonal(self) -> bool:
        return self.covariances.ndim == 2

    def full_covariances(self) -> Floats:
        return self.covariances[:, :, None] * np.eye(self.means.shape[1]) if self.diagonal else self.covariances

    def variances(self) -> Floats:
        return self.covariances if self.diagonal else np.diagonal(self.covariances, axis1=1, axis2=2)

    def with_background(self) -> "Mixture":
        """What an engine evaluates: the components and then the noise, as one plain mixture."""
        if (noise := self.background) is None:
            return self
        return Mixture(
            np.append(self.weights * (1.0 - noise.weights[0]), noise.weights),
            np.concatenate([self.means, noise.means]),
            np.concatenate([self.covariances, noise.covariances if self.diagonal else noise.full_covariances()]),
            np.concatenate([self.shares, noise.shares]),
            self.degrees,
        )

    def select(self, components: Ints) -> "Mixture":
        """The given components, in that order and with any repeats, reweighted to sum to one."""
        weights = self.weights[components]
        parts = self.means[components], self.covariances[components], self.shares[components]
        return Mixture(weights / weights.sum(), *parts, self.degrees, self.axes, self.background, self.made_under)

    def draw(self, count: int, levels: tuple[int, ...], random: np.random.Generator) -> tuple[Data, Ints]:
        """Random rows, in order of their components, and those components."""
        labels = np.repeat(np.arange(self.size), random.multinomial(count, self.weights))
        noise = random.standard_normal((count, self.means.shape[1]))
        if math.isfinite(self.degrees):
            noise /= np.sqrt(random.chisquare(self.degrees, (count, 1)) / self.degrees)
        for label, covariance in enumerate(self.covariances):
            if self.diagonal:
                noise[labels == label] *= np.sqrt(covariance)
            else:
                noise[labels == label] @= np.linalg.cholesky(covariance).T
        codes = np.empty((count, len(levels)), np.int32)
        for column, shares in enumerate(np.split(self.shares, np.cumsum(levels, dtype=int), axis=1)[:-1]):
            codes[:, column] = (random.random((count, 1)) > shares.cumsum(axis=1)[labels, :-1]).sum(axis=1)
        return Data(self.means[labels] + noise, codes, levels), labels


@dataclass(frozen=True)
class Statistics:
    """Weighted sums over all rows, for each component. Deviations are taken from the mixture's present means.

    A blank counts as its conditional expectation, and its conditional covariance is part of the scatter.
    """

    log_likelihood: float
    doubt: float  # minus the log of each row's best posterior, summed: what ICL charges for overlap
    counts: Floats  # of posteriors
    pulls: Floats  # of posteriors times the t distribution's row weights; the counts again for Gaussians
    sums: Floats  # of pull times deviation
    scatters: Floats  # of pull times the deviations' outer product, or only its diagonal
    tallies: Floats  # of posteriors, for each level

    def first(self, size: int) -> "Statistics":
        parts = self.counts, self.pulls, self.sums, self.scatters, self.tallies
        return Statistics(self.log_likelihood, self.doubt, *(part[:size] for part in parts))


class StatisticsSource(Protocol):
    """Anything that can pass over the rows: the kernel, a stream of batches, a database."""

    def statistics(self, mixture: Mixture) -> Statistics: ...
