"""Gives a server's columns the five types, and their blanks."""

from collections.abc import Sequence
from dataclasses import dataclass

from umbel.tables import limits
from umbel.tables.dialects.dialect import Dialect
from umbel.tables.dialects.translation import Relation
from umbel.tables.lazy import sql
from umbel.tables.lazy.query import Field, FieldType
from umbel.tables.lazy.remote import WHOLE_ROW
from umbel.tables.lazy.sql import ROW
from umbel.tables.spelling import rough_number
from umbel.tables.table import distinct_names


@dataclass(frozen=True)
class Stored:
    name: str
    sql: str  # gives its value as the kind's type
    kind: FieldType
    aside: str = ""


def relation_of(
    dialect: Dialect, table: str, key: str, columns: Sequence[Stored], missing: Sequence[str]
) -> tuple[Relation, dict[str, Field], dict[str, str]]:
    """`table` is called umbel_stored. Returns the relation, the fields, and the stored name of each."""
    limits.check_shape(0, len(columns))
    named = dict(zip(distinct_names(one.name for one in columns), columns, strict=True))
    terms = [
        f"{_blanked(dialect, one, missing)} AS {dialect.quote(sql.engine_name(name))}" for name, one in named.items()
    ]
    whole = f"{dialect.whole_row.format('umbel_stored')} AS {WHOLE_ROW}"
    kinds: dict[str, str] = {ROW: "integer"} | {sql.engine_name(name): one.kind for name, one in named.items()}
    relation = Relation(f"SELECT {key} AS {ROW}, {whole}, {', '.join(terms)} FROM {table}{dialect.fence}", kinds)
    fields = {name: Field(name, one.kind, aside=one.aside) for name, one in named.items()}
    return relation, fields, {name: one.name for name, one in named.items()}


def _blanked(dialect: Dialect, column: Stored, missing: Sequence[str]) -> str:
    """A database has NULL for its blanks, so only empty text, NaN and what the user names become one."""
    value = dialect.no_nan.format(column.sql) if column.kind == "number" else column.sql
    if column.kind == "text":
        words = ", ".join(map(dialect.text, sorted({"", *(word.strip().lower() for word in missing)})))
        return dialect.collated.format(f"(CASE WHEN LOWER(TRIM({value})) NOT IN ({words}) THEN {value} END)")
    numbers = [dialect.number(number) for word in missing if (number := rough_number(word)) is not None]
    if numbers and column.kind in ("integer", "number"):
        return f"CASE WHEN {value} NOT IN ({', '.join(numbers)}) THEN {value} END"
    return value
