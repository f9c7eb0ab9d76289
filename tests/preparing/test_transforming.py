import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA, FactorAnalysis

import umbel
from tests.preparing.checks import rows, same
from umbel import UmbelError

SIZES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
PLACES = pd.DataFrame(
    {"country": ["SI", "SI", "CZ", "AT"], "town": ["Bled", "Koper", "BRNO", "Graz"], "side": ["S", "S", "N", "S"]}
)


@pytest.mark.parametrize(
    ("options", "formula"),
    [
        ({}, lambda x: (x - x.mean()) / x.std(ddof=0)),
        ({"method": "minmax", "low": -1, "high": 2}, lambda x: (x - x.min()) / (x.max() - x.min()) * 3 - 1),
        ({"method": "decimal"}, lambda x: x / [100, 100, 1000, 10_000]),
        ({"method": "robust"}, lambda x: (x - x.median()) / (x.quantile(0.75) - x.quantile(0.25))),
    ],
)
def test_scale(penguins, options, formula):
    table = umbel.scale(penguins, **options)
    same(table, penguins.assign(**formula(penguins[SIZES])))
    np.testing.assert_allclose(table.as_table().column("body_mass_g").unscaled.numbers, penguins.body_mass_g)


def test_scale_at_the_edges():
    frame = pd.DataFrame({"round": [-1000.0, 10], "flat": [3.0, 3], "far": [1.7e9, 1.7e9 + 2]})
    assert rows(umbel.scale(frame, columns="round", method="decimal"))["round"].tolist() == [-0.1, 0.001]
    assert rows(umbel.scale(frame, columns=list(frame))).to_numpy().tolist() == [[-1, 0, -1], [1, 0, 1]]


def test_rules_keep_the_users_units(penguins, penguin_clusters):
    result = umbel.cluster(umbel.scale(penguins, method="minmax"), ignore="species")
    assert result.model.rules == penguin_clusters.model.rules


def test_log():
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(size=(200, 2)), columns=["a", "b"]).assign(
        even=np.arange(200) / 7
    )
    frame.loc[0, "a"], frame.loc[1, "b"] = 0, np.nan
    table = umbel.log(frame, base=10)
    same(table, frame.assign(a=np.log10(frame.a + 1), b=np.log10(frame.b)))
    assert "1 was added" in table.notes[0]
    same(umbel.log(frame - 2, columns="a", shift=3), (frame - 2).assign(a=np.log(frame.a + 1)))
    with pytest.raises(UmbelError, match=r"goes down to -2.*--shift"):
        umbel.log(frame - 2, columns="a")


@pytest.mark.parametrize("drop_first", [False, True])
def test_one_hot(orders, drop_first):
    dummies = pd.get_dummies(orders.item, prefix="item", drop_first=drop_first, dtype=float).mask(orders.item.isna())
    same(umbel.encode(orders, drop_first=drop_first), orders.drop(columns="item").join(dummies))


def test_rare_values_share_a_column():
    found = rows(umbel.encode({"c": list("bbaadce")}, columns="c", most=3))
    assert found.sum().to_dict() == {"c_a": 2, "c_b": 2, "c_c": 1, "c_other": 2}


def test_ordinal_and_frequency(orders):
    places = {"tea": 0, "jam": 2, "oil": 3, "rye": 4}
    table = umbel.encode(orders, order={"item": ["Tea", "nut", "jam", "oil", "rye"]})
    same(table, orders.assign(item=orders.item.map(places)))
    assert rows(umbel.replay({"item": ["nut", "TEA"]}, table)).item.tolist() == [1, 0]
    shares = orders.item.value_counts(normalize=True)
    same(umbel.encode(orders, method="frequency"), orders.assign(item=orders.item.map(shares)))
    with pytest.raises(UmbelError, match="lacks 2 values: oil, rye"):
        umbel.encode(orders, order="item=tea,jam")


@pytest.mark.parametrize(
    ("options", "concepts"),
    [
        ({"hierarchy": PLACES}, {"Bled": "SI", "Brno": "CZ"}),
        ({"hierarchy": PLACES, "level": "side"}, {"Bled": "S", "Brno": "N"}),
        ({"groups": {"East": ["bled", "Brno"]}}, {"Bled": "East", "Brno": "East"}),
        (
            {"hierarchy": {"child": ["Bled", "SI", "Brno"], "parent": ["SI", "EU", "EU"]}, "level": 2},
            {"Bled": "EU", "Brno": "EU"},
        ),
        (
            {"hierarchy": {"child": ["Bled", "SI", "Brno"], "parent": ["SI", "EU", "EU"]}, "most": 2},
            {"Bled": "EU", "Brno": "EU"},
        ),
    ],
)
def test_generalise(customers, options, concepts):
    table = umbel.generalise(customers, column="town", **options)
    same(table, customers.assign(town=customers.town.replace(concepts)))
    assert table.notes == ["Left as they are, not being in the hierarchy: Linz."]


