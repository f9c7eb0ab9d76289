"""Berka's KEX: values are coded by the class that they point to, and those with one code go together."""

import numpy as np
from scipy import special

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.discretisation.ordering import SortedColumn

UNDECIDED = -1
_RUNS_BY_CHANCE, _MOST_CUTS, _STEP = 0.5, 60, 1.2


def value_codes(counts: Floats, alpha: float, by_lift: bool) -> Ints:
    """A value's class if it has only one; else its commonest, if its classes differ from all rows' at this level.

    A rare class is seldom the commonest, so `by_lift` takes the one that the value has most of against all rows.
    """
    shares = counts.sum(axis=0) / counts.sum()
    differs = _chi_square(counts, shares) > special.chdtri(max(np.count_nonzero(shares) - 1, 1), alpha)
    commonest = (counts / np.maximum(shares, 1e-300) if by_lift else counts).argmax(axis=1)
    return np.where(differs | (np.count_nonzero(counts, axis=1) == 1), commonest, UNDECIDED)


def _chi_square(counts: Floats, shares: Floats) -> Floats:
    expected = counts.sum(axis=-1, keepdims=True) * shares[shares > 0]
    return np.asarray(((counts[..., shares > 0] - expected) ** 2 / expected).sum(axis=-1))


def kex_borders(
    column: SortedColumn, alpha: float, min_rows: float | None, by_lift: bool
) -> tuple[Floats, Floats, Floats]:
    """For each border: the crisp cut, and the last and the first value that belong wholly to one side."""
    counts, distinct = column.counts(), column.distinct
    runs = _Runs(counts, value_codes(counts, alpha, by_lift))
    splits, ends, beginnings = runs.borders(_likeliest(runs) if min_rows is None else runs.sizes >= min_rows)
    return distinct[splits - 1], distinct[ends - 1], distinct[beginnings]


class _Runs:
    """The decided stretches of values with one code."""

    def __init__(self, counts: Floats, codes: Ints) -> None:
        edges = np.append(np.flatnonzero(np.diff(codes, prepend=UNDECIDED - 1)), len(codes))
        is_decided = codes[edges[:-1]] != UNDECIDED
        self.starts, self.stops = edges[:-1][is_decided], edges[1:][is_decided]
        self.codes, self.sizes = codes[self.starts], np.add.reduceat(counts.sum(axis=1), edges[:-1])[is_decided]
        self.totals, self.values = counts.sum(axis=0), len(counts)
        self._running = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])

    def borders(self, is_kept: Bools) -> tuple[Ints, Ints, Ints]:
        """What lies between two intervals of one class joins both, and what lies outside them all joins the nearest."""
        changes, running = np.flatnonzero(np.diff(self.codes[is_kept])), self._running
        ends, beginnings = self.stops[is_kept][changes], self.starts[is_kept][changes + 1]
        splits, shares = [0], self.totals / self.totals.sum()
        for end, beginning, limit in zip(ends, beginnings, [*ends[1:], self.values], strict=False):
            joined = np.array([running[beginning] - running[splits[-1]], running[limit] - running[end]])
            below, above = _chi_square(joined, shares)
            splits.append(beginning if below >= above * (1 - 1e-12) else end)
        return np.array(splits[1:], int), ends, beginnings

    def evidence(self, splits: Ints) -> float:
        """The log marginal likelihood of the classes in these bins, with a prior of a row for each class."""
        is_present = self.totals > 0
        bins = np.diff(self._running[[0, *splits, self.values]][:, is_present], axis=0)
        prior = self.totals[is_present] / self.totals[is_present].mean()
        cells = special.gammaln(bins + prior) - special.gammaln(prior)
        return float(cells.sum() - (special.gammaln(bins.sum(axis=1) + len(prior)) - special.gammaln(len(prior))).sum())


def _likeliest(runs: _Runs) -> Bools:
    """The runs to keep: by the least length whose bins have the most evidence, less a unit for each cut.

    The cuts lie where they suit the classes, so some set of bins must pay in full for naming its cuts' places.
    """
    beyond_chance, most_cuts = _lengths_beyond_chance(runs.totals)[runs.codes], _MOST_CUTS + 2 * len(runs.totals)
    lengths = np.unique(np.round(_STEP ** np.arange(np.log(beyond_chance.max(initial=1)) / np.log(_STEP) + 2)))
    none, undivided = np.zeros(len(runs.sizes), bool), runs.evidence(np.zeros(0, int))
    best, best_score, pays = none, 0.0, False
    for length in lengths[::-1]:
        is_kept = runs.sizes >= np.minimum(length, beyond_chance)
        if (cuts := np.count_nonzero(np.diff(runs.codes[is_kept]))) > most_cuts and length < lengths[-1]:
            break
        gain = runs.evidence(runs.borders(is_kept)[0]) - undivided
        pays |= gain > cuts * np.log(runs.values)
        if gain - cuts > best_score + 1e-9:
            best, best_score = is_kept, gain - cuts
    return best if pays else none


def _lengths_beyond_chance(totals: Floats) -> Floats:
    """For each class, the length of a run that rows in random order would have less than half a time."""
    shares = np.clip(totals / totals.sum(), 1e-300, 1 - 1e-12)
    lengths = np.log(_RUNS_BY_CHANCE / np.maximum(totals.sum() * (1 - shares), 1)) / np.log(shares)
    return np.asarray(np.minimum(np.ceil(lengths - 1e-9), totals * (1 - 1e-9)))


def value_groups(counts: Floats, alpha: float, by_lift: bool) -> Ints:
    """A group for each value, from 0, in the order of the classes. The undecided come last."""
    codes = value_codes(counts, alpha, by_lift)
    return np.unique(np.where(codes == UNDECIDED, counts.shape[1], codes), return_inverse=True)[1]
