"""A small group is no set of outliers, and an outlier is compared with its own cluster."""

import re

import numpy as np
import pandas as pd
import pytest

import umbel

pytestmark = pytest.mark.parametrize("method", ["mixture", "svm"])


def flagged(rows, method):
    return umbel.outliers(rows, method=method).to_pandas().outlier.to_numpy()


@pytest.mark.parametrize(
    ("rows", "columns", "width"), [(300, 2, 0.3), (500, 1, 0.3), (1000, 2, 1), (1000, 12, 1), (8000, 3, 0.05)]
)
def test_a_tight_group_stays_and_scattered_rows_are_found(method, rows, columns, width):
    random = np.random.default_rng(rows + columns)
    bulk = random.normal(size=(rows, columns)) + 7 * (random.random((rows, 1)) < 0.4)
    group = random.normal(-8, width, (rows // 50, columns))
    strays = random.uniform(-20, 27, (200, columns))
    gaps = np.min([np.linalg.norm(strays - centre, axis=1) for centre in (-8, 0, 7)], axis=0)
    strays = strays[gaps > columns**0.5 + 6][:10]
    found = np.split(flagged(np.vstack([bulk, group, strays]), method), [rows, rows + len(group)])
    assert found[0].mean() < 0.01
    assert found[1].mean() <= 0.05
    assert found[2].all()


def test_two_groups_with_blanks_and_categories(method):
    random = np.random.default_rng(0)
    centres = np.repeat([[0, 0, 0], [12, 12, 0], [-12, 0, 12]], [960, 20, 20], axis=0)
    rows = pd.DataFrame(random.normal(centres, 0.7), columns=[*"abc"]).mask(random.random((1000, 3)) < 0.02)
    rows["kind"] = np.where(centres[:, 0] > 0, "trade", random.choice(["web", "shop"], 1000))
    rows.loc[999, "b"] = 15
    assert np.flatnonzero(flagged(rows, method)[960:]).tolist() == [39]


def test_a_group_is_named(method):
    rows = np.random.default_rng(0).normal(size=(1000, 3))
    rows[500:520] = rows[500:520] / 2 + 30
    result = umbel.outliers(rows * [1, 1e-3, 1e6], method=method)
    assert not result.to_pandas().outlier[500:520].any()
    assert method == "svm" or "20 rows stand apart together" in result.notes[-1]


def test_a_recurring_placeholder_is_no_group(method):
    rows = np.random.default_rng(0).normal(50, 5, (1000, 3))
    rows[:10, 1] = 999
    assert flagged(rows, method)[:10].all()


@pytest.mark.parametrize("small", [12, 300])
@pytest.mark.parametrize(("wild", "columns"), [(45, 2), (60, 3), (400, 4)])
def test_rows_like_it_are_of_its_own_cluster(method, small, wild, columns):
    random = np.random.default_rng(wild)
    rows = random.normal(size=(300 + small, columns)) + 10
    rows[small:] += [*[10] * (columns - 1), 25]
    rows[0, -1] = wild
    summary = umbel.outliers(pd.DataFrame(rows).add_prefix("c"), method=method, share=0.02).summary
    (reasons,) = (row["reasons"] for row in summary["most_unusual"] if row["row"] == 1)
    assert len(reasons) == 1
    low, high = re.fullmatch(rf"c{columns - 1} is {wild}; rows like it have (\S+) to (\S+)", reasons[0]).groups()
    assert 7 < float(low) < 10 < float(high) < 13


def test_units_do_not_matter(method):
    rows = np.random.default_rng(0).normal(size=(500, 3))
    rows[:10], rows[10, 0] = rows[:10] / 3 + 9, -12
    usual = flagged(rows, method)
    assert (usual[:10].any(), usual[10]) == (False, True)
    assert flagged(rows * 1e-300, method).tolist() == usual.tolist()
