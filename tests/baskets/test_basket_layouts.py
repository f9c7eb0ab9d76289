"""What counts as a basket and as bought, against counts made by hand."""

from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import umbel

PRODUCTS = ["beer", "bread", "eggs", "jam", "milk", "tea"]
RANDOM = np.random.default_rng(0)
BASKETS = [RANDOM.choice(PRODUCTS, RANDOM.integers(1, 6), replace=False).tolist() for _ in range(200)]
REMARKS = ["ok", "left at the door", "late, but fine", "ring twice please", "gift for my aunt", "paid at the till"]
SALES = pd.DataFrame(
    [(sale + 1, ("web", "shop")[sale % 3 > 0], item) for sale, basket in enumerate(BASKETS) for item in basket],
    columns=["sale", "channel", "what"],
)


def by_hand(baskets):
    sets = (items for basket in baskets for size in (1, 2) for items in combinations(sorted(basket), size))
    return len(baskets), Counter(map(", ".join, sets))


def mined(source, **options):
    result = umbel.baskets(source, min_support=1e-6, max_size=2, **options)
    return result.summary["baskets"], result.to_pandas("itemsets").set_index("items")["count"].to_dict()


def invoice_lines(seed, name="Quantity"):
    random = np.random.default_rng(seed)
    lines = pd.DataFrame({"InvoiceNo": random.integers(120, size=500), "Product": random.choice(PRODUCTS, 500)})
    lines[name] = random.choice([-2, -1, 0, 1, 1, 1, 1, 1, 2, 2, 3, 6], 500)
    net = lines.groupby(["InvoiceNo", "Product"])[name].sum()
    return lines, by_hand(net[net > 0].reset_index().groupby("InvoiceNo").Product.agg(list).tolist())


@pytest.mark.parametrize(("seed", "name"), list(enumerate(["Quantity", "qty", "Units sold", "amount", "Menge"])))
def test_bought_is_a_positive_net_quantity(seed, name):
    lines, wanted = invoice_lines(seed, name)
    assert mined(lines) == mined(lines, basket="InvoiceNo", item="Product") == wanted


def test_a_quantity_by_another_name_is_asked_for():
    lines, wanted = invoice_lines(0, "delta")
    with pytest.raises(umbel.UmbelError, match=r"delta may say .* --quantity"):
        mined(lines)
    assert mined(lines, quantity="delta") == wanted
    assert mined(lines, ignore="delta") == mined(lines.drop(columns="delta"))


def test_weights_that_cancel_and_a_blank_quantity():
    lines = pd.DataFrame({"order": 1, "item": [*["ham"] * 3, "tea", "jam"], "qty": [0.1, 0.2, -0.3, 0.25, None]})
    assert mined(lines) == by_hand([["tea", "jam"]])


@pytest.mark.parametrize("odd", [-1, 0.5, -2.5])
@pytest.mark.parametrize("most", [1, 5])
def test_a_matrix_of_quantities(odd, most):
    random = np.random.default_rng(most)
    is_bought = random.random((60, 6)) < np.linspace(0.15, 0.85, 6)
    matrix = pd.DataFrame(is_bought * random.integers(1, most + 1, (60, 6)), columns=PRODUCTS, dtype=float)
    matrix.iloc[3] = odd
    wanted = by_hand([row.index[row > 0] for _, row in matrix.iterrows()])
    assert mined(matrix) == mined(matrix.assign(receipt=np.arange(60) + 1)) == wanted


def lines(ending):
    return "".join(",".join([*basket, *ending(place)]) + "\n" for place, basket in enumerate(BASKETS))


def listed(mark, name, comment):
    return pd.DataFrame({"bought": map(mark.join, BASKETS), name: map(comment, range(200))}).to_csv(index=False)


