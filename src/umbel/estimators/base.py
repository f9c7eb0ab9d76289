"""What every estimator shares: checks of its parameters and of row weights, by scikit-learn's public API alone."""

import math
from collections.abc import Callable, Sized
from dataclasses import fields
from numbers import Integral, Real
from typing import Annotated, Any, NamedTuple, TypeAlias, get_args

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, shorten


class Accepts(NamedTuple):
    """One kind of value for a parameter. Those in its `Annotated` type are alternatives."""

    description: str
    test: Callable[[Any], bool]


def one_of(*words: str) -> Accepts:
    return Accepts(" or ".join(map(repr, words)), lambda value: isinstance(value, str) and value in words)


def integer_from(low: int) -> Accepts:
    return Accepts(f"an integer of {low} or more", lambda value: isinstance(value, Integral) and int(value) >= low)


def number(description: str, test: Callable[[float], bool]) -> Accepts:
    return Accepts(f"a number {description}", lambda value: isinstance(value, Real) and test(float(value)))


NONE = Accepts("None", lambda value: value is None)
BOOLEAN = Accepts("True or False", lambda value: isinstance(value, bool | np.bool_))
ARRAY = Accepts("an array", lambda value: isinstance(value, Sized) and not np.isscalar(value))
NON_NEGATIVE = number("of 0 or more", lambda value: 0 <= value < math.inf)
_SEED = Accepts("an integer from 0 to 2**32 - 1", lambda value: isinstance(value, Integral) and 0 <= int(value) < 2**32)
_GENERATOR = Accepts("a RandomState", lambda value: isinstance(value, np.random.RandomState))

Count: TypeAlias = Annotated[int, integer_from(1)]
OptionalCount: TypeAlias = Annotated[int | None, integer_from(1), NONE]
OptionalArray: TypeAlias = Annotated[Any, ARRAY, NONE]
CategoricalFeatures: TypeAlias = Annotated[Any, ARRAY, one_of("from_dtype"), NONE]
RandomState: TypeAlias = Annotated[int | np.random.RandomState | None, _SEED, _GENERATOR, NONE]


class Estimator(BaseEstimator):  # type: ignore[misc]
    """A subclass is a dataclass of its parameters, and keeps scikit-learn's `repr` and equality. NaN is a blank."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_parameters(self) -> None:
        for field in fields(self):
            value, alternatives = getattr(self, field.name), get_args(field.type)[1:]
            if not any(alternative.test(value) for alternative in alternatives):
                expected = ", or ".join(alternative.description for alternative in alternatives)
                raise UmbelError(
                    f"The {field.name!r} parameter of {type(self).__name__} must be {expected}. "
                    f"Got {shorten(repr(value))} instead."
                )


def check_weights(sample_weight: Any, n_samples: int) -> Floats:
    """One weight for each row, from an array, a single number or None."""
    if sample_weight is None or isinstance(sample_weight, Real):
        sample_weight = np.full(n_samples, 1 if sample_weight is None else sample_weight)
    weights: Floats = check_array(sample_weight, ensure_2d=False, dtype=float, order="C", input_name="sample_weight")
    if weights.shape != (n_samples,):
        raise UmbelError(f"sample_weight.shape == {weights.shape}, expected {(n_samples,)}.")
    if weights.min() < 0:
        raise UmbelError("Negative values in data passed to `sample_weight`.")
    if not weights.any():
        raise UmbelError("Sample weights must contain at least one non-zero number.")
    return weights
