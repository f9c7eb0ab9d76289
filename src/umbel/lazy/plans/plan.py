"""How a table is made: a source, and the stages that follow. Joins and unions hold the plans of their other tables."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias, TypedDict

import pyarrow as pa
import pydantic
from pydantic import InstanceOf

from umbel.core.errors import UmbelError, listing, shorten
from umbel.core.hints import Hint
from umbel.lazy import sql
from umbel.lazy.cells import Cell, Facts
from umbel.lazy.fields import ARROW_TYPES, SQL_TYPES, Field
from umbel.lazy.origins import Carriers, merged
from umbel.lazy.plans.grouping import Aggregate
from umbel.lazy.plans.operations import (
    Compute,
    Draw,
    Expression,
    Filter,
    Lookup,
    PlanPart,
    Select,
    Transcribe,
    Window,
    selecting,
    with_room_for,
)
from umbel.lazy.query import Query
from umbel.lazy.source_queries import relation_of
from umbel.lazy.sql import ROW, FieldType

Compiler: TypeAlias = Callable[["Plan"], Query]


class PlanSource(PlanPart):
    name: str  # tells it from the plan's other sources
    types: dict[str, FieldType]
    path: str | None = None
    reading: dict[str, Any] = {}  # the options that it was read with
    made_by: str | None = None  # a step that worked on the rows in a way that cannot be replayed
    earlier: "Plan | None" = None  # what the rows went through before that step; no model keeps it
    subjects: tuple[str, list[Cell]] | None = None  # a column that `earlier` dropped, and its cells; nor this
    spelled: dict[str, str] = {}  # its separator, and the decimal mark and order of dates that its cells proved
    rows: dict[str, list[Cell]] | None = None  # if the plan holds them itself
    withheld: list[int] = []  # places of those rows that rest on too few for a model to keep

    @pydantic.model_validator(mode="after")
    def _has_whole_rows(self) -> Self:
        if self.rows and (list(self.rows) != list(self.types) or len(set(map(len, self.rows.values()))) != 1):
            raise ValueError("a stored table's columns do not agree")
        return self


class Join(PlanPart):
    """A blank key matches nothing."""

    op: Literal["join"] = "join"
    other: "Plan"
    on: list[tuple[Expression, Expression]]  # this table's side, and the other's
    columns: dict[str, str]  # each new column, and its name in the other table
    fills: dict[str, Cell] = {}  # what a new column has, in place of a blank, for a row with no partner
    keeps_unmatched: bool = True
    expands: bool = False  # a row is repeated for each of its partners

    def apply(self, query: Query, other: Query) -> Query:
        doubt = query.doubt_in(*(own for own, _ in self.on)) or other.doubt_in(*(theirs for _, theirs in self.on))
        if doubt and (self.expands or not self.keeps_unmatched):
            raise UmbelError(doubt)
        brought, terms, fields = [f"{ROW} AS umbel_partner"], {}, {}
        brought += [f"{theirs} AS umbel_key_{index}" for index, (_, theirs) in enumerate(self.on)]
        carriers = Carriers(query.sql)
        for index, (name, theirs) in enumerate(self.columns.items()):
            field, terms[name] = other.fields[theirs], f"umbel_{index}"
            brought.append(f"{field.sql} AS {terms[name]}")
            origin = None if name in self.fills else field.origin
            origin = origin and replace(origin, carrier=carriers.add(origin.carrier))
            fields[name] = replace(field.named(name), doubt=doubt or field.doubt, origin=origin)
            if name in self.fills:
                terms[name] = sql.cases([("umbel_partner IS NULL", sql.value(self.fills[name]))], terms[name])
        brought += [f"{theirs} AS {name}" for name, theirs in carriers.items()]
        alike = " AND ".join(f"({own}) = umbel_key_{index}" for index, (own, _) in enumerate(self.on))
        partners = f"(SELECT {', '.join(brought)} FROM {other.table}) AS umbel_other"
        join = f" {'LEFT ' if self.keeps_unmatched else ''}JOIN {partners} ON {alike}"
        relations = {**query.relations, **other.relations}
        if not self.expands:
            return replace(selecting(query, query.fields | fields, terms, join=join), relations=relations)
        query = with_room_for(query, other.key_limit)
        key = f"{ROW} * {other.key_limit} + COALESCE(umbel_partner, 0)"
        joined = selecting(query, query.fields | fields, terms, key, join)
        return replace(joined, relations=relations, key_limit=query.key_limit * other.key_limit).as_new_rows()

    def verify(self, other: Query) -> None:
        if not self.expands and (repeat := repeated_key(other, [theirs for _, theirs in self.on])):
            raise UmbelError(f"The join takes one row of {self.other.source.name} for each key, but {repeat}.")


class Union(PlanPart):
    """Stacks rows by column name. A column that a table lacks is blank there."""

    op: Literal["union"] = "union"
    others: list["Plan"]

    def apply(self, queries: list[Query]) -> Query:
        queries = [replace(with_room_for(query, len(queries)), carried=()) for query in queries]
        fields: dict[str, Field] = {}
        for name, field in (pair for query in queries for pair in query.fields.items()):
            first = fields.setdefault(name, field)
            common: FieldType = "number" if first.is_number and field.is_number else "text"
            kind = first.type if first.type == field.type else common
            unscaled = first.unscaled if first.unscaled == field.unscaled else ""
            fields[name] = replace(first, type=kind, doubt=first.doubt or field.doubt, unscaled=unscaled)
        carriers = _stacked_origins(queries, fields)
        parts, offset = [], 0
        for query, own_carriers in zip(queries, carriers, strict=True):
            terms = {
                name: f"CAST({field.sql if name in query.fields else 'NULL'} AS {SQL_TYPES[field.type]})"
                for name, field in fields.items()
            }
            parts.append(selecting(query, fields, terms, f"{ROW} + {offset}", carriers=own_carriers).sql)
            offset += query.key_limit
        relations = {name: relation for query in queries for name, relation in query.relations.items()}
        text = " UNION ALL ".join(parts)
        return replace(queries[0], sql=text, fields=fields, key_limit=offset, relations=relations).as_new_rows()


def _stacked_origins(queries: list[Query], fields: dict[str, Field]) -> list[dict[str, str]]:
    """Gives the fields their common origins, and returns each query's SQL for the carriers."""
    names, carriers = Carriers(queries[0].sql), [dict[str, str]() for _ in queries]
    for name, field in fields.items():
        holders = {index: query.fields[name] for index, query in enumerate(queries) if name in query.fields}
        is_alike = all(
            other.unscaled == field.unscaled
            and (other.type == field.type or other.is_number == field.is_number is True or _has_text(other))
            for other in holders.values()
        )
        common = merged([other.origin for other in holders.values()], field.type == "text") if is_alike else None
        if common:
            origin, by_place = common[0], dict(zip(holders, common[1], strict=True))
            terms = [by_place.get(index, origin.blank_sql) for index in range(len(queries))]
            carrier = names.add(", ".join(terms))
            for own_carriers, term in zip(carriers, terms, strict=True):
                own_carriers[carrier] = term
        fields[name] = replace(field, origin=common and replace(origin, carrier=carrier, part=None))
    return carriers