LAYOUTS = {
    "a list and a repeated comment": listed(";", "comment", lambda place: REMARKS[place % 6]),
    "a list and a comment by another name": listed(", ", "said", lambda place: f"visit number {place % 40}"),
    "a list and a rare comment": listed("|", "said", lambda place: "" if place % 9 else REMARKS[place % 6]),
    "free text after every line": lines(lambda place: [f"customer {place} was happy"]),
    "a code after every line": lines(lambda place: [f"ref{place}"]),
    "free text after some lines": lines(lambda place: [] if place % 4 else [f"call {place}"]),
    "free text with commas": lines(lambda place: [f"table {place}", f" back in {place} days"]),
    "a few remarks over and over": lines(lambda place: [f'"{REMARKS[place % 6]}"']),
    "free text under a heading": "items,comment\n" + lines(lambda place: [f"note {place}"]),
    "free text after another mark": "".join(f"{','.join(basket)} # till {n}\n" for n, basket in enumerate(BASKETS)),
    "free text under any heading": "bought,comment\n" + lines(lambda place: [f"note {place}"]),
    "a list with spaces": listed(" ", "said", lambda place: f"c{place % 50}"),
    "pairs with a column between": SALES.to_csv(index=False),
    "the same, shuffled": SALES.sample(frac=1, random_state=0).to_csv(index=False),
    "the same, with codes": SALES.assign(sale="S" + SALES.sale.astype(str)).iloc[:, ::-1].to_csv(index=False),
    "the same, with a price": SALES.assign(price=SALES.what.str.len() * 0.75).to_csv(index=False),
    "only the item is named": SALES.rename(columns={"what": "product"}).to_csv(index=False),
    "a named basket over several lists": pd.DataFrame(
        [(place, ";".join(part)) for place, basket in enumerate(BASKETS) for part in (basket[:2], basket[2:]) if part],
        columns=["order", "items"],
    ).to_csv(index=False),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, tmp_path):
    (path := tmp_path / "sales.csv").write_text(LAYOUTS[layout])
    assert mined(path) == by_hand(BASKETS)


UNCLEAR = {
    "--basket and --item": SALES.assign(channel=RANDOM.choice(["web", "shop"], len(SALES))).to_csv(index=False),
    "--basket": pd.DataFrame(
        {"bought": RANDOM.choice(PRODUCTS, 200), "said": [f"so {place % 40} it is" for place in range(200)]}
    ).to_csv(index=False),
    "--form lines": "".join(f"{','.join(basket)} (till {place})\n" for place, basket in enumerate(BASKETS)),
}


@pytest.mark.parametrize("option", UNCLEAR)
def test_an_unclear_layout_names_its_option(option, tmp_path):
    (path := tmp_path / "sales.csv").write_text(UNCLEAR[option])
    with pytest.raises(umbel.UmbelError, match=option):
        umbel.baskets(path)


def test_codes_are_not_numbers(tmp_path):
    (path := tmp_path / "sales.csv").write_text("order,item\n1.1,2.10\n1.1,2.1\n1.10,2.10\n1.10,3.5\n")
    assert mined(path) == by_hand([["2.10", "2.1"], ["2.10", "3.5"]])


@pytest.mark.parametrize(
    "options", [{"min_support": "0.1,0.2"}, {"columns": "a", "item": "b"}, {"form": "table", "quantity": "n"}]
)
def test_options_are_checked_before_the_source_is_read(options, tmp_path):
    with pytest.raises(umbel.UmbelError, match=r"^--"):
        umbel.baskets(tmp_path / "absent.csv", **options)


def test_lines_that_are_set_aside_or_guessed_are_said(tmp_path):
    text = lines(lambda place: ["crème brûlée"] * (place % 2)).splitlines()
    (path := tmp_path / "sales.csv").write_bytes("\n".join([*text[:9], "", '"tea,jam', *text[9:]]).encode("cp1252"))
    with pytest.raises(umbel.UmbelError, match=r"line 11 .* --skip-bad-lines"):
        umbel.baskets(path)
    result = umbel.baskets(path, skip_bad_lines=True, missing="tea")
    assert (result.summary["baskets"], result.summary["items"]) == (200, 6)
    for words in ("--encoding", "(blank): 10", "never closed): 11"):
        assert words in " ".join(result.notes)
