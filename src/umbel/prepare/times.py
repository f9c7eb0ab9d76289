"""Reads a column as the times of a series, in the series' own zone."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.errors import UmbelError, shorten
from umbel.prepare.timelines import Times, on_local_clock, time_texts, timeline_of
from umbel.tables.dates import read_dates
from umbel.tables.table import Column
from umbel.tables.text_arrays import any_match, is_text

_MOST_YEARS, _DAY = 20_000, 86_400
_ZONE_AT_END = r"(:\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])?) ?(?:[-+]\d[\d:]*|Z|[A-Za-z][\w/+:-]{2,})$"
_MAY_BE_A_TIME = re.compile(r"(?=.*\d\d).{3,16}")
# Spellings that are no dates in a table at large, each with what completes it.
_SPELLINGS = dict.fromkeys(("%m/%Y", "%Y/%m", "%m.%Y", "%b-%y", "%b %y", "%YM%m", "%Y %b", "%Y %B", "%Y %m"), "")
_SPELLINGS |= {"%Y %m %d": "", "%G-W%V%u": "1"}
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
# Excel counts days from this one. The range is 1927 to 2064.
_EXCEL_EPOCH, _EXCEL_RANGE = np.datetime64("1899-12-30", "s"), (10_000, 60_000)
_CALENDAR_UNITS = ("hour", "day", "working day", "week", "14-day step", "half-month", "month", "quarter", "year")
_TIME_NAME = re.compile(
    r"(?i)(?<![a-z])(dates?|dat[ae]|datum|fecha|datetime|timestamp|time|day|week|month|quarter|year|period|when|dt|ds)"
    r"(?![a-z])|(?-i:[a-z]Date)"
)


def is_named_as_time(name: str) -> bool:
    return bool(_TIME_NAME.search(name))


def times_in(column: Column, order: str | None = None) -> Times | None:
    """Dates, or else numbers as they are, or else None. `order` is that of --dates."""
    if is_text(column.cells) and (years := _fiscal_years(column)) is not None:
        return Times(years)
    if column.doubt:
        raise UmbelError(column.doubt, "dates")
    if column.is_date:
        return _in_own_zone(column)
    readings = [*_spelled_dates(column, order), *_excel_dates(column)]
    if not readings:
        return Times(column.numbers) if column.is_number else None
    return max(readings, key=evenness) if len(readings) > 1 else readings[0]


def evenness(times: Times) -> float:
    """The share of the times that fall exactly on the steps of their calendar, or of its steps that have one."""
    distinct = np.unique(times.local[~pd.isna(times.local)])
    if len(distinct) < 3:
        return 0.0
    timeline = timeline_of(Times(distinct))
    on_step = int((timeline.times(timeline.places) == distinct).sum())
    return on_step / max(len(distinct), int(timeline.places[-1]) + 1)


def _in_own_zone(column: Column) -> Times:
    utc = np.asarray(column.values.to_pandas(), "M8[s]")
    if zone := getattr(column.cells.type, "tz", None):
        zoned = pd.DatetimeIndex(utc, tz="UTC").tz_convert(zone)
        times = Times(on_local_clock(zoned), utc, zoned.tz)
    elif is_text(column.cells) and (local := _without_offsets(column, utc)) is not None:
        times = Times(local, utc)
    else:
        return Times(utc)
    return _as_local_midnights(times, column.name) or times


def _without_offsets(column: Column, utc: Any) -> Any:
    """The local times of texts that end in an offset or a zone."""
    text = pc.utf8_trim_whitespace(pc.if_else(column.values.is_null(), None, column.cells.cast(pa.large_string())))
    if not any_match(text, _ZONE_AT_END):
        return None
    text = pc.replace_substring_regex(text, _ZONE_AT_END, r"\1")
    readings = (dates for order in (None, "ymd") for dates in read_dates(text, order).values())
    candidates = (np.asarray(dates.to_pandas(), "M8[s]") for dates in readings)
    return next((local for local in candidates if not (np.abs(local - utc) > np.timedelta64(15, "h")).any()), None)


def _as_local_midnights(times: Times, name: str) -> Times | None:
    """A database gives local midnights in UTC, where daylight saving moves them by an hour and across dates."""
    known = ~np.isnat(times.utc)
    instants = np.unique(times.utc[known])
    if len(np.unique(times.local[known].astype(np.int64) % _DAY)) != 2:
        return None
    if len(np.unique(instants.astype(np.int64) % _DAY)) != 2:
        return None
    utc = pd.DatetimeIndex(instants, tz="UTC")
    ends = utc[[0, -1]].to_pydatetime()
    for zone in map(ZoneInfo, sorted(available_timezones())):
        if any(end.astimezone(zone).hour for end in ends):
            continue
        if not (on_local_clock(utc.tz_convert(zone)).astype(np.int64) % _DAY).any():
            local = on_local_clock(pd.DatetimeIndex(times.utc, tz="UTC").tz_convert(zone))
            return Times(local, note=f"'{shorten(name)}' holds midnights of another zone, so its dates were used.")
    return None


def _spelled_dates(column: Column, order: str | None) -> Iterator[Times]:
    first = column.values.drop_null()[:20].cast(pa.large_string()).to_pylist()
    if not first or not all(text.isdecimal() if column.is_number else _MAY_BE_A_TIME.fullmatch(text) for text in first):
        return
    spellings = _digit_spellings(first, order, column.name) if all(map(str.isdecimal, first)) else _word_spellings()
    # Most columns are ruled out by their first cells, before all their values are sorted.
    for spelling in (spelling for spelling in spellings if _parsed(first, *spelling) is not None):
        codes, levels = column.categories
        if (dates := _parsed(levels, *spelling)) is not None:
            local = np.append(dates, np.datetime64("NaT", "s"))[codes]
            times = Times(local)
            yield replace(times, note=_example(column, times)) if spelling[2] == 6 and not spelling[1] else times


def _word_spellings() -> list[tuple[str, str, int]]:
    return [("quarter", "", 0), *((form, end, 0) for form, end in _SPELLINGS.items())]


def _digit_spellings(texts: list[str], order: str | None, name: str) -> list[tuple[str, str, int]]:
    """A number has lost its leading zeros, but only its name tells a short one from an amount."""
    longest, is_named = max(map(len, texts)), is_named_as_time(name)
    fitting = [row for row in _DIGITS if longest == row[2] or (is_named and 3 <= longest < row[2])]
    chosen = [row for row in fitting if order and row[3] == order and _parsed(texts, *row[:3]) is not None]
    return [row[:3] for row in chosen or fitting]


def _parsed(texts: list[str], form: str, end: str, digits: int) -> Any:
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
    return _in_one_run(dates) if "%y" in form else np.asarray(dates, "M8[s]")


def _in_one_run(dates: Any) -> Any:
    """Gives two-digit years the centuries in which they follow each other, and do not start in the future."""
    years = np.unique(dates.year % 100)
    first = years[np.diff(years, prepend=years[-1] - 100).argmax()]
    start = date.today().year - (date.today().year - first) % 100
    shifts = np.asarray(start + (dates.year - first) % 100 - dates.year)
    months = np.asarray(dates, "M8[M]")
    return (months + 12 * shifts).astype("M8[s]") + (np.asarray(dates, "M8[s]") - months)


def _excel_dates(column: Column) -> Iterator[Times]:
    """Excel's counts of days, if the column's name or its steps are a calendar's."""
    if not column.is_number:
        return
    known = column.numbers[~np.isnan(column.numbers)]
    if len(known) < 3 or known.min() < _EXCEL_RANGE[0] or known.max() > _EXCEL_RANGE[1]:
        return
    # A time of day is a fraction that has been rounded, so it is taken to the minute.
    times = Times(_EXCEL_EPOCH + np.round(column.numbers * 1440).astype("m8[m]"))
    if is_named_as_time(column.name) or (
        evenness(times) > 0.8
        and timeline_of(Times(np.unique(times.local[~np.isnat(times.local)]))).unit in _CALENDAR_UNITS
    ):
        yield replace(times, note=_example(column, times, "Excel's count of days"))


def _example(column: Column, times: Times, reading: str = "dates") -> str:
    row = int(np.nanargmax(times.local.astype(np.int64)))
    (text,) = time_texts(times.local[[row]])
    return f"'{shorten(column.name)}' was read as {reading}: {column.values[row].as_py()} is {text}."


def _fiscal_years(column: Column) -> Any:
    """The first years of 2010/11, 2011/12 and so on, which could pass for months."""
    if len(column.cells) > _MOST_YEARS:
        return None
    parts = column.cells.cast(pa.large_string()).to_pandas().str.extract(r"^(?:FY ?)?(\d{4})[-/](?:\d\d)?(\d\d)$")
    first, second = parts.astype(float).to_numpy().T
    return first if ((first + 1) % 100 == second).sum() == len(first) - column.values.null_count > 0 else None
