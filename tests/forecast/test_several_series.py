import numpy as np
import pandas as pd
import pytest

import umbel
from benchmarks.inputs import monthly


@pytest.fixture(scope="module")
def sales():
    return monthly(5, 40)


def test_each_series_gets_the_forecast_that_it_gets_alone(sales):
    result = umbel.forecast(sales.sample(frac=1, random_state=0), horizon=4)
    found = result.to_pandas()
    assert list(found) == ["product", "month", "forecast", "lower", "upper"]
    assert result.summary["series"] == 5
    for name, rows in sales.groupby("product"):
        alone = umbel.forecast(rows, horizon=4).to_pandas()
        assert found[found["product"] == name].drop(columns="product").reset_index(drop=True).equals(alone)


def test_the_threads_change_nothing(sales):
    assert umbel.forecast(sales, threads=1).to_pandas().equals(umbel.forecast(sales, threads=2).to_pandas())


def test_repeats_still_gives_the_total(sales):
    total = umbel.forecast(sales.groupby("month", as_index=False).sales.sum()).to_pandas()
    assert umbel.forecast(sales, repeats="sum").to_pandas().forecast.tolist() == pytest.approx(total.forecast, rel=1e-4)


def test_two_columns_and_numbered_stores_name_the_series(sales):
    rows = pd.concat([sales.assign(store=store, sales=sales.sales * store) for store in (1, 2)])
    found = umbel.forecast(rows, horizon=2).to_pandas().set_index(["store", "product", "month"]).forecast
    assert found[2].tolist() == pytest.approx(2 * found[1].to_numpy(), rel=1e-4)
    with pytest.raises(umbel.UmbelError, match="several rows"):
        umbel.forecast(rows, by="store")
    assert umbel.forecast(rows, by="store", repeats="sum").summary["series"] == 2


def test_a_series_that_is_too_short_or_stops_early_is_named(sales, tmp_path):
    rows = pd.concat([sales[:-6], sales[:2].assign(product="=new")])
    result = umbel.forecast(rows, out=tmp_path)
    assert "1 series could not be forecast: =new" in " ".join(result.notes)
    assert "stopped early, and go on from their own last time: product 4" in " ".join(result.notes)
    listed = pd.read_csv(tmp_path / "series.csv")
    assert listed["product"][0] == "'=new"
    assert "needs 3 points" in listed.note[0]
    assert listed.points[1:].tolist() == [40, 40, 40, 40, 34]


def test_years_by_country_and_codes_with_zeros():
    rows = pd.DataFrame({"code": np.repeat(["007", "010"], 12), "year": [*range(2010, 2022)] * 2})
    found = umbel.forecast(rows.assign(output=np.r_[np.arange(12) + 0.5, 100.5 - 2 * np.arange(12)]), horizon=1)
    assert found.to_pandas().to_dict("list")["code"] == ["007", "010"]
    assert found.to_pandas().year.tolist() == [2022, 2022]
    assert found.to_pandas().forecast.tolist() == pytest.approx([12.5, 76.5], abs=0.05)


def test_series_without_dates_are_each_in_order():
    rows = pd.DataFrame({"shop": ["a", "b"] * 12, "sales": np.tile([1.5, -1.5], 12) * np.repeat(np.arange(12), 2)})
    found = umbel.forecast(rows, by="shop", horizon=1).to_pandas()
    assert found.step.tolist() == [13, 13]
    assert found.forecast.tolist() == pytest.approx([18, -18], abs=0.05)


def test_intervals_hold_about_their_share_of_new_months():
    rows = monthly(120, 72, seed=11)
    is_new = rows.month >= "2020-07"
    found, actual = umbel.forecast(rows[~is_new], horizon=6, level=0.8).to_pandas(), rows[is_new]
    both = found.assign(month=pd.to_datetime(found.month)).merge(actual, on=["product", "month"])
    assert len(both) == 720
    assert both.sales.between(both.lower, both.upper).mean() == pytest.approx(0.8, abs=0.07)
