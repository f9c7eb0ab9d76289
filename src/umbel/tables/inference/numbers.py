"""Reads a column of text as numbers, in whichever way the file spells them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Floats, Ints
from umbel.tables.arrow.text import all_match, any_match, bytes_and_offsets, rows_unlike, rows_where, text_scalar
from umbel.tables.inference import spelling

_LEADING_ZERO = r"^[-+]?0[0-9]+$"
# A point that no grouping by thousands explains.
_DECIMAL_POINT = r"^[-+]?(?:0|[0-9]{4,}|)\.|\.(?:[0-9]{0,2}|[0-9]{4,})$"
_IP_ADDRESS = r"^{0}\.{0}\.{0}\.{0}$".format(r"(?:[01]?\d\d?|2[0-4]\d|25[0-5])")
_LONGEST_EXACT = 2.0**53
_FULL_WIDTH = {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789+-.,%"}


@dataclass(frozen=True)
class Numbers:
    """A column's readings with each decimal mark that fits all its cells."""

    by_decimal: dict[str, Any]
    marked: bool = False  # some cell has a comma or a thousands mark
    has_unit: bool = False
    ambiguous_row: int | None = None  # the first row on which two readings differ

    @property
    def proven_mark(self) -> str | None:
        """The decimal mark that this column proves, if any."""
        return next(iter(self.by_decimal)) if len(self.by_decimal) == 1 else None


def plain_numbers(text: pa.Array) -> Numbers | None:
    """The quick case: every cell is a number as a program writes it, and no point could be a thousands mark."""
    try:
        if len(text) > 1000:
            text[:100].cast(pa.float64())  # Fails early on text.
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    floats = numbers.to_numpy(zero_copy_only=False)
    if (blanks := np.count_nonzero(np.isnan(floats))) == len(text):
        return None
    if blanks > numbers.null_count:
        numbers = pa.array(floats, from_pandas=True)
    if any(re.search(_DECIMAL_POINT, cell or "") for cell in text[:10].to_pylist()):
        return Numbers({".": _exact(text, numbers)})
    data, offsets = bytes_and_offsets(text)
    if b"." in data and any_match(text, "[.]"):
        # One cell is proof. Without one, the careful reading decides.
        proven = any_match(text[:10_000], _DECIMAL_POINT) or any_match(text, _DECIMAL_POINT)
        return Numbers({".": _exact(text, numbers)}) if proven else None
    first_bytes = np.frombuffer(data, np.uint8)[offsets[:-1][np.diff(offsets) > 1]]
    if (first_bytes <= ord("0")).any() and _are_codes(text):  # Signs sort before the digits.
        return None
    whole = _whole(text, numbers)
    return None if whole is None else Numbers({".": whole, ",": whole})


def comma_numbers(text: pa.Array) -> Numbers | None:
    """The quick case again, with decimal commas."""
    if not any(_is_comma_number(cell or "") for cell in text[:100].to_pylist()) or b"." in bytes_and_offsets(text)[0]:
        return None
    numbers = plain_numbers(pc.replace_substring(text, ",", "."))
    return Numbers({",": numbers.by_decimal["."]}, marked=True) if numbers else None


def written_numbers(text: pa.Array) -> Numbers | None:
    """Numbers with signs, marks, a currency or a unit, all the cells in one style."""
    text = _ascii_digits(text)
    if not all_match(text, spelling.AMOUNT) or all_match(text, _IP_ADDRESS):
        return None
    part = _parts(text)
    digits, units = part["digits"], _units(part)
    if len(_other_units(units, digits)) or len(_unpaired(part)):
        return None
    if _are_codes(digits) and not any_match(digits, "[.,]"):
        return None
    signs = _joined(*(part[name] for name in ("open", "before", "after", "behind")))
    minus = pc.if_else(pc.match_substring_regex(signs, "[(\u2212-]"), text_scalar("-"), text_scalar(""))
    readings = {mark: numbers for mark in ".," if (numbers := _parse_digits(minus, digits, mark)) is not None}
    if not readings:
        return None
    ambiguous_row = None
    if len(readings) == 2:
        differing = rows_where(pc.not_equal(*(reading.cast(pa.float64(), safe=False) for reading in readings.values())))
        ambiguous_row = int(differing[0]) if len(differing) else None
    marked = any_match(digits, f"[,{spelling.GROUP_SPACES}]") or ambiguous_row is not None or "." not in readings
    return Numbers(readings, marked, bool(pc.max(pc.binary_length(units)).as_py()), ambiguous_row)


