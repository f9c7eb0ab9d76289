"""What a preparation step declares with, and how it opens its source."""

from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from umbel.core.outline import NamesColumns, Outline
from umbel.core.ports import TABLE
from umbel.lazy.opening import lazy as lazy

if TYPE_CHECKING:
    from umbel.lazy.table import LazyTable

Prepared: TypeAlias = Annotated["LazyTable", TABLE]
EXPRESSION = NamesColumns(check_expression)


def check_expression(outline: Outline, text: str) -> str:
    from umbel.lazy.expressions import from_user

    return from_user(text, outline.pick)


def same_columns(given: Any) -> Outline:
    """The outline of a step that adds and drops no column."""
    source: Outline = given.source
    return source
