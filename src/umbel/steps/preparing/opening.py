"""What the preparation steps declare with, the faults that they share, and how they open a source."""

import inspect
from collections.abc import Callable
from operator import attrgetter
from typing import TypeVar

from umbel.core.errors import UmbelError, shorten
from umbel.core.hints import Hint, flag
from umbel.core.outline import NamesColumns, Outline
from umbel.lazy.opening import lazy as lazy
from umbel.lazy.opening import made_by as made_by  # Exported scripts import it from here.
from umbel.steps.options import Prepared as Prepared

Value = TypeVar("Value")


def check_expression(outline: Outline, text: str) -> str:
    from umbel.lazy.expressions import from_user

    return from_user(text, outline.pick)


def from_options(function: Callable[..., Value]) -> Callable[[object], Value]:
    """For a step's `outline`: calls the function with the options that its parameters name."""
    return lambda options: function(**{name: getattr(options, name) for name in inspect.signature(function).parameters})


def name_taken(name: str, option: str, remedy: str | None = None) -> UmbelError:
    remedy = remedy or Hint("Choose another {}.", flag(option))
    return UmbelError(f"There is already a column '{shorten(name)}'.", option, remedy)


EXPRESSION = NamesColumns(check_expression, is_expression=True)
EXPRESSIONS = NamesColumns(lambda outline, given: None, is_expression=True)  # each may use those before it
same_columns = attrgetter("source")  # The outline of a step that adds and drops no column.