def _has_text(field: Field) -> bool:
    return field.origin is None or field.origin.has_text


Operation: TypeAlias = Annotated[
    Compute | Select | Filter | Lookup | Window | Transcribe | Draw | Aggregate | Join | Union,
    pydantic.Field(discriminator="op"),
]


class Stage(PlanPart):
    """What one step does."""

    step: str
    account: str  # one sentence, with no row's values in it
    operations: list[Operation]
    learned: bool = False  # its operations hold something that came from the rows
    picks_rows: bool = False  # it only drops rows, so new rows pass it by where that changes no value
    draws: bool = False  # it chooses the rows to fit on, so new rows pass it by; a related table's do not
    fitting_only: bool = False  # new rows always pass it by
    flags: dict[str, Expression] = {}  # a note for a new row, and the condition on its input that earns it
    # The rest is about the rows that it was fitted on, and stays out of a model.
    options: dict[str, Any] | None = None  # that the step was called with, so that it can be fitted again
    notes: list[InstanceOf[Hint] | str] = []
    facts: dict[str, Facts] = {}  # small tables, by title
    redactions: dict[str, str] = {}  # SQL that holds single rows' values, and what a model keeps in its place


class StageDetails(TypedDict, total=False):
    """A stage's optional fields. Only those that are given reach a model file."""

    learned: bool
    picks_rows: bool
    draws: bool
    fitting_only: bool
    flags: dict[str, str]
    notes: list[str]
    facts: dict[str, Facts]
    redactions: dict[str, str]


