"""The paths and addresses in a workflow's options."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from umbel.core.errors import UmbelError
from umbel.core.formats import suffixes
from umbel.core.paths import expand_user, relative_path
from umbel.core.ports import Access

_ADDRESS = re.compile(r"([a-z][a-z0-9+]+)://(.*)", re.DOTALL)
_FILE_SCHEMES = ("sqlite", "duckdb")


@dataclass(frozen=True)
class Location:
    text: str  # what the step is given
    path: Path | None = None  # absolute; None for standard input or a server
    prefix: str = ""  # what goes before the path in a database's address
    is_relative: bool = False  # as it was written

    @property
    def is_database(self) -> bool:
        return bool(self.prefix) or (self.path is not None and self.path.suffix.lower() in suffixes("tables"))

    def relative_to(self, folder: Path) -> str | None:
        """As a workflow in that folder would name it. None unless it was written as a relative path."""
        return self.prefix + relative_path(self.path, folder).as_posix() if self.path and self.is_relative else None


def locate_paths(value: object, access: Access, folders: list[Path]) -> object:
    """The value with a `Location` for each path in it. A path starts from the first folder in which it exists."""

    def locate(given: object) -> object:
        if not isinstance(given, str | os.PathLike):
            return given
        text = os.fspath(given)
        if access is not Access.MAY_READ:
            return _location(text, folders, is_read=access is Access.READS)
        # The step would take a file of that name in the current folder, which is none of the workflow's business.
        is_file = text and any(os.path.lexists(folder / expand_user(text)) for folder in (*folders, Path()))
        return _location(text, folders, is_read=True) if is_file else given

    return map_leaves(value, locate)


def without_locations(value: object) -> object:
    return map_leaves(value, lambda leaf: leaf.text if isinstance(leaf, Location) else leaf)


def leaves(value: object) -> Iterator[object]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def map_leaves(value: object, change: Callable[[object], object]) -> Any:
    if isinstance(value, dict):
        return {key: map_leaves(item, change) for key, item in value.items()}
    return [map_leaves(item, change) for item in value] if isinstance(value, list) else change(value)


def _location(text: str, folders: list[Path], is_read: bool) -> Location:
    address, prefix = _ADDRESS.fullmatch(text), ""
    if (is_read and text == "-") or (address and address[1] not in _FILE_SCHEMES):
        return Location(text)
    if address:
        prefix, text = f"{address[1]}:///", address[2].removeprefix("/")
    if not text.strip() or "\0" in text:
        raise UmbelError("It should be the path of a file or a folder.")
    written = expand_user(text)
    places = [folder / written for folder in folders]
    path = next((place for place in places if is_read and os.path.lexists(place)), places[0])
    return Location(f"{prefix}{path}", path, prefix, not written.is_absolute())
