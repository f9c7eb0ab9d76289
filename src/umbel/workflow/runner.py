"""Runs a checked workflow. It looks back from the results to see what is needed, and then goes forward."""

import json
import time
from collections import Counter
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from enum import Flag, auto
from pathlib import Path
from typing import Any

from umbel.core import progress, sessions
from umbel.core.confinement import confined
from umbel.core.errors import UmbelError, shorten
from umbel.core.output import guarded
from umbel.core.ports import NOTHING, TABLE
from umbel.core.provenance import Provenance, set_provenance
from umbel.core.registry import registry
from umbel.core.threads import using_threads
from umbel.lazy.opening import made_by
from umbel.workflow.cache import Cache, Entry
from umbel.workflow.checks import Checked
from umbel.workflow.memory import Memory, is_written, outs_of
from umbel.workflow.outcomes import Listener, Outcome, Status
from umbel.workflow.problems import Problem
from umbel.workflow.rewording import reworded
from umbel.workflow.tasks import READING_OPTIONS, Link, Task


class Want(Flag):
    """What the outcomes should hold. Each costs something, so a front end asks only for what it shows."""

    STATUSES = 0
    VIEWS = auto()
    SUMMARIES = auto()
    ANALYSES = auto()  # the results of the analyses
    RESULTS = auto()  # those of every node


@dataclass(frozen=True)
class _Recalled:
    entry: Entry
    result: Any = None
    view: Any = None
    must_save: bool = False


def execute(
    checked: Checked,
    want: Want = Want.STATUSES,
    listener: Listener | None = None,
    *,
    cache: bool = True,
    threads: int | None = None,
) -> dict[str, Outcome]:
    """Raises for a workflow with problems. A node that fails is an outcome, and stops only the nodes that need it."""
    checked.problems.raise_any()
    listener = listener or Listener()
    with progress.listening(listener), using_threads(threads), sessions.shared():
        memory = _memory(checked) if cache else None
        outcomes = _Run(checked, want, listener, memory).outcomes()
        if memory:
            memory.tidy(checked.workflow.nodes)
    return outcomes


def _memory(checked: Checked) -> Memory | None:
    try:
        return Memory(Cache.beside(checked.workflow.path, checked.guard.bounds), checked.tasks)
    except UmbelError as error:
        progress.note(f"Note: Nothing is cached, since the cache's folder is a link. {error}")
        return None


