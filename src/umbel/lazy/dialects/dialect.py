"""What a dialect has to say about itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from string import Formatter
from typing import TYPE_CHECKING, Any, TypeAlias

from umbel.lazy import sql
from umbel.tables.engine import identifier

if TYPE_CHECKING:
    from sqlglot import exp

# A template over the call's arguments, or a function that gives one. None leaves the call to SQLGlot.
Rule: TypeAlias = str | Callable[["Call"], str | None]


@dataclass(frozen=True)
class Dialect:
    name: str  # as SQLGlot knows it
    types: Mapping[str, str]  # for integer, number, text, date and boolean
    number: Callable[[float], str] = sql.value  # a double, to its last bit
    text: Callable[[str], str] = sql.value
    quote: Callable[[str], str] = identifier
    rules: Mapping[str, Rule] = field(default_factory=dict)  # by SQLGlot's class, or by a function's name
    finish_select: Callable[["exp.Select"], None] = lambda select: None
    fence: str = ""  # ends a subquery whose expressions must not be copied into the next
    most_columns: int = 1600  # in a select list
    series: str = "RANGE({0}) AS {1}({2})"  # so many rows, as a table with one column that counts from 0
    row_number: str = "ROW_NUMBER() OVER () - 1"
    whole_row: str = "{0}"  # a table's row as one value
    parts_of: str = "{0}"  # such a value, ready for a dot
    has_exact_text: bool = False  # a cell of any type can be cast to text and back
    collated: str = "{0}"  # text that compares by its characters' numbers
    no_nan: str = "NULLIF({0}, CAST('NaN' AS DOUBLE))"
    in_turn: str = "UNNEST([{0}])"  # in a select list: a row for each of these
    listed: str = "ARRAY_AGG({0})"
    # How a stored column becomes a date in UTC or a number, where a plain cast would not do for every type.
    of_any_type: Mapping[str, str] = field(default_factory=dict)

    def cell_of(self, whole_row: str, name: str) -> str:
        return f"{self.parts_of.format(whole_row)}.{self.quote(name)}"


@dataclass(frozen=True)
class Relation:
    """A table that a query names."""

    sql: str  # a SELECT in the dialect
    kinds: Mapping[str, str]  # by each column's name in it


@dataclass(frozen=True)
class Call:
    """A function or an operator whose arguments have been translated."""

    node: "exp.Expr"
    dialect: Dialect

    def argument(self, key: str) -> Any:
        return self.node.expressions[int(key)] if key.isdecimal() else self.node.args.get(key)

    def kind(self, key: str = "this") -> str:
        return kind_of(self.argument(key))

    def word(self, key: str) -> str:
        """A unit or a flag, in capitals."""
        return str(self.argument(key).name).upper() if self.argument(key) else ""

    def sql(self, node: "exp.Expr") -> str:
        return f"({node.sql(self.dialect.name, copy=False)})"

    def filled(self, template: str) -> str:
        """`{all}` is the call as SQLGlot writes it, `{each}` its list of arguments, and `{number}` a type's name."""
        values = dict(self.dialect.types)
        for _, key, _, _ in Formatter().parse(template):
            if key == "each":
                values[key] = ", ".join(map(self.sql, self.node.expressions))
            elif key and key not in values:
                values[key] = self.sql(self.node if key == "all" else self.argument(key))
        return "".join(text + (values[key] if key else "") for text, key, _, _ in Formatter().parse(template))


def kind_of(node: "exp.Expr") -> str:
    return str(node.meta.get("kind", "number"))


DUCKDB = Dialect(
    "duckdb",
    {"integer": "BIGINT", "number": "DOUBLE", "text": "TEXT", "date": "TIMESTAMP", "boolean": "BOOLEAN"},
    rules={
        "UMBEL_UNIFORM": "CAST('0x' || LEFT(MD5({0}), 13) AS BIGINT) / 4503599627370496",
        "UMBEL_LIST": "TRY_CAST(STRING_SPLIT({0}, ',') AS DOUBLE[])",
        "UMBEL_ELEMENT": "{0}[{1}]",
    },
    of_any_type={
        "date": "CASE TYPEOF({0}) WHEN 'TIMESTAMP WITH TIME ZONE' "
        "THEN MAKE_TIMESTAMP(EPOCH_US(CAST({0} AS TIMESTAMPTZ))) ELSE CAST({0} AS TIMESTAMP) END"
    },
)
