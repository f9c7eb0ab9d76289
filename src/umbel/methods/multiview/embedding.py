"""Each view as points on its main axes, and new subjects placed among the known ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.data import Data
from umbel.methods.neighbours.search import k_nearest, nearest_rows
from umbel.methods.screening.scales import Scale, fit_scale

_AXES, _FENCE, _FILLING_ROUNDS, _VOTERS = 60, 5.0, 6, 10
_INDICATOR = 1.2  # Two rows of different categories then lie as far apart as two rows do in a measurement.
_ROWS_IN_A_BATCH = 20_000


@dataclass(frozen=True)
class ViewSpace:
    scales: list[Scale]
    centre: Floats
    directions: Floats  # axis, column
    shrinkage: Floats  # how much of each axis a blank takes from the known cells

    def cells(self, data: Data) -> Floats:
        """NaN for a blank."""
        scaled = [
            np.clip(scale.apply(cells), -_FENCE, _FENCE)
            for scale, cells in zip(self.scales, data.values.T, strict=True)
        ]
        marks = np.where(np.repeat(data.codes < 0, data.levels, axis=1), np.nan, _INDICATOR * data.indicators())
        return np.column_stack([*scaled, marks])

    def place(self, data: Data) -> Floats:
        """A row of NaN for a subject that the view lacks."""
        starts = range(0, len(data), _ROWS_IN_A_BATCH)
        return np.vstack([self._place(data.take(slice(start, start + _ROWS_IN_A_BATCH))) for start in starts])

    def _place(self, data: Data) -> Floats:
        blank = np.isnan(cells := self.cells(data) - self.centre)
        points, gaps = np.where(blank, 0.0, cells) @ self.directions.T, np.flatnonzero(blank.any(axis=1))
        for _ in range(_FILLING_ROUNDS if len(gaps) else 0):
            fills = (points[gaps] * self.shrinkage) @ self.directions
            points[gaps] = np.where(blank[gaps], fills, cells[gaps]) @ self.directions.T
        return np.where(blank.all(axis=1, keepdims=True), np.nan, points)


def fit_space(data: Data, scales: Sequence[Scale]) -> ViewSpace:
    space = ViewSpace(list(scales), np.empty(0), np.empty((0, 0)), np.empty(0))
    cells = space.cells(data)
    centre = np.nansum(cells, axis=0) / np.maximum(np.isfinite(cells).sum(axis=0), 1)
    cells = np.nan_to_num(cells[~np.isnan(cells).all(axis=1)] - centre)
    if min(cells.shape) > 5 * _AXES:
        _, strengths, directions = randomized_svd(cells, _AXES, random_state=0)
    else:
        strengths, directions = (part[:_AXES] for part in np.linalg.svd(cells, full_matrices=False)[1:])
    shrinkage = np.maximum(1 - np.square(cells).sum() / min(cells.shape) / np.maximum(strengths**2, 1e-12), 0)
    return replace(space, centre=centre.round(6), directions=directions.round(6), shrinkage=shrinkage.round(6))


def scales_of(data: Data) -> list[Scale]:
    """A view of many columns is of one kind, such as pixels or genes, and is left on its own scale."""
    return [fit_scale(cells, allow_log=data.values.shape[1] <= 30) for cells in data.values.T]


def is_present(points: Floats) -> Bools:
    return np.asarray(~np.isnan(points[:, 0]))


def view_factor(points: Floats, power: float) -> float:
    """A factor for a view. At the power 0.5 every view has the same total variance, and at 0 every column."""
    return float((np.nanvar(points, axis=0).sum() or 1.0) ** -power)


def impute_views(views: Sequence[Floats]) -> list[Floats]:
    """A subject's missing view is the mean of it among the subjects nearest in the views that it has."""
    present, filled = np.column_stack([is_present(view) for view in views]), [view.copy() for view in views]
    for pattern in np.unique(present[~present.all(axis=1)], axis=0):
        rows = np.flatnonzero((present == pattern).all(axis=1))
        for lacking in np.flatnonzero(~pattern).tolist():
            overlaps = (present[present[:, lacking]] & pattern).sum(axis=0)
            bridge = np.flatnonzero(pattern & (overlaps >= max(overlaps.max() / 2, 1))).tolist()
            donors = np.flatnonzero(present[:, [lacking, *bridge]].all(axis=1))
            if not len(bridge) or not len(donors):
                filled[lacking][rows] = 0.0
                continue
            known = np.hstack([views[index] * view_factor(views[index], 0.25) for index in bridge])
            distances, nearest = k_nearest(known[donors], known[rows], _VOTERS // 2)
            usual = np.quantile(k_nearest(known[donors], known[donors], _VOTERS // 2)[0][:, -1], 0.9) + 1e-9
            trust = np.clip(2 - distances[:, :1] / usual, 0, 1)  # Subjects who are like no donor get the mean.
            filled[lacking][rows] = trust * views[lacking][donors[nearest]].mean(axis=1)
    return filled


@dataclass(frozen=True)
class Voters:
    """Known subjects, or means of them, with their clusters. The nearest in the views that a new one has vote on it."""

    views: list[Floats]
    factors: list[float]
    labels: Ints  # from 0; -1 for none
    size: int  # the number of clusters
    offsets: Floats | None = None  # of means, as `Prototypes` has them; they hold for a subject with every view

    def predict_proba(self, new: Sequence[Floats]) -> tuple[Floats, Bools]:
        """Each cluster's share of the vote, with that for no cluster last; and whether the subject is far from all."""
        present = np.column_stack([is_present(view) for view in new])
        shares, is_far = np.zeros((len(present), self.size + 1)), np.zeros(len(present), bool)
        patterns, pattern_of = np.unique(present, axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            rows, used = np.flatnonzero(pattern_of.ravel() == number), np.flatnonzero(pattern).tolist()
            if len(used):
                known = np.hstack([self.views[index] * self.factors[index] for index in used])
                points = np.hstack([new[index][rows] * self.factors[index] for index in used])
                shares[rows], is_far[rows] = self._vote(known, points, bool(pattern.all()))
        shares[~present.any(axis=1), -1] = 1
        return shares, is_far

    def _vote(self, known: Floats, points: Floats, has_every_view: bool) -> tuple[Floats, Bools]:
        count = int(np.clip(np.unique(self.labels[self.labels >= 0], return_counts=True)[1].min(), 2, _VOTERS))
        distances, rows = k_nearest(known, points, count)
        weights = 1 / (distances + 0.5 * distances[:, -1:] + 1e-12) ** 2
        # A known subject keeps its own cluster.
        majority = np.maximum(weights[:, 0], 1.01 * weights[:, 1:].sum(axis=1))
        weights[:, 0] = np.where(distances[:, 0] < 1e-3, majority, weights[:, 0])
        shares = np.zeros((len(points), self.size + 1))
        every = np.arange(len(points))
        np.add.at(shares, (every[:, None], self.labels[rows]), weights / weights.sum(axis=1, keepdims=True))
        if self.offsets is not None:  # The nearest mean decides, and the vote only says how surely.
            offsets = self.offsets if has_every_view else None
            winners = self.labels[nearest_rows(known, points, "euclidean", offsets=offsets)[0]]
            shares[every, winners] = np.where(shares.argmax(axis=1) == winners, 1.0, 1.01) * shares.max(axis=1)
            shares /= shares.sum(axis=1, keepdims=True)
        loneliest = k_nearest(known, known[:: 1 + len(known) // 1000], 2)[0][:, -1].max()
        return shares, distances[:, 0] > 2 * max(loneliest, 0.5 * np.sqrt(known.var(axis=0).sum()))
