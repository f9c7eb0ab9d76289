"""The paths and addresses in a workflow's options."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from umbel.core.errors import UmbelError
from umbel.core.formats import suffixes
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


def located(value: Any, access: Access, folders: list[Path]) -> Any:
    """The value with a `Location` for each path in it. A path starts from the first folder in which it exists."""

    def locate(given: Any) -> Any:
        if not isinstance(given, str | os.PathLike):
            return given
        text = os.fspath(given)
        if access is not Access.MAY_READ:
            return _location(text, folders, is_read=access is Access.READS)
        # The step would take a file of that name in the current folder, which is none of the workflow's business.
        is_file = text and any(os.path.lexists(folder / _expanded(text)) for folder in (*folders, Path()))
        return _location(text, folders, is_read=True) if is_file else given

    return map_leaves(value, locate)


def locations_in(value: Any) -> Iterator[Location]:
    return (leaf for leaf in leaves(value) if isinstance(leaf, Location))


def as_given_to_a_step(value: Any) -> Any:
    return map_leaves(value, lambda leaf: leaf.text if isinstance(leaf, Location) else leaf)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | dict):
        for one in value.values() if isinstance(value, dict) else value:
            yield from leaves(one)
    else:
        yield value


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: map_leaves(one, change) for key, one in value.items()}
    return [map_leaves(one, change) for one in value] if isinstance(value, list) else change(value)


def _location(text: str, folders: list[Path], is_read: bool) -> Location:
    address, prefix = _ADDRESS.fullmatch(text), ""
    if (is_read and text == "-") or (address and address[1] not in _FILE_SCHEMES):
        return Location(text)
    if address:
        prefix, text = f"{address[1]}:///", address[2].removeprefix("/")
    if not text.strip() or "\0" in text:
        raise UmbelError("It should be the path of a file or a folder.")
    written = _expanded(text)
    places = [folder / written for folder in folders]
    path = next((place for place in places if is_read and os.path.lexists(place)), places[0])
    return Location(f"{prefix}{path}", path, prefix, not written.is_absolute())


def _expanded(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
