"""How a column of text spells its numbers and dates, so that a changed cell can be spelled like its neighbours."""

import math
import re
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from umbel.tables.arrow.conversions import as_text
from umbel.tables.arrow.text import any_match, is_text, rows_where, text_scalar
from umbel.tables.inference.durations import read_durations
from umbel.tables.table import Column

_AMOUNT = re.compile(
    r"(?P<prefix>.*?)(?P<digits>[.,]?\d(?:[\d.,]|[\s'\u2019](?=\d))*)(?P<exponent>[eE][-+]?\d+)?(?P<suffix>.*)"
)
_SIGNS = re.compile(r"[-+\u2212()]")
_SAMPLE_SIZE = 100


@dataclass(frozen=True)
class CellStyle:
    decimal: str | None = None  # None if no cell shows it
    prefix: str = ""
    suffix: str = ""
    is_duration: bool = False
    is_day_first: bool | None = None

    def contradicts(self, other: "CellStyle") -> bool:
        """Whether cells of both styles in one column could be misread."""
        pairs = ((self.decimal, other.decimal), (self.is_day_first, other.is_day_first))
        return self.is_duration != other.is_duration or any(None not in pair and pair[0] != pair[1] for pair in pairs)

    def spelled(self, values: pa.Array) -> Any:
        """Dates come out as 2024-12-31, which no reader can mistake."""
        if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
            return as_text(values)
        if self.is_duration:
            return pa.array([None if cell is None else _clock(cell) for cell in values.to_pylist()], pa.large_string())
        digits = pc.replace_substring(as_text(values), ".", self.decimal or ".")
        return pc.binary_join_element_wise(text_scalar(self.prefix), digits, text_scalar(self.suffix), text_scalar(""))


def style_of(column: Column) -> CellStyle:
    if not is_text(column.cells):
        return CellStyle(is_duration=pa.types.is_duration(column.cells.type))
    if column.is_date:
        return CellStyle(is_day_first=_is_day_first(column))
    if not column.is_number:
        return CellStyle()
    examples = _examples(column, r"\d")
    if read_durations(pa.array([cell.strip() for cell, _ in examples], pa.large_string())) is not None:
        return CellStyle(is_duration=True)
    amounts = [amount for cell, _ in examples if (amount := _AMOUNT.fullmatch(_SIGNS.sub("", cell).strip()))]
    prefix, suffix = (max((amount[end] for amount in amounts), key=len, default="") for end in ("prefix", "suffix"))
    return CellStyle(_decimal_mark(column), prefix, suffix)


def has_decimal_commas(column: Column) -> bool:
    """Also true where only a point between thousands shows it."""
    return is_text(column.cells) and column.is_number and _decimal_mark(column) == ","


def seconds_beside(column: Column, text: str) -> float | None:
    """The text as a duration. The column's cells settle whether 12:00 has hours or minutes."""
    cells = [cell.strip() for cell, _ in _examples(column, r"\d")] if is_text(column.cells) else []
    seconds = read_durations(pa.array([*cells, text.strip()], pa.large_string()))
    return None if seconds is None else float(seconds[-1].as_py())


def _examples(column: Column, pattern: str) -> list[tuple[str, Any]]:
    """The first cells that match, with their values."""
    for count in (_SAMPLE_SIZE, len(column.cells)):
        cells, values = column.cells[:count].cast(pa.large_string()), column.values[:count]
        rows = rows_where(pc.and_(pc.match_substring_regex(cells, pattern), values.is_valid()))[:_SAMPLE_SIZE]
        if len(rows):
            return list(zip(cells.take(rows).to_pylist(), values.take(rows).to_pylist(), strict=True))
    return []


def _decimal_mark(column: Column) -> str | None:
    if pa.types.is_integer(column.values.type) and not (column.local_numbers or any_match(column.cells[:100], "[.,]")):
        return None
    for cell, value in _examples(column, r"[.,]\d"):
        if (amount := _AMOUNT.fullmatch(cell.strip())) and ":" not in cell:
            marks = [mark for mark in ".," if _reads_as(amount, mark, abs(value))]
            if len(marks) == 1:
                return marks[0]
    return None


def _reads_as(amount: re.Match[str], mark: str, size: float) -> bool:
    digits = re.sub(rf"[^\d{mark}]", "", amount["digits"]).replace(",", ".")
    return digits.count(".") < 2 and math.isclose(float(digits + (amount["exponent"] or "")), size)


def _is_day_first(column: Column) -> bool | None:
    for cell, date in _examples(column, r"^\s*\d\d?[-/.]\d\d?[-/.]"):
        if date.day != date.month:
            return bool(int(re.split("[-/.]", cell)[0]) == date.day)
    return None


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds), 6), 60)
    clock = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:09.6f}".rstrip("0").removesuffix(".")
    return f"-{clock}" if seconds < 0 else clock