class Plan(PlanPart):
    source: PlanSource
    stages: list[Stage] = []

    def operations(self) -> Iterator[Operation]:
        return (operation for stage in self.stages for operation in stage.operations)

    def until(self, stage: int) -> "Plan":
        """With only the stages before this one."""
        return Plan(source=self.source, stages=self.stages[:stage])

    def branches(self) -> Iterator["Plan"]:
        """This plan, and every plan within it."""
        yield self
        for operation in self.operations():
            for other in others_of(operation):
                yield from other.branches()

    def changed(self, change: Callable[[PlanSource], PlanSource], **stage_fields: object) -> "Plan":
        """With every source changed, and these fields set in every stage, those of the plans within it too."""

        def within(operation: Operation) -> Operation:
            return with_others(operation, [other.changed(change, **stage_fields) for other in others_of(operation)])

        stages = [
            stage.model_copy(update={**stage_fields, "operations": list(map(within, stage.operations))})
            for stage in self.stages
        ]
        return Plan(source=change(self.source), stages=stages)

    def stored(self, folder: Path) -> "Plan":
        """For a model file in `folder`: with nothing about the rows that it was fitted on, and no absolute path."""

        def portable(source: PlanSource) -> PlanSource:
            is_main = source.name == self.source.name
            path = source.path and (Path(source.path).name if is_main else _relative(source.path, folder))
            left_out = ("skip_bad_lines", "query") if is_main else ("skip_bad_lines",)
            reading = {name: value for name, value in source.reading.items() if name not in left_out}
            return source.model_copy(update={"path": path, "reading": reading})

        return self.changed(portable, notes=[], facts={}, options=None)

    def loaded(self, folder: Path) -> "Plan":
        return self.changed(
            lambda source: source.model_copy(update={"path": source.path and os.path.normpath(folder / source.path)})
        )


def _relative(path: str, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # It is on another drive.
        return Path(path).name


def others_of(operation: Operation) -> list[Plan]:
    if isinstance(operation, Join):
        return [operation.other]
    return operation.others if isinstance(operation, Union) else []


def with_others(operation: Operation, others: list[Plan]) -> Operation:
    if isinstance(operation, Join):
        return operation.model_copy(update={"other": others[0]})
    return operation.model_copy(update={"others": others}) if isinstance(operation, Union) else operation


def applied(operation: Operation, query: Query, compiled: Compiler) -> Query:
    if isinstance(operation, Join):
        return operation.apply(query, compiled(operation.other))
    if isinstance(operation, Union):
        return operation.apply([query, *map(compiled, operation.others)])
    return operation.apply(query)


def repeated_key(query: Query, keys: list[str]) -> str:
    """Words for the first key that several rows have, if there is one."""
    named = ", ".join(f"{key} AS umbel_{index}" for index, key in enumerate(keys))
    listed = ", ".join(f"umbel_{index}" for index in range(len(keys)))
    known = " AND ".join(f"umbel_{index} IS NOT NULL" for index in range(len(keys)))
    rows = f"(SELECT {ROW}, {named} FROM {query.table}) AS umbel_keys WHERE {known}"
    for *key, count in query.ask(
        f"SELECT {listed}, COUNT(*) FROM {rows} GROUP BY {listed} HAVING COUNT(*) > 1 ORDER BY MIN({ROW}) LIMIT 1"
    ):
        return f"{count:,} rows have the key {listing(shorten(str(cell), 30) for cell in key)}"
    return ""


def schema_of(plan: Plan) -> Query:
    """The plan on tables with no rows. This opens no file."""
    name, relation = relation_of({name: pa.array([], ARROW_TYPES[kind]) for name, kind in plan.source.types.items()})
    fields = {name: Field(name, kind) for name, kind in plan.source.types.items()}
    query = Query(f"SELECT * FROM {name}", fields, 1, {name: relation})
    for operation in plan.operations():
        query = applied(operation, query, schema_of)
    return query
