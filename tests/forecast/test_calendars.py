"""The next dates of a series, against those of pandas' own calendars."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries.holiday import USFederalHolidayCalendar

import umbel

AHEAD = 14


def table(times):
    return pd.DataFrame({"when": times, "sales": 100 + np.random.default_rng(0).normal(size=len(times))})


def forecast(source, **options):
    return umbel.forecast(source, horizon=AHEAD, method="simple", **options)


def next_times(source, **options):
    return forecast(source, **options).to_pandas().iloc[:, 0].tolist()


def split(times):
    return times[:-AHEAD], times[-AHEAD:]


CALENDARS = ["MS", "ME", "BME", "BMS", "BQE", "QS-FEB", "BYE", "SME", "SMS", "SMS-16", "WOM-3FRI", "LWOM-THU"]
CALENDARS += ["W-WED", "2W-FRI", "4W-MON", "13W-SAT", "10D", "30D", "36h", "B", "bh", "15min"]


@pytest.mark.parametrize("frequency", CALENDARS)
def test_any_calendar_goes_on_from_any_start(frequency):
    random = np.random.default_rng(0)
    for days in random.integers(5000, size=3):
        start = pd.Timestamp("2005-01-01") + pd.Timedelta(days=days)
        past, future = split(pd.date_range(start, periods=random.integers(90, 120), freq=frequency))
        result = forecast(table(past.delete([5, 20])).sample(frac=1, random_state=0))
        assert result.to_pandas().when.tolist() == future.tolist()
        assert result.summary["points"] == len(past)


def rolled(days, offset):
    months = pd.date_range("2020-01-01", periods=40, freq="MS")
    return pd.DatetimeIndex(
        [offset(month.replace(day=min(day, month.days_in_month))) for month in months for day in days]
    )


OWN_CALENDARS = {
    "pay days": (rolled([15, 31], pd.offsets.BDay().rollback), 24),
    "the 1st or the working day before": (rolled([1], pd.offsets.BDay().rollback), 12),
    "the 25th or the working day after": (rolled([25], pd.offsets.BDay().rollforward), 12),
    "the 30th": (rolled([30], pd.Timestamp), 12),
    "the 5th and the 20th": (rolled([5, 20], pd.Timestamp), 24),
    "thrice a month": (rolled([1, 11, 21], pd.Timestamp), 36),
    "month ends at a time of day": (rolled([31], lambda day: day.replace(hour=18)), 12),
    "three days a week": (pd.bdate_range("2024-01-01", periods=50, freq="C", weekmask="Mon Wed Fri"), 3),
}


@pytest.mark.parametrize("name", OWN_CALENDARS)
def test_calendars_that_pandas_has_no_name_for(name):
    times, period = OWN_CALENDARS[name]
    past, future = split(times)
    result = forecast(table(past))
    assert (result.to_pandas().when.tolist(), result.summary["period"]) == (future.tolist(), period)


def test_holidays_in_the_past_do_not_move_the_future():
    first_open_day = pd.offsets.CustomBusinessMonthBegin(calendar=USFederalHolidayCalendar())
    past = pd.date_range("2019-01-01", "2024-01-31", freq=first_open_day)
    assert next_times(table(past)) == pd.date_range("2024-02-01", periods=AHEAD, freq="BMS").tolist()
    fridays, future = split(pd.date_range("2024-03-29", periods=40, freq="W-FRI"))
    assert next_times(table(fridays[1:].insert(0, pd.Timestamp("2024-03-28")))) == future.tolist()


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Pacific/Auckland", "Asia/Kolkata"])
@pytest.mark.parametrize(("frequency", "last"), [("MS", "2024-12-01"), ("D", "2024-10-20"), ("B", "2024-10-21")])
def test_local_midnights(zone, frequency, last, tmp_path):
    past = pd.date_range(end=last, periods=48 if frequency == "MS" else 250, freq=frequency, tz=zone)
    future = pd.date_range(last, periods=AHEAD + 1, freq=frequency, tz=zone)[1:]
    assert next_times(table(past)) == future.tolist()
    table(past).to_csv(tmp_path / "sales.csv", index=False)
    table(past).to_parquet(tmp_path / "sales.parquet")
    for name in ("csv", "parquet"):
        result = forecast(tmp_path / f"sales.{name}", out=tmp_path / name)
        written = pd.read_csv(tmp_path / name / "forecast.csv").when.str[:10].tolist()
        assert written == [row["when"] for row in result.summary["forecast"]] == future.strftime("%Y-%m-%d").tolist()


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "Australia/Sydney"])
def test_local_midnights_that_were_stored_in_utc(zone):
    past, future = split(pd.date_range("2021-01-01", periods=50, freq="MS", tz=zone))
    assert next_times(table(past.tz_convert("UTC"))) == future.tz_localize(None).tolist()


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("end", ["2024-03-31 09:00", "2024-04-02", "2024-10-27 09:00", "2024-10-29"])
def test_hours_across_a_change_of_the_clocks(end, as_text):
    past, future = split(pd.date_range(end=end, periods=120, freq="h", tz="Europe/Berlin"))
    result = forecast(table(past.astype(str) if as_text else past))
    assert result.to_pandas().when.tolist() == future.tolist()
    assert [pd.Timestamp(row["when"]) for row in result.summary["forecast"]] == future.tolist()
    assert (result.summary["points"], result.summary["period"]) == (len(past), 24)
    assert not any("no value" in note for note in result.notes)


def test_shifts_keep_to_the_local_clock():
    past, future = split(pd.date_range("2024-03-20", "2024-10-29", freq="6h").tz_localize("Europe/Berlin"))
    assert next_times(table(past)) == future.tolist()


@pytest.mark.parametrize("kind", [int, str])
@pytest.mark.parametrize(
    ("spelling", "start", "frequency"),
    [
        ("%y%m%d", "2020-01-01", "MS"),
        ("%y%m%d", "2019-11-01", "D"),
        ("%y%m%d", "1998-01-31", "ME"),
        ("%y%m%d", "2003-01-06", "W-MON"),
        ("%y%m%d", "1967-01-01", "MS"),
        ("%d%m%y", "2021-01-01", "MS"),
        ("%m%d%Y", "2021-01-01", "D"),
        ("%Y%m", "2001-01-01", "MS"),
        ("%G%V", "2020-06-01", "W-MON"),
    ],
)
def test_dates_in_digits_alone(spelling, start, frequency, kind):
    past, future = split(pd.date_range(start, periods=60, freq=frequency))
    assert next_times(table([kind(text) for text in past.strftime(spelling)])[::-1]) == future.tolist()


def test_two_digit_years_do_not_start_in_the_future():
    past, future = split(pd.date_range("1960-01-01", periods=150, freq="MS"))
    assert next_times(table(past.strftime("%b-%y"))) == future.tolist()


@pytest.mark.parametrize("name", ["Date", "x"])
@pytest.mark.parametrize("frequency", ["MS", "W", "D", "h"])
def test_excel_serials_newest_first(name, frequency):
    past, future = split(pd.date_range("2021-01-01", periods=70, freq=frequency))
    rows = table((past - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).rename(columns={"when": name})[::-1]
    for options in ({}, {"value": "sales"}, {"date": name}):
        assert next_times(rows, **options) == future.tolist()


def test_amounts_and_row_numbers_are_no_dates():
    rows = pd.DataFrame({"ticket": np.arange(45_000, 45_030), "sales": np.linspace(30_000, 50_000, 30).round()})
    assert next_times(rows, value="sales")[0] == next_times(rows[["sales"]])[0] == 31


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (range(30, 0, -1), "Give --date 'when'"),
        ([f"{month} {year}" for year in range(2024, 2014, -1) for month in ("Okt", "Mai", "Mär")], "newest row"),
        ([*pd.date_range("2024-01-01", periods=29).astype(str), "2024-02-31"], "2024-02-31"),
    ],
)
def test_rows_are_not_taken_in_order_against_a_column(times, words):
    with pytest.raises(umbel.UmbelError, match=words):
        forecast(table(times), value="sales")


def test_times_that_end_in_the_name_of_a_zone():
    past, future = split(pd.date_range("2021-01-01", periods=50, freq="MS", tz="Europe/Berlin"))
    assert next_times(table(past.strftime("%Y-%m-%d %H:%M:%S %Z"))) == future.tz_localize(None).tolist()


@pytest.mark.parametrize("unit", ["s", "ms"])
def test_unix_times(unit):
    past, future = split(pd.date_range("2021-01-01", periods=50, freq="MS", unit=unit))
    assert next_times(table(past.astype("int64"))[::-1]) == future.tolist()


@pytest.mark.parametrize(("start", "frequency"), [("2020-01-01", "MS"), ("2019-10-01", "D")])
def test_six_digits_that_fit_two_readings(start, frequency):
    past, future = split(pd.date_range(start, periods=12 + AHEAD, freq=frequency))
    result = forecast(table(past.strftime("%y%m%d").astype(int)))
    assert result.to_pandas().when.tolist() == future.tolist()
    assert f"{past[-1]:%y%m%d is %Y-%m-%d}" in result.notes[0]


def test_one_saturday_does_not_open_the_rest():
    past, future = split(pd.date_range("2024-01-01", periods=74, freq="B"))
    result = forecast(table(past.union(pd.DatetimeIndex(["2024-01-20"]))))
    assert (result.to_pandas().when.tolist(), "2024-01-20" in result.notes[0]) == (future.tolist(), True)


def test_a_logger_that_is_a_little_late():
    lateness = pd.to_timedelta(np.random.default_rng(0).integers(30, size=100), "s")
    summary = forecast(table(pd.date_range("2024-01-01", periods=100, freq="h") + lateness)).summary
    assert (summary["unit"], summary["period"], summary["points"]) == ("hour", 24, 100)
