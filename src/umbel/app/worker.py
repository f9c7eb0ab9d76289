"""The process that runs nodes. It tells the app of each one through a pipe."""

import hashlib
import json
import os
import signal
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection
from pathlib import Path

from umbel.app.outputs import NodeOutput, store_output
from umbel.app.project import Project
from umbel.app.validation import validate
from umbel.core.errors import UmbelError
from umbel.core.manifest import checksum
from umbel.core.output import write_text
from umbel.core.paths import real_path
from umbel.workflow.checks import CheckedWorkflow
from umbel.workflow.graph import Workflow
from umbel.workflow.outcomes import NodeListener, Outcome, Status
from umbel.workflow.problems import Problem


@dataclass(frozen=True)
class Job:
    workflow: Workflow
    names: list[str]
    outputs: Path
    known: dict[str, str]  # the signature of each node whose output the app has
    servers: list[str]  # that it may write to


@dataclass(frozen=True)
class NodeUpdate:
    node: str
    signature: str
    status: str  # queued, running, done, failed or skipped
    stage: str = ""
    problem: Problem | None = None
    notes: list[str] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)
    output: NodeOutput | None = None


def serve(pipe: Connection, folder: Path) -> None:
    """Each job's updates end with None."""
    if hasattr(os, "setsid"):
        os.setsid()  # So that Cancel reaches what a step starts, such as Spark.
    project = Project(folder)
    os.chdir(folder)
    os.environ["UMBEL_CACHE"] = str(project.app_folder("cache"))
    with suppress(EOFError, OSError, KeyboardInterrupt):
        from umbel.workflow.runner import Include, execute

        while True:
            job: Job = pipe.recv()
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # A step then tidies up as after Ctrl-C.
            validation = validate(project, job.workflow, job.servers)
            checked = validation.runnable(job.names)
            own_files = OwnFiles(project, job.workflow.path)
            checked.guard.own_files = own_files.checksums
            execute(checked, Include.RESULTS, _PipeListener(pipe, job, checked, validation.signatures, own_files))
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            pipe.send(None)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


class _PipeListener(NodeListener):
    def __init__(
        self, pipe: Connection, job: Job, checked: CheckedWorkflow, signatures: dict[str, str], own_files: "OwnFiles"
    ) -> None:
        self._own_files = own_files
        self._pipe, self._job, self._checked, self._signatures, self._node = pipe, job, checked, signatures, ""

    def started(self, node: str) -> None:
        self._node = node
        self.stage("")

    def stage(self, text: str) -> None:
        if self._node:
            self._pipe.send(NodeUpdate(self._node, self._signatures[self._node], "running", text))

    def note(self, text: str) -> None:
        self.stage(text)

    def finished(self, outcome: Outcome) -> None:
        name, is_done = outcome.node, outcome.status in (Status.RAN, Status.CACHED)
        status, signature = "done" if is_done else outcome.status.value, self._signatures[name]
        self._own_files.add(outcome.written)
        update = NodeUpdate(name, signature, status, "", outcome.problem, outcome.notes, outcome.written)
        if is_done and (outcome.status is Status.RAN or self._job.known.get(name) != signature):
            self.started(name)
            folder, home = self._job.outputs / uuid.uuid4().hex, self._checked.guard.bounds.home
            try:
                output = store_output(outcome.result, self._checked.tasks[name].step.gives, folder, home)
                update = replace(update, output=output)
            except Exception as error:  # A lazy table fails only when its rows are asked for.
                words = error.message if isinstance(error, UmbelError) else f"{type(error).__name__}: {error}"
                update = replace(update, status="failed", problem=Problem(words, name))
        self._node = ""
        self._pipe.send(update)


class OwnFiles:
    """The files that a workflow has written on the canvas. It replaces these unasked, and no others."""

    def __init__(self, project: Project, workflow: Path) -> None:
        name = hashlib.sha256(project.name_of(workflow).encode(errors="backslashreplace")).hexdigest()[:16]
        self._project, self._record = project, project.app_folder("written") / f"{name}.json"
        self.checksums: dict[Path, str] = {}
        with suppress(OSError, ValueError, AttributeError):
            stored = json.loads(self._record.read_bytes())
            self.checksums = {project.folder / file: value for file, value in stored.items()}

    def move_to(self, workflow: Path) -> None:
        with suppress(FileNotFoundError):
            self._record.replace(OwnFiles(self._project, workflow)._record)

    def add(self, files: Iterable[Path]) -> None:
        if not (checksums := {real_path(file): value for file in files if (value := checksum(file))}):
            return
        self.checksums.update(checksums)
        text = json.dumps({self._project.name_of(file): value for file, value in self.checksums.items()})
        with suppress(UmbelError):  # With no record, the next run asks again.
            write_text(self._record, text)
