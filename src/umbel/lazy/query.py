"""A table as a query that has not been run."""

import hashlib
import math
import re
import weakref
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from umbel.core import progress
from umbel.core.errors import UmbelError, counted
from umbel.lazy import embedded, sql
from umbel.lazy.dialects.dialect import Relation
from umbel.lazy.fields import SQL_TYPES, Field
from umbel.lazy.remote import Remote, Server, server_of
from umbel.lazy.sql import ROW

_LONGEST_SQL = 50_000_000
_PRIME, _GOLDEN = 2_147_483_647, 1_327_217_885
_ROWS_WORTH_KEEPING, _CELLS_KEPT = 100_000, 20_000_000

_kept = weakref.WeakValueDictionary[str, embedded.MaterialisedQuery]()


@dataclass(frozen=True)
class Query:
    sql: str  # selects the key and the fields. A number is never NaN
    fields: dict[str, Field]
    key_limit: int  # every key is below this
    relations: Mapping[str, Any] = field(default_factory=dict)  # what the engine must bind each table name to
    spread: int = 1  # a key divided by this is the key of the row that it is a part or a copy of
    regrouped: int = 0  # how often rows were made into other rows. At 0, that key is a place in the source
    weight: str | None = None  # the column that says how much each row counts
    carried: tuple[str, ...] = ()  # bare columns that it selects too

    def __post_init__(self) -> None:
        if len(self.sql) > _LONGEST_SQL:
            raise UmbelError(
                "The preparation has grown too long for one query.", remedy="Write a table midway, and read it again."
            )

    @property
    def table(self) -> str:
        """To put after FROM."""
        return f"({self.sql}) AS umbel_rows"

    def selected(self, fields: Iterable[Field] | None = None) -> list[str]:
        """The bare columns that must be selected along with these fields, by default all."""
        origins = (field.origin for field in (self.fields.values() if fields is None else fields))
        return list(dict.fromkeys([*self.carried, *(origin.carrier for origin in origins if origin)]))

    def as_new_rows(self) -> "Query":
        return replace(self, spread=1, regrouped=self.regrouped + 1, carried=())

    def materialise_if_large(self) -> "Query":
        """For one that sums up many rows, since each later step that learns something would run it again."""
        return self if self.server or self.key_limit < _ROWS_WORTH_KEEPING else self.materialise()

    def materialise(self) -> "Query":
        """Its rows are worked out once. On a server they must be few, and last only as long as the session."""
        name = f"umbel_kept_{hashlib.sha256(self.sql.encode(errors='replace')).hexdigest()[:24]}"
        fields = self.fields
        if self.server:
            fields = {name: replace(field, origin=None) for name, field in fields.items()}
        bare = replace(self, carried=()).selected(fields.values())
        text = f"SELECT {', '.join([ROW, *bare, *(field.sql for field in fields.values())])} FROM {self.table}"
        if self.server:
            kinds: dict[str, str] = {ROW: "integer"}
            kinds |= {sql.engine_name(name): field.type for name, field in self.fields.items()}
            relation = self.server.materialise(Relation(self.native(text), kinds))
            rows: Any = Remote(self.server, name, relation, fields, self.key_limit, "")
        else:
            most_rows = _CELLS_KEPT // len(self.fields)
            rows = _kept.setdefault(name, embedded.MaterialisedQuery(self.native(text), self.relations, most_rows))
        return replace(self, sql=f"SELECT * FROM {name}", fields=fields, relations={name: rows}, carried=())

    def unweighted(self) -> "Query":
        return replace(self, weight=None)

    def sample(self, rows: int, seed: int = 0, keys: Sequence[int] = ()) -> "Query":
        """About so many rows or all, and those with these keys.

        Multiples of the golden ratio spread evenly, and follow no period of the rows.
        """
        if self.size <= rows:
            return self
        start = zlib.crc32(str(seed).encode()) % _PRIME
        where = f"(({ROW} % {_PRIME}) * {_GOLDEN} + {start}) % {_PRIME} < {math.ceil(rows / self.size * _PRIME)}"
        where += f" OR {ROW} IN ({', '.join(map(str, keys))})" if keys else ""
        return replace(self, sql=f"SELECT * FROM {self.table} WHERE {where}")

    @cached_property
    def server(self) -> Server | None:
        return server_of(self.relations)

    @property
    def engine(self) -> Any:
        """Has `dialect`, and `arrow` and `batches` for SQL in that."""
        return self.server or embedded

    def announce(self, rows: int) -> None:
        """Say that rows are about to leave their server."""
        if self.server:
            progress.note(f"Note: Fetching {counted(rows, 'row')} from {self.server.title}.")

    def native(self, text: str) -> str:
        return str(self.engine.native(text, self.relations))

    def arrow(self, text: str) -> pa.Table:
        return self.engine.arrow(self.native(text), self.relations)

    def ask(self, text: str) -> list[tuple[Any, ...]]:
        """Run a query with a small answer."""
        return list(zip(*(column.to_pylist() for column in self.arrow(text).columns), strict=True))

    def totals(self, aggregates: Sequence[str]) -> list[Any]:
        """Each aggregate over all the rows, in one scan."""
        if not aggregates:
            return []
        if self.server and len(aggregates) > (most := self.server.dialect.most_columns // 2):
            return self.totals(aggregates[:most]) + self.totals(aggregates[most:])
        terms = ", ".join(f"{term} AS umbel_{index}" for index, term in enumerate(aggregates))
        return list(self.ask(f"SELECT {terms} FROM {self.table}")[0])

    @cached_property
    def size(self) -> int:
        return int(self.totals(["COUNT(*)"])[0])

    def ordered(self, columns: Mapping[str, str] | None = None, where: str = "TRUE", limit: int | None = None) -> str:
        """The query for these expressions, by default every field, in the rows' order."""
        terms = [field.sql for field in self.fields.values()] if columns is None else columns.values()
        selected = ", ".join(f"{term} AS umbel_{index}" for index, term in enumerate(terms))
        # DuckDB keeps the order of a plain scan, and sorting a large one would take longer than all else.
        is_materialised = any(isinstance(relation, embedded.MaterialisedQuery) for relation in self.relations.values())
        is_scan = not self.server and not is_materialised
        order = "" if is_scan and not re.search(r" (?:JOIN|OVER|GROUP BY|UNION) ", self.sql) else f" ORDER BY {ROW}"
        return f"SELECT {selected} FROM {self.table} WHERE {where}{order}" + (f" LIMIT {limit}" if limit else "")

    def fetch(
        self, columns: Mapping[str, str] | None = None, where: str = "TRUE", limit: int | None = None
    ) -> pa.Table:
        """An Arrow table of these named expressions."""
        return self.arrow(self.ordered(columns, where, limit)).rename_columns(list(columns or self.fields))

    def batches(self, columns: Mapping[str, str] | None = None, where: str = "TRUE") -> Iterator[pa.Table]:
        """As `fetch`, a piece at a time. There is at least one piece."""
        for batch in self.engine.batches(self.native(self.ordered(columns, where)), self.relations):
            yield pa.table(batch.columns, list(columns or self.fields))

    def types_of(self, expressions: Sequence[str]) -> list[str]:
        """DuckDB's name for each expression's type. No row is read."""
        names = dict.fromkeys(name for text in expressions for name in sql.columns_in(text))
        blanks = [f"CAST(NULL AS {SQL_TYPES[self.fields[name].type]}) AS {sql.column(name)}" for name in names]
        terms = ", ".join(f"{term} AS umbel_{index}" for index, term in enumerate(expressions))
        return embedded.types(f"SELECT {terms} FROM (SELECT {', '.join([f'CAST(0 AS BIGINT) AS {ROW}', *blanks])})")

    def doubt_in(self, *expressions: str) -> str:
        doubts = (self.fields[name].doubt for text in expressions for name in sql.columns_in(text))
        return next(filter(None, doubts), "")
