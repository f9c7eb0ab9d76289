import numpy as np
import pandas as pd
import pytest

import umbel


def seasonal(frequency, period, points, start="2015-01-01"):
    times, steps = pd.date_range(start, periods=points + 3, freq=frequency), np.arange(points + 3)
    values = (
        100
        + 0.5 * steps
        + 10 * np.sin(2 * np.pi * steps / period)
        + np.random.default_rng(0).normal(0, 0.2, points + 3)
    )
    rows = pd.DataFrame({"when": times, "sales": values})
    return rows[:points].copy(), rows[points:]


def test_air_passengers_match_r(public_data):
    result = umbel.forecast(public_data / "airpassengers/airline-passengers.csv", value="Passengers", horizon=3)
    assert result.to_pandas().forecast.tolist() == pytest.approx([447.056, 419.712, 464.867], rel=0.03)
    assert result.summary["back_test"]["error"] < result.summary["back_test"]["naive_error"]


@pytest.mark.parametrize(
    ("frequency", "period"), [("MS", 12), ("ME", 12), ("QS", 4), ("W", 52), ("D", 7), ("B", 5), ("h", 24)]
)
def test_the_dates_give_the_season_and_go_on(frequency, period):
    past, future = seasonal(frequency, period, max(4 * period, 40))
    result = umbel.forecast(past.drop(index=[9, 17]).sample(frac=1, random_state=0), horizon=3)
    assert result.summary["period"] == period
    assert "had no value" in result.notes[0]
    assert pd.to_datetime(result.to_pandas().when).tolist() == future.when.tolist()
    assert result.to_pandas().forecast.tolist() == pytest.approx(future.sales.tolist(), abs=1.5)


@pytest.mark.parametrize("spelling", ["%Y-%m", "%m/%Y", "%b-%y", "%B %Y", "%d.%m.%Y", "%Y%m%d", "%Y%m"])
def test_spellings_of_a_month(spelling):
    past, _ = seasonal("MS", 12, 36)
    assert (
        umbel.forecast(past.assign(when=past.when.dt.strftime(spelling)))
        .to_pandas()
        .equals(umbel.forecast(past).to_pandas())
    )


def test_units_do_not_matter():
    past, _ = seasonal("QS", 4, 30)
    small, large = (
        umbel.forecast(past.assign(sales=past.sales * unit)).to_pandas().upper / unit for unit in (1e-6, 1e9)
    )
    assert small.tolist() == pytest.approx(large.tolist(), rel=1e-3)


def test_a_random_walks_interval_is_the_known_one():
    walk = np.random.default_rng(1).normal(size=1500).cumsum()
    found = umbel.forecast(pd.DataFrame({"x": walk}), method="simple", horizon=9).to_pandas()
    assert ((found.upper - found.lower) / 2).tolist() == pytest.approx(1.96 * np.sqrt(np.arange(1, 10)), rel=0.1)


def test_repeated_dates():
    past, _ = seasonal("MS", 12, 30)
    twice = pd.concat([past, past])
    with pytest.raises(umbel.UmbelError, match="30 months with several rows, first 2015-01-01"):
        umbel.forecast(twice)
    assert umbel.forecast(twice, repeats="sum").to_pandas().forecast.tolist() == pytest.approx(
        2 * umbel.forecast(past).to_pandas().forecast, rel=1e-3
    )


@pytest.mark.parametrize(("points", "first", "words"), [(20, 90, "needs 24 of them"), (36, 0, "values above 0")])
def test_what_rules_a_method_out(points, first, words):
    past, _ = seasonal("MS", 12, points)
    past.loc[0, "sales"] = first
    assert words in umbel.forecast(past).notes[0]
    with pytest.raises(umbel.UmbelError, match=words):
        umbel.forecast(past, method="multiplicative")


@pytest.mark.parametrize("value", [0, 7])
def test_a_constant_stays(value):
    past, _ = seasonal("MS", 12, 30)
    assert umbel.forecast(past.assign(sales=value)).to_pandas().upper.tolist() == pytest.approx([value] * 12, abs=1e-3)


@pytest.mark.parametrize("month", ["%b", "%m"])
def test_a_year_and_a_month_apart(month, tmp_path):
    past, _ = seasonal("MS", 12, 36)
    rows = pd.DataFrame({"Year": past.when.dt.year, "Month": past.when.dt.strftime(month), "sales": past.sales})
    rows[::-1].to_csv(path := tmp_path / "sales.csv", index=False)
    assert umbel.forecast(path).to_pandas().forecast.tolist() == pytest.approx(
        umbel.forecast(past).to_pandas().forecast, rel=1e-3
    )


