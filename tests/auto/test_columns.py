"""Which columns form the clusters."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import umbel


def test_penguin_roles(penguins):
    roles = umbel.cluster(penguins).summary["columns"]
    assert [name for name in roles if roles[name] == "used"] == list(penguins.columns[2:6])
    assert [name for name in roles if roles[name] == "described"] == ["species", "island", "sex", "year"]


def test_distractions_do_not_drive_the_result(blobs):
    frame, truth = blobs
    random = np.random.default_rng(1)
    town = random.integers(12, size=600)
    extras = {
        "row": np.arange(600),
        "customer_id": random.integers(10**6, size=600),
        "code": [f"K{number}" for number in random.permutation(600)],
        "comment": [f"a few words about row {number}" for number in range(600)],
        "planet": "Earth",
        "nothing": np.nan,
        "year": random.choice([2001, 2002, 2020], 600),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=600), "D"),
        "flag": random.integers(2, size=600),
        "town": [f"town {number}" for number in town],
        "country": [f"country {number // 4}" for number in town],
        "a_in_inches": (frame.a / 2.54).round(3),
        **{f"noise{place}": random.lognormal(size=600) for place in range(30)},
    }
    result = umbel.cluster(frame.assign(**extras))
    roles = result.summary["columns"]
    np.testing.assert_array_equal(result.labels, truth)
    assert [name for name in roles if roles[name] == "used"] == ["a", "b", "c"]
    assert [name for name in roles if roles[name] == "ignored"] == list(extras)[:6]


def test_restated_columns_are_not_clusters():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.standard_normal((600, 2)), columns=["age", "income"])
    colour = random.integers(3, size=600)
    frame["age_group"] = np.where(frame.age > 0, "old", "young")
    frame["colour"], frame["colour_code"] = np.array(["red", "green", "blue"])[colour], colour
    assert umbel.cluster(frame).k == 1


def test_clusters_in_one_column_are_found_beside_related_noise():
    random = np.random.default_rng(0)
    truth = np.arange(600) % 2
    related = random.standard_normal((600, 1)) + 0.5 * random.standard_normal((600, 5))
    result = umbel.cluster(np.column_stack([related, random.normal(7 * truth)]))
    assert adjusted_rand_score(truth, result.labels) > 0.98


def test_categories_take_part_when_the_measurements_show_nothing():
    random = np.random.default_rng(0)
    truth = np.arange(600) % 2
    answers = {f"q{place}": np.where(truth ^ (random.random(600) < 0.12), "yes", "no") for place in range(6)}
    result = umbel.cluster({"x": random.standard_normal(600), "y": random.standard_normal(600), **answers})
    assert adjusted_rand_score(truth, result.labels) > 0.9
    assert {name for name, role in result.summary["columns"].items() if role == "used"} == set(answers)


@pytest.mark.parametrize("sorted_by_time", [False, True])
def test_a_measurement_that_jumps_between_years_only_describes(blobs, sorted_by_time):
    frame, truth = blobs
    random = np.random.default_rng(0)
    if sorted_by_time:  # Then the clusters themselves follow each other, and no column is to blame.
        result = umbel.cluster(frame.assign(b=frame.a * 0.1 + random.standard_normal(600), year=2000 + truth))
    else:
        year = random.choice([2022, 2023], 600)
        result = umbel.cluster(frame.assign(year=year, gauge=random.normal(9 * (year - 2022) + truth)))
        assert result.summary["columns"]["gauge"] == "described"
    assert adjusted_rand_score(truth, result.labels) > 0.98


def test_named_columns_are_used_as_they_are(penguins):
    frame = penguins.rename(columns={"body_mass_g": "Mass, grams"})
    roles = umbel.cluster(frame, columns="SEX,mass, grams,year", ignore=["island"]).summary["columns"]
    assert [name for name in roles if roles[name] == "used"] == ["Mass, grams", "sex", "year"]
    assert (roles["island"], roles["bill_length_mm"]) == ("ignored", "described")


def test_years_are_used_when_there_is_nothing_else():
    years = np.random.default_rng(0).normal(np.repeat([1930, 2000], 100), 6).astype(int)
    assert umbel.cluster({"built": years}).k == 2


def test_an_earlier_result_does_not_shape_the_next(penguin_clusters, tmp_path):
    penguin_clusters.save(tmp_path)
    again = umbel.cluster(tmp_path / "clusters.csv", ignore="species")
    np.testing.assert_array_equal(again.labels, penguin_clusters.labels)


@pytest.mark.parametrize("combine", [np.multiply, np.add, np.divide])
def test_a_computed_column_is_not_shared_structure(blobs, combine):
    frame, truth = blobs
    random = np.random.default_rng(0)
    price, quantity = random.lognormal(5, 0.5, 600).round(2), random.integers(1, 8, 600)
    extras = {"price": price, "quantity": quantity, "result": combine(price, quantity).round(2)}
    np.testing.assert_array_equal(umbel.cluster(frame.assign(**extras)).labels, truth)
    alone = umbel.cluster(extras).summary
    assert alone["k"] == 1
    assert sum(one["reason"].startswith("restates") for one in alone["roles"]) == 1
