"""Makes a lazy table of whatever a preparation step was given."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from umbel.core import progress
from umbel.core.outline import NamesColumns, Outline
from umbel.core.ports import TABLE
from umbel.steps.options import Shared, refuse_reading_options, request_of

if TYPE_CHECKING:
    from umbel.prepare.lazy_table import LazyTable

Prepared: TypeAlias = Annotated["LazyTable", TABLE]


def check_expression(outline: Outline, text: str) -> str:
    from umbel.tables.lazy.expressions import from_user

    return from_user(text, outline.pick)


EXPRESSION = NamesColumns(check_expression)


def same_columns(given: Any) -> Outline:
    """The outline of a step that adds and drops no column."""
    source: Outline = given.source
    return source


def lazy(source: Any, options: Shared | None = None) -> "LazyTable":
    from umbel.prepare.lazy_table import LazyTable
    from umbel.tables.lazy.in_place import on_disk
    from umbel.tables.sources import open_table, path_of

    options = options or {}
    if hasattr(type(source), "as_table"):
        refuse_reading_options(options)
    if isinstance(source, LazyTable):
        return source
    progress.stage("Reading")
    request, path = request_of(options), path_of(source)
    held = on_disk(path, request) or open_table(source, request)
    reading = {name: value for name, value in vars(request).items() if value not in (None, ())}
    name = request.table or (PurePath(path.name.removesuffix(".gz")).stem if path else "table")
    plan = getattr(held, "preparation", None)
    return LazyTable.opened(held, name, reading, plan and plan.source.made_by)


def made_by(result: Any, step: str, inputs: Iterable[Any]) -> "LazyTable":
    """A step's result as a lazy table. Unless it was built on the step's input, no model can do the same to new rows."""
    from umbel.prepare.lazy_table import LazyTable

    table, inputs = lazy(result), list(inputs)
    root = table.sources[table.plan.source.name]
    rows = [lazy(one) for one in inputs if hasattr(type(one), "as_table")]
    built_on_them = any(root is one for given in rows for one in given.sources.values())
    if not inputs or built_on_them or (isinstance(result, LazyTable) and not rows):
        return table
    name = table.plan.source.name
    plan = table.plan.changed(lambda one: one.model_copy(update={"made_by": step}) if one.name == name else one)
    return LazyTable(plan, table.sources)
