"""Writes a lazy table to a file or a database, a batch at a time."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from umbel.core import progress
from umbel.core.errors import UmbelError
from umbel.core.output import check_database, check_targets, is_one_of, write_together
from umbel.prepare.fetching import as_shown
from umbel.tables import writers
from umbel.tables.database_writers import ENDINGS, write_into
from umbel.tables.lazy.remote import Remote, Server
from umbel.tables.servers.addresses import is_postgresql, postgresql_at
from umbel.tables.sources import path_of
from umbel.tables.table import Table

if TYPE_CHECKING:
    from umbel.prepare.lazy_table import LazyTable

_FORMATS = {".csv": "csv", ".txt": "csv", ".parquet": "parquet", ".xlsx": "xlsx", ".geojson": "geojson"}


def format_of(place: str | os.PathLike[str], into: str | None, replace: bool) -> str:
    """Raises for a place and options that do not go together."""
    if is_postgresql(place):
        if not into:
            raise UmbelError("Name the table to make on the server, with --into.", "into")
        return "PostgreSQL"
    path = path_of(place) or Path(place)
    found = (_FORMATS | ENDINGS).get(path.suffix.lower())
    if not found:
        raise UmbelError(f"Cannot write {path}: name a file that ends in {', '.join(_FORMATS | ENDINGS)}.", "out")
    if found in ENDINGS.values() and not into:
        raise UmbelError(f"Name the table to make in {path.name}, with --into.", "into")
    if found not in ENDINGS.values() and (into or replace):
        raise UmbelError(
            f"--{'into' if into else 'replace'} applies only to a database.", "into" if into else "replace"
        )
    return found


def write_table(table: "LazyTable", file: str | os.PathLike[str], into: str | None, replace: bool) -> Path | str:
    file_format, query = format_of(file, into, replace), table.query
    progress.stage("Writing the rows")
    if into and file_format == "PostgreSQL":
        server = postgresql_at(file)
        check_database(server.title)
        if query.server and query.server.title == server.title:
            columns = ", ".join(
                f"umbel_{place} AS {server.dialect.quote(name)}" for place, name in enumerate(query.fields)
            )
            server.check_names(table.columns)
            query.server.create(
                into, f"SELECT {columns} FROM ({query.native(query.ordered(as_shown(query)))}) AS umbel_rows", replace
            )
        else:
            server.upload(into, _batches(table), replace)
        return f"the table {into}"
    path = path_of(file) or Path(file)
    if into:
        check_targets(path.parent, [path.name], ())
        refuse_own_source(table, path, into)
        write_into(_batches(table), path, file_format, into, replace)
    else:
        write_together(path.parent, {path.name: lambda to: write_file(table, file_format, to)}, table.paths)
    return path


def write_batches_into(batches: Iterable[Any], database: Server | Path, into: str, replace: bool) -> None:
    """The database exists."""
    if isinstance(database, Server):
        database.upload(into, batches, replace)
    else:
        write_into(batches, database, "", into, replace)


def _batches(table: "LazyTable") -> Iterator[Any]:
    if table.query.server:
        table.query.announce(len(table))
    return table.query.batches(as_shown(table.query))


def write_file(table: "LazyTable", file_format: str, path: Path) -> None:
    if file_format in ("csv", "parquet"):
        writers.write_batches(_batches(table), file_format, path)
        return
    writers.check_size(len(table), len(table.columns), file_format)
    rows = table.as_table(in_own_units=False)
    if file_format == "xlsx":
        writers.write_rows(rows, {}, file_format, path)
    elif rows.geometry is None:
        raise UmbelError(f"Cannot write GeoJSON: the rows of {table.name} have no shapes.", "out")
    else:
        from umbel.tables.maps import write_geojson

        write_geojson(rows, {}, path)


def refuse_own_source(table: "LazyTable", path: Path, into: str) -> None:
    for held in (one for one in table.sources.values() if not isinstance(one, Remote)):
        name = held.reading.choices.get("table") if isinstance(held, Table) else held.table and held.table[1]
        if name and name.casefold() == into.casefold() and held.path and is_one_of(path, [held.path]):
            raise UmbelError(f"Writing the table {into} would replace the input. Choose another --into.", "into")
