"""Decides each column's type from all of its cells."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.errors import counted, listing, shorten
from umbel.core.hints import Hint
from umbel.core.threads import map_in_threads, using_threads
from umbel.tables.arrow.conversions import standard_values
from umbel.tables.arrow.text import all_match, any_match, is_text, rows_where
from umbel.tables.inference import spelling
from umbel.tables.inference.dates import has_short_years, not_dates, read_dates
from umbel.tables.inference.durations import not_durations, read_durations
from umbel.tables.inference.numbers import Numbers, comma_numbers, not_numbers, plain_numbers, written_numbers
from umbel.tables.named_blanks import blanks_of
from umbel.tables.table import Cells, Column, Table, place_of

_ONE_LETTER_WORDS = frozenset({"y", "n", "no", "m", "f", "t"})
_MAX_LEVELS_TO_FOLD, _MAX_NAMES = 10_000, 60
_MOST_BYTES_IN_A_LETTER = 4
_NAMES_LIKE_BLANKS = ("Na", "Nan", "Nat", "Null")
_BLANKS_AMONG_VALUES = spelling.BLANKS | spelling.BLANK_SYMBOLS | spelling.BLANK_WORDS


@dataclass(frozen=True)
class ParseOptions:
    """What the user said about how values are written."""

    decimal: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()

    def of_column(self, name: str) -> "ParseOptions":
        return replace(self, missing=blanks_of(name, self.missing)) if self.missing else self


@dataclass(frozen=True)
class _TypeGuess:
    """A column's possible readings, before the other columns have had their say."""

    column: Column
    numbers: Numbers | None = None
    dates: dict[str, Any] | None = None
    is_duration: bool = False


def typed_columns(cells: Cells, options: ParseOptions) -> list[Column]:
    # Short columns spend their time in the interpreter, where threads only queue.
    with using_threads(1 if len(cells.arrays[0]) < 5000 else None):
        guesses = map_in_threads(lambda index: _guess(cells, index, options), range(len(cells.names)))
    proven = {guess.numbers.proven_mark for guess in guesses if guess.numbers and guess.numbers.proven_mark}
    marks = {options.decimal} if options.decimal else proven
    if marks == {","}:
        cells.reading.choices["decimal"] = ","
    orders = {order for guess in guesses for order in _proven_order(guess)}
    if len(orders) == 1:
        cells.reading.choices["dates"] = min(orders)
    columns = [
        _resolve_dates(guess, cells, orders) if guess.dates else _resolve_numbers(guess, cells, options, marks)
        for guess in guesses
    ]
    cells.reading.notes += [note for note in _notes(guesses, columns) if note not in cells.reading.notes]
    return columns


def _notes(guesses: list[_TypeGuess], columns: list[Column]) -> Iterator[str]:
    """What was assumed about a unit or a century."""
    if durations := [guess.column for guess in guesses if guess.is_duration]:
        examples = (
            f"{shorten(column.name, 30)} ({column.cells[row].as_py().strip()} is {column.values[row].as_py():,})"
            for column in durations
            for row in rows_where(column.values.is_valid())[:1].tolist()
        )
        yield f"Times and durations are read as seconds: {listing(examples, 8)}."
    spans = [
        f"{shorten(column.name, 30)} {' to '.join(str(end.year) for end in pc.min_max(column.values).as_py().values())}"
        for guess, column in zip(guesses, columns, strict=True)
        if guess.dates and column.is_date and has_short_years(guess.column.values)
    ]
    if spans:
        yield f"Two-digit years are read as: {listing(spans, 8)}."


def kept_as_text(table: Table, names: Collection[str]) -> Table:
    """For columns that are known to hold codes, though these cells all look like numbers or dates."""

    def as_text(column: Column) -> Column:
        if column.name not in names or not is_text(column.cells) or (is_text(column.values) and not column.doubt):
            return column
        text = pc.utf8_trim_whitespace(column.cells.cast(pa.large_string()))
        values = pc.if_else(column.values.is_null(), None, text)
        return Column(column.name, values, column.cells, declared=column.declared)

    return replace(table, columns=list(map(as_text, table.columns))) if names else table


