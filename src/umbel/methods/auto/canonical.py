"""Puts rows and columns in an order set by their content, so that neither units nor position can change a result."""

from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.core.threads import for_blocks, map_columns
from umbel.methods.data import Data

_ENOUGH_COLUMNS = 1000
_PILE = 0.02
_STEP = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Canonical:
    """The distinct rows, shuffled by the seed, with how much each one counts."""

    data: Data
    weights: Floats
    rows: Ints  # where each one first was
    shuffled: Ints  # every row, with the repeats, and last those left out
    columns: Ints  # where each column was: measurements first, and categories numbered after them
    repeats: Floats  # how often each may come in a sample

    @property
    def observations(self) -> int:
        return round(float(self.repeats.sum()))

    def sample(self, most: int) -> Ints:
        """Rows that count equally, in shuffled order. Where not all fit, the heavier are the likelier."""
        if (self.repeats == 1).all():
            if (self.weights == self.weights[0]).all():
                return np.arange(min(most, len(self.weights)))
            return np.sort(np.argsort(np.arange(1, len(self.weights) + 1) / self.weights, kind="stable")[:most])
        count, totals = min(most, self.observations), np.cumsum(self.repeats)
        rows = np.searchsorted(totals, (np.arange(count) + 0.500001) * totals[-1] / count)
        return np.asarray(rows[np.argsort(_mixed(np.arange(count, dtype=np.uint64)))])


def canonical(data: Data, weights: Floats | None, seed: int) -> Canonical:
    """Rows of weight 0 and rows with nothing known are left out."""
    useful = ~data.is_blank()
    useful &= True if weights is None else weights > 0
    if not useful.any():
        raise UmbelError(f"No row has {'a' if weights is None else 'both a weight above 0 and a'} value to cluster on.")
    if not useful.all():
        data, weights = data.take(np.flatnonzero(useful)), None if weights is None else weights[useful]
    ranks = map_columns(_ranks, [*data.values.T, *data.codes.T], len(data))
    # A sum does not depend on the order of its terms. Counting each distinct row once makes repeats act as weights.
    plain, keys = np.zeros(len(data), np.uint64), np.full(len(data), seed % 2**64, np.uint64)

    def add_up(block: slice) -> None:
        for column in ranks:
            plain[block] += _mixed(column[block])

    def chain(block: slice) -> None:
        for column in columns:
            keys[block] = _mixed(_mixed(keys[block]) + ranks[column][block])

    for_blocks(add_up, len(data), 2)
    signatures = map_columns(lambda column: int(_distinct(_mixed(plain + column)).sum()), ranks, len(data))
    width = data.values.shape[1]
    columns = np.array(sorted(range(len(ranks)), key=lambda column: (column >= width, signatures[column])))
    for_blocks(chain, len(data), 2)
    order = np.argsort(keys)
    starts = np.flatnonzero(np.append(True, np.diff(keys[order]) != 0))
    firsts, totals = order[starts], np.add.reduceat(np.ones(len(data)) if weights is None else weights[order], starts)
    if (totals != np.round(totals)).any():  # Weights that are not counts have no natural unit.
        totals *= len(data) / totals.sum()
    ordered = data.rearranged(firsts, columns)
    chance_of_a_twin = len(totals) * np.prod(
        [_chance_of_a_tie(column[firsts[:5000]]) for column in ranks[:_ENOUGH_COLUMNS]]
    )
    # Repeats are further evidence only where chance could have made them. Otherwise they are copies, and a heavy
    # row is still one observation. A row that fills much of the table is a pile, which the search has to meet.
    copies = np.diff(starts, append=len(data))
    piled = copies > max(_PILE * len(data), 5 * np.median(copies))
    repeats = totals if chance_of_a_twin > 0.01 else np.where(piled, copies / np.median(copies), 1.0)
    rows = np.flatnonzero(useful)
    shuffled = np.append(rows[np.random.default_rng(0).permutation(order)], np.flatnonzero(~useful))
    return Canonical(ordered, totals, rows[firsts], shuffled, columns, repeats)


def _ranks(column: Floats | Ints) -> np.ndarray:
    order = np.argsort(cells := np.ascontiguousarray(column))
    ordered, ranks = cells[order], np.zeros(len(column), np.uint32)
    ranks[order[1:]] = np.cumsum((ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1]))
    return ranks


def _distinct(keys: np.ndarray) -> np.ndarray:
    keys = np.sort(keys)
    return np.asarray(keys[np.append(True, keys[1:] != keys[:-1])])


def _chance_of_a_tie(ranks: np.ndarray) -> float:
    return float(((np.unique(ranks, return_counts=True)[1] / len(ranks)) ** 2).sum())


def _mixed(keys: np.ndarray) -> np.ndarray:
    """The SplitMix64 hash (Steele, Lea and Flood 2014)."""
    keys = keys + _STEP
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    return np.asarray(keys ^ (keys >> np.uint64(31)))
