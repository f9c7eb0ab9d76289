"""Single values of a column: from a user's word, to and from numbers, and in SQL."""

import datetime
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from umbel.core.errors import UmbelError, shorten
from umbel.lazy import sql
from umbel.lazy.sql import FieldType
from umbel.methods.screening.magnitudes import LARGEST

Cell: TypeAlias = bool | int | float | str | None
Facts: TypeAlias = list[dict[str, Cell]]  # a small table, row by row

SECONDS_IN_A_DAY = 86_400
TYPE_WORDS: dict[FieldType, str] = {
    "integer": "numbers",
    "number": "numbers",
    "text": "text",
    "date": "dates",
    "boolean": "true and false",
}
_EPOCH = datetime.datetime(1970, 1, 1)
_LARGEST_EXACT = 2**53
_MOST_BRANCHES = 8


def has_amounts(kind: FieldType) -> bool:
    return kind in ("integer", "number", "date")


def parsed(word: str, kind: FieldType, name: str) -> Any:
    """A user's word as a value for the column."""
    try:
        if kind == "text":
            return word
        if kind == "boolean":
            return {"true": True, "false": False, "1": True, "0": False}[word.lower()]
        if kind == "date":
            return datetime.datetime.fromisoformat(word).replace(tzinfo=None)
        if kind == "integer" and word.lstrip("+-").isdigit() and abs(int(word)) < 2**63:
            return int(word)
        if math.isfinite(float(word)):
            return from_number(float(word), kind)
    except (KeyError, ValueError):
        pass
    example = " Write a date as 2024-12-31." if kind == "date" else ""
    raise ColumnTypeError(
        f"'{shorten(word)}' is no value for '{shorten(name)}', which holds {TYPE_WORDS[kind]}.{example}"
    )


def finite(expression: str, kind: FieldType) -> str:
    """Blank in place of a value that no figure could be learned from."""
    if kind != "number":
        return expression
    return sql.cases([(f"ABS({expression}) < {sql.value(LARGEST)}", expression)])


def as_number(expression: str, kind: FieldType) -> str:
    """A date is in seconds."""
    return f"EPOCH({expression})" if kind == "date" else f"CAST({expression} AS DOUBLE)"


def finite_number(expression: str, kind: FieldType) -> str:
    return as_number(finite(expression, kind), kind)


def from_number(number: float, kind: FieldType, whole_days: bool = False) -> Any:
    """A fraction stays one, even for a column of integers."""
    if kind == "date" and whole_days:
        return _EPOCH + datetime.timedelta(days=math.ceil(number / SECONDS_IN_A_DAY - 0.5))
    if kind == "date":
        return _EPOCH + datetime.timedelta(seconds=number)
    return int(number) if kind == "integer" and number.is_integer() and abs(number) < _LARGEST_EXACT else number


def date_from(seconds: str, whole_days: bool) -> str:
    unit, length = ("DAY", SECONDS_IN_A_DAY) if whole_days else ("SECOND", 1)
    return f"({sql.value(_EPOCH)} + CAST(ROUND({seconds} / {length}) AS BIGINT) * INTERVAL '1' {unit})"


def stored(value: Any) -> Cell:
    """For a lookup or a table of facts, which hold no dates."""
    cell: Cell = str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.date) else value
    return cell


def restored(expression: str, kind: FieldType) -> str:
    return f"CAST({expression} AS TIMESTAMP)" if kind == "date" else expression


def by_interval(expression: str, tops: Sequence[float], results: Sequence[str]) -> str:
    """The result for the first top that the value does not exceed, or else the last. It is a binary search."""
    if len(results) <= _MOST_BRANCHES:
        conditions = [f"{expression} <= {sql.value(top)}" for top in tops]
        return sql.cases(zip(conditions, results[:-1], strict=True), results[-1])
    middle = len(tops) // 2
    lower = by_interval(expression, tops[:middle], results[: middle + 1])
    upper = by_interval(expression, tops[middle + 1 :], results[middle + 1 :])
    return sql.cases([(f"{expression} <= {sql.value(tops[middle])}", lower)], upper)


def name_of(level: object) -> str:
    """A value as part of a column's name."""
    if isinstance(level, bool):
        return str(level).lower()
    if level is None:
        return "blank"
    text = level if isinstance(level, str) else str(level).removesuffix(" 00:00:00").removesuffix(".0")
    return " ".join(text.split()) or "blank"


class ColumnTypeError(UmbelError):
    """A choice makes no sense for a column's type. That is an error only where the user meant that very column."""
