import numpy as np
import pandas as pd
import pytest

import umbel


def facts(summary):
    return {one["name"]: one for one in summary["columns"]}


def test_the_figures_match_pandas(penguins):
    frame = pd.concat([penguins, penguins[:7]], ignore_index=True)
    summary = umbel.profile(frame).summary
    assert summary["duplicate_rows"] == frame.duplicated().sum()
    for name, one in facts(summary).items():
        column = frame[name]
        assert (one["blanks"], one["distinct"], one["mode"]) == (
            column.isna().sum(),
            column.nunique(),
            column.mode()[0],
        )
        if one["histogram"]:
            keys = "mean", "deviation", "minimum", "lower_quartile", "median", "upper_quartile", "maximum"
            assert [one[key] for key in keys] == pytest.approx(column.describe().iloc[1:].tolist())
            assert sum(one["histogram"]) == column.count()
    assert len(summary["correlations"]) == 10
    for pair in summary["correlations"]:
        one, other = frame[pair["one"]], frame[pair["other"]]
        assert pair["pearson"] == pytest.approx(one.corr(other))
        assert pair["spearman"] == pytest.approx(one.corr(other, method="spearman"), abs=1e-3)


def test_suspects_are_named_and_a_long_tail_is_not():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {name: random.normal(80, 10, 1000) for name in ("coded", "pressure", "typo", "clean", "endless")}
    )
    frame = frame.assign(row=np.arange(1000), income=random.lognormal(10, 1, 1000), visits=random.poisson(4, 1000))
    frame.loc[:19, "coded"], frame.loc[:29, "pressure"], frame.loc[7, "typo"] = -999, 0, 800
    frame.loc[2, "endless"] = np.inf
    assert umbel.profile(frame).summary["findings"] == [
        "coded is -999 in 20 rows, which may stand for a blank.",
        "pressure is 0 in 30 rows, which may stand for a blank.",
        "typo has 1 outlier; the farthest is 800 (row 8).",
        "endless has 1 infinite value, the first at row 3.",
        "row looks like an identifier.",
    ]


@pytest.mark.parametrize("table", [{"a": [1.5]}, {"a": ["x", None]}, {"a": [None, None]}, {"a": [1e15 + 0.5] * 3}])
def test_degenerate_tables(table):
    result = umbel.profile(table)
    assert result.summary["rows"] == len(table["a"])
    assert "1 column" in repr(result)
    assert "1 column" in result.report()


def test_a_clusterings_report_is_left_alone(penguin_clusters, penguins, tmp_path):
    umbel.profile(penguins, out=tmp_path / "alone")
    penguin_clusters.save(tmp_path)
    umbel.profile(penguins, out=tmp_path)
    assert "Profile of" in (tmp_path / "alone" / "report.html").read_text(encoding="utf-8")
    penguin_clusters.save(tmp_path / "alone")
    assert "Profile of" in (tmp_path / "alone" / "profile.html").read_text(encoding="utf-8")
    assert "Profile of" in (tmp_path / "profile.html").read_text(encoding="utf-8")
    assert "Clusters in" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_commonest_of_thousands_of_texts_and_the_blanks_among_long_ones():
    picks = np.random.default_rng(0).integers(3000, size=6000)
    texts = pd.Series([f"{'a long remark ' * 8}{pick}" for pick in picks])
    facts = umbel.profile(pd.DataFrame({"remark": [*texts, "N/A", "null"]})).summary["columns"][0]
    counts = texts.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    assert (list(facts["commonest"].items()), facts["blanks"]) == (list(counts[:6].items()), 2)
