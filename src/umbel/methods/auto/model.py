"""A fitted clustering: the space that it lives in, its mixture, and which components make each cluster."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, fdtri

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.threads import for_blocks, map_in_threads
from umbel.methods.data import Data
from umbel.methods.decomposition import Axes
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.screening.scales import Scale

LEAST_BINDING, LEAST_CLUSTERED = 0.001, 1e-200
_RARE, _TAILS = 0.001, 8.0
_CELLS_IN_A_BATCH = 200_000
# In deviations: far enough out to be unlike anything, and near enough not to swamp the log-likelihood.
FARTHEST, SHORTEST = 1e3, 1e-100


def directions(values: Floats) -> Floats:
    values = np.clip(values, -1e150, 1e150)
    return np.asarray(values / np.maximum(np.sqrt(np.nansum(np.square(values), axis=1, keepdims=True)), SHORTEST))


def cluster_posteriors(posteriors: Floats, owners: Ints) -> Floats:
    """Each row's posterior for each cluster. A last column for the noise is left out."""
    return np.asarray(posteriors[:, : len(owners)] @ (owners[:, None] == np.arange(owners.max() + 1)))


@dataclass(frozen=True)
class Space:
    """Takes measurements from their own units to where the mixture is."""

    scales: tuple[Scale, ...]
    axes: Axes | None = None
    by_angle: bool = False  # each row is first brought to a length of 1

    def scaled(self, values: Floats) -> Floats:
        values = directions(values) if self.by_angle else values
        scaled = np.empty(values.shape)

        def scale_rows(rows: slice) -> None:
            with np.errstate(over="ignore"):
                for place, scale in enumerate(self.scales):
                    scaled[rows, place] = scale.apply(values[rows, place])
            np.clip(scaled[rows], -FARTHEST, FARTHEST, out=scaled[rows])

        for_blocks(scale_rows, *values.shape)
        return scaled

    def place(self, data: Data) -> tuple[Data, Bools]:
        """The rows in this space, and which of them lie far off its axes."""
        values = self.scaled(data.values)
        if self.axes is None:
            return replace(data, values=values), np.zeros(len(data), bool)
        values, misses = self.axes.project(values)
        return replace(data, values=values), misses > self.axes.reach

    def log_stretch(self, values: Floats) -> Floats:
        """What the scales add to each row's log-density, for it to be a density in the columns' own units."""
        stretch = np.zeros(len(values))

        def add_up(rows: slice) -> None:
            for scale, column in zip(self.scales, values[rows].T, strict=True):
                stretch[rows] += np.nan_to_num(scale.log_slope(column), copy=False)

        for_blocks(add_up, *values.shape)
        return stretch

    def in_units(self, points: Floats) -> Floats:
        scaled = points if self.axes is None else points @ self.axes.directions + self.axes.centre
        columns = [scale.undo(column) for scale, column in zip(self.scales, scaled.T, strict=True)]
        return np.reshape(columns, (len(self.scales), len(points))).T


class Labelling(NamedTuple):
    labels: Ints  # from 0; -1 for a row with nothing known
    probabilities: Floats
    unlike: Bools  # the row is unlike any cluster, and has the nearest one's label
    bound: Ints  # to how many clusters
    distances: Floats  # from the nearest component, squared


