"""Reads a column of text as numbers, in whichever way the file spells them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.tables import spelling

_LEADING_ZERO = r"^[-+]?0[0-9]+$"
_LONGEST_EXACT = 2.0**53


@dataclass(frozen=True)
class Numbers:
    """A column's readings with each decimal mark that fits all its cells."""

    by_decimal: dict[str, Any]
    marked: bool = False  # some cell has a comma or a thousands mark
    has_unit: bool = False
    witness: int | None = None  # the first row on which two readings differ

    @property
    def vote(self) -> str | None:
        """The decimal mark that this column proves, if any."""
        return next(iter(self.by_decimal)) if len(self.by_decimal) == 1 else None


def plain_numbers(text: Any) -> Numbers | None:
    """The quick case: every cell is a number as a program writes it, and no point could be a thousands mark."""
    try:
        pc.cast(text[:100], pa.float64())  # Fails early on text.
        numbers = pc.cast(text, pa.float64())
    except pa.ArrowInvalid:
        return None
    if pc.any(pc.is_nan(numbers)).as_py():
        numbers = pc.if_else(pc.is_nan(numbers), None, numbers)
    elif not pc.any(pc.not_equal(numbers, pc.floor(numbers))).as_py() and not _any_match(text, r"[.]"):
        whole = None if _any_match(text, _LEADING_ZERO) else _whole(text, numbers)
        return None if whole is None else Numbers({".": whole, ",": whole})
    # One cell that no thousands mark explains is proof. Without one, the careful reading decides.
    proof = _any_match(text[:1000], r"^[-+]?(?:0|[0-9]{4,}|)\.|\.(?:[0-9]{0,2}|[0-9]{4,})$")
    return Numbers({".": numbers}) if proof else None


def written_numbers(text: Any) -> Numbers | None:
    """Numbers with signs, marks, a currency or a unit, all the cells in one style."""
    if not pc.all(pc.match_substring_regex(text[:100], spelling.AMOUNT), min_count=0).as_py():
        return None
    parts = pc.extract_regex(text, spelling.AMOUNT)
    if parts.null_count > text.null_count:
        return None
    part = {field.name: pc.struct_field(parts, field.name) for field in parts.type}
    digits = part["digits"]
    units = {unit.strip() for name in ("prefix", "suffix") for unit in pc.unique(part[name]).drop_null().to_pylist()}
    unpaired = pc.not_equal(pc.binary_length(part["open"]), pc.binary_length(part["close"]))
    if len(units - {""}) > 1 or pc.any(unpaired).as_py():
        return None
    if _any_match(digits, _LEADING_ZERO) and not _any_match(digits, "[.,]"):
        return None
    signs = pc.binary_join_element_wise(*(part[name] for name in ("open", "before", "after", "behind")), _text(""))
    negative = pc.match_substring_regex(signs, "[(\u2212-]")
    readings = {}
    for decimal in ".,":
        if pc.all(pc.match_substring_regex(digits, spelling.digits_pattern(decimal))).as_py():
            bare = pc.replace_substring_regex(digits, f"[{'.,'.replace(decimal, '')}{spelling.GROUP_SPACES}]", "")
            if _any_match(bare, ",.*,"):
                continue
            bare = pc.binary_join_element_wise(pc.if_else(negative, _text("-"), _text("")), bare, _text(""))
            numbers = pc.cast(pc.replace_substring(bare, ",", "."), pa.float64())
            numbers = numbers if _any_match(bare, "[.,]") else _whole(bare, numbers)
            if numbers is not None:
                readings[decimal] = numbers
    if not readings:
        return None
    witness = None
    if len(readings) == 2:
        differing = pc.index(pc.not_equal(*(one.cast(pa.float64(), safe=False) for one in readings.values())), True)
        witness = differing.as_py() if differing.as_py() >= 0 else None
    marked = _any_match(digits, f"[,{spelling.GROUP_SPACES}]") or witness is not None or "." not in readings
    return Numbers(readings, marked, bool(units - {""}), witness)


def not_numbers(text: Any) -> Any:
    """The rows whose cells are no kind of number."""
    return np.asarray(pc.indices_nonzero(pc.invert(pc.match_substring_regex(text, spelling.AMOUNT))))


def _whole(text: Any, numbers: Any) -> Any:
    """As integers if possible. Digits that a float would lose make the column text: such numbers are names."""
    if (pc.max(pc.abs(numbers)).as_py() or 0) < _LONGEST_EXACT:
        return numbers.cast(pa.int64()) if not pc.any(pc.not_equal(numbers, pc.floor(numbers))).as_py() else numbers
    if _any_match(text, "[A-Za-z]"):
        return numbers
    try:
        return pc.cast(text, pa.int64())
    except pa.ArrowInvalid:
        return None


def _any_match(text: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _text(value: str) -> Any:
    return pa.scalar(value, pa.large_string())
