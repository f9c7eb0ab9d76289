"""Multilayer clustering (Gamberger, Mihelcic and Lavrac 2014): merge what gains most in its worst layer.

The order of merging is the published one. The similarity table and the CRV formula are from memory.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

from umbel.core.arrays import Floats, Ints
from umbel.core.threads import thread_count
from umbel.methods.labels import cluster_sums

_COPIES, _TREES, _LEAF, _MOVES = 4, 200, 5, 5


def similarities(values: Floats, seed: int) -> Floats:
    """The share of rules that cover both rows. A rule is a leaf that tells real rows from shuffled ones."""
    random = np.random.default_rng(seed)
    rows = np.vstack([values, *(random.permuted(values, axis=0) for _ in range(_COPIES))])
    forest = RandomForestClassifier(
        _TREES, min_samples_leaf=_LEAF, class_weight="balanced", random_state=seed % 2**32, n_jobs=thread_count()
    ).fit(rows, np.arange(len(rows)) < len(values))
    starts = np.cumsum([0, *(tree.tree_.node_count for tree in forest.estimators_)])
    is_rule = np.concatenate([tree.tree_.value[:, 0].argmax(axis=1) for tree in forest.estimators_])
    leaves = (forest.apply(values) + starts[:-1]).ravel()
    covers = sparse.csr_array((is_rule[leaves] * 1.0, leaves, np.arange(len(values) + 1) * _TREES))
    return np.asarray((covers @ covers.T).toarray() / _TREES)


def layers_of(views: Sequence[Floats], seed: int) -> list[Floats]:
    """Where a view lacks a subject, the other views' similarities stand in."""
    tables = np.full((len(views), len(views[0]), len(views[0])), np.nan)
    for table, values in zip(tables, views, strict=True):
        rows = np.flatnonzero(~np.isnan(values).all(axis=1))
        table[np.ix_(rows, rows)] = similarities(values[rows], seed)
    means = np.nansum(tables, axis=0) / np.maximum(np.isfinite(tables).sum(axis=0), 1)
    return list(np.where(np.isnan(tables), means, tables))


class _Layer:
    def __init__(self, similarity: Floats) -> None:
        self.sums = similarity - np.diag(similarity.diagonal())  # of each row, with each cluster
        self._totals = self.sums.sum(axis=1)

    def explained(self, inside: Floats, rows: Ints, size: Floats | int) -> Floats:
        """A row's CRV is its sum of squares less this."""
        outside = self._totals[rows] - inside
        return np.asarray(inside**2 / np.maximum(size - 1, 1) + outside**2 / np.maximum(len(self._totals) - size, 1))

    def gains(self, cluster: int, labels: Ints, sizes: Floats) -> Floats:
        """Of merging it with each other cluster."""
        every, members = np.arange(len(labels)), np.flatnonzero(labels == cluster)
        own = self.sums[every, labels]
        before = np.bincount(labels, self.explained(own, every, sizes[labels]), len(labels))
        theirs = self.explained(own + self.sums[:, cluster], every, sizes[labels] + len(members))
        ours = self.explained(self.sums[members] + own[members, None], members[:, None], sizes + len(members))
        return np.asarray(np.bincount(labels, theirs, len(labels)) + ours.sum(axis=0) - before - before[cluster])


def merge_layers(tables: Sequence[Floats], k: int) -> Ints:
    """The published method stops when no merge gains in every layer, which leaves each group in many pieces."""
    layers, size = [_Layer(table) for table in tables], len(tables[0])
    labels, sizes = np.arange(size), np.ones(size)

    def gains_of(cluster: int) -> Floats:
        least = np.min([layer.gains(cluster, labels, sizes) for layer in layers], axis=0)
        return np.where((sizes > 0) & (np.arange(size) != cluster), least, -np.inf)

    gains = np.array([gains_of(cluster) for cluster in range(size)])
    for _ in range(size - k):
        kept, other = divmod(int(gains.argmax()), size)
        labels[labels == other], sizes[kept], sizes[other] = kept, sizes[kept] + sizes[other], 0
        for layer in layers:
            layer.sums[:, kept] += layer.sums[:, other]
        gains[kept] = gains[:, kept] = gains_of(kept)
        gains[other] = gains[:, other] = -np.inf
    return np.unique(labels, return_inverse=True)[1]


def reassigned(tables: Sequence[Floats], labels: Ints) -> Ints:
    """A merge cannot be undone, so each row then moves to the cluster that holds its likest rows."""
    likeness, size = np.square(np.sum(tables, axis=0)), int(labels.max()) + 1
    np.fill_diagonal(likeness, 0)
    for _ in range(_MOVES):
        sums = cluster_sums(likeness, labels, size) / np.sqrt(np.bincount(labels))[:, None]
        moved = np.where(sums.any(axis=0), sums.argmax(axis=0), labels)
        if not np.bincount(moved, minlength=size).all():
            break
        labels = moved
    return labels
