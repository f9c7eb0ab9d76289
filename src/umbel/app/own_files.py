"""The files that a workflow has written on the canvas. It replaces these unasked, and no others."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from umbel.app.project import Project
from umbel.core.errors import UmbelError
from umbel.core.manifest import checksum
from umbel.core.output import write_text
from umbel.core.paths import real_path


class OwnFiles:
    def __init__(self, project: Project, workflow: Path) -> None:
        name = hashlib.sha256(project.name_of(workflow).encode(errors="backslashreplace")).hexdigest()[:16]
        self._project, self._record = project, project.app_folder("written") / f"{name}.json"
        self.checksums: dict[Path, str] = {}
        with suppress(OSError, ValueError, AttributeError):
            stored = json.loads(self._record.read_bytes())
            self.checksums = {project.folder / file: value for file, value in stored.items()}

    def add(self, files: Iterable[Path]) -> None:
        if not (found := {real_path(file): value for file in files if (value := checksum(file))}):
            return
        self.checksums.update(found)
        text = json.dumps({self._project.name_of(file): value for file, value in self.checksums.items()})
        with suppress(UmbelError):  # With no record, the next run asks again.
            write_text(self._record, text)
