"""Bins of equal width and of equal frequency."""

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.discretisation.ordering import SortedColumn


def equal_widths(column: SortedColumn, bins: int) -> Floats:
    """A value that lies on a cut on paper goes below it, whichever way its digits were rounded."""
    values = column.values
    low, high = values[0], values[-1]
    cuts = low + (high / bins - low / bins) * np.arange(1, bins)
    slack = 1e-10 * (high / bins - low / bins) + 2 * np.spacing(max(-low, high))
    nearest = values[np.searchsorted(values, cuts + slack, "right") - 1]
    cuts = np.where(np.abs(nearest - cuts) <= slack, nearest, cuts)
    return np.unique(cuts[cuts < high])


def frequency_splits(column: SortedColumn, bins: int) -> Ints:
    """A value with more than a bin's share has a bin to itself, and the runs between such values share the rest."""
    masses = np.add.reduceat(column.row_weights, column.starts)
    if len(masses) <= bins:
        return column.starts[1:]
    heaviest = np.argsort(-masses, kind="stable")[: bins - 1]
    left_over = masses.sum() - np.append(0, masses[heaviest].cumsum()[:-1])
    is_heavy = masses[heaviest] * (bins - np.arange(len(heaviest))) >= left_over * (1 - 1e-12)
    heavy = heaviest[np.logical_and.accumulate(is_heavy)]
    edges = np.unique(np.concatenate([[0, len(masses)], heavy, heavy + 1]))
    # Too many pieces: the lightest joins its lighter neighbour.
    while len(edges) - 1 > bins:
        pieces = np.add.reduceat(masses, edges[:-1])
        beside, lightest = np.pad(pieces, 1, constant_values=np.inf), int(pieces.argmin())
        edges = np.delete(edges, lightest + (beside[lightest + 2] < beside[lightest]))
    pieces, room = np.add.reduceat(masses, edges[:-1]), np.diff(edges)
    shares = np.ones(len(pieces), int)
    for _ in range(bins - len(pieces)):
        shares[np.where(shares < room, pieces / shares, 0).argmax()] += 1
    inner = [
        start + _even(masses[start:stop], count) for start, stop, count in zip(edges, edges[1:], shares, strict=False)
    ]
    return np.asarray(column.starts[np.unique(np.concatenate([edges[1:-1], *inner]))])


def _even(masses: Floats, bins: int) -> Ints:
    """The borders between values that lie nearest to each share; the upper of two."""
    running = masses.cumsum()
    borders, wanted = running[:-1], running[-1] * np.arange(1, bins) / bins
    halfway = (borders[1:] + borders[:-1]) / 2
    return np.asarray(np.searchsorted(halfway, wanted * (1 + 1e-12), "right") + 1)
