"""Scores classifiers on rows that they have not seen."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import auc, roc_curve

from umbel.core.arrays import Floats
from umbel.core.threads import map_in_threads
from umbel.methods.classification.fit import Learner
from umbel.methods.classification.models import decided
from umbel.methods.classification.training_set import Lesson
from umbel.methods.compiling import serial_blas
from umbel.steps.classify.model import chances_of
from umbel.steps.classify.summary import ClassScore, Curve, Scores

_POINTS_OF_A_CURVE, _INNER_FOLDS = 200, 2
_UNSURE = 0.03  # a standard error of the accuracy


class Trial(NamedTuple):
    train: Lesson
    test: Lesson


@dataclass(frozen=True)
class Judge:
    names: list[str]
    weights: Floats  # of the classes, in fitting
    costs: Floats

    def weighted(self, lesson: Lesson) -> Lesson:
        return replace(lesson, weights=lesson.weights * self.weights[lesson.classes])

    def chances(self, learner: Learner, trials: Sequence[Trial]) -> list[Floats]:
        def of(trial: Trial) -> Floats:
            fitted = learner.fit(self.weighted(trial.train))
            return chances_of(fitted, trial.test.data, len(self.names), trial.train.shares())

        # Filters are shared by the threads, so one that a fit sets for itself may be gone too soon.
        with serial_blas(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return map_in_threads(of, trials)

    def loss(self, test: Lesson, chances: Floats) -> float:
        """With unequal costs, those. Otherwise the Brier score, which is steadier than a count of errors."""
        truth = np.eye(len(self.names))
        if (self.costs != 1 - truth).any():
            return float(self.weighted(test).weights @ self.costs[test.classes, decided(chances, self.costs)])
        return float(self.weighted(test).weights @ ((chances - truth[test.classes]) ** 2).sum(axis=1))

    def scores(self, trials: Sequence[Trial], each: Sequence[Floats]) -> Scores:
        size, chances = len(self.names), np.vstack(each)
        classes, weights = (
            np.concatenate([getattr(one.test, name) for one in trials]) for name in ("classes", "weights")
        )
        cells = classes * size + decided(chances, self.costs)
        matrix = np.bincount(cells, weights / weights.sum(), size * size).reshape(size, size)
        folds = [
            np.average(decided(own, self.costs) == one.test.classes, weights=one.test.weights)
            for one, own in zip(trials, each, strict=True)
        ]
        listed, curves = [], []
        for label in np.unique(classes).tolist():
            name, right, said, area = self.names[label], matrix[label, label], matrix[:, label].sum(), None
            if (classes != label).any():
                false, true, _ = roc_curve(classes == label, chances[:, label], sample_weight=weights)
                kept = np.unique(np.linspace(0, len(true) - 1, _POINTS_OF_A_CURVE).astype(int))
                area = float(auc(false, true))
                curves.append(Curve(name, label + 1, false[kept].round(4).tolist(), true[kept].round(4).tolist()))
            precision = float(right / said) if said else None
            listed.append(
                ClassScore(name, int((classes == label).sum()), precision, float(right / matrix[label].sum()), area)
            )
        return Scores(
            len(classes),
            float(np.trace(matrix)),
            float(np.std(folds, ddof=1) / np.sqrt(len(folds))) if len(folds) > 1 else None,
            float(np.mean([one.recall for one in listed])),
            float(matrix.sum(axis=1).max()),
            float((matrix * self.costs).sum()),
            np.round(matrix * len(classes)).astype(int).tolist(),
            listed,
            curves,
        )


def fairly_chosen(
    judge: Judge,
    learners: Sequence[Learner],
    trials: Sequence[Trial],
    chances: Sequence[Sequence[Floats]],
    losses: Floats,
) -> list[Floats]:
    """Each fold's chances by a method that was chosen without it, so that choosing does not flatter the score.

    The other folds' losses will do, unless the score is so unsure that luck could pick the method: their models learned
    from this fold. Then each fold's training rows choose by a cross-validation of their own.
    """
    others = losses.sum(axis=1, keepdims=True) - losses
    chosen = [chances[winner][fold] for fold, winner in enumerate(others.argmin(axis=0).tolist())]
    if len(learners) == 1:
        return chosen
    accuracy, units = judge.scores(trials, chosen).accuracy, trials[0].train.units + trials[0].test.units
    if accuracy * (1 - accuracy) / units < _UNSURE**2 or min(trial.train.units for trial in trials) < _INNER_FOLDS:
        return chosen
    inner = []
    for train, _ in trials:
        folds = train.folds(_INNER_FOLDS, learners[0].seed)
        inner += [Trial(train.rows(folds != fold), train.rows(folds == fold)) for fold in range(_INNER_FOLDS)]
    own = [list(map(judge.loss, (trial.test for trial in inner), judge.chances(one, inner))) for one in learners]
    winners = np.reshape(own, (len(learners), len(trials), _INNER_FOLDS)).sum(axis=2).argmin(axis=0)
    return [chances[winner][fold] for fold, winner in enumerate(winners.tolist())]
