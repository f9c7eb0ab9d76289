"""One open workflow with its checks and its runs. Every page that shows it shares this."""

import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from umbel.app.document import Document
from umbel.app.examining import Examined, examined
from umbel.app.links import links_of, upstream
from umbel.app.outputs import Output
from umbel.app.project import Project
from umbel.app.runs import Runs
from umbel.app.worker import News
from umbel.core.errors import shorten
from umbel.workflow.graph import Workflow
from umbel.workflow.problems import Problem

_SECONDS_BETWEEN_LOOKS = 3.0
_WORDS = {
    "idle": "not run",
    "stale": "changed since it ran",
    "queued": "waiting",
    "skipped": "skipped: an earlier node failed",
}


class State(NamedTuple):
    status: str
    words: str
    problems: list[Problem]


class Workbench:
    def __init__(self, project: Project, path: Path) -> None:
        self.project, self.name = project, project.name_of(path)
        self.document, self.runs = Document(project, path), Runs(project)
        self.found: Examined | None = None
        self.wanted: list[str] | None = None  # nodes to run as soon as the checks are in
        self.version, self.next_look, self.message = 0, 0.0, ""
        self._checker = ThreadPoolExecutor(1)
        self._checking: Future[Examined] | None = None
        self._checked: Workflow | None = None

    @property
    def workflow(self) -> Workflow:
        return self.document.workflow

    @property
    def is_busy(self) -> bool:
        return self.runs.is_busy or self.wanted is not None

    def tick(self) -> None:
        """Never waits. `version` rises whenever there is something new to show."""
        self.version += self.runs.listen()
        if self._checking and self._checking.done():
            checking, self._checking = self._checking, None
            self.found, self.version = checking.result(), self.version + 1
        if self._checking:
            return
        is_current = self._checked is not None and self._checked.nodes == self.workflow.nodes
        if not is_current or time.monotonic() > self.next_look:
            self.document.follow_disk()
            self._checked, self.next_look = self.workflow, time.monotonic() + _SECONDS_BETWEEN_LOOKS
            self._checking = self._checker.submit(self._examine, self.workflow)
        elif self.wanted is not None and self.found and not self.runs.is_busy:
            names, self.wanted, self.version = self.wanted, None, self.version + 1
            self._start(self.found, [name for name in names if name in self.workflow.nodes])

    def _start(self, found: Examined, names: list[str]) -> None:
        needed = upstream(self.workflow, names)
        if stops := self._nearby([one for one in found.checked.problems if one.node in needed]):
            self.message = f"'{shorten(str(stops[0].node))}' and what follows it cannot run. {stops[0].message}"
        self.runs.start(self.workflow, self.document.keys, found, names)

    def _examine(self, workflow: Workflow) -> Examined:
        began, found = time.monotonic(), examined(self.project, workflow)
        self.next_look = time.monotonic() + max(_SECONDS_BETWEEN_LOOKS, 20 * (time.monotonic() - began))
        return found

    def run(self, names: list[str]) -> None:
        self.wanted, self._checked = names, None

    def cancel(self) -> None:
        self.wanted = None
        self.runs.cancel()

    def close(self) -> None:
        self.runs.close()

    def state_of(self, name: str) -> State:
        news, problems = self.news_of(name), self._nearby(self.found.problems_of(name) if self.found else [])
        if news and news.status in ("running", "queued"):
            return State(news.status, news.stage or _WORDS.get(news.status, news.status), problems)
        if problems:
            return State("unready", problems[0].message, problems)
        if name in (self.wanted or ()):
            return State("queued", _WORDS["queued"], [])
        is_fresh = news and self.found and news.signature == self.found.signatures.get(name)
        status = news.status if news and is_fresh else "stale" if self.output_of(name) else "idle"
        if status == "failed" and news and news.problem:
            problems = self._nearby([news.problem])
            return State(status, problems[0].message, problems)
        if status == "done" and news and any(one.is_absolute() and not one.exists() for one in news.written):
            return State("stale", "its files are gone", [])
        tables = output.tables if status == "done" and (output := self.output_of(name)) else {}
        sizes = ", ".join(f"{one.rows:,} {part}" for part, one in tables.items() if one.columns)
        return State(status, f"done: {sizes}" if sizes else _WORDS.get(status, status), [])

    def _nearby(self, problems: list[Problem]) -> list[Problem]:
        return [replace(one, message=one.message.replace(f"{self.project.folder}{os.sep}", "")) for one in problems]

    def output_of(self, name: str) -> Output | None:
        return known[1] if (known := self.runs.outputs.get(self.document.keys[name])) else None

    def news_of(self, name: str) -> News | None:
        return self.runs.news.get(self.document.keys[name])

    def columns_at(self, name: str, port: str) -> list[str]:
        """Those that came out of the nodes before it, or else those that the checks foresee."""
        seen: list[str] = []
        for link in (one for one in links_of(self.workflow) if (one.target, one.port) == (name, port)):
            if (
                (output := self.output_of(link.source))
                and output.tables
                and self.state_of(link.source).status == "done"
            ):
                seen += output.tables.get(link.part or "", next(iter(output.tables.values()))).columns
        foreseen = self.found.checked.inputs.get(name, {}).get(port, []) if self.found else []
        return list(dict.fromkeys(seen or (column for outline in foreseen for column in outline.names)))
