"""A workflow writes under its own folder, and never over what it reads."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from umbel.core.confinement import Confinement, confined
from umbel.core.errors import UmbelError, shorten
from umbel.core.output import MODEL_NAME, PROFILE_NAME, REPORT_NAME, ROWS_NAME, check_database, check_targets
from umbel.core.paths import expand_user, real_path
from umbel.core.secrets import without_passwords
from umbel.workflow.files_read import files_read
from umbel.workflow.graph import Workflow
from umbel.workflow.locations import Location
from umbel.workflow.problems import Problems
from umbel.workflow.tasks import Task

_IN_A_REPORT_FOLDER = (REPORT_NAME, PROFILE_NAME, MODEL_NAME, ROWS_NAME, "clusters.*")


class WriteGuard:
    """Knows what every node reads and writes."""

    def __init__(self, workflow: Workflow, tasks: Mapping[str, Task], allowed: Sequence[str]) -> None:
        self._file, self._tasks = workflow.path, list(tasks.values())
        folders = tuple(expand_user(place).absolute() for place in allowed if "://" not in place)
        self.bounds = Confinement(workflow.folder, folders, databases=tuple(map(without_passwords, allowed)))
        self.own_files: Mapping[Path, str] | None = None  # The canvas sets it, and so asks before replacing others.
        self._readers: dict[Path, list[Task]] = {}
        for task in self._tasks:
            for file in files_read(task, tasks):
                self._readers.setdefault(real_path(file), []).append(task)

    @property
    def inputs(self) -> list[Path]:
        return [self._file, *self._readers]

    def confinement(self, task: Task, written: Iterable[Path] = ()) -> Confinement:
        """For the time that the task runs. `written` is what other nodes have written."""
        places = [(name, location, location.path) for name, location in task.writes() if location.path]
        named = [path for name, _, path in places if name in task.set_by_user]
        shared = {real_path(path) for _, location, path in places if adds_a_table(task, location)}
        protected = [file for file in (*self._readers, *map(real_path, written)) if file not in shared]
        is_named_by_user = bool({"into" if task.is_analysis else "out"} & task.set_by_user)
        databases = (*self.bounds.databases, "*") if is_named_by_user else self.bounds.databases
        allowed = (*self.bounds.allowed, *named)
        return Confinement(self.bounds.home, allowed, (self._file, *protected), databases, self.own_files)

    def check(self, problems: Problems) -> None:
        claimed: list[tuple[Task, Location, Path]] = []
        for task in self._tasks:
            for name, location in task.writes():
                with problems.at(task.name, name):
                    if location.path is None:
                        with confined(self.confinement(task)):
                            check_database(without_passwords(location.text))
                        continue
                    real = real_path(location.path)
                    self.confinement(task).check_place(location.path)
                    self._check_spares_inputs(task, location, real)
                    _check_unclaimed(task, location, real, claimed)
                    claimed.append((task, location, real))
                    check_targets(real if os.path.isdir(real) else real.parent, (), ())  # noqa: PTH112

    def check_folders(self, tasks: Iterable[Task], problems: Problems) -> None:
        """What each node would refuse when its turn came, so that no node works in vain."""
        faulty, by_name = {problem.node for problem in problems}, {task.name: task for task in self._tasks}
        for task in tasks:
            if task.name in faulty or not (option := next((name for name, _ in task.writes()), None)):
                continue
            run = task.step.run_of(task.arguments)
            if (saved := task.links.get("result")) and task.is_built_in:
                if saved[0].node not in by_name:
                    continue
                run.step = by_name[saved[0].node].step.analysis
            with problems.at(task.name, option):
                run.check()

    def writer_of(self, path: Path) -> str | None:
        real = real_path(path)
        places = ((task, location.path) for task in self._tasks for _, location in task.writes() if location.path)
        return next((task.name for task, place in places if _covers(real_path(place), real)), None)

    def _check_spares_inputs(self, task: Task, location: Location, real: Path) -> None:
        if _covers(real, real_path(self._file)):
            raise UmbelError(f"Writing {location.path} would replace the workflow itself.")
        for file, readers in self._readers.items():
            if not _covers(real, file):
                continue
            for reader in readers:
                if not adds_a_table(task, location):
                    remedy = "Write elsewhere. To hand a result to another node, name this one in its inputs."
                    raise UmbelError(f"It would write {file}, which '{shorten(reader.name)}' reads.", remedy=remedy)
                if _may_read_table(reader, str(task.arguments["into"])):
                    raise UmbelError(
                        f"It would write a table that '{shorten(reader.name)}' may read from {file}.",
                        remedy="Give each node a table of its own.",
                    )


def adds_a_table(task: Task, location: Location) -> bool:
    """The rest of the database stays as it is."""
    return task.is_built_in and location.is_database and "into" in task.arguments


def _may_read_table(reader: Task, table: str) -> bool:
    if query := reader.arguments.get("query"):
        return bool(re.search(rf"(?<!\w){re.escape(table)}(?!\w)", query, re.IGNORECASE))
    return _table_name(reader.arguments.get("table", table)) == _table_name(table)


def _table_name(given: object) -> str:
    return str(given).strip().casefold().removeprefix("main.")


def _check_unclaimed(task: Task, location: Location, real: Path, claimed: list[tuple[Task, Location, Path]]) -> None:
    for other, other_location, place in claimed:
        if not (_covers(real, place) or _covers(place, real)):
            continue
        both_add = adds_a_table(task, location) and adds_a_table(other, other_location)
        if not both_add or _table_name(task.arguments["into"]) == _table_name(other.arguments["into"]):
            remedy = "Give each node a place of its own."
            raise UmbelError(f"'{shorten(other.name)}' writes to {place} too.", remedy=remedy)


def _covers(place: Path, file: Path) -> bool:
    """Whether writing to the place, which may be a report's folder, would write the file."""
    is_in_report = file.parent == place and any(fnmatchcase(file.name, pattern) for pattern in _IN_A_REPORT_FOLDER)
    return place == file or is_in_report
