"""Finds the calendar that a series' times follow: their step, their season, and the times that come next."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timezone, tzinfo
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from umbel.core import wording
from umbel.core.arrays import Bools, Floats, Ints
from umbel.steps.forecast.month_days import best_rules

TimeArray: TypeAlias = "np.ndarray | pd.DatetimeIndex"  # numbers, datetime64, or times with a zone

_HOUR, _DAY, _DAYS_IN_A_MONTH = 3600, 86_400, 30.44
_BY_MONTHS = {1: "month", 3: "quarter", 6: "half-year", 12: "year"}
_BY_SECONDS = {1: "second", 60: "minute", _HOUR: "hour", _DAY: "day", 7 * _DAY: "week"}
_PARTS_OF_A_MONTH = {2: "half-month", 3: "ten-day period"}
# A holiday beside a weekend moves a date by this many days at most.
_LONGEST_SHIFT = 4
_LARGEST_OFFSET = 14 * _HOUR
_ROUND_MINUTES = (1, 5, 10, 15, 30, 60, 120, 180, 240, 360, 720)


@dataclass(frozen=True)
class Times:
    """Numbers or datetime64. Times with a zone or an offset are as the local clock shows them, and also in UTC."""

    local: np.ndarray
    utc: Any = None
    zone: tzinfo | None = None  # if the source names one
    note: str = ""

    @property
    def is_dated(self) -> bool:
        return bool(self.local.dtype.kind == "M")

    @property
    def ordering(self) -> Any:
        """An autumn night has one local hour twice."""
        return self.local if self.utc is None else self.utc

    def take(self, rows: Ints) -> "Times":
        return replace(self, local=self.local[rows], utc=None if self.utc is None else self.utc[rows])


@dataclass(frozen=True)
class Timeline:
    unit: str
    period: int
    positions: Ints  # of the rows, from 0
    times: Callable[[Ints], TimeArray]  # of any positions


def time_texts(times: TimeArray) -> list[str]:
    if times.dtype.kind != "M":
        return [f"{number:.12g}" for number in times.tolist()]
    seconds = on_local_clock(times).astype(np.int64)
    if getattr(times, "tz", None) and (seconds % _DAY).any():
        return [time.isoformat(" ") for time in times]
    return [wording.date(second / _DAY, with_time=True) for second in seconds.tolist()]


def on_local_clock(times: TimeArray) -> np.ndarray:
    return np.asarray(pd.DatetimeIndex(times).tz_localize(None), "M8[s]")


def timeline_of(times: Times) -> Timeline:
    """Of times that are distinct and in order."""
    if not times.is_dated:
        return _of_numbers(times.local)
    if times.utc is None:
        return _of_dates(times.local)
    if _follows_utc(times):
        timeline = _of_dates(times.utc)
        zone = times.zone or timezone((times.local[-1] - times.utc[-1]).item())
        return replace(timeline, times=lambda at: pd.DatetimeIndex(timeline.times(at), tz="UTC").tz_convert(zone))
    timeline = _of_utc_dates(times.local) if (times.local == times.utc).all() else _of_dates(times.local)
    if times.zone is None:  # Offsets do not say when the clocks will next change.
        return timeline

    def in_zone(positions: Ints) -> pd.DatetimeIndex:
        local = pd.DatetimeIndex(timeline.times(positions))
        return local.tz_localize(times.zone, ambiguous=np.ones(len(local), bool), nonexistent="shift_forward")

    return replace(timeline, times=in_zone)


def _follows_utc(times: Times) -> bool:
    """Whether the steps are of elapsed time, as an hourly meter's are, whatever the local clock does."""
    local, utc = times.local.astype(np.int64), times.utc.astype(np.int64)
    if _is_daily_or_slower(utc):
        return len(np.unique(utc % _DAY)) == 1 < len(np.unique(local % _DAY))
    return not _in_opening_hours(times.local) and (_is_on_grid(utc) or not _is_on_grid(local))


def _commonest(values: np.ndarray) -> Any:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts.argmax()]


def _usual_step(ordered: np.ndarray) -> Any:
    steps = np.round(np.diff(ordered), 9)
    return _commonest(steps[steps > 0]) if (steps > 0).any() else 1


def _evenly(ordered: np.ndarray, step: Any) -> Ints:
    return np.asarray(np.round((ordered - ordered[0]) / step), np.int64)


