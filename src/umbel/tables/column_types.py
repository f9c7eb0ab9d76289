"""Decides each column's type from all of its cells."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.errors import counted, shorten
from umbel.core.threads import map_in_threads
from umbel.tables import spelling
from umbel.tables.dates import read_dates
from umbel.tables.numbers import Numbers, not_numbers, plain_numbers, written_numbers
from umbel.tables.table import Cells, Column, place_of

_ONE_LETTER_WORDS = frozenset({"y", "n", "no", "m", "f", "t"})
_MOST_LEVELS_TO_FOLD = 10_000


@dataclass(frozen=True)
class Spelling:
    """What the user said about how values are written."""

    decimal: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()


@dataclass(frozen=True)
class _Guess:
    """A column's possible readings, before the other columns have had their say."""

    column: Column
    numbers: Numbers | None = None
    dates: dict[str, Any] | None = None


def typed_columns(cells: Cells, told: Spelling) -> list[Column]:
    guesses = map_in_threads(lambda place: _guess(cells, place, told), range(len(cells.names)))
    marks = {guess.numbers.vote for guess in guesses if guess.numbers} - {None}
    orders = {order for guess in guesses if guess.dates and len(guess.dates) == 1 for order in _proven_order(guess)}
    decimal = told.decimal or (marks.pop() if len(marks) == 1 else None)
    if decimal == ",":
        cells.reading.choices["decimal"] = ","
    order = orders.pop() if len(orders) == 1 else None
    return [_settled(guess, cells, told, decimal, order) for guess in guesses]


def _guess(cells: Cells, place: int, told: Spelling) -> _Guess:
    name, given = cells.names[place], cells.arrays[place]
    given = given.combine_chunks() if isinstance(given, pa.ChunkedArray) else given
    if not _is_text(given.type):
        return _Guess(Column(name, _without(_standard(given), told.missing), given))
    text = given.cast(pa.large_string())
    column = Column(name, text, given)
    if not told.missing and text.null_count < len(text) and (numbers := plain_numbers(text)):
        return _Guess(column, numbers)
    text = _blanked(pc.utf8_trim_whitespace(text), {"", *(word.strip().lower() for word in told.missing)})
    values = _blanked(text, spelling.BLANKS | spelling.BLANK_SYMBOLS | spelling.BLANK_WORDS)
    column = replace(column, values=text)
    if values.null_count < len(values):
        if numbers := plain_numbers(values) or written_numbers(values):
            return _Guess(column, numbers)
        if dates := read_dates(values, told.dates):
            return _Guess(replace(column, values=values), dates=dates)
    return _Guess(replace(column, values=_words(text), remark=_why_text(values, cells)))


def _settled(guess: _Guess, cells: Cells, told: Spelling, decimal: str | None, order: str | None) -> Column:
    column = guess.column
    if guess.dates:
        if len(guess.dates) == 1 or order:
            return replace(column, values=guess.dates.get(order or "", next(iter(guess.dates.values()))))
        row = pc.index(pc.not_equal(*guess.dates.values()), True).as_py()
        return _doubted(column, row, cells, "day first or month first", "--dates dmy or --dates mdy")
    if not (numbers := guess.numbers):
        return column
    mark = numbers.vote or "."
    if numbers.witness is not None:
        has_point = "." in column.values[numbers.witness].as_py()
        if cells.separator is None and has_point and not told.decimal:
            decimal = "."  # A workbook's own numbers reach us with points, whatever its text cells have.
        if not decimal and (cells.separator == ";" or (cells.separator != "," and not has_point)):
            return _doubted(
                column, numbers.witness, cells, "a decimal or a thousands mark", "--decimal . or --decimal ,"
            )
        mark = decimal or "."
    values = _without(numbers.by_decimal[mark], told.missing)
    return replace(column, values=values, local_numbers=numbers.marked and not numbers.has_unit)


def _doubted(column: Column, row: int, cells: Cells, readings: str, options: str) -> Column:
    cell = f"'{shorten(column.values[row].as_py())}' ({place_of(row, cells.line_numbers)})"
    return replace(
        column, doubt=f"In column '{shorten(column.name)}', {cell} could have {readings}. Say which with {options}."
    )


