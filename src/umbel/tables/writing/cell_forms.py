"""The form in which a column's cells leave: as they came wherever the destination can hold that."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.formats import Destination
from umbel.tables.arrow.conversions import as_text, dates_if_whole_days
from umbel.tables.arrow.text import any_match, is_text, may_hold
from umbel.tables.inference.cell_styles import has_decimal_commas, style_of
from umbel.tables.table import Column, Declared

# A telephone number, a code that only looks like an exponent, and more digits than a double holds.
_TELEPHONE = r"^\s*\+\d{7,}\s*$"
_NO_DOUBLE = r"^\s*\d{3,}[Ee]\d+\s*$|^[^\d.,]*(?:\d{16}|\d{14,}[.,]\d\d)"
_FOURTEEN_DIGITS = 1e13
_PADDED_FRACTION = r"^\s*\d+\.\d*[1-9]0+\s*$"
_OFFSET_FROM_UTC = r":\d\d(?:\.\d+)? ?[-+](?:0[1-9]|1\d|00:?[1-9])"


@dataclass(frozen=True)
class ColumnForms:
    """What a writer must know about its columns, beyond their Arrow types."""

    declared: Mapping[str, Declared] = field(default_factory=dict)
    numbers: frozenset[str] = frozenset()  # though their cells may be text
    decimal_commas: frozenset[str] = frozenset()

    @classmethod
    def of(cls, columns: Mapping[str, Column]) -> "ColumnForms":
        declared = {name: column.declared for name, column in columns.items() if column.declared}
        numbers = frozenset(name for name, column in columns.items() if column.is_number)
        return cls(declared, numbers, frozenset(name for name in numbers if has_decimal_commas(columns[name])))

    def renamed(self, names: Mapping[str, str]) -> "ColumnForms":
        declared = {names[name]: kind for name, kind in self.declared.items()}
        numbers = frozenset(names[name] for name in self.numbers)
        return ColumnForms(declared, numbers, frozenset(names[name] for name in self.decimal_commas))

    def type_in(self, system: str, name: str) -> str | None:
        """The column's declared type, if it came from this kind of database."""
        declared = self.declared.get(name)
        return declared.name if declared and declared.system == system else None


def cells_for(column: Column, destination: Destination) -> Any:
    """Typed cells keep their type. Text has the type that was recognised, if the destination has types."""
    if not is_recognised(column, destination):
        return dates_if_whole_days(column.cells) if destination in ("csv", "spreadsheet") else column.cells
    if (column.is_number or column.is_date) and not loses_in_typing(column, destination):
        return dates_if_whole_days(column.values)
    return pc.if_else(column.values.is_null(), None, as_text(column.cells))


def is_recognised(column: Column, destination: Destination) -> bool:
    """Whether the cells have no type of their own to take there. SQLite has none for dates, and mixes the others."""
    system = column.declared and column.declared.system
    is_plain_text = is_text(column.cells) and system in (None, "SQLite", "spreadsheet", "survey")
    is_untyped = is_plain_text or pa.types.is_union(column.cells.type)
    return is_untyped and destination not in ("Umbel", "csv", system)


def loses_in_typing(column: Column, destination: Destination) -> bool:
    cells = as_text(column.cells)
    if column.is_date:  # A sheet has no zones, and in UTC a time may fall on another day.
        return destination == "spreadsheet" and any_match(cells, _OFFSET_FROM_UTC)
    if style_of(column).is_duration:
        return True
    if pa.types.is_integer(column.values.type):
        return may_hold(cells, b"+") and any_match(cells, _TELEPHONE)
    is_suspect = may_hold(cells, b"+Ee") or (pc.max(pc.abs(column.values)).as_py() or 0) >= _FOURTEEN_DIGITS
    return (is_suspect and any_match(cells, f"{_TELEPHONE}|{_NO_DOUBLE}")) or _has_codes_in_fractions(
        cells, column.values
    )


def _has_codes_in_fractions(cells: Any, values: pa.Array) -> bool:
    """As with 1.10 beside 1.1. A program that writes numbers pads all of them or none."""
    ends_in_zero = cells.filter(
        pc.ends_with(pc.ascii_rtrim_whitespace(cells) if may_hold(cells, b" \t") else cells, "0")
    )
    if not any_match(ends_in_zero, _PADDED_FRACTION):
        return False
    is_padded = pc.match_substring_regex(cells, _PADDED_FRACTION)
    return bool(pc.any(pc.is_in(values.filter(pc.invert(is_padded)), values.filter(is_padded))).as_py())


def with_pandas_types(rows: pa.Table, forms: ColumnForms) -> Any:
    """Arrow has one type for int64 and Int64, and pandas tells them apart by this metadata."""
    columns = [
        {"name": name, "field_name": name, "pandas_type": "object", "numpy_type": dtype, "metadata": None}
        for name in rows.column_names
        if (dtype := forms.type_in("Arrow", name))
    ]
    pandas = {"index_columns": [], "column_indexes": [], "columns": columns}
    return rows.replace_schema_metadata({"pandas": json.dumps(pandas)}) if columns else rows
