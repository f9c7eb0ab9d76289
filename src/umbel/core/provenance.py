"""Which step made a result, and from which files. Whoever saves the result, however much later, must spare those."""

import os
import re
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from umbel.core.paths import MOST_FILES_IN_A_FOLDER, files_at

_FILE_ADDRESS = re.compile(r"^(?:sqlite|duckdb):///?")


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
    if isinstance(value, Mapping | list | tuple):
        for item in islice(value.values() if isinstance(value, Mapping) else value, MOST_FILES_IN_A_FOLDER):
            if not isinstance(item, int | float):
                yield from files_behind(item)
    elif isinstance(value, str | os.PathLike):
        name = os.path.expanduser(_FILE_ADDRESS.sub("", os.fsdecode(value)))  # noqa: PTH111 (it never raises)
        if os.path.isfile(name):  # noqa: PTH113 (nor does this)
            yield from files_at(Path(name).absolute())
    else:
        yield from provenance_of(value).files
        if isinstance(getattr(type(value), "paths", None), property):  # A data frame may have a column of that name.
            yield from files_behind(value.paths)  # type: ignore[attr-defined]
