"""A query's rows as they leave: each cell that no step changed as it came, and the others to match."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.formats import Destination
from umbel.lazy import sql
from umbel.lazy.fields import Field
from umbel.lazy.origins import AS_DECLARED, Origin
from umbel.lazy.query import Query
from umbel.lazy.statistics import counts_where
from umbel.tables.arrow.conversions import PER_SECOND, as_text, cast_like, dates_if_whole_days, is_binary, is_date
from umbel.tables.arrow.text import as_contiguous, is_text
from umbel.tables.table import Declared
from umbel.tables.writing.cell_forms import ColumnForms, is_recognised, loses_in_typing, with_pandas_types

_DIGITS_OF_A_DOUBLE = 15


class QueryOutput:
    """`terms` are what to fetch, and `rows` makes the columns of them. Every batch gets the same types."""

    def __init__(
        self, query: Query, destination: Destination, names: Sequence[str] | None = None, in_own_units: bool = False
    ) -> None:
        fields = [query.fields[name] for name in (query.fields if names is None else names)]
        columns = [_OutputColumn.of(field, destination, in_own_units) for field in fields]
        questions = [(column, *pair) for column in columns for pair in column.questions().items()]
        counts = counts_where(query, [condition for _, _, condition in questions])
        for (column, question, _), count in zip(questions, counts, strict=True):
            if count:
                column.found.add(question)
        self._query, self._columns = query, {field.name: column for field, column in zip(fields, columns, strict=True)}

    @cached_property
    def terms(self) -> dict[str, str]:
        """By names that no column has. Columns that share a carrier share a term."""
        return {f"\0{term}": term for column in self._columns.values() for term in column.terms}

    @cached_property
    def forms(self) -> ColumnForms:
        with_cells = {name: column.origin for name, column in self._columns.items() if column.origin}
        return ColumnForms(
            {name: declared for name in with_cells if (declared := self._columns[name].declared)},
            frozenset(name for name, column in self._columns.items() if column.kind in ("integer", "number")),
            frozenset(name for name, origin in with_cells.items() if origin.has_text and origin.style.decimal == ","),
        )

    def has_cells(self, name: str) -> bool:
        """Whether the column is more than its values."""
        return self._columns[name].uses_cells

    def rows(self, batch: pa.Table | Mapping[str, pa.Array]) -> pa.Table:
        arrays = {
            name: column.array(*(as_contiguous(batch[f"\0{term}"]) for term in column.terms))
            for name, column in self._columns.items()
        }
        return with_pandas_types(pa.table(arrays), self.forms)

    def rows_of_cells(self, cells: Sequence[pa.Array]) -> pa.Table:
        """As `rows`, from one array for each column of a server's table that no step has touched."""
        pairs = zip(self._columns.values(), cells, strict=True)
        return self.rows({f"\0{column.terms[0]}": array for column, array in pairs})

    def fetch(self, limit: int | None = None) -> pa.Table:
        return self.rows(self._query.fetch(self.terms, limit=limit))

    def batches(self) -> Iterator[pa.Table]:
        return map(self.rows, self._query.batches(self.terms))

    def in_place(self) -> dict[str, str]:
        """Each column's SQL, for a table that is made on the query's own server."""
        return {name: column.sql_in_place() for name, column in self._columns.items()}


