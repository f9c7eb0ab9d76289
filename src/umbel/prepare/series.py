"""A table's column as a series with even steps of time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.kinds import Kind
from umbel.core.outline import Outline
from umbel.prepare.kinds import kind_of
from umbel.prepare.recipe import Input, encode
from umbel.prepare.timelines import Timeline, time_texts, timeline_of, times_in
from umbel.tables.table import Column, Table


@dataclass(frozen=True)
class Series:
    name: str
    time_name: str
    timeline: Timeline
    values: Floats
    is_filled: Bools
    notes: list[str]


def series_of(table: Table, value: str | None, date: list[str] | None, repeats: str | None) -> Series:
    named = [table.column(name) for name in Outline(tuple(table.by_name)).pick_all(date or [])]
    parts = named or _time_columns(table, value and table.column(value).name)
    column, when = table.column(value) if value else _only_measurement(table, parts), _joined(parts)
    numbers, notes = encode(table, [Input(column.name, "number")]).data.values[:, 0], []
    times = np.arange(1, len(table) + 1) if when is None else times_in(when)
    if times is None:
        raise UmbelError(f"'{listing(date or ())}' holds no dates. {when and when.remark}".strip(), "date")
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
    timeline = timeline_of(distinct)
    places = timeline.places[rows]
    gaps_between = np.diff(timeline.places)
    if gaps_between[widest := int(gaps_between.argmax())] > len(distinct):
        ends = " and ".join(time_texts(distinct[widest : widest + 2]))
        raise UmbelError(f"There is nothing between {ends}. If a date is mistyped, correct it; or else filter.", "date")
    if places.max() + 1 > 2 * len(distinct) or (timeline.unit.endswith("day step") and not gaps_between.all()):
        raise UmbelError(
            f"The dates are too uneven for a series of {timeline.unit}s. "
            "Sum the rows by week or by month first, with generalise and aggregate.",
            "date",
        )
    counts, sums = np.bincount(places), np.bincount(places, numbers[known])
    if len(repeated := np.flatnonzero(counts > 1)):
        which = f"{counted(len(repeated), timeline.unit)} with several rows, first {_named(timeline, repeated[:1])}"
        if repeats is None:
            raise UmbelError(
                f"{table.name} has {which}. Filter it to one series, or give --repeats sum or mean.", "repeats"
            )
        notes.append(f"The {repeats} was taken for {which}.")
    values: Floats = sums / (1 if repeats == "sum" else np.maximum(counts, 1))
    gaps = counts == 0
    if gaps.any():
        values = _filled(values, gaps, timeline.period)
        notes.append(
            f"{counted(int(gaps.sum()), timeline.unit)} had no value, filled from the neighbours and the season: "
            f"{_named(timeline, np.flatnonzero(gaps))}."
        )
    return Series(column.name, when.name if when else "step", timeline, values, gaps, notes)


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


def _time_columns(table: Table, value: str | None) -> list[Column]:
    others = [one for one in table.columns if one.name != value]
    if (
        len(
            dates := [
                one
                for one in others
                if "--dates" in one.doubt or (not one.doubt and np.asarray(times_in(one)).dtype.kind == "M")
            ]
        )
        > 1
    ):
        raise UmbelError(f"Say which column gives the time, with --date: {listing(one.name for one in dates)}.", "date")
    by_name = {one.name.lower(): one for one in others}
    within = [by_name[name] for name in ("month", "day") if name in by_name] or [
        *filter(None, [by_name.get("quarter")])
    ]
    if not dates and "year" in by_name and within:
        return [by_name["year"], *within]
    years = [
        one
        for one in others
        if not one.doubt and times_in(one) is not None and (not one.is_number or _is_of_years(one))
    ]
    return (dates or [one for one in years if 2 * len(one.categories[1]) > len(table)])[:1]


def _is_of_years(column: Column) -> bool:
    return kind_of(column).kind == Kind.YEAR or column.name.lower() == "year"


def _joined(parts: list[Column]) -> Column | None:
    """A year with its month or its quarter, as one text."""
    if len(parts) < 2:
        return next(iter(parts), None)
    mark = " Q" if parts[1].is_number and parts[1].name.lower().startswith("q") else " "
    texts = pc.binary_join_element_wise(*(one.values.cast(pa.string()) for one in parts), mark)
    return Column(", ".join(one.name for one in parts), texts, texts)


def _only_measurement(table: Table, times: list[Column]) -> Column:
    if len(numbers := [one for one in table.columns if one.is_number and all(one is not own for own in times)]) != 1:
        if not numbers:
            causes = [
                one.doubt or f"'{shorten(one.name)}': {one.remark}" for one in table.columns if one.doubt or one.remark
            ]
            raise UmbelError(
                f"{table.name} has no column of numbers to forecast. {''.join(causes[:1])}".strip(), "value"
            )
        names = listing(one.name for one in numbers)
        raise UmbelError(f"Name the column to forecast, with --value: {names}.", "value")
    return numbers[0]