def test_generalise_codes_and_dates():
    frame = pd.DataFrame({"code": [1, 2, 3], "day": pd.to_datetime(["2024-02-29", "2024-11-05", None])})
    table = umbel.generalise(frame, column="code", hierarchy={"code": [3, 2, 1], "kind": list("abb")}, name="kind")
    assert rows(table).kind.tolist() == list("bba")
    found = rows(umbel.generalise(frame, column="day", level="quarter")).day
    assert pd.to_datetime(found).tolist()[:2] == frame.day.dt.to_period("Q").dt.start_time.tolist()[:2]


@pytest.mark.parametrize(
    ("hierarchy", "message"),
    [
        ({"town": ["Bled", "Bled", "Brno"], "land": ["SI", "AT", "AT"]}, "'Bled' is under both 'SI' and 'AT'"),
        ({"a": ["Bled", "SI"], "b": ["SI", "Bled"]}, "circle"),
        ({"town": ["Oslo"], "land": ["NO"]}, "No value of 'town' is in the hierarchy"),
    ],
)
def test_a_faulty_hierarchy(customers, hierarchy, message):
    with pytest.raises(UmbelError, match=message):
        umbel.generalise(customers, column="town", hierarchy=hierarchy)


@pytest.mark.parametrize("stride", [1, 3])
def test_windows(orders, stride):
    frame = orders.assign(time=np.random.default_rng(0).permutation(300))
    groups = frame.sort_values("time").groupby("item", dropna=False)
    expected = frame.assign(amount_lag2=groups.amount.shift(2), amount_lag1=groups.amount.shift(1))
    place = groups.cumcount().sort_index()
    table = umbel.windows(frame, columns="amount", width=3, order="time", by="item", stride=stride)
    same(table, expected[(place >= 2) & ((place - 2) % stride == 0)])
    assert "gaps" in table.notes[0]
    with pytest.raises(UmbelError, match="does not order the rows"):
        umbel.windows(frame, columns="amount", width=3, order="count_of")


@pytest.mark.parametrize("width", [5, 50])
@pytest.mark.parametrize("unscaled", [False, True])
def test_pca(width, unscaled):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, width)) @ random.normal(size=(width, width)) + 1e6).add_prefix("x")
    frame.iloc[3, 1] = np.nan
    centred = ((frame - frame.mean()) / (1 if unscaled else frame.std(ddof=0))).fillna(0)
    peer = PCA(0.95, svd_solver="full").fit(centred)
    table = umbel.pca(frame, unscaled=unscaled)
    np.testing.assert_allclose(rows(table), peer.transform(centred), atol=1e-6)
    shares = [one["share"] for one in table.summary["facts"]["Variance"]]
    np.testing.assert_allclose(shares, peer.explained_variance_ratio_, atol=1e-4)


def test_kept_columns_describe_the_clusters(penguins):
    result = umbel.cluster(umbel.pca(penguins[SIZES], components=3, keep=True), k=3)
    assert [result.summary["columns"][name] for name in SIZES] == ["described"] * 4
    assert np.flatnonzero(result.labels == 0).tolist() == [3, 271]


def test_factors():
    random = np.random.default_rng(0)
    loadings = np.kron(np.diag([0.9, 0.7]), np.ones(4))
    frame = pd.DataFrame(random.normal(size=(2000, 2)) @ loadings + 0.5 * random.normal(size=(2000, 8))).add_prefix("x")
    scores = (frame - frame.mean()) / frame.std(ddof=0)
    expected = FactorAnalysis(2, tol=1e-6, svd_method="lapack", rotation="varimax").fit_transform(scores)
    table = umbel.factors(frame)
    np.testing.assert_allclose(rows(table).abs(), np.abs(expected), atol=2e-3)
    assert [one["factor1"] > 0.8 for one in table.summary["facts"]["Loadings"]] == [True] * 4 + [False] * 4
    with pytest.raises(UmbelError, match="at most 4 factors"):
        umbel.factors(frame, factors=5)
    with pytest.raises(UmbelError, match="than by chance"):
        umbel.factors(random.normal(size=(2000, 8)))
