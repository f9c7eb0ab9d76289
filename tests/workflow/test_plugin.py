import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import Birch
from sklearn.metrics import adjusted_rand_score

from tests.workflow.flows import node, saved

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python with the example installed."""
    site = tmp_path_factory.mktemp("site")
    install = ["install", "--no-deps", "--no-build-isolation", "--no-index", "--target", site, EXAMPLE]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    search_path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": search_path, "COLUMNS": "200"}
    return lambda *words: subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True)


def test_it_gets_help_and_validation(python, penguins_path):
    assert "Add each column's share" in python("-m", "umbel", "steps").stdout
    assert "The share of the rows that count" in python("-m", "umbel", "concentration", "--help").stdout
    refused = python("-m", "umbel", "concentration", penguins_path, "--column", "year", "--top", "2")
    assert (refused.returncode, "top cannot be 2" in refused.stderr) == (2, True)


def test_it_runs_in_a_workflow_and_its_script(python, tmp_path):
    pd.DataFrame({"a": [1, 3, 0, 0, 6], "b": [3, 1, 5, 0, 2]}).to_csv(tmp_path / "rows.csv", index=False)
    flow = saved(
        tmp_path,
        parts=node("shares", source="rows.csv", columns=["a", "b"]),
        top=node("concentration", "parts", column="a_share"),
        copy=node("write", "parts", out="shares.csv"),
    )
    assert "Did you mean 'a_share'" in python("-m", "umbel", "run", flow, "--set", "top.column=a_shar").stderr
    answer = python("-m", "umbel", "run", flow).stdout
    assert "hold 43% of a_share" in answer
    assert pd.read_csv(tmp_path / "shares.csv").b_share.fillna(-1).tolist() == [0.75, 0.25, 1, -1, 0.25]
    python("-m", "umbel", "export", flow, "--to", "python", "--out", tmp_path / "script.py")
    assert python(tmp_path / "script.py").stdout == answer


def test_its_method_and_its_format_serve_a_whole_job(python, tmp_path):
    random = np.random.default_rng(0)
    points = random.normal(size=(200, 2)) + np.repeat([[0, 0], [9, 0], [0, 9], [9, 9]], 50, axis=0)
    rows, out = tmp_path / "rows.bin", tmp_path / "out"
    pd.DataFrame(points, columns=["a", "b"]).to_feather(rows)
    expected = Birch(n_clusters=4).fit_predict((points - points.mean(axis=0)) / points.std(axis=0))

    fit = python("-m", "umbel", "cluster", rows, "--method", "birch", "-k", "4", "--format", "feather", "--out", out)
    assert fit.returncode == 0, fit.stderr
    labelled = pd.read_feather(out / "clusters.feather")
    assert adjusted_rand_score(expected, labelled.cluster) == 1
    assert np.array_equal(labelled[["a", "b"]], points)
    assert "BIRCH" in (out / "report.html").read_text("utf-8")

    flow = saved(
        tmp_path,
        groups=node("cluster", source="rows.bin", method="birch", k=4),
        copy=node("write", "groups", out="again.feather"),
    )
    assert python("-m", "umbel", "run", flow).returncode == 0
    assert pd.read_feather(tmp_path / "again.feather").cluster.tolist() == labelled.cluster.tolist()

    python("-m", "umbel", "assign", out, rows, "--out", tmp_path / "new.feather")
    assert pd.read_feather(tmp_path / "new.feather").cluster.tolist() == labelled.cluster.tolist()
    refused = python("-m", "umbel", "cluster", rows, "--method", "birch", "--eps", "1")
    assert "--eps does not apply to --method birch" in refused.stderr
