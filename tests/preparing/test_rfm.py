import numpy as np
import pandas as pd
import pytest

import umbel
from umbel import UmbelError


def purchases(seed=0, start="1998-06-01"):
    random = np.random.default_rng(seed)
    days = pd.Timestamp(start) + pd.to_timedelta(random.integers(1000, size=2000), "D")
    frame = pd.DataFrame({"customer": random.integers(150, size=2000), "day": days})
    return frame.assign(amount=random.lognormal(3, 1, 2000).round(2), receipt=random.integers(5, size=2000))


def by_pandas(frame, end=None):
    groups = frame.groupby("customer", sort=False)
    recency = ((end or frame.day.max()) - groups.day.max()).dt.days
    return pd.DataFrame({"recency": recency, "frequency": groups.size(), "value": groups.amount.sum()}).reset_index()


@pytest.mark.parametrize("spelling", [None, "%y%m%d", "%Y%m%d", "%d/%m/%Y", "%Y-%m-%d 13:30"])
def test_it_agrees_with_pandas_however_dates_are_written(spelling, tmp_path):
    source = frame = purchases()
    if spelling:
        frame.assign(day=frame.day.dt.strftime(spelling)).to_csv(source := tmp_path / "a.csv", index=False)
    pd.testing.assert_frame_equal(umbel.rfm(source, by="customer").to_pandas(), by_pandas(frame), check_dtype=False)


def test_a_given_day_and_orders_of_several_lines():
    frame, end = purchases(), pd.Timestamp("2000-01-15")
    found, early = (
        umbel.rfm(frame, by="customer", as_of="2000-01-15", order="receipt").to_pandas(),
        frame[frame.day <= end],
    )
    expected = by_pandas(early, end).assign(
        frequency=early.groupby("customer", sort=False).receipt.nunique().to_numpy()
    )
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_next_years_transactions_count_to_their_own_last_day(tmp_path):
    umbel.cluster(umbel.rfm(purchases(), by="customer"), k=2, id="customer", out=tmp_path)
    assigned = umbel.assign(tmp_path, later := purchases(1, "2010-01-01"))
    assert assigned.to_pandas().recency.tolist() == by_pandas(later).recency.tolist()


@pytest.mark.parametrize("as_of", ["2000-01-15", "2001-12-31"])
def test_a_given_day_does_not_cut_off_later_tables(as_of):
    result = umbel.cluster(first := umbel.rfm(purchases(), by="customer", as_of=as_of), k=2, id="customer")
    later = pd.concat([purchases(), purchases(1, "2001-06-01")], ignore_index=True)
    for transactions, expected in ((purchases(), first.to_pandas()), (later, by_pandas(later))):
        found = result.assign(transactions).to_pandas()[expected.columns]
        pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_the_banks_transactions_as_they_are(public_data):
    frame = pd.read_csv(path := public_data / "berka/trans_part.asc.gz", sep=";", low_memory=False)
    expected = by_pandas(
        frame.assign(customer=frame.account_id, day=pd.to_datetime(frame.date.astype(str), format="%y%m%d"))
    )
    np.testing.assert_allclose(umbel.rfm(path, by="account_id").to_pandas(), expected)


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"total": 1.5}, {}, "could be amount, total"),
        ({}, {"date": "receipt"}, "which is no date"),
        ({"day": ["2026-01-05", "2026-02-30"] * 1000}, {}, "2026-02-30"),
        ({}, {"as_of": "soon"}, "not a date"),
        ({}, {"as_of": "1990-01-01"}, "No transaction"),
    ],
)
def test_what_it_cannot_tell(change, options, words):
    with pytest.raises(UmbelError, match=words):
        umbel.rfm(purchases().assign(**change), by="customer", **options)
