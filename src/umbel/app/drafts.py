"""Unsaved edits on disk. Each running app keeps its own, and takes over those of an app that has stopped."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from umbel.app.project import Project
from umbel.core.errors import UmbelError
from umbel.core.output import write_text
from umbel.workflow.graph import unused_name


class Draft(NamedTuple):
    name: str  # of the workflow, in the project
    base: str | None  # the text that the edits started from; None if there was no file
    text: str


class Drafts:
    def __init__(self, project: Project) -> None:
        self._project, self._folder = project, project.app_folder("drafts")

    def names(self) -> list[str]:
        self._take_over()
        return [draft.name for file, draft in self._stored() if file == self._file(draft.name)]

    def of(self, name: str) -> Draft | None:
        self._take_over()
        return next((draft for file, draft in self._stored() if file == self._file(name)), None)

    def keep(self, draft: Draft) -> None:
        write_text(self._file(draft.name), json.dumps(draft._asdict()))

    def drop(self, name: str) -> None:
        self._file(name).unlink(missing_ok=True)

    def _file(self, name: str) -> Path:
        digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:24]
        return self._folder / f"{digest}-{self._project.session}.json"

    def _stored(self) -> Iterator[tuple[Path, Draft]]:
        """The newest first."""
        found = []
        for file in self._folder.glob("*.json"):
            with suppress(OSError, ValueError, TypeError, AttributeError, UmbelError):
                draft = Draft(**json.loads(file.read_bytes()))
                found.append(
                    (
                        -file.stat().st_mtime,
                        file,
                        draft._replace(name=self._project.name_of(self._project.path(draft.name))),
                    )
                )
        return ((file, draft) for _, file, draft in sorted(found))

    def _take_over(self) -> None:
        """If two apps left edits of one workflow, the older ones become a workflow of their own."""
        running, stored = self._project.running_sessions(), list(self._stored())
        for file, draft in stored:
            if file.stem.partition("-")[2] in running:
                continue
            if self._file(draft.name).exists():
                taken = {*self._project.workflows(), *(other.name for _, other in self._stored())}
                draft = Draft(
                    unused_name(f"{draft.name.removesuffix('.toml')} recovered", taken, "-", ".toml"), None, draft.text
                )
            with suppress(FileNotFoundError):  # Another app was quicker.
                file.rename(self._file(draft.name))
                self.keep(draft)
