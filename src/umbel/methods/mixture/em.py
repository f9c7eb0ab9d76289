"""EM: one loop and one M-step, for every source of statistics and every covariance family."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from umbel.core.arrays import Bools, Floats
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.model import Mixture, Statistics, StatisticsSource
from umbel.methods.mixture.ordinal import ordinal_shares
from umbel.methods.mixture.rows import inverse_factors

_EMPTY = 1e-12
_MOST_RECOVERIES = 3
_MOST_NOISE = 0.5
# Keeps Cholesky's method clear of rounding error when columns are collinear.
_JITTER = 1e-12


@dataclass(frozen=True)
class Constraints:
    """What the M-step must respect."""

    family: Family
    floors: Floats  # of each column's variance; see `_covariances`
    levels: tuple[int, ...] = ()
    degrees: float = math.inf
    ridge: float = 0.0  # added to every variance
    prior_rows: float = 0.0  # imagined rows that draw each covariance towards the pooled one
    prior_tally: float = 1e-6  # imagined rows for each category column, spread as in the whole table
    row_weight: float = 1.0  # the count that stands for one row
    least_rows: float = 0.0  # a component with fewer has collapsed, whatever its family needs
    background: Mixture | None = None  # the noise component, with the weight that it starts from
    ordered: tuple[bool, ...] = ()  # which categories follow the ordinal model; by default none

    def parameters(self, size: int) -> int:
        """How many free numbers a mixture of `size` components holds."""
        columns = len(self.floors)
        free_shares = sum(self.levels) - len(self.levels)
        free_shares = size * free_shares - (size - 1) * sum(
            max(own - 2, 0) for own in compress(self.levels, self.ordered)
        )
        return size - (self.background is None) + size * columns + free_shares + self.family.parameters(size, columns)

    @property
    def stamp(self) -> tuple[str, bytes]:
        return self.family.code, self.floors.tobytes()

    @property
    def least_count(self) -> float:
        return (max(self.family.rows_needed(len(self.floors)), self.least_rows) - 0.5) * self.row_weight


@dataclass(frozen=True)
class Stopping:
    """Stop when the mean log-likelihood gains less than `tolerance`, or less than that percentage of itself."""

    iterations: int = 100
    tolerance: float = 1e-3
    percent: bool = False

    def reached(self, before: float, after: float) -> bool:
        return abs(after - before) < self.tolerance * (abs(after) / 100 if self.percent else 1.0)


@dataclass(frozen=True)
class MixtureFit:
    """The scores are those of the last E-step, so `mixture` is one M-step better than they say."""

    mixture: Mixture
    constraints: Constraints
    total_weight: float
    history: tuple[float, ...]  # the mean log-likelihood at each iteration
    doubt: float
    converged: bool
    is_scored: bool = False  # by a further E-step, so that the scores are the mixture's own

    def scored(self, source: StatisticsSource) -> "MixtureFit":
        last = run_em(source, self.mixture, self.constraints, Stopping(iterations=0))
        return replace(self, history=(*self.history, *last.history), doubt=last.doubt, is_scored=True)

    @property
    def iterations(self) -> int:
        return len(self.history) - self.is_scored

    @property
    def log_likelihood(self) -> float:
        return self.history[-1] * self.total_weight

    @property
    def bic(self) -> float:
        """As in scikit-learn, smaller is better."""
        return self.constraints.parameters(self.mixture.size) * math.log(self.total_weight) - 2 * self.log_likelihood

    @property
    def icl(self) -> float:
        return self.bic + 2 * self.doubt

    @property
    def collapsed(self) -> bool:
        return bool(self.mixture.weights.min() * self.total_weight < self.constraints.least_count)


def run_em(
    source: StatisticsSource,
    mixture: Mixture,
    constraints: Constraints,
    stopping: Stopping,
    watch: Callable[[int, float], None] | None = None,
    recoveries: int = _MOST_RECOVERIES,
) -> MixtureFit:
    """Iterate from `mixture`. A component that collapses is restarted, at most `recoveries` times in all."""
    history: list[float] = []
    before, converged = -math.inf, False
    while not converged and len(history) < max(stopping.iterations, 1):
        statistics = source.statistics(mixture.with_background())
        total = float(statistics.counts.sum())
        history.append(statistics.log_likelihood / total)
        if watch:
            watch(len(history), history[-1])
        if not stopping.iterations:
            break
        mixture = maximise(statistics, mixture.means, constraints, mixture)
        converged, before = stopping.reached(before, history[-1]), history[-1]
        least = max(constraints.least_count, _EMPTY * total)
        counts = statistics.counts[: mixture.size]
        if recoveries and counts.min() < least and counts.max() >= 2 * least:
            mixture = _restarted(mixture, counts < least)
            recoveries, before, converged = recoveries - 1, -math.inf, False
    return MixtureFit(mixture, constraints, total, tuple(history), statistics.doubt, converged)


def maximise(statistics: Statistics, centres: Floats, constraints: Constraints, previous: Mixture | None) -> Mixture:
    """The M-step, from statistics that are centred on `centres`."""
    total = statistics.counts.sum()
    tiny = _EMPTY * total
    background = constraints.background
    if background is not None and len(statistics.counts) > len(centres):
        # Half a row keeps the noise alive for outliers that only new rows will bring.
        weight = np.minimum((statistics.counts[-1:] + 0.5 * constraints.row_weight) / total, _MOST_NOISE)
        background, statistics = replace(background, weights=weight), statistics.first(len(centres))
    counts = np.maximum(statistics.counts, tiny)
    shifts = statistics.sums / np.maximum(statistics.pulls, tiny)[:, None]
    diagonal = constraints.family.diagonal
    scatters = statistics.scatters - (statistics.sums * shifts if diagonal else _outer(statistics.sums, shifts))
    prior = constraints.prior_rows
    if prior:
        scatters += scatters.sum(axis=0) * (prior / counts.sum())
    spreads = scatters / (counts + prior).reshape(-1, *[1] * (scatters.ndim - 1))
    if diagonal:
        spreads += constraints.ridge
    else:
        variances = np.einsum("kii->ki", spreads)
        variances += _JITTER * variances + constraints.ridge
    covariances, axes = _covariances(spreads, counts, constraints, previous)
    parts = counts / counts.sum(), centres + shifts, covariances, _shares(statistics.tallies, constraints, previous)
    return Mixture(*parts, constraints.degrees, axes, background, constraints.stamp)


def _covariances(
    spreads: Floats, counts: Floats, constraints: Constraints, previous: Mixture | None
) -> tuple[Floats, Floats | None]:
    """The family's covariances, and its shared axes, given each component's own spread.

    In VVV, VVI, EEE and EEI these are the likeliest that stay above the floors. The other families have no such
    formula, so they are fitted to spreads that were raised to the floors.
    """
    family, floors = constraints.family, constraints.floors
    if family.code in ("EEE", "EEI"):  # Flooring each part before pooling would inflate the whole.
        pooled = family.constrain(spreads, counts, previous)[0][:1]
        return np.repeat(_floored(pooled, floors), len(counts), axis=0), None
    floored = _floored(spreads, floors)
    covariances, axes = family.constrain(floored, counts, previous)
    if floored is spreads or family.code in ("VVV", "VVI"):
        return covariances, axes
    # A fit to raised spreads can suit the real ones worse than the last did, and the likelihood would fall.
    if (
        previous is not None
        and previous.made_under == constraints.stamp
        and _misfit(previous.covariances, spreads, counts) < _misfit(covariances, spreads, counts)
    ):
        return previous.covariances, previous.axes
    return covariances, axes


def _misfit(covariances: Floats, spreads: Floats, counts: Floats) -> float:
    """Minus twice the expected log-likelihood, less a constant."""
    if spreads.ndim == 2:
        return float(counts @ (np.log(covariances) + spreads / covariances).sum(axis=1))
    whiteners, half_log_dets = inverse_factors(covariances)
    whiteners = whiteners[:, : spreads.shape[1], : spreads.shape[1]]
    return float(counts @ (2 * half_log_dets + (whiteners @ spreads * whiteners).sum(axis=(1, 2))))


def _outer(left: Floats, right: Floats) -> Floats:
    return left[:, :, None] * right[:, None, :]


def _floored(spreads: Floats, floors: Floats) -> Floats:
    """The likeliest covariances above the floors: eigenvalues are raised, in units of the floors.

    Returns `spreads` itself if no floor binds.
    """
    if spreads.ndim == 2:
        return np.maximum(spreads, floors) if (spreads < floors).any() else spreads
    low = np.isnan(inverse_factors(spreads - np.diag(floors))[1])
    if low.any():
        units = np.outer(np.sqrt(floors), np.sqrt(floors))
        sizes, axes = np.linalg.eigh(spreads[low] / units)
        wanted = np.maximum(1.0, _JITTER * sizes[:, -1:])
        spreads = spreads.copy()
        spreads[low] += (axes * np.maximum(wanted - sizes, 0.0)[:, None, :]) @ axes.transpose(0, 2, 1) * units
    return spreads


def _shares(tallies: Floats, constraints: Constraints, previous: Mixture | None) -> Floats:
    if not constraints.levels:
        return tallies
    firsts = np.cumsum((0, *constraints.levels[:-1]))

    def normalised(table: Floats) -> Floats:
        return np.asarray(table / np.repeat(np.add.reduceat(table, firsts, axis=-1), constraints.levels, axis=-1))

    overall = normalised(tallies.sum(axis=0) + 1e-6 * constraints.row_weight)
    tallies = tallies + constraints.prior_tally * constraints.row_weight * overall
    if any(constraints.ordered):
        return ordinal_shares(tallies, constraints.levels, constraints.ordered, previous.shares if previous else None)
    return normalised(tallies)


def split(mixture: Mixture, component: int) -> Mixture:
    """Replace a component with two, either side of its mean along its longest axis. The new one comes last."""
    halves = [component, mixture.size]
    wider = mixture.select(np.append(np.arange(mixture.size), component))
    weights = np.append(mixture.weights, mixture.weights[component])
    weights[halves] /= 2
    if mixture.means.shape[1]:
        offsets = mixture.means - mixture.weights @ mixture.means
        units = np.sqrt(mixture.weights @ (mixture.variances() + offsets**2))
        covariance = mixture.covariances[component]
        if mixture.diagonal:
            longest = np.argmax(covariance / units**2)
            step = np.where(np.arange(len(units)) == longest, np.sqrt(covariance), 0.0)
        else:
            sizes, axes = np.linalg.eigh(covariance / np.outer(units, units))
            step = axes[:, -1] * math.sqrt(sizes[-1]) * units
        wider.means[halves] += np.outer([-0.8, 0.8], step)
    return replace(wider, weights=weights)


def _restarted(mixture: Mixture, lost: Bools) -> Mixture:
    """Give each lost component half of the heaviest one, keeping the components' order."""
    kept = np.flatnonzero(~lost)
    mended = mixture.select(kept)
    for _ in range(lost.sum()):
        mended = split(mended, int(mended.weights.argmax()))
    return mended.select(np.argsort(np.append(kept, np.flatnonzero(lost))))
