"""Joins components into clusters wherever no valley of density lies between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TypeAlias

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.mixture.borders import Border, border_between
from umbel.methods.mixture.em import Fit
from umbel.methods.mixture.model import Data
from umbel.methods.mixture.rows import Rows

Group: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Grouping:
    """One way to join the components."""

    groups: list[Group]
    shares: Floats
    borders: dict[tuple[Group, Group], Border]

    @property
    def size(self) -> int:
        return len(self.groups)

    @property
    def real(self) -> bool:
        return all(border.real for border in self.borders.values())

    @property
    def least_evidence(self) -> float:
        return min((border.evidence for border in self.borders.values()), default=0.0)

    @property
    def least_gap(self) -> float:
        return min((border.gap for border in self.borders.values()), default=0.0)

    @cached_property
    def owners(self) -> Ints:
        """The group of each component."""
        owners = np.empty(sum(map(len, self.groups)), np.intp)
        for place, group in enumerate(self.groups):
            owners[list(group)] = place
        return owners


def groupings(data: Data, fit: Fit) -> Iterator[Grouping]:
    """From a group for each component down to one group. Borders that are not real go first, the most confused first."""
    mixture = fit.mixture
    posteriors = Rows(data).scores(mixture.with_background()).posteriors
    groups: list[Group] = [(component,) for component in range(mixture.size)]
    borders: dict[tuple[Group, Group], Border] = {}
    while True:
        borders = {
            pair: borders.get(pair) or border_between(data, mixture, posteriors, fit.constraints.floors, *pair)
            for pair in combinations(groups, 2)
        }
        yield Grouping(groups, np.array([mixture.weights[list(group)].sum() for group in groups]), borders)
        if not borders:
            return
        pair = min(borders, key=lambda pair: _firmness(borders[pair]))
        groups = [*(group for group in groups if group not in pair), pair[0] + pair[1]]


def _firmness(border: Border) -> tuple[bool, float, float]:
    return border.real, 0.0 if border.real else -round(border.confusion, 6), round(border.gap, 6)


def cluster_posteriors(posteriors: Floats, owners: Ints) -> Floats:
    """Each row's posterior for each group. A last column for the noise is left out."""
    return np.asarray(posteriors[:, : len(owners)] @ (owners[:, None] == np.arange(owners.max() + 1)))