@pytest.mark.parametrize("mark", "/-")
def test_fiscal_years(mark):
    rows = pd.DataFrame({"fy": [f"20{one:02}{mark}{one + 1:02}" for one in range(12)], "sales": np.arange(12) * 1.5})
    assert umbel.forecast(rows, horizon=2).to_pandas().fy.tolist() == [2012, 2013]


def test_a_long_season_is_kept():
    past, _ = seasonal("W", 52, 156)
    noisy = past.assign(sales=past.sales + np.random.default_rng(1).normal(0, 1.5, 156))
    assert umbel.forecast(noisy).summary["method"] in ("additive", "multiplicative")


def test_a_stray_date_is_named():
    past, _ = seasonal("D", 7, 60)
    past.loc[5, "when"] = pd.Timestamp("2051-01-06")
    with pytest.raises(umbel.UmbelError, match="and 2051-01-06"):
        umbel.forecast(past)


@pytest.mark.parametrize("share", [0.0, 0.1, 0.6])
def test_a_month_that_is_not_over_does_not_drag_the_forecast_down(share):
    past, future = seasonal("MS", 12, 48)
    past.loc[47, "sales"] *= share
    result = umbel.forecast(past, horizon=3)
    assert result.to_pandas().forecast.tolist() == pytest.approx(future.sales.tolist(), abs=1.5)
    assert "may not be over" in result.notes[0]
    assert not any("may not be over" in note for note in umbel.forecast(past, keep_last=True).notes)
    both = umbel.forecast(pd.concat([past.assign(shop="cut"), seasonal("MS", 12, 48)[0].assign(shop="whole")]))
    assert [note for note in both.notes if "may not be over: cut." in note]


def test_a_usual_low_is_kept():
    months = pd.date_range("2020", periods=48, freq="MS")
    sales = np.where(months.month == 12, 10, 100) + np.random.default_rng(0).normal(0, 1, 48)
    sparse = np.append(np.random.default_rng(0).poisson(0.7, 46), [3, 0])
    for values in (sales, sparse):
        assert "may not be over" not in str(umbel.forecast(pd.DataFrame({"when": months, "sales": values})).notes)


def test_a_code_for_a_blank_is_a_gap():
    past, _ = seasonal("MS", 12, 48)
    coded, blank = (past.assign(sales=past.sales.mask(past.index == 30, cell)) for cell in (-999, np.nan))
    assert umbel.forecast(coded).to_pandas().equals(umbel.forecast(blank).to_pandas())


@pytest.mark.parametrize(("frequency", "years", "base"), [("D", 3, 500), ("B", 2.2, 500), ("D", 5, 0)])
def test_days_follow_the_year_as_well_as_the_week(frequency, years, base):
    days = pd.date_range("2020", pd.Timestamp("2020") + pd.Timedelta(days=365 * (years + 1)), freq=frequency)
    elapsed = np.asarray((days - days[0]).days)
    truth = base + 0.05 * elapsed + 40 * (days.dayofweek > 3) + 150 * np.sin(2 * np.pi * elapsed / 365.25)
    rows = pd.DataFrame({"when": days, "sales": truth + np.random.default_rng(0).normal(0, 10, len(days))})
    found = umbel.forecast(rows[:-250], horizon=250).to_pandas()
    assert np.abs(found.forecast - truth[-250:]).mean() < 20


def test_a_wandering_series_gets_no_yearly_cycle():
    walk = 500 + np.random.default_rng(0).normal(size=1200).cumsum()
    assert umbel.forecast(pd.DataFrame({"when": pd.date_range("2020", periods=1200), "sales": walk})).notes == []


@pytest.mark.parametrize("slope", [0, 5])
def test_an_exact_series_has_no_error(slope):
    rows = pd.DataFrame({"when": pd.date_range("2020", periods=36, freq="MS"), "sales": 7 + slope * np.arange(36)})
    result = umbel.forecast(rows, horizon=2)
    assert result.to_pandas().forecast.tolist() == [7 + 36 * slope, 7 + 37 * slope]
    assert (result.summary["back_test"]["error"], result.summary["back_test"]["coverage"]) == (0, 1)
