"""Declares `forecast`."""

from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from pydantic import Field

from umbel.core.ports import REPORTED_TABLE
from umbel.core.step import step
from umbel.steps.options import Column, Columns, Place, Rows, Seed, Shared, TableFormat, read

if TYPE_CHECKING:
    from umbel.results.analysis import Analysis


@step(out_name="{}-forecast", group="Mining")
def forecast(
    source: Rows,
    *,
    value: Column | None = None,
    horizon: Annotated[int, Field(ge=1, le=2000)] | None = None,
    date: Columns | None = None,
    by: Columns | None = None,
    method: Literal["auto", "simple", "holt", "damped", "additive", "multiplicative"] = "auto",
    period: Annotated[int, Field(ge=1, le=10_000)] | None = None,
    level: Annotated[float, Field(ge=0.5, le=0.99)] = 0.95,
    repeats: Literal["sum", "mean"] | None = None,
    keep_last: bool = False,
    out: Place | None = None,
    format: TableFormat = None,
    seed: Seed = 0,
    **options: Unpack[Shared],
) -> Annotated["Analysis", REPORTED_TABLE]:
    """Forecast one series or many by exponential smoothing, with intervals and a back-test.

    Parameters
    ----------
    value
        The column to forecast. By default the only one of numbers.
    horizon
        How many steps ahead. By default one season, or 10.
    date
        The column of times, or year,month. By default the only one of dates or years, or else the rows' order.
    by
        The columns that tell several series apart. By default those within which no date repeats.
    method
        additive and multiplicative are Holt-Winters. auto averages the methods, weighted by their AICc.
    period
        The steps in a season; 1 for none. By default it follows from the dates.
    level
        The share of outcomes that the interval should hold.
    repeats
        How to combine rows of one date.
    keep_last
        Use the last value as it is, even if it is so low that its period seems not to be over.
    out
        The folder for report.html and forecast.csv.
    seed
        Sets the simulation of the intervals.
    """
    from umbel.steps.forecast.fit import ForecastOptions, forecast_one
    from umbel.steps.forecast.series import observations_in
    from umbel.steps.forecast.several import forecast_each

    observed = observations_in(table := read(source, options), value, date, by, repeats, options.get("dates"))
    chosen = ForecastOptions(horizon, None if method == "auto" else method, period, level, seed, keep_last)
    return (forecast_each if observed.keys else forecast_one)(table, observed, chosen).saved_to(out, format)
