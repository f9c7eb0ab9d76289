"""A query's columns, and their five types."""

from dataclasses import dataclass, field, replace

import pyarrow as pa

from umbel.lazy import sql
from umbel.lazy.origins import Origin
from umbel.lazy.sql import FieldType
from umbel.tables.arrow.conversions import standard_values
from umbel.tables.table import Column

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


@dataclass(frozen=True)
class Field:
    name: str
    type: FieldType
    doubt: str = ""  # why its values cannot be used; whatever is computed from it inherits this
    remark: str = ""  # why it was not typed as its user may expect
    aside: str = ""  # why it is no input to a model
    describes: bool = False  # though set aside, it may say what a cluster is
    unscaled: str = ""  # SQL that takes it back to the user's units
    origin: Origin | None = field(default=None, compare=False)  # if its cells are not simply its values

    @property
    def sql(self) -> str:
        return sql.column(self.name)

    @property
    def is_number(self) -> bool:
        return self.type in ("integer", "number")

    def named(self, name: str) -> "Field":
        return replace(self, name=name, unscaled=sql.with_column(self.unscaled, sql.column(name)))

    def column_of(self, cells: pa.Array) -> Column:
        values = standard_values(cells)
        return Column(self.name, values, cells, self.remark, self.doubt, aside=self.aside, describes=self.describes)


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
