"""Reads a column of text as dates."""

import re
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Ints
from umbel.tables import engine
from umbel.tables.arrow.text import all_match, rows_unlike, rows_where
from umbel.tables.inference import spelling

_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S.%f")
_ZONED_TIMES = (" %H:%M:%S %z", " %H:%M:%S %Z")
# Two-digit years come first, because %Y would read 24 as the year 24.
_NAMED = [
    weekday + form.replace("%b", month)
    for form in ("%d-%b-%y", "%d-%b-%Y", "%d%b%Y", "%b-%d-%Y", "%b-%Y")
    for month in ("%b", "%B")
    for weekday in ("", "%a-", "%A-")
]
_ORDERS = {"dmy": ["%d-%m-%y", "%d-%m-%Y"], "mdy": ["%m-%d-%y", "%m-%d-%Y"], "ymd": ["%y-%m-%d"]}
_YEAR_FIRST = r"^[0-9]{4}"
_FULL_YEAR = "^[^:]*[0-9]{4}"


_LOOKS_BACK = re.compile(r"(?i)birth|born|(?<![a-z])dob(?![a-z])|geb(?:urt|oren)|naissance|nacimiento|death|died")
_LOOKS_AHEAD = re.compile(r"(?i)expir|matur|deadline|renew|forecast|(?<![a-z])(?:due|until|valid|ends?)(?![a-z])")
# A run of years that has begun may go on for so long without its name saying that it looks ahead.
_YEARS_AHEAD, _YEARS_AHEAD_IF_NAMED = 10, 60


def read_dates(text: pa.Array, order: str | None, name: str = "") -> dict[str, Any]:
    """The column's distinct readings, by the order of day, month and year. None fits if it holds no dates."""
    if not all_match(text, spelling.DATE):
        return {}
    with suppress(pa.ArrowInvalid):  # The quick case: ISO 8601 with no time zone.
        if not pc.any(pc.starts_with(text, "0000")).as_py():
            return {"ymd": text.cast(pa.timestamp("us"))}
    readings: dict[str, Any] = {}
    for tried, dates in _attempts(text, order, name).items():
        if dates.null_count == text.null_count and not any(dates.equals(other) for other in readings.values()):
            readings[tried] = dates
    return readings


def not_dates(text: pa.Array, order: str | None) -> Ints:
    """The rows that keep a column from being dates."""
    if len(words := rows_unlike(text, spelling.DATE)):
        return words
    unread = (pc.and_(dates.is_null(), text.is_valid()) for dates in _attempts(text, order).values())
    return min(map(rows_where, unread), key=len)


def _attempts(text: pa.Array, order: str | None, name: str = "") -> dict[str, Any]:
    """The dates in each possible order, with null for a cell that does not fit."""
    encoded = text.dictionary_encode()
    orders = [order] if order else ["dmy", "mdy"]
    # Nobody writes the month first with points.
    if not order and all_match(encoded.dictionary, rf"{_YEAR_FIRST}|^[0-9]+\."):
        orders = ["dmy"]
    with engine.connect() as connection:
        connection.register("cells", pa.table({"cell": encoded.dictionary}))
        found = {tried: connection.sql(_query(_ORDERS[tried])).to_arrow_table()[0] for tried in orders}
    return {tried: _with_centuries(dates.combine_chunks(), encoded, name) for tried, dates in found.items()}


def has_short_years(text: pa.Array) -> bool:
    return not all_match(text, _FULL_YEAR)


def _with_centuries(dates: Any, encoded: Any, name: str) -> Any:
    """The date of each row, from those of the distinct cells. DuckDB puts every two-digit year in 1969 to 2068."""
    known = np.asarray(dates.is_valid())
    short = known & ~np.asarray(pc.match_substring_regex(encoded.dictionary, _FULL_YEAR))
    if short.any():
        times = dates.to_numpy(zero_copy_only=False).copy()
        months = times.astype("datetime64[M]")
        years = months.astype(np.int64) // 12 + 1970
        moved = full_years(years[short] % 100, years[known & ~short], name) - years[short]
        times[short] = months[short] + 12 * moved + (times - months)[short]
        dates = pa.array(times, mask=~known)
    return dates.take(encoded.indices)


def _query(numeric_forms: list[str]) -> str:
    def tried(forms: list[str], times: tuple[str, ...]) -> str:
        formats = ", ".join(engine.literal(form + time) for form in forms for time in times)
        return f"try_strptime(tidy, [{formats}])::TIMESTAMP"

    def parsed(forms: list[str]) -> str:
        # With a time zone anywhere in its list, DuckDB would read 30 February as 1 March.
        return f"coalesce({tried(forms, _TIMES)}, {tried(forms, _ZONED_TIMES)})"

    return rf"""
        SELECT CASE
            WHEN regexp_matches(day, '0000') THEN NULL
            WHEN regexp_matches(cell, '{_YEAR_FIRST}')
                THEN coalesce(try_cast(cell AS TIMESTAMPTZ)::TIMESTAMP, {parsed(["%Y-%m-%d", "%Y-%m"])})
            WHEN regexp_matches(day, '[A-Za-z]') THEN {parsed(_NAMED)}
            ELSE {parsed(numeric_forms)} END
        FROM (
            SELECT cell, day, trim(regexp_replace(replace(day, 'Sept ', 'Sep '), '[-/., ]+', '-', 'g') || ' ' || clock)
                AS tidy
            FROM (
                SELECT cell, regexp_replace(cell, '[T, ]+[0-9]{{1,2}}:.*', '') AS day,
                       regexp_extract(cell, '[0-9]{{1,2}}:.*') AS clock
                FROM cells))
    """


def full_years(short: Ints, written_in_full: Ints, name: str, this_year: int | None = None) -> Ints:
    """The years are kept together, as one run of at most 100, which lies in the past unless the column says otherwise.

    It can say so by its four-digit years, by its name, or by running on through the present.
    """
    this_year = this_year or date.today().year
    ages = np.unique((this_year - short) % 100)
    # The run ends before the widest gap. Of equal gaps, the first is the one that holds the present.
    last = this_year - int(ages[np.argmax(np.diff(ages, prepend=ages[-1] - 100))])
    years: Ints = last - (last - short) % 100
    if len(written_in_full):
        return years + 100 * round((np.median(written_in_full) - np.median(years)) / 100)
    if _LOOKS_BACK.search(name):
        return years
    if _LOOKS_AHEAD.search(name):
        runs_on = last + 100 <= this_year + _YEARS_AHEAD_IF_NAMED
    else:
        has_begun = int(years.min()) + 100 <= this_year + 1
        is_mostly_past = float(np.median(years)) + 100 <= this_year
        runs_on = has_begun and (last + 100 <= this_year + _YEARS_AHEAD or is_mostly_past)
    return years + 100 if runs_on else years
