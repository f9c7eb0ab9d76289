"""What a run remembers of earlier runs, and leaves for later ones. Trouble with the cache never fails a node."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from umbel.core import progress
from umbel.core.paths import files_at
from umbel.workflow.cache import Cache, Entry
from umbel.workflow.fingerprints import Keys, content_of
from umbel.workflow.outcomes import Outcome
from umbel.workflow.safety import adds_a_table
from umbel.workflow.storage.packing import Packer
from umbel.workflow.tasks import Task


class Memory:
    def __init__(self, cache: Cache, tasks: Mapping[str, Task]) -> None:
        self._cache, self._tasks = cache, tasks
        self._keys, self._packer = Keys(self._tasks), Packer(cache)
        self._kept: dict[str, Entry] = {}  # by node, in this run
        self._can_write = True

    def entry(self, task: Task) -> Entry | None:
        key = self._keys[task.name]
        return self._cache.entry(task.name, key) if key else None

    def result(self, entry: Entry) -> Any:
        """None if it was not stored, or is damaged."""
        with suppress(Exception):  # Damage can show as any error.
            return self._packer.unpack(entry.result) if entry.result else None
        return None

    def view(self, entry: Entry) -> Any:
        with suppress(Exception):
            return self._packer.unpack_view(entry.view) if entry.view else None
        return None

    def keep(self, task: Task, outcome: Outcome, has_summary: bool, earlier: Entry | None) -> None:
        """`earlier` is the entry that the result came from, if it did."""
        key = self._keys[task.name]
        if not key or not self._can_write or not self._keys.still_holds(task.name):
            return
        with self._forgiving(task):
            entry = earlier or Entry(
                key=key,
                notes=outcome.notes,
                summary=None,
                is_printable=hasattr(outcome.result, "__rich__"),
                result=self._packer.pack(outcome.result, key) if outcome.result is not None else None,
                view=self._packer.pack_view(outcome.result),
                **_writing(task, outcome.written),
            )
            entry = entry.model_copy(
                update={"key": key} | ({"summary": json.dumps(outcome.summary)} if has_summary else {})
            )
            if earlier and outs_of(task) and not is_written(task, earlier):
                entry = entry.model_copy(update=_writing(task, outcome.written))
            self._cache.keep(task.name, entry)
            self._kept[task.name] = entry

    @contextmanager
    def following(self, task: Task) -> Iterator[None]:
        """A table added to a database changes that file, but not what other nodes have read or written there."""
        changed = {str(one.path) for _, one in task.writes() if adds_a_table(task, one)}
        undisturbed = bool(changed) and all(self._keys.still_holds(name) for name in self._tasks)
        intact = [
            self._tasks[name]
            for name, entry in self._kept.items()
            if undisturbed and is_written(self._tasks[name], entry)
        ]
        yield
        if not undisturbed or not self._can_write:
            return
        self._keys = Keys(self._tasks)
        with self._forgiving(task):
            for one in intact:
                entry = self._kept[one.name]
                update = {"key": self._keys[one.name] or entry.key, **_writing(one, map(Path, entry.written))}
                self._kept[one.name] = entry.model_copy(update=update)
                self._cache.keep(one.name, self._kept[one.name])

    def tidy(self, nodes: Iterable[str]) -> None:
        self._cache.prune(nodes)

    @contextmanager
    def _forgiving(self, task: Task) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._can_write = False
            progress.note(f"Note: Nothing more is cached, since the cache cannot be written: {error.strerror}.")
        except Exception as error:
            progress.note(f"Note: The result of {task.step_name} is not cached: {type(error).__name__}: {error}")


def outs_of(task: Task) -> list[str]:
    return [location.text for _, location in task.writes()]


def is_written(task: Task, entry: Entry) -> bool:
    """Whether the files that the task is to write are there, as it left them."""
    if task.out_is_a_copy and not outs_of(task):
        return True
    return entry.outs == outs_of(task) and entry.contents == _contents(task, map(Path, entry.written))


def _writing(task: Task, written: Iterable[Path]) -> dict[str, Any]:
    written = list(written)
    return {"outs": outs_of(task), "written": list(map(str, written)), "contents": _contents(task, written)}


def _contents(task: Task, written: Iterable[Path]) -> dict[str, str | None]:
    """A plug-in need not say what it wrote."""
    places = list(written) or [location.path for _, location in task.writes() if location.path]
    return {str(file): content_of(file) for place in places for file in files_at(place)}
