import numpy as np
import pandas as pd
import pytest

import umbel
from umbel import UmbelError


def results(seed):
    random = np.random.default_rng(seed)
    old = pd.DataFrame({"id": random.permutation(300)[:250], "x": random.normal(size=250)})
    new = pd.DataFrame({"id": random.permutation(300)[:260], "x": random.normal(size=260)})
    old["cluster"] = old.id % 3 + 1
    new["cluster"] = np.where(random.random(260) < 0.8, new.id % 3, random.integers(4, size=260)) + 1
    return old, new


@pytest.mark.parametrize("seed", range(4))
def test_the_moves_are_those_of_a_join(seed, tmp_path):
    old, new = results(seed)
    summary = umbel.compare(old, new, id="id", out=tmp_path).summary
    moves, joined = pd.read_csv(tmp_path / "moves.csv").sort_values("id"), old.merge(new, "outer", "id")
    np.testing.assert_array_equal(moves[["id", "cluster_old", "cluster_new"]], joined[["id", "cluster_x", "cluster_y"]])
    tests = [joined.cluster_x.isna(), joined.cluster_y.isna(), joined.cluster_x == joined.cluster_y]
    assert moves.move.tolist() == np.select(tests, ["new", "left", "stayed"], "moved").tolist()
    assert (
        summary["migration"]["counts"]
        == pd.crosstab(joined.cluster_x.fillna(9), joined.cluster_y.fillna(9)).values.tolist()
    )
    assert summary["rows"] == len(old.merge(new, on="id"))


def test_distances_are_compared_only_where_the_rows_kept_their_values():
    old, new = results(0)
    assert umbel.compare(old, new, id="id").summary["columns"] == []
    same = umbel.compare(old.assign(x=np.sin(old.id)), new.assign(x=np.sin(new.id)), id="id").summary
    assert same["columns"] == ["x"] and same["clusterings"][1]["indices"]["silhouette"] is not None


def test_clusters_are_paired_by_name_or_else_by_their_rows():
    old, new = results(0)
    stayed = umbel.compare(old, new, id="id").summary["migration"]["stayed"]
    assert umbel.compare(old, new.assign(cluster=5 - new.cluster), id="id").summary["migration"]["stayed"] == stayed
    named = old.assign(cluster_name=old.cluster.map("<name {}>".format))
    swapped = named.assign(cluster=named.cluster % 3 + 1, cluster_name=(named.cluster % 3 + 1).map("<name {}>".format))
    result = umbel.compare(named, swapped, id="id")
    assert result.summary["migration"]["stayed"] == 0
    assert "&lt;name 1&gt;" in result.report() and "<name 1>" not in result.report()


def test_ids_match_however_a_file_has_saved_them(tmp_path):
    old, new = results(0)
    new.assign(id=new.id.map("{:05}".format)).to_csv(tmp_path / "new.csv", index=False)
    expected = umbel.compare(old, new, id="id").summary["migration"]["counts"]
    assert (
        umbel.compare(old.astype({"id": float}), tmp_path / "new.csv", id="ID").summary["migration"]["counts"]
        == expected
    )


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda rows: rows, {}, "--id"),
        (lambda rows: rows[:250], {}, "differ in 'id'"),
        (lambda rows: pd.concat([rows, rows[:1]]), {"id": "id"}, "more than once"),
        (lambda rows: rows.assign(id=rows.id.mask(rows.index == 4)), {"id": "id"}, "blank at row 5"),
        (lambda rows: rows.assign(id=rows.id + 1000), {"id": "id"}, "in common"),
    ],
)
def test_rows_that_cannot_be_matched(change, options, words):
    old, new = results(0)
    with pytest.raises(UmbelError, match=words):
        umbel.compare(old, change(new), **options)
