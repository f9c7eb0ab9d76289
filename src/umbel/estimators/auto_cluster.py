"""The default method as a scikit-learn estimator."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from umbel.core.arrays import Floats, Ints
from umbel.estimators import base
from umbel.estimators.mixed_inputs import CategoryEncoder
from umbel.methods.auto.discover import DefaultSearch
from umbel.methods.auto.options import MixtureOptions
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.screening.vectors import looks_like_embedding

_CHECKS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


@dataclass(eq=False, repr=False)
class AutoCluster(ClusterMixin, base.Estimator):  # type: ignore[misc]
    """Chooses the columns, the method and the number of clusters, as `umbel.cluster` does. NaN is a blank.

    Every column of X is a candidate, so drop identifiers first. A data frame's text columns are categories.

    Parameters
    ----------
    n_clusters
        By default the evidence decides, and may find a single cluster.
    random_state
        Accepted as scikit-learn's clusterers do. The rows' own values order the search, so it changes nothing.

    Attributes
    ----------
    labels_
        From 0, for the largest cluster. A row with nothing known gets -1.
    n_clusters_, weak_
        How many there are, and whether some have no clear gap between them.
    stability_
        Each cluster's overlap with its likest when the whole method runs again on part of the rows.
    """

    n_clusters: base.OptionalCount = None
    random_state: base.RandomState = 0

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._check_parameters()
        self._encoder = CategoryEncoder.fit(X, "from_dtype")
        data = self._data(X, reset=True)
        weights = None if sample_weight is None else base.check_weights(sample_weight, len(data))
        options = MixtureOptions(by_angle=not data.levels and looks_like_embedding(data.values))
        discovery = DefaultSearch(data, weights, options).discovery(self.n_clusters)
        discovery, self.stability_ = discovery.with_stability()
        self._model, self._columns = discovery.model, discovery.columns
        self.n_clusters_, self.weak_ = discovery.model.size, discovery.is_weak
        self.labels_ = self._labels(data)
        return self

    def predict(self, X: Any) -> Ints:
        check_is_fitted(self)
        return self._labels(self._data(X, reset=False))

    def predict_proba(self, X: Any) -> Floats:
        """A column for each cluster. They allow for the chance that a rerun would draw the clusters otherwise."""
        check_is_fitted(self)
        with serial_blas():
            return self._model.predict_proba(self._data(X, reset=False).columns(self._columns))

    def _labels(self, data: Data) -> Ints:
        with serial_blas():
            return self._model.label(data.columns(self._columns)).labels

    def _data(self, X: Any, reset: bool) -> Data:
        if not self._encoder.levels:
            return Data.of_values(validate_data(self, X, reset=reset, ensure_min_samples=2 if reset else 1, **_CHECKS))
        validate_data(self, X, reset=reset, skip_check_array=True)
        return self._encoder.encode(X, **_CHECKS)
