import numpy as np
import pytest

from umbel.columns.kinds import kind_of
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import open_table

RANDOM = np.random.default_rng(0)
CASES = [
    ("n", np.arange(500), "id"),
    ("n", RANDOM.permutation(3000)[:500], "id"),
    ("n", np.r_[1:201, 1:151, 1:151], "id"),
    ("StoreID", RANDOM.integers(9, size=500), "id"),
    ("zip", RANDOM.integers(10_000, 10_040, 500), "id"),
    ("n", RANDOM.integers(10**7, 10**8, 500), "id"),
    ("store_code", RANDOM.choice([101, 102, 205, 310, 990], 500), "category"),
    ("phone", RANDOM.poisson(3, 500), "measurement"),
    ("price index", RANDOM.integers(80, 130, 500), "measurement"),
    ("income", RANDOM.lognormal(10, 1, 500).astype(int), "measurement"),
    ("score", RANDOM.integers(1, 11, 500), "measurement"),
    ("n", RANDOM.standard_normal(500) * 1e90, "measurement"),
    ("n", RANDOM.integers(1990, 2025, 500), "year"),
    ("n", 930_000 + 100 * RANDOM.integers(1, 13, 500) + RANDOM.integers(1, 29, 500), "date"),
    ("n", RANDOM.integers(2, size=500), "category"),
    ("n", RANDOM.choice(list("abcdef"), 500), "category"),
    ("n", [f"A{number}" for number in range(500)], "id"),
    ("n", [f"this is sentence {number} here" for number in range(500)], "text"),
    ("n", [3.5] * 499 + [None], "constant"),
    ("n", [None] * 500, "empty"),
]


@pytest.mark.parametrize(("name", "cells", "kind"), CASES, ids=[f"{case[0]} {case[2]}" for case in CASES])
def test_kind(name, cells, kind):
    assert kind_of(open_table({name: cells}, ReadOptions()).columns[0]).kind == kind
