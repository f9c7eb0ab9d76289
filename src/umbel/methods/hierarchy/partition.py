"""Regions that can be joined, split along a spanning tree and rebalanced, in search of ones that meet their floors."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree

from umbel.core import progress
from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.compiling import compiled
from umbel.methods.hierarchy.moves import move_units
from umbel.methods.labels import cluster_means, cluster_sums

# How much chance is mixed into the spanning trees tried for one split; the first follows the data alone.
_NOISES = (0.0, 0.5, 2.0, 100.0)
# The search ends after this much work: a unit for each row handled, and a fixed charge for each spanning tree.
_WORK_BUDGET, _WORK_A_ROW, _WORK_A_TREE = 4_000_000, 40, 1_000
_LONGEST_PULL = 4
_CELLS_AT_ONCE = 1 << 22


class _Split(NamedTuple):
    shortfall: float
    gain: float
    leaving: Ints


@compiled
def _sum_subtrees(order: Ints, parents: Ints, values: Floats) -> None:
    for unit in order[:0:-1]:
        for column in range(values.shape[1]):
            values[parents[unit], column] += values[unit, column]


@compiled
def _subtree(order: Ints, parents: Ints, top: int) -> Bools:
    inside = np.zeros(len(order), np.bool_)
    for unit in order[1:]:
        inside[unit] = unit == top or inside[parents[unit]]
    return inside


def _edge_lengths(rows: Floats, ends: Ints, other_ends: Ints) -> Floats:
    lengths = np.empty(len(ends))
    step = max(1, _CELLS_AT_ONCE // rows.shape[1])
    for first in range(0, len(ends), step):
        part = slice(first, first + step)
        lengths[part] = np.linalg.norm(rows[ends[part]] - rows[other_ends[part]], axis=1)
    return lengths / (lengths.max(initial=0.0) or 1.0)


class Partition:
    """Connected regions of a map, numbered from 0. With no graph, every row is every other's neighbour."""

    def __init__(self, rows: Floats, graph: sparse.csr_array | None, amounts: Floats, least: Floats, labels: Ints):
        self.rows, self.graph, self.amounts, self.least = rows, graph, amounts, least
        self.labels: Ints = labels.astype(np.int32)
        self._random = np.random.default_rng(0)
        self._work_left = min(_WORK_BUDGET, 30 * _WORK_A_TREE * len(rows)) + _WORK_A_ROW * len(rows)

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    def totals(self) -> Floats:
        return cluster_sums(self.amounts, self.labels, self.count)

    def shortfall(self, totals: Floats) -> Floats:
        """The squared shares by which totals miss their floors, summed over the floors."""
        missed: Floats = np.square(np.maximum(self.least - totals, 0.0) / self.least).sum(axis=-1)
        return missed

    def absorb_short_regions(self) -> None:
        """Attach each region that misses a floor to one that does not, through the most similar neighbours."""
        count, short = self.count, self.shortfall(self.totals()) > 0
        centres = cluster_means(self.rows, self.labels)
        hosts = np.flatnonzero(~short)
        if self.graph is None:
            nearest, new = np.full(count, np.inf), np.zeros(count, np.int32)
            for place, host in enumerate(hosts):
                gaps = np.square(centres - centres[host]).sum(axis=1)
                new[gaps < nearest], nearest = place, np.minimum(gaps, nearest)
            new[hosts] = np.arange(len(hosts))
        else:
            edges = sparse.triu(self.graph, format="coo")
            ends = (self.labels[edges.row], self.labels[edges.col])
            borders = sparse.csr_array((edges.data, ends), (count, count)).tocoo()
            # The hosts hang from one extra node by the shortest edges, so no path of the tree joins two otherwise.
            lengths = np.concatenate([2.0 + _edge_lengths(centres, borders.row, borders.col), np.ones(len(hosts))])
            ends = (np.concatenate([borders.row, hosts]), np.concatenate([borders.col, np.full(len(hosts), count)]))
            spanning = minimum_spanning_tree(sparse.csr_matrix((lengths, ends), (count + 1, count + 1)))
            new = connected_components(spanning[:count, :count], directed=False)[1]
        self.labels = new[self.labels].astype(np.int32)

    def reach(self, k: int, pieces: Ints, capacities: Ints) -> bool:
        """Split and rebalance until k regions meet the floors. A piece of the map holds at most its capacity."""
        while True:
            self._split_up_to(k, pieces, capacities)
            if self._rebalance():
                return True
            if self._work_left <= 0:
                return False
            self._dissolve_poorest()

    def _split_up_to(self, k: int, pieces: Ints, capacities: Ints) -> None:
        splits: dict[int, _Split] = {}
        while (count := self.count) < k:
            progress.stage(f"Splitting regions: {count:,} of {k:,}")
            piece_of = np.empty(count, np.intp)
            piece_of[self.labels] = pieces
            has_room = (np.bincount(piece_of) < capacities)[piece_of] & (np.bincount(self.labels) > 1)
            candidates = np.flatnonzero(has_room).tolist()
            for region in candidates:
                if region not in splits:
                    splits[region] = self._best_split(np.flatnonzero(self.labels == region), _NOISES)
            chosen = min(candidates, key=lambda region: (splits[region].shortfall, -splits[region].gain))
            self.labels[splits.pop(chosen).leaving] = count

    def _rebalance(self) -> bool:
        """Move border units and redraw the border between two regions, until the floors are met or progress stops."""
        least_missed, tries_left = np.inf, 0
        while self._work_left > 0:
            missed = self.shortfall(self.totals())
            if missed.any() and self.graph is not None:
                move_units(self.rows, self.graph, self.labels, self.amounts, self.least, balancing=True)
                missed = self.shortfall(self.totals())
            if not missed.any():
                return True
            progress.stage(f"Balancing regions: {np.count_nonzero(missed):,} below a floor")
            if missed.sum() < 0.99 * least_missed:
                least_missed, tries_left = missed.sum(), 60 + 3 * len(missed)
            if (tries_left := tries_left - 1) < 0:
                break
            self._work_left -= len(self.labels) // 8
            self._pull_towards(int(self._random.choice(np.flatnonzero(missed))))
        return not self.shortfall(self.totals()).any()

    def _pull_towards(self, short: int) -> None:
        """Walk a few regions away, then redraw each border on the way back so that what can be spared follows."""
        path, gates = [short], [int(np.argmax(self.labels == short))]
        for _ in range(1 if self.graph is None else self._random.integers(1, _LONGEST_PULL + 1)):
            beyond = self._units_beside(path[-1])
            beyond = beyond[~np.isin(self.labels[beyond], path)]
            if len(beyond):
                gates.append(int(self._random.choice(beyond)))
                path.append(int(self.labels[gates[-1]]))
        for near, far, gate in reversed(list(zip(path, path[1:], gates, strict=False))):
            members = np.flatnonzero((self.labels == near) | (self.labels == far))
            # The first member stays, which keeps the nearer region in touch with the one before it.
            members = np.roll(members, -int(np.searchsorted(members, gate)))
            before = cluster_sums(self.amounts[members], (self.labels[members] == far).astype(np.int32), 2)
            split = self._best_split(members, (self._random.choice(_NOISES[1:]),), lean=near != short)
            if split.shortfall <= self.shortfall(before).sum() * (1 + 1e-9):
                self.labels[members] = near
                self.labels[split.leaving] = far

    def _dissolve_poorest(self) -> None:
        region, last = int(self.shortfall(self.totals()).argmax()), self.count - 1
        self.labels[self.labels == region] = self.labels[self._random.choice(self._units_beside(region))]
        self.labels[self.labels == last] = region

    def _units_beside(self, region: int) -> Ints:
        """A region that is short has some, because each piece of the map meets the floors."""
        inside = self.labels == region
        touched: Ints = np.arange(len(inside)) if self.graph is None else self.graph[inside].indices
        return np.extract(~inside[touched], touched)

    def _best_split(self, members: Ints, noises: tuple[float, ...], lean: bool = False) -> _Split:
        """The cut of a spanning tree that misses the floors least, and then lowers the sum of squares most.

        With `lean`, the part that leaves is instead as poor as it may be.
        """
        rows = self.rows[members] - self.rows[members].mean(axis=0)
        size, floors = len(members), len(self.least)
        splits = []
        for noise in noises:
            self._work_left -= size + _WORK_A_TREE
            order, parents = self._path(rows, noise) if self.graph is None else self._tree(members, rows, noise)
            below = np.column_stack([self.amounts[members], np.ones(size), rows])
            _sum_subtrees(order, parents, below)
            whole, below = below[order[0], :floors], below[order[1:]]
            missed = self.shortfall(below[:, :floors]) + self.shortfall(whole - below[:, :floors])
            sizes = below[:, floors]
            gains = np.square(below[:, floors + 1 :]).sum(axis=1) * size / (sizes * (size - sizes))
            # A shortfall that cannot be ended here goes to either side, so that it can wander to a richer region.
            preference = self._random.random(size - 1) if missed.min() > 0 else gains
            if lean:
                preference = -(below[:, :floors] / self.least).sum(axis=1)
            cut = int(np.where(missed <= missed.min() * (1 + 1e-9), preference, -np.inf).argmax())
            splits.append(_Split(missed[cut], gains[cut], members[_subtree(order, parents, order[cut + 1])]))
            if missed[cut] == 0 or (whole < 2 * self.least).any():
                break
        return min(splits, key=lambda split: (split.shortfall, -split.gain))

    def _tree(self, members: Ints, rows: Floats, noise: float) -> tuple[Ints, Ints]:
        """A spanning tree of short edges: its units from the root outwards, and their parents."""
        assert self.graph is not None
        edges = sparse.triu(self.graph[members][:, members], format="coo")
        lengths = 1.0 + _edge_lengths(rows, edges.row, edges.col) + noise / 4 * self._random.random(edges.nnz)
        spanning = minimum_spanning_tree(sparse.csr_matrix((lengths, (edges.row, edges.col)), edges.shape))
        order, parents = breadth_first_order(spanning, 0, directed=False)
        return order, parents

    def _path(self, rows: Floats, noise: float) -> tuple[Ints, Ints]:
        """With no graph, the spanning tree is a path along the direction in which the rows spread most."""
        scores = rows[:, np.square(rows).sum(axis=0).argmax()]
        for _ in range(5):
            scores = (rows * (rows * scores[:, None]).sum(axis=0)).sum(axis=1)
            scores /= np.abs(scores).max() or 1.0
        order = np.argsort(scores + noise * self._random.random(len(rows)), kind="stable").astype(np.int32)
        parents = np.empty_like(order)
        parents[order] = np.roll(order, 1)
        return order, parents
