"""The other useful numbers of regions, side by side."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.metrics.agreement import best_overlaps
from umbel.methods.spatial.graphs import Graph
from umbel.results.summary import Level
from umbel.steps.regions.cut import TreeCut, TreeCutter, is_weak

_USUAL, _FINER = range(2, 9), (10, 12, 16, 20)
_RERUNS, _REPLACED_SHARE = 4, 0.2
_MOST_PLACES_RERUN, _MOST_PLACES_BOUNDED = 50_000, 5000
_ROOMY = 0.8  # of the most regions that the floors allow. Nearer to that, a cut takes a long search.


class RegionLevels:
    def __init__(self, cutter: TreeCutter, graph: Graph, grow: Callable[[Floats], Tree], first: TreeCut) -> None:
        """`first` is the cut that was asked for, and `grow` builds the tree on other values."""
        self._cutter, self._graph, self._grow, asked = cutter, graph, grow, cutter.options.cut
        self._is_plain = asked.is_plain
        self._recommended = first.k if first.way in ("elbow", "silhouette", "max") else cutter.useful_k
        # Within bounds each level is a search of its own.
        is_open = asked.k is None or not asked.is_searched
        self._has_others = self._is_plain or (is_open and cutter.tree.size <= _MOST_PLACES_BOUNDED)

    def around(self, shown: int) -> list[Level]:
        others = [level for level in self._others if level.k != shown]
        return sorted([*others, self._level(shown)] if shown > 1 else others, key=lambda level: level.k)

    def stability(self, k: int) -> list[float]:
        """Each region's overlap with itself in the reruns. Only the plain cuts have those."""
        labels = self._cutter.labels(k)
        overlaps = [best_overlaps(labels, tree.cut(k), k) for tree in self._reruns if 1 < k <= _FINER[-1] * 10]
        return list(np.mean(overlaps, axis=0).tolist()) if overlaps else []

    @cached_property
    def _others(self) -> list[Level]:
        cutter, levels = self._cutter, list[Level]()
        finer = [k for k in _FINER if self._is_plain and k <= cutter.tree.size // 4]
        usual = [
            k for k in (*_USUAL, *finer) if k in cutter.counts and (self._is_plain or k <= _ROOMY * cutter.counts.stop)
        ]
        for k in sorted({*usual, self._recommended} - {1}) if self._has_others else ():
            with suppress(UmbelError):  # The bounds cannot be met with so many.
                levels.append(self._level(k))
        return levels

    def _level(self, k: int) -> Level:
        labels, stability = self._cutter.labels(k), self.stability(k)
        weak, mean = (
            is_weak(labels, self._cutter.silhouette_of(labels)),
            float(np.mean(stability)) if stability else None,
        )
        return Level(k, np.bincount(labels).tolist(), mean, weak, k == self._recommended)

    @cached_property
    def _reruns(self) -> list[Tree]:
        """A place cannot be left out without cutting the map, so a fifth of them take a neighbour's values."""
        values, graph, random = self._cutter.values, self._graph, np.random.default_rng(0)
        if not self._is_plain or len(values) > _MOST_PLACES_RERUN or not graph.nnz:
            return []
        progress.stage("Running again with some places changed")
        degrees, trees = np.diff(graph.indptr), []
        for _ in range(_RERUNS):
            chosen, sources = (
                np.flatnonzero((random.random(len(values)) < _REPLACED_SHARE) & (degrees > 0)),
                np.arange(len(values)),
            )
            sources[chosen] = graph.indices[graph.indptr[chosen] + random.integers(degrees[chosen])]
            trees.append(self._grow(values[sources]))
        return trees