def _guess(cells: Cells, index: int, options: ParseOptions) -> _TypeGuess:
    name, array = cells.names[index], cells.arrays[index]
    options = options.of_column(name)
    missing = {"", *(word.strip().lower() for word in options.missing)}
    if not is_text(array):
        values = standard_values(array)
        values = _blank_words(values, missing) if is_text(values) else _blank_numbers(values, options)
        return _TypeGuess(Column(name, values, array))
    text = array if array.type == pa.large_string() else array.cast(pa.large_string())
    column = Column(name, text, array)
    if not options.missing and (numbers := plain_numbers(text) or comma_numbers(text)):
        return _TypeGuess(column, numbers)
    text = pc.utf8_trim_whitespace(pc.ascii_rtrim(text, "\0"))
    values = _blank_words(text, _BLANKS_AMONG_VALUES | missing)
    if values.null_count < len(values):
        column = replace(column, values=values)
        if numbers := plain_numbers(values) or comma_numbers(values) or written_numbers(values):
            return _TypeGuess(column, numbers)
        if dates := read_dates(values, options.dates, name):
            return _TypeGuess(column, dates=dates)
        if (seconds := read_durations(values)) is not None:
            return _TypeGuess(replace(column, values=seconds), is_duration=True)
    remark = _why_text(values, cells, options)
    return _TypeGuess(replace(column, values=_clean_text(_blank_words(text, missing)), remark=remark))


def _resolve_dates(guess: _TypeGuess, cells: Cells, orders: set[str]) -> Column:
    readings = guess.dates or {}
    if len(readings) == 1 or len(orders) == 1:
        return replace(guess.column, values=readings[next(iter(readings if len(readings) == 1 else orders))])
    row = int(rows_where(pc.not_equal(*readings.values()))[0])
    return _mark_ambiguous(guess.column, row, cells, "day first or month first", Hint("{dates=dmy} or {dates=mdy}"))


def _resolve_numbers(guess: _TypeGuess, cells: Cells, options: ParseOptions, marks: set[str]) -> Column:
    column = guess.column
    if not (numbers := guess.numbers):
        return column
    mark = numbers.proven_mark or "."
    if (row := numbers.ambiguous_row) is not None:
        if not (likely := options.decimal or _likely_mark(column.values[row].as_py(), cells, marks)):
            choices = Hint("{decimal} . or {decimal} ,")
            return _mark_ambiguous(column, row, cells, "a decimal or a thousands mark", choices)
        mark = likely
    values = _blank_numbers(numbers.by_decimal[mark], options.of_column(column.name))
    return Column(column.name, values, column.cells, local_numbers=numbers.marked and not numbers.has_unit)


def _likely_mark(cell: str, cells: Cells, proven: set[str]) -> str | None:
    """The decimal mark for a cell like 1.234 or 1,234, from the other columns or else from the kind of file."""
    has_point = "." in cell
    if cells.separator is None and has_point and cell not in cells.typed_as_text:
        return "."  # A workbook's own numbers reach us with points, whatever its text cells have.
    if len(proven) == 1:
        return next(iter(proven))
    return "." if cells.separator == "," or (has_point and not proven and cells.separator != ";") else None


def _mark_ambiguous(column: Column, row: int, cells: Cells, readings: str, options: str) -> Column:
    cell = f"'{shorten(column.values[row].as_py())}' ({place_of(row, cells.line_numbers)})"
    doubt = f"In column '{shorten(column.name)}', {cell} could have {readings}. "
    return replace(column, doubt=doubt + Hint("Say which with {}.", options))


def _proven_order(guess: _TypeGuess) -> list[str]:
    """A day above 12 in one column settles the file's other dates."""
    if not guess.dates or len(guess.dates) > 1 or "ymd" in guess.dates:
        return []
    proven = any_match(guess.column.values, r"^(?:[0-9]{1,2}[-/])?(?:1[3-9]|[23][0-9])[-/][0-9]")
    return list(guess.dates) if proven else []


def _blank_numbers(values: pa.Array, options: ParseOptions) -> pa.Array:
    """Blank the numbers that the user named as missing, however the file spells them."""
    # 1,000 may be a thousand, and must not blank every 1.
    words = [word for word in options.missing if not re.search(r",\d{3}$", word)]
    named = [number for word in words if (number := spelling.rough_number(word)) is not None]
    if not named or not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return values
    return pc.if_else(pc.is_in(values.cast(pa.float64(), safe=False), pa.array(named)), None, values)


