"""Starting points for EM: several kinds of partition, short runs from each, and the best continued."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.data import Data
from umbel.methods.kmeans import fit_k_means, nearest_centres
from umbel.methods.mixture.em import Constraints, MixtureFit, Stopping, maximise, run_em
from umbel.methods.mixture.model import Mixture, Statistics, StatisticsSource

KINDS = ("k-means++", "hierarchical", "whitened", "random")

_TREE_ROWS, _LLOYD_ROUNDS = 1000, 12
_START_ROWS, _START_ROWS_PER_COMPONENT = 4096, 100
_SHORT_RUN = Stopping(iterations=15, tolerance=1e-4)
_LONG_RUN = Stopping(iterations=500, tolerance=1e-7)


class Starts:
    """Partitions of a sample. Blanks count as the column's mean here, and only here."""

    def __init__(self, data: Data, weights: Floats | None, random: np.random.Generator, scale: bool = True) -> None:
        self._random = random
        self._weights = np.ones(len(data)) if weights is None else weights
        known = ~np.isnan(data.values)
        totals = np.maximum(self._weights @ known, np.finfo(float).tiny)
        self._centre = self._weights @ np.where(known, data.values, 0.0) / totals
        self._deviations = np.where(known, data.values - self._centre, 0.0)
        self._variances = self._weights @ self._deviations**2 / totals
        self._blank = ~known
        self._indicators = data.indicators()
        units = np.sqrt(np.where(self._variances > 0, self._variances, 1.0)) if scale else 1.0
        self._scaled = self._deviations / units
        self._points = np.hstack([self._scaled, self._indicators - self._indicators.mean(axis=0)])

    def partition(self, kind: str, size: int) -> Ints:
        """A label below `size` for each row. Labels go unused only when rows coincide."""
        if size == 1:
            return np.zeros(len(self._points), np.intp)
        if kind == "hierarchical":
            return self._cut_tree(size)
        if kind == "random":
            chosen = self._random.choice(len(self._points), size, replace=len(self._points) < size)
            return nearest_centres(self._points, self._points[chosen])
        points = self._whitened if kind == "whitened" else self._points
        return fit_k_means(points, size, self._random, 1, self._weights, _LLOYD_ROUNDS, 0.0).labels

    def around(self, means: Floats) -> Ints:
        """The partition by the nearest of the given means."""
        units = np.sqrt(np.where(self._variances > 0, self._variances, 1.0))
        return nearest_centres(self._deviations / units, (means - self._centre) / units)

    def mixture(self, labels: Ints, size: int, constraints: Constraints) -> Mixture:
        """The M-step for a hard partition."""
        members = (labels == np.arange(size)[:, None]) * self._weights
        counts = members.sum(axis=1)
        means = members @ self._deviations / np.maximum(counts, np.finfo(float).tiny)[:, None]
        within = self._deviations - means[labels]
        unseen = members @ self._blank * self._variances
        if constraints.family.diagonal:
            scatters = members @ within**2 + unseen
        else:
            scaled = within * np.sqrt(self._weights)[:, None]
            parts = [scaled[labels == label] for label in range(size)]
            scatters = np.array([part.T @ part + np.diag(extra) for part, extra in zip(parts, unseen, strict=True)])
        statistics = Statistics(0.0, 0.0, counts, counts, np.zeros_like(means), scatters, members @ self._indicators)
        # A share of exactly zero would never grow again.
        softened = replace(constraints, prior_tally=max(constraints.prior_tally, 1.0))
        return maximise(statistics, self._centre + means, softened, None)

    @cached_property
    def _whitened(self) -> Floats:
        """Every principal axis at the same spread, which uncovers thin clusters that lie side by side."""
        if not self._scaled.shape[1]:
            return self._points
        root = np.sqrt(self._weights / self._weights.sum())[:, None]
        _, spreads, axes = np.linalg.svd(self._scaled * root, full_matrices=False)
        kept = spreads > 1e-6 * spreads[0]
        return np.hstack([self._scaled @ axes[kept].T / spreads[kept], self._points[:, self._scaled.shape[1] :]])

    @cached_property
    def _tree(self) -> tuple[Ints, Floats]:
        from scipy.cluster.hierarchy import ward

        rows = np.sort(self._random.permutation(len(self._points))[:_TREE_ROWS])
        points = self._points[rows]
        lengths = np.einsum("ij,ij->i", points, points)
        squares = (lengths[:, None] + lengths - 2 * points @ points.T)[np.triu_indices(len(rows), 1)]
        return rows, ward(np.sqrt(np.maximum(squares, 0.0)))

    def _cut_tree(self, size: int) -> Ints:
        from scipy.cluster.hierarchy import fcluster

        if len(self._points) < 2:
            return np.zeros(len(self._points), np.intp)
        rows, tree = self._tree
        cut = fcluster(tree, size, "maxclust") - 1
        centres = np.array([self._points[rows[cut == label]].mean(axis=0) for label in range(cut.max() + 1)])
        labels = nearest_centres(self._points, centres)
        labels[rows] = cut
        return labels


