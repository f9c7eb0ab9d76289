import numpy as np
import pandas as pd
import pytest

import umbel
from umbel import UmbelError


@pytest.fixture
def rows():
    """In a, the columns rise together. Rows 0 and 200 are central, 1 goes against the grain, 201 is like an a."""
    random = np.random.default_rng(0)
    points = np.vstack([random.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 200), random.normal(8, 1, (100, 2))])
    points[[0, 200]] = np.median(points[:200], axis=0), np.median(points[200:], axis=0)
    points[[1, 201]] = [[1.5, -1.5], [0, 0]]
    return pd.DataFrame(points, columns=["x", "z"]).assign(kind=["a"] * 200 + ["b"] * 100, id=range(300))


def picked(source, pick, **options):
    return umbel.sample(source, pick=pick, **options).to_pandas()


@pytest.mark.parametrize("unit", [1, 1e6])
def test_each_row_is_judged_within_its_class(rows, unit):
    rows = rows.assign(x=rows.x * unit)
    assert picked(rows, "typical", by="kind", each=1).id.tolist() == [0, 200]
    assert picked(rows, "unusual", by="kind", each=1).id.tolist() == [1, 201]


def test_sizes_are_as_for_a_random_sample(rows):
    found = picked(rows, "typical", by="kind", share=0.1)
    assert found.groupby("kind")["rank"].apply(sorted).tolist() == [[*range(1, 21)], [*range(1, 11)]]
    for pick in ("typical", "random"):
        assert picked(rows, pick, by="kind", each=150).kind.value_counts().tolist() == [150, 100]


def test_a_blank_row_is_neither_and_a_rare_level_is_unusual(rows):
    rows.loc[5, ["x", "z"]] = np.nan
    rows["colour"] = np.where(rows.id == 0, "pink", "grey")
    typical, unusual = (set(picked(rows, pick, by="kind", each=8).id) for pick in ("typical", "unusual"))
    assert (5 in typical | unusual, 0 in unusual) == (False, True)


def test_a_row_with_no_class_is_typical_of_none(rows):
    found = picked(rows.assign(kind=rows.kind.mask(rows.id > 290)), "typical", by="kind", rows=6, balance="rows")
    assert found.kind.tolist() == [*"aaabbb"]


def test_a_clustering_brings_its_clusters_and_columns(rows):
    result = umbel.cluster(rows.assign(idle=rows.id % 7 * 1.1).drop(index=201), columns="x,z", k=2)
    assert picked(result, "typical", each=1).id.tolist() == [0, 200]


def test_a_model_of_the_picked_rows_takes_any_rows(rows, tmp_path):
    result = umbel.cluster(umbel.sample(rows, pick="typical", by="kind", each=40), k=2, out=tmp_path)
    assert result.summary["columns"]["rank"] == "ignored"
    assert umbel.assign(tmp_path, rows).labels.all()


def test_rows_picked_by_the_target_give_no_score(rows):
    with pytest.raises(UmbelError, match="typical of their 'kind'"):
        umbel.classify(umbel.sample(rows, pick="typical", by="kind", each=40), target="kind")


@pytest.mark.parametrize("options", [{"pick": "typical", "replace": True}, {"columns": "x"}, {"each": 2}])
def test_options_that_do_not_go_together(rows, options):
    with pytest.raises(UmbelError):
        umbel.sample(rows, rows=5, **options)
