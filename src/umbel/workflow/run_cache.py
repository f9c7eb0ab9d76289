"""What a run remembers of earlier runs, and leaves for later ones. Trouble with the cache never fails a node."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rich.console import RichCast

from umbel.core import progress
from umbel.core.paths import files_at
from umbel.workflow.cache import Cache, CacheEntry
from umbel.workflow.fingerprints import CacheKeys, content_of
from umbel.workflow.outcomes import Outcome
from umbel.workflow.safety import adds_a_table
from umbel.workflow.storage.packing import Packer
from umbel.workflow.tasks import Task


class RunCache:
    def __init__(self, cache: Cache, tasks: Mapping[str, Task]) -> None:
        self.cache, self._tasks = cache, tasks
        self._keys, self._packer = CacheKeys(self._tasks), Packer(cache)
        self._entries: dict[str, CacheEntry] = {}  # by node, in this run
        self._can_write = True

    def entry(self, task: Task) -> CacheEntry | None:
        key = self._keys[task.name]
        return self.cache.entry(task.name, key) if key else None

    def result(self, entry: CacheEntry) -> object:
        """None if it was not stored, or is damaged."""
        with suppress(Exception):  # Damage can show as any error.
            return self._packer.unpack(entry.result) if entry.result else None
        return None

    def view(self, entry: CacheEntry) -> object:
        with suppress(Exception):
            return self._packer.unpack_view(entry.view) if entry.view else None
        return None

    def keep(self, task: Task, outcome: Outcome, has_summary: bool, earlier: CacheEntry | None) -> None:
        """`earlier` is the entry that the result came from, if it did."""
        key = self._keys[task.name]
        if not key or not self._can_write or not self._keys.is_current(task.name):
            return
        with self._tolerating_errors(task):
            entry = earlier or CacheEntry(
                key=key,
                notes=outcome.notes,
                summary=None,
                is_printable=isinstance(outcome.result, RichCast),
                result=self._packer.pack(outcome.result, key) if outcome.result is not None else None,
                view=self._packer.pack_view(outcome.result),
                **_written_fields(task, outcome.written),
            )
            summary = json.dumps(outcome.summary) if has_summary else entry.summary
            entry = entry.model_copy(update={"key": key, "summary": summary})
            if earlier and outs_of(task) and not is_written(task, earlier):
                entry = entry.model_copy(update=_written_fields(task, outcome.written))
            self.cache.keep(task.name, entry)
            self._entries[task.name] = entry

    @contextmanager
    def rekeying(self, task: Task) -> Iterator[None]:
        """A table added to a database changes that file, but not what other nodes have read or written there."""
        changed = any(adds_a_table(task, location) for _, location in task.writes())
        undisturbed = changed and all(self._keys.is_current(name) for name in self._tasks)
        kept = self._entries.items() if undisturbed else ()
        intact = [self._tasks[name] for name, entry in kept if is_written(self._tasks[name], entry)]
        yield
        if not undisturbed or not self._can_write:
            return
        self._keys = CacheKeys(self._tasks)
        with self._tolerating_errors(task):
            for other in intact:
                entry = self._entries[other.name]
                update = _written_fields(other, map(Path, entry.written)) | {"key": self._keys[other.name] or entry.key}
                self._entries[other.name] = entry.model_copy(update=update)
                self.cache.keep(other.name, self._entries[other.name])

    @contextmanager
    def _tolerating_errors(self, task: Task) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._can_write = False
            progress.note(f"Note: Nothing more is cached, since the cache cannot be written: {error.strerror}.")
        except Exception as error:
            progress.note(f"Note: The result of {task.step_name} is not cached: {type(error).__name__}: {error}")


def outs_of(task: Task) -> list[str]:
    return [location.text for _, location in task.writes()]


def is_written(task: Task, entry: CacheEntry) -> bool:
    """Whether the files that the task is to write are there, as it left them."""
    if task.out_is_a_copy and not outs_of(task):
        return True
    return entry.outs == outs_of(task) and entry.contents == _contents(task, map(Path, entry.written))


def _written_fields(task: Task, written: Iterable[Path]) -> dict[str, Any]:
    written = list(written)
    return {"outs": outs_of(task), "written": list(map(str, written)), "contents": _contents(task, written)}


def _contents(task: Task, written: Iterable[Path]) -> dict[str, str | None]:
    """A plug-in need not say what it wrote."""
    places = list(written) or [location.path for _, location in task.writes() if location.path]
    return {str(file): content_of(file) for place in places for file in files_at(place)}
