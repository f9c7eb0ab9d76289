"""The hierarchy of densities (Campello, Moulavi and Sander 2013), of which DBSCAN is a level and HDBSCAN a choice."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.compiling import compiled
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.neighbours.spanning import SpanningTree

_LEVELS, _LEAST_PLATEAU, _HIGH_ON_THE_PLATEAU = 120, 0.14, 0.6


@dataclass(frozen=True)
class DensityHierarchy:
    edges: SpanningTree  # by mutual reachability
    cores: Floats
    weights: Floats

    @cached_property
    def _matrix(self) -> Floats:
        return self.edges.linkage(self.weights)

    def cores_at(self, radius: float) -> Ints:
        """The clusters of DBSCAN's cores, with gaps in their numbers. The other rows get -1."""
        pieces = Tree(self._matrix, "single", "euclidean").without(self.edges.lengths > radius)
        return np.where(self.cores <= radius, pieces, -1)

    def steadiest_radius(self, least: int) -> tuple[float, bool]:
        """Within the widest stretch of radii that give one number of clusters, weighted by the rows that those hold.

        Also says whether a stretch is wide enough. If none is, the radius makes one cluster.
        """
        lengths, copies = self.edges.lengths, self.weights.astype(np.intp)
        if not len(positive := lengths[lengths > 0]):
            return 1.0, False
        lowest = np.quantile(np.append(lengths, self.cores.repeat(copies - 1)), 0.05, method="lower")
        radii = np.geomspace(min(lowest, positive[-1] / 2) or positive[0] / 3, positive[-1], _LEVELS)
        counts, clustered = self._census(radii, least)
        stretches = np.split(np.arange(_LEVELS), np.flatnonzero(np.diff(counts)) + 1)
        step = math.log(radii[-1] / radii[0]) / (_LEVELS - 1)
        # A width counts ever less, since clusters that lie far apart are no more real than those clearly apart.
        shares, gains = clustered / self.weights.sum(), np.sqrt(np.maximum(counts - 1, 0))
        merits = [shares[span].max() ** 2 * gains[span[0]] * math.tanh(step * len(span)) for span in stretches]
        if max(merits) < _LEAST_PLATEAU:
            low, high = np.quantile(self.cores.repeat(copies), (0.25, 0.75))
            return float(max(high + 1.5 * (high - low), radii[0])), False
        best = stretches[int(np.argmax(merits))]
        return float(radii[best[int(_HIGH_ON_THE_PLATEAU * (len(best) - 1))]]), True

    def _census(self, radii: Floats, least: int) -> tuple[Floats, Floats]:
        """At each radius, the number of clusters of at least this size, and the rows in them."""
        sizes, sides = np.append(self.weights, self._matrix[:, 3]), self._matrix[:, :2].astype(np.intp)
        levels = np.searchsorted(radii, np.append(self.cores, self.edges.lengths))

        def running(amounts: Floats) -> Floats:
            amounts[len(self.weights) :] -= amounts[sides[:, 0]] + amounts[sides[:, 1]]
            return np.bincount(levels, amounts, len(radii)).cumsum()[: len(radii)]

        return running((sizes >= least) * 1.0), running((sizes >= least) * sizes)

    def most_stable(self, least: int) -> Ints:
        """HDBSCAN's clusters of at least this size, by excess of mass, with gaps in their numbers. Noise is -1."""
        lengths, size = self.edges.lengths, len(self.weights)
        # Copies of a row would be infinitely dense.
        densities = 1 / np.maximum(np.append(self.cores, lengths), lengths[lengths > 0].min(initial=2.0) / 2)
        sizes, sides = np.append(self.weights, self._matrix[:, 3]), self._matrix[:, :2].astype(np.intp)
        labels = np.full(2 * size - 1, -1)
        _select_by_mass(sides, sizes, densities, float(least), sizes * densities, np.zeros(len(sizes)), labels)
        return labels[:size]


@compiled
def _select_by_mass(
    sides: Ints, sizes: Floats, densities: Floats, least: float, masses: Floats, below: Floats, labels: Ints
) -> None:
    """Upwards, a large node sums the densities at which its cluster's rows leave, and the best stability below it."""
    rows = len(sides) + 1
    for merge in range(rows - 1):
        node, first, second = rows + merge, sides[merge, 0], sides[merge, 1]
        if sizes[first] >= least and sizes[second] >= least:
            for side in (first, second):
                stability = masses[side] - sizes[side] * densities[node]
                labels[side] = side if stability >= below[side] else -1
                below[node] += max(stability, below[side])
        elif max(sizes[first], sizes[second]) >= least:
            large = first if sizes[first] >= least else second
            masses[node], below[node] = masses[large] + (sizes[node] - sizes[large]) * densities[node], below[large]
    for merge in range(rows - 2, -1, -1):
        if labels[rows + merge] >= 0:
            labels[sides[merge, 0]] = labels[sides[merge, 1]] = labels[rows + merge]
