import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from umbel.cli.main import run

UMBEL = [sys.executable, "-m", "umbel"]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_main_job_and_then_assign(penguins_path, capsys):
    assert run(["cluster", str(penguins_path)]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("The 344 rows fall into 3 clusters.")
    assert "no evidence" in err
    assert {path.name for path in Path("penguins-umbel").glob("[!.]*")} == {"report.html", "clusters.csv", "model.json"}
    assert run(["assign", "penguins-umbel/model.json", str(penguins_path), "--out", "again.csv"]) == 0
    assert Path("again.csv").read_bytes() == Path("penguins-umbel/clusters.csv").read_bytes()


def test_json_alone_goes_to_standard_output(penguins_path, capsys):
    words = ["-k", "2", "--ignore", "species,sex", "--ignore", "island", "--missing", "-999", "--json", "--quiet"]
    assert run(["cluster", str(penguins_path), *words]) == 0
    out, err = capsys.readouterr()
    summary = json.loads(out)
    assert (summary["k"], summary["rows"], err) == (2, 344, "")
    assert [name for name, role in summary["columns"].items() if role == "ignored"] == ["species", "island", "sex"]
    assert {"cluster", "size", "rule", "precision", "recall"} <= summary["clusters"][0].keys()


def test_standard_input_under_an_ascii_locale(penguins_path):
    text = penguins_path.read_bytes().replace(b"body_mass_g", "masse_é".encode())
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([*UMBEL, "cluster", "-"], input=text, capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert "masse_é" in pd.read_csv("stdin-umbel/clusters.csv")


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        (None, ["cluster", "in.csv"], "no such file"),
        ("", ["cluster", "in.csv"], "in.csv"),
        ("a,b\n", ["cluster", "in.csv"], "no rows"),
        ("name,c\nAnn,1\nBob,1\nCy,1\nDi,1\n", ["cluster", "in.csv"], "no usable column"),
        ("a,b\n1,2\n1,2\n3,5\n", ["cluster", "in.csv", "-k", "3"], "2 distinct rows"),
        ("height,b\n1,2\n3,5\n", ["cluster", "in.csv", "--columns", "hieght"], "Did you mean 'height'"),
        ("a,b\n1.5,2\ninf,5\n2,7\n", ["cluster", "in.csv"], "infinite value (line 3)"),
        ("a,b\n1,2\n3,5\n", ["cluster", "in.csv", "-k", "many"], "many"),
        ("a,b\n1,2\n3,5\n", ["cluster", "in.csv", "--bogus"], "--bogus"),
        ("a,b\n1,2\n3,5\n", ["cluster", "in.csv", "--out", "in.csv"], "is a file"),
        ("a,b\n1,2\n3,5\n", ["assign", "in.csv", "in.csv", "--out", "x.csv"], "not a model"),
        ("a,b\n1,2\n3,5\n", ["assign", "absent.json", "in.csv", "--out", "x.csv"], "absent.json"),
        (None, ["clutser"], "cluster"),
    ],
)
def test_bad_input_gets_one_short_line_and_writes_nothing(text, words, message, capsys):
    if text is not None:
        Path("in.csv").write_text(text)
    assert run(words) == 2
    out, err = capsys.readouterr()
    assert message in err
    assert (out, err.count("\n")) == ("", 1)
    assert [path.name for path in Path().iterdir()] == ["in.csv"] * (text is not None)


@pytest.mark.parametrize("command", ["cluster", "profile"])
def test_users_text_is_not_obeyed_by_the_terminal(command, blobs, capsys):
    frame, truth = blobs
    frame = frame.rename(columns={"a": "[bold]a[/] :smile:"})
    frame.assign(kind=np.array(["", "\x1b[2Jx", "[/red]", "\x07"])[truth]).to_parquet("in.parquet")
    assert run([command, "in.parquet"]) == 0
    out = "".join(capsys.readouterr())
    assert "[bold]a[/] :smile:" in out
    assert "[/red]" in out
    assert not {"\x1b", "\x07"} & set(out)


@pytest.mark.parametrize("words", [["--help"], ["cluster", "--help"]])
def test_help_imports_no_numerical_library(words):
    done = subprocess.run([sys.executable, "-X", "importtime", *UMBEL[1:], *words], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "cyclopts" in imported
    assert not imported & {"numpy", "scipy", "numba", "pandas", "pyarrow", "duckdb", "sklearn", "bokeh"}


@pytest.mark.slow
def test_the_first_run_says_that_it_compiles_and_the_next_does_not(penguins_path, tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (
        subprocess.run([*UMBEL, "cluster", penguins_path], capture_output=True, text=True, env=environment, check=True)
        for _ in range(2)
    )
    assert "Compiling" in first.stderr
    assert "Compiling" not in second.stderr
    assert first.stdout == second.stdout


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_ctrl_c_ends_quietly_and_leaves_nothing():
    os.mkfifo("in.csv")
    # A shell makes its background jobs ignore Ctrl-C, and they would pass that on.
    start = "import signal, runpy; signal.signal(signal.SIGINT, signal.default_int_handler); runpy.run_module('umbel')"
    process = subprocess.Popen([sys.executable, "-c", start, "cluster", "in.csv"], stderr=subprocess.PIPE, text=True)
    with Path("in.csv").open("w"):  # This returns once the command is reading.
        process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[1].splitlines()[-1] == "Interrupted."
    assert process.returncode == 130
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_a_plug_in_becomes_a_command_and_a_broken_one_harms_nothing(tmp_path):
    (info := tmp_path / "extra-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[umbel.steps]\ngreet = extra:greet\nbad = absent:step\n")
    (tmp_path / "extra.py").write_text(
        "from types import SimpleNamespace\nfrom umbel.core.step import step\n"
        "@step()\ndef greet(name: str, *, times: int = 1):\n    'Say hello.'\n"
        "    return SimpleNamespace(summary={'said': name * times}, notes=[], written=[])\n"
    )
    greeted, listed = (
        subprocess.run([*UMBEL, *words], capture_output=True, text=True, check=True)
        for words in (["greet", "ho", "--times", "2", "--json"], ["steps"])
    )
    assert json.loads(greeted.stdout) == {"said": "hoho"}
    assert "Say hello." in listed.stdout
    assert "absent:step" in listed.stderr


def test_a_share_may_be_a_percentage(penguins_path, tmp_path):
    assert run(["sample", str(penguins_path), "--share", "25%", "--out", str(out := tmp_path / "some.csv")]) == 0
    assert len(out.read_text().splitlines()) == 1 + 86
