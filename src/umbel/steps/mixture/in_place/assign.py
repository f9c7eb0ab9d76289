"""Labels new rows where they are, or writes the SELECT that does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from umbel.columns.encoding import Input
from umbel.core.errors import UmbelError, listing, pick_name
from umbel.lazy.dialects.dialect import DUCKDB, Dialect
from umbel.lazy.dialects.postgresql import POSTGRESQL
from umbel.lazy.dialects.spark import SPARK
from umbel.lazy.frozen_tables import thawed
from umbel.lazy.plans.plan import Plan, PlanSource, Stage
from umbel.lazy.remote import Remote, Server
from umbel.lazy.replaying.conforming import conforming, spellings_in
from umbel.lazy.replaying.replay import CONFORMING, replay
from umbel.lazy.replaying.stacking import way_for
from umbel.lazy.servers.columns import ServerColumn, relation_of
from umbel.lazy.sql import FieldType
from umbel.lazy.table import LazyTable
from umbel.results.model import Model
from umbel.results.replay import NewRows
from umbel.steps.mixture.in_place.backends import SqlBackend, StreamingBackend
from umbel.steps.mixture.in_place.labelled_rows import LabelledRows
from umbel.steps.mixture.in_place.labelling import labelled_sql
from umbel.steps.mixture.in_place.sql_columns import ColumnStats, SqlColumns
from umbel.steps.mixture.model import MixtureModel
from umbel.tables.inference.column_types import fold_case

DIALECTS = {"duckdb": DUCKDB, "postgresql": POSTGRESQL, "postgres": POSTGRESQL, "spark": SPARK}
_TYPES: dict[str, FieldType] = {"number": "number", "date": "date", "category": "text"}
_MOST_SPELLINGS, _ROWS_ALLOWED_FOR = 500, 2**40


def labelled_in_place(model: Model, table: LazyTable, notes: list[str], start: LazyTable | None = None) -> LabelledRows:
    """`table` has been through the model's preparation. `start` has the rows from before, if it may drop some."""
    mixture = _mixture(model)
    names = {name.casefold(): name for name in table.columns}
    if absent := [name for name in mixture.needs if name.casefold() not in names]:
        raise UmbelError(f"The model needs columns that {table.name} lacks: {listing(absent)}.")
    inputs = [replace(column, name=names[column.name.casefold()]) for column in mixture.inputs]
    types = {column.name: kind for column in inputs if (kind := _type_of(column)) != "text"}
    conversions = {name: kind for name, kind in types.items() if not table.field(name).is_number or kind == "date"}
    if operations := conforming(table.query, conversions, set(), table.name):
        table = table.then(Stage(step=CONFORMING, account="", operations=operations))
    query = table.query
    used = [table.field(column.name).name for column in inputs]  # A column that is in doubt raises here.
    columns = SqlColumns.of(query, inputs, query.weight and query.fields[query.weight].sql)
    backend = (SqlBackend if query.server else StreamingBackend)(columns, columns.stats(used))
    before = start.query if start is not None and query.carried else None
    rows = LabelledRows(table, mixture, backend, [*table.source_notes(), *notes], [], bool(query.server), before)
    rows.count()
    return rows


def _type_of(column: Input) -> FieldType:
    return "text" if column.length or column.ranks else _TYPES[column.type]


def _mixture(model: Model) -> MixtureModel:
    if not isinstance(model, MixtureModel):
        cause = "Only a mixture from `umbel cluster` can label rows in SQL, and this model is of another kind."
        raise UmbelError(cause, "sql")
    return model


@dataclass(frozen=True, eq=False)
class _Absent(Server):
    """Stands for the engine that will run the SELECT."""

    dialect: Dialect
    title = "an engine that is not here"
    is_reachable = False

    def arrow(self, native: str, relations: Mapping[str, Any]) -> Any:
        raise UmbelError("This model's preparation splits rows into too many parts to be written as SQL.", "sql")

    def batches(self, native: str, relations: Mapping[str, Any]) -> Iterator[Any]:
        yield self.arrow(native, relations)


def select_for(model: Model, dialect: str, table: str | None, new: NewRows, prepared: bool, probabilities: bool) -> str:
    mixture, server = _mixture(model), _Absent(DIALECTS[pick_name(dialect, DIALECTS, "dialect")])
    if (plan := model.preparation) is None or prepared:
        types = {column.name: _type_of(column) for column in mixture.inputs}
        source = PlanSource(name=model.source_name or "data", types=types, reading={"missing": model.missing})
        plan = Plan(source=source)
    plan = way_for(plan, plan.source.types, new.resembles)
    others = {branch.source.name for branch in plan.branches()} - {plan.source.name}
    names = {pick_name(name, others, "related table"): str(other) for name, other in new.related.items()}
    spellings = spellings_in(plan)

    def opened(source: PlanSource, name: str | None = None) -> LazyTable:
        name = name or names.get(source.name, source.name)
        return thawed(source) if source.rows else _declared(server, source, name, spellings)

    query = replay(plan, opened(plan.source, table), opened).table.query
    columns = SqlColumns.of(query, mixture.inputs, query.weight and query.fields[query.weight].sql)
    fields = {} if query.carried else {name: field.sql for name, field in query.fields.items()}
    stored = {"*": "*"} if query.carried else None
    stats = ColumnStats.unknown(mixture.inputs)
    return labelled_sql(columns, mixture, stats, fields, stored, votes=True, probabilities=probabilities)


def _declared(server: Server, source: PlanSource, name: str, spellings: set[str]) -> LazyTable:
    """A table that is taken to have the columns which the source had."""
    dialect, columns = server.dialect, []
    if "${" in "".join([name, *source.types]) and dialect is SPARK:
        raise UmbelError("Spark would put a setting's value in place of ${...} in a name.", "sql", "Rename the column.")
    texts = filter(None, sorted(spellings, reverse=True))
    usual = {fold_case(text): text for text in texts if fold_case(text) == text.lower()}
    whens = " ".join(f"WHEN {dialect.text(key)} THEN {dialect.text(text)}" for key, text in usual.items())
    for column, kind in source.types.items():
        template = dialect.of_any_type.get(kind, f"CAST({{0}} AS {dialect.types[kind]})")
        cell = template.format(f"umbel_stored.{dialect.quote(column)}")
        if kind == "integer":
            cell = f"umbel_stored.{dialect.quote(column)} * CAST(1 AS BIGINT)"
        elif kind == "text" and 0 < len(usual) <= _MOST_SPELLINGS:
            cell = f"CASE LOWER(TRIM({cell})) {whens} ELSE {cell} END"
        columns.append(ServerColumn(column, cell, kind))
    stored = f"{'.'.join(map(dialect.quote, name.split('.')))} AS umbel_stored"
    missing = source.reading.get("missing", ())
    relation, fields, names = relation_of(dialect, stored, dialect.row_number, columns, missing)
    return LazyTable.opened(Remote(server, name, relation, fields, _ROWS_ALLOWED_FOR, "", names), source.name, {})
