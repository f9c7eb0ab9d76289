"""What the layers ask of each other's objects, where naming the class would import upwards."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeGuard, runtime_checkable


@runtime_checkable
class HasTable(Protocol):
    """Rows that are already read: a prepared table, or a result."""

    def as_table(self) -> Any: ...


@runtime_checkable
class HasLazyTable(Protocol):
    """A result that is also a prepared table."""

    def as_lazy_table(self) -> Any: ...


@runtime_checkable
class RecordsCall(Protocol):
    """A result that keeps its step's options, so that the step can be fitted again."""

    def record_call(self, step: str, options: Mapping[str, Any]) -> None: ...


def has_table(source: object) -> TypeGuard[HasTable]:
    """The class is asked, since a data frame has an attribute for each of its columns."""
    return issubclass(type(source), HasTable)