def _proven_order(guess: _Guess) -> list[str]:
    """A day above 12 in one column settles the file's other dates."""
    proof = pc.match_substring_regex(guess.column.values, r"^(?:[0-9]{1,2}[-/])?(?:1[3-9]|[23][0-9])[-/][0-9]")
    return list(guess.dates or ()) if pc.any(proof).as_py() else []


def _is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def _standard(array: Any) -> Any:
    """A typed source's column as one of the four types that the rest of Umbel knows."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _as_text(array.dictionary).take(array.indices.cast(pa.int64()))
    if pa.types.is_integer(kind):
        too_long = kind == pa.uint64() and (pc.max(array).as_py() or 0) >= 2**63
        return array.cast(pa.large_string() if too_long else pa.int64())
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        # Through text, so that a float32 39.1 does not become 39.099998.
        numbers = (array if kind == pa.float64() else array.cast(pa.large_string())).cast(pa.float64())
        return pc.if_else(pc.is_nan(numbers), None, numbers) if pc.any(pc.is_nan(numbers)).as_py() else numbers
    if pa.types.is_duration(kind):
        return pc.divide(array.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return array.cast(pa.timestamp("us"), safe=False)
    return _as_text(array)


def _as_text(array: Any) -> Any:
    try:
        return array.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        texts = [
            None if cell is None else json.dumps(cell, default=str, ensure_ascii=False) for cell in array.to_pylist()
        ]
        return pa.array(texts, pa.large_string())


def _without(values: Any, missing: Sequence[str]) -> Any:
    """Blank the numbers that the user named as missing, however the file spells them."""
    named = [number for word in missing if (number := spelling.rough_number(word)) is not None]
    if not named or not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return values
    return pc.if_else(pc.is_in(values.cast(pa.float64(), safe=False), pa.array(named)), None, values)


def _blanked(text: Any, words: frozenset[str] | set[str]) -> Any:
    blank = pc.is_in(pc.utf8_lower(text), pa.array(sorted(words), pa.large_string()))
    return pc.if_else(blank, None, text) if pc.any(blank).as_py() else text


def _words(text: Any) -> Any:
    """Text with its blanks as nulls, and one spelling for values that differ only in letter case."""
    others = _blanked(text, spelling.BLANKS | spelling.BLANK_SYMBOLS)
    blanks = set(spelling.BLANKS)
    if not pc.all(pc.match_substring_regex(others, "^[^0-9A-Za-z]{1,3}$")).as_py():
        blanks |= spelling.BLANK_SYMBOLS
    if pc.all(pc.match_substring_regex(others, "^[A-Z]{2}$")).as_py():
        blanks -= {"na"}  # Namibia, or North America.
    text = _blanked(text, blanks)
    counts = pc.value_counts(text.drop_null())
    if len(counts) > _MOST_LEVELS_TO_FOLD:
        return text
    spellings: dict[str, str] = {}
    ranked = sorted(counts.to_pylist(), key=lambda entry: (-entry["counts"], entry["values"]))
    levels = [entry["values"] for entry in ranked]
    usual = [spellings.setdefault(folded(level), level) for level in levels]
    if usual == levels:
        return text
    return pa.array(usual, pa.large_string()).take(pc.index_in(text, pa.array(levels, pa.large_string())))


def folded(level: str) -> str:
    """What two spellings of a category share. Case tells short codes apart, as with the genotypes Aa and aa."""
    return level.casefold() if len(level) > 2 or level.lower() in _ONE_LETTER_WORDS else level


def _why_text(values: Any, cells: Cells) -> str:
    known = len(values) - values.null_count
    strays = not_numbers(values)
    if not len(strays) or len(strays) > max(1, known // 10) or known < 5:
        return ""
    first = f"'{shorten(values[int(strays[0])].as_py(), 30)}' ({place_of(int(strays[0]), cells.line_numbers)})"
    others = f" and {counted(len(strays) - 1, 'other cell')}" if len(strays) > 1 else ""
    words = np.unique(values.take(strays).to_pylist())
    remedy = " If it means a blank, name it with --missing." if len(words) <= 3 else ""
    return f"It holds numbers but stays text because of {first}{others}.{remedy}"
