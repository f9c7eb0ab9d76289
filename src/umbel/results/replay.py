"""Finds and reads the tables that a plan needs for new rows."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any, cast

from umbel.core.errors import UmbelError, listing, pick_name
from umbel.core.formats import suffixes
from umbel.core.hints import Hint
from umbel.core.protocols import has_table
from umbel.core.shared_options import Shared
from umbel.lazy.frozen_tables import thawed
from umbel.lazy.opening import lazy, side_options, with_blanks
from umbel.lazy.plans.operations import Compute
from umbel.lazy.plans.plan import Plan, PlanSource, Stage
from umbel.lazy.replaying.replay import CONFORMING, Replayed, flag_counts, replay
from umbel.lazy.replaying.stacking import way_for
from umbel.lazy.table import LazyTable
from umbel.results.model_file import model_of
from umbel.results.reported_table import ReportedTable
from umbel.tables.named_blanks import remembered
from umbel.tables.sources import path_of

# What says where the values are holds for a file of the same kind.
_LAYOUT = ("table", "sheet", "separator", "header")


@dataclass(frozen=True)
class NewRows:
    source: Any
    related: Mapping[str, Any]  # new rows for the tables that are joined, by name
    resembles: str | None
    options: Shared


def replayed(plan: Plan, in_memory: Mapping[str, Any], new: NewRows) -> Replayed:
    """`in_memory` has the original tables that are still in memory, by name."""
    rows = _opened(new.source, plan.source, new.options, _LAYOUT)
    if (way := way_for(plan, rows.plan.source.types, new.resembles)) is not plan:
        plan = way
        if rows.paths and not rows.plan.stages:
            rows = _opened(new.source, way.source, new.options, _LAYOUT)
    main = plan.source.name
    names = list(dict.fromkeys(branch.source.name for branch in plan.branches() if branch.source.name != main))
    if new.related and not names:
        raise UmbelError(Hint("{related} does not apply: the preparation joins no other table."), "related")
    new = replace(new, related={pick_name(name, names, "related table"): table for name, table in new.related.items()})
    opened, notes = dict[str, LazyTable](), list[str]()

    def related(source: PlanSource) -> LazyTable:
        if source.name not in opened:
            table = opened[source.name] = _related(source, plan.source, rows, new, in_memory)
            notes.extend([f"Joined {source.name} from {table.paths[0]}."] if table.paths else [])
            notes.extend(f"{table.name}: " + note for note in ([] if table.plan.stages else table.notes))
        return opened[source.name]

    result = replay(plan, rows, related)
    result.notes[:0] = notes
    return result


def replayed_table(like: object, new: NewRows) -> LazyTable:
    """Without the columns that the new rows give no way to compute."""
    plan, in_memory = _plan_of(like)
    result = replayed(plan, in_memory, new)
    lacking = {name: field.doubt for name, field in result.table.query.fields.items() if field.doubt}
    if wrong := next((doubt for doubt in lacking.values() if not doubt.startswith("The model needs")), ""):
        raise UmbelError(wrong)
    if len(lacking) == len(result.table.columns):
        raise UmbelError(next(iter(lacking.values())))
    notes = [*result.notes, *flag_counts(result)]
    if lacking:
        notes.append(f"{result.start.name} lacks what these columns need: {listing(lacking)}.")
    dropping, account = Compute(columns={}, drop=list(lacking)), "Prepared as the other table was."
    return result.table.then(Stage(step=CONFORMING, account=account, operations=[dropping], notes=notes))


def _candidate_paths(source: PlanSource, main: PlanSource, new_rows: Path | None) -> list[Path]:
    """Where a related table is looked for, in order."""
    if not source.path:
        return []
    name = PurePath(source.path).name
    if new_rows is None:
        return [Path(source.path)]
    # Another table of the source's own database is in the new rows' database, whatever that is called.
    in_one_file = main.path and PurePath(main.path).name == name and new_rows.suffix == PurePath(name).suffix
    return [new_rows if in_one_file else new_rows.with_name(name), Path(source.path)]


def _related(
    source: PlanSource, main: PlanSource, rows: LazyTable, new: NewRows, in_memory: Mapping[str, Any]
) -> LazyTable:
    new_tables, options = new.related, new.options
    if source.name in new_tables:
        return _opened(
            new_tables[source.name], source, side_options(new_tables[source.name], options), (*_LAYOUT, "query")
        )
    if source.rows:
        return thawed(source)
    if not source.made_by:
        first = rows.sources[rows.plan.source.name].path
        for path in filter(os.path.isfile, _candidate_paths(source, main, first)):
            layout = (*_LAYOUT, "query", *(["encoding"] if str(path) == source.path else []))
            return _opened(path, source, side_options(path, options), layout)
    if source.name in in_memory:
        return LazyTable.opened(in_memory[source.name], source.name, source.reading)
    where = f", which is no longer at {source.path}" if source.path and not source.made_by else ""
    remedy = Hint("Give it with {related} {}=FILE.", source.name)
    raise UmbelError(f"The preparation joins the table {source.name}{where}.", "related", remedy)


def _opened(source: Any, original: PlanSource, options: Shared, layout: tuple[str, ...]) -> LazyTable:
    if has_table(source):
        return with_blanks(lazy(source, options), remembered(original.reading.get("missing", ())))
    path = path_of(source)
    has_its_suffix = path and original.path and path.suffix.lower() == PurePath(original.path).suffix.lower()
    alike = has_its_suffix and "query" not in options
    missing = [*remembered(original.reading.get("missing", ())), *options.get("missing", ())]
    texts = [name for name, kind in original.types.items() if kind == "text"]

    def read_with(earlier: Mapping[str, Any]) -> LazyTable:
        return lazy(source, cast(Shared, dict(earlier) | dict(options) | {"missing": missing}), texts)

    told = {name: value for name, value in original.reading.items() if name == "dates" or (alike and name in layout)}
    table = read_with(told)
    # A decimal mark holds for a file that was saved in the same way. What the old cells proved settles only a doubt.
    saved_alike = table.plan.source.spelled.get("separator") == original.spelled.get("separator")
    in_doubt = any(field.doubt for field in table.query.fields.values())
    known = (original.spelled if in_doubt else {}) | original.reading
    inherited = ("dates", "decimal") if saved_alike else ("dates",)
    more = {name: known[name] for name in inherited if name in known and name not in told}
    return read_with(told | more) if more and not (isinstance(source, str) and source == "-") else table


def _plan_of(like: object) -> tuple[Plan, Mapping[str, Any]]:
    if isinstance(like, str | os.PathLike) and PurePath(like).suffix.lower() in suffixes("rows"):
        raise UmbelError(
            f"{like} has rows, but not how they were made.", "like", "Give a model.json, or use a workflow."
        )
    if isinstance(like, LazyTable | ReportedTable):
        return lazy(like).plan, lazy(like).sources
    model = model_of(like)
    if model.preparation is None:
        raise UmbelError("That model has no preparation to replay.", "like")
    return model.preparation, model.related_tables
