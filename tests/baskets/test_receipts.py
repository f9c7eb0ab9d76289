"""Quantities, returns and receipt numbers as tills export them, against counts made directly."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import umbel

RANDOM = np.random.default_rng(0)
BASKETS = [RANDOM.choice(["milk", "bread", "eggs", "jam", "tea", "rice"], 3, replace=False) for _ in range(200)]
LINES = pd.DataFrame([(n, item) for n, basket in enumerate(BASKETS) for item in basket], columns=["invoice", "product"])
IS_JAM = (LINES["product"] == "jam").to_numpy()
SOLD = RANDOM.integers(1, 6, len(LINES))
EVERYTHING, NO_JAM = ((200, Counter(lines["product"])) for lines in (LINES, LINES[~IS_JAM]))


def mined(source, **options):
    result = umbel.baskets(source, min_support=1e-6, max_size=2, **options)
    items = result.to_pandas("itemsets").query("size == 1")
    return result.summary["baskets"], items.set_index("items")["count"].to_dict()


@pytest.mark.parametrize(
    "name",
    ["QtyShipped", "Qty Shipped", "QTYSHIPPED", "Quantity Invoiced", "Total Qty", "Quantity (units)", "qty_delivered",
     "Qte", "Qté", "Quantité"],
)  # fmt: skip
def test_a_line_of_nothing_is_not_bought(name):
    assert mined(LINES.assign(**{name: SOLD * ~IS_JAM})) == NO_JAM


@pytest.mark.parametrize("name", ["returned_quantity", "QtyReturned", "Returns", "refunded units"])
@pytest.mark.parametrize("sign", [1, -1])
def test_returns_are_subtracted(name, sign):
    lines = LINES.assign(quantity=SOLD, **{name: sign * (SOLD - ~IS_JAM)})
    assert mined(lines) == NO_JAM
    assert mined(lines, ignore=name) == mined(lines, quantity="quantity") == EVERYTHING


def test_returns_are_not_subtracted_twice():
    assert mined(LINES.assign(net_qty=1, returned_qty=SOLD)) == EVERYTHING
    returns = LINES[IS_JAM].assign(qty=-2, returned_qty=2)
    assert mined(pd.concat([LINES.assign(qty=3, returned_qty=0), returns])) == EVERYTHING


@pytest.mark.parametrize(
    "columns",
    [
        {"n": SOLD * ~IS_JAM},
        {"qty_picked": 1 * ~IS_JAM},
        {"qty_ordered": SOLD, "qty_shipped": SOLD * ~IS_JAM},
        {"qty": SOLD, "returned": np.where(IS_JAM, "yes", "no")},
        {"returned_qty": SOLD * IS_JAM},
    ],
)
def test_unclear_quantities_are_asked_for(columns):
    with pytest.raises(umbel.UmbelError, match="--quantity"):
        mined(LINES.assign(**columns))


def test_other_columns_change_nothing():
    lines = LINES.assign(
        units_in_stock=20 * ~IS_JAM,
        line=LINES.groupby("invoice").cumcount(),
        aisle=np.where(IS_JAM, "a", "b"),
        store=LINES.invoice % 4,
        size=SOLD,
    )
    assert mined(lines) == mined(lines.sort_values(["aisle", "invoice"])) == EVERYTHING
    assert mined(lines.sample(frac=1, random_state=0)) == EVERYTHING


@pytest.mark.parametrize("name", ["store", "Till No", "town", "date"])
@pytest.mark.parametrize("order", ["by receipt", "by store", "shuffled"])
def test_receipt_numbers_that_restart(name, order):
    place = LINES.invoice % 4
    place = {"date": pd.to_datetime(place, unit="D"), "town": place.map(dict(enumerate("NESW")))}.get(name, place)
    lines = pd.DataFrame({name: place, "receipt_no": LINES.invoice // 4, "product": LINES["product"]})
    if order != "by receipt":
        lines = lines.sample(frac=1, random_state=0) if order == "shuffled" else lines.sort_values([name, "receipt_no"])
    with pytest.raises(umbel.UmbelError, match=f"--basket '{name},receipt_no'"):
        mined(lines)
    assert mined(lines, basket=f"{name},receipt_no") == EVERYTHING
    assert mined(lines, basket="receipt_no")[0] == 50


@pytest.mark.parametrize("names", ["a,b,c,d,e,comment", "first,second,third,fourth,fifth,Notes"])
@pytest.mark.parametrize("fewest", [1, 5])
@pytest.mark.parametrize("as_frame", [False, True])
def test_items_in_columns_of_any_name_with_a_comment(names, fewest, as_frame, tmp_path):
    random = np.random.default_rng(0)
    products = ["milk", "bread", "eggs", "jam", "tea", "rice", "ham", "oil"]
    baskets = [random.choice(products, random.integers(fewest, 6), replace=False).tolist() for _ in range(200)]
    rows = [[*basket, *[None] * (5 - len(basket)), f"note {n} was left"] for n, basket in enumerate(baskets)]
    table = pd.DataFrame(rows, columns=names.split(","))
    table.to_csv(path := tmp_path / "sales.csv", index=False)
    assert mined(table if as_frame else path) == (200, Counter(item for basket in baskets for item in basket))
