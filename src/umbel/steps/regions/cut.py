"""Chooses a hierarchy's level, and turns it into numbered clusters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from umbel.columns.distance_matrix import DistanceEncoder
from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.methods.hierarchy.floors import Floor, cut_with_floors
from umbel.methods.hierarchy.linkage import linkage
from umbel.methods.hierarchy.refine import explained_share, is_contiguous, refine
from umbel.methods.hierarchy.silhouette import silhouette, silhouette_curve
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.spatial.graphs import Graph
from umbel.results.build import largest_first
from umbel.results.summary import OtherK
from umbel.steps.regions.options import HierarchyOptions

# More clusters than this are not chosen unasked: nobody could read them.
_MOST_UNASKED = 50
_LEVELS_TRIED_WITH_FLOORS = 4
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


def cut_tree(
    values: Floats, points: Floats, graph: Graph | None, tree: Tree, floors: Sequence[Floor], options: HierarchyOptions
) -> TreeCut:
    """`points` are the `values` with no codes among them, for sums of squares."""
    if graph is None and (options.cut.k or 0) > (distinct := 1 + int(np.count_nonzero(tree.matrix[:, 2]))):
        raise UmbelError(f"Cannot form {options.cut.k:,} clusters from {counted(distinct, 'distinct row')}.")
    progress.stage("Scoring every level")
    curve = silhouette_curve(values, tree, seed=options.seed)
    ranked = _ranked_levels(curve, tree, floors)
    way, levels = _candidate_levels(tree, ranked, options)
    if floors:
        progress.stage("Meeting the floors")
        labels = _best_with_floors(values, points, graph, tree, floors, levels, options.seed)
    else:
        labels = tree.cut(levels[0])
    if options.cut.refine:
        progress.stage("Refining the borders")
        labels = refine(points, graph, labels, floors)
    if graph is not None and not is_contiguous(graph, labels):
        raise RuntimeError("A region came out in more than one piece. This is a fault in Umbel.")
    k = len(np.unique(labels))
    plain = tree.cut(k)
    changed = 1 < k < tree.size and not np.array_equal(plain, labels)
    score = silhouette(values, labels, tree, seed=options.seed) if changed else curve[k]
    shares = explained_share(points, labels), explained_share(points, plain)
    others = _other_peaks(curve, ranked, k)
    return TreeCut(_renumbered(labels), way, curve, None if np.isnan(score) else float(score), *shares, others)


def _renumbered(labels: Ints) -> Ints:
    """From 0 and without gaps, the largest cluster first."""
    distinct, clusters = np.unique(labels, return_inverse=True)
    return largest_first(clusters, len(distinct))[clusters]


def _ranked_levels(curve: Floats, tree: Tree, floors: Sequence[Floor]) -> list[int]:
    """The levels that may be chosen unasked, the best silhouette first."""
    room = min((int(floor.amounts.sum() // floor.least) for floor in floors), default=tree.size)
    # A lone row scores 0, so where every score is negative the best level would be nearly all lone rows.
    room = min(room, max(tree.size // 2, tree.pieces + 2))
    levels = np.arange(max(2, tree.pieces), min(tree.pieces + _MOST_UNASKED, tree.size, room + 1))
    levels = levels[~np.isnan(curve[levels])]
    return list(levels[np.argsort(-curve[levels].round(12), kind="stable")].tolist())


def _candidate_levels(tree: Tree, ranked: list[int], options: HierarchyOptions) -> tuple[str, list[int]]:
    if options.cut.k is not None:
        if options.cut.k > tree.size:
            raise UmbelError(f"Cannot form {options.cut.k:,} clusters from {counted(tree.size, 'row')}.")
        return "k", [options.cut.k]
    if options.cut.height is not None:
        return "height", [tree.k_at_height(options.cut.height)]
    if options.cut.criterion == "gap":
        return "gap", [tree.k_at_largest_gap()]
    return "silhouette", ranked[:_LEVELS_TRIED_WITH_FLOORS] or [tree.pieces]


def _best_with_floors(
    values: Floats,
    points: Floats,
    graph: Graph | None,
    tree: Tree,
    floors: Sequence[Floor],
    levels: list[int],
    seed: int,
) -> Ints:
    """Floors change a cut, so each level is scored again once it meets them."""
    cuts, refusals = [], []
    for k in levels:
        try:
            cuts.append(cut_with_floors(points, graph, tree, k, floors))
        except UmbelError as refusal:
            refusals.append(refusal)
    if not cuts and len(levels) > 1 and min(levels) > max(2, tree.pieces):
        return cut_with_floors(points, graph, tree, max(2, tree.pieces), floors)
    if not cuts:
        raise refusals[0]
    return max(cuts, key=lambda labels: silhouette(values, labels, tree, seed=seed)) if len(cuts) > 1 else cuts[0]


def _other_peaks(curve: Floats, ranked: list[int], chosen: int) -> list[OtherK]:
    """The curve's other peaks."""
    scores = np.append(np.nan_to_num(curve, nan=-1.0), -1.0)
    peaks = [k for k in ranked if k != chosen and scores[k] > max(scores[k - 1], scores[k + 1], 0.0)][:3]
    if ranked and (best := int(scores.argmax())) > max(ranked) and best != chosen and scores[best] > 0:
        peaks.append(best)
    return [OtherK(k, f"silhouette {curve[k]:.3f}") for k in sorted(peaks)]


@dataclass(frozen=True)
class ScoredTree:
    tree: Tree
    curve: Floats
    labels: Ints  # of its leaves, from 0
    positions: Ints  # which of the clustered rows its leaves are


def grow_unconstrained(
    values: Floats, attributes: DistanceEncoder, order: Ints, k: int, options: HierarchyOptions
) -> ScoredTree:
    """The same hierarchy with no map, for comparison. It is quadratic, so a large table gives a sample."""
    progress.stage("Clustering without the map, for comparison")
    sample = np.sort(order[:_ROWS_FOR_COMPARISON])
    metric, weights = options.distance.metric, attributes.matrix_weights
    tree = linkage(values[sample], options.linkage, metric, categorical=attributes.categorical, weights=weights)
    labels = _renumbered(tree.cut(min(k, len(sample))))
    return ScoredTree(tree, silhouette_curve(values[sample], tree), labels, sample)
