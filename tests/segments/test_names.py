"""Names, probabilities, profiles and pictures, which every kind of clustering has."""

import json
import pickle
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import umbel
from umbel import UmbelError
from umbel.cli.main import run

EXAMPLES = Path(__file__).parents[2] / "examples"
ODD = '=1+1, <b>"it\'s"</b> \\ ${x} $\\frac$ é'
KINDS = {
    "mixture": lambda **options: umbel.cluster(EXAMPLES / "penguins.csv", **options),
    "in place": lambda **options: umbel.cluster(EXAMPLES / "penguins.csv", compute="sql", **options),
    "flat": lambda **options: umbel.cluster(EXAMPLES / "penguins.csv", method="kmeans-tree", k=3, **options),
    "noise": lambda **options: umbel.cluster(EXAMPLES / "penguins.csv", method="dbscan", **options),
    "hierarchy": lambda **options: umbel.cluster(EXAMPLES / "penguins.csv", method="ward", k=4, **options),
    "regions": lambda **options: umbel.regions(EXAMPLES / "us_states.geojson", k=3, **options),
    "texts": lambda **options: umbel.texts(EXAMPLES / "feeds", **options),
    "views": lambda **options: umbel.views(
        EXAMPLES / "penguins.csv", view={"bill": "bill*", "body": "flip*,body*"}, **options
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_clustering_can_be_named_and_presented(kind, tmp_path):
    result = KINDS[kind](names={1: ODD}, probabilities=True, pictures="svg", out=tmp_path)
    names, rows = result.names, pd.read_csv(tmp_path / "clusters.csv")
    assert names[1] == ODD
    assert len(set(names.values())) == result.k > 1
    assert all(0 < len(name) < 70 and not name.startswith("Cluster") for name in names.values())
    assert result.to_pandas().cluster_name.fillna("").tolist() == [names.get(label, "") for label in result.labels]
    assert rows.cluster_name[rows.cluster == 1].iloc[0] == f"'{ODD}"
    assert json.loads((tmp_path / "model.json").read_text())["names"] == list(names.values())
    assert "&lt;b&gt;" in result.report() and '<b>"it' not in result.report()
    shares, is_clustered = result.probabilities, result.labels > 0
    np.testing.assert_allclose(shares.sum(axis=1), is_clustered, atol=1e-3)
    np.testing.assert_array_equal(shares.argmax(axis=1)[is_clustered] + 1, result.labels[is_clustered])
    np.testing.assert_allclose(rows.filter(regex=r"probability_\d").fillna(0), shares, atol=1e-4)
    assert result.profiles().columns.tolist() == [*names.values(), "All rows"]
    assert "$\\frac$" in (tmp_path / "sizes-plot.svg").read_text("utf-8")
    assert result.plot()._repr_png_().startswith(b"\x89PNG")


def test_dollars_in_any_name_are_drawn_as_typed(penguin_clusters, tmp_path):
    penguin_clusters.named({2: "Spend $5_$10"}).plot("sizes").write(tmp_path / "a.svg", "svg")
    assert "Spend $5_$10" in (tmp_path / "a.svg").read_text("utf-8")


def test_renaming_leaves_the_result_as_it_was(penguin_clusters, penguins):
    before = dict(penguin_clusters.names)
    for source in (penguin_clusters, pickle.loads(pickle.dumps(penguin_clusters))):
        named = source.named({2: "Gentoo & co"})
        assert named.names == before | {2: "Gentoo & co"}
        assert named.report().count("Gentoo &amp; co") >= 3
        assert "Gentoo &amp; co" not in source.report()
        assert set(named.assign(penguins).to_pandas().cluster_name.dropna()) == set(named.names.values())
    assert penguin_clusters.names == before
    assert penguin_clusters.named(["a", "b", "c"]).names == {1: "a", 2: "b", 3: "c"}


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ({4: "x"}, "3 clusters"),
        ({0: "x"}, "3 clusters"),
        ({1: "x", 2: "X"}, "both be"),
        ({1: " "}, "1 to 100"),
        ({1: "a\x1b[2J"}, "printable"),
        ("Premium", "NUMBER=NAME"),
        ("1=a,1=b", "twice"),
    ],
)
def test_names_that_cannot_be_used(penguin_clusters, names, words):
    with pytest.raises(UmbelError, match=words):
        penguin_clusters.named(names)


def test_names_reach_assign_and_sql_from_the_command_line(penguins_path, penguins, tmp_path):
    assert run(["cluster", str(penguins_path), "--names", f"1={ODD},2=Big", "--out", str(tmp_path)]) == 0
    assigned = umbel.assign(tmp_path, penguins, probabilities=True, names={3: "Rest"}).to_pandas()
    scored = duckdb.sql(umbel.assign(tmp_path, sql="duckdb", probabilities=True, names={3: "Rest"})).df()
    assert scored.columns.tolist() == assigned.columns.tolist()
    assert set(scored.cluster_name.dropna()) == {ODD, "Big", "Rest"}
    assert scored.cluster_name.fillna("").tolist() == assigned.cluster_name.fillna("").tolist()
    np.testing.assert_allclose(scored.filter(like="probability"), assigned.filter(like="probability"), atol=2e-4)


def test_a_name_tells_of_no_rare_value():
    frame = pd.DataFrame({"x": np.append(np.arange(60) % 7, [100, 101, 102]), "who": ["many"] * 60 + ["secret"] * 3})
    result = umbel.cluster(frame, method="ward", k=2)
    assert result.names[2] == "Cluster 2"


def test_earlier_results_are_not_clustered_again(penguins):
    again = umbel.cluster(umbel.cluster(penguins, probabilities=True).to_pandas())
    assert {again.summary["columns"][name] for name in ("cluster_name", "probability", "probability_2")} == {"ignored"}


def test_python_prints_no_progress_to_a_file(penguins, capsys, monkeypatch):
    monkeypatch.setattr("umbel.core.progress._SECONDS_BEFORE_A_BAR", 0)
    monkeypatch.setattr("umbel.core.progress._SECONDS_BETWEEN_LINES", 0)
    umbel.cluster(penguins)
    assert capsys.readouterr() == ("", "")
