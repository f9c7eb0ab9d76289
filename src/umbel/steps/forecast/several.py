"""Forecasts each of a table's series."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from umbel.core import progress
from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, counted, listing
from umbel.core.hints import Hint
from umbel.core.threads import map_in_threads
from umbel.lazy.notes import reading_notes, source_of
from umbel.lazy.table import free_name
from umbel.results.analysis import Analysis
from umbel.steps.forecast.fit import Forecast, ForecastOptions, forecast_of
from umbel.steps.forecast.keys import group_numbers
from umbel.steps.forecast.page import several_page
from umbel.steps.forecast.series import Observations
from umbel.steps.forecast.summary import SeriesLine, SeveralSummary
from umbel.tables.table import Column, Table, table_of

_SERIES_IN_A_BATCH, _MOST_LISTED, _MOST_DRAWN = 100, 200, 6


def forecast_each(table: Table, observed: Observations, options: ForecastOptions) -> Analysis:
    """A series that cannot be forecast is listed with the reason, and does not stop the others."""
    numbers = group_numbers(observed.keys)
    groups = np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])
    firsts = np.array([rows[0] for rows in groups])
    cells = zip(
        *(key.values.take(firsts).cast(pa.large_string()).fill_null("").to_pylist() for key in observed.keys),
        strict=True,
    )
    names = [", ".join(own) or "(blank)" for own in cells]
    outcomes = list(_outcomes(observed, groups, options))
    made = {place: own for place, own in enumerate(outcomes) if isinstance(own, Forecast)}
    failed = {names[place]: own for place, own in enumerate(outcomes) if isinstance(own, UmbelError)}
    if not made:
        raise next(iter(failed.values())).restated(f"No series can be forecast. For '{names[0]}': ")
    lines = [_line(name, own) for name, own in zip(names, outcomes, strict=True)]
    largest = sorted(made, key=lambda place: -abs(lines[place].next or 0))
    tests = [own.back_test for own in made.values() if own.back_test]
    first = next(iter(made.values()))
    summary = SeveralSummary(
        observed.name, first.time_name, [key.name for key in observed.keys], len(made), options.level,
        dict(Counter(own.fit.method for own in made.values()).most_common()), len(tests),
        sum(test.error <= test.naive_error for test in tests),
        float(np.mean([test.coverage for test in tests])) if tests else None,
        [lines[place] for place in largest[:_MOST_LISTED]],
        notes=[*reading_notes(table), *observed.notes, *_notes(made, names, failed)], source=source_of(table),
    )  # fmt: skip
    rows = pa.concat_tables([own.rows() for own in made.values()], promote_options="permissive")
    owners = firsts[list(made)].repeat([len(own.future) for own in made.values()])
    facts = pa.Table.from_pylist([vars(line) for line in lines]).drop_columns("name")
    tables = {
        "forecast": _keyed("forecast", observed.keys, owners, rows),
        "series": _keyed("series", observed.keys, firsts, facts),
    }
    drawn = {names[place]: made[place].curves() for place in largest[:_MOST_DRAWN]}
    return Analysis(summary, partial(several_page, summary, drawn), table.paths, tables)


def _outcomes(
    observed: Observations, groups: Sequence[Ints], options: ForecastOptions
) -> Iterator[Forecast | UmbelError]:
    def attempt(rows: Ints) -> Forecast | UmbelError:
        try:
            return forecast_of(observed.series(rows), options)
        except UmbelError as error:
            return error

    for first in range(0, len(groups), _SERIES_IN_A_BATCH):
        progress.stage(f"Forecasting series {first + 1:,} of {len(groups):,}")
        yield from map_in_threads(attempt, groups[first : first + _SERIES_IN_A_BATCH])


def _line(name: str, outcome: Forecast | UmbelError) -> SeriesLine:
    if isinstance(outcome, UmbelError):
        return SeriesLine(name, note=outcome.message)
    test, note = outcome.back_test, " ".join(outcome.notes) or None
    line = SeriesLine(name, len(outcome.values), outcome.fit.method, float(outcome.ends["forecast"][0]), note=note)
    return replace(line, error=test.error, naive_error=test.naive_error, coverage=test.coverage) if test else line


def _notes(made: dict[int, Forecast], names: list[str], failed: dict[str, UmbelError]) -> Iterator[str]:
    if failed:
        name, error = next(iter(failed.items()))
        yield f"{len(failed):,} series could not be forecast: {listing(failed, 5)}. For '{name}': " + error.message
    if gaps := [names[place] for place, own in made.items() if own.series.is_filled[:-1].any()]:
        yield (
            f"{len(gaps):,} series had gaps, which were filled from their neighbours: {listing(gaps, 5)}. "
            "If a gap means that nothing happened, give it a row with 0."
        )
    if short := [names[place] for place, own in made.items() if own.is_last_incomplete]:
        note = f"{len(short):,} series ended so low that the last period may not be over: {listing(short, 5)}. "
        yield note + Hint("Its forecast was used instead. If those values are real, give {keep_last}.")
    if poor := [names[place] for place, own in made.items() if own.back_test and own.back_test.is_far_worse]:
        yield f"In the back-test, repeating the past did far better for {len(poor):,} series: {listing(poor, 5)}."
    latest = max(own.future[0] for own in made.values())
    if early := [names[place] for place, own in made.items() if own.future[0] < latest]:
        yield f"{len(early):,} series stopped early, and go on from their own last time: {listing(early, 5)}."
    if noted := sum(bool(own.notes) for own in made.values()):
        yield f"The table 'series' has a line for each series, and {counted(noted, 'note')} on them."


def _keyed(name: str, keys: list[Column], owners: Ints, rows: pa.Table) -> Table:
    """With the series' own cells in front."""
    table = table_of(name, rows)
    named = [replace(key.taken(owners), name=free_name(key.name, table.by_name)) for key in keys]
    return replace(table, columns=[*named, *table.columns])
