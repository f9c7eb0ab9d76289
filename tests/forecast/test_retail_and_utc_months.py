"""Months of whole weeks, and months of a zone that arrive in UTC."""

import numpy as np
import pandas as pd
import pytest

import umbel


def table(times):
    return pd.DataFrame({"when": times, "sales": 100 + np.random.default_rng(0).normal(size=len(times))})


def next_times(times, **options):
    return umbel.forecast(table(times), horizon=14, method="simple", **options).to_pandas().when.tolist()


def ends_of(weeks, start="2022-01-01"):
    return pd.Timestamp(start) + pd.to_timedelta(7 * np.cumsum(weeks), unit="D")


@pytest.mark.parametrize("quarter", [[4, 4, 5], [4, 5, 4], [5, 4, 4]])
@pytest.mark.parametrize("start", ["2022-01-01", "2019-02-03", "2020-06-17"])
@pytest.mark.parametrize("has_long_year", [False, True])
def test_a_retail_calendar_goes_on(quarter, start, has_long_year):
    weeks = np.array(quarter * 15)
    weeks[11] += has_long_year
    dates = ends_of(weeks, start)
    assert next_times(dates[:-14]) == next_times(dates[:-14].delete(5)) == dates[-14:].tolist()


@pytest.mark.parametrize("repeats", [None, "sum"])
def test_uneven_periods_are_not_called_repeats(repeats):
    with pytest.raises(umbel.UmbelError, match="uneven"):
        next_times(ends_of([4, 4, 5, 5, 4, 4, 4, 5, 4, 4, 5, 4] * 2), repeats=repeats)


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Asia/Kolkata", "America/Lima"])
@pytest.mark.parametrize("frequency", ["MS", "ME", "QS", "QE", "BMS", "BME", "SMS", "WOM-1MON"])
def test_midnights_of_a_zone_with_no_daylight_saving(zone, frequency):
    for end in ("2023-12-31", "2024-01-31", "2023-02-28", "2024-04-30"):
        future = pd.date_range(end, periods=14, freq=frequency, tz=zone)
        past = pd.date_range(end=future[0], periods=31, freq=frequency)[:-1]
        assert next_times(past.tz_convert("UTC")) == future.tolist()
