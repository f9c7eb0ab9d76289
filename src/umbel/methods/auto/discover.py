"""The default method: represent the sample, propose partitions, judge them, and settle the best as a mixture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.threads import map_columns
from umbel.methods.auto.artefacts import Artefact, Artefacts
from umbel.methods.auto.canonical import canonical
from umbel.methods.auto.first_run import compile_on_two_cores
from umbel.methods.auto.judge import MERIT, Verdict, judged
from umbel.methods.auto.model import ClusterModel
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.auto.pool import Pool, pool_of
from umbel.methods.auto.propose import Candidate, Proposals, constraints_for
from umbel.methods.auto.represent import Representation, Screening, represent, screen
from umbel.methods.auto.search import SAMPLE_ROWS, Choice, LeftOut, Search, around_centres
from umbel.methods.auto.settle import Settled, settle, with_best_tails
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.decomposition import FENCE
from umbel.methods.metrics.agreement import best_overlaps, cross_table
from umbel.methods.mixture.em import MixtureFit
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.screening.drift import drifting_column

LEVELS = range(2, 9)
_LEAST_ROWS_TO_JUDGE = 8
_SAME_PARTITION, _LEAST_AGREEMENT, _VOTING_TEMPERATURE = 0.93, 0.4, 2.0
_RESAMPLED_SHARE, _ROWS_IN_A_RESAMPLE, _ROWS_FOR_A_CLUSTER = 0.8, 1300, 30
_OTHER_LEVELS, _LIKELY = 2, 0.05


@dataclass(frozen=True)
class Contest:
    """The candidates for some rows of the sample, and the verdict on them."""

    rows: Ints
    pool: Pool
    verdict: Verdict
    artefacts: Sequence[Artefact | None]  # that each candidate follows

    def winner(self, k: int | None = None) -> int | None:
        """Of candidates that are nearly the same, the one in the simplest representation."""
        if (best := self.verdict.best(k)) is None:
            return None
        candidates, verdict = self.pool.candidates, self.verdict
        is_alike = (self.pool.agreement[best] > _SAME_PARTITION) & (verdict.ks == verdict.ks[best])
        simplest = candidates[int(is_alike.argmax())].representation
        if (
            len(simplest.data.levels) == len(candidates[best].representation.data.levels)
            and simplest.columns == candidates[best].representation.columns
        ):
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

    def labels(self, k: int | None) -> Ints:
        winner = self.winner(k) if k or self.verdict.has_clusters else None
        return np.zeros(len(self.rows), np.intp) if winner is None else self.partition(winner).labels


class DefaultSearch(Search):
    """It draws nothing from the seed, so a table has one answer. The seed sets only the resamples."""

    resamples = 4

    def __init__(
        self, data: Data, weights: Floats | None, options: MixtureOptions, times: Floats | None = None
    ) -> None:
        """`times` are columns of years or dates, which must not drive the result."""
        compile_on_two_cores()
        rows = canonical(data, weights, 0)
        super().__init__(rows, chosen := rows.sample(SAMPLE_ROWS), options)
        self._drifting: list[int] = []
        self._choices: dict[int | None, Choice] = {}
        self._extra: dict[tuple[int, int], Contest] = {}
        with serial_blas():
            progress.stage("Looking at the columns")
            self._screening = screen(self.sample) if options.chooses_columns and not options.by_angle else None
            self.restated = dict(self._screening.restated) if self._screening else {}
            self._start()
            while (
                self._screening
                and times is not None
                and self._sets_drift_aside(self._screening, times[rows.rows[chosen]])
            ):
                self._start()

    def _start(self) -> None:
        self._representations = represent(self.sample, self._screening, self.options.by_angle)
        self._artefacts = Artefacts(self.sample, self._screening) if self._screening else None
        progress.stage("Comparing partitions")
        every = np.arange(len(self.sample))
        self.contest = self._contest(every) if len(every) >= _LEAST_ROWS_TO_JUDGE else None

    def _contest(self, rows: Ints, extra_k: int | None = None) -> Contest:
        is_whole = len(rows) == len(self.sample)
        representations = [own if is_whole else own.take(rows) for own in self._representations]
        proposals = [Proposals(own, self.options.search, extra_k) for own in representations]
        pool = pool_of((self._screening.free(self.sample) if self._screening else self.sample).take(rows), proposals)
        artefacts = self._artefacts.among(pool.candidates, rows) if self._artefacts else [None] * len(pool.candidates)
        is_artefact = np.array([own is not None for own in artefacts])
        verdict = judged(pool, is_artefact, bool(self._screening and self._screening.has_profiles))
        return Contest(rows, pool, verdict, artefacts)

    def _sets_drift_aside(self, screening: Screening, times: Floats) -> bool:
        """Whether a measurement splits a cluster only by shifting over time. If so it is treated as restated."""
        if not (self.contest and times.shape[1] and self.contest.verdict.has_clusters):
            return False
        winner = self.contest.pool.candidates[self.contest.winner() or 0]
        own = winner.representation
        if own.space.axes or own.data.values.shape[1] < 2:
            return False
        if (
            place := drifting_column(np.clip(np.nan_to_num(own.data.values), -FENCE, FENCE), winner.labels, times)
        ) is None:
            return False
        self._drifting.append(column := own.columns[place])
        related = [other for other in screening.related if other != column]
        self._screening = replace(screening, restated=screening.restated | {column: []}, related=related)
        return True

    def choice(self, k: int | None) -> Choice:
        if k not in self._choices:
            with serial_blas():
                self._choices[k] = replace(self._chosen(k), is_forced=k is not None)
        return self._choices[k]

    def _chosen(self, k: int | None) -> Choice:
        first, contest = self._representations[0], self.contest
        if k == 1 or (k is None and not (contest and contest.verdict.has_clusters)):
            return self._one_group(first)
        if contest and k and k not in contest.verdict.ks and k <= len(self.sample) // 2:
            contest = self._with_extra_k(-1, contest, k)
        if not (contest and self.contest) or (winner := contest.winner(k)) is None:
            return Choice(first, around_centres(first, constraints_for(first), k or 1), True, 0.0)
        candidate = contest.partition(winner)
        gap = max(math.exp(contest.pool.measures["gap"][winner]) - 0.3, 0.0)
        is_weak = not (contest.verdict.is_clear(winner) and self.contest.verdict.has_clusters)
        return Choice(
            candidate.representation, settle(candidate, self.options.search), is_weak, gap, sorted(candidate.sources)
        )

    def _with_extra_k(self, number: int, contest: Contest, k: int) -> Contest:
        if (number, k) not in self._extra:
            self._extra[number, k] = self._contest(contest.rows, k)
        return self._extra[number, k]

    def _one_group(self, representation: Representation) -> Choice:
        """Several components may still describe it best, and so tell better which rows are unlike it."""
        if not self.contest:
            return Choice(
                representation, around_centres(representation, constraints_for(representation), 1), False, 0.0
            )
        proposals = self.contest.pool.proposals[0]
        best = min(proposals.fits.values(), key=proposals.score)
        fit = with_best_tails(PackedRows(representation.data), best.mixture, best.constraints)
        settled = Settled(fit.mixture, fit.constraints, np.zeros(fit.mixture.size, np.intp), True)
        return Choice(representation, settled, False, 0.0)

    @property
    def recommended_k(self) -> int | None:
        """Even where there are no clusters, one split is the least arbitrary."""
        if (natural := self.discovery(None).model.size) > 1 or not self.contest:
            return natural if natural > 1 else None
        return max(self.levels, key=self.contest.verdict.chance_of, default=None)

    @cached_property
    def levels(self) -> list[int]:
        """The usual small ks that the rows allow, the answer's, and its likeliest rivals'."""
        if not self.contest:
            return []
        verdict, natural = self.contest.verdict, self.discovery(None).model.size
        offered = np.unique(verdict.ks).tolist()
        rivals = [k for k in offered if k > LEVELS[-1] and verdict.has_clusters and verdict.chance_of(k) > _LIKELY]
        rivals = sorted(set(rivals) - {natural}, key=lambda k: -verdict.chance_of(k))[:_OTHER_LEVELS]
        return sorted({*(k for k in LEVELS if k in offered and k <= len(self.rows.weights)), *rivals, natural} - {1})

    @property
    def set_aside(self) -> Artefact | None:
        """What the judge would have chosen, if that was an artefact."""
        if not self.contest:
            return None
        return self.contest.artefacts[int(self.contest.verdict.outputs[:, MERIT].argmax())]

    def left_out(self, choice: Choice) -> dict[int, LeftOut]:
        related = self._screening.related if self._screening else []
        otherwise = LeftOut.NO_HELP if choice.model.size > 1 else LeftOut.NO_CLUSTERS
        reasons = dict.fromkeys(related, otherwise) | dict.fromkeys(self.restated, LeftOut.RESTATES)
        reasons |= dict.fromkeys(self._drifting, LeftOut.DRIFTS)
        unused = sorted(set(range(self.sample.width)) - set(choice.representation.columns))
        return {column: reasons.get(column, LeftOut.UNRELATED) for column in unused}

    def fits(self, choice: Choice) -> list[MixtureFit]:
        proposals = self.contest.pool.proposals if self.contest else []
        alike = (own for own in proposals if own.representation.space is choice.representation.space)
        return next((list(own.fits.values()) for own in alike), [])

    @cached_property
    def _reruns(self) -> list[Contest]:
        """The whole contest again, each time without a fifth of the rows or more."""
        if not self.contest or (size := int(_RESAMPLED_SHARE * len(self.sample))) < _LEAST_ROWS_TO_JUDGE:
            return []
        size = min(size, max(_ROWS_IN_A_RESAMPLE, _ROWS_FOR_A_CLUSTER * self.choice(None).model.size))
        shuffled = np.random.default_rng(self.options.seed).permutation(len(self.sample))
        shifts = [number * len(shuffled) // (self.resamples + 1) for number in range(self.resamples)]
        progress.stage("Running again on parts of the rows")
        subsets = [np.sort(np.roll(shuffled, shift)[:size]) for shift in shifts]
        return map_columns(self._contest, subsets, 40 * size)

    def stability(self, choice: Choice, model: ClusterModel) -> Floats:
        """A rerun chooses its own columns and method, and its own k unless the choice was forced."""
        with serial_blas():
            labels, overlaps, k = self.sample_labels(choice, model), [], model.size if choice.is_forced else None
            for number, rerun in enumerate(self._reruns):
                if k and k not in rerun.verdict.ks and k <= len(rerun.rows) // 2:
                    rerun = self._with_extra_k(number, rerun, k)
                overlaps.append(best_overlaps(labels[rerun.rows], rerun.labels(k), model.size))
        totals, counts = np.nansum(overlaps, axis=0), np.isfinite(overlaps).sum(axis=0)
        is_unseen = np.bincount(labels, minlength=model.size) < (_LEAST_ROWS_TO_JUDGE if self.is_sampled else 1)
        return np.where(is_unseen | (counts == 0), np.nan, totals / np.maximum(counts, 1))
