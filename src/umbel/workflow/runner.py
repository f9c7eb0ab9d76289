"""Runs a checked workflow. It looks back from the results to see what is needed, and then goes forward."""

import json
import time
from collections import Counter
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from enum import Flag, auto
from pathlib import Path
from typing import Any

from rich.console import RichCast

from umbel.core import progress, sessions
from umbel.core.confinement import confined
from umbel.core.context import scoped
from umbel.core.errors import UmbelError, shorten
from umbel.core.hints import as_key, options_in, page_spelling, worded
from umbel.core.output import guarded
from umbel.core.ports import NOTHING, TABLE
from umbel.core.provenance import Provenance, set_provenance
from umbel.core.threads import using_threads
from umbel.lazy.opening import made_by
from umbel.workflow.cache import Cache, CacheEntry
from umbel.workflow.checks import CheckedWorkflow
from umbel.workflow.outcomes import NodeListener, Outcome, Status
from umbel.workflow.problems import Problem
from umbel.workflow.run_cache import RunCache, is_written, outs_of
from umbel.workflow.tasks import READING_OPTIONS, Link, Task


class Include(Flag):
    """What the outcomes should hold. Each costs something, so a front end asks only for what it shows."""

    STATUSES = 0
    VIEWS = auto()
    SUMMARIES = auto()
    ANALYSES = auto()  # the results of the analyses
    RESULTS = auto()  # those of every node


@dataclass(frozen=True)
class _CacheHit:
    entry: CacheEntry
    result: Any = None
    view: object = None
    must_save: bool = False


def execute(
    checked: CheckedWorkflow,
    include: Include = Include.STATUSES,
    listener: NodeListener | None = None,
    *,
    cache: bool = True,
    threads: int | None = None,
) -> dict[str, Outcome]:
    """Raises for a workflow with problems. A node that fails is an outcome, and stops only the nodes that need it."""
    checked.problems.raise_any()
    listener = listener or NodeListener()
    with progress.listening(listener), using_threads(threads), sessions.shared(), scoped(page_spelling, as_key):
        run_cache = _open_cache(checked) if cache else None
        outcomes = _Runner(checked, include, listener, run_cache).outcomes()
        if run_cache:
            run_cache.cache.prune(checked.workflow.nodes)
    return outcomes


def _open_cache(checked: CheckedWorkflow) -> RunCache | None:
    try:
        return RunCache(Cache.beside(checked.workflow.path, checked.guard.bounds), checked.tasks)
    except UmbelError as error:
        progress.note(f"Note: Nothing is cached, since the cache's folder is a link. {error}")
        return None


