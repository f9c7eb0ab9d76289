"""Writes a lazy table to a file or a database, a batch at a time."""

import os
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from umbel.core import progress
from umbel.core.errors import UmbelError
from umbel.core.formats import FORMATS, Destination, format_for
from umbel.core.hints import Hint
from umbel.core.output import check_database, check_targets, is_one_of, write_together
from umbel.core.provenance import files_behind
from umbel.lazy.output import QueryOutput
from umbel.lazy.query import Query
from umbel.lazy.servers.addresses import postgresql_at
from umbel.tables.addresses import is_postgresql
from umbel.tables.formats.database_writers import system_of, write_into
from umbel.tables.sources import path_of
from umbel.tables.table import Table
from umbel.tables.writing import writers


class Writable(Protocol):
    """What writing needs of a lazy table."""

    @property
    def query(self) -> Query: ...
    @property
    def stored_tables(self) -> list[tuple[Path, str]]: ...
    def as_table(self, in_own_units: bool = True) -> Table: ...
    def to_arrow(self) -> pa.Table: ...


def format_of(target: str | os.PathLike[str], into: str | None) -> str:
    """Raises for a place and options that do not go together."""
    if is_postgresql(target):
        if not into:
            raise UmbelError(Hint("A table on a server needs a name. The step write takes it as {into}."), "into")
        return "PostgreSQL"
    path = path_of(target) or Path(target)
    file_format = format_for(path, "rows", "shapes", "tables")
    if FORMATS[file_format].holds == "tables" and not into:
        raise UmbelError(Hint("A table in {} needs a name. The step write takes it as {into}.", path.name), "into")
    if FORMATS[file_format].holds != "tables" and into:
        raise UmbelError(Hint("{into} applies only to a database."), "into")
    return file_format


def write_table(table: Writable, file: str | os.PathLike[str], into: str | None, replace: bool) -> Path | str:
    file_format, query = format_of(file, into), table.query
    progress.stage("Writing the rows")
    if into and file_format == "PostgreSQL":
        server = postgresql_at(file)
        check_database(server.title)
        server.check_names(query.fields)
        if query.server and query.server.title == server.title:
            terms = QueryOutput(query, "PostgreSQL").in_place()
            columns = ", ".join(f"umbel_{index} AS {server.dialect.quote(name)}" for index, name in enumerate(terms))
            rows = query.native(query.ordered(terms))
            query.server.create(into, f"SELECT {columns} FROM ({rows}) AS umbel_rows", replace)
        else:
            output = _output(query, "PostgreSQL")
            server.upload(into, output.batches(), output.forms, replace)
        return f"the table {into}"
    path = path_of(file) or Path(file)
    if into:
        check_targets(path.parent, [path.name], ())
        refuse_own_source(table, path, into)
        output = _output(query, system_of(path))
        write_into(output.batches(), output.forms, path, into, replace)
    else:
        write_together(path.parent, {path.name: lambda to: write_file(table, file_format, to)}, files_behind(table))
    return path


def _output(query: Query, destination: Destination) -> QueryOutput:
    if query.server:
        query.announce(query.size)
    return QueryOutput(query, destination)


def write_file(table: Writable, file_format: str, path: Path) -> None:
    if FORMATS[file_format].holds == "shapes":
        writers.write_map(table.as_table(in_own_units=False), table.to_arrow(), file_format, path)
        return
    if FORMATS[file_format].check_size:
        writers.check_size(table.query.size, len(table.query.fields), file_format)
    output = _output(table.query, FORMATS[file_format].destination)
    writers.write_batches(output.batches(), output.forms, file_format, path)


def refuse_own_source(table: Writable, path: Path, into: str) -> None:
    """The tables under a query or a view count too."""
    if is_one_of(path, [file for file, name in table.stored_tables if name.casefold() == into.casefold()]):
        raise UmbelError(
            f"Writing the table {into} would replace the input.", "into", remedy=Hint("Choose another {into}.")
        )
