"""Makes a lazy table of whatever a preparation step was given."""

from collections.abc import Collection, Iterable
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, cast

from umbel.core import progress
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.output import add_inputs
from umbel.core.protocols import HasLazyTable, has_table
from umbel.core.shared_options import Shared, refuse_reading_options

if TYPE_CHECKING:
    from umbel.lazy.table import LazyTable
    from umbel.tables.table import Table


def lazy(source: Any, options: Shared | None = None, texts: Collection[str] = ()) -> "LazyTable":
    """`texts` are columns to keep as they are written, even if they look like numbers."""
    from umbel.lazy.on_disk import on_disk
    from umbel.lazy.servers.addresses import is_remote, open_remote
    from umbel.lazy.table import LazyTable
    from umbel.tables.inference.column_types import kept_as_text
    from umbel.tables.named_blanks import check_columns
    from umbel.tables.read_options import read_options_of
    from umbel.tables.sources import open_table, path_of
    from umbel.tables.table import Table

    options, source = options or {}, source.as_lazy_table() if issubclass(type(source), HasLazyTable) else source
    if isinstance(source, LazyTable):
        refuse_reading_options(options, but=() if source.plan.stages else ("missing",))
        return with_blanks(source, options.get("missing", []))
    if has_table(source):
        refuse_reading_options(options)
    progress.stage("Reading")
    request = read_options_of(options)
    if is_remote(source, request.spark):
        remote = open_remote(source, request)
        check_columns(request.missing, list(remote.fields))
        given = {"table": request.table, "query": request.query, "missing": list(request.missing)}
        return LazyTable.opened(remote, remote.name, {name: value for name, value in given.items() if value})
    path = path_of(source)
    root = on_disk(path, request) or kept_as_text(open_table(source, request), texts)
    if not isinstance(root, Table):
        check_columns(request.missing, root.names)
    reading = {name: value for name, value in vars(request).items() if value not in (None, (), [])}
    name = request.table or (PurePath(path.name.removesuffix(".gz")).stem if path else "table")
    plan = root.preparation if isinstance(root, Table) else None
    return LazyTable.opened(root, name, reading, plan and plan.source.made_by)


def with_blanks(table: "LazyTable", missing: Iterable[str]) -> "LazyTable":
    """As if its source had been read with these words for a blank too."""
    from umbel.lazy.table import LazyTable

    source = table.plan.source
    if not (more := [word for word in missing if word not in source.reading.get("missing", ())]):
        return table
    root = table.root
    if table.query.server:
        raise UmbelError(
            "A server's blanks are named where it is read.", "missing", remedy=Hint("Give {missing} to read.")
        )
    cells = root.path or {column.name: column.cells for column in cast("Table", root).columns}
    reading = {name: value for name, value in source.reading.items() if root.path or name in ("decimal", "dates")}
    anew = lazy(cells, cast(Shared, reading | {"missing": [*source.reading.get("missing", ()), *more]}))
    kept = ("name", "made_by", *(("earlier", "subjects") if source.earlier else ()))
    renamed = anew.plan.source.model_copy(update={name: getattr(source, name) for name in kept})
    plan = table.plan.changed(lambda other: renamed if other.name == source.name else other)
    return LazyTable(plan, table.sources | {source.name: anew.root})


def made_by(result: object, step: str, inputs: Iterable[object]) -> "LazyTable":
    """A step's result as a lazy table. Unless it was built on the step's input, no model can replay it."""
    from umbel.lazy.table import LazyTable

    table, inputs = lazy(result), list(inputs)
    root = table.root
    rows = [lazy(given) for given in inputs if has_table(given)]
    built_on_them = any(root is source for given in rows for source in given.sources.values())
    if not inputs or built_on_them or (isinstance(result, LazyTable) and not rows):
        return table
    name = table.plan.source.name
    plan = table.plan.changed(lambda other: other.model_copy(update={"made_by": step}) if other.name == name else other)
    return LazyTable(plan, table.sources)


def read(source: Any, options: Shared) -> "Table":
    from umbel.lazy.servers.addresses import is_remote
    from umbel.tables.read_options import read_options_of
    from umbel.tables.sources import open_table

    if has_table(source) or is_remote(source, options.get("spark")):
        table = lazy(source, options).as_table()
    else:
        progress.stage("Reading")
        table = open_table(source, read_options_of(options))
    add_inputs(table.paths)
    return table


def side_options(side: object, options: Shared) -> Shared:
    """The reading options describe the source alone, except --skip-bad-lines, which holds for every file of a run."""
    return {"skip_bad_lines": True} if options.get("skip_bad_lines") and not has_table(side) else {}
