"""What became of each node, and who hears of it."""

import sys
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from umbel.core import progress
from umbel.core.errors import shorten
from umbel.core.wording import printable
from umbel.workflow.problems import Problem

_LEAST_SECONDS_SHOWN = 0.1


class Status(StrEnum):
    RAN = "ran"
    CACHED = "cached"
    FAILED = "failed"
    SKIPPED = "skipped"  # a node that it needs has failed


@dataclass(frozen=True)
class Outcome:
    node: str
    step: str
    status: Status
    seconds: float = 0.0
    notes: list[str] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)
    problem: Problem | None = None
    upstream_notes: frozenset[str] = frozenset()  # of the nodes that it needs, however indirectly
    # These three are None unless the run was asked for them.
    summary: Any = None
    view: Any = None  # what Rich prints for an analysis
    result: Any = None
    error: BaseException | None = None  # behind the problem, with its traceback


class Listener(progress.Listener):
    """Stages and notes that come between `started` and `finished` are that node's."""

    def started(self, node: str) -> None:
        """The node's step is being called."""

    def finished(self, outcome: Outcome) -> None:
        """Every node ends here once, whether or not it started."""


class Printer(Listener):
    """Plain lines on standard error. A note is given once, though later nodes pass it on."""

    def __init__(self) -> None:
        self._stages, self._node = progress.Printer(), ""

    def started(self, node: str) -> None:
        self._node = node

    def stage(self, text: str) -> None:
        self._stages.stage(printable(f"{'':8}{shorten(self._node)}: {text}"))

    def note(self, text: str) -> None:
        self.say(f"{'':8}{text}")

    def finished(self, outcome: Outcome) -> None:
        took = f", {outcome.seconds:.1f} s" if outcome.seconds >= _LEAST_SECONDS_SHOWN else ""
        self.say(f"{outcome.status:8}{shorten(outcome.node)} ({outcome.step}{took})")
        for note in outcome.notes:
            if note not in outcome.upstream_notes:
                self.note(f"Note: {note}")
        if outcome.written:
            verb = "Wrote" if outcome.status is Status.RAN else "Up to date:"
            self.note(f"{verb} {', '.join(map(nearby, outcome.written))}")

    def say(self, line: str) -> None:
        print(printable(line), file=sys.stderr, flush=True)


def nearby(path: Path) -> str:
    """From the current folder, if it lies under that."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
