"""Scores a subset of columns by the cross-validated accuracy of a classifier that sees only them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError
from umbel.methods.feature_selection.filters import coded
from umbel.methods.feature_selection.searches import Subset
from umbel.methods.training_set import LOPSIDED, TrainingSet, cross_table

_MOST_CELLS = 300_000_000
_MOST_LEVELS = 30
_FEWEST_ROWS_BALANCED = 10


class Accuracy:
    """Bins, fills and scales are learned inside each fold."""

    def __init__(
        self, examples: TrainingSet, model: object, fold_count: int, seed: int, balance: str, folds: Ints | None = None
    ) -> None:
        """`folds` has each row's fold, if they are not to be dealt here."""
        if len(examples) * examples.width * examples.class_count > _MOST_CELLS:
            shape = f"{examples.width:,} columns in {examples.class_count:,} classes"
            raise UmbelError(f"{shape} are too many for a wrapper. Rank them with a filter first.", "criterion")
        folds = examples.folds(fold_count, seed) if folds is None else folds
        if not folds.any():
            raise UmbelError("Cross-validation needs more than 1 sample.")
        sizes = np.bincount(examples.classes, examples.weights)
        self.is_balanced = balance == "yes" or (balance == "auto" and bool(sizes.max() > LOPSIDED * sizes.sum()))
        # A class of a few rows would otherwise make the score mostly noise.
        least = _FEWEST_ROWS_BALANCED * examples.weights.mean()
        factors = 1 / np.maximum(sizes, least) if self.is_balanced else np.ones(len(sizes))
        worths = examples.weights * factors[examples.classes]
        self._examples = counted = replace(examples, weights=worths * examples.weights.sum() / worths.sum())
        splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
        self._predicted = (
            _BayesPredictor(examples, splits, counted.weights)
            if model == "bayes"
            else _ModelPredictor(counted, splits, model)
        )

    def __call__(self, subset: Subset) -> float:
        return float(np.average(self._predicted(subset) == self._examples.classes, weights=self._examples.weights))

    def hits(self, subset: Subset, rows: Bools) -> float:
        """The part of the accuracy that comes from these rows."""
        examples = self._examples
        commonest = np.bincount(examples.classes[~rows], examples.weights[~rows]).argmax()
        predicted = self._predicted(subset)[rows] if subset else commonest
        return float(examples.weights[rows] @ (predicted == examples.classes[rows]) / examples.weights.sum())

    @property
    def baseline(self) -> float:
        """Of always naming the commonest class."""
        return float(np.bincount(self._examples.classes, self._examples.weights).max() / self._examples.weights.sum())

    def error_of(self, accuracy: float) -> float:
        """Its standard error."""
        origins, weights = self._examples.origins, self._examples.weights
        if origins is not None:
            weights = np.asarray(np.bincount(np.unique(origins, return_inverse=True)[1], weights), float)
        return float(np.sqrt(max(accuracy * (1 - accuracy), 0) * (weights @ weights)) / weights.sum())


class _BayesPredictor:
    """Naive Bayes adds up a term for each column, so a subset costs no fitting."""

    def __init__(self, examples: TrainingSet, splits: Sequence[tuple[Ints, Ints]], worths: Floats) -> None:
        classes, weights, count = examples.classes, examples.weights, examples.class_count
        self._priors = np.empty((len(examples), count))
        self._terms = np.empty((examples.width, len(examples), count), np.float32)
        for train, test in splits:
            self._priors[test] = np.log(np.bincount(classes[train], worths[train], count) + 1e-300)
            trained = weights.copy()
            trained[test] = 0
            for column in range(examples.width):
                codes = coded(examples, column, train)
                counts = cross_table(codes, classes, trained, count)
                seen = counts.any(axis=1, keepdims=True)
                logs = np.log(counts + 1) - np.log(counts.sum(axis=0) + seen.sum())
                self._terms[column, test] = (logs * seen)[codes[test]]
        self._sum, self._summed = self._priors.copy(), set[int]()

    def __call__(self, subset: Subset) -> Ints:
        if len(self._summed.symmetric_difference(subset)) > len(subset):
            self._sum, self._summed = self._priors.copy(), set()
        for column in self._summed.symmetric_difference(subset):
            self._sum += -self._terms[column] if column in self._summed else self._terms[column]
        self._summed = set(subset)
        # Classes that tie must do so by whatever path the sum was reached.
        return np.asarray((self._sum - 1e-9 * np.arange(self._sum.shape[1])).argmax(axis=1))


class _ModelPredictor:
    def __init__(self, examples: TrainingSet, splits: Sequence[tuple[Ints, Ints]], model: object) -> None:
        self._examples, self._splits = examples, splits
        models = {
            "tree": DecisionTreeClassifier(criterion="entropy", min_samples_leaf=5, random_state=0),
            "neighbours": KNeighborsClassifier(min(5, *(len(train) for train, _ in splits))),
            "logistic": LogisticRegression(max_iter=1000),
        }
        self._model = models[model] if isinstance(model, str) else model

    def __call__(self, subset: Subset) -> Ints:
        examples, predicted = self._examples, np.empty(len(self._examples), np.int64)
        takes_weights = has_fit_parameter(self._model, "sample_weight")
        for train, test in self._splits:
            if np.ptp(classes := examples.classes[train]) == 0:
                predicted[test] = classes[0]
                continue
            X = np.hstack([self._features(column, train) for column in subset])
            weights = {"sample_weight": examples.weights[train]} if takes_weights else {}
            predicted[test] = clone(self._model).fit(X[train], classes, **weights).predict(X[test])
        return predicted

    def _features(self, column: int, train: Ints) -> Floats:
        """z-scores with 0 for a blank, or a 0/1 column for each common value."""
        values = self._examples.values[:, column]
        seen = values[train][np.isfinite(values[train])]
        if not len(seen):
            return np.zeros((len(values), 1))
        if self._examples.is_category[column]:
            levels, counts = np.unique(seen, return_counts=True)
            return np.asarray(values[:, None] == levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]], float)
        return np.asarray(np.where(np.isfinite(values), (values - seen.mean()) / (seen.std() or 1.0), 0.0)[:, None])
