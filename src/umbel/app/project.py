"""The folder that the app may read and write."""

import filecmp
import os
import shutil
from contextlib import ExitStack
from functools import cached_property
from itertools import count, islice
from pathlib import Path

from umbel.core.errors import UmbelError, shorten
from umbel.core.output import MODEL_NAME, real_path
from umbel.core.paths import visible_files
from umbel.core.scratch import clear_abandoned, locked_folder

_OWN_FOLDER, MOST_FILES, _MAX_DEPTH = ".umbel-app", 1000, 3
_NOT_WORKFLOWS, _NOT_DATA = ("pyproject.toml", "Cargo.toml"), ("__pycache__", "node_modules")


def unused_path(folder: Path, stem: str, ending: str = "") -> Path:
    names = (f"{stem}-{number}{ending}" if number > 1 else stem + ending for number in count(1))
    return next(folder / name for name in names if not os.path.lexists(folder / name))


class Project:
    def __init__(self, folder: Path) -> None:
        self.folder, self._stack = real_path(folder), ExitStack()

    def contains(self, path: Path) -> bool:
        """Links are followed."""
        return real_path(path).is_relative_to(self.folder)

    def path(self, name: str) -> Path:
        if "\0" in name or not self.contains(path := self.folder / name):
            raise UmbelError(f"{shorten(name)} is outside the project folder, {self.folder}.")
        return Path(os.path.normpath(path))

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix() if path.is_relative_to(self.folder) else str(path)

    def app_folder(self, name: str) -> Path:
        """A folder for drafts or outputs."""
        (folder := self.path(f"{_OWN_FOLDER}/{name}")).mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(marker := folder.parent / ".gitignore"):
            marker.write_text("*\n", encoding="utf-8")
        return folder

    def workflows(self) -> list[str]:
        files = (file for file in self.files() if file.suffix == ".toml" and file.name not in _NOT_WORKFLOWS)
        return list(map(self.name_of, files))

    def files(self) -> list[Path]:
        """Its workflows and models."""
        files = islice(visible_files(self.folder, _NOT_DATA, _MAX_DEPTH), 100 * MOST_FILES)
        wanted = (file for file in files if file.suffix == ".toml" or file.name == MODEL_NAME)
        return list(filter(self.contains, islice(wanted, MOST_FILES)))

    def without_folder(self, message: str) -> str:
        return message.replace(f"{self.folder}{os.sep}", "")

    @cached_property
    def session(self) -> str:
        """Tells this run of the app from any other on the same folder, until `close`."""
        return self._stack.enter_context(locked_folder(self.app_folder("running"))).name.rpartition("-")[2]

    def running_sessions(self) -> set[str]:
        clear_abandoned(folder := self.app_folder("running"))
        return {self.session, *(path.name.rpartition("-")[2] for path in folder.iterdir())}

    def close(self) -> None:
        self._stack.close()

    def copy_of_example(self, name: str) -> Path:
        """A wheel has the examples in the package, and a checkout has them at its top."""
        here = Path(__file__).parent
        source = next(file for file in (here / "examples" / name, here.parents[2] / "examples" / name) if file.exists())
        if source.is_file() and (there := self.folder / name).is_file() and filecmp.cmp(source, there, shallow=False):
            return there
        copy = unused_path(self.folder, source.stem, source.suffix)
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, copy)
        return copy