def _blank_words(text: pa.Array, words: Set[str], spared: Sequence[str] = ()) -> pa.Array:
    needs_unicode = any(word.upper() != word and not word.isascii() for word in words)
    longest = _MOST_BYTES_IN_A_LETTER * max(map(len, words))
    is_prose = text.nbytes > longest * len(text)  # Then most cells are too long to be worth a look.
    short = pc.if_else(pc.less_equal(pc.binary_length(text), longest), text, None) if is_prose else text
    lower = pc.utf8_lower(short) if needs_unicode else pc.ascii_lower(short)
    blank = pc.is_in(lower, pa.array(sorted(words), pa.large_string()))
    if spared and blank.true_count:
        blank = pc.and_not(blank, pc.is_in(text, pa.array(spared, pa.large_string())))
    return pc.if_else(blank, None, text) if blank.true_count else text


def _clean_text(text: pa.Array) -> pa.Array:
    """Text with its blanks as nulls, and one spelling for values that differ only in letter case."""
    others = _blank_words(text, spelling.BLANKS | spelling.BLANK_SYMBOLS)
    blanks = set(spelling.BLANKS)
    has_others = others.null_count < len(others)
    if not (has_others and all_match(others, r"^[^\pL\pN]{1,3}$")):
        blanks |= spelling.BLANK_SYMBOLS
    if has_others and all_match(others, "^[A-Z]{2}$"):
        blanks -= {"na"}  # Namibia, or North America.
    text = _blank_words(text, blanks, spared=_NAMES_LIKE_BLANKS)
    head = text[: 2 * _MAX_LEVELS_TO_FOLD]  # It often settles a long column.
    if len(head) < len(text) and pc.count_distinct(head).as_py() > _MAX_LEVELS_TO_FOLD:
        return text
    if len(counts := pc.value_counts(text.drop_null())) > _MAX_LEVELS_TO_FOLD:
        return text
    if not (usual := usual_spellings({entry["values"]: entry["counts"] for entry in counts.to_pylist()})):
        return text
    levels, spelled = (pa.array(part, pa.large_string()) for part in (usual, usual.values()))
    return spelled.take(pc.index_in(text, levels))


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """The commonest of each value's spellings; nothing if each has one."""
    spellings: dict[str, str] = {}
    levels = sorted(counts, key=lambda level: (-counts[level], level))
    usual = {level: spellings.setdefault(fold_case(level), level) for level in levels}
    return {} if len(spellings) == len(levels) or _are_keys(levels, sum(counts.values())) else usual


def _are_keys(levels: list[str], cells: int) -> bool:
    """Machines make keys such as aB3x, in which case counts. People write a word in capitals, or with one, or none."""
    words = (level for level in levels if " " not in level)
    mixed = sum(word not in (word.lower(), word.upper(), word.capitalize(), word.title()) for word in words)
    return 2 * mixed > len(levels) > min(_MAX_NAMES, cells / 2)


def fold_case(level: str) -> str:
    """What two spellings of a category share. Case tells short codes apart, as with the genotypes Aa and aa."""
    level = unicodedata.normalize("NFKC", level)
    return level.casefold() if len(level) > 2 or level.lower() in _ONE_LETTER_WORDS else level


def _why_text(values: pa.Array, cells: Cells, options: ParseOptions) -> str:
    filled = len(values) - values.null_count
    spread = values.drop_null().take(np.linspace(0, filled - 1, min(filled, 50), dtype=int)).to_pylist()
    if filled < 5 or sum(map(spelling.is_value, spread)) < len(spread) / 5:
        return ""
    max_strays = max(1, filled // 10)
    kind, strays = "numbers", not_numbers(values)
    if not 0 < len(strays) <= max_strays:
        kind, strays = "dates", not_dates(values, options.dates)
    if not 0 < len(strays) <= max_strays:
        kind, strays = "durations", not_durations(values)
    if not 0 < len(strays) <= max_strays:
        return ""
    if len(strays) > 3 and not any_match(values.take(strays), "[^0-9]"):  # Codes such as 02134, and no slip.
        return ""
    first = f"'{shorten(values[int(strays[0])].as_py(), 30)}' ({place_of(int(strays[0]), cells.line_numbers)})"
    others = f" and {counted(len(strays) - 1, 'other cell')}" if len(strays) > 1 else ""
    words = pc.unique(values.take(strays))
    may_be_blank = len(words) <= 3 and not any_match(words, "[1-8]")
    remedy = Hint(" If it means a blank, name it with {missing}.") if may_be_blank else ""
    return f"It holds {kind} but stays text because of {first}{others}." + remedy
