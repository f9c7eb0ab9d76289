"""Keys that look like numbers. As numbers, 1.10 and 1.1 are one key, and so are long codes that differ at the end."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.lazy import sql
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Transcribe
from umbel.lazy.sql import FieldType
from umbel.lazy.statistics import count_where
from umbel.lazy.table import LazyTable
from umbel.tables.arrow.conversions import as_text

_EXACT_BELOW = 2.0**53


def may_confuse(field: Field) -> bool:
    """Whether different cells may have one value. Only cells in memory are looked at."""
    origin = field.origin
    if origin is None or field.unscaled or field.type in ("text", "boolean"):
        return False
    kind = origin.example.cells.type
    if field.type == "date" and origin.has_text:  # One day has many spellings.
        return False
    if origin.carries != "text" and (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        return False
    if origin.carries != "place" or len(origin.columns) > 1:
        return True
    column = origin.example
    cells, values = as_text(column.cells), column.values
    if field.type == "date":
        return bool(pc.count_distinct(cells).as_py() > pc.count_distinct(values).as_py())
    cells, codes = cells.filter(values.is_valid()), np.asarray(values.drop_null().dictionary_encode().indices)
    # Each cell is set beside one with the same value, which is far quicker than counting the different texts.
    example = np.empty(len(codes), np.intp)
    example[codes] = np.arange(len(codes))
    return not cells.equals(cells.take(example[codes]))


def are_codes(table: LazyTable, field: Field) -> bool:
    """Whether some of its numbers or times are told apart only by their digits. 5 and 5.0 are one number."""
    if not may_confuse(field):
        return False
    name = table.free_name("as written")
    query = table.preview([Transcribe(columns={name: field.name})])
    digits = f"REGEXP_REPLACE({without_point_zero(sql.column(name))}, '[^0-9]', '', 'g')"
    spellings = f"SELECT {field.sql}, {digits} FROM {query.table} WHERE {field.sql} IS NOT NULL GROUP BY 1, 2"
    ((count, values),) = query.ask(f"SELECT COUNT(*), COUNT(DISTINCT {field.sql}) FROM ({spellings}) AS umbel_keys")
    return bool(count > values)


def are_codes_as(table: LazyTable, field: Field, other_type: FieldType) -> bool:
    """Whether its text would lose keys by being read as the other table's fractions."""
    as_number = f"TRY_CAST({field.sql} AS DOUBLE)"
    return field.type == "text" and other_type == "number" and confuses(table, field, as_number)


def confuses(table: LazyTable, field: Field, term: str) -> bool:
    """Whether the expression gives one result for two of the column's values."""
    values = sql.cases([(f"{term} IS NOT NULL", field.sql)])
    exact, loose = table.query.totals([f"COUNT(DISTINCT {values})", f"COUNT(DISTINCT {term})"])
    return bool(exact > loose)


def are_rounded(table: LazyTable, field: Field) -> bool:
    """Whether its values have lost digits that the cells have."""
    if field.type != "number" or field.origin is None or field.unscaled:
        return False
    return bool(count_where(table.query, f"ABS({field.sql}) >= {sql.value(_EXACT_BELOW)}"))


def without_point_zero(text: str) -> str:
    return f"REGEXP_REPLACE({text}, '[.,]0$', '')"


def as_written(table: LazyTable, fields: Iterable[Field], step: str) -> LazyTable:
    """With these columns as text."""
    columns = {field.name: field.name for field in fields if field.type != "text"}
    return table.extended(step, Transcribe(columns=columns)) if columns else table


def with_exact_keys(table: LazyTable, names: Iterable[str], step: str) -> LazyTable:
    """With those of the columns that hold codes as text."""
    return as_written(table, [field for field in table.fields(names) if are_codes(table, field)], step)
