import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import umbel
from benchmarks import generated
from umbel.methods.explain.rules import RuleFinder, covered
from umbel.methods.screening.rounding import roundest


def test_each_species_has_a_good_short_rule(penguin_clusters):
    for one in penguin_clusters.summary["clusters"]:
        assert one["precision"] >= 0.85
        assert one["recall"] >= 0.75
        assert one["rule"].count(" and ") <= 2


@pytest.mark.parametrize("family", ["skewed", "blanks", "only categories", "scores", "mixed types"])
def test_pandas_running_the_rule_finds_the_stated_precision_and_recall(family):
    frame, _ = generated.CLUSTERED[family](np.random.default_rng(5))
    frame = frame.rename(columns={"x0": "amount (€)", "c0": "class"})
    result = umbel.cluster(frame)
    assert result.k > 1
    for one in result.summary["clusters"]:
        matched, members = frame.eval(one["rule"]).to_numpy(), result.labels == one["cluster"]
        assert one["size"] == members.sum()
        assert one["precision"] == pytest.approx(members[matched].mean())
        assert one["recall"] == pytest.approx(matched[members].mean())


def test_a_rule_on_a_date_is_a_date():
    days = np.random.default_rng(0).normal(np.repeat([0, 300], [120, 80]), 10).round()
    frame = pd.DataFrame({"when": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")})
    rule = umbel.cluster(frame).summary["clusters"][0]["rule"]
    assert frame.query(rule).index.tolist() == list(range(120))


def test_traits_give_the_true_medians_and_shares(penguin_clusters, penguins):
    details = {one["headline"]: one["detail"] for one in penguin_clusters.summary["clusters"][1]["traits"]}
    flippers = penguins.flipper_length_mm
    own = flippers[penguin_clusters.labels == 2].median()
    assert details["high flipper_length_mm"] == f"median {own:g}, against {flippers.median():g} overall"


def test_a_planted_box_is_found_exactly():
    random = np.random.default_rng(0)
    columns = [*random.integers(100, size=(5, 3000)).astype(float), random.integers(5, size=3000)]
    members = (columns[1] > 30) & (columns[1] <= 70) & np.isin(columns[5], [0, 3])
    rule = RuleFinder(columns, np.ones(3000)).rule_for(members)
    assert len(rule) == 3
    np.testing.assert_array_equal(covered(rule, columns), members)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e100, 1e100), min_size=2, max_size=2, unique=True).map(sorted))
def test_the_roundest_number_stays_in_its_range(ends):
    assert ends[0] <= roundest(*ends) < ends[1]


@pytest.mark.parametrize(("low", "high", "wanted"), [(17.6, 17.7, 17.6), (1.9, 2.7, 2), (4812, 5140, 5000), (-3, 8, 0)])
def test_thresholds_are_round(low, high, wanted):
    assert roundest(low, high) == wanted