def _is_on_grid(ordered: Ints) -> bool:
    return not (np.diff(ordered) % _usual_step(ordered)).any()


def _is_daily_or_slower(seconds: Ints) -> bool:
    """Steps such as 36 hours are not counted in days."""
    is_in_hours = _is_on_grid(seconds) and _usual_step(seconds) % _DAY
    return bool(np.quantile(np.diff(seconds), 0.25) > 0.75 * _DAY and not is_in_hours)


def _of_numbers(numbers: Floats) -> Timeline:
    step = _usual_step(numbers)
    unit = "year" if step == 1 and 1000 < numbers[0] < 2200 else "step"
    return Timeline(unit, 1, _evenly(numbers, step), lambda positions: numbers[0] + positions * step)


def _of_dates(dates: np.ndarray) -> Timeline:
    seconds, days = dates.astype(np.int64), dates.astype("M8[D]")
    if not _is_daily_or_slower(seconds):
        return _in_opening_hours(dates) or _in_fixed_steps(dates, _clock_step(seconds))
    step = int(_usual_step(days.astype(np.int64)))
    timeline = _in_months(days)
    if not timeline or _share_on_calendar(timeline, days) < 1:
        timeline = _in_retail_months(days) or timeline
    timeline = timeline or (step < 7 and _on_open_days(days)) or _in_fixed_steps(days, step * _DAY)
    time_of_day = _commonest((dates - days)[-5:])
    return replace(timeline, times=lambda positions: timeline.times(positions) + time_of_day)


def _share_on_calendar(timeline: Timeline, dates: np.ndarray) -> float:
    return float(np.mean(timeline.times(timeline.positions) == dates))


def _of_utc_dates(dates: np.ndarray) -> Timeline:
    """A midnight east of Greenwich is on the day before in UTC, so its calendar may be that of the next day."""
    timeline, day = _of_dates(dates), np.timedelta64(1, "D")
    clock = np.unique(dates.astype(np.int64) % _DAY)
    if len(clock) > 1 or clock[0] < _DAY - _LARGEST_OFFSET:
        return timeline
    eastern = _of_dates(dates + day)
    shifted = replace(eastern, times=lambda positions: eastern.times(positions) - day)
    return max(timeline, shifted, key=lambda option: _share_on_calendar(option, dates))


def _in_retail_months(days: np.ndarray) -> Timeline | None:
    """For quarters of 4, 4 and 5 weeks in any order. Every five or six years a month has a week more."""
    weeks, odd_days = np.divmod(np.diff(days).astype(np.int64), 7)
    months = np.round(weeks * 3 / 13).astype(np.int64)
    if odd_days.any() or len(weeks) < 3 or months.min() < 1 or np.median(months) > 1:
        return None
    positions = np.append(0, np.cumsum(months))

    def usual_weeks(at: Ints, phase: int) -> Ints:
        return 4 * at + (at + phase) // 3

    for phase in range(3):
        extra = weeks - np.diff(usual_weeks(positions, phase))
        if np.isin(extra, (0, 1)).all() and extra.sum() <= (positions[-1] >= 6) + positions[-1] // 60:
            break
    else:
        return None

    def times(at: Ints) -> Any:
        added = np.append(0, np.cumsum(extra))[np.searchsorted(positions, at, "right") - 1]
        return days[0] + 7 * (usual_weeks(at, phase) + added)

    return Timeline("month", 12, positions, times)


def _clock_step(seconds: Ints) -> int:
    """A logger that is a few seconds early or late still means a round step."""
    step = int(_usual_step(seconds))
    if _is_on_grid(seconds):
        return step
    return next((60 * minutes for minutes in _ROUND_MINUTES if abs(step / 60 - minutes) < 0.05 * minutes), step)


def _in_fixed_steps(dates: np.ndarray, step: int) -> Timeline:
    seconds = dates.astype("M8[s]").astype(np.int64)
    # A holiday may have moved the first date, so the steps start from where most dates put them.
    start = seconds[0] + _commonest(seconds - seconds[0] - _evenly(seconds, step) * step)
    positions = np.round((seconds - start) / step).astype(np.int64)
    start, positions = start + positions[0] * step, positions - positions[0]
    cycle = next((length for length in (_HOUR if step <= 60 else _DAY, 7 * _DAY, 364 * _DAY) if step < length), step)
    unit = _BY_SECONDS.get(step, f"{step / 60:g}-minute step" if step < _DAY else f"{step / _DAY:g}-day step")
    period = cycle // step if cycle % step == 0 and step > 1 else 1
    return Timeline(unit, period, positions, lambda at: (start + at * step).astype("M8[s]"))


