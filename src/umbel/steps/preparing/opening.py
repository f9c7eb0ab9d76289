"""What a preparation step declares with, and how it opens its source."""

from typing import Any

from umbel.core.outline import NamesColumns, Outline
from umbel.lazy.opening import lazy as lazy
from umbel.steps.options import Prepared as Prepared


def check_expression(outline: Outline, text: str) -> str:
    from umbel.lazy.expressions import from_user

    return from_user(text, outline.pick)


def same_columns(given: Any) -> Outline:
    """The outline of a step that adds and drops no column."""
    source: Outline = given.source
    return source


EXPRESSION = NamesColumns(check_expression)
