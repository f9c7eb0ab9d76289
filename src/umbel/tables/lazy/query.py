"""A table as a query that has not been run."""

import hashlib
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import pyarrow as pa

from umbel.core.errors import UmbelError
from umbel.tables.lazy import embedded, sql
from umbel.tables.lazy.sql import ROW

FieldType: TypeAlias = Literal["integer", "number", "text", "date", "boolean"]

SQL_TYPES: dict[FieldType, str] = {
    "integer": "BIGINT",
    "number": "DOUBLE",
    "text": "TEXT",
    "date": "TIMESTAMP",
    "boolean": "BOOLEAN",
}
ARROW_TYPES = {
    "integer": pa.int64(),
    "number": pa.float64(),
    "text": pa.large_string(),
    "date": pa.timestamp("us"),
    "boolean": pa.bool_(),
}
_LONGEST_SQL = 50_000_000
_ROWS_WORTH_KEEPING, _CELLS_KEPT = 100_000, 20_000_000

_kept = weakref.WeakValueDictionary[str, embedded.Kept]()


@dataclass(frozen=True)
class Field:
    name: str
    type: FieldType
    doubt: str = ""  # why its values cannot be used; whatever is computed from it inherits this
    remark: str = ""  # why it was not typed as its user may expect
    aside: str = ""  # why it is no input to a model
    describes: bool = False  # though set aside, it may say what a cluster is
    unscaled: str = ""  # SQL that takes it back to the user's units

    @property
    def sql(self) -> str:
        return sql.column(self.name)

    @property
    def is_number(self) -> bool:
        return self.type in ("integer", "number")

    def named(self, name: str) -> "Field":
        return replace(self, name=name, unscaled=sql.substituted(self.unscaled, lambda _: sql.column(name)))


@dataclass(frozen=True)
class Query:
    sql: str  # selects the key and the fields. A number is never NaN
    fields: dict[str, Field]
    key_limit: int  # every key is below this
    relations: Mapping[str, Any] = field(default_factory=dict)  # what the engine must bind each table name to
    spread: int = 1  # a key divided by this is the key of the row that it is a part or a copy of
    regrouped: int = 0  # how often rows were made into other rows. At 0, that key is a place in the source
    weight: str | None = None  # the column that says how much each row counts

    def __post_init__(self) -> None:
        if len(self.sql) > _LONGEST_SQL:
            raise UmbelError(
                "The preparation has grown too long for one query. Write a table midway, and read it again."
            )

    @property
    def table(self) -> str:
        """To put after FROM."""
        return f"({self.sql}) AS umbel_rows"

    def as_new_rows(self) -> "Query":
        return replace(self, spread=1, regrouped=self.regrouped + 1)

    def kept(self) -> "Query":
        """For one that sums up many rows, since each later step that learns something would run it again."""
        if self.key_limit < _ROWS_WORTH_KEEPING:
            return self
        name = f"umbel_kept_{hashlib.sha256(self.sql.encode(errors='replace')).hexdigest()[:24]}"
        rows = _kept.setdefault(name, embedded.Kept(self.sql, self.relations, _CELLS_KEPT // len(self.fields)))
        return replace(self, sql=f"SELECT * FROM {name}", relations={name: rows})

    def arrow(self, text: str) -> Any:
        return embedded.arrow(text, self.relations)

    def ask(self, text: str) -> list[tuple[Any, ...]]:
        """Run a query with a small answer."""
        return list(zip(*(column.to_pylist() for column in self.arrow(text).columns), strict=True))

    def totals(self, aggregates: Sequence[str]) -> list[Any]:
        """Each aggregate over all the rows, in one scan."""
        if not aggregates:
            return []
        terms = ", ".join(f"{term} AS umbel_{place}" for place, term in enumerate(aggregates))
        return list(self.ask(f"SELECT {terms} FROM {self.table}")[0])

    @cached_property
    def size(self) -> int:
        return int(self.totals(["COUNT(*)"])[0])

    def ordered(self, columns: Mapping[str, str] | None = None, where: str = "TRUE", limit: int | None = None) -> str:
        """The query for these expressions, by default every field, in the rows' order."""
        terms = [one.sql for one in self.fields.values()] if columns is None else columns.values()
        selected = ", ".join(f"{term} AS umbel_{place}" for place, term in enumerate(terms))
        return f"SELECT {selected} FROM {self.table} WHERE {where} ORDER BY {ROW}" + f" LIMIT {limit}" * bool(limit)

    def fetch(self, columns: Mapping[str, str] | None = None, where: str = "TRUE", limit: int | None = None) -> Any:
        """An Arrow table of these named expressions."""
        return self.arrow(self.ordered(columns, where, limit)).rename_columns(list(columns or self.fields))

    def batches(self, columns: Mapping[str, str] | None = None) -> Iterator[Any]:
        """As `fetch`, a piece at a time. There is at least one piece."""
        for batch in embedded.batches(self.ordered(columns), self.relations):
            yield pa.table(batch.columns, list(columns or self.fields))

    def types_of(self, expressions: Sequence[str]) -> list[str]:
        """DuckDB's name for each expression's type. No row is read."""
        names = dict.fromkeys(name for text in expressions for name in sql.columns_in(text))
        blanks = [f"CAST(NULL AS {SQL_TYPES[self.fields[name].type]}) AS {sql.column(name)}" for name in names]
        terms = ", ".join(f"{term} AS umbel_{place}" for place, term in enumerate(expressions))
        return embedded.types(f"SELECT {terms} FROM (SELECT {', '.join([f'CAST(0 AS BIGINT) AS {ROW}', *blanks])})")

    def doubt_in(self, *expressions: str) -> str:
        doubts = (self.fields[name].doubt for text in expressions for name in sql.columns_in(text))
        return next(filter(None, doubts), "")


def standard(expression: str, engine_type: str) -> tuple[str, FieldType]:
    """The expression as one of the five types."""
    kind: FieldType = "text"
    if engine_type == "INTERVAL":
        return f"EPOCH({expression}) / 86400", "number"
    if "INT" in engine_type and engine_type.isalpha():
        kind = "integer"
    elif engine_type in ("DOUBLE", "FLOAT") or engine_type.startswith("DECIMAL"):
        kind = "number"
    elif engine_type == "DATE" or engine_type.startswith("TIMESTAMP"):
        kind = "date"
    elif engine_type == "BOOLEAN":
        kind = "boolean"
    exact = engine_type in (SQL_TYPES[kind], "VARCHAR")
    return expression if exact else f"CAST({expression} AS {SQL_TYPES[kind]})", kind
