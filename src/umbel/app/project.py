"""The folder that the app may read and write."""

import filecmp
import os
import re
import shutil
from itertools import count, islice
from pathlib import Path

from umbel.core.errors import UmbelError, shorten
from umbel.core.output import real_path, write_together
from umbel.core.paths import visible_files

_OWN_FOLDER, _MAX_FILES, _MAX_DEPTH = ".umbel-app", 1000, 3
_DATA = re.compile(
    r"(?i).*\.(csv|tsv|txt|asc|data?|arff|xls[xmb]?|ods|(geo|nd)?jsonl?|parquet|sqlite3?|db|duckdb|gpkg|shp|zip|opml|gz)"
)
_NOT_WORKFLOWS, _NOT_DATA = ("pyproject.toml", "Cargo.toml"), ("__pycache__", "node_modules")


class Project:
    def __init__(self, folder: Path) -> None:
        self.folder = real_path(folder)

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
        files = (file for file in self._files() if file.suffix == ".toml" and file.name not in _NOT_WORKFLOWS)
        return list(map(self.name_of, files))

    def data_files(self) -> list[str]:
        return [self.name_of(file) for file in self._files() if _DATA.fullmatch(file.name)]

    def _files(self) -> list[Path]:
        return list(filter(self.contains, islice(visible_files(self.folder, _NOT_DATA, _MAX_DEPTH), _MAX_FILES)))

    def unused_path(self, stem: str, ending: str = "") -> Path:
        names = (f"{stem}-{number}{ending}" if number > 1 else stem + ending for number in count(1))
        return next(self.folder / name for name in names if not os.path.lexists(self.folder / name))

    def save_upload(self, name: str, content: bytes) -> Path:
        """It never replaces a file."""
        stem, dot, ending = re.sub(r"[^\w .()-]", "_", re.split(r"[/\\]", name)[-1]).lstrip(". ")[-120:].partition(".")
        path = self.unused_path(stem or "upload", dot + ending)
        write_together(self.folder, {path.name: lambda to: to.write_bytes(content)})
        return path

    def copy_of_example(self, name: str) -> Path:
        """A wheel has the examples in the package, and a checkout has them at its top."""
        here = Path(__file__).parent
        source = next(file for file in (here / "examples" / name, here.parents[2] / "examples" / name) if file.exists())
        if source.is_file() and (there := self.folder / name).is_file() and filecmp.cmp(source, there, shallow=False):
            return there
        copy = self.unused_path(source.stem, source.suffix)
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, copy)
        return copy
