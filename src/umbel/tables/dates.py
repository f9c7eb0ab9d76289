"""Reads a column of text as dates."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from umbel.tables import engine, spelling

_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S.%f", " %H:%M:%S %z", " %H:%M:%S %Z")
# Two-digit years come first, because %Y would read 24 as the year 24.
_NAMED = [
    weekday + form.replace("%b", month)
    for form in ("%d-%b-%y", "%d-%b-%Y", "%d%b%Y", "%b-%d-%Y", "%b-%Y")
    for month in ("%b", "%B")
    for weekday in ("", "%a-", "%A-")
]
_ORDERS = {"dmy": ["%d-%m-%y", "%d-%m-%Y"], "mdy": ["%m-%d-%y", "%m-%d-%Y"], "ymd": ["%y-%m-%d"]}
_YEAR_FIRST = r"^[0-9]{4}"


def read_dates(text: Any, order: str | None) -> dict[str, Any]:
    """The column's distinct readings, by the order of day, month and year. None fits if it holds no dates."""
    if not all(
        pc.all(pc.match_substring_regex(part, spelling.DATE), min_count=0).as_py() for part in (text[:100], text)
    ):
        return {}
    encoded = text.dictionary_encode()
    orders = [order] if order else ["dmy", "mdy"]
    # Nobody writes the month first with points.
    if not order and pc.all(pc.match_substring_regex(encoded.dictionary, rf"{_YEAR_FIRST}|^[0-9]+\.")).as_py():
        orders = ["dmy"]
    readings: dict[str, Any] = {}
    with engine.connect() as connection:
        connection.register("cells", pa.table({"cell": encoded.dictionary}))
        for name in orders:
            dates = connection.sql(_query(_ORDERS[name])).to_arrow_table()[0].combine_chunks()
            if not dates.null_count and not any(dates.equals(other) for other in readings.values()):
                readings[name] = dates
    return {name: dates.take(encoded.indices) for name, dates in readings.items()}


def _query(numeric_forms: list[str]) -> str:
    def parsed(forms: list[str]) -> str:
        formats = ", ".join(engine.literal(form + time) for form in forms for time in _TIMES)
        return f"try_strptime(tidy, [{formats}])::TIMESTAMP"

    return rf"""
        SELECT CASE
            WHEN regexp_matches(cell, '{_YEAR_FIRST}')
                THEN coalesce(try_cast(cell AS TIMESTAMPTZ)::TIMESTAMP, {parsed(["%Y-%m-%d", "%Y-%m"])})
            WHEN regexp_matches(day, '[A-Za-z]') THEN {parsed(_NAMED)}
            ELSE {parsed(numeric_forms)} END
        FROM (
            SELECT cell, day, trim(regexp_replace(day, '[-/., ]+', '-', 'g') || ' ' || clock) AS tidy
            FROM (
                SELECT cell, regexp_replace(cell, '[T, ]+[0-9]{{1,2}}:.*', '') AS day,
                       regexp_extract(cell, '[0-9]{{1,2}}:.*') AS clock
                FROM cells))
    """
