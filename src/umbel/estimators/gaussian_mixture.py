"""The mixture as a scikit-learn estimator."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.estimators import base
from umbel.estimators.base import BOOLEAN, NON_NEGATIVE, NONE, Accepts, Count, integer_from, number, one_of
from umbel.estimators.mixed_inputs import CategoryEncoder
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.mixture.em import Constraints, MixtureFit, Stopping, run_em
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.floors import checked_floors
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows, RowScores, inverse_factors, score_in_batches
from umbel.methods.mixture.starts import KINDS, Starts, best_start, distinct_sample, kinds_of_start

_SCIKIT_LEARN_STARTS = {"kmeans": "k-means++", "random_from_data": "random"}


@dataclass(eq=False, repr=False)
class GaussianMixture(DensityMixin, base.Estimator):  # type: ignore[misc]
    """A Gaussian mixture with row weights, blanks and categories, under scikit-learn's names.

    Parameters
    ----------
    n_components
        The number of components.
    covariance_type
        "full", "tied", "diag", "spherical", or one of mclust's 14 codes, "EII" to "VVV". With a code,
        `covariances_` has a whole matrix for each component, or a row of variances if the code ends in I.
    tol, stop
        EM stops when the mean log-likelihood changes by less than `tol` ("absolute"), or by less than `tol` percent
        of itself ("percent"). With `tol=0` it runs `max_iter` iterations.
    reg_covar
        "auto" keeps each variance above a floor set by the column's own spread and rounding step. A number is added
        to each variance instead, as in scikit-learn.
    max_iter
        The most iterations over all rows. The runs that choose among several starts use a sample and do not count.
    n_init, init_params
        How many starts to try, and of what kind: "k-means++", "whitened", "hierarchical", "random", or "mixed".
    weights_init, means_init, precisions_init
        A start of your own. The parts left out come from the rows nearest to each mean.
    categorical_features
        Columns to model as multinomials: positions, names or a mask. "from_dtype" takes a data frame's columns of
        text, categories and booleans. `means_` and `covariances_` cover the other columns.
    degrees_of_freedom
        A number makes each component a Student's t, which outliers pull less; `covariances_` are then scale matrices.
    random_state, warm_start, verbose
        As in scikit-learn.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_, converged_, n_iter_, lower_bound_, lower_bounds_
        As in scikit-learn.
    categories_, category_probabilities_
        For each categorical column, its levels, and their probabilities in each component.
    """

    n_components: Count = 1
    _: KW_ONLY
    covariance_type: Annotated[str, Accepts("a string", lambda value: isinstance(value, str))] = "full"
    tol: Annotated[float, NON_NEGATIVE] = 1e-3
    stop: Annotated[str, one_of("absolute", "percent")] = "absolute"
    reg_covar: Annotated[float | str, one_of("auto"), NON_NEGATIVE] = "auto"
    max_iter: Annotated[int, integer_from(0)] = 100
    n_init: Count = 10
    init_params: Annotated[str, one_of("mixed", *KINDS, *_SCIKIT_LEARN_STARTS)] = "mixed"
    weights_init: base.OptionalArray = None
    means_init: base.OptionalArray = None
    precisions_init: base.OptionalArray = None
    categorical_features: base.CategoricalFeatures = "from_dtype"
    degrees_of_freedom: Annotated[float | None, number("above 0", lambda value: 0 < value < math.inf), NONE] = None
    random_state: base.RandomState = 0
    warm_start: Annotated[bool, BOOLEAN] = False
    verbose: Annotated[int, integer_from(0), BOOLEAN] = 0

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit by EM. NaN is a blank, and a row of weight w counts as w copies of itself."""
        self._check_parameters()
        family = Family.named(self.covariance_type)
        resumed = self.warm_start and hasattr(self, "_mixture")
        if not resumed:
            self._encoder: CategoryEncoder = CategoryEncoder.fit(X, self.categorical_features)
        data, weights = self._weighted(X, sample_weight, reset=not resumed, min_rows=2)
        family.check_width(data.values.shape[1])
        if len(data) < self.n_components and (weights is None or weights.sum() < self.n_components):
            raise UmbelError(f"n_components={self.n_components} needs as many rows, but n_samples={len(data)}.")
        automatic = self.reg_covar == "auto"
        constraints = Constraints(
            family,
            checked_floors(data.values, weights, rounding=automatic),
            data.levels,
            self.degrees_of_freedom or math.inf,
            ridge=0.0 if automatic else float(self.reg_covar),
            row_weight=1.0 if weights is None else min(1.0, float(weights.min())),
        )
        stopping = Stopping(self.max_iter, self.tol, self.stop == "percent")
        with serial_blas():
            start = self._last_fit(constraints) if resumed else self._start(data, weights, constraints)
            on_iteration = _print_progress if self.verbose else None
            fit = run_em(PackedRows(data, weights), start, constraints, stopping, on_iteration)
            self._set_fitted_attributes(fit)
        if not fit.converged and self.tol and self.max_iter:
            warnings.warn("EM did not converge. Raise max_iter or tol.", ConvergenceWarning, stacklevel=2)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Ints:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: Any) -> Ints:
        """Each row's likeliest component, from 0."""
        return np.concatenate([scores.posteriors.argmax(axis=1) for scores in self._scores(X)])

    def predict_proba(self, X: Any) -> Floats:
        return np.concatenate([scores.posteriors for scores in self._scores(X)])

    def score_samples(self, X: Any) -> Floats:
        """The log-density of each row's known cells."""
        return np.concatenate([scores.log_likelihoods for scores in self._scores(X)])

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of a row."""
        return self._evaluate(X, sample_weight).history[-1]

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion; smaller is better."""
        return self._evaluate(X, sample_weight).bic

    def icl(self, X: Any, sample_weight: Any = None) -> float:
        """BIC plus a charge for overlap between the components (Biernacki, Celeux and Govaert 2000)."""
        return self._evaluate(X, sample_weight).icl

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        fit = self._evaluate(X, sample_weight)
        return 2 * (fit.constraints.parameters(fit.mixture.size) - fit.log_likelihood)

    def sample(self, n_samples: int = 1) -> tuple[Any, Ints]:
        """Draw rows from the fitted mixture. Returns them with their components."""
        check_is_fitted(self)
        if n_samples < 1:
            raise UmbelError(f"n_samples must be at least 1, not {n_samples}.")
        data, labels = self._mixture.draw(n_samples, self._constraints.levels, self._random())
        return self._encoder.decode(data), labels

    def _random(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))

    def _data(self, X: Any, reset: bool, min_rows: int = 1) -> Data:
        checks = {"dtype": np.float64, "ensure_all_finite": "allow-nan", "ensure_min_samples": min_rows}
        if not self._encoder.levels:
            return Data.of_values(validate_data(self, X, reset=reset, **checks))
        validate_data(self, X, reset=reset, skip_check_array=True)
        return self._encoder.encode(X, **checks)

    def _weighted(self, X: Any, sample_weight: Any, reset: bool, min_rows: int = 1) -> tuple[Data, Floats | None]:
        data = self._data(X, reset, min_rows)
        if sample_weight is None:
            return data, None
        weights = base.check_weights(sample_weight, len(data))
        kept = slice(None) if weights.all() else np.flatnonzero(weights)
        return data.take(kept), weights[kept]

    def _scores(self, X: Any) -> Iterator[RowScores]:
        check_is_fitted(self)
        return (scores for _, scores in score_in_batches(self._data(X, reset=False), self._mixture))

    def _evaluate(self, X: Any, sample_weight: Any) -> MixtureFit:
        check_is_fitted(self)
        origin = self._mixture.means[self._mixture.weights.argmax()]
        rows = PackedRows(*self._weighted(X, sample_weight, reset=False), origin)
        return run_em(rows, self._mixture, self._constraints, Stopping(iterations=0))

    def _last_fit(self, constraints: Constraints) -> Mixture:
        if (self._mixture.size, self._constraints.family) != (self.n_components, constraints.family):
            raise UmbelError("With warm_start, n_components and covariance_type must stay as in the last fit.")
        return replace(self._mixture, degrees=constraints.degrees)

    def _start(self, data: Data, weights: Floats | None, constraints: Constraints) -> Mixture:
        size, random = self.n_components, self._random()
        initial = self._given_start(data.values.shape[1], constraints.family)
        if len(initial) == 3 and not data.levels:
            return Mixture(**initial, shares=np.empty((size, 0)), degrees=constraints.degrees)
        sample, counts = distinct_sample(data, weights, size, random)
        starts = Starts(sample, counts, random)
        if "means" in initial:
            start = starts.mixture(starts.around(initial["means"]), size, constraints)
        else:
            kinds = kinds_of_start(_SCIKIT_LEARN_STARTS.get(self.init_params, self.init_params), self.n_init)
            start = best_start(PackedRows(sample, counts), starts, kinds, size, constraints)
        if "covariances" in initial:
            start = replace(start, axes=None, made_under=None)
        return replace(start, **initial)

    def _given_start(self, columns: int, family: Family) -> dict[str, Any]:
        size = self.n_components
        initial: dict[str, Floats] = {}
        if self.weights_init is not None:
            weights = _check_shape("weights_init", self.weights_init, (size,))
            if weights.min() < 0 or not math.isclose(weights.sum(), 1.0, abs_tol=1e-6):
                raise UmbelError("weights_init must be non-negative and sum to 1.")
            initial["weights"] = np.maximum(weights, np.finfo(float).tiny)
        if self.means_init is not None:
            initial["means"] = _check_shape("means_init", self.means_init, (size, columns))
        if self.precisions_init is not None:
            full_shape = (size, columns) if family.diagonal else (size, columns, columns)
            shape = {"tied": full_shape[1:], "spherical": (size,)}.get(self.covariance_type.lower(), full_shape)
            precisions = _check_shape("precisions_init", self.precisions_init, shape)
            precisions = np.broadcast_to(precisions[:, None] if precisions.ndim == 1 else precisions, full_shape)
            if not _positive_definite(precisions):
                raise UmbelError("precisions_init must be symmetric and positive definite.")
            initial["covariances"] = 1 / precisions if family.diagonal else np.linalg.inv(precisions)
        return initial

    def _set_fitted_attributes(self, fit: MixtureFit) -> None:
        mixture, columns = fit.mixture, fit.mixture.means.shape[1]
        self._mixture: Mixture = mixture
        self._constraints: Constraints = fit.constraints
        if mixture.diagonal:
            precisions: Floats = 1 / mixture.covariances
            factors = np.sqrt(precisions)
        else:
            factors = inverse_factors(mixture.covariances)[0][:, :columns, :columns].transpose(0, 2, 1)
            precisions = factors @ factors.transpose(0, 2, 1)
        parts: dict[str, Any] = {"tied": np.s_[0], "spherical": np.s_[:, 0]}
        part = parts.get(self.covariance_type.lower(), np.s_[:]) if columns else np.s_[:]
        self.weights_, self.means_, self.covariances_ = mixture.weights, mixture.means, mixture.covariances[part]
        self.precisions_, self.precisions_cholesky_ = precisions[part], factors[part]
        self.categories_ = list(self._encoder.levels.values())
        self.category_probabilities_ = np.split(mixture.shares, np.cumsum(fit.constraints.levels, dtype=int), 1)[:-1]
        self.converged_, self.n_iter_ = fit.converged, len(fit.history) if self.max_iter else 0
        self.lower_bound_, self.lower_bounds_ = fit.history[-1], list(fit.history)


def _print_progress(iteration: int, log_likelihood: float) -> None:
    print(f"Iteration {iteration}: mean log-likelihood {log_likelihood:.6f}")


def _positive_definite(matrices: Floats) -> bool:
    if matrices.ndim == 2:
        return bool((matrices > 0).all())
    if np.isnan(inverse_factors(matrices)[1]).any():
        return False
    units = np.sqrt(np.einsum("kii->ki", matrices))
    scaled = matrices / units[:, :, None] / units[:, None, :]
    return np.allclose(scaled, scaled.transpose(0, 2, 1), atol=1e-6)


def _check_shape(name: str, values: Any, shape: tuple[int, ...]) -> Floats:
    array = np.array(values, dtype=np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise UmbelError(f"{name} must hold finite numbers in the shape {shape}; its shape is {array.shape}.")
    return array