def not_numbers(text: pa.Array) -> Ints:
    """The rows that keep a column from being numbers: words if there are any, or else numbers in another style."""
    text = _ascii_digits(text)
    if len(words := rows_unlike(text, spelling.AMOUNT)):
        return words
    part = _parts(text)
    digits = part["digits"]
    faults = (
        _other_units(_units(part), digits),
        _unpaired(part),
        min((rows_unlike(digits, spelling.digits_pattern(mark)) for mark in ".,"), key=len),
        rows_where(pc.match_substring_regex(digits, f"{_LEADING_ZERO}|^[0-9]{{19,}}$")),
    )
    return next((rows for rows in faults if len(rows)), words)


def _are_codes(text: pa.Array) -> bool:
    """Leading zeros belong to codes. But with 01 beside a bare 0, they only pad small counts."""
    return any_match(text, _LEADING_ZERO) and not (any_match(text, "^0$") and all_match(text, "^[0-9]{1,2}$"))


def _is_comma_number(cell: str) -> bool:
    return "," in cell and spelling.rough_number(cell) is not None


def _ascii_digits(text: pa.Array) -> Any:
    """East Asian keyboards type full-width digits."""
    if pc.all(pc.string_is_ascii(text)).as_py() or not any_match(text, "^[\uff0b-\uff19]+$"):
        return text
    for wide, plain in _FULL_WIDTH.items():
        text = pc.replace_substring(text, wide, plain)
    return text


def _parts(text: pa.Array) -> dict[str, Any]:
    parts = pc.extract_regex(text, spelling.AMOUNT)
    return {field.name: pc.struct_field(parts, field.name) for field in parts.type}


def _units(part: dict[str, Any]) -> Any:
    return _joined(part["prefix"], pc.utf8_trim_whitespace(part["suffix"]))


def _other_units(units: Any, digits: pa.Array) -> Ints:
    """The rows without the usual unit. A currency may go unsaid, but 2 M among bare numbers is not 2."""
    named = [unit for unit in pc.unique(units).to_pylist() if unit]
    if all(re.fullmatch(spelling.CURRENCY, unit) for unit in named):
        compared = pc.not_equal(units, "")
    else:
        compared = pc.or_(pc.not_equal(units, ""), pc.not_equal(digits, "0"))
    counts = pc.value_counts(units.filter(compared)).to_pylist()
    usual = max(counts, key=lambda entry: entry["counts"])["values"] if counts else ""
    return rows_where(pc.and_(compared, pc.not_equal(units, usual)))


def _unpaired(part: dict[str, Any]) -> Ints:
    return rows_where(pc.not_equal(pc.binary_length(part["open"]), pc.binary_length(part["close"])))


def _parse_digits(minus: Any, digits: pa.Array, decimal: str) -> Any:
    """The numbers if `decimal` is the decimal mark, or None if some cell forbids it."""
    if not all_match(digits, spelling.digits_pattern(decimal)):
        return None
    bare = pc.replace_substring_regex(digits, f"[{'.,'.replace(decimal, '')}{spelling.GROUP_SPACES}]", "")
    if any_match(bare, ",.*,"):
        return None
    bare = _joined(minus, bare)
    numbers = (pointed := pc.replace_substring(bare, ",", ".")).cast(pa.float64())
    return _exact(pointed, numbers) if any_match(bare, "[.,]") else _whole(bare, numbers)


def _exact(text: pa.Array, numbers: Any) -> Any:
    """Integers, if every fraction is zero and a float would round some of them."""
    low, high = pc.min_max(numbers).as_py().values()
    if _LONGEST_EXACT <= max(-low, high) <= 2.0**63:
        with suppress(pa.ArrowInvalid):
            known = pc.if_else(numbers.is_null(), None, text)
            return pc.replace_substring_regex(known, r"^\+|\.0*$", "").cast(pa.int64())
    return numbers


def _whole(text: pa.Array, numbers: Any) -> Any:
    """As integers if possible. Digits that a float would lose make the column text: such numbers are names."""
    floats: Floats = numbers.to_numpy(zero_copy_only=False)
    known = floats[~np.isnan(floats)]
    if np.abs(known).max(initial=0) < _LONGEST_EXACT:
        return numbers.cast(pa.int64()) if (known == np.floor(known)).all() else numbers
    text = pc.if_else(numbers.is_null(), None, text)
    if any_match(text, "[A-Za-z]"):
        return numbers
    try:
        return pc.utf8_ltrim(text, "+").cast(pa.int64())
    except pa.ArrowInvalid:
        return None


def _joined(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*parts, text_scalar(""))
