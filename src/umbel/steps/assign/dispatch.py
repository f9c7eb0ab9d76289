"""Runs the `assign` step: in memory, where the rows are, or as SQL."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, cast

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint, flag
from umbel.core.output import text_writer, write_together
from umbel.core.protocols import has_table
from umbel.core.provenance import provenance_of
from umbel.core.shared_options import Shared
from umbel.lazy.opening import side_options, with_blanks
from umbel.lazy.placement import lazy_if_elsewhere, stays_in_place
from umbel.results.assignment import Assignment
from umbel.results.into import Into
from umbel.results.model import Model
from umbel.results.raw_rows import assign_raw
from umbel.results.replay import NewRows, replayed
from umbel.steps.mixture.in_place.assign import labelled_in_place, select_for
from umbel.steps.mixture.in_place.labelled_rows import LabelledRows
from umbel.steps.mixture.model import MixtureModel
from umbel.tables.addresses import is_postgresql
from umbel.tables.named_blanks import remembered


class SelectText(str):
    """The text of a query."""

    written: Sequence[Path | str] = ()

    @property
    def summary(self) -> dict[str, Any]:
        return {"sql": str(self)}

    def save(self, file: str | os.PathLike[str]) -> None:
        path = Path(file).expanduser()
        write_together(path.parent, {path.name: text_writer(f"{self}\n")}, provenance_of(self).files)
        self.written = [path]


@dataclass(frozen=True)
class AssignOptions:
    prepared: bool
    probabilities: bool
    into: str | None
    replace: bool
    id: str | None


def assign_as_sql(model: Model, new: NewRows, dialect: str, options: AssignOptions) -> SelectText:
    if unused := [name for name in new.options if name not in ("table", "quiet", "threads")]:
        raise UmbelError(Hint("{} does not apply to {sql}.", flag(unused[0])), unused[0])
    if not isinstance(new.source, str | os.PathLike | None):
        raise UmbelError(Hint("With {sql}, the source is the name of a table."), "source")
    name = None if new.source is None or is_postgresql(new.source) else PurePath(new.source).name
    table = new.options.get("table", name)
    return SelectText(select_for(model, dialect, table, new, options.prepared, options.probabilities))


def assign_rows(model: Model, new: NewRows, options: AssignOptions) -> Assignment | LabelledRows:
    plan, into = None if options.prepared else model.preparation, options.into
    earlier = remembered(plan.source.reading.get("missing", ()) if plan else model.missing)
    missing = [*earlier, *new.options.get("missing", ())]
    is_read = has_table(new.source)
    reading = new.options if is_read else cast(Shared, {**new.options, "missing": missing})
    start = lazy_if_elsewhere(new.source, reading, bool(into)) if into or isinstance(model, MixtureModel) else None
    target = Into.checked(start, into, options.replace, options.id) if start is not None and into else None
    result: Assignment | LabelledRows
    # PostgreSQL's rows have to come here to be written here. A file's raw columns do not survive its preparation.
    can_stay = start is not None and (
        (into or start.query.server.dialect.name == "spark") if start.query.server else not plan
    )
    if start is not None and can_stay and isinstance(model, MixtureModel) and stays_in_place(start):
        if plan:
            for_related = side_options(None, new.options)
            done = replayed(plan, model.related_tables, NewRows(start, new.related, new.resembles, for_related))
            result = labelled_in_place(model, done.table, done.notes, done.start if done.narrowed else None)
        else:
            result = labelled_in_place(model, with_blanks(start, missing), [])
    elif plan:
        result = assign_raw(model, new)
    else:
        result = Assignment(model, *model.labelled(new.source, new.options))
    result = result.changed(model, options.probabilities)
    if target:
        result.written = [target.write(result)]
    return result
