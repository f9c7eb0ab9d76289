"""Which files a task reads. A path can stand for several."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from umbel.core.output import MODEL_NAME
from umbel.workflow.tasks import Task, needed_by

MOST_FILES_IN_A_FOLDER = 20_000

_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
_JOURNALS = ("-wal", "-journal", ".wal")


def files_read(task: Task, tasks: Mapping[str, Task]) -> list[Path]:
    paths = _paths(task)
    if task.replays:
        paths += _related(task, tasks)
    return list(dict.fromkeys(file for path in paths for file in files_at(path)))


def files_at(path: Path) -> list[Path]:
    """A folder's files, or a file with those beside it that hold part of its content."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        return list(islice(_within(path), MOST_FILES_IN_A_FOLDER))
    # A reader of a SQLite database leaves an empty journal behind.
    journals = [Path(f"{place}{ending}") for place in {path, Path(os.path.realpath(path))} for ending in _JOURNALS]
    beside = [journal for journal in journals if os.path.lexists(journal) and journal.lstat().st_size]
    if path.suffix.lower() == ".shp" and os.path.lexists(path):
        namesakes = (file for file in path.parent.iterdir() if file.stem.lower() == path.stem.lower())
        beside += [file for file in namesakes if file.suffix.lower() in _SHAPEFILE_PARTS]
    return [path, *sorted(beside)]


def _paths(task: Task) -> list[Path]:
    """Of a model's folder, only the model is read."""
    places = [location.path for _, location in task.reads() if location.path]
    return [path / MODEL_NAME if task.replays and os.path.lexists(path / MODEL_NAME) else path for path in places]


def _related(task: Task, tasks: Mapping[str, Task]) -> list[Path]:
    """A replay opens the tables that were joined in fitting, or their namesakes beside the new rows."""

    def behind(is_main: bool) -> list[Path]:
        links = [
            one.node for port, own in task.links.items() for one in own if (port == task.step.main_port) == is_main
        ]
        return [path for name in sorted(needed_by(links, tasks) & tasks.keys()) for path in _paths(tasks[name])]

    own = [location.path for name, location in task.reads() if name == task.step.main_port and location.path]
    joined = [file for path in _paths(task) if path not in own for file in _joined_in_model(path)]
    namesakes = [new.parent / old.name for new in (*own, *behind(True)) for old in (*joined, *behind(False))]
    return [path for path in (*joined, *namesakes) if os.path.lexists(path)]


def _joined_in_model(model: Path) -> Iterator[Path]:
    """A damaged model names nothing, and the step will say what is wrong with it."""
    waiting = []
    with suppress(OSError, ValueError, RecursionError, LookupError, TypeError):
        if model.suffix.lower() == ".json" and model.is_file():
            waiting = [json.loads(model.read_bytes())["preparation"]["stages"]]
    while waiting:
        part = waiting.pop()
        if isinstance(part, dict) and isinstance(source := part.get("source"), dict) and source.get("path"):
            yield model.parent / str(source["path"])
        waiting += part.values() if isinstance(part, dict) else part if isinstance(part, list) else []


def _within(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