class _Runner:
    def __init__(
        self, checked: CheckedWorkflow, include: Include, listener: NodeListener, run_cache: RunCache | None
    ) -> None:
        self._tasks, self._guard = checked.tasks, checked.guard
        self._include, self._listener, self._run_cache = include, listener, run_cache
        self._hits: dict[str, _CacheHit] = {}
        self._users = Counter[str]()  # how many nodes that are yet to run need each result
        self._results: dict[str, Any] = {}
        self._outcomes: dict[str, Outcome] = {}

    def outcomes(self) -> dict[str, Outcome]:
        for task in reversed(self._tasks.values()):
            if hit := self._look_up(task):
                self._hits[task.name] = hit
            else:
                self._users.update(task.needs)
        for name, task in self._tasks.items():
            is_hit = name in self._hits
            upstream = [self._outcomes[needed] for needed in task.needs]
            notes = frozenset(note for earlier in upstream for note in (*earlier.notes, *earlier.upstream_notes))
            outcome = replace(self._outcome(task), upstream_notes=notes)
            self._results[name] = outcome.result
            self._outcomes[name] = outcome if self._includes_result(task) else replace(outcome, result=None)
            self._users.subtract([] if is_hit else task.needs)
            for done in (name, *task.needs):
                if not self._users[done]:
                    self._results.pop(done, None)
            self._listener.finished(self._outcomes[name])
        return self._outcomes

    def _includes_result(self, task: Task) -> bool:
        return Include.RESULTS in self._include or (Include.ANALYSES in self._include and task.is_analysis)

    def _includes_view(self, task: Task) -> bool:
        return Include.VIEWS in self._include and task.is_analysis

    def _look_up(self, task: Task) -> _CacheHit | None:
        """All that this run needs of the node, if the cache has it."""
        if not self._run_cache or not (entry := self._run_cache.entry(task)):
            return None
        must_save = not is_written(task, entry)
        if must_save and not task.out_is_a_copy:
            return None
        needs_view = self._includes_view(task) and entry.is_printable
        view = self._run_cache.view(entry) if needs_view else None
        lacks_summary = Include.SUMMARIES in self._include and entry.summary is None
        is_needed = self._users[task.name] or self._includes_result(task)
        if not (must_save or is_needed or lacks_summary or (needs_view and view is None)):
            return _CacheHit(entry, view=view)
        result = self._run_cache.result(entry)
        is_void = task.step.gives == NOTHING and entry.result is None
        return _CacheHit(entry, result, view, must_save) if result is not None or is_void else None

    def _outcome(self, task: Task) -> Outcome:
        hit = self._hits.pop(task.name, None)
        if any(self._outcomes[name].status in (Status.FAILED, Status.SKIPPED) for name in task.needs):
            return Outcome(task.name, task.step_name, Status.SKIPPED)
        began = time.monotonic()
        written = [file for outcome in self._outcomes.values() for file in outcome.written]
        try:
            rekeying = self._run_cache.rekeying(task) if self._run_cache and not hit else nullcontext()
            with rekeying, confined(self._guard.confinement(task, written)):
                outcome = self._resume(task, hit) if hit else self._call(task)
                # A lazy table's summary runs its query.
                has_summary = Include.SUMMARIES in self._include or not task.step.gives.is_prepared
                if hit and hit.entry.summary is not None:
                    outcome = replace(outcome, summary=json.loads(hit.entry.summary))
                elif has_summary := has_summary and (not hit or hit.result is not None):
                    outcome = replace(outcome, summary=_summary_of(outcome.result))
        except BrokenPipeError:
            raise
        except (Exception, SystemExit) as error:  # A step can fail in any way, and must not take the others with it.
            return Outcome(task.name, task.step_name, Status.FAILED, problem=_problem(task, error), error=error)
        if self._run_cache:
            self._run_cache.keep(task, outcome, has_summary, hit.entry if hit else None)
        if outcome.view is None and self._includes_view(task) and isinstance(outcome.result, RichCast):
            outcome = replace(outcome, view=outcome.result)
        return replace(outcome, seconds=time.monotonic() - began)

    def _call(self, task: Task) -> Outcome:
        self._listener.started(task.name)
        arguments = dict(task.arguments)
        inputs: list[Any] = []
        for name, option in task.step.options.items():
            if name in task.links:
                values = [self._value(link) for link in task.links[name]]
                arguments[name] = values if option.port and option.port.many else values[0]
            if option.port and name in arguments:
                inputs += arguments[name] if option.port.many else [arguments[name]]
        result = task.step(**arguments)
        notes, written = getattr(result, "notes", None), getattr(result, "written", None)
        if task.step.gives == TABLE and not task.is_built_in:
            if result is None:
                raise UmbelError(f"{task.step_name} should give a table, and gave nothing.")
            result = made_by(result, task.step_name, inputs)
            notes, written = result.notes, written if isinstance(written, list) else None
        notes = [worded(note, as_key) if isinstance(note, str) else str(note) for note in notes or ()]
        return Outcome(task.name, task.step_name, Status.RAN, 0.0, notes, list(map(Path, written or ())), result=result)

    def _value(self, link: Link) -> Any:
        result = self._results[link.node]
        return result if link.part is None else getattr(result, link.part)

    def _resume(self, task: Task, hit: _CacheHit) -> Outcome:
        entry, result = hit.entry, hit.result
        written = list(map(Path, entry.written)) if outs_of(task) or not task.out_is_a_copy else []
        set_provenance(result, Provenance(task.step.analysis, frozenset(self._guard.inputs)))
        if hit.must_save:
            self._listener.started(task.name)
            with guarded(task.step.run_of(task.arguments)):
                result.save(task.arguments["out"], *([task.arguments["format"]] if "format" in task.arguments else []))
            written = result.written
        with suppress(AttributeError):
            result.written = written
        status = Status.RAN if hit.must_save else Status.CACHED
        return Outcome(task.name, task.step_name, status, 0.0, entry.notes, written, view=hit.view, result=result)


def _summary_of(result: object) -> object:
    """As strict JSON has it, whatever a plug-in has put there."""
    text = json.dumps(getattr(result, "summary", None), default=_as_json)
    return json.loads(text, parse_constant=lambda _: None)


def _as_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _problem(task: Task, error: BaseException) -> Problem:
    if isinstance(error, MemoryError):
        return Problem(f"{task.step_name} ran out of memory.", task.name)
    if not isinstance(error, UmbelError):
        return Problem(f"{task.step_name} failed: {type(error).__name__}: {shorten(str(error), 500)}", task.name)
    field = error.option if error.option in task.step.options else None
    if task.step.main_port in task.links and any(name in READING_OPTIONS for name in options_in(error.message)):
        error = error.restated(remedy="Options for reading go on the node that reads the file.")
    return Problem.of(error, task.name, field)
