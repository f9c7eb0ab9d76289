"""Which files a task reads. A path can stand for several."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from umbel.core.output import MODEL_NAME
from umbel.core.paths import files_at
from umbel.workflow.tasks import Task, needed_by


def files_read(task: Task, tasks: Mapping[str, Task]) -> list[Path]:
    paths = _paths(task)
    if task.replays:
        paths += _related(task, tasks)
    return list(dict.fromkeys(file for path in paths for file in files_at(path)))


def _paths(task: Task) -> list[Path]:
    """Of a model's folder, only the model is read."""
    places = [location.path for _, location in task.reads() if location.path]
    return [path / MODEL_NAME if task.replays and os.path.lexists(path / MODEL_NAME) else path for path in places]


def _related(task: Task, tasks: Mapping[str, Task]) -> list[Path]:
    """A replay opens the tables that were joined in fitting, or their namesakes beside the new rows."""

    def behind(is_main: bool) -> list[Path]:
        ports = [port for port in task.links if (port == task.step.main_port) == is_main]
        links = [link.node for port in ports for link in task.links[port]]
        return [path for name in sorted(needed_by(links, tasks) & tasks.keys()) for path in _paths(tasks[name])]

    sources = [location.path for name, location in task.reads() if name == task.step.main_port and location.path]
    joined = [file for path in _paths(task) if path not in sources for file in _joined_in_model(path)]
    namesakes = [new.parent / old.name for new in (*sources, *behind(True)) for old in (*joined, *behind(False))]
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
