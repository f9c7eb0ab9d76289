"""What became of each node, and who hears of it."""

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
    view: object = None  # what Rich prints for an analysis
    result: Any = None
    error: BaseException | None = None  # behind the problem, with its traceback


class NodeListener(progress.Listener):
    """Stages and notes that come between `started` and `finished` are that node's."""

    def started(self, node: str) -> None:
        """The node's step is being called."""

    def finished(self, outcome: Outcome) -> None:
        """Every node ends here once, whether or not it started."""


class NodePrinter(NodeListener):
    """Lines on standard error, above any spinner. A note is given once, though later nodes pass it on."""

    def __init__(self, spinner: progress.Listener | None = None) -> None:
        self._spinner, self._stages, self._node = spinner, progress.Printer(), ""

    def started(self, node: str) -> None:
        self._node = node
        if self._spinner:
            self.stage("Starting")

    def stage(self, text: str) -> None:
        indent = "" if self._spinner else " " * 8
        (self._spinner or self._stages).stage(printable(f"{indent}{shorten(self._node)}: {text}"))

    def note(self, text: str) -> None:
        self._say(f"{'':8}{text}")

    def finished(self, outcome: Outcome) -> None:
        took = f", {outcome.seconds:.1f} s" if outcome.seconds >= _LEAST_SECONDS_SHOWN else ""
        self._say(f"{outcome.status:8}{shorten(outcome.node)} ({outcome.step}{took})")
        for note in outcome.notes:
            if note not in outcome.upstream_notes:
                self.note(f"Note: {note}")
        if outcome.written:
            verb = "Wrote" if outcome.status is Status.RAN else "Up to date:"
            self.note(f"{verb} {', '.join(map(_from_current_folder, outcome.written))}")

    def _say(self, line: str) -> None:
        (self._spinner or progress.Printer()).note(printable(line))


def _from_current_folder(path: Path) -> str:
    """Only if it lies under that."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
