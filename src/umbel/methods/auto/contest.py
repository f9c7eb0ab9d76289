"""The first three stages, as one run on some rows. Stability comes from running it again on others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from umbel.core.arrays import Floats, Ints
from umbel.methods.auto.artefacts import artefacts_among
from umbel.methods.auto.judge import judged
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.auto.pool import agreement_between, pool_of
from umbel.methods.auto.propose import Candidate, Proposals
from umbel.methods.auto.represent import Way, has_profiles, represent, screen
from umbel.methods.data import Data
from umbel.methods.metrics.agreement import cross_table

_SAME_PARTITION, _LEAST_AGREEMENT, _VOTING_TEMPERATURE = 0.93, 0.4, 2.0
_LARGE_SHARE = 0.7


class Contest:
    """Represents some rows, has every family propose partitions of them, and judges those."""

    def __init__(
        self, sample: Data, options: MixtureOptions, drifting: Sequence[int] = (), extra_k: int | None = None
    ) -> None:
        """The `drifting` columns take no part. With `extra_k`, the candidates have that k alone."""
        self.screening = screening = screen(sample, drifting) if options.screens_columns else None
        representations = represent(sample, screening, options.by_angle)
        proposals = [Proposals(own, options.search, extra_k) for own in representations]
        self._free = screening.free(sample) if screening else sample
        self.pool = pool_of(self._free, proposals)
        self.artefacts = artefacts_among(self.pool.candidates, sample, screening)
        is_artefact = np.array([artefact is not None for artefact in self.artefacts])
        related = sample.columns(screening.related) if screening else sample
        self.verdict = judged(self.pool, is_artefact, has_profiles(related.values, options.are_centred))
        self._sample, self._options, self._drifting = sample, options, drifting
        self._with_k: dict[int, Contest] = {}

    def hear(self, reruns: Sequence[tuple[Ints, "Contest"]]) -> None:
        """Lets contests on some of the same rows vote."""
        heard = []
        for rows, rerun in reruns:
            own = [candidate.labels[rows] for candidate in self.pool.candidates]
            theirs = [candidate.labels for candidate in rerun.pool.candidates]
            heard.append((agreement_between(own, theirs), rerun.verdict))
        are_large = all(len(rows) >= _LARGE_SHARE * len(self._sample) for rows, _ in reruns)
        self.verdict = replace(self.verdict, reruns=heard, reruns_are_large=are_large)

    @property
    def is_clear(self) -> bool:
        return self.verdict.has_clusters and self.verdict.is_clear(self.winner() or 0)

    def offering(self, k: int | None) -> "Contest":
        """Itself, or one among partitions with a k that it did not try, if the rows allow that."""
        if k is None or k in self.verdict.ks or not 1 < k <= len(self._sample) // 2:
            return self
        if k not in self._with_k:
            self._with_k[k] = Contest(self._sample, self._options, self._drifting, k)
        return self._with_k[k]

    def winner(self, k: int | None = None) -> int | None:
        """Of candidates that are nearly the same, the one in the simplest representation."""
        if (best := self.verdict.best(k)) is None:
            return None
        candidates, verdict = self.pool.candidates, self.verdict
        is_alike = (self.pool.agreement[best] > _SAME_PARTITION) & (verdict.ks == verdict.ks[best])
        simplest, own = candidates[int(is_alike.argmax())].representation, candidates[best].representation
        # Where logarithms give the same clusters as plain z-scores, they describe skewed columns better.
        if simplest.columns == own.columns and own.way != Way.ALL:
            return best
        is_alike &= [candidate.representation is simplest for candidate in candidates]
        return int(np.where(is_alike, verdict.merits, -np.inf).argmax())

    def partition(self, winner: int) -> Candidate:
        """In many columns every method's borders are noisy, so where there are no gaps the leaders vote on each row."""
        own, verdict = self.pool.candidates[winner], self.verdict
        if not own.representation.space.axes or verdict.is_clear(winner):
            return own
        voters = np.flatnonzero((verdict.ks == own.k) & (self.pool.agreement[winner] > _LEAST_AGREEMENT))
        votes = np.zeros((len(own.labels), own.k))
        for voter, weight in zip(voters, softmax(verdict.merits[voters] / _VOTING_TEMPERATURE), strict=True):
            shares = np.square(cross_table(self.pool.candidates[voter].labels, own.labels))
            votes += weight * (shares / shares.sum(axis=1, keepdims=True))[self.pool.candidates[voter].labels]
        labels = votes.round(9).argmax(axis=1)
        return replace(own, labels=labels, fit=None) if np.bincount(labels, minlength=own.k).all() else own

    def leads_of(self, rivals: Sequence[Ints], own: int) -> Floats:
        """How much more merit the judge gives to partitions from elsewhere than to one of its `own`."""
        pool = pool_of(self._free, self.pool.proposals, rivals)
        merits = judged(pool, np.zeros(len(pool.candidates), bool), False).merits
        ends = np.cumsum([len(proposals.candidates) + len(rivals) for proposals in pool.proposals])
        places = ends[:, None] - np.arange(len(rivals), 0, -1)
        return np.asarray(merits[places].max(axis=0) - np.delete(merits, places.ravel())[own])

    def labels(self, k: int | None) -> Ints:
        winner = self.winner(k) if k or self.verdict.has_clusters else None
        return np.zeros(len(self._sample), np.intp) if winner is None else self.partition(winner).labels
