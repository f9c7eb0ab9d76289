"""Spectral clustering, Leiden and Genie. Each works on the graph of nearest rows, and can choose k from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.methods.distinct_rows import DistinctRows, distinct_rows
from umbel.methods.flat.types import FlatFit, FlatOptions, best_k
from umbel.methods.graphs import (
    CommunityLevels,
    affinities,
    labels_of_spectrum,
    modularity,
    small_cut,
    spectrum,
    worst_conductance,
)
from umbel.methods.hierarchy.genie import genie_order
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.labels import without_gaps
from umbel.methods.leiden import contracted, leiden
from umbel.methods.neighbours.graph import Neighbours
from umbel.methods.neighbours.spanning import spanning_tree

_NEIGHBOURS, _MOST_FOR_A_SPECTRUM, _MOST_FOR_GENIE = 15, 15, 50
_SMALL_EIGENVALUE = 1e-4


@dataclass(frozen=True)
class _RowGraph:
    """Of the different rows, since copies would be each other's only neighbours."""

    points: Floats
    rows: DistinctRows
    count: int

    @property
    def size(self) -> int:
        return len(self.rows.points)

    @cached_property
    def neighbours(self) -> Neighbours:
        progress.stage("Finding each row's neighbours")
        return self.rows.neighbours(self.count)

    @cached_property
    def links(self) -> sparse.csr_array:
        return affinities(self.neighbours)

    def fit(self, labels: Ints, scores: dict[int, float], **parameters: float) -> FlatFit:
        labels = without_gaps(self.rows.labels_of_rows(labels))
        fit = FlatFit(labels, {"k": int(labels.max()) + 1} | parameters, self.points, labels, scores=scores)
        return replace(fit, recall=self.neighbours.recall, is_dithered=self.rows.originals is not None)


def _row_graph(points: Floats, options: FlatOptions, seed: int, usual: int) -> _RowGraph:
    rows = distinct_rows(points, options.min_samples or min(usual, len(points) // 4 + 1), seed)
    return _RowGraph(points, rows, options.min_samples or min(usual, len(rows.points) // 4 + 1))


def _gaps(costs: Floats, small: float) -> dict[int, float]:
    """`costs` are those of 2, 3... clusters. A k scores by how much dearer one more would be."""
    return dict(enumerate(np.log(np.maximum((costs[1:] + small) / (costs[:-1] + small), 1)).tolist(), 2))


def fit_spectral(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    usual = int(np.clip(len(points) ** 0.5 / 2, 10, 30 if len(points) <= 100_000 else _NEIGHBOURS))
    if (graph := _row_graph(points, options, seed, usual)).size < 2:
        return graph.fit(np.zeros(1, np.intp), {})
    count = options.k or min(_MOST_FOR_A_SPECTRUM + 1, max(graph.size // 3, 3))
    values, vectors = spectrum(graph.links, min(count, graph.size))
    scores = {} if options.k else _gaps(1 - values[1:], _SMALL_EIGENVALUE)
    labels = labels_of_spectrum(vectors[:, : best_k(scores, count)], seed)
    return graph.fit(labels, scores, min_samples=graph.count)


def fit_leiden(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    if (graph := _row_graph(points, options, seed, _NEIGHBOURS)).size < 2:
        return graph.fit(np.zeros(1, np.intp), {})
    links = graph.links
    progress.stage("Finding communities")
    if options.resolution:
        return graph.fit(
            leiden(links, options.resolution, seed), {}, resolution=options.resolution, min_samples=graph.count
        )
    levels = CommunityLevels(links, graph.rows.points, min(options.k or 2, graph.size), seed)
    scores = {} if options.k else levels.scores()
    k = min(best_k(scores, options.k or 2), graph.size)
    return graph.fit(levels.refined(k), scores, resolution=levels.resolution(k), min_samples=graph.count)


def fit_genie(points: Floats, options: FlatOptions, seed: int) -> FlatFit:
    if (graph := _row_graph(points, options, seed, _NEIGHBOURS)).size < 2:
        return graph.fit(np.zeros(1, np.intp), {})
    edges = genie_order(spanning_tree(graph.neighbours), options.gini, graph.rows.weights.astype(np.intp))
    tree, scores = Tree(edges.linkage(), "single", "euclidean"), dict[int, float]()
    if not options.k:
        finest = tree.cut(most := min(_MOST_FOR_GENIE + 1, max(graph.size // 5, 3), graph.size))
        links, firsts = contracted(graph.links, finest), np.unique(finest, return_index=True)[1]
        cuts = tree.cuts_of(firsts, range(2, most + 1))
        costs = np.maximum.accumulate([worst_conductance(links, labels) for labels in cuts])
        gaps = _gaps(costs, small_cut(graph.links))
        scores = {k: gap * max(modularity(links, cuts[k - 2]), 1e-6) ** 0.5 for k, gap in gaps.items()}
    return graph.fit(tree.cut(min(best_k(scores, options.k or 2), graph.size)), scores, gini=options.gini)
