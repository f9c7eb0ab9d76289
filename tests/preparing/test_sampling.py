import hashlib

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import umbel
from tests.preparing.checks import rows, same
from umbel import UmbelError


@pytest.fixture
def people():
    random = np.random.default_rng(0)
    kind = random.choice(["a", "b", "c", None], 1000, p=[0.6, 0.25, 0.1, 0.05])
    return pd.DataFrame(
        {"n": range(1000), "kind": kind, "x": random.normal(size=1000).round(1), "home": random.integers(0, 90, 1000)}
    )


def tickets(keys, seed):
    """The documented lottery: the first 52 bits of an MD5 digest."""
    return np.array([int(hashlib.md5(f"{key}:{seed}".encode()).hexdigest()[:13], 16) / 2**52 for key in keys])


def test_a_sample_is_the_lowest_tickets(people):
    expected = people.assign(ticket=tickets(people.n, "3.0")).nsmallest(120, "ticket").sort_index()
    same(umbel.sample(people, rows=120, seed=3), expected.drop(columns="ticket"))


def test_strata_keep_their_shares(people):
    found, kinds = rows(umbel.sample(people, share=0.2, by="kind")), people.kind.fillna("")
    counts = found.kind.fillna("").value_counts()
    assert len(found) == 200
    assert (abs(counts - kinds.value_counts() * 0.2) < 1).all()
    ranks = pd.Series(tickets(people.n, "0.0")).groupby(kinds).rank()
    assert found.n.tolist() == people.n[ranks <= kinds.map(counts)].tolist()


def test_with_replacement(people):
    drawn = np.sort((tickets(range(1500), 5) * 1000).astype(int))
    same(umbel.sample(people, rows=1500, replace=True, seed=5), people.iloc[drawn])


@pytest.mark.parametrize(("replace", "size"), [(False, "min"), (True, "max")])
def test_balanced_classes(people, replace, size):
    counts = rows(umbel.sample(people, by="kind", balance="rows", replace=replace)).kind.value_counts(dropna=False)
    assert counts.tolist() == [people.kind.value_counts(dropna=False).agg(size)] * 4


def test_balanced_weights(people):
    kinds = people.kind.fillna("")
    same(
        umbel.sample(people, by="kind", balance="weights"), people.assign(weight=250 / kinds.map(kinds.value_counts()))
    )


def test_the_match_is_measured(people):
    table = umbel.sample(people, rows=100)
    found = {one["column"]: one for one in table.summary["facts"]["The sample against the whole"]}
    drawn = rows(table)
    assert found["x"]["distance"] == pytest.approx(stats.ks_2samp(people.x, drawn.x).statistic)
    shares = [one.kind.value_counts(normalize=True, dropna=False) for one in (people, drawn)]
    assert found["kind"]["distance"] == pytest.approx(shares[0].sub(shares[1], fill_value=0).abs().sum() / 2)
    assert table.notes == []


def test_a_sample_that_differs_is_named(people):
    frame = people.assign(y=people.x + 5 * (people.kind == "c"))
    assert "differs from the whole, beyond chance, in y" in umbel.sample(frame, by="kind", balance="rows").notes[0]


def test_split_is_a_partition(people):
    train, test = map(rows, umbel.split(people, test=0.3, by="kind"))
    assert sorted([*train.n, *test.n]) == people.n.tolist()
    assert (abs(test.kind.value_counts() - people.kind.value_counts() * 0.3) < 1).all()


def test_split_by_group_and_by_time(people):
    train, test = map(rows, umbel.split(people, group="home"))
    assert not set(train.home) & set(test.home)
    train, test = umbel.split(people, order="x", test=0.1)
    cut = people.x.sort_values().iloc[899]
    same(test, people[people.x > cut])
    same(train, people[people.x <= cut])


def test_copies_of_a_row_stay_on_one_side(people):
    train, test = map(rows, umbel.split(umbel.sample(people, replace=True)))
    assert not set(train.n) & set(test.n)


def test_folds(people):
    found = rows(umbel.folds(people, k=7, by="kind"))
    counts = pd.crosstab(found.kind.fillna(""), found.fold)
    assert (counts.max(axis=1) - counts.min(axis=1)).max() == 1
    assert np.ptp(counts.sum()) == 1
    assert rows(umbel.folds(people, group="home")).groupby("home").fold.nunique().max() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "how large"),
        ({"rows": 1001}, "--replace"),
        ({"rows": 2, "share": 0.1}, "not both"),
        ({"share": 1e-5}, "no row"),
    ],
)
def test_refusals(people, options, message):
    with pytest.raises(UmbelError, match=message):
        umbel.sample(people, **options)
