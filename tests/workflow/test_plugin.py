import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.workflow.flows import node, saved

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python with the example installed."""
    site = tmp_path_factory.mktemp("site")
    install = ["install", "--no-deps", "--no-build-isolation", "--no-index", "--target", site, EXAMPLE]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    environment = os.environ | {"PYTHONPATH": str(site), "COLUMNS": "200"}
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
