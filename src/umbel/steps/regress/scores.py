"""Scores regressors on rows that they have not seen."""

from collections.abc import Sequence

import numpy as np

from umbel.core.arrays import Floats
from umbel.methods.regression.fit import mean_and_spread
from umbel.methods.regression.models import Regressor
from umbel.methods.training_set import TrainingSet
from umbel.steps.regress.model import predicted_amounts
from umbel.steps.regress.summary import RegressionScores
from umbel.steps.supervised.validation import Fold, Validator


def mean_of(dataset: TrainingSet) -> float:
    return float(np.average(dataset.target, weights=dataset.weights))


def _quantile(values: Floats, weights: Floats, share: float) -> float:
    order = np.argsort(values)
    return float(values[order[np.searchsorted(weights[order].cumsum(), share * weights.sum())]])


def pooled(folds: Sequence[Fold]) -> tuple[Floats, Floats]:
    """The test rows' targets and weights."""
    return np.concatenate([fold.test.target for fold in folds]), np.concatenate([fold.test.weights for fold in folds])


class Evaluator(Validator[Regressor]):
    def predict(self, model: Regressor, fold: Fold) -> Floats:
        return predicted_amounts(model, fold.test.data, mean_of(fold.train))

    def loss(self, test: TrainingSet, predictions: Floats) -> float:
        return float(test.weights @ (predictions - test.target) ** 2)

    def score_variance(self, folds: Sequence[Fold], predictions: Sequence[Floats]) -> float:
        """Of R², by the delta method."""
        actual, weights = pooled(folds)
        mean, spread = mean_and_spread(actual, weights)
        errors, deviations = (((guess - actual) / spread) ** 2 for guess in (np.concatenate(predictions), mean))
        return float(np.average((errors - np.average(errors, weights=weights) * deviations) ** 2, weights=weights))

    def scores(self, folds: Sequence[Fold], predictions: Sequence[Floats]) -> RegressionScores:
        """Each baseline is the best single guess for its measure, as the training rows have it."""
        actual, weights = pooled(folds)
        sizes, (_, spread) = [len(fold.test) for fold in folds], mean_and_spread(actual, weights)
        errors = np.abs(np.concatenate(predictions) - actual)
        means = np.repeat([mean_of(fold.train) for fold in folds], sizes)
        medians = np.repeat([_quantile(fold.train.target, fold.train.weights, 0.5) for fold in folds], sizes)
        rmse = float(np.sqrt(np.average(errors**2, weights=weights)))
        return RegressionScores(
            rows=len(actual),
            r2=1 - (rmse / spread) ** 2 if np.ptp(actual) else None,
            mae=float(np.average(errors, weights=weights)),
            rmse=rmse,
            nine_in_ten=_quantile(errors, weights, 0.9),
            baseline_mae=float(np.average(np.abs(medians - actual), weights=weights)),
            baseline_rmse=float(np.sqrt(np.average((means - actual) ** 2, weights=weights))),
        )
