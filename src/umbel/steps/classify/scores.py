"""Scores classifiers on rows that they have not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import auc, roc_curve

from umbel.core.arrays import Floats
from umbel.methods.classification.models import Classifier, least_cost_classes
from umbel.methods.training_set import TrainingSet
from umbel.steps.classify.model import class_probabilities
from umbel.steps.classify.summary import ClassifierScores, ClassScore, Curve
from umbel.steps.supervised.validation import Fold, Validator

_POINTS_OF_A_CURVE = 200


@dataclass(frozen=True)
class Evaluator(Validator[Classifier]):
    """Fits and scores learners under the user's class weights and costs."""

    names: list[str]
    weights: Floats  # of the classes, in fitting
    costs: Floats

    def weighted(self, dataset: TrainingSet) -> TrainingSet:
        return replace(dataset, weights=dataset.weights * self.weights[dataset.classes])

    def predict(self, model: Classifier, fold: Fold) -> Floats:
        return class_probabilities(model, fold.test.data, len(self.names), fold.train.shares())

    def score_variance(self, folds: Sequence[Fold], predictions: Sequence[Floats]) -> float:
        return (accuracy := self.scores(folds, predictions).accuracy) * (1 - accuracy)

    def loss(self, test: TrainingSet, proba: Floats) -> float:
        """With unequal costs, those. Otherwise the Brier score, which is steadier than a count of errors."""
        truth = np.eye(len(self.names))
        if (self.costs != 1 - truth).any():
            return float(self.weighted(test).weights @ self.costs[test.classes, least_cost_classes(proba, self.costs)])
        return float(self.weighted(test).weights @ ((proba - truth[test.classes]) ** 2).sum(axis=1))

    def scores(self, folds: Sequence[Fold], probas: Sequence[Floats]) -> ClassifierScores:
        size, proba = len(self.names), np.vstack(probas)
        classes = np.concatenate([test.classes for _, test, _ in folds])
        weights = np.concatenate([test.weights for _, test, _ in folds])
        cells = classes * size + least_cost_classes(proba, self.costs)
        matrix = np.bincount(cells, weights / weights.sum(), size * size).reshape(size, size)
        accuracies = [
            np.average(least_cost_classes(proba, self.costs) == test.classes, weights=test.weights)
            for (_, test, _), proba in zip(folds, probas, strict=True)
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
