"""The default method: represent the sample, propose partitions, judge them, and settle the best as a mixture."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.threads import map_columns
from umbel.methods.auto.artefacts import Artefact
from umbel.methods.auto.canonical import canonical
from umbel.methods.auto.contest import Contest
from umbel.methods.auto.first_run import compile_on_two_cores
from umbel.methods.auto.judge import MERIT
from umbel.methods.auto.measures import least_gap
from umbel.methods.auto.model import ClusterModel
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.auto.pool import COST_OF_A_ROW
from umbel.methods.auto.propose import Proposals, constraints_for
from umbel.methods.auto.represent import Representation, represent
from umbel.methods.auto.search import SAMPLE_ROWS, Choice, Discovery, LeftOut, Search, around_centres
from umbel.methods.auto.settle import Settled, settle, with_best_tails
from umbel.methods.auto.small_groups import Tail, farthest_rows, tail_length, with_small_groups
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.decomposition import FENCE
from umbel.methods.metrics.agreement import best_overlaps
from umbel.methods.mixture.em import MixtureFit
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.screening.drift import drifting_column

LEVELS = range(2, 9)
_LEAST_ROWS_TO_JUDGE = 8
_RESAMPLED_SHARE, _ROWS_IN_A_RESAMPLE, _ROWS_FOR_A_CLUSTER = 0.8, 1300, 30
_FIRST_RERUNS, _MOST_RERUNS, _BEYOND_DOUBT = 2, 4, 0.95  # The first are enough if they find a clear answer again.
_OTHER_LEVELS, _LIKELY = 2, 0.05


class DefaultSearch(Search):
    """It draws nothing from the seed, so a table has one answer."""

    def __init__(
        self, data: Data, weights: Floats | None, options: MixtureOptions, times: Floats | None = None
    ) -> None:
        """`times` are columns of years or dates, which must not drive the result."""
        compile_on_two_cores()
        rows = canonical(data, weights, 0)
        super().__init__(rows, chosen := rows.sample(SAMPLE_ROWS), options)
        self._sampled = rows.rows[chosen]
        self._drifting: list[int] = []
        self._choices: dict[int | None, Choice] = {}
        self.contest: Contest | None = None
        with serial_blas():
            progress.stage("Comparing partitions")
            while len(chosen) >= _LEAST_ROWS_TO_JUDGE:
                self.contest = Contest(self.sample, options, self._drifting)
                if times is None or (column := _drifting_column(self.contest, times[self._sampled])) is None:
                    break
                self._drifting = [*self._drifting, column]
            self._reruns = self._rerun(self.contest) if self.contest and options.reruns else []
            if self.contest:
                self.contest.hear(self._reruns)
        self._screening = self.contest and self.contest.screening
        self.restated = self._screening.restated if self._screening else {}

    def choice(self, k: int | None) -> Choice:
        if k not in self._choices:
            with serial_blas():
                self._choices[k] = replace(self._chosen(k), is_forced=k is not None)
        return self._choices[k]

    def _chosen(self, k: int | None) -> Choice:
        if not self.contest:
            return _divided_evenly(represent(self.sample, None, self.options.by_angle)[0], k)
        simplest, contest = self.contest.pool.proposals[0], self.contest.offering(k)
        if k == 1 or (k is None and not contest.verdict.has_clusters):
            return _one_group(simplest)
        if (winner := contest.winner(k)) is None:
            return _divided_evenly(simplest.representation, k)
        candidate, gap = contest.partition(winner), least_gap(contest.pool.measures, winner)
        is_weak = not (contest.verdict.is_clear(winner) and self.contest.verdict.has_clusters)
        return Choice(
            candidate.representation, settle(candidate, self.options.search), is_weak, gap, sorted(candidate.sources)
        )

    def _discovered(self, k: int | None) -> Discovery:
        if k is not None:
            return natural if (natural := self.discovery(None)).model.size == k else super()._discovered(k)
        discovery = super()._discovered(None)
        if not self.is_sampled:
            return discovery
        raw, weights = self.rows.data.columns(discovery.choice.representation.columns), self.rows.weights
        rows = farthest_rows(discovery.distances, tail_length(len(raw)))
        tail = Tail(raw.take(rows), weights[rows] / weights.sum(), discovery.distances[rows])
        wider = with_small_groups(discovery.model, tail)[0]
        return discovery if wider is discovery.model else self._on_every_row(discovery.choice, wider)

    def take_in(self, tail: Tail) -> Ints:
        """Adds to the answer the small groups in the tail of rows that are held elsewhere, and returns their rows."""
        natural = self.discovery(None)
        wider, members = with_small_groups(natural.model, tail)
        self._discoveries[None] = replace(natural, model=wider)
        return members

    def leads_of(self, rivals: Sequence[Ints], k: int) -> Floats:
        """How far the judge prefers other partitions of the rows to its own with k clusters."""
        contest = self.contest and self.contest.offering(k)
        if not contest or (own := contest.verdict.best(k)) is None:
            return np.zeros(len(rivals))
        return contest.leads_of([labels[self._sampled] for labels in rivals], own)

    def tempered(self, model: ClusterModel, stability: Floats) -> ClusterModel:
        return replace(model, steadiness=tuple(np.nan_to_num(stability, nan=1).round(3).tolist()))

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

    def _rerun(self, contest: Contest) -> list[tuple[Ints, Contest]]:
        """The whole contest again, each time without a fifth of the rows or more; and the rows that it had."""
        if (size := int(_RESAMPLED_SHARE * len(self.sample))) < _LEAST_ROWS_TO_JUDGE:
            return []
        k = int((labels := contest.labels(None)).max()) + 1
        size = min(size, max(_ROWS_IN_A_RESAMPLE, _ROWS_FOR_A_CLUSTER * k))
        shuffled = np.random.default_rng(0).permutation(len(self.sample))
        shifts = [number * len(shuffled) // (_MOST_RERUNS + 1) for number in range(_MOST_RERUNS)]
        progress.stage("Running again on parts of the rows")
        subsets = [np.sort(np.roll(shuffled, shift)[:size]) for shift in shifts]

        def rerun(rows: Ints) -> tuple[Ints, Contest]:
            return rows, Contest(self.sample.take(rows), self.options, self._drifting)

        reruns = map_columns(rerun, subsets[:_FIRST_RERUNS], COST_OF_A_ROW * size)
        overlaps = np.array([best_overlaps(labels[rows], own.labels(None), k) for rows, own in reruns])
        if (k > 1 and not contest.is_clear) or not (overlaps > _BEYOND_DOUBT).all():
            reruns += map_columns(rerun, subsets[_FIRST_RERUNS:], COST_OF_A_ROW * size)
        return reruns

    @property
    def resamples(self) -> int:
        return len(self._reruns)

    def stability(self, choice: Choice, model: ClusterModel) -> Floats:
        """A rerun chooses its own columns and method, and its own k unless the choice was forced."""
        with serial_blas():
            labels, k = self.sample_labels(choice, model), model.size if choice.is_forced else None
            overlaps = [
                best_overlaps(labels[rows], own.offering(k).labels(k), model.size) for rows, own in self._reruns
            ]
        # The mean of all would let one rerun in four go wrong unnoticed.
        worse = np.sort(np.reshape(overlaps, (-1, model.size)), axis=0)[: (len(overlaps) + 1) // 2]
        totals, counts = np.nansum(worse, axis=0), np.isfinite(worse).sum(axis=0)
        is_unseen = np.bincount(labels, minlength=model.size) < (_LEAST_ROWS_TO_JUDGE if self.is_sampled else 1)
        return np.where(is_unseen | (counts == 0), np.nan, totals / np.maximum(counts, 1))


def _divided_evenly(plain: Representation, k: int | None) -> Choice:
    """For rows too few to judge."""
    return Choice(plain, around_centres(plain, constraints_for(plain), k or 1), True, 0.0)


def _one_group(proposals: Proposals) -> Choice:
    """Several components may still describe it best, and so tell better which rows are unlike it."""
    best = min(proposals.fits.values(), key=proposals.score)
    fit = with_best_tails(PackedRows(proposals.representation.data), best.mixture, best.constraints)
    settled = Settled(fit.mixture, fit.constraints, np.zeros(fit.mixture.size, np.intp), True)
    return Choice(proposals.representation, settled, False, 0.0)


def _drifting_column(contest: Contest, times: Floats) -> int | None:
    """A measurement that splits one of the winner's clusters only by shifting over time."""
    if not (contest.screening and times.shape[1] and contest.verdict.has_clusters):
        return None
    winner = contest.pool.candidates[contest.winner() or 0]
    values, columns = winner.representation.data.values, winner.representation.columns
    if winner.representation.space.axes or values.shape[1] < 2:
        return None
    place = drifting_column(np.clip(np.nan_to_num(values), -FENCE, FENCE), winner.labels, times)
    return None if place is None else columns[place]
