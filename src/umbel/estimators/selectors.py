"""Feature selection as scikit-learn transformers."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, Self, get_args

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from umbel.core.arrays import Bools
from umbel.core.errors import UmbelError
from umbel.core.selecting import UNSUPERVISED, Classifier, Criterion, SearchName, Selecting
from umbel.estimators.inputs import TableEstimator, select_from
from umbel.lazy import sql
from umbel.methods.feature_selection.relief import relief_weights
from umbel.methods.feature_selection.select import above_noise, choose

_COUNT = Interval(Integral, 1, None, closed="left")
_SHARED: dict[str, list[Any]] = {
    "n_features_to_select": [_COUNT, None],
    "n_neighbors": [_COUNT],
    "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
    "random_state": ["random_state"],
}


class _Selector(SelectorMixin, TableEstimator):  # type: ignore[misc]
    support_: Bools
    random_state: Any

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def _keep(self, places: Sequence[int]) -> None:
        """If no column stands out, none is dropped."""
        self.support_ = np.isin(np.arange(self.n_features_in_), places) | (not len(places))

    def _seed(self) -> int:
        state = self.random_state
        return int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31))

    def to_sql(self, table: str, columns: Sequence[str] | None = None) -> str:
        """A SELECT of the kept columns."""
        names = np.array(self._column_names(columns), object)[self.support_]
        return select_from(table, [(name, sql.column(name)) for name in names])


class ReliefF(_Selector):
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

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = _SHARED | {"max_samples": [_COUNT]}

    def __init__(
        self,
        n_neighbors: int = 10,
        *,
        n_features_to_select: int | None = None,
        max_samples: int = 20_000,
        categorical_features: Any = "from_dtype",
        random_state: Any = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_features_to_select = n_features_to_select
        self.max_samples = max_samples
        self.categorical_features = categorical_features
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """A weight says how much a row counts, as the row that is looked at and among its neighbours."""
        self._validate_params()
        self._require_classes(y, "ReliefF")
        examples = self._examples(*self._values(X, self.categorical_features, reset=True), y, sample_weight)
        if (count := self.n_features_to_select or 0) > examples.width:
            raise UmbelError(f"Cannot keep {count} of {examples.width} feature(s).")
        weights = self.feature_importances_ = relief_weights(examples, self.n_neighbors, self.max_samples, self._seed())
        self._keep(
            (np.argsort(-weights, kind="stable")[:count] if count else np.flatnonzero(above_noise(weights))).tolist()
        )
        return self


class FeatureSelector(_Selector):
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

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = _SHARED | {
        "criterion": [StrOptions(set(get_args(Criterion))), None],
        "search": [StrOptions(set(get_args(SearchName))), None],
        "estimator": [StrOptions(set(get_args(Classifier))), HasMethods(["fit", "predict"])],
        "cv": [Interval(Integral, 2, None, closed="left")],
        "balance": [StrOptions({"auto", "yes", "no"})],
        "add": [Interval(Integral, 0, None, closed="left")],
        "drop": [Interval(Integral, 0, None, closed="left")],
        "n_trials": [_COUNT],
        "n_clusters": [_COUNT, None],
    }

    def __init__(
        self,
        criterion: str | None = None,
        search: str | None = None,
        *,
        n_features_to_select: int | None = None,
        estimator: Any = "bayes",
        cv: int = 5,
        balance: str = "auto",
        add: int = 2,
        drop: int = 1,
        n_trials: int = 1000,
        n_neighbors: int = 10,
        n_clusters: int | None = None,
        categorical_features: Any = "from_dtype",
        random_state: Any = 0,
    ) -> None:
        self.criterion = criterion
        self.search = search
        self.n_features_to_select = n_features_to_select
        self.estimator = estimator
        self.cv = cv
        self.balance = balance
        self.add = add
        self.drop = drop
        self.n_trials = n_trials
        self.n_neighbors = n_neighbors
        self.n_clusters = n_clusters
        self.categorical_features = categorical_features
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._validate_params()
        if self.criterion in UNSUPERVISED:
            y = None
        elif self.criterion:
            self._require_classes(y, f"The criterion {self.criterion}")
        how = Selecting(
            self.criterion, self.search, self.n_features_to_select, self.estimator, self.cv, self.add, self.drop,
            self.n_trials, self.n_neighbors, self.n_clusters, self._seed(), self.balance,
        ).settled(y is not None)  # fmt: skip
        values, is_category = self._values(X, self.categorical_features, reset=True)
        choice = choose(self._examples(values, is_category, y, sample_weight, how.criterion == "correlation"), how)
        self.scores_, self.ranking_, self.subsets_ = choice.scores, np.argsort(choice.ranking) + 1, choice.records
        self._keep(choice.kept)
        return self
