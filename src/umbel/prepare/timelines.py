"""Reads a column as times, and finds their step and their season."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from umbel.core import wording
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.tables.table import Column
from umbel.tables.text_arrays import is_text

_HOUR, _DAY, _MOST_YEARS = 3600, 86_400, 20_000
_BY_MONTHS = {1: "month", 3: "quarter", 6: "half-year", 12: "year"}
_BY_SECONDS = {1: "second", 60: "minute", _HOUR: "hour", _DAY: "day", 7 * _DAY: "week"}
# Spellings of a month or a week that are no dates in a table at large.
_MAY_BE_A_TIME = re.compile(r"(?=.*\d\d).{5,16}")
_SPELLINGS = {
    "%m/%Y": "",
    "%Y/%m": "",
    "%m.%Y": "",
    "%b-%y": "",
    "%b %y": "",
    "%YM%m": "",
    "%G-W%V%u": "1",
    "%Y%m%d": "",
    "%Y %b": "",
    "%Y %B": "",
    "%Y %m": "",
    "%Y %m %d": "",
}


@dataclass(frozen=True)
class Timeline:
    unit: str
    period: int
    places: Ints  # of the rows, from 0
    times: Callable[[Ints], Any]  # of any places: datetime64, or numbers


def time_texts(times: Any) -> list[str]:
    if times.dtype.kind != "M":
        return [f"{one:.12g}" for one in times.tolist()]
    return [wording.date(seconds / _DAY, with_time=True) for seconds in times.astype("M8[s]").astype(int).tolist()]


def times_in(column: Column) -> Any:
    """Dates as datetime64, numbers as they are, and None for anything else."""
    if is_text(column.cells) and (years := _fiscal_years(column)) is not None:
        return years
    if column.doubt:
        raise UmbelError(column.doubt, "dates")
    if column.is_date:
        return np.asarray(column.values.to_pandas(), "M8[s]")
    if column.is_number and not 180_000 < np.nanmin(column.numbers, initial=np.inf) < 22_000_000:
        return column.numbers
    if not all(_MAY_BE_A_TIME.fullmatch(str(one)) for one in column.values.drop_null()[:20].to_pylist()):
        return column.numbers if column.is_number else None
    codes, levels = column.categories
    texts = pd.Series(levels, dtype=str).str.replace(r"^(\d{6})$", r"\g<1>01", regex=True)
    quarters = texts.str.replace(r"(?i)^Q([1-4])\W*(\d{4})$", r"\2Q\1", regex=True).str.replace(r"\W", "", regex=True)
    if len(texts) and quarters.str.fullmatch(r"(?i)[12]\d{3}Q[1-4]").all():
        found = [pd.PeriodIndex(quarters.str.upper(), freq="Q").to_timestamp()]
    else:
        found = [pd.to_datetime(texts + end, format=one, errors="coerce") for one, end in _SPELLINGS.items()]
    whole = next((one for one in found if len(one) and not one.isna().any()), None)
    if whole is None:
        return column.numbers if column.is_number else None
    return np.append(np.asarray(whole, "M8[s]"), np.datetime64("NaT", "s"))[codes]


def _fiscal_years(column: Column) -> Any:
    """The first years of 2010/11, 2011/12 and so on, which could pass for months."""
    if len(column.cells) > _MOST_YEARS:
        return None
    parts = column.cells.cast(pa.large_string()).to_pandas().str.extract(r"^(?:FY ?)?(\d{4})[-/](?:\d\d)?(\d\d)$")
    first, second = parts.astype(float).to_numpy().T
    return first if ((first + 1) % 100 == second).sum() == len(first) - column.values.null_count > 0 else None


def _usual_step(ordered: Any) -> Any:
    steps, counts = np.unique(np.round(np.diff(ordered), 9), return_counts=True)
    return steps[counts.argmax()]


def _evenly(ordered: Any, step: Any) -> Ints:
    return np.asarray(np.round((ordered - ordered[0]) / step), np.int64)


def timeline_of(distinct: Any) -> Timeline:
    return _of_dates(distinct) if distinct.dtype.kind == "M" else _of_numbers(distinct)


def _of_numbers(numbers: Floats) -> Timeline:
    step = _usual_step(numbers)
    unit = "year" if step == 1 and 1000 < numbers[0] < 2200 else "step"
    return Timeline(unit, 1, _evenly(numbers, step), lambda places: numbers[0] + places * step)


def _of_dates(dates: Any) -> Timeline:
    months, days, seconds = dates.astype("M8[M]"), dates.astype("M8[D]"), dates.astype(np.int64)
    step = int(_usual_step(seconds))
    if np.median(np.diff(seconds)) > 27.5 * _DAY and not set(np.diff(seconds) % (28 * _DAY)) <= {0}:
        span, day = int(_usual_step(np.unique(months).astype(int))), days[-1] - months[-1].astype("M8[D]")
        at_end = bool(((days + 1).astype("M8[M]") != months).all())

        def in_months(places: Ints) -> Any:
            month = months[0] + places * span
            last = (month + 1).astype("M8[D]") - 1
            return last if at_end else np.minimum(month.astype("M8[D]") + day, last)

        unit = _BY_MONTHS.get(span, f"{span}-month step")
        return Timeline(unit, 12 // span if 12 % span == 0 else 1, _evenly(months.astype(int), span), in_months)
    if step == _DAY and len(days) > 10 and 1 < len(open_days := set((days.astype(int) + 3) % 7)) < 7:
        week = [day in open_days for day in range(7)]
        places = np.busday_count(days[0], days, week)
        return Timeline("working day", sum(week), places, lambda at: np.busday_offset(days[0], at, weekmask=week))
    cycle = next((one for one in (_HOUR if step <= 60 else _DAY, 7 * _DAY, 364 * _DAY) if step < one), step)
    unit = _BY_SECONDS.get(step, f"{step / 60:g}-minute step" if step < _DAY else f"{step / _DAY:g}-day step")
    period = cycle // step if cycle % step == 0 and step > 1 else 1
    return Timeline(unit, period, _evenly(seconds, step), lambda places: dates[0] + places * step)
