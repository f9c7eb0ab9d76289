import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

import umbel
from tests.preparing.checks import plain, rows, same
from umbel import UmbelError
from umbel.lazy import on_disk, query
from umbel.lazy.embedded import OnDisk


@pytest.fixture
def awkward():
    return pd.DataFrame(
        {
            "small": np.array([39.1, np.nan, 2.5, -99], np.float32),
            "Count": pd.array([1, None, 3, -99], "Int8"),
            "written": ["1.5", "NA", " 2 ", "7"],
            "word": ["Tea", "tea", "", "Tea"],
            "zip": ["02134", "10001", None, "00501"],
            "when": pd.to_datetime(["2024-01-05", None, "2023-12-31", "2020-02-29"]),
            "flag": [True, False, True, True],
        }
    )


@pytest.mark.parametrize("ending", ["parquet", "duckdb"])
def test_a_file_scanned_in_place_equals_one_in_memory(awkward, tmp_path, monkeypatch, ending):
    awkward.to_parquet(path := tmp_path / "rows [1].parquet")
    if ending == "duckdb":
        with duckdb.connect(path := tmp_path / "rows.duckdb") as connection:
            connection.from_df(awkward).create("t")
    expected = rows(umbel.impute(umbel.read(path, missing="-99")))
    monkeypatch.setattr(on_disk, "CELLS_IN_MEMORY", 0)
    table = umbel.impute(umbel.read(path, missing="-99"))
    assert all(isinstance(source, OnDisk) for source in table.sources.values())
    same(table, expected)


@pytest.mark.parametrize("cells", [0, 10**6])
def test_kept_sums_equal_recomputed_ones(orders, customers, monkeypatch, cells):
    def prepared():
        joined = umbel.join(customers, orders, relation="1:n")
        return umbel.scale(umbel.aggregate(joined, by="town", columns={"amount_sum": "median", "age": "min"}))

    expected = rows(prepared())
    monkeypatch.setattr(query, "_ROWS_WORTH_KEEPING", 0)
    monkeypatch.setattr(query, "_CELLS_KEPT", cells)
    same(prepared(), expected)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx", "out.sqlite", "out.duckdb"])
def test_written_rows_read_back(orders, tmp_path, name):
    into = {"into": 'my "rows"'} if name.endswith(("sqlite", "duckdb")) else {}
    umbel.write(umbel.derive(orders, columns={"third": "amount / 3"}), out=tmp_path / name, **into)
    same(umbel.read(tmp_path / name), orders.assign(third=orders.amount / 3))


def test_a_table_is_replaced_only_on_request(orders, customers, tmp_path):
    path = tmp_path / "shop.db"
    umbel.write(orders, out=path, into="orders")
    umbel.write(customers, out=path, into="people")
    with pytest.raises(UmbelError, match="--replace"):
        umbel.write(customers, out=path, into="orders")
    with pytest.raises(UmbelError, match="would replace the input"):
        umbel.write(umbel.read(path, table="orders"), out=path, into="Orders", replace=True)
    umbel.write(orders[:5], out=path, into="people", replace=True)
    with closing(sqlite3.connect(path)) as connection:
        pd.testing.assert_frame_equal(plain(pd.read_sql("SELECT * FROM orders", connection)), plain(orders))
        assert len(pd.read_sql("SELECT * FROM people", connection)) == 5


def test_a_source_is_never_replaced(orders, customers, tmp_path):
    orders.to_csv(path := tmp_path / "orders.csv", index=False)
    with pytest.raises(UmbelError, match="would replace the input"):
        umbel.write(umbel.join(customers, path, relation="1:n"), out=path)


def test_formulas_stay_text(tmp_path):
    umbel.write({"text": ["=1+1", "plain"], "n": [-1, 2]}, out=tmp_path / "out.csv")
    assert "\n=1+1" not in (tmp_path / "out.csv").read_text()
    assert rows(umbel.read(tmp_path / "out.csv")).n.tolist() == [-1, 2]


def test_a_map_keeps_its_shapes(penguins_path, tmp_path):
    geopandas = pytest.importorskip("geopandas")
    source = penguins_path.with_name("us_states.geojson")
    umbel.write(umbel.filter(source, where="poverty > 17"), out=tmp_path / "poor.geojson")
    expected = geopandas.read_file(source).query("poverty > 17")
    assert geopandas.read_file(tmp_path / "poor.geojson").geom_equals(expected.geometry, align=False).all()
