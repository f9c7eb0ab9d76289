"""Gives a server's columns the five types, and their blanks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import pyarrow as pa

from umbel.lazy import sql
from umbel.lazy.dialects.dialect import Dialect, Relation
from umbel.lazy.fields import Field
from umbel.lazy.origins import Origin
from umbel.lazy.remote import WHOLE_ROW, Server
from umbel.lazy.sql import ROW, FieldType
from umbel.tables import limits
from umbel.tables.inference.column_types import usual_spellings
from umbel.tables.inference.spelling import rough_number
from umbel.tables.named_blanks import blanks_of
from umbel.tables.table import Column, Declared, distinct_names

_CELLS_LOOKED_AT, _MOST_LEVELS, _LONGEST_LEVEL = 500_000, 1000, 100


@dataclass(frozen=True)
class ServerColumn:
    name: str
    sql: str  # gives its value as the kind's type
    kind: FieldType
    aside: str = ""
    is_decimal: bool = False  # `sql` is then the cell itself, which may be a key too long for a double
    example: Column | None = field(default=None, compare=False)  # with no cells, but of its type


def normalised_columns(server: Server, table: str, columns: Sequence[ServerColumn]) -> list[ServerColumn]:
    """As a file's columns are: long whole numbers stay exact, and a value has one spelling."""
    return _with_one_spelling(server, table, _with_exact_keys(server, table, columns))


def _with_exact_keys(server: Server, table: str, columns: Sequence[ServerColumn]) -> list[ServerColumn]:
    decimals, types = [column for column in columns if column.is_decimal], server.dialect.types
    if not decimals:
        return list(columns)
    # 0 for amounts, 1 if a double would lose digits, 2 if a 64-bit integer would, and 3 for a fraction or NaN.
    cases = "WHEN {0} <> FLOOR({0}) OR ABS({0}) >= 1e40 THEN 3 WHEN ABS({0}) > 9e18 THEN 2 WHEN ABS({0}) > 9e15 THEN 1"
    terms = ", ".join(f"MAX(CASE {cases.format(column.sql)} ELSE 0 END) AS c{n}" for n, column in enumerate(decimals))
    sizes = server.arrow(f"SELECT {terms} FROM {table}", {}).to_pylist()[0].values()
    kinds: dict[ServerColumn, FieldType] = {
        column: "integer" if size == 1 else "text" if size == 2 else "number"
        for column, size in zip(decimals, sizes, strict=True)
    }
    return [
        replace(column, sql=f"CAST({column.sql} AS {types[kinds[column]]})", kind=kinds[column], is_decimal=False)
        if column in kinds
        else column
        for column in columns
    ]


def _with_one_spelling(server: Server, table: str, columns: list[ServerColumn]) -> list[ServerColumn]:
    """The first rows decide. Only the values of columns with few, and with several spellings, leave the server."""
    dialect = server.dialect
    indices = [index for index, column in enumerate(columns) if column.kind == "text" and not column.aside]
    if not indices:
        return columns
    cells = ", ".join(f"'{index:05}' || LEFT(TRIM({columns[index].sql}), {_LONGEST_LEVEL + 1})" for index in indices)
    head = f"(SELECT * FROM {table} LIMIT {max(_CELLS_LOOKED_AT // len(indices), 5000)}) AS umbel_stored"
    counts = f"""SELECT cell, COUNT(*) AS uses FROM (SELECT {dialect.in_turn.format(cells)} AS cell FROM {head}) AS c
        WHERE LENGTH(cell) BETWEEN 6 AND {_LONGEST_LEVEL + 5} GROUP BY cell"""
    peers = "COUNT(*) OVER (PARTITION BY LEFT(cell, 5)) AS levels, COUNT(*) OVER (PARTITION BY LOWER(cell)) AS ways"
    variants = f"""SELECT cell, uses FROM (SELECT *, {peers} FROM ({counts}) AS counts) AS peers
        WHERE ways > 1 AND levels <= {_MOST_LEVELS}"""
    by_place = defaultdict[int, dict[str, int]](dict)
    for cell, uses in zip(*(column.to_pylist() for column in server.arrow(variants, {}).columns), strict=True):
        by_place[int(cell[:5])][cell[5:]] = uses
    for index, spellings in by_place.items():
        changed = {level: usual for level, usual in usual_spellings(spellings).items() if level != usual}
        whens = " ".join(f"WHEN {dialect.text(level)} THEN {dialect.text(usual)}" for level, usual in changed.items())
        text = f"TRIM({columns[index].sql})"
        columns[index] = replace(columns[index], sql=f"CASE {text} {whens} ELSE {text} END" if whens else text)
    return columns


def relation_of(
    dialect: Dialect, table: str, key: str, columns: Sequence[ServerColumn], missing: Sequence[str]
) -> tuple[Relation, dict[str, Field], dict[str, str]]:
    """`table` is called umbel_stored. Returns the relation, the fields, and the stored name of each."""
    limits.check_shape(0, len(columns))
    named = dict(zip(distinct_names(column.name for column in columns), columns, strict=True))
    terms = [
        f"{_blanked(dialect, column, blanks_of(name, missing))} AS {dialect.quote(sql.engine_name(name))}"
        for name, column in named.items()
    ]
    whole = f"{dialect.whole_row.format('umbel_stored')} AS {WHOLE_ROW}"
    kinds: dict[str, str] = {ROW: "integer"} | {sql.engine_name(name): column.kind for name, column in named.items()}
    relation = Relation(f"SELECT {key} AS {ROW}, {whole}, {', '.join(terms)} FROM {table}{dialect.fence}", kinds)
    fields = {
        name: Field(name, column.kind, aside=column.aside, origin=_origin(dialect, column))
        for name, column in named.items()
    }
    return relation, fields, {name: column.name for name, column in named.items()}


def example_of(name: str, arrow_type: pa.DataType, declared: Declared) -> Column:
    cells = pa.array([], arrow_type)
    return Column(name, cells, cells, declared=declared)


def _origin(dialect: Dialect, column: ServerColumn) -> Origin | None:
    carries: Literal["text", "cell"] = "text" if dialect.has_exact_text else "cell"
    return Origin(WHOLE_ROW, carries, (column.example,), column.name) if column.example else None


def _blanked(dialect: Dialect, column: ServerColumn, missing: Sequence[str]) -> str:
    """A database has NULL for its blanks, so only empty text, NaN and what the user names become one."""
    value = dialect.no_nan.format(column.sql) if column.kind == "number" else column.sql
    if column.kind == "text":
        words = ", ".join(map(dialect.text, sorted({"", *(word.strip().lower() for word in missing)})))
        return dialect.collated.format(f"(CASE WHEN LOWER(TRIM({value})) NOT IN ({words}) THEN TRIM({value}) END)")
    numbers = [dialect.number(number) for word in missing if (number := rough_number(word)) is not None]
    if numbers and column.kind in ("integer", "number"):
        return f"CASE WHEN {value} NOT IN ({', '.join(numbers)}) THEN {value} END"
    return value
