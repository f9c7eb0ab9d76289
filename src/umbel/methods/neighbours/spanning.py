"""The minimum spanning tree, by Borůvka's rounds: every piece takes its shortest edge to another.

An edge is as long as the distance between its rows, or as either's core distance if that is more (the mutual
reachability of Campello, Moulavi and Sander 2013). Lists of neighbours give most edges. A row searches the k-d tree
only if an edge beyond its list could beat the best that its piece has.
"""

from typing import NamedTuple

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.threads import map_in_threads
from umbel.methods.compiling import compiled, inlined
from umbel.methods.neighbours.graph import Neighbours
from umbel.methods.neighbours.kdtree import (
    FIRST_LEAF,
    MOST_DEPTH,
    SECOND_CHILD,
    KDTree,
    by_slot,
    distances_to_box,
    distances_to_leaf,
    push_children,
)
from umbel.methods.simd import BLOCK, lanes_below, lanes_unequal, larger, load_block, lowest_lane, store

_MOST_TASKS, _FEWEST_LEAVES_IN_A_TASK = 16, 128
_SCOUTS, _ROWS_WORTH_A_WORD = 1000, 20_000


class SpanningTree(NamedTuple):
    """The edges, the shortest first."""

    ends: Ints  # edge, end
    lengths: Floats

    def linkage(self, weights: Floats | None = None) -> Floats:
        """The merges along these edges in turn, in SciPy's layout. With weights, a cluster's size is their sum."""
        size = len(self.lengths) + 1
        matrix, sizes = np.empty((size - 1, 4)), np.ones(2 * size - 1)
        matrix[:, 2], sizes[:size] = self.lengths, 1.0 if weights is None else weights
        _merge_along(np.ascontiguousarray(self.ends), np.arange(2 * size - 1), sizes, matrix)
        return matrix


class _Forest(NamedTuple):
    """By slot, with a line for each leaf; then by node."""

    pieces: Floats  # floats, so that vectors can compare them
    cores: Floats
    floors: Floats  # no edge to another piece is shorter, unless it is listed or is the row's best
    best: Floats
    partners: Ints
    node_pieces: Floats  # -1 where there are several
    node_cores: Floats  # the least


def rows_to_list(columns: int) -> int:
    """How many neighbours serve best. The more columns, the dearer is a search that they save."""
    return min(columns + 1, 16)


def spanning_tree(neighbours: Neighbours) -> SpanningTree:
    """Exact if the neighbours are. Otherwise it follows their lists, and a sample of rows links the pieces left."""
    tree, size = neighbours.tree, len(neighbours.rows)
    slot_of = np.empty(size, np.int32)
    slot_of[tree.rows] = np.arange(size)
    listed, distances = slot_of[neighbours.rows[tree.rows]], neighbours.unrooted[tree.rows]
    cores, is_exact = by_slot(tree, neighbours.cores, np.inf), neighbours.recall is None
    floors = np.maximum(by_slot(tree, neighbours.unrooted[:, -1], np.inf), cores) if is_exact else cores + np.inf
    by_node = np.empty((2, len(tree.nodes)))
    forest = _Forest(np.zeros(cores.shape), cores, floors, cores + np.inf, np.zeros(cores.shape, np.intp), *by_node)
    pieces = forest.pieces.ravel()[:size]
    pieces[:] = np.arange(size)
    ends, lengths, count = np.empty((size - 1, 2), np.intp), np.empty(size - 1), size
    while count > 1:
        if size > _ROWS_WORTH_A_WORD:
            progress.stage(f"Linking {count:,} pieces")
        bounds = np.full(count, np.inf)
        _take_listed(tree, forest, listed, distances, bounds)
        if not is_exact and np.isinf(bounds).all():
            _search_from_scouts(tree, forest, bounds)
        elif is_exact:
            # The largest piece would cost most, and the others' edges reach it anyway.
            bounds[np.bincount(pieces.astype(np.intp)).argmax()] = -1.0
            _search(tree, forest, bounds)
        count = _join(pieces, forest.best.ravel(), forest.partners.ravel(), bounds, ends, lengths)
    order = np.argsort(lengths, kind="stable")
    return SpanningTree(tree.rows[ends[order]], neighbours.rooted(lengths[order]))


