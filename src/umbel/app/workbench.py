"""One open workflow with its checks and its runs. Every page that shows it shares this."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from umbel.app.document import Document
from umbel.app.edges import edges_of, upstream
from umbel.app.outputs import NodeOutput
from umbel.app.project import Project
from umbel.app.validation import Validation, for_the_canvas, server_to_allow, validate
from umbel.app.worker import NodeUpdate
from umbel.app.worker_client import WorkerClient
from umbel.core.errors import counted, shorten
from umbel.workflow.graph import Workflow
from umbel.workflow.problems import Problem

_SECONDS_BETWEEN_CHECKS = 3.0
_WORDS = {
    "idle": "not run",
    "stale": "changed since it ran",
    "queued": "waiting",
    "skipped": "skipped: an earlier node failed",
}


class NodeState(NamedTuple):
    status: str
    words: str
    problems: list[Problem]


class Workbench:
    def __init__(self, project: Project, path: Path) -> None:
        self.project, self.name = project, project.name_of(path)
        self.document, self.runs = Document(project, path), WorkerClient(project)
        self.validation: Validation | None = None
        self.pending: list[str] | None = None  # nodes to run as soon as the checks are in
        self.version, self.next_check, self.message = 0, 0.0, ""
        self.servers: list[str] = []  # that it may write to, until the app stops
        self.successor: str | None = None  # the address to go to, once its file has been renamed or deleted
        self._checker = ThreadPoolExecutor(1)
        self._checking: Future[Validation] | None = None
        self._checked: Workflow | None = None
        self._heard = 0

    @property
    def workflow(self) -> Workflow:
        return self.document.workflow

    @property
    def is_busy(self) -> bool:
        return self.runs.is_busy or self.pending is not None

    def tick(self) -> None:
        """Never waits. `version` rises whenever there is something new to show."""
        self.runs.listen()
        if self._heard != self.runs.news:
            self._heard, self.version = self.runs.news, self.version + 1
        if self._checking and self._checking.done():
            checking, self._checking = self._checking, None
            self.validation, self.version = checking.result(), self.version + 1
        if self._checking:
            return
        is_current = self._checked is not None and self._checked.nodes == self.workflow.nodes
        if not is_current or time.monotonic() > self.next_check:
            self.document.follow_disk()
            self._checked, self.next_check = self.workflow, time.monotonic() + _SECONDS_BETWEEN_CHECKS
            self._checking = self._checker.submit(self._validate, self.workflow)
        elif self.pending is not None and self.validation and not self.runs.is_busy:
            names, self.pending, self.version = self.pending, None, self.version + 1
            self._start(self.validation, [name for name in names if name in self.workflow.nodes])

    def _start(self, validation: Validation, names: list[str]) -> None:
        needed = upstream(self.workflow, names)
        problems = validation.checked.problems
        if stops := [self._with_short_paths(problem) for problem in problems if problem.node in needed]:
            self.message = f"'{shorten(str(stops[0].node))}' and what follows it cannot run. {stops[0].message}"
        self.runs.start(self.workflow, self.document.keys, validation, names, self.servers)

    def _validate(self, workflow: Workflow) -> Validation:
        began, validation = time.monotonic(), validate(self.project, workflow, self.servers)
        self.next_check = time.monotonic() + max(_SECONDS_BETWEEN_CHECKS, 20 * (time.monotonic() - began))
        return validation

    def run(self, names: list[str]) -> None:
        self.pending, self._checked = names, None

    def cancel(self) -> None:
        self.pending = None
        self.runs.cancel()

    def state_of(self, name: str) -> NodeState:
        update, reported = self.update_of(name), self.validation.problems_of(name) if self.validation else []
        problems = list(map(self._with_short_paths, reported))
        if update and update.status in ("running", "queued"):
            return NodeState(update.status, update.stage or _WORDS.get(update.status, update.status), problems)
        if problems:
            return NodeState("unready", problems[0].message, problems)
        if name in (self.pending or ()):
            return NodeState("queued", _WORDS["queued"], [])
        is_fresh = update and self.validation and update.signature == self.validation.signatures.get(name)
        status = update.status if update and is_fresh else "stale" if self.output_of(name) else "idle"
        if status == "failed" and update and update.problem:
            problems = [self._with_short_paths(update.problem)]
            return NodeState(status, problems[0].message, problems)
        if status == "done" and update and any(file.is_absolute() and not file.exists() for file in update.written):
            return NodeState("stale", "its files are gone", [])
        tables = output.tables if status == "done" and (output := self.output_of(name)) else {}
        sizes = [
            counted(table.rows, "row") + f" of {part}" * (len(tables) > 1)
            for part, table in tables.items()
            if table.columns
        ]
        return NodeState(status, f"done: {', '.join(sizes)}" if sizes else _WORDS.get(status, status), [])

    def server_to_allow(self, name: str) -> str | None:
        """The one that the node would write to, if only it might."""
        update, problems = self.update_of(name), self.validation.problems_of(name) if self.validation else []
        asked = map(server_to_allow, [*problems, *([update.problem] if update and update.problem else [])])
        return next((server for server in asked if server and server not in self.servers), None)

    def allow(self, name: str) -> None:
        if server := self.server_to_allow(name):
            self.servers, self._checked = [*self.servers, server], None
            self.runs.updates.pop(self.document.keys[name], None)

    def _with_short_paths(self, problem: Problem) -> Problem:
        problem = for_the_canvas(problem)
        return Problem(self.project.without_folder(problem.message), problem.node, problem.field)

    def output_of(self, name: str) -> NodeOutput | None:
        return stored[1] if (stored := self.runs.outputs.get(self.document.keys[name])) else None

    def update_of(self, name: str) -> NodeUpdate | None:
        return self.runs.updates.get(self.document.keys[name])

    def columns_at(self, name: str, port: str) -> list[str]:
        """Those that came out of the nodes before it, or else those that the checks infer."""
        seen: list[str] = []
        for link in (link for link in edges_of(self.workflow) if (link.target, link.port) == (name, port)):
            output = self.output_of(link.source)
            if output and output.tables and self.state_of(link.source).status == "done":
                seen += output.tables.get(link.part or "", next(iter(output.tables.values()))).columns
        inferred = self.validation.checked.inputs.get(name, {}).get(port, []) if self.validation else []
        return list(dict.fromkeys(seen or (column for outline in inferred for column in outline.names)))
