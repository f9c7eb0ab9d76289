"""Better borders for regions, and two checks on the result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from umbel.core import progress
from umbel.core.arrays import Ints
from umbel.methods.hierarchy.floors import Floor, stack_floors
from umbel.methods.hierarchy.inputs import as_adjacency, as_codes, centred_rows
from umbel.methods.hierarchy.moves import connected_parts, move_units
from umbel.methods.labels import cluster_sums

# A larger map stops once a round explains less than this share of the total sum of squares.
_LARGE_MAP = 10_000
_LEAST_GAIN = 1e-4
_MOST_ROUNDS = 200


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


def is_contiguous(graph: Any, labels: Any) -> bool:
    """Whether each label's rows are one connected piece of the graph."""
    names, codes = as_codes(labels, np.size(labels))
    return connected_parts(as_adjacency(graph, len(codes)), codes) == len(names)
