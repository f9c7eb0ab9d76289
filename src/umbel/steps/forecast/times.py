"""Reads a column as the times of a series, in the series' own zone."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.errors import UmbelError, shorten
from umbel.steps.forecast.calendars import Times, on_local_clock, time_texts, timeline_of
from umbel.tables.arrow.text import any_match, is_text
from umbel.tables.inference.dates import full_years, read_dates
from umbel.tables.table import Column

_MOST_YEARS, _DAY = 20_000, 86_400
_ZONE_AT_END = r"(:\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])?) ?(?:[-+]\d[\d:]*|Z|[A-Za-z][\w/+:-]{2,})$"
_MAY_BE_A_TIME = re.compile(r"(?=.*\d\d).{3,16}")
# Spellings that are no dates in a table at large, each with what completes it.
_MONTHS = ("%m/%Y", "%Y/%m", "%m.%Y", "%b-%y", "%b %y", "%YM%m", "%Y %b", "%Y %B", "%Y %m")
_SPELLINGS = [*((form, "", 0) for form in ("quarter", *_MONTHS, "%Y %m %d")), ("%G-W%V%u", "1", 0)]
# Dates in digits alone: their length, and the --dates that chooses them. Of two that fit as well, the first is taken.
_DIGITS = [
    ("%Y%m%d", "", 8, "ymd"),
    ("%Y%m%d", "01", 6, None),
    ("%y%m%d", "", 6, "ymd"),
    ("%G%V%u", "1", 6, None),
    ("%d%m%Y", "", 8, "dmy"),
    ("%m%d%Y", "", 8, "mdy"),
    ("%d%m%y", "", 6, "dmy"),
    ("%m%d%y", "", 6, "mdy"),
]
# The start, the seconds in a unit, the likely range, and the seconds to round to. Excel's fractions are inexact.
_COUNTS = [("1899-12-30", _DAY, 1e4, 6e4, 60), ("1970-01-01", 1, 3e8, 4e9, 1), ("1970-01-01", 1e-3, 3e11, 4e12, 1)]
_CALENDAR_UNITS = ("hour", "day", "working day", "week", "14-day step", "half-month", "month", "quarter", "year")
_DATE_NAME = re.compile(r"(?i)(?<![a-z])(dates?|datum|fecha|datetime|timestamp)(?![a-z])|(?-i:[a-z]Date)")
_TIME_NAME = re.compile(r"(?i)(?<![a-z])(time|day|week|month|quarter|year|period|when|dt|ds)(?![a-z])")


def is_named_as_time(name: str) -> bool:
    return bool(_DATE_NAME.search(name) or _TIME_NAME.search(name))


def times_in(column: Column, order: str | None = None) -> Times | None:
    """Dates, or else numbers as they are, or else None. `order` is that of --dates."""
    if is_text(column.cells) and (years := _fiscal_years(column)) is not None:
        return Times(years)
    if column.doubt:
        raise UmbelError(column.doubt, "dates")
    if column.is_date:
        return _in_own_zone(column)
    if not column.is_number and (local := next(_local_readings(column, [order]), None)) is not None:
        return Times(local)  # They end in a name such as CEST, which kept them from being dates.
    readings = [*_spelled_dates(column, order), *_counted_dates(column)]
    if not readings:
        return Times(column.numbers) if column.is_number else None
    best = max(readings, key=_plausibility) if len(readings) > 1 else readings[0]
    return best if len(readings) == 1 and not column.is_number else replace(best, note=_example(column, best))


def _plausibility(times: Times) -> tuple[float, bool, bool]:
    """200101 to 201201 are likelier the months of 2020 than twelve Januaries, and 191001 is likelier of 2019."""
    dates = times.local[~np.isnat(times.local)]
    is_yearly = len(np.unique(dates.astype("M8[Y]"))) == len(np.unique(dates))
    return _calendar_fit(times)[0], not is_yearly, bool(dates.max() > np.datetime64("1950"))


def _calendar_fit(times: Times) -> tuple[float, str]:
    """How well the times fill the steps of their calendar, from 0 to 1; and its unit."""
    distinct = np.unique(times.local[~np.isnat(times.local)])
    if len(distinct) < 3:
        return 0.0, ""
    timeline = timeline_of(Times(distinct))
    on_step = int((timeline.times(timeline.positions) == distinct).sum())
    return on_step / max(len(distinct), int(timeline.positions[-1]) + 1), timeline.unit


def _in_own_zone(column: Column) -> Times:
    utc = np.asarray(column.values.to_pandas(), "M8[s]")
    if zone := getattr(column.cells.type, "tz", None):
        zoned = pd.DatetimeIndex(utc, tz="UTC").tz_convert(zone)
        times = Times(on_local_clock(zoned), utc, zoned.tz)
    else:
        readings = _local_readings(column, [None, "ymd"])
        local = next((local for local in readings if not (np.abs(local - utc) > np.timedelta64(15, "h")).any()), None)
        times = Times(utc) if local is None else Times(local, utc)
    return _as_local_midnights(times, column.name) or times


def _local_readings(column: Column, orders: list[str | None]) -> Iterator[np.ndarray]:
    """The local times of texts that end in an offset or a zone, in each order of day and month that fits."""
    if not is_text(column.cells):
        return
    text = pc.utf8_trim_whitespace(pc.if_else(column.values.is_null(), None, column.cells.cast(pa.large_string())))
    if any_match(text, _ZONE_AT_END):
        text = pc.replace_substring_regex(text, _ZONE_AT_END, r"\1")
        parsed = (dates for order in orders for dates in read_dates(text, order).values())
        readings = [np.asarray(dates.to_pandas(), "M8[s]") for dates in parsed]
        yield from sorted(readings, key=lambda local: -_calendar_fit(Times(local))[0])


def _as_local_midnights(times: Times, name: str) -> Times | None:
    """A database gives local midnights in UTC, where daylight saving moves them by an hour and across dates."""
    is_dated = ~np.isnat(times.local)
    instants = np.unique(times.ordering[is_dated])
    if len(np.unique(times.local[is_dated].astype(np.int64) % _DAY)) != 2:
        return None
    hours = np.unique(instants.astype(np.int64) % _DAY)
    if len(hours) != 2 or hours[1] - hours[0] not in (3600, _DAY - 3600):
        return None
    utc = pd.DatetimeIndex(instants, tz="UTC")
    ends = utc[[0, -1]].to_pydatetime()
    for zone in map(ZoneInfo, sorted(available_timezones())):
        if any(end.astimezone(zone).hour for end in ends):
            continue
        if not (on_local_clock(utc.tz_convert(zone)).astype(np.int64) % _DAY).any():
            local = on_local_clock(pd.DatetimeIndex(times.ordering, tz="UTC").tz_convert(zone))
            return Times(local, note=f"'{shorten(name)}' holds midnights of another zone, so its dates were used.")
    return None


def _spelled_dates(column: Column, order: str | None) -> Iterator[Times]:
    first = column.values.drop_null()[:20].cast(pa.large_string()).to_pylist()
    if not first or not all(text.isdecimal() if column.is_number else _MAY_BE_A_TIME.fullmatch(text) for text in first):
        return
    spellings = _digit_spellings(first, order, column.name) if all(map(str.isdecimal, first)) else _SPELLINGS
    # Most columns are ruled out by their first cells, before all their values are sorted.
    for spelling in (spelling for spelling in spellings if _parse_dates(first, *spelling) is not None):
        codes, levels = column.categories
        if (dates := _parse_dates(levels, *spelling)) is not None:
            yield Times(np.append(dates, np.datetime64("NaT", "s"))[codes])


def _digit_spellings(texts: list[str], order: str | None, name: str) -> list[tuple[str, str, int]]:
    """A number has lost its leading zeros, but only its name tells a short one from an amount."""
    longest, is_named = max(map(len, texts)), is_named_as_time(name)
    fitting = [row for row in _DIGITS if longest == row[2] or (is_named and longest == row[2] - 1)]
    chosen = [row for row in fitting if order and row[3] == order and _parse_dates(texts, *row[:3]) is not None]
    return [row[:3] for row in chosen or fitting]


def _parse_dates(texts: list[str], form: str, end: str, digits: int) -> np.ndarray | None:
    """None unless every text fits."""
    cells = pd.Series(texts, dtype=str).str.zfill(digits)
    if form == "quarter":
        cells = cells.str.replace(r"(?i)^Q([1-4])\W*(\d{4})$", r"\2Q\1", regex=True).str.replace(r"\W", "", regex=True)
        if not cells.str.fullmatch(r"(?i)[12]\d{3}Q[1-4]").all():
            return None
        return np.asarray(pd.PeriodIndex(cells.str.upper(), freq="Q").to_timestamp(), "M8[s]")
    dates = pd.DatetimeIndex(pd.to_datetime(cells + end, format=form, errors="coerce"))
    if dates.hasnans or (digits and not (dates.strftime(form) == cells + end).all()):
        return None
    if digits and not 1800 <= dates.year.min() <= dates.year.max() < 2200:
        return None
    return _with_centuries(dates) if "%y" in form else np.asarray(dates, "M8[s]")


def _with_centuries(dates: pd.DatetimeIndex) -> Any:
    years = np.asarray(dates.year, np.int64)
    shifts = full_years(years % 100, years[:0], "") - years
    months = np.asarray(dates, "M8[M]")
    return (months + 12 * shifts).astype("M8[s]") + (np.asarray(dates, "M8[s]") - months)


def _counted_dates(column: Column) -> Iterator[Times]:
    """Excel's days or Unix's seconds, if the column's name or its steps are a calendar's."""
    if not column.is_number or len(numbers := column.numbers[~np.isnan(column.numbers)]) < 3:
        return
    for epoch, seconds, low, high, precision in _COUNTS:
        if low <= numbers.min() and numbers.max() <= high:
            elapsed = np.round(column.numbers * seconds / precision) * precision
            times = Times(np.datetime64(epoch, "s") + elapsed.astype("m8[s]"))
            fit, unit = _calendar_fit(times)
            if _DATE_NAME.search(column.name) or (fit > 0.8 and unit in _CALENDAR_UNITS):
                yield _as_local_midnights(times, column.name) or times


def _example(column: Column, times: Times) -> str:
    row = int(times.local.astype(np.int64).argmax())
    (text,) = time_texts(times.local[[row]])
    return f"'{shorten(column.name)}' was read as dates: {column.values[row].as_py()} is {text}."


def _fiscal_years(column: Column) -> np.ndarray | None:
    """The first years of 2010/11, 2011/12 and so on, which could pass for months."""
    if len(column.cells) > _MOST_YEARS:
        return None
    parts = column.cells.cast(pa.large_string()).to_pandas().str.extract(r"^(?:FY ?)?(\d{4})[-/](?:\d\d)?(\d\d)$")
    first, second = parts.astype(float).to_numpy().T
    return first if ((first + 1) % 100 == second).sum() == len(first) - column.values.null_count > 0 else None
