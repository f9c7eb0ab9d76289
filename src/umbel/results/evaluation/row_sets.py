"""Sets of rows that are told by their keys, so that they can be found again at an earlier or a refitted stage."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from umbel.lazy import sql
from umbel.lazy.plans.grouping import Aggregate
from umbel.lazy.plans.operations import Compute, Filter, Lookup, Select
from umbel.lazy.plans.plan import Join, Operation, Plan, Stage, Union
from umbel.lazy.query import Query
from umbel.lazy.table import LazyTable

_KEY, _MARK, _ORIGIN = "umbel: key", "umbel: mark", "umbel: origin"
_MOST_LISTED = 20_000
_ORIGIN_SQL = re.compile(rf"{sql.ROW}(?: // \d+)?")


def origin_sql(query: Query) -> str:
    """The key that the parts and copies of one row share."""
    return f"{sql.ROW} // {query.spread}" if query.spread > 1 else sql.ROW


def extended(table: LazyTable, *operations: Operation) -> LazyTable:
    """With operations that belong to no step."""
    return table.then(Stage(step="keys", account="", operations=list(operations)))


def with_origins_of(query: Query, operations: Sequence[Operation]) -> list[Operation]:
    """Operations that pick rows by their origins, for a table in which a row may have another number of parts."""

    def rewritten(text: str) -> str:
        return _ORIGIN_SQL.sub(origin_sql(query), text)

    def changed(operation: Operation) -> Operation:
        match operation:
            case Filter(where=where):
                return operation.model_copy(update={"where": rewritten(where)})
            case Lookup(on=on):
                return operation.model_copy(update={"on": rewritten(on)})
            case Join(on=pairs):
                return operation.model_copy(update={"on": [(rewritten(ours), theirs) for ours, theirs in pairs]})
            case Compute(columns=columns):
                return operation.model_copy(update={"columns": {name: rewritten(columns[name]) for name in columns}})
        return operation

    return list(map(changed, operations))


def join_min_by(table: LazyTable, key: str, value: str, name: str, own_key: str | None = None) -> Join:
    """A join that brings, as `name`, the least `value` among the table's rows with the same key."""
    least = extended(table, Compute(columns={_KEY: key}), Aggregate(by=[_KEY], columns={name: ("min", value)}))
    return Join(other=least.plan, on=[(own_key or key, sql.column(_KEY))], columns={name: name})


def joint_key(terms: Sequence[str]) -> str:
    """One text for several values, in which a blank equals a blank."""
    texts = [f"CAST({term} AS TEXT)" for term in terms]
    return sql.chained("||", [f"COALESCE(CAST(LENGTH({text}) AS TEXT) || ':' || {text}, '-')" for text in texts])


@dataclass(frozen=True)
class RowSet:
    condition: str
    marking: Join | Lookup | None = None  # adds the column that the condition needs

    @classmethod
    def of_table(cls, table: LazyTable, key: str | None = None) -> "RowSet":
        """Its rows, or those whose origins `key` gives."""
        query, origin = table.query, origin_sql(table.query)
        if not query.server and query.key_limit <= _MOST_LISTED * query.spread:  # A join would run the plan again.
            keys = query.fetch({"key": key or origin}).column(0).drop_null().unique().to_pylist()
            return cls.of_origins(keys) if keys else cls("FALSE")
        return cls(f"{sql.column(_MARK)} IS NOT NULL", join_min_by(table, key or origin, "1", _MARK, origin))

    @classmethod
    def of_origins(cls, origins: list[int]) -> "RowSet":
        marking = Lookup(on=sql.ROW, keys=list(origins), columns={_MARK: [1] * len(origins)})
        return cls(f"{sql.column(_MARK)} IS NOT NULL", marking)

    def complement(self) -> "RowSet":
        return replace(self, condition=f"NOT ({self.condition})")

    def operations(self, query: Query) -> list[Operation]:
        """Those that keep the set's rows."""
        keeping = Filter(where=self.condition)
        dropping = Compute(columns={}, drop=[_MARK])
        return with_origins_of(query, [self.marking, keeping, dropping] if self.marking else [keeping])

    def within(self, table: LazyTable) -> LazyTable:
        return extended(table, *self.operations(table.query))

    def before(self, table: LazyTable, operation: Operation) -> "RowSet":
        """The table's rows that go into this set's, by an operation that makes rows into other rows."""
        if isinstance(operation, Aggregate):
            key = joint_key([sql.column(name) for name in operation.by])
            groups = self.within(extended(table, operation))
            marked = extended(table, join_min_by(groups, key, "1", _MARK), Filter(where=f"{sql.column(_MARK)} = 1"))
            return RowSet.of_table(extended(marked, Compute(columns={}, drop=[_MARK])))
        return RowSet.of_table(self.within(extended(_with_origin(table), operation)), sql.column(_ORIGIN))

    def in_branch(self, table: LazyTable, union: Union, index: int) -> "RowSet":
        """The rows of one of the tables that are stacked under `table`."""
        others = list(union.others)
        others[index] = _with_origin(LazyTable(others[index], table.sources)).plan
        return RowSet.of_table(self.within(extended(table, Union(others=others))), sql.column(_ORIGIN))


def _with_origin(table: LazyTable) -> LazyTable:
    return extended(table, Compute(columns={_ORIGIN: origin_sql(table.query)}))


def makes_new_rows(operation: Operation) -> bool:
    """Whether its rows have keys of their own, which are not those of the rows before."""
    return (
        isinstance(operation, Aggregate | Union)
        or (isinstance(operation, Join) and operation.expands)
        or (isinstance(operation, Lookup) and not operation.makes_parts)
    )


def writes(stage: Stage, name: str) -> bool:
    return any(isinstance(operation, Compute | Lookup) and name in operation.columns for operation in stage.operations)


def leaves_alone(stage: Stage, name: str) -> bool:
    """Whether the column is there before and after the stage, with the same cells in the same rows."""

    def changes(operation: Operation) -> bool:
        if isinstance(operation, Select):
            return operation.columns.get(name) != name
        added = getattr(operation, "columns", None) or getattr(operation, "lags", ())
        return makes_new_rows(operation) or name in added or name in getattr(operation, "drop", ())

    return not any(map(changes, stage.operations))


def stage_inputs(table: LazyTable) -> list[LazyTable]:
    """The table before each of its stages, and last the table itself."""
    tables = [LazyTable(Plan(source=table.plan.source), table.sources)]
    for stage in table.plan.stages[:-1]:
        tables.append(tables[-1].then(stage))
    return [*tables, table] if table.plan.stages else [table]