@dataclass
class _OutputColumn:
    kind: str
    value: str  # SQL
    origin: Origin | None
    destination: Destination
    found: set[str] = field(default_factory=set)  # the questions that some row answers with yes

    @classmethod
    def of(cls, field: Field, destination: Destination, in_own_units: bool) -> "_OutputColumn":
        if field.unscaled and not in_own_units:
            return cls(field.type, field.sql, None, destination)
        return cls(field.type, field.unscaled or field.sql, field.origin, destination)

    def questions(self) -> dict[str, str]:
        """Conditions that decide the column's type."""
        origin, value, conditions = self.origin, self.value, {}
        if self.kind == "date":
            conditions["timed"] = f"{value} <> DATE_TRUNC('DAY', {value})"
        if origin is None:
            return conditions
        kind = origin.example.cells.type
        if origin.carries == "text" and is_date(kind):
            conditions["untyped"] = f"{origin.sql} IS NOT NULL AND {value} IS NULL"
        if self.kind in ("integer", "number") and (pa.types.is_integer(kind) or pa.types.is_decimal(kind)):
            scale, is_decimal = getattr(kind, "scale", 0), pa.types.is_decimal(kind)
            if origin.is_edited or (is_decimal and origin.carries == "text"):
                long = f"ABS({value}) >= {sql.value(10.0 ** (_DIGITS_OF_A_DOUBLE - scale))}"
                conditions["long"] = f"{origin.sql} IS NOT NULL AND {long}"
            if is_decimal and origin.carries == "text":
                conditions["untyped"] = f"{origin.sql} = 'NaN'"
            if origin.is_edited:
                low, high = _range_of(kind)
                conditions["finer"] = f"{origin.sql} IS NULL AND {value} <> ROUND({value}, {scale})"
                conditions["larger"] = f"{origin.sql} IS NULL AND ({value} < {low} OR {value} > {high})"
        return conditions

    @cached_property
    def _keeps_type(self) -> bool:
        """Whether the changed values fit the cells' own type. They are rounded to it only to save longer cells."""
        assert self.origin
        kind = self.origin.example.cells.type
        if not self.origin.is_edited or self.origin.has_text:
            return True
        if self.kind == "text":
            return bool(pa.types.is_dictionary(kind) and is_text(self.origin.example.cells.dictionary))
        if self.kind == "date":
            return bool(pa.types.is_timestamp(kind) or (pa.types.is_date(kind) and "timed" not in self.found))
        if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            return "larger" not in self.found and ("finer" not in self.found or "long" in self.found)
        return bool(pa.types.is_floating(kind) or pa.types.is_duration(kind) or pa.types.is_boolean(kind))

    @cached_property
    def _is_recognised(self) -> bool:
        return bool(self.origin and is_recognised(self.origin.example, self.destination))

    @cached_property
    def uses_cells(self) -> bool:
        if self.origin is None:
            return False
        if self.kind == "text":
            return True
        if self._is_recognised:
            return any(loses_in_typing(column, self.destination) for column in self.origin.columns)
        return self._keeps_type or (self.origin.carries == "text" and self.destination == "csv")

    @property
    def declared(self) -> Declared | None:
        if self.origin is None or not self.uses_cells:
            return None
        declared = self.origin.example.declared
        # A new word may be too long for the type, or none of an enumeration's.
        may_not_fit = self.origin.is_edited and self.kind == "text" and declared and declared.system != "SQLite"
        return Declared("Arrow") if may_not_fit or not self._keeps_type else declared

    @cached_property
    def terms(self) -> list[str]:
        if self.origin is None or not self.uses_cells:
            return [self.value]
        return [self.origin.sql, self.value] if self.origin.is_edited or self._is_recognised else [self.origin.sql]

    def array(self, first: pa.Array, values: pa.Array | None = None) -> pa.Array:
        origin = self.origin
        if origin is None or not self.uses_cells:
            return self._shown(first)
        cells = origin.cells.take(first) if origin.carries == "place" else self._typed(origin, first)
        if values is not None and origin.is_edited:
            cells = self._with_changes(origin, cells, first.is_valid(), values)
        if self._is_recognised:
            return pc.if_else(pc.is_null(values), None, as_text(cells))
        shows_days = self.destination in ("csv", "spreadsheet") and self.kind == "date" and "timed" not in self.found
        return dates_if_whole_days(cells) if shows_days else cells

    def _shown(self, values: pa.Array) -> pa.Array:
        """Dates that have no time of day get none."""
        return values.cast(pa.date32()) if self.kind == "date" and "timed" not in self.found else values

    def _typed(self, origin: Origin, cells: pa.Array) -> pa.Array:
        example = origin.example
        if origin.carries == "cell":
            return cast_like(cells, example.cells)
        is_home = example.declared and example.declared.system == self.destination
        if is_home or "untyped" in self.found or self.destination == "csv":
            return cells
        if is_binary(example.cells.type):
            return pa.array([cell and bytes.fromhex(cell[2:]) for cell in cells.to_pylist()], pa.large_binary())
        is_short = pa.types.is_decimal(example.cells.type) and "long" not in self.found
        if is_short and example.declared and example.declared.system == "PostgreSQL":
            return cells.cast(pa.int64() if self.kind == "integer" and not origin.is_edited else pa.float64())
        return cells.cast(example.cells.type)

    def _with_changes(self, origin: Origin, cells: pa.Array, is_unchanged: pa.Array, values: pa.Array) -> pa.Array:
        changes, kind = pc.if_else(is_unchanged, None, values), cells.type
        if is_text(cells) or not self._keeps_type or self.kind == "text":
            text = pc.if_else(is_unchanged, as_text(cells), origin.style.spelled(self._shown(changes)))
            if pa.types.is_dictionary(kind) and self._keeps_type:
                wider = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
                return cast_like(text, origin.example.cells.cast(wider))
            return text
        if pa.types.is_duration(kind):
            changes = pc.round(pc.multiply(changes, PER_SECOND[kind.unit])).cast(pa.int64())
        elif pa.types.is_integer(kind):
            changes = pc.round(changes)
        elif pa.types.is_decimal(kind):
            changes = changes.cast(pa.float64(), safe=False)
        return pc.if_else(is_unchanged, cells, changes.cast(kind, safe=False))

    def sql_in_place(self) -> str:
        origin = self.origin
        if origin is None or origin.carries == "place" or not self.uses_cells:
            return f"CAST({self.value} AS DATE)" if self.kind == "date" and "timed" not in self.found else self.value
        if not origin.is_edited and (origin.part is not None or origin.carries == "cell"):
            return origin.stored_sql
        if origin.carries == "cell":
            return f"COALESCE({origin.sql}, {self.value})" if origin.has_text and self.kind == "text" else self.value
        cell = f"COALESCE({origin.sql}, CAST({self.value} AS TEXT))" if origin.is_edited else origin.sql
        if pa.types.is_integer(origin.example.cells.type):  # A whole double's text ends in .0.
            cell = f"{AS_DECLARED}({cell}, 'decimal(20)')"
        declared = self.declared
        return f"{AS_DECLARED}({cell}, {sql.value(declared.name)})" if declared and declared.name else cell


def _range_of(kind: pa.DataType) -> tuple[str, str]:
    if pa.types.is_decimal(kind):
        largest = 10.0 ** (kind.precision - kind.scale) - 1
        return sql.value(-largest), sql.value(largest)
    limits = np.iinfo(kind.to_pandas_dtype())
    return sql.value(float(limits.min)), sql.value(float(limits.max))
