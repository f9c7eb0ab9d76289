"""Chooses a hierarchy's level, and turns it into numbered clusters."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from umbel.columns.distance_matrix import DistanceEncoder
from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.methods.hierarchy.floors import Floor, cut_with_floors
from umbel.methods.hierarchy.linkage import linkage
from umbel.methods.hierarchy.refine import elbow, explained_share, is_contiguous
from umbel.methods.hierarchy.silhouette import silhouette, silhouette_curve
from umbel.methods.hierarchy.territory_rules import Territories
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.spatial.graphs import Graph
from umbel.results.build import largest_first
from umbel.results.summary import OtherK
from umbel.steps.regions.options import HierarchyOptions

# More clusters than this are not chosen unasked: nobody could read them.
_MOST_UNASKED = 50
_WEAK, _REASONABLE = 0.25, 0.5  # Kaufman and Rousseeuw's (1990) marks for a silhouette
_NEARLY_ALL = 0.95
_LEVELS_TRIED, _LEVELS_FOR_THE_ELBOW = 4, 30
_ROWS_FOR_COMPARISON = 5000


@dataclass(frozen=True)
class TreeCut:
    labels: Ints  # from 0, largest first
    way: str
    curve: Floats
    silhouette: float | None
    explained: float
    explained_by_cut: float
    other_k: list[OtherK]

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


class TreeCutter:
    """Cuts one tree at any level, within the bounds that were asked for."""

    def __init__(
        self,
        values: Floats,
        points: Floats,
        graph: Graph | None,
        tree: Tree,
        floors: Sequence[Floor],
        territories: Territories | None,
        options: HierarchyOptions,
    ) -> None:
        """`points` are the `values` with no codes among them, for sums of squares. A map has `territories`."""
        self.values, self.points, self.graph, self.tree, self.options = values, points, graph, tree, options
        self._floors, self._territories = floors, territories
        self._cuts: dict[int, Ints] = {}
        progress.stage("Scoring every level")
        self.curve = silhouette_curve(values, tree, seed=options.seed)

    @cached_property
    def counts(self) -> range:
        """The numbers of clusters that the totals allow."""
        return self._territories.counts if self._territories else range(1, self.tree.size + 1)

    def as_asked(self) -> TreeCut:
        asked, tree = self.options.cut, self.tree
        if isinstance(asked.k, int):
            return self.at(asked.k)
        if asked.k and self._territories:
            return self._described(self._kept(self._territories.most()), "max")
        if asked.height is not None:
            return self.at(tree.k_at_height(asked.height), "height")
        if asked.criterion == "gap":
            return self.at(tree.k_at_largest_gap(), "gap")
        if asked.criterion == "auto" and self.useful_k != self._ranked[0]:
            return self._described(self._near(self.useful_k), "elbow")
        return self._described(self._by_silhouette(), "silhouette")

    def at(self, k: int, way: str = "k") -> TreeCut:
        if k > self.tree.size:
            raise UmbelError(f"Cannot form {k:,} clusters from {counted(self.tree.size, 'row')}.")
        if self.graph is None and k > (distinct := 1 + int(np.count_nonzero(self.tree.matrix[:, 2]))):
            raise UmbelError(f"Cannot form {k:,} clusters from {counted(distinct, 'distinct row')}.")
        return self._described(self.labels(k), way)

    def labels(self, k: int) -> Ints:
        """From 0, the largest cluster first."""
        if k not in self._cuts:
            if self._territories and self.options.cut.is_searched:
                return self._kept(self._territories.of_count(k))
            if not self._floors:
                return self._kept(self.tree.cut(k))
            progress.stage("Meeting the floors")
            return self._kept(cut_with_floors(self.points, self.graph, self.tree, k, self._floors))
        return self._cuts[k]

    def silhouette_of(self, labels: Ints) -> float | None:
        k = int(labels.max()) + 1
        is_plain = not 1 < k < self.tree.size or np.array_equal(_renumbered(self.tree.cut(k)), labels)
        score = self.curve[k] if is_plain else silhouette(self.values, labels, self.tree, seed=self.options.seed)
        return None if np.isnan(score) else float(score)

    @cached_property
    def useful_k(self) -> int:
        """The best silhouette if it shows real groups. On most maps it only parts one half from the other."""
        best, tree = self._ranked[0], self.tree
        if self.curve[best] > _REASONABLE and not is_lopsided(tree.cut(best)):
            return best
        top = min(tree.pieces + _LEVELS_FOR_THE_ELBOW, max(tree.size // 3, tree.pieces + 1), tree.size)
        fewest = self.counts.start + (self.counts.start > tree.pieces)  # The very fewest leave no room to choose.
        return max(min(max(elbow(self.points, tree, top), fewest), self.counts.stop - 1), self.counts.start)

    @cached_property
    def _ranked(self) -> list[int]:
        """The levels that may be chosen unasked, the best silhouette first."""
        tree, counts = self.tree, self.counts
        # A lone row scores 0, so where every score is negative the best level would be nearly all lone rows.
        room = min(counts.stop - 1, max(tree.size // 2, tree.pieces + 2))
        levels = np.arange(max(2, tree.pieces, counts.start), min(tree.pieces + _MOST_UNASKED, tree.size, room + 1))
        levels = levels[~np.isnan(self.curve[levels])]
        ranked = levels[np.argsort(-self.curve[levels].round(12), kind="stable")].tolist()
        return list(ranked) or [max(tree.pieces, counts.start)]

    def _by_silhouette(self) -> Ints:
        """Floors change a cut, so several levels are scored again once they meet them."""
        if not self._floors or self.options.cut.is_searched:
            return self._near(self._ranked[0])
        cuts = []
        for k in self._ranked[:_LEVELS_TRIED]:
            with suppress(UmbelError):
                cuts.append(self.labels(k))
        return max(cuts, key=lambda own: self.silhouette_of(own) or 0) if cuts else self._near(self._ranked[0])

    def _near(self, k: int) -> Ints:
        """Bounds that are too tight for k may leave room for more regions, or for fewer."""
        step = max(k // 10, 1) * (1 if self.options.cut.ceilings else -1)
        others = [*range(k + step, k + _LEVELS_TRIED * step, step), max(2, self.counts.start)]
        refusals = []
        for own in dict.fromkeys([k, *(other for other in others if other in self.counts and other > 1)]):
            try:
                return self.labels(own)
            except UmbelError as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _kept(self, labels: Ints) -> Ints:
        if self.graph is not None and not is_contiguous(self.graph, labels):
            raise RuntimeError("A region came out in more than one piece. This is a fault in Umbel.")
        labels = _renumbered(labels)
        return self._cuts.setdefault(int(labels.max()) + 1, labels)

    def _described(self, labels: Ints, way: str) -> TreeCut:
        k = int(labels.max()) + 1
        shares = (explained_share(self.points, own) for own in (labels, _renumbered(self.tree.cut(k))))
        others = _other_peaks(self.curve, self._ranked, k)
        return TreeCut(labels, way, self.curve, self.silhouette_of(labels), next(shares), next(shares), others)


def is_lopsided(labels: Ints) -> bool:
    """A few outliers split off score a high silhouette, and say nothing about the rest."""
    return bool(labels.any() and np.bincount(labels).max() > _NEARLY_ALL * len(labels))


def is_weak(labels: Ints, score: float | None) -> bool:
    return score is not None and (score < _WEAK or is_lopsided(labels))


def _renumbered(labels: Ints) -> Ints:
    """From 0 and without gaps, the largest cluster first."""
    distinct, clusters = np.unique(labels, return_inverse=True)
    return largest_first(clusters, len(distinct))[clusters]


def _other_peaks(curve: Floats, ranked: list[int], chosen: int) -> list[OtherK]:
    """The curve's other peaks."""
    scores = np.append(np.nan_to_num(curve, nan=-1.0), -1.0)
    peaks = [k for k in ranked if k != chosen and scores[k] > max(scores[k - 1], scores[k + 1], 0.0)][:3]
    if (best := int(scores.argmax())) > max(ranked) and best != chosen and scores[best] > 0:
        peaks.append(best)
    return [OtherK(k, f"silhouette {curve[k]:.3f}") for k in sorted(peaks)]


@dataclass(frozen=True)
class ScoredTree:
    tree: Tree
    curve: Floats
    labels: Ints  # of its leaves, from 0
    positions: Ints  # which of the clustered rows its leaves are

    def at(self, k: int) -> "ScoredTree":
        return replace(self, labels=_renumbered(self.tree.cut(min(k, self.tree.size))))


def grow_unconstrained(
    values: Floats, attributes: DistanceEncoder, order: Ints, options: HierarchyOptions
) -> ScoredTree:
    """The same hierarchy with no map, for comparison. It is quadratic, so a large table gives a sample."""
    progress.stage("Clustering without the map, for comparison")
    sample = np.sort(order[:_ROWS_FOR_COMPARISON])
    metric, weights = options.distance.metric, attributes.matrix_weights
    tree = linkage(values[sample], options.linkage, metric, categorical=attributes.categorical, weights=weights)
    return ScoredTree(tree, silhouette_curve(values[sample], tree), np.zeros(len(sample), np.intp), sample)
