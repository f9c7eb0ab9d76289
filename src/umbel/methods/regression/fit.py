"""Fits each kind of regressor. Scales and sizes come from the rows that it is given, and from no others."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.linear_model import ridge_regression

from umbel.core.arrays import Bools, Floats
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.regression.models import BoostedRegressor, LinearRegressor, Regressor, TreeRegressor
from umbel.methods.training_set import TrainingSet
from umbel.methods.trees.boosting import boosted, plain_trees
from umbel.methods.trees.growing import grow_tree

MOST_ROWS = {"linear": 10**6, "tree": 200_000, "boosted": 200_000}
"""A method learns from a sample of this size."""

_PENALTIES = np.array([1e-6, 1e-2, 0.1, 1, 3, 10, 30, 100, 300, 1e3, 1e4, 1e6])
_FOLDS, _ROWS_FOR_PENALTY, _MOST_CELLS = 5, 20_000, 30_000_000


@dataclass(frozen=True)
class RegressionLearner:
    method: str
    seed: int = 0
    leaves: int | None = None

    def most_rows(self, training: TrainingSet) -> int:
        width = training.width + sum(training.levels)
        return min(MOST_ROWS[self.method], max(_ROWS_FOR_PENALTY, _MOST_CELLS // width))

    def fit(self, training: TrainingSet) -> Regressor:
        training = training.sample(self.most_rows(training), self.seed).without_sparse_cells()
        # The libraries' tolerances are absolute, so they get the target in standard units.
        mean, spread = mean_and_spread(training.target, weights := training.weights / training.weights.mean())
        training = replace(training, weights=weights, amounts=(training.target - mean) / spread)
        if self.method == "linear":
            return _fit_linear(training, self.seed, mean, spread)
        if self.method == "tree":
            nodes, means = grow_tree(training, self.seed, self.leaves)
            return TreeRegressor(nodes=nodes, means=(mean + spread * means).tolist())
        trees = plain_trees(*boosted(training, self.seed), spread)
        trees["starts"][0] += mean
        return BoostedRegressor(**trees)


def mean_and_spread(values: Floats, weights: Floats) -> tuple[float, float]:
    """Of those that are known. The spread is 1 if they have none."""
    if not (is_known := ~np.isnan(values)).any():
        return 0.0, 1.0
    values, weights = values[is_known], weights[is_known]
    mean = float(np.average(values, weights=weights))
    return mean, float(np.sqrt(np.average((values - mean) ** 2, weights=weights))) if np.ptp(values) else 1.0


def _fit_linear(training: TrainingSet, seed: int, mean: float, spread: float) -> LinearRegressor:
    """Ridge regression on the standardised measurements, and on a mark for each level and for each column's blanks."""
    data, weights, width = training.data, training.weights, training.data.values.shape[1]
    centres, spreads = np.reshape([mean_and_spread(values, weights) for values in data.values.T], (width, 2)).T
    marks: list[Bools] = list(np.isnan(data.values.T))
    for codes, size in zip(data.codes.T, data.levels, strict=True):
        marks += [codes == level for level in (*range(size), -1)]
    # What a few rows alone have would show them.
    used = [index for index, mark in enumerate(marks) if training.support(mark) >= MIN_GROUP_SIZE]
    shares = np.array([np.average(marks[index], weights=weights) for index in used])
    points = np.column_stack([np.nan_to_num((data.values - centres) / spreads), *(marks[index] for index in used)])
    points[:, width:] -= shares
    effects, slopes = np.zeros(len(marks)), np.zeros(width)
    if points.size:
        coefficients = spread * _ridge(points, training.target, weights, _best_penalty(points, training, seed))[0]
        slopes, effects[used] = coefficients[:width] / spreads, coefficients[width:]
    every_share = np.zeros(len(marks))
    every_share[used] = shares
    parts = np.cumsum([width, *(size + 1 for size in data.levels)])[:-1]
    (blanks, *levels), (blank_shares, *level_shares) = np.split(effects, parts), np.split(every_share, parts)
    # A level that had no mark adds nothing to the mean.
    centred = [np.where(share > 0, own - own @ share, 0.0) for own, share in zip(levels, level_shares, strict=True)]
    return LinearRegressor(
        mean=mean - float(blanks @ blank_shares),
        centres=centres.tolist(),
        slopes=slopes.tolist(),
        blanks=blanks.tolist(),
        effects=[own.tolist() for own in centred],
    )


def _ridge(points: Floats, target: Floats, weights: Floats, penalties: Floats) -> Floats:
    """A row of coefficients for each penalty."""
    targets = np.repeat(target[:, None], len(penalties), axis=1)
    coefficients = ridge_regression(points, targets, penalties, sample_weight=weights, solver="cholesky")
    return np.reshape(coefficients, (len(penalties), -1))


def _best_penalty(points: Floats, training: TrainingSet, seed: int) -> Floats:
    """By folds, since leaving one row out would keep its subject in."""
    rows = np.random.default_rng(seed).permutation(len(training))[:_ROWS_FOR_PENALTY]
    points, training, losses = points[rows], training.rows(rows), np.zeros(len(_PENALTIES))
    folds, target, weights = training.folds(_FOLDS, seed), training.target, training.weights
    for is_test in (folds == fold for fold in range(_FOLDS) if 0 < (folds == fold).sum() < len(training)):
        centre, mean = (np.average(part[~is_test], 0, weights[~is_test]) for part in (points, target))
        coefficients = _ridge(points[~is_test] - centre, target[~is_test] - mean, weights[~is_test], _PENALTIES)
        losses += weights[is_test] @ ((points[is_test] - centre) @ coefficients.T + mean - target[is_test, None]) ** 2
    return _PENALTIES[[losses.argmin()]]
