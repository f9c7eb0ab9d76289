"""The folder of finished work. It holds entries, which are small JSON files, and blobs, which they name by hash."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BufferedRandom
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import BaseModel, Field

from umbel.core.confinement import Confinement
from umbel.core.paths import real_path, stamp_of
from umbel.core.scratch import clear_abandoned, locked_folder

FOLDER_NAME = ".umbel-cache"
ENTRIES_FOR_A_NODE = 3

_DAYS_UNUSED = 30
_SECONDS_OF_GRACE = 3600  # for what another run is still writing
_LARGEST_ENTRY = 64 * 1024**2
_ENTRY = re.compile(r"(?P<workflow>[0-9a-f]{16})-(?P<node>[0-9a-f]{16})-(?P<key>[0-9a-f]{64})\.entry")
_DATA = re.compile(r"[0-9a-f]{64}\.blob")
_MARKERS = {".gitignore": "*\n", "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n"}

Blobs = list[Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]]


class CacheEntry(BaseModel):
    key: str
    notes: list[str]
    summary: str | None  # in JSON; None until it is first asked for
    is_printable: bool
    result: Blobs | None  # None if it cannot be stored
    view: Blobs | None
    outs: list[str]  # where it was told to write
    written: list[str]
    contents: dict[str, str | None]  # of the files that it wrote


class Cache:
    """Whatever cannot be read is a miss. Whatever cannot be written raises `OSError`."""

    def __init__(self, folder: Path, workflow: str) -> None:
        self._folder, self._workflow = folder, _short_hash(workflow)
        entries = filter(None, map(_ENTRY.fullmatch, _listed(folder)))
        self._by_key = {match["key"]: match[0] for match in entries}
        self._released: set[str] = set()  # blobs whose entries this run has removed

    @classmethod
    def beside(cls, workflow: Path, bounds: Confinement) -> "Cache":
        """Raises `UmbelError` if the folder is a link to a place where the workflow may not write."""
        folder = bounds.home / FOLDER_NAME
        if folder.is_symlink():
            bounds.check_place(real_path(folder))
        return cls(folder, workflow.name)

    def entry(self, node: str, key: str) -> CacheEntry | None:
        """The node's own, or else that of any node with the same key, as after a renaming."""
        for name in filter(None, (self._name(node, key), self._by_key.get(key))):
            if (entry := self._read(name)) and entry.key == key:
                return entry
        return None

    def keep(self, node: str, entry: CacheEntry) -> None:
        name, text = self._name(node, entry.key), entry.model_dump_json().encode()
        if (before := self._read(name)) == entry:
            os.utime(self._folder / name)
            return
        self._released.update(_blobs_of(before))
        with self._partial() as (file, path):
            file.write(hashlib.sha256(text).hexdigest().encode() + b"\n" + text)
            file.close()
            path.replace(self._folder / name)

    def put(self, write: Callable[[BinaryIO], object]) -> str:
        with self._partial() as (file, path):
            write(file)
            file.seek(0)
            name = hashlib.file_digest(file, "sha256").hexdigest()
            file.close()
            path.replace(self._folder / f"{name}.blob")
        return name

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        path = self._folder / f"{name}.blob"
        if not _DATA.fullmatch(path.name) or path.parent != self._folder or not stamp_of(path):
            raise OSError("no such blob")
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != name:
                raise OSError("a damaged blob")
            file.seek(0)
            yield file

    def prune(self, nodes: Iterable[str]) -> None:
        """Keep the newest few entries of each node that the workflow still has, and the blobs that they name."""
        clear_abandoned(self._folder)
        room = dict.fromkeys(map(_short_hash, nodes), ENTRIES_FOR_A_NODE)
        ages = {name: self._age(name) for name in _listed(self._folder)}
        needed: set[str] = set()
        for name in sorted(ages, key=ages.__getitem__):
            if not (match := _ENTRY.fullmatch(name)):
                continue
            entry, is_own = self._read(name), match["workflow"] == self._workflow
            if entry and ages[name] < _DAYS_UNUSED * 86_400 and (not is_own or room.get(match["node"])):
                room[match["node"]] = room.get(match["node"], 0) - is_own
                needed.update(_blobs_of(entry))
            else:
                self._released.update(_blobs_of(entry))
                self._remove(name)
        for name, age in ages.items():
            if _DATA.fullmatch(name) and name not in needed and (name in self._released or age > _SECONDS_OF_GRACE):
                self._remove(name)

    def _name(self, node: str, key: str) -> str:
        return f"{self._workflow}-{_short_hash(node)}-{key}.entry"

    def _read(self, name: str) -> CacheEntry | None:
        with suppress(OSError, ValueError):
            if (stamp := stamp_of(self._folder / name)) and stamp[0] <= _LARGEST_ENTRY:
                checksum, _, text = (self._folder / name).read_bytes().partition(b"\n")
                if hashlib.sha256(text).hexdigest().encode() == checksum:
                    return CacheEntry.model_validate_json(text)
        return None

    def _age(self, name: str) -> float:
        with suppress(OSError):
            return time.time() - (self._folder / name).lstat().st_mtime
        return 0.0

    def _remove(self, name: str) -> None:
        with suppress(OSError):
            (self._folder / name).unlink()

    @contextmanager
    def _partial(self) -> Iterator[tuple[BufferedRandom, Path]]:
        self._folder.mkdir(exist_ok=True)
        for name, text in _MARKERS.items():
            with suppress(FileExistsError), (self._folder / name).open("x") as marker:
                marker.write(text)
        with locked_folder(self._folder) as scratch:
            path = scratch / "partial"
            with open(path, "w+b", opener=partial(os.open, mode=0o600)) as file:
                yield file, path


def _blobs_of(entry: CacheEntry | None) -> list[str]:
    return [f"{name}.blob" for name in (*(entry.result or ()), *(entry.view or ()))] if entry else []


def _listed(folder: Path) -> list[str]:
    try:
        return [path.name for path in folder.iterdir()]
    except OSError:
        return []


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
