"""A workflow as plain data. Nothing here has been checked against the steps."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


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
