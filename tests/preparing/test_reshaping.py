import numpy as np
import pandas as pd
import pytest

import umbel
from tests.preparing.checks import rows, same
from umbel import UmbelError


def least_mode(cells):
    return cells.mode().min()


def test_select(orders):
    table = umbel.select(orders, columns="amount,ITEM,customer", drop="customer", rename={"item": "what it is"})
    same(table, orders[["amount", "item"]].rename(columns={"item": "what it is"}))


def test_filter_leaves_out_blanks_and_counts_them(orders):
    table = umbel.filter(orders, where="amount > 5 and item <> 'tea'")
    same(table, orders[(orders.amount > 5) & orders.item.notna() & (orders.item != "tea")])
    assert "had a blank" in table.notes[1]


def test_a_printed_rule_is_a_condition(penguin_clusters, penguins):
    for rule in (*penguin_clusters.model.rules, "island in ['Dream', 'Biscoe'] and `body_mass_g` == 3800"):
        same(umbel.filter(penguins, where=rule), penguins.query(rule))


def test_text_is_compared_in_any_case_that_reading_merged():
    frame = {"city": ["PARIS", "Paris", "PARIS", "Rome", "rome"], "n": [1, 2, 3, 4, 5]}
    assert rows(umbel.filter(frame, where="city <> 'Paris'")).n.tolist() == [4, 5]
    tests = {"a": "city in ('paris')", "b": "case city when 'ROME' then 'paris' else '' end = ''"}
    assert rows(umbel.derive(frame, columns=tests))[["a", "b"]].sum().tolist() == [3, 3]
    assert len(umbel.clean(frame, invalid_if="city='paris'", on_invalid="drop")) == 2


def test_keys_that_differ_in_case_stay_apart():
    keys = ["aB3x", "Ab3X", "zz9Q", "qq1A"]
    assert rows(umbel.deduplicate({"id": keys})).id.tolist() == keys


def test_numbers_with_a_stray_word_are_not_ordered_as_text():
    frame = {"g": [1, 2] * 6, "x": [*map(str, range(95, 106)), "refused"], "y": np.arange(12) / 7}
    with pytest.raises(UmbelError, match="alphabetical"):
        umbel.aggregate(frame, by="g", columns="x=min")
    assert "x (mixed with text)" in umbel.scale(frame).notes[-1]


@pytest.mark.parametrize("text", ["exp(-amount ** 2)", "2 ^ 3 ^ 2"])
def test_powers_that_read_two_ways_need_brackets(orders, text):
    with pytest.raises(UmbelError, match="needs brackets"):
        umbel.derive(orders, columns={"x": text})


def test_derive(orders):
    table = umbel.derive(
        orders,
        columns={
            "each": "amount / (count_of - 1)",
            "half": "count_of // 2",
            "root": "sqrt(each)",
            "item": "upper(left(item, 2))",
            "log": "ln(amount - 1)",
        },
    )
    each = orders.amount / (orders.count_of - 1).replace(0, np.nan)
    log = np.log((orders.amount - 1).where(orders.amount > 1))
    same(
        table,
        orders.assign(
            item=orders.item.str[:2].str.upper(), each=each, half=orders.count_of // 2, root=each**0.5, log=log
        ),
    )


def test_values_outside_a_functions_domain_become_blanks():
    table = umbel.derive(
        {"x": [-4.0, 0.25]}, columns={"a": "sqrt(x)", "b": "acos(x)", "c": "x ** 0.5", "d": "log10(x)"}
    )
    assert rows(table).iloc[0, 1:].isna().all()
    np.testing.assert_allclose(rows(table).iloc[1, 1:], [0.5, np.arccos(0.25), 0.5, np.log10(0.25)])


@pytest.mark.parametrize(
    "text",
    [
        "(select 1)",
        "read_text('secret.txt')",
        "(select content from read_text('secret.txt'))",
        "getenv('HOME')",
        "current_setting('threads')",
        "1; drop table t",
        "amount) as x from (select 1",
        "sum(amount)",
        "row_number() over ()",
        "random()",
        "now()",
        "repeat('a', 2000000000)",
        "columns('.*')",
        "amount in (from 'secret.csv')",
        "umbel_row",
        "*",
    ],
)
def test_an_expression_is_scalar_and_reads_nothing(orders, text):
    with pytest.raises(UmbelError):
        umbel.derive(orders, columns={"x": text})


def test_awkward_names_stay_names():
    frame = pd.DataFrame({'a"b': [1, 2], "A'; --": [3, 4], "umbel_row": [9, 8], "x": [1, 1], "X": [5, 6]})
    table = umbel.derive(frame, columns={"sum": '"a""b" + "A\'; --" + umbel_row + X'})
    same(table, frame.assign(sum=[18, 20]))


@pytest.mark.parametrize("keep", ["first", "last", "none"])
@pytest.mark.parametrize("columns", [None, ["item", "count_of"], ["customer", "item"]])
def test_deduplicate(orders, keep, columns):
    frame = pd.concat([orders, orders[::7]])
    expected = frame.drop_duplicates(columns, keep=False if keep == "none" else keep)
    same(umbel.deduplicate(frame.reset_index(drop=True), columns=columns, keep=keep), expected)


