"""Scores classifiers on rows that they have not seen."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import auc, roc_curve

from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.core.threads import map_in_threads
from umbel.methods.classification.fit import Learner
from umbel.methods.classification.models import least_cost_classes
from umbel.methods.compiling import serial_blas
from umbel.methods.training_set import TrainingSet
from umbel.steps.classify.model import class_probabilities
from umbel.steps.classify.summary import ClassifierScores, ClassScore, Curve

_POINTS_OF_A_CURVE, _INNER_FOLDS = 200, 2
_UNSURE = 0.03  # a standard error of the accuracy


class Fold(NamedTuple):
    train: TrainingSet
    test: TrainingSet


@dataclass(frozen=True)
class Evaluator:
    """Fits and scores learners under the user's class weights and costs."""

    names: list[str]
    weights: Floats  # of the classes, in fitting
    costs: Floats

    def weighted(self, dataset: TrainingSet) -> TrainingSet:
        return replace(dataset, weights=dataset.weights * self.weights[dataset.classes])

    def cross_val_predict(self, learner: Learner, folds: Sequence[Fold]) -> list[Floats]:
        def predict(fold: Fold) -> Floats:
            fitted = learner.fit(self.weighted(fold.train))
            return class_probabilities(fitted, fold.test.data, len(self.names), fold.train.shares())

        # Filters are shared by the threads, so one that a fit sets for itself may be gone too soon.
        with serial_blas(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return map_in_threads(predict, folds)

    def loss(self, test: TrainingSet, proba: Floats) -> float:
        """With unequal costs, those. Otherwise the Brier score, which is steadier than a count of errors."""
        truth = np.eye(len(self.names))
        if (self.costs != 1 - truth).any():
            return float(self.weighted(test).weights @ self.costs[test.classes, least_cost_classes(proba, self.costs)])
        return float(self.weighted(test).weights @ ((proba - truth[test.classes]) ** 2).sum(axis=1))

    def scores(self, folds: Sequence[Fold], probas: Sequence[Floats]) -> ClassifierScores:
        size, proba = len(self.names), np.vstack(probas)
        classes = np.concatenate([test.classes for _, test in folds])
        weights = np.concatenate([test.weights for _, test in folds])
        cells = classes * size + least_cost_classes(proba, self.costs)
        matrix = np.bincount(cells, weights / weights.sum(), size * size).reshape(size, size)
        accuracies = [
            np.average(least_cost_classes(proba, self.costs) == test.classes, weights=test.weights)
            for (_, test), proba in zip(folds, probas, strict=True)
        ]
        by_class, curves = [], []
        for label in np.unique(classes).tolist():
            name, right, predicted, area = self.names[label], matrix[label, label], matrix[:, label].sum(), None
            if (classes != label).any():
                false, true, _ = roc_curve(classes == label, proba[:, label], sample_weight=weights)
                drawn = np.unique(np.linspace(0, len(true) - 1, _POINTS_OF_A_CURVE).astype(int))
                area = float(auc(false, true))
                curves.append(Curve(name, label + 1, false[drawn].round(4).tolist(), true[drawn].round(4).tolist()))
            precision, recall = float(right / predicted) if predicted else None, float(right / matrix[label].sum())
            by_class.append(ClassScore(name, int((classes == label).sum()), precision, recall, area))
        return ClassifierScores(
            len(classes),
            float(np.trace(matrix)),
            float(np.std(accuracies, ddof=1) / np.sqrt(len(folds))) if len(folds) > 1 else None,
            float(np.mean([score.recall for score in by_class])),
            float(matrix.sum(axis=1).max()),
            float((matrix * self.costs).sum()),
            np.round(matrix * len(classes)).astype(int).tolist(),
            by_class,
            curves,
        )

    def select(
        self, learners: Sequence[Learner], folds: Sequence[Fold]
    ) -> tuple[Learner, ClassifierScores, dict[str, float]]:
        """The learner with the least loss, the scores of choosing in that way, and each method's own accuracy."""
        probas = {}
        for learner in learners:
            progress.stage(f"Cross-validating {learner.method}")
            with progress.speaking(False):
                probas[learner.method] = self.cross_val_predict(learner, folds)
        losses = np.array([self._losses(folds, probas) for probas in probas.values()])
        with progress.speaking(False):
            scores = self.scores(folds, self._nested_proba(learners, folds, list(probas.values()), losses))
        accuracies = {method: self.scores(folds, probas).accuracy for method, probas in probas.items()}
        return learners[losses.sum(axis=1).argmin()], scores, accuracies

    def _losses(self, folds: Sequence[Fold], probas: Sequence[Floats]) -> list[float]:
        return [self.loss(test, proba) for (_, test), proba in zip(folds, probas, strict=True)]

    def _nested_proba(
        self, learners: Sequence[Learner], folds: Sequence[Fold], probas: list[list[Floats]], losses: Floats
    ) -> list[Floats]:
        """Each fold's probabilities by a method chosen without it, so that choosing does not flatter the score.

        The other folds' losses will do, unless the score is so unsure that luck could pick the method: their models
        learned from this fold. Then each fold's training rows choose by a cross-validation of their own.
        """
        others = losses.sum(axis=1, keepdims=True) - losses
        chosen = [probas[winner][fold] for fold, winner in enumerate(others.argmin(axis=0).tolist())]
        if len(learners) == 1:
            return chosen
        accuracy, units = self.scores(folds, chosen).accuracy, folds[0].train.units + folds[0].test.units
        if accuracy * (1 - accuracy) / units < _UNSURE**2 or min(train.units for train, _ in folds) < _INNER_FOLDS:
            return chosen
        inner = []
        for train, _ in folds:
            fold_of = train.folds(_INNER_FOLDS, learners[0].seed)
            inner += [Fold(train.rows(fold_of != fold), train.rows(fold_of == fold)) for fold in range(_INNER_FOLDS)]
        inner_losses = [self._losses(inner, self.cross_val_predict(learner, inner)) for learner in learners]
        winners = np.reshape(inner_losses, (len(learners), len(folds), _INNER_FOLDS)).sum(axis=2).argmin(axis=0)
        return [probas[winner][fold] for fold, winner in enumerate(winners.tolist())]
