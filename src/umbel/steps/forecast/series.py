"""A table's column as a series with even steps of time."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from umbel.columns.encoding import Input, encode
from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.core.outline import Outline
from umbel.methods.screening.placeholders import coded_blanks
from umbel.steps.forecast.calendars import Timeline, Times, on_closed_days, time_texts, timeline_of
from umbel.steps.forecast.keys import series_keys
from umbel.steps.forecast.row_order import newest_first_column
from umbel.steps.forecast.time_column import join_date_parts, time_columns
from umbel.steps.forecast.times import times_in
from umbel.tables.arrow.text import any_match, is_text
from umbel.tables.table import Column, Table

_FOUR_WEEKS = 28 * 86_400


@dataclass(frozen=True)
class Series:
    name: str
    time_name: str
    timeline: Timeline
    values: Floats
    is_filled: Bools
    notes: list[str]


@dataclass(frozen=True)
class Observations:
    """A number and a time for each row of a table."""

    table_name: str
    name: str
    numbers: Floats
    when: Column | None
    times: Times
    keys: list[Column]  # that tell its series apart
    repeats: str | None
    notes: list[str]
    _timelines: dict[bytes, Timeline] = field(default_factory=dict)  # Most of a table's series have the same times.

    def series(self, rows: Ints) -> Series:
        times, numbers, notes = self.times.take(rows), self.numbers[rows], list[str]()
        if self.when is None and self.keys:
            times = Times(np.argsort(np.argsort(times.local)) + 1)
        if codes := coded_blanks(np.sort(numbers[~np.isnan(numbers)])):
            numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
            notes.append(f"{listing(f'{code:.10g}' for code in codes)} was taken as a code for a blank.")
        usable = np.flatnonzero(~pd.isna(times.local) & ~np.isnan(numbers))
        if times.is_dated and (is_stray := on_closed_days(times.local[usable])).any():
            count, dates = int(is_stray.sum()), listing(time_texts(np.unique(times.local[usable[is_stray]])), 5)
            notes.append(f"{counted(count, 'row')} on a weekday that the series skips took no part: {dates}.")
            usable = usable[~is_stray]
        _, firsts, places = np.unique(times.ordering[usable], return_index=True, return_inverse=True)
        timeline = self._timeline_of(times.take(usable[firsts]))
        positions = timeline.positions[places]
        counts, sums = np.bincount(positions), np.bincount(positions, numbers[usable])
        if len(repeated := np.flatnonzero(counts > 1)):
            first = _list_times(timeline, repeated[:1])
            which = f"{counted(len(repeated), timeline.unit)} with several rows, first {first}"
            if self.repeats is None:
                remedy = Hint("Name the columns that tell its series apart with {by}, or give {repeats=sum} or mean.")
                raise UmbelError(f"{self.table_name} has {which}.", "repeats", remedy)
            notes.append(f"The {self.repeats} was taken for {which}.")
        values: Floats = sums / (1 if self.repeats == "sum" else np.maximum(counts, 1))
        gaps = counts == 0
        if gaps.any():
            values = _interpolate_gaps(values, gaps, timeline.period)
            missed, dates = counted(int(gaps.sum()), timeline.unit), _list_times(timeline, np.flatnonzero(gaps))
            notes.append(f"{missed} had no value, filled from the neighbours and the season: {dates}.")
        return Series(self.name, self.when.name if self.when else "step", timeline, values, gaps, notes)

    def _timeline_of(self, distinct: Times) -> Timeline:
        if (count := len(distinct.local)) < 3:
            raise UmbelError(f"A forecast needs 3 points in time or more, and '{shorten(self.name)}' has {count}.")
        if (key := distinct.ordering.tobytes() + distinct.local.tobytes()) not in self._timelines:
            _check_evenness(timeline := timeline_of(distinct), distinct, self.when)
            self._timelines[key] = timeline
        return self._timelines[key]


def observations_in(
    table: Table,
    value: str | None,
    date: list[str] | None,
    by: list[str] | None,
    repeats: str | None,
    order: str | None,
) -> Observations:
    """`order` is that of day, month and year, if the user gave it."""
    outline, value = Outline(tuple(table.by_name)), value and table.column(value).name
    named, keys = ([table.column(name) for name in outline.pick_all(names or [])] for names in (date, by))
    others = replace(table, columns=[column for column in table.columns if all(column is not key for key in keys)])
    parts, notes = named or time_columns(others, value, order, bool(keys)), list[str]()
    if not keys and repeats is None and (keys := series_keys(table, parts, value)):
        names = listing(key.name for key in keys)
        notes.append(Hint("Each value of {} is a series of its own. {repeats=sum} forecasts their total.", names))
    column, when = table.column(value) if value else _only_measurement(table, [*parts, *keys]), join_date_parts(parts)
    if any(column is part for part in parts):
        raise UmbelError(Hint("{value} and {date} both name '{}'.", shorten(column.name)), "value")
    if twice := [key.name for key in keys if any(key is part for part in (column, *parts))]:
        raise UmbelError(Hint("{by} cannot name '{}', which has the values or the times.", shorten(twice[0])), "by")
    numbers = encode(table, [Input(column.name, "number")]).data.values[:, 0]
    times = Times(np.arange(1, len(table) + 1)) if when is None else times_in(when, order)
    if times is None:
        names = listing(part.name for part in parts)
        raise UmbelError(f"'{names}' holds no dates.", "date", remedy=when.remark if when else None)
    if when is None:
        taken = "in order"
        if backwards := newest_first_column(others, column):
            times, taken = Times(times.local[::-1]), f"from the last up, as '{shorten(backwards.name)}' runs backwards"
        note = f"No column of dates was found, so the rows were taken {taken}."
        notes.append(note + Hint(" {period} gives a season's length."))
    elif undated := int((pd.isna(times.local) & ~np.isnan(numbers)).sum()):
        notes.append(f"{counted(undated, 'row')} had no {shorten(when.name)}, and took no part.")
    notes += [times.note] if times.note else []
    return Observations(table.name, column.name, numbers, when, times, keys, repeats, notes)


def _check_evenness(timeline: Timeline, times: Times, when: Column | None) -> None:
    gaps, count = np.diff(timeline.positions), len(timeline.positions)
    if gaps[widest := int(gaps.argmax())] > count:
        ends = " and ".join(time_texts(times.local[widest : widest + 2]))
        cause = f"There is nothing between {ends}. If a date is mistyped, correct it; or else filter."
    elif timeline.positions[-1] + 1 > 2 * count or (timeline.unit.endswith("day step") and not gaps.all()):
        cause = f"The dates are too uneven for a series of {timeline.unit}s. "
        cause += "Sum the rows by week or by month first, with generalise and aggregate."
    elif len(crowded := _crowded_steps(timeline, times)):
        ends = " and ".join(time_texts(times.local[crowded[0] : crowded[0] + 2]))
        cause = f"The dates are uneven: {ends} are a usual step apart, but fall in one {timeline.unit}. "
        cause += Hint("Number the periods in a column and name it with {date}, with {period} for a season's length.")
    else:
        return
    if when and is_text(when.cells) and any_match(when.cells, r"^\d\d[-/.]\d\d[-/.]\d\d\b"):
        cause += Hint(" If the year comes first, give {dates=ymd}.")
    raise UmbelError(cause, "date")


def _crowded_steps(timeline: Timeline, times: Times) -> Ints:
    """Where two periods share a place on the calendar. They are no repeats, so their sum would be wrong."""
    shared, gaps = np.diff(timeline.positions) == 0, np.diff(times.ordering).astype(float)
    is_crowded = shared & (gaps > 0.75 * np.median(gaps)) & (times.is_dated and np.median(gaps) > _FOUR_WEEKS - 1)
    return np.flatnonzero(is_crowded & (shared.mean() < 0.3))


def _list_times(timeline: Timeline, positions: Ints) -> str:
    return listing(time_texts(timeline.times(positions)), 5)


def _interpolate_gaps(values: Floats, gaps: Bools, period: int) -> Floats:
    """Straight lines, once the season is taken out."""
    positions, season = np.arange(len(values)), np.zeros(len(values))
    if 1 < period <= len(values) / 2:
        lined = pd.Series(np.interp(positions, positions[~gaps], values[~gaps]))
        rest = (lined - lined.rolling(period, center=True, min_periods=1).mean()).mask(gaps)
        season = rest.groupby(positions % period).transform("mean").fillna(0).to_numpy()
    between = np.interp(positions, positions[~gaps], (values - season)[~gaps]) + season
    return np.where(gaps, np.clip(between, values[~gaps].min(), values[~gaps].max()), values)


def _only_measurement(table: Table, times: list[Column]) -> Column:
    numbers = [column for column in table.columns if column.is_number and all(column is not time for time in times)]
    if not numbers:
        suspect = next((column for column in table.columns if column.doubt or column.remark), None)
        cause = (suspect.doubt or f"'{shorten(suspect.name)}': " + suspect.remark) if suspect else ""
        raise UmbelError(f"{table.name} has no column of numbers to forecast.", "value", remedy=cause)
    if len(numbers) > 1:
        names = listing(column.name for column in numbers)
        raise UmbelError(Hint("Name the column to forecast, with {value}: {}.", names), "value")
    return numbers[0]
