"""A server groups subjects and refits a split's preparation as DuckDB does."""

import pandas as pd
import pytest

import umbel
from tests.classify.test_subjects import visits
from tests.servers.test_conformance import assert_same

ROWS = visits(patients=24, each=3)[["patient_id", "x0", "x1", "y"]].round(4)
COPIES = pd.concat([ROWS.drop(columns="patient_id")] * 2, ignore_index=True)

CHAINS = {
    "dropped subjects": (ROWS, lambda rows: umbel.split(umbel.select(umbel.scale(rows), drop="patient_id"), by="y")),
    "mixed strata": (ROWS.assign(y=ROWS.x0.round(2) * 100 % 3 == 0), lambda rows: umbel.folds(rows, k=2, by="y")),
    "sums": (ROWS, lambda rows: umbel.split(umbel.aggregate(umbel.scale(rows), by="patient_id", columns="x0=mean"))),
    "copies": (COPIES, umbel.split),
    "codes": (ROWS.assign(who="P" + ROWS.patient_id.astype(str)).drop(columns="patient_id"), umbel.split),
}


@pytest.mark.parametrize(("engine", "name"), [*(("postgresql", name) for name in CHAINS), ("spark", "codes")])
def test_a_fair_split(placed, engine, name):
    rows, chain = CHAINS[name]
    assert_same(*(chain(placed(one, rows, numbered=True)) for one in (engine, "duckdb")))


def test_refitted_folds_of_a_servers_rows(placed):
    tables = (umbel.scale(placed(engine, ROWS, numbered=True)) for engine in ("postgresql", "duckdb"))
    found, expected = (umbel.classify(table, target="y", method="bayes", folds=2).summary for table in tables)
    assert (found["group"], found["accuracy"]) == ("patient_id", pytest.approx(expected["accuracy"]))