class _Run:
    def __init__(self, checked: Checked, want: Want, listener: Listener, memory: Memory | None) -> None:
        self._tasks, self._guard = checked.tasks, checked.guard
        self._want, self._listener, self._memory = want, listener, memory
        self._recalled: dict[str, _Recalled] = {}
        self._users = Counter[str]()  # how many nodes that are yet to run need each result
        self._results: dict[str, Any] = {}
        self._outcomes: dict[str, Outcome] = {}

    def outcomes(self) -> dict[str, Outcome]:
        for task in reversed(self._tasks.values()):
            if recalled := self._recall(task):
                self._recalled[task.name] = recalled
            else:
                self._users.update(task.needs)
        for name, task in self._tasks.items():
            was_recalled = name in self._recalled
            upstream = [self._outcomes[needed] for needed in task.needs]
            told = frozenset(note for earlier in upstream for note in (*earlier.notes, *earlier.upstream_notes))
            outcome = replace(self._outcome(task), upstream_notes=told)
            self._results[name] = outcome.result
            self._outcomes[name] = outcome if self._wants_result(task) else replace(outcome, result=None)
            self._users.subtract([] if was_recalled else task.needs)
            for done in (name, *task.needs):
                if not self._users[done]:
                    self._results.pop(done, None)
            self._listener.finished(self._outcomes[name])
        return self._outcomes

    def _wants_result(self, task: Task) -> bool:
        return Want.RESULTS in self._want or (Want.ANALYSES in self._want and task.is_analysis)

    def _wants_view(self, task: Task) -> bool:
        return Want.VIEWS in self._want and task.is_analysis

    def _recall(self, task: Task) -> _Recalled | None:
        """All that this run needs of the node, if the cache has it."""
        if not self._memory or not (entry := self._memory.entry(task)):
            return None
        must_save = not is_written(task, entry)
        if must_save and not task.out_is_a_copy:
            return None
        needs_view = self._wants_view(task) and entry.is_printable
        view = self._memory.view(entry) if needs_view else None
        lacks_summary = Want.SUMMARIES in self._want and entry.summary is None
        is_needed = self._users[task.name] or self._wants_result(task)
        if not (must_save or is_needed or lacks_summary or (needs_view and view is None)):
            return _Recalled(entry, view=view)
        result = self._memory.result(entry)
        is_void = task.step.gives == NOTHING and entry.result is None
        return _Recalled(entry, result, view, must_save) if result is not None or is_void else None

    def _outcome(self, task: Task) -> Outcome:
        recalled = self._recalled.pop(task.name, None)
        if any(self._outcomes[name].status in (Status.FAILED, Status.SKIPPED) for name in task.needs):
            return Outcome(task.name, task.step_name, Status.SKIPPED)
        began = time.monotonic()
        written = [file for outcome in self._outcomes.values() for file in outcome.written]
        try:
            following = self._memory.following(task) if self._memory and not recalled else nullcontext()
            with following, confined(self._guard.confinement(task, written)):
                outcome = self._resumed(task, recalled) if recalled else self._called(task)
                has_summary = Want.SUMMARIES in self._want or not _counts_rows(task)
                if recalled and recalled.entry.summary is not None:
                    outcome = replace(outcome, summary=json.loads(recalled.entry.summary))
                elif has_summary := has_summary and (not recalled or recalled.result is not None):
                    outcome = replace(outcome, summary=_summary_of(outcome.result))
        except BrokenPipeError:
            raise
        except (Exception, SystemExit) as error:  # A step can fail in any way, and must not take the others with it.
            return Outcome(task.name, task.step_name, Status.FAILED, problem=_problem(task, error), error=error)
        if self._memory:
            self._memory.keep(task, outcome, has_summary, recalled.entry if recalled else None)
        if outcome.view is None and self._wants_view(task) and hasattr(outcome.result, "__rich__"):
            outcome = replace(outcome, view=outcome.result)
        return replace(outcome, seconds=time.monotonic() - began)

    def _called(self, task: Task) -> Outcome:
        self._listener.started(task.name)
        given = dict(task.arguments)
        inputs: list[Any] = []
        for name, option in task.step.options.items():
            if name in task.links:
                values = [self._value(link) for link in task.links[name]]
                given[name] = values if option.port and option.port.many else values[0]
            if option.port and name in given:
                inputs += given[name] if option.port.many else [given[name]]
        result = task.step(**given)
        notes, written = getattr(result, "notes", None), getattr(result, "written", None)
        if task.step.gives == TABLE and not task.is_built_in:
            if result is None:
                raise UmbelError(f"{task.step_name} should give a table, and gave nothing.")
            result = made_by(result, task.step_name, inputs)
            notes, written = result.notes, written if isinstance(written, list) else None
        steps = registry().steps.values()
        notes = [reworded(str(note), steps) for note in notes or ()]
        return Outcome(task.name, task.step_name, Status.RAN, 0.0, notes, list(map(Path, written or ())), result=result)

    def _value(self, link: Link) -> Any:
        result = self._results[link.node]
        return result if link.part is None else getattr(result, link.part)

    def _resumed(self, task: Task, recalled: _Recalled) -> Outcome:
        entry, result = recalled.entry, recalled.result
        written = list(map(Path, entry.written)) if outs_of(task) or not task.out_is_a_copy else []
        set_provenance(result, Provenance(task.step.analysis, frozenset(self._guard.inputs)))
        if recalled.must_save:
            self._listener.started(task.name)
            with guarded(task.step.run_of(task.arguments)):
                result.save(task.arguments["out"], *([task.arguments["format"]] if "format" in task.arguments else []))
            written = result.written
        with suppress(AttributeError):
            result.written = written
        status = Status.RAN if recalled.must_save else Status.CACHED
        return Outcome(task.name, task.step_name, status, 0.0, entry.notes, written, view=recalled.view, result=result)


def _counts_rows(task: Task) -> bool:
    """A lazy table's summary runs its query."""
    return task.step.gives == TABLE or bool(task.step.gives.parts)


def _summary_of(result: object) -> Any:
    """As strict JSON has it, whatever a plug-in has put there."""
    text = json.dumps(getattr(result, "summary", None), default=_plain)
    return json.loads(text, parse_constant=lambda _: None)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _problem(task: Task, error: BaseException) -> Problem:
    if isinstance(error, MemoryError):
        return Problem(f"{task.step_name} ran out of memory.", task.name)
    if not isinstance(error, UmbelError):
        return Problem(f"{task.step_name} failed: {type(error).__name__}: {shorten(str(error), 500)}", task.name)
    message = reworded(str(error), registry().steps.values())
    if task.step.main_port in task.links and any(f"--{name}" in str(error) for name in READING_OPTIONS):
        message += " Options for reading go on the node that reads the file."
    return Problem(message, task.name, error.option if error.option in task.step.options else None)
