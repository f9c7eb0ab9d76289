"""Joins components into clusters wherever no valley of density lies between them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import combinations
from typing import TypeAlias

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.auto.borders import Border, Side, border_between
from umbel.methods.data import Data
from umbel.methods.mixture.em import MixtureFit
from umbel.methods.mixture.rows import PackedRows

Group: TypeAlias = tuple[int, ...]

WIDE_GAP = 4.0
_ENOUGH_EVIDENCE = 1.5
_FEW_COMPONENTS = 3
# Two equal Gaussians make two peaks from a gap of 2.
_TWO_PEAKS, _NO_RIDGE, _LEAST_ROWS = 2.3, -0.3, 20
_MOST_CONFUSION = 0.25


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


def groupings(data: Data, fit: MixtureFit, stands_out: bool) -> Iterator[Grouping]:
    """From a group for each component down to one group. Unreal borders go first, the most confused before the rest.

    A fit that `stands_out` from its neighbours is trusted to have found clusters even where they cross or touch.
    """
    mixture, floors = fit.mixture, fit.constraints.floors
    posteriors = PackedRows(data).scores(mixture.with_background()).posteriors
    side = cache(partial(Side.of, mixture, posteriors))

    def judged(one: Group, other: Group) -> Border:
        border = border_between(data, floors, side(one), side(other))
        return replace(border, real=_is_real(border, len(one) + len(other), mixture.size, stands_out))

    groups: list[Group] = [(component,) for component in range(mixture.size)]
    borders = {pair: judged(*pair) for pair in combinations(groups, 2)}
    while True:
        yield Grouping(groups, np.array([mixture.weights[list(group)].sum() for group in groups]), borders)
        if not borders:
            return
        weakest = min(borders, key=lambda pair: _firmness(borders[pair]))
        joined, groups = weakest[0] + weakest[1], [group for group in groups if group not in weakest]
        borders = {pair: border for pair, border in borders.items() if not set(pair) & set(weakest)}
        borders |= {(group, joined): judged(group, joined) for group in groups}
        groups = [*groups, joined]


def _firmness(border: Border) -> tuple[bool, float, float]:
    return border.real, 0.0 if border.real else -round(border.confusion, 6), round(border.gap, 6)


def _is_real(border: Border, parts: int, components: int, stands_out: bool) -> bool:
    # Many components offer many places for a chance valley. A wide gap is evidence in itself, where rows are few.
    needed = _ENOUGH_EVIDENCE + 0.5 * math.log2(parts / 2) - (border.gap >= WIDE_GAP)
    needed -= border.gap >= 2 * WIDE_GAP and border.rows > 2.5
    if border.evidence >= needed:
        return True
    if parts > 2:
        return False
    two_peaks = border.gap > _TWO_PEAKS and border.evidence > _NO_RIDGE and border.rows >= _LEAST_ROWS
    return (two_peaks and components <= _FEW_COMPONENTS) or (stands_out and border.confusion < _MOST_CONFUSION)


def cluster_posteriors(posteriors: Floats, owners: Ints) -> Floats:
    """Each row's posterior for each group. A last column for the noise is left out."""
    return np.asarray(posteriors[:, : len(owners)] @ (owners[:, None] == np.arange(owners.max() + 1)))
