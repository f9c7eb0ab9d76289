"""A results folder holds one run, and loses nothing that is another's."""

import errno
import json
import os
import pickle
import random
from pathlib import Path

import pandas as pd
import pytest

import umbel
from umbel.cli.main import run
from umbel.core.errors import UmbelError
from umbel.core.manifest import MANIFEST_NAME, usual_names
from umbel.core.output import text_writer, write_together
from umbel.core.registry import registry
from umbel.core.step import step
from umbel.steps.options import Place


@pytest.fixture(autouse=True)
def _birds(penguins, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    penguins.dropna()[::3].to_csv("birds.csv", index=False)


def cluster(**options):
    return umbel.cluster("birds.csv", **{"method": "kmeans", "k": 2, "quiet": True} | options)


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def names(folder):
    return set(contents(folder)) - {MANIFEST_NAME}


@step()
def counts(*, files: list[str], out: Place | None = None) -> object:
    """A plug-in that knows nothing of `replace`."""
    for name in files:
        write_together(Path(out), {name: text_writer(name)})


@pytest.mark.parametrize("name", ["report.html", "clusters.csv", "model.json"])
def test_a_file_of_the_users_needs_replace(name):
    Path("out").mkdir()
    for own in (name, "notes.txt"):
        Path("out", own).write_text("mine")
    for attempt in (lambda: cluster(out="out"), lambda: cluster().save("out")):
        with pytest.raises(UmbelError, match=f"{name} would be lost.*--replace"):
            attempt()
    assert contents("out") == {name: b"mine", "notes.txt": b"mine"}
    cluster(out="out", replace=True)
    assert names("out") == {"report.html", "clusters.csv", "model.json", "notes.txt"}
    assert contents("out")[name] != b"mine"


def test_an_edited_result_is_the_users():
    result = cluster(out="out")
    Path("out/clusters.csv").write_text(edited := Path("out/clusters.csv").read_text().replace("Adelie", "Adélie"))
    with pytest.raises(UmbelError, match="changed since Umbel wrote it"):
        result.save("out")
    result.save("out", "parquet")
    assert Path("out/clusters.csv").read_text() == edited


@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_rerun_takes_the_place_of_the_whole_earlier_run(has_manifest):
    def rerun(**options):
        if not has_manifest:  # As 0.1.0 left its folders.
            Path("out", MANIFEST_NAME).unlink()
        cluster(out="out", **options)
        return names("out") - {"clusters.xlsx"}

    cluster(out="out")
    Path("out/clusters.xlsx").write_text("mine")
    os.utime("out/clusters.xlsx", (0, 0))
    single = {"report.html", "clusters.csv", "model.json"}
    assert rerun(format="parquet") == {"report.html", "clusters.parquet", "model.json"}
    each = {f"{method}/{name}" for method in ("kmeans", "ward") for name in single}
    assert rerun(method=["kmeans", "ward"]) == {"report.html", "clusters.csv", "indices.csv", *each}
    assert rerun() == single
    assert not Path("out/ward").exists()
    assert Path("out/clusters.xlsx").read_text() == "mine"


@pytest.mark.parametrize("has_manifest", [True, False])
def test_another_analysis_is_refused_or_replaces_it_whole(has_manifest):
    cluster(out="m")
    if not has_manifest:
        Path("m", MANIFEST_NAME).unlink()
    before = contents("m")
    for words in (
        "outliers birds.csv --out m",
        "split birds.csv --out m",
        "explain birds.csv --model m --out m",
        "explain birds.csv --model m --out m --replace",
        "compare m --out m --replace",
        "cluster m/clusters.csv --out m --format parquet --replace",
        "assign m birds.csv --out m/clusters.csv",
        "sample birds.csv --rows 5 --replace --out m/clusters.csv",
    ):
        assert (words, run(words.split()), contents("m")) == (words, 2, before)
    assert run(["split", "birds.csv", "--out", "m", "--replace"]) == 0
    assert run(["split", "birds.csv", "--out", "m"]) == 0
    assert names("m") == {"train.csv", "test.csv"}


@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_profile_shares_the_folder(has_manifest):
    page = umbel.profile("birds.csv", out="out").report().encode()
    for _ in range(2):
        if not has_manifest:
            Path("out", MANIFEST_NAME).unlink()
        report = cluster(out="out").report().encode()
        assert (contents("out")["profile.html"], contents("out")["report.html"]) == (page, report)
        assert umbel.profile("birds.csv", out="out").written == [Path("out/profile.html")]
    counts(files=["a.txt"], out="out", replace=True)
    assert names("out") == {"profile.html", "a.txt"}


def test_a_default_folder_that_is_taken_gives_way():
    counts(files=["a.txt"], out="birds-umbel")
    for _ in range(2):
        assert run(["cluster", "birds.csv", "--method", "kmeans", "-k", "2"]) == 0
    assert (names("birds-umbel"), names("birds-cluster")) == ({"a.txt"}, set(usual_names("cluster")))


def test_a_pickled_result_is_saved_as_its_step_would():
    pickle.loads(pickle.dumps(cluster(out="out"))).save("out", "parquet")
    assert names("out") == set(usual_names("cluster", "parquet"))


def test_a_plug_in_has_the_same_guard():
    counts(files=["a.txt", "b.txt"], out="out")
    counts(files=["b.txt", "c.txt"], out="out")
    assert names("out") == {"b.txt", "c.txt"}
    Path("out/d.txt").write_text("mine")
    with pytest.raises(UmbelError, match="did not write"):
        counts(files=["d.txt"], out="out")
    with pytest.raises(UmbelError, match="holds the results of counts"):
        cluster(out="out")
    counts(files=["d.txt"], out="out", replace=True)
    assert contents("out")["d.txt"] == b"d.txt"


@pytest.mark.parametrize("name", [name for name, found in registry().steps.items() if "out" in found.options])
def test_every_step_checks_out_before_it_starts(name, monkeypatch):
    found = registry().steps[name]
    monkeypatch.setattr(found, "_function", lambda **_: pytest.fail("The work began."))
    monkeypatch.setattr(found, "checked", dict)
    required = {key: "birds.csv" for key, option in found.options.items() if option.is_required}
    with pytest.raises(UmbelError, match="is a file, not a folder"):
        found(**required | {"out": "birds.csv/below/out"})
    for own in usual_names(found.analysis):
        Path(f"has {own}").mkdir()
        Path(f"has {own}", own).write_text("mine")
        with pytest.raises(UmbelError, match="--replace"):
            found(**required | {"out": f"has {own}"})


@pytest.mark.parametrize("out", ["birds.csv/x.csv", "x.docx", "birds.csv"])
def test_a_preparation_command_checks_out_before_it_starts(out, monkeypatch):
    monkeypatch.setattr(umbel.impute, "_function", lambda **_: pytest.fail("The work began."))
    assert run(["impute", "birds.csv", "--out", out]) == 2


def test_a_workflow_checks_every_folder_before_any_node_runs():
    Path("out").mkdir()
    Path("out/report.html").write_text("mine")
    Path("flow.toml").write_text("""format = 1
        [nodes.copy]
        step = "write"
        options = { source = "birds.csv", out = "copy.csv" }
        [nodes.found]
        step = "kmeans"
        options = { source = "birds.csv", k = 2 }
        [nodes.saved]
        step = "report"
        inputs = { result = "found" }
        options = { out = "out" }
    """)
    with pytest.raises(UmbelError, match=r"Node 'saved'.* would be lost.*'replace'"):
        umbel.run("flow.toml")
    assert not Path("copy.csv").exists()
    umbel.run("flow.toml", {"saved.replace": True})
    umbel.run("flow.toml", {"saved.format": "parquet"})
    assert names("out") == set(usual_names("cluster", "parquet"))
    umbel.export("flow.toml", "python", "flow.py", {"saved.replace": True})
    assert "replace=True" in Path("flow.py").read_text()


@pytest.mark.parametrize("locked", ["report.html", "clusters.csv", "model.json"])
@pytest.mark.parametrize("is_locked_late", [False, True])
def test_a_locked_file_changes_nothing(locked, is_locked_late, monkeypatch):
    def as_on_windows(source, target):
        is_touched = Path("out", locked).absolute() in (Path(source).absolute(), Path(target).absolute())
        if is_touched and not (is_locked_late and source == target):
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        replace(source, target)

    cluster(out="out")
    before, replace = contents("out"), os.replace
    monkeypatch.setattr(os, "replace", as_on_windows)
    with pytest.raises(UmbelError, match=f"{locked}: The file is being used.*close it"):
        cluster(out="out", k=3)
    assert contents("out") == before


def test_whichever_move_fails_the_folder_is_as_it_was(monkeypatch):
    def failing_once(source, target):
        if next(moves) == 0:
            raise OSError(errno.EIO, "Input/output error")
        replace(source, target)

    counts(files=["report.html", "a.txt"], out="out")
    before, replace, result = contents("out"), os.replace, cluster()
    monkeypatch.setattr(os, "replace", failing_once)
    for failing in range(100):
        moves = iter(range(-failing, 100))
        try:
            result.save("out", replace=True)
            break
        except UmbelError:
            assert contents("out") == before
    assert failing > 6
    assert names("out") == set(usual_names("cluster"))


def test_a_manifest_reaches_nothing_outside_its_folder():
    counts(files=["a.txt"], out="out")
    Path("a.txt").write_text("a.txt")
    manifest = json.loads(Path("out", MANIFEST_NAME).read_text())
    files = manifest["steps"]["counts"]
    files |= dict.fromkeys(["../a.txt", str(Path("a.txt").absolute())], files["a.txt"])
    Path("out", MANIFEST_NAME).write_text(json.dumps(manifest))
    counts(files=["b.txt"], out="out")
    assert (Path("a.txt").exists(), names("out")) == (True, {"b.txt"})


def test_no_order_of_runs_loses_a_users_file_or_mixes_two_runs():
    draw, folder = random.Random(0), Path("out")
    folder.mkdir()
    results = [cluster(), cluster(k=3), umbel.outliers("birds.csv", method="svm"), umbel.profile("birds.csv")]
    own, last = {}, set()
    for turn in range(80):
        if draw.random() < 0.2:
            name = draw.choice(["clusters.csv", "outliers.parquet", "notes.txt", "profile.html"])
            own[name] = f"mine {turn}".encode()
            (folder / name).write_bytes(own[name])
        result, replace, before = draw.choice(results), draw.random() < 0.3, contents(folder)
        options = {} if result is results[-1] else {"format": draw.choice(["csv", "parquet"])}
        try:
            result.save(folder, replace=replace, **options)
        except UmbelError:
            assert (contents(folder), replace) == (before, False)
            continue
        written = {file.name for file in result.written}
        own = {name: text for name, text in own.items() if not (replace and name in written)}
        last = last if result is results[-1] else written
        assert own.items() <= contents(folder).items()
        assert names(folder) <= {*own, *last, "profile.html", "report.html"}
        if "clusters.csv" in written:
            assert pd.read_csv(folder / "clusters.csv").cluster.max() == result.k
