"""Runs the `forecast` step."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, counted, shorten
from umbel.core.hints import Hint
from umbel.core.wording import number
from umbel.lazy.notes import reading_notes, source_of
from umbel.methods.forecasting.choice import (
    METHODS,
    BacktestFold,
    SmoothingFit,
    applicable_methods,
    back_test,
    fit_smoothing,
    shortfall_of_last,
)
from umbel.results.analysis import Analysis
from umbel.steps.forecast.calendars import TimeArray, on_local_clock, time_texts
from umbel.steps.forecast.page import forecast_page
from umbel.steps.forecast.series import Observations, Series
from umbel.steps.forecast.summary import BackTest, Curves, ForecastSummary, Stretch
from umbel.tables.table import Table, table_of

_MOST_POINTS, _LEAST_SEASONS = 2000, 4


@dataclass(frozen=True)
class ForecastOptions:
    horizon: int | None
    method: str | None
    period: int | None
    level: float
    seed: int
    keep_last: bool


@dataclass(frozen=True)
class Forecast:
    series: Series
    values: Floats  # the last of the series, which were fitted
    period: int
    fit: SmoothingFit
    times: TimeArray  # of those values, and then of the future
    ends: dict[str, Floats]  # the forecast, and the lower and upper ends of its interval
    folds: list[BacktestFold]
    back_test: BackTest | None
    notes: list[str]

    @property
    def is_last_incomplete(self) -> bool:
        """A series ends at its last value, so no gap is filled there."""
        return bool(self.series.is_filled[-1])

    @property
    def future(self) -> TimeArray:
        return self.times[len(self.values) :]

    @property
    def time_name(self) -> str:
        name = self.series.time_name
        return f"{name}_original" if name.casefold() in self.ends else name

    def rows(self) -> pa.Table:
        return pa.table({self.time_name: _as_cells(self.future)} | self.ends)

    def curves(self) -> Curves:
        is_dated = self.times.dtype.kind == "M"
        positions = (on_local_clock(self.times).astype("M8[ms]") if is_dated else self.times).astype(float).tolist()

        def stretch(start: int, *lines: Floats) -> Stretch:
            return Stretch(positions[start : start + len(lines[0])], *(line.tolist() for line in lines))

        tested = [stretch(fold.start, fold.forecast) for fold in self.folds]
        return Curves(stretch(0, self.values), stretch(len(self.values), *self.ends.values()), tested, is_dated)


def forecast_one(table: Table, observed: Observations, options: ForecastOptions) -> Analysis:
    progress.stage("Smoothing")
    made = forecast_of(series := observed.series(np.arange(len(table))), options)
    summary = ForecastSummary(
        series.name, made.time_name, series.timeline.unit, len(made.values), made.period, made.fit.method,
        made.fit.parameters, made.fit.criteria, made.fit.shares, options.level,
        pa.table({made.time_name: time_texts(made.future)} | made.ends).to_pylist(), made.back_test,
        made.is_last_incomplete, notes=[*reading_notes(table), *observed.notes, *made.notes], source=source_of(table),
    )  # fmt: skip
    page = partial(forecast_page, summary, made.curves())
    return Analysis(summary, page, table.paths, {"forecast": table_of("forecast", made.rows())})


def forecast_of(series: Series, options: ForecastOptions) -> Forecast:
    timeline, method = series.timeline, options.method
    period = options.period or timeline.period
    horizon = options.horizon or (period if period > 1 else 10)
    first = max(len(series.values) - max(_MOST_POINTS, _LEAST_SEASONS * period), 0)
    week = period if timeline.unit in ("day", "working day") and not options.period else 0
    if not options.keep_last and (expected := shortfall_of_last(series.values[first:], period, week)) is not None:
        series = _with_last_estimated(series, expected)
    values, notes = series.values[first:], list(series.notes)
    notes += [f"The fit is of the last {counted(len(values), timeline.unit)}."] if first else []
    notes += _obstacles(series, first, period, method)
    fit = fit_smoothing(values, period, method, week)
    notes += ["The years are alike, so the forecast follows their cycle as well as the week's."] if fit.cycle else []
    ends = dict(zip(("forecast", "lower", "upper"), fit.forecast(horizon, options.level, options.seed), strict=True))
    if values.min() >= 0 > ends["lower"].min():
        ends = {name: np.maximum(end, 0) for name, end in ends.items()}
        notes.append("The series is never below 0, so the forecast and its interval stop there.")
    folds = back_test(values, period, method, horizon, options.level, options.seed, week)
    notes += [] if folds else ["The series is too short for a back-test."]
    if (scored := _score_back_test(series, first, folds)) and scored.is_far_worse:
        notes.append(
            Hint("In the back-test, simply repeating the past did far better. Try another {method} or {period}.")
        )
    times = timeline.times(np.arange(first, len(series.values) + horizon))
    return Forecast(series, values, period, fit, times, ends, folds, scored, notes)


def _with_last_estimated(series: Series, expected: float) -> Series:
    (when,), unit = time_texts(series.timeline.times(np.array([len(series.values) - 1]))), series.timeline.unit
    note = f"The last value, {number(series.values[-1])} for {when}, is so low that the {unit} may not be over. "
    note += Hint("Its forecast, {}, was used instead. If it is real, give {keep_last}.", number(expected))
    values, is_filled = np.append(series.values[:-1], expected), np.append(series.is_filled[:-1], True)
    return replace(series, values=values, is_filled=is_filled, notes=[*series.notes, note])


def _as_cells(times: TimeArray) -> pa.Array | np.ndarray:
    if times.dtype.kind == "M":
        return pa.array(pd.DatetimeIndex(times).as_unit("us"))
    return times.astype(np.int64) if (times == np.round(times)).all() else times


def _obstacles(series: Series, first: int, period: int, method: str | None) -> list[str]:
    """What rules a method out: an error if it was asked for, and otherwise a note."""
    values, unit = series.values[first:], series.timeline.unit
    if method in (allowed := applicable_methods(values, period)):
        return []
    if "holt" not in allowed and (not method or METHODS[method].season == "none"):
        cause = f"{len(values)} points are too few for a trend"
    elif period == 1:
        cause = Hint("the dates show no season; give its length with {period}") if method else ""
    elif "additive" not in allowed:
        cause = f"a season of {counted(period, unit)} needs {2 * period} of them, and there are {len(values)}"
    elif "multiplicative" not in allowed:
        (when,) = time_texts(series.timeline.times(first + (low := np.flatnonzero(values <= 0)[:1])))
        cell = f"'{shorten(series.name)}' is {number(values[low[0]])} at {when}"
        cause = f"a multiplicative season needs values above 0, but {cell}"
    else:
        cause = ""
    if method:
        remedy = f"These can be used: {', '.join(allowed)}."
        raise UmbelError(f"Cannot use {method} smoothing: " + cause + ".", "method", remedy)
    return ["Not every method was tried: " + cause + "."] if cause else []


def _score_back_test(series: Series, first: int, windows: list[BacktestFold]) -> BackTest | None:
    if not windows:
        return None
    positions = first + np.concatenate([window.start + np.arange(len(window.forecast)) for window in windows])
    if not (is_real := ~series.is_filled[positions]).any():
        return None
    actual = series.values[positions][is_real]
    forecast, lower, upper, naive = np.hstack([window[1:] for window in windows])[:, is_real]
    error, naive_error = (float(np.abs(actual - predicted).mean()) for predicted in (forecast, naive))
    coverage = float(np.mean((lower <= actual) & (actual <= upper)))
    return BackTest(len(windows), len(windows[0].forecast), error, naive_error, coverage)
