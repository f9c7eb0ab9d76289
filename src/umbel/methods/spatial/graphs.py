"""Neighbour graphs: symmetric SciPy CSR matrices of ones, with no diagonal."""

from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from umbel.core.arrays import Floats, Ints

Graph: TypeAlias = sparse.csr_matrix


def graph_of(first: Ints, second: Ints, size: int) -> Graph:
    """Pairs may repeat, and come in either order."""
    differ = first != second
    ends = first[differ].astype(np.int32), second[differ].astype(np.int32)
    one_way = sparse.csr_matrix((np.ones(len(ends[0]), bool), ends), shape=(size, size))
    return (one_way + one_way.T).astype(np.int8)


def pairs_of(graph: Graph) -> tuple[Ints, Ints]:
    """Each pair of neighbours once, the lower index first."""
    upper = sparse.triu(graph, 1, format="coo")
    return upper.row, upper.col


def pieces_of(graph: Graph) -> tuple[int, Ints]:
    """The number of separate pieces, and the piece of each place."""
    count, labels = connected_components(graph, directed=False)
    return int(count), labels


def counting(lengths: Ints) -> tuple[Ints, Ints]:
    """For runs of the given lengths laid end to end: each item's run, and its position in that run."""
    runs = np.repeat(np.arange(len(lengths)), lengths)
    return runs, np.arange(len(runs)) - (np.cumsum(lengths) - lengths)[runs]


def shortest_joins(first: Ints, second: Ints, lengths: Floats, pieces: int) -> Ints:
    """Which of the candidate links between pieces form a minimum spanning forest. Ties break by index."""
    order = np.argsort(lengths, kind="stable")
    low, high = np.minimum(first, second)[order], np.maximum(first, second)[order]
    ranks = np.unique(low.astype(np.int64) * pieces + high, return_index=True)[1]
    forest = minimum_spanning_tree(sparse.csr_matrix((ranks + 1.0, (low[ranks], high[ranks])), shape=(pieces, pieces)))
    return np.asarray(order[np.sort(forest.data).astype(np.intp) - 1])
