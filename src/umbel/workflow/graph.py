"""A workflow as plain data. Nothing here has been checked against the steps."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeVar

from umbel.core.paths import real_path

Value = TypeVar("Value")


@dataclass(frozen=True)
class Node:
    step: str
    inputs: dict[str, str | list[str]] = field(default_factory=dict)  # a port, and NODE or NODE.PART
    options: dict[str, Any] = field(default_factory=dict)  # as TOML has them


@dataclass(frozen=True)
class Workflow:
    nodes: dict[str, Node]
    path: Path  # of its file; the paths in its options are relative to this one's folder
    positions: dict[str, tuple[float, float]] = field(default_factory=dict)  # on the canvas
    knowledge: dict[str, str] = field(default_factory=dict)  # what its authors know of the domain, by title

    @property
    def folder(self) -> Path:
        return real_path(self.path.parent)


def without_key(values: Mapping[str, Value], key: str) -> dict[str, Value]:
    return {name: value for name, value in values.items() if name != key}


def unused_name(stem: str, taken: Container[str], joint: str = "_", ending: str = "") -> str:
    """The first of stem, stem_2, stem_3 and so on that is not taken."""
    stems = chain([stem], (f"{stem}{joint}{number}" for number in count(2)))
    return next(name + ending for name in stems if name + ending not in taken)
