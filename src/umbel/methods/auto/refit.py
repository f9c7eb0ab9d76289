"""Carries an earlier mixture over to new rows, keeping its clusters' numbers, beside a fresh search of those rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.auto.discover import DefaultSearch
from umbel.methods.auto.model import ClusterModel
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.auto.propose import constraints_for
from umbel.methods.auto.represent import Representation, in_space
from umbel.methods.auto.search import Choice, Discovery, LeftOut
from umbel.methods.auto.settle import Settled
from umbel.methods.auto.textbook import least_gap
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.labels import cluster_sums
from umbel.methods.metrics.agreement import best_overlaps
from umbel.methods.mixture.em import Constraints, Stopping, run_em
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.mixture.starts import Starts

_EM, _SCORE = Stopping(100, 1e-4), Stopping(iterations=0)
_ROUNDS, _FEWEST_ROWS, _ALIKE, _UNLIKELY = 10, 5, 0.7, 0.08
_STRANGERS, _FEWEST_STRANGERS = 0.5, 10  # the share of a fresh cluster that the earlier model does not know; and rows


@dataclass(frozen=True)
class Earlier:
    model: ClusterModel  # which takes the data's columns in their own order
    k: int
    ordered: tuple[bool, ...] = ()  # which categories its shares hold in order
    has_drifted: bool = True  # whether the new rows differ from its own


class RefitSearch(DefaultSearch):
    """With the earlier k it gives the carried clusters. With any other it gives what the default method would."""

    def __init__(self, data: Data, weights: Floats | None, options: MixtureOptions, earlier: Earlier) -> None:
        super().__init__(data, weights, options)
        self.earlier, self._columns = earlier, np.argsort(self.rows.columns).tolist()

    def _chosen(self, k: int | None) -> Choice:
        if k != self.earlier.k:
            return super()._chosen(k)
        mixture, model = self._start, self.earlier.model
        constraints = self._constraints(self._representation)
        known = self._representation.data.take(np.flatnonzero(~self.strangers))
        if model.follows_likelihood:
            mixture = run_em(PackedRows(known), mixture, constraints, _EM, recoveries=0).mixture
        elif self.earlier.has_drifted:  # Otherwise a new imitation would only move rows at the borders.
            mixture = _around_its_rows(known, mixture, constraints)
        may_move = model.follows_likelihood and not self.strangers.any()
        choice = Choice(self._representation, Settled(mixture, constraints, model.owners, may_move), True, 0.0)
        if self.contest and k > 1 and not (fresh := super()._chosen(k)).is_weak:
            labels = self.sample_labels(choice, choice.model), self.sample_labels(fresh, fresh.model)
            is_clear = bool(np.nanmin(best_overlaps(*labels, k)) > _ALIKE)
            choice = replace(choice, is_weak=not is_clear, least_gap=least_gap(mixture, constraints.levels) * is_clear)
        return choice

    def _discovered(self, k: int | None) -> Discovery:
        if k != self.earlier.k:
            return super()._discovered(k)
        choice = self.choice(k)
        start = replace(choice.model, follows_likelihood=self.earlier.model.follows_likelihood)
        return self._on_every_row(choice, start, self.options.stopping if choice.settled.may_move else _SCORE)

    def speaks_against(self, ks: Collection[int]) -> bool:
        """Whether the fresh search does, by more than the doubt that there always is between neighbouring numbers."""
        if not self.contest:
            return False
        verdict, winners = self.contest.verdict, (self.contest.winner(k) for k in ks)
        are_clear = [winner is not None and verdict.is_clear(winner) for winner in winners]
        if not verdict.has_clusters:
            return verdict.support < _UNLIKELY
        return (self.contest.is_clear and not any(are_clear)) or all(verdict.chance_of(k) < _UNLIKELY for k in ks)

    def numbered(self, choice: Choice, model: ClusterModel, sizes: Floats) -> ClusterModel:
        return model if choice.representation is self._representation else super().numbered(choice, model, sizes)

    @cached_property
    def levels(self) -> list[int]:
        return sorted({*super().levels, self.earlier.k} - {1})

    def left_out(self, choice: Choice) -> dict[int, LeftOut]:
        return {} if choice.representation is self._representation else super().left_out(choice)

    @cached_property
    def _representation(self) -> Representation:
        return in_space(self._columns, self.sample.columns(self._columns), self.earlier.model.space)

    def _constraints(self, representation: Representation) -> Constraints:
        mixture = self.earlier.model.mixture
        constraints = replace(constraints_for(representation), family=Family(self.earlier.model.family))
        constraints = replace(constraints, degrees=mixture.degrees, background=mixture.background)
        return replace(constraints, ordered=self.earlier.ordered)

    @cached_property
    def _start(self) -> Mixture:
        """The earlier mixture; moved as the rows' mean has, if that fits them better, as after a rise in prices."""
        mixture, values = self.earlier.model.mixture, self._representation.data.values
        if not self.earlier.has_drifted:
            return mixture
        shift = np.nan_to_num(values - mixture.weights @ mixture.means).mean(axis=0)
        noise = mixture.background and replace(mixture.background, means=mixture.background.means + shift)
        rows, moved = (
            PackedRows(self._representation.data),
            replace(mixture, means=mixture.means + shift, background=noise),
        )
        return max((mixture, moved), key=lambda own: np.median(rows.scores(own.with_background()).log_likelihoods))

    @cached_property
    def strangers(self) -> Bools:
        """The sample's rows in any new group: a fresh cluster that is mostly unlike every earlier one."""
        if not self.contest:
            return np.zeros(len(self.sample), bool)
        with serial_blas():
            is_unlike = (
                replace(self.earlier.model, mixture=self._start).label(self.sample.columns(self._columns)).unlike
            )
            found = np.zeros(len(is_unlike), bool)
            for k in (None, self.earlier.k + 1) if is_unlike.sum() >= _FEWEST_STRANGERS else ():
                labels = self.contest.offering(k).labels(k)
                unlike, sizes = np.bincount(labels, is_unlike), np.bincount(labels)
                found |= ((unlike > _STRANGERS * sizes) & (unlike >= _FEWEST_STRANGERS))[labels]
        return found if found.mean() < 0.5 else np.zeros(len(found), bool)


def _around_its_rows(data: Data, mixture: Mixture, constraints: Constraints) -> Mixture:
    """For a mixture that imitates a partition, which EM would leave. The means follow their rows, and then the rest."""
    rows, known = PackedRows(data), ~np.isnan(data.values)
    labels: Ints = rows.scores(mixture).posteriors.argmax(axis=1)
    for _ in range(_ROUNDS if known.size else 0):
        counts = cluster_sums(known * 1.0, labels, mixture.size)
        means = cluster_sums(np.nan_to_num(data.values), labels, mixture.size) / np.maximum(counts, 1)
        # A step that chance would explain is not taken, or the clusters would wander from refit to refit.
        steps = np.where(counts >= _FEWEST_ROWS, means - mixture.means, 0.0)
        is_real = (counts * steps**2 / mixture.variances()).mean(axis=1) > 1 + 3 * (2 / known.shape[1]) ** 0.5
        if not is_real.any():
            break
        mixture = replace(mixture, means=mixture.means + steps * is_real[:, None])
        labels = rows.scores(mixture).posteriors.argmax(axis=1)
    if np.bincount(labels, minlength=mixture.size).min() < _FEWEST_ROWS:
        return mixture
    return Starts(data, None, np.random.default_rng(0), scale=False).mixture(labels, mixture.size, constraints)
