"""Reads the places: a map or a table, in wide or long form, joined to a map if one is given."""

from pathlib import Path
from typing import Any

from umbel.core import progress
from umbel.core.errors import UmbelError
from umbel.prepare.joining import join_map
from umbel.prepare.relational import wide_table
from umbel.steps.options import Shared, read, request_of
from umbel.tables.sources import Request, open_table, path_of
from umbel.tables.table import Table


def read_places(
    source: Any,
    options: Shared,
    map: Any,
    on: str | None,
    long: list[str] | None,
    categories: list[str] | None,
    attributes: list[str] | None,
) -> tuple[Table, list[Path]]:
    """The table, and the files that it came from."""
    if on is not None and map is None:
        raise UmbelError("--on names the key of a join, and needs --map.")
    path = path_of(source)
    if long is not None or (path and path.is_dir()):
        progress.stage("Reading")
        table = wide_table(
            source, request_of(options), _split(long) if long else None, _split(categories), _split(attributes)
        )
    elif categories or attributes:
        raise UmbelError("--categories and --attributes choose from data in long form, and need --long.")
    else:
        table = read(source, options)
    if map is not None:
        table = join_map(table, open_table(map, Request()), on)
    return table, list(filter(None, (path, path_of(map))))


def _split(given: list[str] | None) -> list[str]:
    return [name.strip() for names in given or () for name in names.split(",") if name.strip()]
