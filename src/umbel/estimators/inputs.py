"""What the transformers share: reading X and y as scikit-learn does, and writing a SELECT."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError
from umbel.estimators.base import Estimator, check_weights
from umbel.estimators.mixed_inputs import CategoryEncoder
from umbel.lazy import sql
from umbel.methods.training_set import TrainingSet, are_amounts, as_counts

_CHECKS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class TableEstimator(Estimator):
    """A row with no class, or of weight 0, takes no part."""

    def _values(self, X: Any, categorical: Any, reset: bool) -> tuple[Floats, Bools]:
        """With categories as their codes, and which columns those are."""
        if reset:
            self._encoder: CategoryEncoder = CategoryEncoder.fit(X, categorical)
        for index, (name, dtype) in enumerate(X.dtypes.items() if isinstance(X, pd.DataFrame) else ()):
            is_text = dtype.kind == "O" and any(isinstance(cell, str) for cell in X.iloc[:, index].unique())
            if index not in self._encoder.levels and (dtype.kind in "Mm" or is_text):
                what = "text" if is_text else "dates"
                remedy = "Pass numbers, or use the step, which takes any table."
                raise UmbelError(f"Column '{name}' holds {what}.", remedy=remedy)
        if not self._encoder.levels:
            values = validate_data(self, X, reset=reset, **_CHECKS)
            return values, np.zeros(values.shape[1], bool)
        validate_data(self, X, reset=reset, skip_check_array=True)
        data = self._encoder.encode(X, **_CHECKS)
        is_category = np.isin(np.arange(self.n_features_in_), list(self._encoder.levels))
        values = np.empty((len(data), len(is_category)))
        values[:, ~is_category], values[:, is_category] = data.values, np.where(data.codes < 0, np.nan, data.codes)
        return values, is_category

    def _examples(
        self, values: Floats, is_category: Bools, y: Any, sample_weight: Any, allows_amounts: bool = False
    ) -> TrainingSet:
        weights = np.broadcast_to(1.0, len(values))
        if sample_weight is not None:
            weights = as_counts(check_weights(sample_weight, len(values)))
        examples = TrainingSet(values, is_category, np.zeros(len(values), np.int64), weights)
        if y is None:
            return examples if sample_weight is None else examples.rows(weights > 0)
        check_consistent_length(values, y := column_or_1d(y, warn=True))
        classes, names = _encode_classes(y)
        if sample_weight is not None or classes.min() < 0:
            kept = (weights > 0) & (classes >= 0)
            examples, (classes, names) = examples.rows(kept), _encode_classes(y := y[kept])
        if len(names) < 2:
            raise UmbelError(f"y has {'one class' if len(names) else 'no value'}, so there is nothing to tell apart.")
        if y.dtype.kind in "iuf" and are_amounts(len(names), len(y), bool((names % 1).any()), allows_amounts):
            if not allows_amounts:
                raise UmbelError("Unknown label type: y looks like a measurement, and classes are needed.")
            return TrainingSet(examples.values, is_category, examples.classes, examples.weights, y.astype(float))
        self.classes_ = names
        return TrainingSet(examples.values, is_category, classes, examples.weights)

    def _require_classes(self, y: Any, why: str) -> None:
        if y is None:
            raise UmbelError(f"{why} requires y to be passed, but the target y is None. It needs each row's class.")

    def _column_names(self, given: Sequence[str] | None) -> list[str]:
        check_is_fitted(self)
        return [str(name) for name in OneToOneFeatureMixin.get_feature_names_out(self, given)]


def _encode_classes(y: np.ndarray) -> tuple[Ints, np.ndarray]:
    """Sorted classes. Small whole numbers need no hashing."""
    if y.dtype.kind in "iub" and len(y) and y.min() >= 0 and y.max() < 2**16:
        present = np.bincount(y := y.astype(np.int64, copy=False)) > 0
        return y if present.all() else (np.cumsum(present) - 1)[y], np.flatnonzero(present)
    codes, names = pd.factorize(y, sort=True)
    return codes, np.asarray(names)


def select_from(table: str, columns: Sequence[tuple[str, str]]) -> str:
    """`columns` has each name and its SQL."""
    terms = [term if term == sql.column(name) else f"{term} AS {sql.column(name)}" for name, term in columns]
    return f"SELECT {', '.join(terms)} FROM {'.'.join(map(sql.column, table.split('.')))}"
