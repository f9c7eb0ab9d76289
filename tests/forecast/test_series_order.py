"""Series that have bare names of months, weekdays or quarters for their times."""

import calendar

import numpy as np
import pandas as pd
import pytest

import umbel

MONTHS, DAYS = list(calendar.month_name)[1:], list(calendar.day_name)
NAMES = [MONTHS, [name[:3] for name in MONTHS[3:] + MONTHS * 2], DAYS * 2, DAYS[:5] * 3, ["Q1", "Q2", "Q3", "Q4"] * 4]
NAMES += [["Okt.", "Nov.", "Dez.", "Jan.", "Feb.", "Mär."], [*range(5, 13), *range(1, 9)]]


def rising(names):
    return pd.DataFrame({"month": names, "sales": 100 + 2 * np.arange(len(names)) + np.sin(np.arange(len(names)))})


def forecast(table):
    return umbel.forecast(table, value="sales", horizon=2, method="simple").to_pandas().forecast.tolist()


@pytest.mark.parametrize("names", NAMES)
def test_the_newest_may_come_first(names):
    table = rising(names)
    assert forecast(table[::-1]) == forecast(table) == forecast(table[["sales"]])


def test_names_in_no_order_are_refused():
    with pytest.raises(umbel.UmbelError, match="not in the order of 'month'"):
        forecast(rising(MONTHS).sort_values("month"))


def test_months_that_run_backwards_within_years_are_refused():
    with pytest.raises(umbel.UmbelError, match="oldest row first"):
        forecast(rising(MONTHS[::-1] * 2).assign(fiscal_year=np.repeat(["FY22", "FY23"], 12)))