def on_closed_days(local: np.ndarray) -> Bools:
    """In a daily series, the stray dates on a day of the week that nearly always has none."""
    days = local.astype("M8[D]").astype(np.int64)
    if len(distinct := np.unique(days)) < 2 or _usual_step(distinct) != 1:
        return np.zeros(len(days), bool)
    counts = np.bincount((distinct + 3) % 7, minlength=7)
    return np.asarray(counts[(days + 3) % 7] < counts.max() / 5)


def _open_weekdays(days: np.ndarray) -> list[bool]:
    weekdays = set((days.astype(np.int64) + 3) % 7)
    return [weekday in weekdays or len(np.unique(days)) <= 7 for weekday in range(7)]


def _on_open_days(days: np.ndarray) -> Timeline | None:
    if all(week := _open_weekdays(days)):
        return None
    positions = np.busday_count(days[0], days, week)
    return Timeline("working day", sum(week), positions, lambda at: np.busday_offset(days[0], at, weekmask=week))


def _in_opening_hours(dates: np.ndarray) -> Timeline | None:
    """For the same few times on every open day, with nothing at night or on the other days."""
    days = dates.astype("M8[D]")
    hours, slots = np.unique(dates - days, return_inverse=True)
    week, day_count = _open_weekdays(days), len(np.unique(days))
    gaps = np.diff(hours.astype(np.int64), append=hours[0].astype(np.int64) + _DAY)
    if day_count < 3 or len(hours) * (day_count - 2) > 1.25 * len(dates) or len(dates) < 2 * len(hours):
        return None
    if all(week) and gaps.min() == gaps.max():
        return None

    def times(positions: Ints) -> Any:
        day, slot = np.divmod(positions + slots[0], len(hours))
        return np.busday_offset(days[0], day, weekmask=week) + hours[slot]

    positions = np.busday_count(days[0], days, week) * len(hours) + slots - slots[0]
    return Timeline(_BY_SECONDS.get(int(gaps.min()), "step"), len(hours), positions, times)


def _in_months(days: np.ndarray) -> Timeline | None:
    """For up to three dates in each month, or one in every few months."""
    gaps = np.diff(days).astype(np.int64)
    per_month = max(round(_DAYS_IN_A_MONTH / max(float(np.median(gaps)), 1)), 1)
    if per_month > 3:
        return None
    rules, first_month = best_rules(days, per_month), days[0].astype("M8[M]") - 2

    def calendar(count: int) -> Any:
        months = first_month + np.arange(count // per_month + 2)
        return np.sort(np.concatenate([rule(months) for rule in rules]))

    months = (days.astype("M8[M]") - first_month).astype(np.int64)
    due = calendar(per_month * int(months[-1] + 1))
    share_due = np.isin(days, due).mean()
    # Every second or fourth Friday also keeps to the same days of the month for a while.
    step = _usual_step(days.astype(np.int64))
    share_in_step = np.mean(gaps % step == 0)
    if share_in_step > max(share_due, 0.75) or (share_in_step == 1 and step % 7 == 0 and step < 31):
        return None
    if share_due < 0.7 and (per_month > 1 or np.median(gaps) <= 27.5):
        return None
    positions = np.searchsorted(due[:-1] + np.diff(due) // 2, days)
    if per_month > 1:
        start = int(positions[0])
        unit, period = _PARTS_OF_A_MONTH[per_month], 12 * per_month
        return Timeline(unit, period, positions - start, lambda at: calendar(start + int(at.max()))[start + at])
    if share_due >= 0.7:
        months = np.where(np.abs(days - due[positions]).astype(np.int64) <= _LONGEST_SHIFT, positions, months)
    span = int(_usual_step(months))
    unit, period = _BY_MONTHS.get(span, f"{span}-month step"), 12 // span if 12 % span == 0 else 1
    start = int(months[0] + _commonest(months - months[0] - _evenly(months, span) * span))
    return Timeline(unit, period, _evenly(months, span), lambda at: rules[0](first_month + start + at * span))