@dataclass(frozen=True)
class ClusterModel:
    space: Space
    mixture: Mixture
    owners: Ints  # the cluster of each component
    steadiness: tuple[float, ...] = ()  # how far each cluster is the same in a rerun of the method that chose it
    family: str = ""  # of its covariances, where that is known
    follows_likelihood: bool = True  # or else it imitates a partition, which EM would leave

    @property
    def size(self) -> int:
        return int(self.owners.max()) + 1

    def label(self, data: Data) -> Labelling:
        length = max(256, _CELLS_IN_A_BATCH // (self.mixture.size + len(self.space.scales)))
        batches = [data.take(slice(first, first + length)) for first in range(0, len(data), length)]
        return Labelling(*map(np.concatenate, zip(*map_in_threads(self._label, batches), strict=True)))

    def predict_proba(self, data: Data) -> Floats:
        shares = cluster_posteriors(PackedRows(self.space.place(data)[0]).scores(self.mixture).posteriors, self.owners)
        return self._tempered(shares, shares.argmax(axis=1)[:, None])

    def _tempered(self, posteriors: Floats, labels: Ints) -> Floats:
        """As far as a row's cluster is unsteady, the row could be in any."""
        if not self.steadiness:
            return posteriors
        steadiness = np.array(self.steadiness)[labels]
        return np.asarray(steadiness * posteriors + (1 - steadiness) / self.size)

    def bindings(self, data: Data) -> Floats:
        """For each row and cluster, 1 at a component's centre and 0 outside: the chi-square tail of the distance."""
        placed, _ = self.space.place(data)
        known = (~np.isnan(placed.values)).sum(axis=1, keepdims=True)
        scores = PackedRows(placed).scores(self.mixture)
        if not placed.values.shape[1]:  # Categories have no distance.
            tails = scores.posteriors * (placed.codes >= 0).any(axis=1, keepdims=True)
        else:
            tails = chdtrc(np.maximum(known, 1), scores.distances / self.widening) * (known > 0)
        best = np.column_stack([tails[:, self.owners == own].max(axis=1, initial=0) for own in range(self.size)])
        return np.where(best < LEAST_BINDING, 0.0, best)

    @property
    def widening(self) -> float:
        """A component's covariance over its scale matrix."""
        return 1 / (1 - 2 / self.mixture.degrees)

    @property
    def farthest_own(self) -> Floats:
        """For each number of known cells, the squared distance past which a row is unlike a component.

        It goes by heavy tails even when the components are Gaussian, or every large table would have such rows.
        """
        return _limits(self.mixture.means.shape[1], min(self.mixture.degrees, _TAILS), _RARE)

    @property
    def farthest_bound(self) -> Floats:
        return self.widening * _limits(self.mixture.means.shape[1], math.inf, LEAST_BINDING)

    def _label(self, data: Data) -> Labelling:
        placed, unlike = self.space.place(data)
        scores = PackedRows(placed).scores(self.mixture.with_background())
        shares = cluster_posteriors(scores.posteriors, self.owners)
        labels = shares.argmax(axis=1)
        # NumPy sums a few long columns much faster than many short rows.
        known = np.asfortranarray(~np.isnan(placed.values)).sum(axis=1)
        shares, distances = np.asfortranarray(shares), np.asfortranarray(scores.distances[:, : self.mixture.size])
        clustered = shares.sum(axis=1)
        is_far = ~(clustered > LEAST_CLUSTERED)
        labels[is_far] = self.owners[distances[is_far].argmin(axis=1)]
        nearest = distances.min(axis=1)
        unlike |= nearest > self.farthest_own[known]
        unlike |= clustered < 0.5
        probabilities = np.minimum(self._tempered(shares.max(axis=1), labels), np.where(unlike, 0.5, 1.0))
        empty = (known == 0) & (placed.codes < 0).all(axis=1)
        if placed.values.shape[1]:
            near = distances <= self.farthest_bound[known, None]
        else:
            near = scores.posteriors >= LEAST_BINDING
        bound = np.asfortranarray(cluster_posteriors(near * 1.0, self.owners) > 0).sum(axis=1) * ~empty
        return Labelling(
            np.where(empty, -1, labels), np.where(empty, np.nan, probabilities), unlike & ~empty, bound, nearest
        )


def _limits(columns: int, degrees: float, chance: float) -> Floats:
    """For each number of known cells, the squared distance that a component's own rows pass with this chance."""
    known = np.arange(1, columns + 1)
    return np.append(
        np.inf, chdtri(known, chance) if math.isinf(degrees) else known * fdtri(known, degrees, 1 - chance)
    )
