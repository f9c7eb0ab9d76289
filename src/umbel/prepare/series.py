"""A table's column as a series with even steps of time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from umbel.core import wording
from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.kinds import Kind
from umbel.prepare.kinds import kind_of
from umbel.prepare.recipe import Input, encode
from umbel.tables.table import Column, Table

_HOUR, _DAY = 3600, 86_400
_BY_MONTHS = {1: "month", 3: "quarter", 6: "half-year", 12: "year"}
_BY_SECONDS = {1: "second", 60: "minute", _HOUR: "hour", _DAY: "day", 7 * _DAY: "week"}
# Spellings of a month or a week that are no dates in a table at large.
_SPELLINGS = {"%m/%Y": "", "%Y/%m": "", "%m.%Y": "", "%b-%y": "", "%b %y": "", "%YM%m": "", "%G-W%V%u": "1"}


@dataclass(frozen=True)
class Timeline:
    unit: str
    period: int
    places: Ints  # of the rows, from 0
    times: Callable[[Ints], Any]  # of any places: datetime64, or numbers


@dataclass(frozen=True)
class Series:
    name: str
    time_name: str
    timeline: Timeline
    values: Floats
    is_filled: Bools
    notes: list[str]


def series_of(table: Table, value: str | None, date: str | None, repeats: str | None) -> Series:
    when = table.column(date) if date else _time_column(table, value and table.column(value).name)
    column = table.column(value) if value else _only_measurement(table, when)
    numbers, notes = encode(table, [Input(column.name, "number")]).data.values[:, 0], []
    times = np.arange(1, len(table) + 1) if when is None else _times(when)
    if times is None:
        raise UmbelError(f"'{shorten(str(date))}' holds no dates. {when and when.remark}".strip(), "date")
    if when is None:
        notes.append("No column of dates was found, so the rows were taken in order. --period gives a season's length.")
    elif undated := int((pd.isna(times) & ~np.isnan(numbers)).sum()):
        notes.append(f"{counted(undated, 'row')} had no {shorten(when.name)}, and took no part.")
    known = ~pd.isna(times) & ~np.isnan(numbers)
    distinct, rows, counts = np.unique(times[known], return_inverse=True, return_counts=True)
    if len(distinct) < 3:
        raise UmbelError(
            f"A forecast needs 3 points in time or more, and '{shorten(column.name)}' has {len(distinct)}."
        )
    timeline = _of_dates(distinct) if distinct.dtype.kind == "M" else _of_numbers(distinct)
    places = timeline.places[rows]
    if places.max() + 1 > 2 * len(distinct):
        raise UmbelError(
            f"The dates are too uneven: over half of the {timeline.unit}s have no value. "
            "Sum the rows by week or by month first, with derive and aggregate.",
            "date",
        )
    counts, sums = np.bincount(places), np.bincount(places, numbers[known])
    if len(repeated := np.flatnonzero(counts > 1)):
        named = f"{counted(len(repeated), timeline.unit)} with several rows, first {_named(timeline, repeated[:1])}"
        if repeats is None:
            raise UmbelError(
                f"{table.name} has {named}. Filter it to one series, or give --repeats sum or mean.", "repeats"
            )
        notes.append(f"The {repeats} was taken for {named}.")
    values: Floats = sums / (1 if repeats == "sum" else np.maximum(counts, 1))
    gaps = counts == 0
    if gaps.any():
        values = _filled(values, gaps, timeline.period)
        notes.append(
            f"{counted(int(gaps.sum()), timeline.unit)} had no value, filled from the neighbours and the season: "
            f"{_named(timeline, np.flatnonzero(gaps))}."
        )
    return Series(column.name, when.name if when else "step", timeline, values, gaps, notes)


def time_texts(times: Any) -> list[str]:
    if times.dtype.kind != "M":
        return [f"{one:.12g}" for one in times.tolist()]
    return [wording.date(seconds / _DAY, with_time=True) for seconds in times.astype("M8[s]").astype(int).tolist()]


def _named(timeline: Timeline, places: Ints) -> str:
    return listing(time_texts(timeline.times(places)), 5)


def _filled(values: Floats, gaps: Bools, period: int) -> Floats:
    """Straight lines, once the season is taken out."""
    places, season = np.arange(len(values)), np.zeros(len(values))
    if 1 < period <= len(values) / 2:
        lined = pd.Series(np.interp(places, places[~gaps], values[~gaps]))
        rest = (lined - lined.rolling(period, center=True, min_periods=1).mean()).mask(gaps)
        season = rest.groupby(places % period).transform("mean").fillna(0).to_numpy()
    between = np.interp(places, places[~gaps], (values - season)[~gaps]) + season
    return np.where(gaps, np.clip(between, values[~gaps].min(), values[~gaps].max()), values)


def _time_column(table: Table, value: str | None) -> Column | None:
    others = [one for one in table.columns if one.name != value]
    if len(dates := [one for one in others if not one.is_number and (one.doubt or _times(one) is not None)]) > 1:
        raise UmbelError(f"Say which column gives the time, with --date: {listing(one.name for one in dates)}.", "date")
    years = [one for one in others if one.is_number and (kind_of(one).kind == Kind.YEAR or one.name.lower() == "year")]
    return next(iter(dates or [one for one in years if 2 * len(one.categories[1]) > len(table)]), None)


def _only_measurement(table: Table, when: Column | None) -> Column:
    if len(numbers := [one for one in table.columns if one.is_number and one is not when]) != 1:
        names = listing(one.name for one in numbers or table.columns)
        raise UmbelError(f"Name the column to forecast, with --value: {names}.", "value")
    return numbers[0]


def _times(column: Column) -> Any:
    """Dates as datetime64, numbers as they are, and None for anything else."""
    if column.doubt:
        raise UmbelError(column.doubt, "dates")
    if column.is_number or column.is_date:
        return column.numbers if column.is_number else np.asarray(column.values.to_pandas(), "M8[s]")
    codes, levels = column.categories
    texts = pd.Series(levels, dtype=str)
    quarters = texts.str.replace(r"(?i)^Q([1-4])\W*(\d{4})$", r"\2Q\1", regex=True).str.replace(r"\W", "", regex=True)
    if len(texts) and quarters.str.fullmatch(r"(?i)[12]\d{3}Q[1-4]").all():
        found = [pd.PeriodIndex(quarters.str.upper(), freq="Q").to_timestamp()]
    else:
        found = [pd.to_datetime(texts + end, format=one, errors="coerce") for one, end in _SPELLINGS.items()]
    whole = next((one for one in found if len(one) and not one.isna().any()), None)
    return None if whole is None else np.append(np.asarray(whole, "M8[s]"), np.datetime64("NaT", "s"))[codes]


def _usual_step(ordered: Any) -> Any:
    steps, counts = np.unique(np.round(np.diff(ordered), 9), return_counts=True)
    return steps[counts.argmax()]


def _evenly(ordered: Any, step: Any) -> Ints:
    return np.asarray(np.round((ordered - ordered[0]) / step), np.int64)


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
