"""The workflows that are open, and what is done to a workflow as a whole."""

import os
import re
from pathlib import Path
from urllib.parse import urlencode

from umbel.app.document import Document
from umbel.app.drafts import Drafts
from umbel.app.project import Project, unused_path
from umbel.app.workbench import Workbench
from umbel.app.worker import OwnFiles
from umbel.core.errors import UmbelError
from umbel.core.output import write_text


def canvas_address(name: str, **more: str) -> str:
    return f"canvas?{urlencode({'file': name, **more})}"


def renamed(path: Path, typed: str) -> Path:
    if not re.fullmatch(r"\w[\w .,&+'()-]{0,100}", name := typed.strip().removesuffix(".toml")):
        raise UmbelError("A workflow's name takes letters, digits, spaces and hyphens.")
    return path.with_name(f"{name}.toml")


class OpenWorkbenches(dict[Path, Workbench]):
    def __init__(self, project: Project) -> None:
        self.project, self.drafts = project, Drafts(project)

    def names(self) -> list[str]:
        """Of every workflow, saved or not."""
        return sorted({*self.project.workflows(), *self.drafts.names()})

    def open(self, name: str) -> Workbench:
        if (path := self._path(name)) not in self:
            self[path] = Workbench(self.project, path)
        return self[path]

    def close(self, path: Path, successor: str) -> None:
        """Any page that shows it goes to that address."""
        if bench := self.pop(path, None):
            bench.successor = successor
            bench.runs.close()

    def rename(self, name: str, typed: str) -> None:
        if (new := renamed(path := self._path(name), typed)) == path:
            return
        Document(self.project, path).move_to(new)
        OwnFiles(self.project, path).move_to(new)
        for closed in (path, new):
            self.close(closed, canvas_address(self.project.name_of(new)))

    def delete(self, name: str) -> str:
        """The file and any unsaved edits go to a folder from which they can be taken back. Returns its name."""
        path, folder = self._path(name), self.project.app_folder("deleted")
        if draft := self.drafts.of(name := self.project.name_of(path)):
            write_text(unused_path(folder, f"{path.stem} unsaved", ".toml"), draft.text)
        if os.path.lexists(path):
            path.rename(unused_path(folder, path.stem, ".toml"))
        self.drafts.drop(name)
        self.close(path, "./")
        return self.project.name_of(folder)

    def _path(self, name: str) -> Path:
        if (path := self.project.path(name)).suffix != ".toml" or name.startswith("."):
            raise UmbelError(f"{path.name} is no workflow: its name should end in .toml, and not be hidden.")
        return path