def test_aggregate(orders):
    functions = "count,distinct,sum,mean,median,sd,min,max,mode,first,last"
    table = umbel.aggregate(orders, by="customer", columns={"amount": functions, "item": "mode,has TEA"})
    groups = orders.groupby("customer", sort=False, dropna=False)
    theirs = [
        "count",
        "nunique",
        lambda x: x.sum(min_count=1),
        "mean",
        "median",
        "std",
        "min",
        "max",
        least_mode,
        "first",
        "last",
    ]
    expected = {
        f"amount_{name}": groups.amount.agg(one) for name, one in zip(functions.split(","), theirs, strict=True)
    }
    expected |= {
        "item_mode": groups.item.agg(least_mode),
        "item_has_tea": groups.item.agg(lambda x: (x == "tea").any()),
    }
    same(table, pd.DataFrame({"count": groups.size(), **expected}).reset_index())


def test_pivot_and_back(orders):
    frame = orders.dropna(subset=["customer", "item"])
    table = umbel.pivot(frame, by="customer", names="item", values="amount", function="mean")
    expected = frame.pivot_table("amount", "customer", "item", dropna=False).loc[frame.customer.unique()].reset_index()
    same(table, expected)
    long = expected.melt("customer", var_name="name", ignore_index=False).sort_index(kind="stable")
    same(umbel.unpivot(table, columns="jam,oil,rye,tea"), long)


def test_pivot_counts_rows_by_default(orders):
    counts = pd.crosstab(orders.count_of, orders.item.fillna("blank"))[["jam", "oil", "rye", "tea", "blank"]]
    same(umbel.pivot(orders, by="count_of", names="item"), counts.loc[orders.count_of.unique()].reset_index())


def test_pivot_does_not_choose_among_values(orders):
    with pytest.raises(UmbelError, match="Several rows give a value"):
        umbel.pivot(orders, by="customer", names="item", values="amount")


def test_union_matches_names_in_any_case(orders):
    later = orders[100:].drop(columns="count_of").assign(new=1.5)
    table = umbel.union([orders[:100], later.rename(columns={"item": "Item"}).reset_index(drop=True)])
    same(table, pd.concat([orders[:100], later]))
    assert "lacks count_of" in table.notes[1]


@pytest.mark.parametrize("unmatched", ["keep", "drop"])
def test_join_many_to_one(orders, customers, unmatched):
    table = umbel.join(orders, customers, unmatched=unmatched)
    same(table, orders.merge(customers.astype({"customer": float}), how="left" if unmatched == "keep" else "inner"))


def test_join_one_to_many(orders, customers):
    table = umbel.join(customers, orders, relation="1:n", prefix="o_")
    groups = orders.groupby("customer")
    sums = groups.agg(
        o_count=("item", "size"),
        o_item_distinct=("item", "nunique"),
        o_item_mode=("item", least_mode),
        **{f"o_{name}_{f}": (name, f) for name in ("amount", "count_of") for f in ("sum", "min", "max", "mean")},
    )
    sums["o_amount_sum"] = groups.amount.sum(min_count=1)  # The sum of unknown amounts is unknown.
    zeros = dict.fromkeys(["o_count", "o_item_distinct", "o_amount_sum", "o_count_of_sum"], 0)
    expected = customers.join(sums, on="customer")
    same(table, expected.mask(expected.o_count.isna(), expected.fillna(zeros), axis=0))


def test_join_through_a_link_table(orders, customers):
    items = pd.DataFrame({"item": ["jam", "oil", "tea"], "price": [2.0, np.nan, 7.0]})
    table = umbel.join(customers, items, through=orders, aggregate={"price": "max,mean"})
    sums = orders.merge(items).groupby("customer").price.agg(count="size", price_max="max", price_mean="mean")
    same(table, customers.join(sums, on="customer").fillna({"count": 0}))


def test_rows_are_multiplied_only_on_request(orders, customers):
    with pytest.raises(UmbelError, match=r"rows have the key.*--expand"):
        umbel.join(customers, orders)
    with pytest.raises(UmbelError, match="The relation is 1:1"):
        umbel.join(orders, customers, relation="1:1")
    table = umbel.join(customers, orders, expand=True)
    expected = customers.merge(orders.dropna(subset="customer").astype({"customer": int}), how="left")
    same(table, expected)
    assert f"became {len(expected)}" in table.notes[-1]


def test_keys_match_across_spellings():
    left = pd.DataFrame({"id": [7, 12, 3], "code": ["ab", "CD", "x"]})
    assert rows(umbel.join(left, {"id": ["007", "012", "n/k"], "v": [1, 2, 3]})).v.tolist()[:2] == [1, 2]
    assert rows(umbel.join(left, {"code": ["AB", "cd"], "v": [1, 2]})).v.tolist()[:2] == [1, 2]


def test_a_join_with_no_match_shows_both_keys(customers):
    with pytest.raises(UmbelError, match=r"No row .* has a partner.* 900"):
        umbel.join(customers, {"customer": [900, 901], "v": [1, 2]})
