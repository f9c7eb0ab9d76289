"""What a node's result depends on, as one key."""

import hashlib
import inspect
import json
import os
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points, version
from pathlib import Path

import umbel
from umbel.core.paths import MAX_FILES_IN_A_FOLDER, Stamp, stamp_of
from umbel.workflow.files_read import files_read
from umbel.workflow.locations import Location, leaves
from umbel.workflow.tasks import RUNNING_OPTIONS, Task

# Past this size, reading a file to hash it would cost as much as the lazy scan that the cache is to spare.
LARGEST_HASHED = 256 * 1024**2


def content_of(path: Path) -> str | None:
    """None for a file that is absent, unreadable or a pipe."""
    if (stamp := stamp_of(path)) is None or stamp[0] > LARGEST_HASHED:
        return str(stamp) if stamp else None
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


class CacheKeys:
    """A key for each task as the files now are, or None where nothing can tell that its inputs are unchanged."""

    def __init__(self, tasks: Mapping[str, Task]) -> None:
        self._keys: dict[str, str | None] = {}
        self._stamps: dict[Path, Stamp | None] = {}
        self._contents: dict[Path, str | None] = {}
        self._files: dict[str, frozenset[Path]] = {}  # that a task depends on, through other nodes too
        for task in tasks.values():
            files = files_read(task, tasks)
            for file in set(files) - self._stamps.keys():
                self._stamps[file] = stamp_of(file)
                self._contents[file] = content_of(file)
            self._files[task.name] = frozenset(files).union(*(self._files[name] for name in task.needs))
            self._keys[task.name] = self._key(task, {str(file): self._contents[file] for file in files})

    def __getitem__(self, node: str) -> str | None:
        return self._keys[node]

    def is_current(self, node: str) -> bool:
        return all(stamp_of(file) == self._stamps[file] for file in self._files[node])

    def _key(self, task: Task, contents: Mapping[str, str | None]) -> str | None:
        inputs = {port: [[self._keys[link.node], link.part] for link in links] for port, links in task.links.items()}
        left_out = (*RUNNING_OPTIONS, *(("out", "replace") if task.out_is_a_copy else ()))
        options = {name: value for name, value in task.options.items() if name not in left_out}
        if not all(self._keys[name] for name in task.needs) or not all(map(_is_stable, leaves(options))):
            return None
        # What lies there can change unseen.
        if "spark" in options or (task.is_analysis and "into" in options) or task.reads_documents:
            return None
        if None in contents.values() or len(contents) >= MAX_FILES_IN_A_FOLDER:
            return None
        # The order of a mapping's keys can matter to a step, so only the options themselves are sorted.
        checked = {name: _plain(task.arguments[name], options[name]) for name in sorted(options)}
        facts = [_code_of_umbel(), task.step_name, _code_of(task), checked, sorted(inputs.items()), contents]
        return hashlib.sha256(json.dumps(facts, default=repr).encode()).hexdigest()


def _is_stable(leaf: object) -> bool:
    """Standard input, a server and a data frame can change unseen."""
    if isinstance(leaf, Location):
        return leaf.path is not None
    return leaf is None or isinstance(leaf, str | int | float) or type(leaf).__module__ == "datetime"


def _plain(checked: object, written: object) -> object:
    """A step may check a value into an object of its own, whose text need not tell it from another."""
    return checked if all(isinstance(leaf, str | int | float | Path) for leaf in leaves(checked)) else written


@cache
def _code_of_umbel() -> list[str | None]:
    """The version alone would not notice a change to a checkout."""
    digest = hashlib.sha256()
    for file in sorted(Path(umbel.__file__).parent.rglob("*")):
        if file.suffix in (".py", ".html", ".css", ".js"):
            digest.update(str(content_of(file)).encode())
    return [version("umbel"), digest.hexdigest()]


def _code_of(task: Task) -> list[str | None]:
    source = inspect.getmodule(inspect.unwrap(task.step))
    file = getattr(source, "__file__", None)
    return [_providers().get(task.step_name), file and content_of(Path(os.fspath(file)))]


@cache
def _providers() -> dict[str, str]:
    points = entry_points(group="umbel.steps")
    versions = {dist: f"{dist.name} {dist.version}" for dist in {point.dist for point in points} if dist}
    return {point.name: versions[point.dist] for point in points if point.dist}
