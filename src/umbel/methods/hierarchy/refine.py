"""Better borders for regions, and measures of the result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from umbel.core import progress
from umbel.core.arrays import Ints
from umbel.methods.hierarchy.floors import Floor, stack_floors
from umbel.methods.hierarchy.inputs import as_adjacency, as_codes, centred_rows
from umbel.methods.hierarchy.moves import connected_parts, move_units
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.labels import cluster_sums

# A larger map stops once a round explains less than this share of the total sum of squares.
_LARGE_MAP = 10_000
_LEAST_GAIN = 1e-4
_MOST_ROUNDS = 200
_NEARLY, _MOST_FOR_EVENNESS = 0.97, 12


def refine(X: Any, graph: Any, labels: Any, floors: Sequence[Floor] = ()) -> Ints:
    """Move border units to the neighbouring region that most lowers the within-region sum of squares.

    No move empties a region, breaks it in two or takes it below a floor. The regions keep their labels.
    """
    rows = centred_rows(X)
    size = len(rows)
    graph = as_adjacency(graph, size)
    names, codes = as_codes(labels, size)
    amounts, least = stack_floors(floors, size)
    order = np.arange(size)
    if size > _LARGE_MAP:  # Neighbours that are close in memory spare most cache misses.
        order = reverse_cuthill_mckee(graph, symmetric_mode=True)
        rows, graph, codes, amounts = rows[order], graph[order][:, order], codes[order], amounts[order]
    rows /= np.sqrt(np.square(rows).mean()) or 1.0
    enough = _LEAST_GAIN * rows.size if size > _LARGE_MAP else 0.0
    for round_number in range(1, _MOST_ROUNDS + 1):
        progress.stage(f"Refining borders: round {round_number}")
        if move_units(rows, graph, codes, amounts, least, balancing=False) <= enough:
            break
    refined: Ints = np.empty(size, names.dtype)
    refined[order] = names[codes]
    return refined


def explained_share(X: Any, labels: Any) -> float:
    """The sum of squares between the clusters, as a share of the total. It is 0 if all rows are the same."""
    rows = centred_rows(X)
    names, codes = as_codes(labels, len(rows))
    if (rows == rows[0]).all():
        return 0.0
    between = (np.square(cluster_sums(rows, codes, len(names))).sum(axis=1) / np.bincount(codes)).sum()
    return min(float(between / np.square(rows).sum()), 1.0)


def elbow(X: Any, tree: Tree, top: int) -> int:
    """The first level whose sum of squares between clusters lies nearly furthest above the straight line to `top`.

    It goes on from that level while one cluster has over two thirds of the rows, if a low level mends that.
    """
    finest, ks = tree.cut(top), np.arange(tree.pieces, top + 1)
    firsts, sizes, sums = (
        np.unique(finest, return_index=True)[1],
        np.bincount(finest),
        cluster_sums(centred_rows(X), finest),
    )
    between, largest = np.empty(len(ks)), np.empty(len(ks))
    for place, k in enumerate(ks.tolist()):
        masses = np.bincount(parents := tree.cut(k)[firsts], sizes)
        between[place], largest[place] = (
            (np.square(cluster_sums(sums, parents)).sum(axis=1) / masses).sum(),
            masses.max(),
        )
    lead = np.where(ks > 1, between - np.linspace(between[0], between[-1], len(ks)), -np.inf)
    first = int((lead >= min(_NEARLY * lead.max(), lead.max())).argmax())
    is_even = (ks >= ks[first]) & (ks <= _MOST_FOR_EVENNESS) & (largest <= 2 / 3 * tree.size)
    return int(ks[is_even.argmax() if is_even.any() else first])


def is_contiguous(graph: Any, labels: Any) -> bool:
    """Whether each label's rows are one connected piece of the graph."""
    names, codes = as_codes(labels, np.size(labels))
    return connected_parts(as_adjacency(graph, len(codes)), codes) == len(names)
