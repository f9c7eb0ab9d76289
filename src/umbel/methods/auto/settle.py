"""The fourth stage: any partition becomes a mixture, with as many components for a cluster as its shape needs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.auto.model import cluster_posteriors
from umbel.methods.auto.propose import DEGREES, Candidate, constraints_for
from umbel.methods.auto.represent import Representation
from umbel.methods.kmeans import fit_k_means
from umbel.methods.labels import without_gaps
from umbel.methods.mixture.em import Constraints, MixtureFit, Stopping, run_em
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.mixture.search import SearchOptions
from umbel.methods.mixture.starts import Starts, best_fits

_ONE_EACH = ("EEE", "VVV", "VVI", "EII")
_NEAR, _TOLERANCE, _DRIFT, _WORTH_MORE_COMPONENTS = 6, 0.002, 0.05, 0.7
_AT_A_BORDER, _OVERLAP = 0.05, 0.08  # The more rows lie at borders, the less exact need the mixture be.
_MOST_COMPONENTS, _LEAST_ROWS, _MOST_COLUMNS_TO_CUT = 100, 7, 20
_TAILS = (DEGREES, math.inf, 4.0)  # degrees of freedom
_GLIMPSE, _TRIAL_EM = Stopping(3, 0.0), Stopping(25, 1e-4)


@dataclass(frozen=True)
class Settled:
    mixture: Mixture
    constraints: Constraints
    cluster_of_component: Ints
    may_move: bool  # whether EM on every row would keep to these clusters


@dataclass(frozen=True)
class _Imitation:
    """Finds a mixture that labels the sample as a candidate does."""

    representation: Representation
    labels: Ints

    @cached_property
    def rows(self) -> PackedRows:
        return PackedRows(self.representation.data)

    @cached_property
    def _starts(self) -> Starts:
        return Starts(self.representation.loose, None, np.random.default_rng(0), scale=False)

    @cached_property
    def _weights(self) -> Floats:
        """A row at a border counts little, since a smooth border there is as good as the candidate's."""
        is_inside = (self.labels[self.representation.neighbours.rows[:, :_NEAR]] == self.labels[:, None]).all(axis=1)
        return np.where(is_inside, 1.0, _AT_A_BORDER) / len(self.labels)

    def given(self, settled: Settled) -> Ints:
        posteriors = self.rows.scores(settled.mixture).posteriors
        return np.asarray(cluster_posteriors(posteriors, settled.cluster_of_component).argmax(axis=1))

    def loss(self, given: Ints) -> float:
        """The weight of the mislabelled rows, and 1 more for each cluster that is lost."""
        is_wrong: Bools = given != self.labels
        return float(self._weights @ is_wrong + self.labels.max() + 1 - len(np.unique(given)))

    def of_parts(self, parts: Ints, family: str) -> Settled:
        """A component for each part of a cluster."""
        constraints = replace(constraints_for(self.representation), family=Family(family))
        clusters = np.zeros(parts.max() + 1, np.intp)
        clusters[parts] = self.labels
        return Settled(self._starts.mixture(parts, len(clusters), constraints), constraints, clusters, False)

    def parts(self, counts: Ints) -> Ints:
        """Cuts each cluster by k-means."""
        parts = np.empty(len(self.labels), np.intp)
        for cluster, (count, first) in enumerate(zip(counts, counts.cumsum() - counts, strict=True)):
            points = self.representation.points[rows := self.labels == cluster]
            parts[rows] = first + (
                count > 1 and fit_k_means(points, count, np.random.default_rng(0), iterations=8).labels
            )
        return without_gaps(parts)

    def closest(self, search: SearchOptions) -> Settled:
        """The cuts grow finer where rows are mislabelled, for as long as that helps."""
        width, sizes = self.representation.data.values.shape[1], np.bincount(self.labels)
        families = [code for code in _ONE_EACH if code in search.families] or [search.families[0]]
        tries = (self.of_parts(self.labels, code) for code in families[: None if width else 1])
        best, given = min(
            ((tried, self.given(tried)) for tried in tries), key=lambda pair: round(self.loss(pair[1]) / _TOLERANCE)
        )
        least, counts, failures = self.loss(given), np.ones(len(sizes), np.intp), 0
        most = np.maximum(sizes // max(_LEAST_ROWS, 3 * width), 1)
        supple = next((code for code in ("VVV", "VVI") if code in search.families), families[0])
        supple = families[0] if width > _MOST_COLUMNS_TO_CUT else supple
        while least > _TOLERANCE + _OVERLAP * (1 - self._weights.sum()) and failures < 3:
            mistakes = self._weights * (given != self.labels)
            blame = np.bincount(self.labels, mistakes) + np.bincount(given, mistakes, len(sizes))
            finer = np.minimum(np.where(blame >= blame.max() / 8, 2 * counts + 1, counts), most)
            if (finer == counts).all() or finer.sum() > _MOST_COMPONENTS + len(sizes):
                break
            counts, failures = finer, failures + 1
            given = self.given(tried := self.of_parts(self.parts(counts), supple))
            if (loss := self.loss(given)) < _WORTH_MORE_COMPONENTS * least:
                best, least, failures = tried, loss, 0
        return best


def with_best_tails(rows: PackedRows, mixture: Mixture, constraints: Constraints) -> MixtureFit:
    starts = ((replace(mixture, degrees=tail), replace(constraints, degrees=tail)) for tail in _TAILS)
    glimpse = best_fits(run_em(rows, *start, _GLIMPSE, recoveries=0) for start in starts)[0]
    return run_em(rows, glimpse.mixture, glimpse.constraints, _TRIAL_EM, recoveries=0)


def settle(candidate: Candidate, search: SearchOptions) -> Settled:
    imitation = _Imitation(candidate.representation, candidate.labels)
    if candidate.fit and candidate.fit.mixture.size == candidate.k:
        settled = Settled(candidate.fit.mixture, candidate.fit.constraints, np.arange(candidate.k), False)
    else:
        settled = imitation.closest(search)
    fit = with_best_tails(imitation.rows, settled.mixture, settled.constraints)
    # Where clusters overlap or bend, a higher likelihood can mean other clusters than those that were judged.
    moved = replace(settled, mixture=fit.mixture, constraints=fit.constraints, may_move=True)
    before, after = imitation.given(settled), imitation.given(moved)
    is_alike = (before != after).mean() < _DRIFT and imitation.loss(after) < imitation.loss(before) + _TOLERANCE
    return moved if is_alike and fit.converged else settled
