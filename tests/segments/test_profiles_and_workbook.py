import numpy as np
import openpyxl
import pandas as pd
import pytest

import umbel


def customers(seed, rows=600):
    random = np.random.default_rng(seed)
    group = random.integers(3, size=rows)
    frame = pd.DataFrame(random.normal(20 + 8 * np.eye(3)[group]), columns=["a", "b", "c"])
    frame["older"] = random.normal(40 + 8 * (group == 0), 10)
    frame["noise"] = random.lognormal(0, 1.5, rows)
    frame["town"] = random.choice(["x", "y", "=z"], rows, p=[0.6, 0.35, 0.05])
    frame["balance"] = random.normal(size=rows)
    return frame.assign(older=frame.older.mask(random.random(rows) < 0.1), w=random.uniform(0.5, 2, rows))


@pytest.mark.parametrize("compute", ["auto", "sql", "local"])
def test_the_figures_are_those_of_pandas(compute):
    frame = customers(0)
    result = umbel.cluster(frame, columns="a,b,c", weight="w", compute=compute)
    labels, figures = result.labels, {measure: result.profiles(measure) for measure in ("mean", "index", "share")}
    for title, cells in {"a": frame.a, "older": frame.older, "town = y": frame.town == "y"}.items():
        sums, weights = (
            (cells * frame.w).groupby(labels).sum(),
            frame.w[cells.notna()].groupby(labels[cells.notna()]).sum(),
        )
        overall = sums.sum() / weights.sum()
        np.testing.assert_allclose(figures["mean"].loc[title], [*(sums / weights), overall])
        np.testing.assert_allclose(figures["index"].loc[title], [*(100 * sums / weights / overall), 100])
        np.testing.assert_allclose(figures["share"].loc[title], [*(sums / sums.sum()), 1])
    assert figures["index"].loc["balance"].isna().all()


def test_marks_are_for_real_differences_in_describing_columns():
    false_marks = 0
    for seed in range(20):
        marks = umbel.cluster(customers(seed), columns="a,b,c", method="kmeans", k=3).profiles("difference")
        assert marks.loc[["a", "b", "c"]].isna().all(axis=None)
        assert (marks.loc["older"] == 1).sum() == 1
        false_marks += marks.drop(["a", "b", "c", "older"]).abs().sum(axis=None) > 0
    assert false_marks <= 2


@pytest.mark.parametrize("compute", ["auto", "sql"])
def test_the_workbook(tmp_path, compute):
    options = {"columns": "a,b,c", "names": {1: "=SUM(A1)"}, "compute": compute}
    result = umbel.cluster(customers(0), format="xlsx", out=tmp_path, **options)
    book = openpyxl.load_workbook(path := tmp_path / "clusters.xlsx")
    assert book.sheetnames == ["rows", "clusters", "profiles"]
    assert all(sheet.freeze_panes for sheet in book)
    assert len(book["clusters"]._charts) == 2
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
    sheets = pd.read_excel(path, sheet_name=None)
    assert sheets["rows"].cluster.tolist() == result.labels.tolist()
    assert sheets["clusters"][["name", "size", "rule"]].to_dict("records") == [
        {key: cluster[key] for key in ("name", "size", "rule")} for cluster in result.summary["clusters"]
    ]
    profiles = sheets["profiles"]
    np.testing.assert_allclose(profiles["=SUM(A1)"], result.profiles()["=SUM(A1)"])
    np.testing.assert_allclose(profiles["index: =SUM(A1)"], result.profiles("index")["=SUM(A1)"])
    assert "▲" in profiles[profiles.column == "older"].filter(like="differs").to_numpy()
    assert len(umbel.read(path)) == 600
