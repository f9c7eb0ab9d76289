"""Which step made a result, and from which files. Whoever saves the result, however much later, must spare those."""

import os
import re
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from umbel.core.paths import files_at

_FILE_ADDRESS = re.compile(r"^(?:sqlite|duckdb):///?")
_MAX_ITEMS = 1000


@dataclass(frozen=True)
class Provenance:
    step: str = ""
    files: frozenset[Path] = frozenset()


# By `id`, since a plug-in's result may be frozen or unhashable.
_known: dict[int, Provenance] = {}


def provenance_of(result: object) -> Provenance:
    return _known.get(id(result), Provenance())


def set_provenance(result: object, provenance: Provenance) -> None:
    with suppress(TypeError):  # A plain list or number has no weak references, and no `save` either.
        if id(result) not in _known:
            weakref.finalize(result, _known.pop, id(result), None)
        _known[id(result)] = provenance


def files_behind(value: object) -> Iterator[Path]:
    """The files that an argument names, or that it was made from."""
    for item in items_of(value):
        if isinstance(item, str | os.PathLike):
            name = os.path.expanduser(_FILE_ADDRESS.sub("", os.fsdecode(item)))  # noqa: PTH111 (it never raises)
            if os.path.isfile(name):  # noqa: PTH113 (nor does this)
                yield from files_at(Path(name).absolute())
            continue
        yield from provenance_of(item).files
        if isinstance(getattr(type(item), "paths", None), property):  # A data frame may have a column of that name.
            yield from (file for path in item.paths for file in files_at(Path(path).absolute()))


def items_of(value: object) -> list[Any]:
    """The first of a list or a mapping, which may be the rows themselves; or else the value alone."""
    if not isinstance(value, Mapping | list | tuple):
        return [value]
    return list(islice(value.values() if isinstance(value, Mapping) else value, _MAX_ITEMS))
