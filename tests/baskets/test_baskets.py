from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import umbel

BASKETS = [["milk", "bread"], ["bread"], ["beer", "bread", "eggs", "milk"], ["eggs", "milk"], ["beer", "eggs"]] * 6
TICKS = pd.DataFrame([dict.fromkeys(one, 1) for one in BASKETS]).fillna(0).astype(int)
PAIRS = pd.DataFrame([(place + 1, item) for place, one in enumerate(BASKETS) for item in one], columns=["n", "what"])


def counts(result):
    found = result.to_pandas("itemsets")
    return dict(zip(found["items"], found["count"], strict=True))


def lines(mark=",", first=lambda place: [], width=0):
    return "".join(
        mark.join([*first(place), *one, *[""] * (width - len(one))]) + "\n" for place, one in enumerate(BASKETS)
    )


@pytest.mark.parametrize("seed", range(5))
def test_matches_brute_force(seed):
    random = np.random.default_rng(seed)
    ticks = random.random((150, 8)) < random.uniform(0.2, 0.9, 8)
    ticks = ticks[ticks.any(axis=1)]
    every = {one: int(ticks[:, one].all(axis=1).sum()) for size in range(1, 9) for one in combinations(range(8), size)}
    frequent = {one: count for one, count in every.items() if count >= 9}
    result = umbel.baskets(
        [np.flatnonzero(one).tolist() for one in ticks], min_support=9, min_confidence=0.6, consequents=2
    )

    def text(items):
        return ", ".join(map(str, items))

    assert counts(result) == {text(one): count for one, count in frequent.items()}
    wanted = {
        (text(given), text(then)): count * len(ticks) / (every[given] * every[then])
        for one, count in frequent.items()
        for size in (1, 2)
        for then in combinations(one, size)
        if (given := tuple(item for item in one if item not in then)) and 10 * count >= 6 * every[given]
    }
    assert result.to_pandas().set_index(["antecedent", "consequent"]).lift.to_dict() == pytest.approx(wanted)


@pytest.mark.parametrize(("support", "confidence", "wanted"), [(0.01, 0.5, (333, 15)), (0.001, 0.8, (13_492, 410))])
def test_groceries(public_data, support, confidence, wanted):
    found = umbel.baskets(
        public_data / "groceries/groceries.csv", min_support=support, min_confidence=confidence
    ).summary
    assert (found["itemsets"], found["rules"]) == wanted


def test_the_example_of_han_and_fu():
    baskets = ["111 121 211 221", "111 211 222 323", "112 122 221 411", "111 121", "111 122 211 221 413", "211 323 524"]
    baskets = [[f"i{item}" for item in one.split()] for one in [*baskets, "323 411 524 713"]]
    items = sorted({item for one in baskets for item in one})
    tree = pd.DataFrame({"item": items, "kind": [one[:3] for one in items], "family": [one[:2] for one in items]})
    found = counts(umbel.baskets(baskets, hierarchy=tree, min_support=[4, 3, 3]))
    assert {name.replace("i", ""): count for name, count in found.items()} == {
        "1": 5, "2": 5, "1, 2": 4,
        "11": 5, "12": 4, "21": 4, "22": 4, "11, 12": 4, "11, 22": 4, "11, 21": 3, "12, 22": 3, "21, 22": 3,
        "11, 12, 22": 3, "11, 21, 22": 3,
        "111": 4, "211": 4, "221": 3, "111, 211": 3,
    }  # fmt: skip


