"""mvReliefF as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from umbel.columns.encoding import Input, encode
from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, pick_name
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.multiview.embedding import scales_of
from umbel.methods.multiview.relief import VARIANTS, view_weights
from umbel.methods.multiview.selection import View, labels_alone
from umbel.methods.training_set import TrainingSet
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import open_table
from umbel.tables.table import Column


@dataclass(eq=False, repr=False)
class MultiViewReliefF(BaseEstimator):  # type: ignore[misc]
    """Weighs each view's columns by how well they tell apart the k-means clusters of the other views.

    It is a reconstruction: only the names of the variants are published. Blanks and text columns are accepted.

    Parameters
    ----------
    n_clusters
        How many clusters each view is cut into.
    variant
        'base'; 'md' finds neighbours by the mean distance in all views; with 'mh' a hit shares its cluster in every
        view; 'mdmh' is both.
    n_neighbors
        How many hits, and how many misses of each class.
    max_samples
        Past this many rows, a sample of them look for their neighbours.
    random_state
        Sets the starts of k-means and the sample.

    Attributes
    ----------
    feature_importances_
        An array for each view.
    view_labels_
        Each view's own clusters.
    """

    n_clusters: int = 3
    variant: str = "base"
    n_neighbors: int = 10
    max_samples: int = 2000
    random_state: int | None = 0

    def fit(self, X: Sequence[Any], y: None = None) -> Self:
        """`X` is a list of views with the same rows."""
        if not isinstance(X, list | tuple) or len(X) < 2 or len({len(view) for view in X}) > 1:
            raise UmbelError("Give a list of two views or more, with the same rows.")
        if self.n_clusters < 2 or min(self.n_neighbors, self.max_samples) < 1:
            raise UmbelError("n_clusters must be 2 or more, and n_neighbors and max_samples 1 or more.")
        random, variant = np.random.default_rng(self.random_state), pick_name(self.variant, VARIANTS, "variant")
        (encoded, orders), seed = zip(*map(_data_of, X), strict=True), int(random.integers(2**32))
        with serial_blas():
            labels = [labels_alone(View(data, scales_of(data)).points(), self.n_clusters, seed) for data in encoded]
        views = list(map(TrainingSet.of_data, encoded, labels))
        others = [[*labels[:index], *labels[index + 1 :]] for index in range(len(X))]
        sample = random.permutation(len(X[0]))[: self.max_samples]
        means = [weights.mean(axis=0) for weights in view_weights(views, others, variant, self.n_neighbors, sample)]
        self.feature_importances_ = [mean[np.argsort(order)] for mean, order in zip(means, orders, strict=True)]
        self.view_labels_ = labels
        return self

    def transform(self, X: Sequence[Any]) -> list[Any]:
        """Each view's columns that weigh more than its mean, and at least one."""
        check_is_fitted(self)
        return [_best_columns(view, weights) for view, weights in zip(X, self.feature_importances_, strict=True)]

    def fit_transform(self, X: Sequence[Any], y: None = None) -> list[Any]:
        return self.fit(X).transform(X)


def _best_columns(view: Any, weights: Floats) -> Any:
    kept = np.flatnonzero((weights > weights.mean()) | (weights == weights.max())).tolist()
    if isinstance(view, pa.Table | pa.RecordBatch):
        return view.select(kept)
    return view.take(kept, axis=1) if isinstance(view, pd.DataFrame) else view[:, kept]


def _data_of(view: Any) -> tuple[Data, list[int]]:
    """And the position in the view of each of its columns."""
    if not hasattr(view, "columns"):
        values = check_array(view, dtype=np.float64, ensure_all_finite="allow-nan")
        return Data.of_values(values), list(range(values.shape[1]))
    table = open_table(view.reset_index(drop=True) if isinstance(view, pd.DataFrame) else view, ReadOptions())
    inputs = list(map(_input_for, table.columns))
    order = sorted(range(len(inputs)), key=lambda index: inputs[index].type == "category")
    return encode(table, [inputs[index] for index in order]).data, order


def _input_for(column: Column) -> Input:
    if column.is_number or column.is_date:
        return Input(column.name, "number" if column.is_number else "date")
    return Input(column.name, "category", tuple(column.categories[1]) or ("",))
