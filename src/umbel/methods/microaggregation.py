"""Replaces rows with the means of small groups of them, so that a model can label by nearness and hold no row.

The groups never overlap, and the rows that are in none are either absent or enough for a group themselves. So no
difference between the means, or between them and the table's own mean, is that of fewer rows.
"""

from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.data import row_numbers
from umbel.methods.labels import cluster_means, cluster_sums
from umbel.methods.neighbours.search import k_nearest

_LENDERS_SEARCHED = 64
_SMALLEST_SIDE = 1 / 8  # of a group that is split, which bounds the depth


@dataclass(frozen=True)
class Groups:
    of_row: Ints  # -1 for a row that is in none
    clusters: Ints  # of each group

    def means(self, points: Floats) -> Floats:
        rows = np.flatnonzero(self.of_row >= 0)
        groups = self.of_row[rows]
        return cluster_means(points[rows], groups)


def microaggregate(points: Floats, labels: Ints) -> Groups:
    """Groups of neighbouring rows within each cluster. Noise is -1.

    Copies of a row count once towards a group's size, since their mean would be the row itself.
    """
    cluster_of_row = pool_small_clusters(points, labels, row_numbers(points)[1])
    rows = np.flatnonzero(cluster_of_row >= 0)
    of_row = np.full(len(points), -1)
    if not len(rows):
        return Groups(of_row, np.empty(0, np.intp))
    firsts, copies = row_numbers(np.column_stack([points[rows], cluster_of_row[rows]]))
    of_row[rows] = _bisected(points[rows[firsts]], cluster_of_row[rows[firsts]])[copies]
    clusters = np.empty(of_row.max() + 1, np.intp)
    clusters[of_row[rows]] = cluster_of_row[rows]
    return Groups(of_row, clusters)


def has_small_cluster(points: Floats, labels: Ints) -> bool:
    """Whether a cluster has too few different rows for its mean to be kept, or the noise too few to be left out."""
    if 0 < (labels < 0).sum() < MIN_GROUP_SIZE:
        return True
    # Nearly always a cluster's first rows settle it.
    members = (np.flatnonzero(labels == cluster) for cluster in range(labels.max() + 1))
    return any(
        all(len(row_numbers(points[some])[0]) < MIN_GROUP_SIZE for some in (rows[:100], rows))
        for rows in members
        if len(rows)
    )


def pool_small_clusters(points: Floats, labels: Ints, identities: Ints) -> Ints:
    """The cluster whose summary each row goes into, or -1. Rows of one identity count once.

    A small cluster borrows the nearest rows that others can spare, and gets no summary if there are too few.
    """
    cluster_of_row = labels + 1  # Noise is cluster 0 here, and is filled up last, like any other.
    _, firsts, copies = np.unique(cluster_of_row * len(points) + identities, return_index=True, return_counts=True)
    rows, distinct = np.bincount(cluster_of_row), np.bincount(cluster_of_row[firsts])
    small = [
        cluster for cluster in np.argsort(-rows, kind="stable") if cluster and 0 < distinct[cluster] < MIN_GROUP_SIZE
    ]
    if not small and not 0 < rows[0] < MIN_GROUP_SIZE:
        return labels
    centres = cluster_sums(points, cluster_of_row, len(rows)) / np.maximum(rows, 1)[:, None]
    lenders, is_lent = k_nearest(points[firsts], centres, _LENDERS_SEARCHED)[1], np.zeros(len(firsts), bool)

    def borrow(cluster: int, wanted: int) -> bool:
        if not cluster:  # The noise may have grown by now.
            lenders[0] = k_nearest(points[firsts], points[cluster_of_row == 0].mean(axis=0)[None], _LENDERS_SEARCHED)[1]
        nearest = lenders[cluster]
        nearest = nearest[~is_lent[nearest] & (cluster_of_row[firsts[nearest]] != cluster)]
        spare_rows, spare_distinct = rows - MIN_GROUP_SIZE, distinct - MIN_GROUP_SIZE
        taken, doomed = [], []
        for place in nearest:
            lender, is_last_copy = cluster_of_row[firsts[place]], copies[place] == 1
            if spare_rows[lender] > 0 and (spare_distinct[lender] > 0 or not is_last_copy):
                spare_rows[lender] -= 1
                spare_distinct[lender] -= is_last_copy
                taken.append(place)
            elif rows[lender] < MIN_GROUP_SIZE:
                doomed.append(place)
        # Failing spare rows, a cluster that is itself too small gives up its own.
        taken += doomed if rows[cluster] + len(taken) < MIN_GROUP_SIZE else []
        if rows[cluster] + len(taken) < MIN_GROUP_SIZE:
            return False
        for place in taken[:wanted]:
            for counts, amount in ((rows, 1), (distinct, int(copies[place] == 1))):
                counts[cluster_of_row[firsts[place]]] -= amount
                counts[cluster] += amount
            cluster_of_row[firsts[place]], is_lent[place] = cluster, True
        return True

    for cluster in small:
        if rows[cluster] and not borrow(cluster, MIN_GROUP_SIZE - distinct[cluster]):
            cluster_of_row[cluster_of_row == cluster], rows[0], rows[cluster] = 0, rows[0] + rows[cluster], 0
    if 0 < rows[0] < MIN_GROUP_SIZE and not borrow(0, MIN_GROUP_SIZE - rows[0]) and cluster_of_row.any():
        kept, strays = np.flatnonzero(cluster_of_row), np.flatnonzero(cluster_of_row == 0)
        cluster_of_row[strays] = cluster_of_row[kept[k_nearest(points[kept], points[strays], 1)[1][:, 0]]]
    return np.asarray(cluster_of_row - 1)


def _bisected(points: Floats, labels: Ints) -> Ints:
    """Splits every group across its longest axis, where that leaves the least variance, until none can be split."""
    groups = np.unique(labels, return_inverse=True)[1]
    while len(rows := np.flatnonzero(np.bincount(groups)[groups] >= 2 * MIN_GROUP_SIZE)):
        _, own, sizes = np.unique(groups[rows], return_inverse=True, return_counts=True)
        positions = _along_longest_axis(points[rows], own, sizes)
        order, starts = np.lexsort((positions, own)), sizes.cumsum() - sizes
        rows, own, positions = rows[order], own[order], positions[order]
        left = np.arange(len(rows)) - starts[own] + 1
        right, sums = sizes[own] - left, positions.cumsum()  # Each group's positions sum to 0.
        is_allowed = np.minimum(left, right) >= np.maximum(MIN_GROUP_SIZE, _SMALLEST_SIDE * sizes[own])
        gains = np.where(is_allowed, sums**2 / (left * np.maximum(right, 1)), -1.0)
        is_right = left > left[np.lexsort((-gains, own))[starts]][own]
        groups[rows[is_right]] = groups.max() + 1 + own[is_right]
    return groups


def _along_longest_axis(points: Floats, groups: Ints, sizes: Ints) -> Floats:
    """By the power method, from each group's farthest row. Positions are relative to the group's extent."""
    centred = points - (cluster_sums(points, groups, len(sizes)) / sizes[:, None])[groups]
    lengths = np.linalg.norm(centred, axis=1)
    farthest = np.lexsort((-lengths, groups))[sizes.cumsum() - sizes]
    centred /= np.maximum(lengths[farthest], 1e-300)[groups, None]
    positions = np.einsum("ij,ij->i", centred, centred[farthest][groups])
    for _ in range(2):
        axes = cluster_sums(centred * positions[:, None], groups, len(sizes))
        axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-300)
        positions = np.einsum("ij,ij->i", centred, axes[groups])
    return np.asarray(positions)
