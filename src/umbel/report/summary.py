"""What every summary has. A summary is plain data: `--json` prints it, and the page and the terminal show it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

from rich.console import RenderableType

Part = TypeVar("Part")

SUMMARY_TYPES: set[type] = set()
"""The classes that a workflow's cache may store and build again."""


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def summary_data(cls: type[Part]) -> type[Part]:
    """Declares a summary, or a part of one, as a frozen dataclass."""
    SUMMARY_TYPES.add(cls)
    return dataclass(frozen=True)(cls)


@summary_data
class SourceFacts:
    name: str
    format: str
    choices: dict[str, str]
    lines: int | None
    set_aside: dict[str, list[int]]  # a reason, and the lines
    preparation: list[str]  # what each step then did


@dataclass(frozen=True, kw_only=True)
class Summary(ABC):
    notes: list[str]
    source: SourceFacts

    @abstractmethod
    def __rich__(self) -> RenderableType:
        """How it looks in a terminal."""
