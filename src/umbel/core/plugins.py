"""Tables that plug-ins can add to. An entry point's name is known without importing it, and it is loaded on use."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from typing import TypeVar

from umbel.core.errors import UmbelError

Entry = TypeVar("Entry")


class ExtensibleTable(Mapping[str, Entry]):
    """The built-in entries in their order, and then those of an entry-point group. No plug-in replaces a built-in."""

    def __init__(self, group: str, entry_type: type[Entry], built_in: Mapping[str, Entry]) -> None:
        self._group, self._entry_type = group, entry_type
        self.built_in = dict(built_in)

    @cached_property
    def _points(self) -> dict[str, EntryPoint]:
        points = sorted(entry_points(group=self._group), key=lambda point: point.name)
        return {point.name: point for point in points if point.name not in self.built_in}

    def __iter__(self) -> Iterator[str]:
        return iter([*self.built_in, *self._points])

    def __len__(self) -> int:
        return len(self.built_in) + len(self._points)

    def __getitem__(self, name: str) -> Entry:
        if name in self.built_in:
            return self.built_in[name]
        point = self._points[name]
        try:
            entry = point.load()
        except Exception as error:  # A plug-in can fail in any way.
            raise UmbelError(f"Cannot use {point.value}: {type(error).__name__}: {error}") from error
        if not isinstance(entry, self._entry_type):
            raise UmbelError(f"Cannot use {point.value}: it is no {self._entry_type.__name__}.")
        return entry

    def plug_ins(self) -> dict[str, Entry]:
        """Those that load. A broken one must not take the others with it."""
        return {name: entry for name, entry in self._loaded.items() if not isinstance(entry, UmbelError)}

    def broken(self) -> list[str]:
        """Why each of the others does not."""
        return [str(entry) for entry in self._loaded.values() if isinstance(entry, UmbelError)]

    @cached_property
    def _loaded(self) -> dict[str, Entry | UmbelError]:
        loaded: dict[str, Entry | UmbelError] = {}
        for name in self._points:
            try:
                loaded[name] = self[name]
            except UmbelError as error:
                loaded[name] = error
        return loaded


def resolved(function: Entry | str) -> Entry:
    """A table may name a function as "module:name", so that declaring it imports nothing."""
    return resolve_name(function) if isinstance(function, str) else function
