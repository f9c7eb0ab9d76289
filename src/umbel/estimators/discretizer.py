"""Discretising and grouping as scikit-learn transformers."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, pick_name
from umbel.core.threads import map_columns
from umbel.estimators.base import BOOLEAN, NON_NEGATIVE, NONE, Count, OptionalArray, check_weights, number, one_of
from umbel.estimators.inputs import TableEstimator, select_from
from umbel.lazy import sql
from umbel.lazy.cells import Cell
from umbel.methods.discretisation.bins import SUPERVISED, Binning, Bins, at_cuts, find_bins, partial_rows
from umbel.methods.discretisation.kex import value_groups
from umbel.methods.discretisation.ordering import ordered
from umbel.methods.training_set import cross_table
from umbel.steps.preparing.transforming.bins import bin_names, bin_sql, group_names, group_sql

_Alpha: TypeAlias = Annotated[float, number("between 0 and 1", lambda value: 0 < value < 1)]
_Encoding: TypeAlias = Annotated[str, one_of("ordinal", "names")]


class _BinEncoder(OneToOneFeatureMixin, TransformerMixin, TableEstimator):  # type: ignore[misc]
    encode: str

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _results(self, names: Sequence[str]) -> list[Cell]:
        return list(names if self.encode == "names" else range(len(names)))

    def _encoded(self, codes: Sequence[Ints], names: Sequence[Sequence[str]]) -> np.ndarray:
        if self.encode == "names":
            return np.column_stack([np.array(labels, object)[code] for code, labels in zip(codes, names, strict=True)])
        return np.column_stack(codes)


@dataclass(eq=False, repr=False)
class Discretizer(_BinEncoder):
    """Cuts each column into bins. A bin includes its upper cut, and blanks have one more bin, after the others.

    Parameters
    ----------
    method
        "width", "frequency", "mdl" (Fayyad-Irani), "hellinger" (Lee-Shin), "kex" or "fuzzy" (fuzzy KEX).
    n_bins
        How many bins "width", "frequency" and "hellinger" make.
    cuts
        Cuts of your own: a list for each column, or a mapping from some columns' names or positions.
    alpha, min_rows
        The level of KEX's chi-square test, and the fewest rows in one of its intervals or in a bin of "hellinger".
    by_lift
        KEX codes a value by its most over-represented class, and not its commonest. This suits a rare class.
    encode
        Whether `transform` gives each bin's number ("ordinal") or its name ("names").

    Attributes
    ----------
    cuts_, n_bins_, bin_names_
        For each column. The last name is the blanks'.
    ramps_
        For each column of "fuzzy", the two ends of each ramp. Its cuts are their middles.
    """

    method: Annotated[str, one_of("width", "frequency", *SUPERVISED)] = "mdl"
    n_bins: Count = 5
    _: KW_ONLY
    cuts: OptionalArray = None
    alpha: _Alpha = 0.05
    min_rows: Annotated[float | None, NON_NEGATIVE, NONE] = None
    by_lift: Annotated[bool, BOOLEAN] = False
    encode: _Encoding = "ordinal"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.method in SUPERVISED and self.cuts is None
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """A row of weight w counts as w copies of itself."""
        self._check_parameters()
        values, is_category = self._values(X, None, reset=True)
        given = self._given_cuts()
        if needs_classes := self.method in SUPERVISED and len(given) < len(is_category):
            self._require_classes(y, f"The method {self.method}")
        examples = self._examples(values, is_category, y if needs_classes else None, sample_weight)
        binning = Binning(self.method, self.n_bins, self.alpha, self.min_rows, self.by_lift)
        weights = None if sample_weight is None else examples.weights
        class_count = len(self.classes_) if needs_classes else 1

        def bins_of(index: int) -> Bins:
            column = ordered(examples.values[:, index], examples.classes, weights, class_count)
            return at_cuts(given[index], column) if index in given else find_bins(column, binning)

        self._bins = map_columns(bins_of, range(examples.width), len(examples))
        self.cuts_ = [bins.cuts for bins in self._bins]
        self.ramps_ = [bins.gaps if bins.is_fuzzy else np.empty((0, 2)) for bins in self._bins]
        self.n_bins_ = np.array([len(cuts) + 1 for cuts in self.cuts_])
        self.bin_names_ = [bin_names(bins) for bins in self._bins]
        return self

    def transform(self, X: Any) -> Any:
        """A value on a ramp gets the bin that has more of it."""
        check_is_fitted(self)
        columns = self._values(X, None, reset=False)[0].T
        codes = [bins.codes(column) for bins, column in zip(self._bins, columns, strict=True)]
        return self._encoded(codes, self.bin_names_)

    def partial_rows(self, X: Any, sample_weight: Any = None) -> tuple[np.ndarray, Floats, Ints]:
        """Splits a row in two for each ramp that it is on. Returns the parts, their weights and their rows in X."""
        check_is_fitted(self)
        values = self._values(X, None, reset=False)[0]
        codes, shares, rows = partial_rows(self._bins, values)
        weights = check_weights(sample_weight, len(values))
        return self._encoded(list(codes.T), self.bin_names_), shares * weights[rows], rows

    def to_sql(self, table: str, columns: Sequence[str] | None = None) -> str:
        """A SELECT that does what `transform` does."""
        parts = zip(self._column_names(columns), self._bins, self.bin_names_, strict=True)
        terms = [(name, bin_sql(sql.column(name), bins, self._results(labels))) for name, bins, labels in parts]
        return select_from(table, terms)

    def _given_cuts(self) -> dict[int, Floats]:
        given = {} if self.cuts is None else self.cuts
        if not isinstance(given, Mapping):
            given = dict(enumerate([given] * self.n_features_in_ if all(map(np.isscalar, given)) else given))
            if len(given) != self.n_features_in_:
                raise UmbelError(f"cuts has {len(given)} lists, for {self.n_features_in_} columns.")
        names, by_column = list(getattr(self, "feature_names_in_", ())), {}
        for key, cuts in given.items():
            index = names.index(pick_name(key, names, "column")) if isinstance(key, str) else key
            by_column[index] = cuts = np.array(cuts, float).ravel()
            if index not in range(self.n_features_in_) or not np.isfinite(cuts).all() or (np.diff(cuts) <= 0).any():
                raise UmbelError(f"The cuts for column {key!r} must be rising numbers, for a column that X has.")
        return by_column


@dataclass(eq=False, repr=False)
class CategoryGrouper(_BinEncoder):
    """Groups each column's values by the class that they point to, as KEX does. Every column is a category.

    There is at most a group for each class, and one for the undecided. Unseen values and blanks get the next two codes.

    Parameters
    ----------
    alpha
        The level of the chi-square test.
    by_lift
        Go by a value's most over-represented class, and not its commonest. This suits a rare class.
    encode
        Whether `transform` gives each group's number ("ordinal") or its name ("names").

    Attributes
    ----------
    categories_, groups_, group_names_
        For each column: its values, the group of each, and the groups' names.
    """

    alpha: _Alpha = 0.05
    _: KW_ONLY
    by_lift: Annotated[bool, BOOLEAN] = False
    encode: _Encoding = "ordinal"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._check_parameters()
        self._require_classes(y, "Grouping")
        cells = self._cells(X, reset=True)
        examples = self._examples(np.arange(len(cells), dtype=float)[:, None], np.ones(1, bool), y, sample_weight)
        self.categories_, self.groups_, self.group_names_ = [], [], []
        for column in cells[examples.values[:, 0].astype(int)].T:
            codes, levels = pd.factorize(column, sort=True)
            known = examples.rows(codes >= 0)
            counts = cross_table(codes[codes >= 0], known.classes, known.weights, examples.class_count)
            self.categories_.append(levels)
            self.groups_.append(value_groups(counts, self.alpha, self.by_lift) if len(levels) else np.empty(0, int))
            self.group_names_.append(group_names(levels.tolist(), self.groups_[-1], counts.sum(axis=1).tolist()))
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        parts = zip(self._cells(X, reset=False).T, self.categories_, self.groups_, self.group_names_, strict=True)
        codes = []
        for column, levels, groups, names in parts:
            group_of_row = np.append(groups, len(names) - 2)[pd.Index(levels).get_indexer(column)]
            codes.append(np.where(pd.isna(column), len(names) - 1, group_of_row))
        return self._encoded(codes, self.group_names_)

    def to_sql(self, table: str, columns: Sequence[str] | None = None) -> str:
        """A SELECT that does what `transform` does."""
        parts = zip(self._column_names(columns), self.categories_, self.groups_, self.group_names_, strict=True)
        terms = [
            (name, group_sql(sql.column(name), levels.tolist(), groups, self._results(names)))
            for name, levels, groups, names in parts
        ]
        return select_from(table, terms)

    def _cells(self, X: Any, reset: bool) -> Any:
        dtype = object if hasattr(X, "columns") else None
        return validate_data(self, X, reset=reset, dtype=dtype, ensure_all_finite=False)
