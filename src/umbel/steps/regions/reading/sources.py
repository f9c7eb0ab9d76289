"""Reads the places: a map or a table, in wide or long form, joined to a map if one is given."""

from pathlib import Path

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.shared_options import Shared
from umbel.lazy.opening import read, side_options
from umbel.steps.regions.reading.long_form import LongForm
from umbel.steps.regions.reading.map_join import join_map
from umbel.tables.read_options import read_options_of
from umbel.tables.sources import open_table, path_of
from umbel.tables.table import Table


def read_places(
    source: object,
    options: Shared,
    map: object,
    on: str | None,
    long: list[str] | None,
    categories: list[str] | None,
    attributes: list[str] | None,
) -> tuple[Table, list[Path], LongForm | None]:
    """The table, the files that it came from, and how it was made wide, if it was."""
    if on is not None and map is None:
        raise UmbelError(Hint("{on} names the key of a join, and needs {map}."))
    path, form = path_of(source), None
    if long is not None or (path and path.is_dir()):
        form = LongForm(columns=_split(long), categories=_split(categories), attributes=_split(attributes))
        table = form.widened(source, options)
    elif categories or attributes:
        raise UmbelError(Hint("{categories} and {attributes} choose from data in long form, and need {long}."))
    else:
        table = read(source, options)
    if map is not None:
        table = join_map(table, open_table(map, read_options_of(side_options(map, options))), on)
    return table, list(filter(None, (path, path_of(map)))), form


def _split(entries: list[str] | None) -> list[str]:
    return [name.strip() for names in entries or () for name in names.split(",") if name.strip()]