LAYOUTS = {
    "plain": lines(),
    "semicolons, and empty lines": lines(";").replace("\n", "\r\n\r\n"),
    "spaces after commas": lines(", "),
    "spaces alone": lines(" "),
    "letter case": lines().replace("milk", "Milk", 2),
    "a hint for Excel": "sep=;\n" + lines(";"),
    "padded on the left": "".join("," * (4 - len(one)) + ",".join(one) + "\n" for one in BASKETS),
    "padded": lines(width=4),
    "a heading": "Item 1,Item 2,Item 3,Item 4\n" + lines(width=4),
    "a title and a heading": "Sales in May\n\nitems\n" + lines(),
    "titles alone": "Baskets for March\nExported 2024-04-01\n\n" + lines(),
    "as pandas saves it": pd.DataFrame([one + [None] * (4 - len(one)) for one in BASKETS]).to_csv(),
    "baskets named once": PAIRS.assign(n=PAIRS.n.astype(str).mask(PAIRS.n.duplicated())).to_csv(index=False),
    "named baskets": lines(first=lambda place: [f"T{place}"]),
    "a list in a cell": "id,products\n" + "".join(f'{n},"{", ".join(one)}"\n' for n, one in enumerate(BASKETS)),
    "pairs": PAIRS.to_csv(index=False),
    "pairs with no header": PAIRS.to_csv(index=False, header=False),
    "shuffled pairs": PAIRS.sample(frac=1, random_state=0)[["what", "n"]].to_csv(index=False),
    "named pairs": PAIRS.set_axis(["OrderID", "Product"], axis=1).assign(price=1.5).to_csv(index=False, sep="\t"),
    "ticks": TICKS.to_csv(index=False),
    "words for ticks": TICKS.map({0: "no", 1: "Yes"}.get).to_csv(index=False),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same(layout, tmp_path):
    (path := tmp_path / "sales.csv").write_text(LAYOUTS[layout], newline="")
    found = umbel.baskets(path)
    assert (found.summary["baskets"], counts(found)) == (30, counts(umbel.baskets(BASKETS)))


@pytest.mark.parametrize("header", [False, ["Item 1", "Item 2", "Item 3", "Item 4"]])
def test_lines_in_a_workbook(header, tmp_path):
    pd.DataFrame([one + [None] * (4 - len(one)) for one in BASKETS]).to_excel(
        path := tmp_path / "sales.xlsx", index=False, header=header
    )
    assert counts(umbel.baskets(path)) == counts(umbel.baskets(BASKETS))


def test_a_table_of_categories_and_its_counts(penguins_path, penguins):
    found = umbel.baskets(penguins_path)
    assert counts(found)["island=Biscoe, species=Gentoo"] == 124
    assert "body_mass_g (measurement)" in found.notes[0]
    names = ["species", "island", "sex", "year"]
    tallied = penguins.groupby(names, dropna=False).size().reset_index(name="n")
    assert counts(umbel.baskets(tallied, weight="n")) == counts(found)


def test_an_explosion_is_refused_with_a_support_that_works():
    ticks = pd.DataFrame(np.random.default_rng(0).random((300, 40)) < 0.7).add_prefix("c")
    with pytest.raises(umbel.UmbelError, match="Try --min-support") as caught:
        umbel.baskets(ticks, min_support=0.01)
    suggested = str(caught.value).split("--min-support ")[1].split(",")[0]
    assert umbel.baskets(ticks, min_support=suggested).summary["itemsets"] == umbel.baskets(ticks).summary["itemsets"]


def test_an_item_that_the_hierarchy_lacks():
    tree = pd.DataFrame({"item": ["Milk", "eggs", "bread"], "aisle": ["fresh", "fresh", "bakery"]})
    found = umbel.baskets(BASKETS, hierarchy=tree)
    assert "lacks 1 item" in found.notes[0]
    assert counts(found)["beer, fresh"] == 12
    with pytest.raises(umbel.UmbelError, match="one for each level"):
        umbel.baskets(BASKETS, hierarchy=tree, min_support="0.1,0.1,0.1")


def test_items_stay_text(tmp_path):
    umbel.baskets([["=1+1", "<img src=x>"]] * 3, out=tmp_path)
    assert "<img src=x>" not in (tmp_path / "report.html").read_text()
    assert "\n=1+1" not in (tmp_path / "rules.csv").read_text()