def _search(tree: KDTree, forest: _Forest, bounds: Floats) -> None:
    """Each task lowers its own copy of the pieces' bounds, so no result depends on another thread's pace."""
    leaves = len(forest.cores)
    cuts = np.linspace(0, leaves, min(_MOST_TASKS, 1 + leaves // _FEWEST_LEAVES_IN_A_TASK) + 1, dtype=int).tolist()

    def work(task: int) -> None:
        scratch = np.empty((2, BLOCK)), np.empty(MOST_DEPTH, np.intp)
        _search_leaves(tree, forest, cuts[task], cuts[task + 1], bounds.copy(), *scratch)

    map_in_threads(work, range(len(cuts) - 1))


def _search_from_scouts(tree: KDTree, forest: _Forest, bounds: Floats) -> None:
    """Some rows of every piece search, and then those that they found search back."""
    size, floors = len(tree.rows), forest.floors.ravel()
    firsts = np.unique(forest.pieces.ravel()[:size], return_index=True)[1]
    scouts: Ints = np.union1d(firsts, np.arange(0, size, 1 + size // _SCOUTS))
    for _ in range(3):
        floors[scouts] = 0.0
        _search(tree, forest, bounds)
        floors[:] = np.inf
        scouts = forest.partners.ravel()[np.isfinite(forest.best.ravel())]


@compiled
def _take_listed(tree: KDTree, forest: _Forest, listed: Ints, distances: Floats, bounds: Floats) -> None:
    """Finds each row's and piece's best known edge, and sums up the nodes."""
    pieces, cores = forest.pieces.ravel(), forest.cores.ravel()
    best, partners = forest.best.ravel(), forest.partners.ravel()
    for slot in range(len(listed)):
        piece = pieces[slot]
        if pieces[partners[slot]] == piece:
            best[slot] = np.inf
        for place in range(listed.shape[1] if listed[slot, 0] >= 0 else 0):
            other = listed[slot, place]
            length = max(distances[slot, place], cores[slot], cores[other]) if pieces[other] != piece else np.inf
            if length < best[slot]:
                best[slot], partners[slot] = length, other
        if best[slot] == np.inf:
            listed[slot, 0] = -1  # The list is used up.
        bounds[int(piece)] = min(bounds[int(piece)], best[slot])
    node_pieces, node_cores = forest.node_pieces, forest.node_cores
    for node in range(len(tree.nodes) - 1, -1, -1):
        first, second = tree.nodes[node, FIRST_LEAF] * BLOCK, tree.nodes[node, SECOND_CHILD]
        if second:
            node_pieces[node] = node_pieces[second] if node_pieces[second] == node_pieces[node + 1] else -1.0
            node_cores[node] = min(node_cores[second], node_cores[node + 1])
            continue
        node_pieces[node], node_cores[node] = pieces[first], np.inf
        for slot in range(first, min(first + BLOCK, len(listed))):
            node_cores[node] = min(node_cores[node], cores[slot])
            if pieces[slot] != pieces[first]:
                node_pieces[node] = -1.0


@compiled
def _search_leaves(
    tree: KDTree, forest: _Forest, first: int, stop: int, bounds: Floats, lines: Floats, stack: Ints
) -> None:
    for query_leaf in range(first, stop):
        pieces, floors = load_block(forest.pieces, query_leaf, 0), load_block(forest.floors, query_leaf, 0)
        stack[0], depth, is_stale = 0, 1, True
        while depth:
            for lane in range(BLOCK if is_stale else 0):
                lines[0, lane] = bounds[int(forest.pieces[query_leaf, lane])]
            depth, is_stale = depth - 1, False
            node = stack[depth]
            least = larger(larger(distances_to_box(tree, query_leaf, tree, node), floors), forest.node_cores[node])
            lanes = lanes_below(least, load_block(lines, 0, 0)) & lanes_unequal(pieces, forest.node_pieces[node])
            if lanes and tree.nodes[node, SECOND_CHILD]:
                depth, lanes = push_children(tree, query_leaf, tree, node, stack, depth), 0
            leaf = tree.nodes[node, FIRST_LEAF]
            while lanes:
                lane, lanes = lowest_lane(lanes), lanes & (lanes - 1)
                piece = int(forest.pieces[query_leaf, lane])
                lengths = larger(
                    distances_to_leaf(tree, query_leaf, lane, tree, leaf), load_block(forest.cores, leaf, 0)
                )
                store(lines, 1, 0, larger(lengths, forest.cores[query_leaf, lane]))
                shorter = lanes_below(lengths, bounds[piece]) & lanes_unequal(load_block(forest.pieces, leaf, 0), piece)
                while shorter:
                    other, shorter = lowest_lane(shorter), shorter & (shorter - 1)
                    if lines[1, other] < bounds[piece]:
                        forest.best[query_leaf, lane] = bounds[piece] = lines[1, other]
                        forest.partners[query_leaf, lane], is_stale = leaf * BLOCK + other, True
        for lane in range(BLOCK):
            bound = bounds[int(forest.pieces[query_leaf, lane])]
            forest.floors[query_leaf, lane] = max(forest.floors[query_leaf, lane], bound)


@inlined
def root_of(parents: Ints, member: int) -> int:
    """In a forest of disjoint sets, whose paths it halves."""
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@compiled
def _join(pieces: Floats, best: Floats, partners: Ints, bounds: Floats, ends: Ints, lengths: Floats) -> int:
    """Adds each piece's edge unless it closes a ring of equal ones, and numbers the pieces anew. Returns how many."""
    count = len(bounds)
    parents, chosen = np.empty(count, np.intp), np.empty(count, np.intp)
    for piece in range(count):
        parents[piece], chosen[piece] = piece, -1
    for slot in range(len(pieces)):
        piece = int(pieces[slot])
        if best[slot] < np.inf and best[slot] <= bounds[piece]:
            bounds[piece], chosen[piece] = best[slot], slot
    edge = len(pieces) - count
    for piece in range(count):
        slot = chosen[piece]
        if slot < 0:
            continue
        own, other = root_of(parents, piece), root_of(parents, int(pieces[partners[slot]]))
        if own != other:
            parents[max(own, other)] = min(own, other)
            ends[edge, 0], ends[edge, 1], lengths[edge] = slot, partners[slot], best[slot]
            edge += 1
    left = 0
    for piece in range(count):  # A parent comes before its children.
        chosen[piece] = left if parents[piece] == piece else chosen[parents[piece]]
        left += parents[piece] == piece
    for slot in range(len(pieces)):
        pieces[slot] = chosen[int(pieces[slot])]
    return left


@compiled
def _merge_along(ends: Ints, parents: Ints, sizes: Floats, matrix: Floats) -> None:
    for edge in range(len(ends)):
        first, second, merged = root_of(parents, ends[edge, 0]), root_of(parents, ends[edge, 1]), len(ends) + 1 + edge
        parents[first] = parents[second] = merged
        matrix[edge, 3] = sizes[merged] = sizes[first] + sizes[second]
        matrix[edge, 0], matrix[edge, 1] = min(first, second), max(first, second)
