"""Cuts whose regions all reach a minimum size, or a minimum total of some column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.methods.compiling import compiled
from umbel.methods.hierarchy.inputs import as_adjacency, centred_rows
from umbel.methods.hierarchy.moves import connected_parts
from umbel.methods.hierarchy.partition import Partition
from umbel.methods.hierarchy.tree import Tree
from umbel.methods.labels import cluster_sums

# Ten amounts of 0.1 meet a floor of 1, although their sum falls just short.
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Floor:
    """In every region, the rows' `amounts` must add up to `least`. For a minimum size, the amounts are ones."""

    name: str
    amounts: Floats
    least: float


def stack_floors(floors: Sequence[Floor], size: int) -> tuple[Floats, Floats]:
    """The amounts (rows by floors) and the least totals of the floors that are above zero."""
    for floor in floors:
        amounts = np.asarray(floor.amounts, dtype=np.float64)
        if amounts.shape != (size,):
            raise UmbelError(f"The floor on {floor.name} has {counted(amounts.size, 'amount')} for {size:,} rows.")
        if (bad := np.flatnonzero(~np.isfinite(amounts) | (amounts < 0))).size:
            raise UmbelError(
                f"A floor on {floor.name} needs an amount of 0 or more in every row, and row {bad[0]} has"
                f" {amounts[bad[0]]:g}.",
                remedy=f"Fill or correct such rows ({bad.size:,} in all).",
            )
        if not np.isfinite(floor.least):
            raise UmbelError(f"The floor on {floor.name} must be a finite number, not {floor.least}.")
    binding = [floor for floor in floors if floor.least > 0]
    stacked = np.array([floor.amounts for floor in binding], dtype=np.float64).reshape(len(binding), size)
    return stacked.T.copy(), np.array([floor.least * (1 - ROUNDING) for floor in binding])


@compiled
def _merges_to_undo(matrix: Floats, amounts: Floats, least: Floats, pieces: int, k: int) -> Bools:
    """The last k - pieces merges whose two sides both meet the floors, and every merge above them."""
    size = len(amounts)
    totals, meets = np.zeros((2 * size - 1, len(least))), np.ones(2 * size - 1, np.bool_)
    for node in range(2 * size - 1):
        for floor in range(len(least)):
            if node < size:
                totals[node, floor] = amounts[node, floor]
            else:
                for side in range(2):
                    totals[node, floor] += totals[int(matrix[node - size, side]), floor]
            meets[node] &= totals[node, floor] >= least[floor]
    undone, count = np.zeros(2 * size - 1, np.bool_), 1
    for merge in range(size - 2, -1, -1):
        if count < pieces or (count < k and meets[int(matrix[merge, 0])] and meets[int(matrix[merge, 1])]):
            undone[size + merge] = True
            count += 1
    for merge in range(size - 1):
        undone[size + merge] |= undone[int(matrix[merge, 0])] or undone[int(matrix[merge, 1])]
    return undone[size:]


def amount_text(value: float) -> str:
    return f"{value:,.0f}" if float(value).is_integer() else f"{value:,.12g}"


def capacities_of(floors: Sequence[Floor], pieces: Ints, k: int) -> Ints:
    """The most regions that each piece of the map could hold, or the reason why k are too many."""
    sizes = capacities = np.bincount(pieces)
    for floor in floors:
        least, amounts = floor.least * (1 - ROUNDING), np.asarray(floor.amounts, dtype=np.float64)
        refusal = f"Cannot form {counted(k, 'region')} with {floor.name} of at least {amount_text(floor.least)} each"
        totals = np.bincount(pieces, amounts)
        if totals.sum() < k * least:
            raise UmbelError(
                f"{refusal}: that takes {amount_text(k * floor.least)}, and the total is {amount_text(totals.sum())}.",
                remedy="Lower the floor or ask for fewer regions.",
            )
        if totals.min() < least:
            poorest = int(totals.argmin())
            raise UmbelError(
                f"{refusal}: a separate piece of the map, of {counted(int(sizes[poorest]), 'row')}, has only "
                f"{amount_text(totals[poorest])}. Link the pieces or lower the floor."
            )
        # What one row has beyond the floor is of no use to any other region.
        usable = np.bincount(pieces, np.minimum(amounts, floor.least))
        capacities = np.minimum(capacities, np.clip(usable / least, 1, sizes).astype(np.int64))
        if capacities.sum() < k:
            holders = "rows" if len(sizes) == 1 else f"rows and the map's {len(sizes):,} separate pieces"
            raise UmbelError(
                f"{refusal}: the total is shared so unevenly among the {holders} that there is enough for at most"
                f" {counted(int(capacities.sum()), 'region')}.",
                remedy="Lower the floor or ask for fewer regions.",
            )
    return capacities


def cut_with_floors(X: Any, graph: Any, tree: Tree, k: int, floors: Sequence[Floor]) -> Ints:
    """Exactly k connected regions that meet every floor: the plain cut if it does, or else as near the tree as found.

    `graph` is the one that the tree was built on, or None. The problem is NP-hard, so very tight floors may be refused
    although some partition meets them; the message tells that case from the impossible ones.
    """
    labels = tree.cut(k)
    amounts, least = stack_floors(floors, tree.size)
    if (cluster_sums(amounts, labels, k) >= least).all():
        return labels
    binding = [floor for floor in floors if floor.least > 0]
    pieces = tree.cut(tree.pieces)
    capacities = capacities_of(binding, pieces, k)
    rows = centred_rows(X)
    if len(rows) != tree.size:
        raise UmbelError(f"X has {counted(len(rows), 'row')}, but the tree was built on {tree.size:,}.")

    branches = tree.without(_merges_to_undo(tree.matrix, amounts, least, tree.pieces, int(k)))
    if graph is None:
        suits_tree = tree.pieces == 1
    else:
        graph = as_adjacency(graph, tree.size)
        has_same_pieces = connected_parts(graph, np.zeros(tree.size, np.int8)) == tree.pieces
        suits_tree = has_same_pieces and connected_parts(graph, branches) == branches.max() + 1
    if not suits_tree:
        raise UmbelError("The tree was not built on this graph.", remedy="Pass the graph that `linkage` was given.")
    partition = Partition(rows, graph, amounts, least, branches)
    partition.absorb_short_regions()
    if not partition.reach(k, pieces, capacities):
        wanted = " and ".join(f"{floor.name} of at least {amount_text(floor.least)}" for floor in binding)
        raise UmbelError(
            f"Found no way to form {counted(k, 'region' if graph is None else 'connected region')} with {wanted}"
            " each, although the total is enough.",
            remedy="Lower the floor or ask for fewer regions.",
        )
    first_rows = np.unique(partition.labels, return_index=True)[1]
    return np.argsort(np.argsort(first_rows))[partition.labels]
