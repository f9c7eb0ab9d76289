"""Writes keys and labels to a table of the database that the rows came from."""

from dataclasses import dataclass
from pathlib import Path

from umbel.core import progress
from umbel.core.errors import UmbelError, counted, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import is_result_column
from umbel.core.output import check_database
from umbel.lazy.exact_keys import with_exact_keys
from umbel.lazy.remote import Remote
from umbel.lazy.table import LazyTable
from umbel.lazy.writing import refuse_own_source
from umbel.results.labelled import Labelled
from umbel.tables.formats.database_writers import check_free, system_of, write_into
from umbel.tables.table import Table


@dataclass(frozen=True)
class Into:
    source: LazyTable
    name: str
    replace: bool
    keys: list[str]

    @classmethod
    def checked(cls, source: LazyTable, name: str, replace: bool, id: str | None) -> "Into":
        """Raises before any long work."""
        root = source.root
        kind = root.reading.format if isinstance(root, Table) else root.format
        if not isinstance(root, Remote) and kind not in ("SQLite", "DuckDB"):
            cause = Hint("{into} makes a table in the source's own database, and this source is none.")
            raise UmbelError(cause, "into")
        primary_key = root.primary_key if isinstance(root, Remote) and source.query.carried else ()
        keys = [source.outline.pick(id)] if id else list(primary_key)
        if not keys:
            remedy = Hint("Name the column that tells its rows apart, with {id}.")
            raise UmbelError(f"{source.name} has no primary key.", "id", remedy)
        if clash := [key for key in keys if is_result_column(key.casefold())]:
            raise UmbelError(f"The key '{shorten(clash[0])}' is named like a result.", "id", remedy="Rename it.")
        if isinstance(root, Remote):
            check_database(root.server.title)
            root.server.check_target(name, replace)
        else:
            check_database(path := Path(str(root.path)))
            refuse_own_source(source, path, name)
            if not replace:
                check_free(path, kind, name)
        if id:
            exact = with_exact_keys(source, keys, "into").query
            repeats = f"COUNT(*) - COUNT(DISTINCT {exact.fields[keys[0]].sql})"
            if source.query.spread == 1 and (faults := exact.totals([repeats])[0]):
                rows = counted(faults, "row")
                raise UmbelError(f"'{shorten(keys[0])}' is no key: it is blank or repeated in {rows}.", "id")
        return cls(source, name, replace, keys)

    def write(self, rows: Labelled) -> str:
        """Returns words for the table."""
        progress.stage("Writing the labels")
        root = self.source.root
        if not isinstance(root, Remote):
            path = Path(str(root.path))
            batches, forms = rows.batches(self.keys, system_of(path))
            write_into(batches, forms, path, self.name, self.replace)
        elif select := rows.select_on_server(self.keys):
            root.server.create(self.name, select, self.replace)
        else:
            batches, forms = rows.batches(self.keys, "PostgreSQL")
            root.server.upload(self.name, batches, forms, self.replace)
        return f"the table {self.name}"
