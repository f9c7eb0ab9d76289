"""A workflow that is being edited: its history, its draft and its file."""

import os
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import NamedTuple

from umbel.app.drafts import Draft, Drafts
from umbel.app.layout import auto_layout
from umbel.app.project import Project
from umbel.core.errors import UmbelError
from umbel.core.output import real_path, write_text
from umbel.workflow.file import FORMAT, from_text, read_text
from umbel.workflow.graph import Workflow
from umbel.workflow.toml_editing import update_toml

_EMPTY, _MAX_UNDONE = f"format = {FORMAT}\n", 200


class ChangedOnDisk(UmbelError):
    pass


class _Version(NamedTuple):
    workflow: Workflow  # with any passwords, which the text never has
    text: str
    keys: dict[str, int]  # by which a node is known through renamings


class Document:
    def __init__(self, project: Project, path: Path) -> None:
        self.path, self._project, self._drafts = path, project, Drafts(project)
        self._base = self._on_disk()  # the text that the edits started from; None if there was no file
        self._done, self._undone, self._numbers = list[_Version](), list[_Version](), count(1)
        self.trouble = ""
        """What is wrong with the file on disk."""
        if draft := self._drafts.of(self._name):
            self._base = draft.base
        self._now = self._version(draft.text if draft else self._base or _EMPTY, {})

    @property
    def _name(self) -> str:
        return self._project.name_of(self.path)

    @property
    def workflow(self) -> Workflow:
        return self._now.workflow

    @property
    def keys(self) -> dict[str, int]:
        return self._now.keys

    def named(self, key: int | None) -> str | None:
        return next((name for name, node_key in self.keys.items() if node_key == key), None)

    @property
    def is_saved(self) -> bool:
        return self._now.text == self._base

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def edit(self, workflow: Workflow, renamed: Mapping[str, str] = {}) -> None:
        """One step to undo."""
        if workflow != self.workflow:
            keys = self._keys_of(workflow, {renamed.get(name, name): key for name, key in self.keys.items()})
            self._done, self._undone = [*self._done[-_MAX_UNDONE:], self._now], []
            self._now = _Version(workflow, update_toml(self._now.text, workflow, renamed), keys)
        self._keep(self._now.text)

    def foresee(self, workflow: Workflow) -> None:
        """Keeps an edit that is still being typed, in case the app stops before it is made."""
        self._keep(update_toml(self._now.text, workflow, {}))

    def undo(self) -> None:
        if self._done:
            self._undone.append(self._now)
            self._become(self._done.pop())

    def redo(self) -> None:
        if self._undone:
            self._done.append(self._now)
            self._become(self._undone.pop())

    def save(self, over_changes: bool = False) -> None:
        if not over_changes and self._on_disk() not in (self._base, self._now.text, None):
            raise ChangedOnDisk(f"{self.path.name} has changed on disk since it was opened.")
        if not self.workflow.nodes:
            raise UmbelError("There is nothing to save yet.", remedy="Add a step.")
        write_text(real_path(self.path), self._now.text)
        self._base = self._now.text
        self._become(self._now)

    def save_as(self, path: Path) -> None:
        """The edits go to a new file, and this one is left as it is on disk."""
        self._require_free(path)
        write_text(path, self._now.text)
        self.revert()

    def move_to(self, path: Path) -> None:
        """The file and the edits take another name."""
        self._require_free(path)
        if os.path.lexists(self.path):
            self.path.rename(path)
        if draft := self._drafts.of(self._name):
            self._drafts.keep(draft._replace(name=self._project.name_of(path)))
        self._drafts.drop(self._name)

    def _require_free(self, path: Path) -> None:
        if os.path.lexists(path):
            raise UmbelError(f"There is already a {path.name}.")
        if self._drafts.of(self._project.name_of(path)):
            cause = f"There is already a {path.name}, with edits that are not saved yet."
            raise UmbelError(cause, remedy="Choose another name, or first delete that one on the start screen.")

    def revert(self) -> None:
        """To the file as it now is. This too can be undone."""
        version = self._version((text := self._on_disk()) or _EMPTY, self.keys)
        self._done, self._base = [*self._done, self._now], text
        self._become(version)

    def follow_disk(self) -> None:
        """Takes up a change to the file, if there is no edit to lose."""
        try:
            text = self._on_disk()
            if self.is_saved and text not in (self._base, None):
                self.revert()
            self.trouble = "the file is gone" if text is None and self._base is not None else ""
        except UmbelError:
            self.trouble = "the file on disk cannot be read"

    def _on_disk(self) -> str | None:
        return read_text(self.path) if self.path.exists() else None

    def _version(self, text: str, keys: Mapping[str, int]) -> _Version:
        return _Version(workflow := auto_layout(from_text(text, self.path)), text, self._keys_of(workflow, keys))

    def _keys_of(self, workflow: Workflow, keys: Mapping[str, int]) -> dict[str, int]:
        return {name: keys.get(name) or next(self._numbers) for name in workflow.nodes}

    def _become(self, version: _Version) -> None:
        self._now = version
        self._keep(version.text)

    def _keep(self, text: str) -> None:
        if text == (self._base or _EMPTY):
            self._drafts.drop(self._name)
        else:
            self._drafts.keep(Draft(self._name, self._base, text))
