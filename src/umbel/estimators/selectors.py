"""Feature selection as scikit-learn transformers."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Annotated, Any, Self, get_args

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from umbel.core.arrays import Bools
from umbel.core.errors import UmbelError
from umbel.core.selecting import UNSUPERVISED, Classifier, Criterion, SearchName, SelectionOptions
from umbel.estimators import base
from umbel.estimators.base import NONE, Accepts, Count, OptionalCount, integer_from, one_of
from umbel.estimators.inputs import TableEstimator, select_from
from umbel.lazy import sql
from umbel.methods.feature_selection.relief import relief_weights
from umbel.methods.feature_selection.select import above_noise, select_features

_CLASSIFIER = Accepts("a classifier", lambda value: hasattr(value, "fit") and hasattr(value, "predict"))


class _ColumnSelector(SelectorMixin, TableEstimator):  # type: ignore[misc]
    support_: Bools
    random_state: base.RandomState

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def _keep(self, columns: Sequence[int]) -> None:
        """If no column stands out, none is dropped."""
        self.support_ = np.isin(np.arange(self.n_features_in_), columns) | (not len(columns))

    def _seed(self) -> int:
        state = self.random_state
        return int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31))

    def to_sql(self, table: str, columns: Sequence[str] | None = None) -> str:
        """A SELECT of the kept columns."""
        names = np.array(self._column_names(columns), object)[self.support_]
        return select_from(table, [(name, sql.column(name)) for name in names])


@dataclass(eq=False, repr=False)
class ReliefF(_ColumnSelector):
    """Weighs each column by how well it tells a row from its nearest rows of other classes. NaN is a blank.

    Parameters
    ----------
    n_neighbors
        How many rows of each class a row is compared with.
    n_features_to_select
        How many columns `transform` keeps. By default those that stand out from noise.
    max_samples
        Past this many rows, a sample of them look for their neighbours among all.
    categorical_features
        Positions, names or a mask. "from_dtype" takes a data frame's columns of text, categories and booleans.

    Attributes
    ----------
    feature_importances_
        Each column's weight, from -1 to 1.
    """

    n_neighbors: Count = 10
    _: KW_ONLY
    n_features_to_select: OptionalCount = None
    max_samples: Count = 20_000
    categorical_features: base.CategoricalFeatures = "from_dtype"
    random_state: base.RandomState = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """A weight says how much a row counts, as the row that is looked at and among its neighbours."""
        self._check_parameters()
        self._require_classes(y, "ReliefF")
        examples = self._examples(*self._values(X, self.categorical_features, reset=True), y, sample_weight)
        if (count := self.n_features_to_select or 0) > examples.width:
            raise UmbelError(f"Cannot keep {count} of {examples.width} feature(s).")
        weights = self.feature_importances_ = relief_weights(examples, self.n_neighbors, self.max_samples, self._seed())
        kept = np.argsort(-weights, kind="stable")[:count] if count else np.flatnonzero(above_noise(weights))
        self._keep(kept.tolist())
        return self


@dataclass(eq=False, repr=False)
class FeatureSelector(_ColumnSelector):
    """Keeps the columns that a filter or a wrapper finds best, alone or as a set. It is the `features` step.

    Parameters
    ----------
    criterion
        "accuracy"; the filters "chi2", "entropy", "dependence", "information", "correlation" and "relief"; or, with no
        y, "separability" or "likelihood". By default the first that fits.
    search
        "rank", "forward", "backward", "stepwise", "floating", "floating-backward", "adaptive" or "random".
    n_features_to_select
        By default the evidence decides.
    estimator, cv
        For "accuracy": "bayes", "tree", "neighbours", "logistic" or any classifier, and the number of folds.
    balance
        Whether each class counts alike in the accuracy: "yes", "no", or "auto" if one has over 75% of the rows.
    add, drop, n_trials, n_neighbors, n_clusters
        For "stepwise", "random", "relief", and the criteria for clustering.

    Attributes
    ----------
    support_, scores_, ranking_
        For each column: whether it is kept, its score alone, and its rank by that, from 1.
    subsets_
        The best subset that the search met of each size, with its score.
    """

    criterion: Annotated[str | None, one_of(*get_args(Criterion)), NONE] = None
    search: Annotated[str | None, one_of(*get_args(SearchName)), NONE] = None
    _: KW_ONLY
    n_features_to_select: OptionalCount = None
    estimator: Annotated[Any, one_of(*get_args(Classifier)), _CLASSIFIER] = "bayes"
    cv: Annotated[int, integer_from(2)] = 5
    balance: Annotated[str, one_of("auto", "yes", "no")] = "auto"
    add: Annotated[int, integer_from(0)] = 2
    drop: Annotated[int, integer_from(0)] = 1
    n_trials: Count = 1000
    n_neighbors: Count = 10
    n_clusters: OptionalCount = None
    categorical_features: base.CategoricalFeatures = "from_dtype"
    random_state: base.RandomState = 0

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._check_parameters()
        if self.criterion in UNSUPERVISED:
            y = None
        elif self.criterion:
            self._require_classes(y, f"The criterion {self.criterion}")
        options = SelectionOptions(
            self.criterion, self.search, self.n_features_to_select, self.estimator, self.cv, self.add, self.drop,
            self.n_trials, self.n_neighbors, self.n_clusters, self._seed(), self.balance,
        ).with_defaults(y is not None)  # fmt: skip
        values, is_category = self._values(X, self.categorical_features, reset=True)
        allows_amounts = options.criterion == "correlation"
        choice = select_features(self._examples(values, is_category, y, sample_weight, allows_amounts), options)
        self.scores_, self.ranking_, self.subsets_ = choice.scores, np.argsort(choice.ranking) + 1, choice.records
        self._keep(choice.kept)
        return self
