"""Chooses among methods by rows that they have not seen."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from umbel.columns.encoding import Input
from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.core.threads import map_in_threads
from umbel.methods.compiling import serial_blas
from umbel.methods.training_set import TrainingSet

_INNER_FOLDS = 2
_UNSURE = 0.03  # a standard error of the accuracy, or of R²

Fitted_co = TypeVar("Fitted_co", covariant=True)
Fitted = TypeVar("Fitted")


class Learner(Protocol[Fitted_co]):
    @property
    def method(self) -> str: ...

    @property
    def seed(self) -> int: ...

    def fit(self, training: TrainingSet) -> Fitted_co: ...


class Fold(NamedTuple):
    train: TrainingSet
    test: TrainingSet
    inputs: list[Input]  # a step that is fitted again may make other columns in each fold


@dataclass(frozen=True)
class Trial(Generic[Fitted]):
    """A learner's model of each fold, and what that predicts for the fold's test rows."""

    learner: Learner[Fitted]
    models: list[Fitted]
    predictions: list[Floats]


@dataclass(frozen=True)
class Selection(Generic[Fitted]):
    trials: list[Trial[Fitted]]
    best: Trial[Fitted]
    predictions: list[Floats]  # each fold's, by a method that was chosen without it


class Validator(ABC, Generic[Fitted]):
    """A subclass says what is predicted, and what an error costs."""

    @abstractmethod
    def predict(self, model: Fitted, fold: Fold) -> Floats: ...

    @abstractmethod
    def loss(self, test: TrainingSet, predictions: Floats) -> float: ...

    @abstractmethod
    def score_variance(self, folds: Sequence[Fold], predictions: Sequence[Floats]) -> float:
        """Of the score, were it taken of a single row."""

    def weighted(self, dataset: TrainingSet) -> TrainingSet:
        """As it is fitted."""
        return dataset

    def trial(self, learner: Learner[Fitted], folds: Sequence[Fold]) -> Trial[Fitted]:
        def tried(fold: Fold) -> tuple[Fitted, Floats]:
            return (model := learner.fit(self.weighted(fold.train))), self.predict(model, fold)

        # Filters are shared by the threads, so one that a fit sets for itself may be gone too soon.
        quiet = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
        with serial_blas(), quiet, progress.speaking(False):
            pairs = map_in_threads(tried, folds)
        return Trial(learner, [model for model, _ in pairs], [predictions for _, predictions in pairs])

    def select(self, learners: Sequence[Learner[Fitted]], folds: Sequence[Fold]) -> Selection[Fitted]:
        trials = []
        for learner in learners:
            progress.stage(f"Cross-validating {learner.method}")
            trials.append(self.trial(learner, folds))
        losses = np.array([self._losses(folds, trial) for trial in trials])
        return Selection(trials, trials[losses.sum(axis=1).argmin()], self._nested(trials, folds, losses))

    def _losses(self, folds: Sequence[Fold], trial: Trial[Fitted]) -> list[float]:
        return [self.loss(fold.test, own) for fold, own in zip(folds, trial.predictions, strict=True)]

    def _nested(self, trials: Sequence[Trial[Fitted]], folds: Sequence[Fold], losses: Floats) -> list[Floats]:
        """Each fold's predictions by a method chosen without it, so that choosing does not flatter the score.

        The other folds' losses will do, unless the score is so unsure that luck could pick the method: their models
        learned from this fold. Then each fold's training rows choose by a cross-validation of their own.
        """
        others = losses.sum(axis=1, keepdims=True) - losses
        chosen = [trials[winner].predictions[fold] for fold, winner in enumerate(others.argmin(axis=0).tolist())]
        if len(trials) == 1 or min(fold.train.units for fold in folds) < _INNER_FOLDS:
            return chosen
        if self.score_variance(folds, chosen) / (folds[0].train.units + folds[0].test.units) < _UNSURE**2:
            return chosen
        inner = []
        for train, _, inputs in folds:
            part_of = train.folds(_INNER_FOLDS, trials[0].learner.seed)
            parts = (part_of == part for part in range(_INNER_FOLDS))
            inner += [Fold(train.rows(~is_test), train.rows(is_test), inputs) for is_test in parts]
        inner_losses = [self._losses(inner, self.trial(trial.learner, inner)) for trial in trials]
        winners = np.reshape(inner_losses, (len(trials), len(folds), _INNER_FOLDS)).sum(axis=2).argmin(axis=0)
        return [trials[winner].predictions[fold] for fold, winner in enumerate(winners.tolist())]
