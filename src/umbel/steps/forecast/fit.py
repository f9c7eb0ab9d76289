"""Runs the `forecast` step."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from umbel.core import progress
from umbel.core.errors import UmbelError, counted, shorten
from umbel.core.hints import Hint
from umbel.lazy.notes import reading_notes, source_of
from umbel.methods.forecasting import METHODS, BacktestFold, applicable_methods, back_test, fit_smoothing
from umbel.results.analysis import Analysis
from umbel.steps.forecast.calendars import TimeArray, on_local_clock, time_texts
from umbel.steps.forecast.page import forecast_page
from umbel.steps.forecast.series import Series
from umbel.steps.forecast.summary import BackTest, ForecastSummary, Stretch
from umbel.tables.table import Table, table_of

_MOST_POINTS, _LEAST_SEASONS, _FAR_WORSE = 2000, 4, 1.5


def fit_forecast(
    table: Table, series: Series, horizon: int | None, method: str | None, period: int | None, level: float, seed: int
) -> Analysis:
    timeline, notes = series.timeline, [*reading_notes(table), *series.notes]
    period = period or timeline.period
    horizon = horizon or (period if period > 1 else 10)
    first = max(len(series.values) - max(_MOST_POINTS, _LEAST_SEASONS * period), 0)
    values = series.values[first:]
    notes += [f"The fit is of the last {counted(len(values), timeline.unit)}."] if first else []
    notes += _obstacles(series, first, period, method)
    progress.stage("Smoothing")
    model = fit_smoothing(values, period, method)
    ends = model.forecast(horizon, level, seed)
    if values.min() >= 0 > ends[1].min():
        ends = np.maximum(ends[0], 0), np.maximum(ends[1], 0), np.maximum(ends[2], 0)
        notes.append("The series is never below 0, so the forecast and its interval stop there.")
    progress.stage("Back-testing")
    windows = back_test(values, period, method, horizon, level, seed)
    notes += [] if windows else ["The series is too short for a back-test."]
    if (scored := _score_back_test(series, first, windows)) and scored.error > _FAR_WORSE * scored.naive_error > 0:
        notes.append(
            Hint("In the back-test, simply repeating the past did far better. Try another {method} or {period}.")
        )
    times = timeline.times(np.arange(first, len(series.values) + horizon))
    future, is_dated = times[len(values) :], times.dtype.kind == "M"
    columns = dict(zip(("forecast", "lower", "upper"), ends, strict=True))
    name = f"{series.time_name}_original" if series.time_name.casefold() in columns else series.time_name
    listed = pa.table({name: time_texts(future)} | columns).to_pylist()
    summary = ForecastSummary(
        series.name, name, timeline.unit, len(values), period, model.method, model.parameters, model.criteria, level,
        listed, scored, notes=notes, source=source_of(table),
    )  # fmt: skip
    positions = (on_local_clock(times).astype("M8[ms]") if is_dated else times).astype(float).tolist()

    def stretch(start: int, *lines: np.ndarray) -> Stretch:
        return Stretch(positions[start : start + len(lines[0])], *(line.tolist() for line in lines))

    tested = [stretch(window.start, window.forecast) for window in windows]
    page = partial(forecast_page, summary, stretch(0, values), stretch(len(values), *ends), tested, is_dated)
    rows = pa.table({name: _as_cells(future)} | columns)
    return Analysis(summary, page, table.paths, {"forecast": table_of("forecast", rows)})


def _as_cells(times: TimeArray) -> pa.Array | np.ndarray:
    if times.dtype.kind == "M":
        return pa.array(pd.DatetimeIndex(times).as_unit("us"))
    return times.astype(np.int64) if (times == np.round(times)).all() else times


def _obstacles(series: Series, first: int, period: int, method: str | None) -> list[str]:
    """What rules a method out: an error if it was asked for, and otherwise a note."""
    values, unit = series.values[first:], series.timeline.unit
    if method in (allowed := applicable_methods(values, period)):
        return []
    if method and not METHODS[method][2]:
        cause = f"{len(values)} points are too few for a trend"
    elif period == 1:
        cause = Hint("the dates show no season; give its length with {period}") if method else ""
    elif "additive" not in allowed:
        cause = f"a season of {counted(period, unit)} needs {2 * period} of them, and there are {len(values)}"
    elif "multiplicative" not in allowed:
        (when,) = time_texts(series.timeline.times(first + np.flatnonzero(values <= 0)[:1]))
        cause = f"a multiplicative season needs values above 0, and '{shorten(series.name)}' is not at {when}"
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
    is_real = ~series.is_filled[positions]
    actual = series.values[positions][is_real]
    forecast, lower, upper, naive = np.hstack([window[1:] for window in windows])[:, is_real]
    error, naive_error = (float(np.abs(actual - predicted).mean()) for predicted in (forecast, naive))
    coverage = float(np.mean((lower <= actual) & (actual <= upper)))
    return BackTest(len(windows), len(windows[0].forecast), error, naive_error, coverage)