def distinct_sample(data: Data, weights: Floats | None, size: int, random: np.random.Generator) -> tuple[Data, Floats]:
    """Sorted distinct rows with their counts, so that weighted rows and repeated rows get the same start."""
    if len(data) > (most := max(_START_ROWS, _START_ROWS_PER_COMPONENT * size)):
        odds = None if weights is None else weights / weights.sum()
        rows = random.choice(len(data), most, replace=weights is not None, p=odds)
        data, weights = data.take(rows), None
    keys = np.hstack([np.nan_to_num(data.values, nan=np.inf), data.codes])
    _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return data.take(firsts), np.bincount(groups, weights).astype(np.float64)


def best_fits(fits: Iterable[MixtureFit]) -> list[MixtureFit]:
    """The likeliest first, with collapsed fits last. Near ties keep their order."""
    fits = list(fits)
    # A change of units shifts every log-likelihood alike, so only their differences may be rounded.
    top = max((fit.history[-1] for fit in fits), default=0.0)
    return sorted(fits, key=lambda fit: (fit.collapsed, round(top - fit.history[-1], 7)))


def best_start(
    source: StatisticsSource, starts: Starts, kinds: Iterable[str], size: int, constraints: Constraints
) -> Mixture:
    """Run briefly from a start of each listed kind, then carry the best and its likeliest rivals to convergence."""
    mixtures = [starts.mixture(starts.partition(kind, size), size, constraints) for kind in kinds]
    if len(mixtures) == 1 or size == 1:
        return mixtures[0]
    leader, *others = best_fits(run_em(source, mixture, constraints, _SHORT_RUN) for mixture in mixtures)
    # The runners-up have often settled on the leader's own peak; a higher one is found by runs that still climb.
    others.sort(key=lambda fit: (fit.collapsed, fit.converged))
    rivals = [fit for fit in others if leader.collapsed or _may_overtake(fit, leader)]
    finalists = [leader, *rivals[: math.ceil(len(mixtures) / 3)]]
    return best_fits(run_em(source, fit.mixture, constraints, _LONG_RUN) for fit in finalists)[0].mixture


def _may_overtake(fit: MixtureFit, leader: MixtureFit) -> bool:
    """Whether a long run at its latest rate of gain would pass the leader."""
    gain = abs(fit.history[-1] - fit.history[-2])
    return fit.history[-1] + gain * _LONG_RUN.iterations > leader.history[-1]


def kinds_of_start(kind: str, count: int) -> list[str]:
    """`count` starts of one kind, or with "mixed" of all kinds in turn. The tree never varies, so it comes once."""
    if kind == "mixed":
        repeatable = [other for other in KINDS if other != "hierarchical"]
        return [*KINDS, *repeatable * count][:count]
    return [kind] if kind == "hierarchical" else [kind] * count
