import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import umbel
from tests.workflow.flows import node, saved
from umbel.cli.main import run
from umbel.workflow import WorkflowError
from umbel.workflow.file import load

ROOT = Path(__file__).parents[2]


@pytest.fixture
def folder(tmp_path, blobs, monkeypatch):
    (home := tmp_path / "home").mkdir()
    blobs[0].round(3).to_csv(home / "shops.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return home


@pytest.fixture
def flow(folder):
    return saved(
        folder,
        data=node("read", source="shops.csv"),
        kept=node("filter", "data", where="a > -2"),
        segments=node("cluster", "kept", method="ward", k=3),
        out=node("report", {"result": "segments"}, out="segments"),
        copy=node("write", "data", out="copy.csv"),
    )


@pytest.fixture
def ran(flow, capsys):
    def ran(*words, status=0):
        assert run(["run", str(flow), "--json", *words]) == status
        nodes = json.loads(capsys.readouterr().out)["nodes"]
        return {name: one["status"] for name, one in nodes.items() if one["status"] != "cached"}

    return ran


@pytest.mark.slow
def test_command_workflow_and_script_give_the_same_labels(tmp_path, penguins_path):
    flow = saved(
        tmp_path,
        data=node("read", source=str(penguins_path)),
        segments=node("cluster", "data", ignore=["species"]),
        out=node("report", {"result": "segments"}, out="found"),
    )
    assert run(["cluster", str(penguins_path), "--ignore", "species", "--out", str(tmp_path / "command")]) == 0
    assert run(["run", str(flow)]) == 0
    (tmp_path / "found").rename(tmp_path / "workflow")
    assert run(["export", str(flow), "--to", "python", "--out", str(tmp_path / "script.py")]) == 0
    subprocess.run([sys.executable, tmp_path / "script.py"], check=True, capture_output=True)
    for name in ("clusters.csv", "model.json"):
        assert len({(tmp_path / one / name).read_bytes() for one in ("command", "workflow", "found")}) == 1


def test_only_what_changed_runs_again(ran, folder):
    assert len(ran()) == 5
    assert ran() == {}
    assert list(ran("--set", "segments.k=2")) == ["segments", "out"]
    assert list(ran()) == ["out"]
    (folder / "copy.csv").unlink()
    assert list(ran()) == ["copy"]
    with (folder / "shops.csv").open("a") as file:
        file.write("1,2,3\n")
    assert len(ran()) == 5
    assert len(ran("--no-cache")) == 5


def test_a_failed_node_leaves_finished_work(ran, folder):
    statuses = ran("--set", "kept.where=a > 99", status=2)
    assert statuses == {"data": "ran", "kept": "failed", "segments": "skipped", "out": "skipped", "copy": "ran"}
    assert (folder / "copy.csv").exists()
    assert list(ran()) == ["kept", "segments", "out"]


def test_a_damaged_cache_is_a_miss(ran, flow, folder):
    expected = umbel.run(flow, quiet=True)["segments"].labels
    for file in (folder / ".umbel-cache").glob("*.blob"):
        file.write_bytes(file.read_bytes()[:-3] + b"xyz")
    np.testing.assert_array_equal(umbel.run(flow, quiet=True)["segments"].labels, expected)


def test_a_changed_related_table_reruns_assign(folder):
    pd.DataFrame({"id": range(20)}).to_csv(folder / "people.csv", index=False)
    pd.DataFrame({"id": range(20), "x": [0.1, 0.2, 9.1, 9.3] * 5}).to_csv(folder / "facts.csv", index=False)
    umbel.cluster(umbel.join(folder / "people.csv", folder / "facts.csv"), method="ward", k=2, out=folder / "model")
    flow = saved(folder, labels=node("assign", model="model", source="people.csv"))
    assert len(set(umbel.run(flow)["labels"].labels)) == 2
    pd.DataFrame({"id": range(20), "x": 9.2}).to_csv(folder / "facts.csv", index=False)
    assert len(set(umbel.run(flow)["labels"].labels)) == 1


def test_set_takes_a_frame_or_a_path_from_the_current_folder(flow, blobs):
    assert len(umbel.run(flow, {"data.source": blobs[0][:300]}, only="data")["data"]) == 300
    blobs[0][:70].to_csv("shops.csv", index=False)
    assert len(umbel.run(flow, ["data.source=shops.csv"], only="data")["data"]) == 70


@pytest.mark.parametrize(
    ("faulty", "field", "words"),
    [
        (node("clustr", "data"), "step", "Did you mean 'cluster'"),
        (node("cluster", "data", kk=3), "kk", "Did you mean 'k'"),
        (node("cluster", "data", k=0), "k", "greater than or equal to 1"),
        (node("cluster", "data", k=True), "k", "should be a number"),
        (node("cluster", "dta"), "source", "Did you mean 'data'"),
        (node("cluster"), "source", "needs source"),
        (node("cluster", "it"), "source", "cycle"),
        (node("cluster", "copy"), "source", "'copy' gives nothing"),
        (node("cluster", "parts"), "source", "'parts.train' or 'parts.test'"),
        (node("report", {"result": "data"}, out="x"), "result", "It takes a result"),
        (node("cluster", "renamed", ignore=["a"]), "ignore", "no column 'a'"),
        (node("derive", "data", columns={"x": "a + zz"}), "columns", "no column 'zz'"),
        (node("filter", "data", where="a in (select 1)"), "where", "not allowed"),
        (node("read", source="absent.csv"), "source", "no such file"),
        (node("write", "data", out="../x.csv"), "out", "outside the workflow's folder"),
        (node("write", "data", out="/tmp/x.csv"), "out", "outside the workflow's folder"),
        (node("write", "data", out="link/x.csv"), "out", "outside the workflow's folder"),
        (node("write", "data", out=".git/x.csv"), "out", "hidden"),
        (node("write", "data", out="shops.csv"), "out", "which 'data' reads"),
        (node("write", "data", out="copy.csv"), "out", "writes to"),
    ],
)
def test_a_fault_is_named_before_anything_runs(folder, faulty, field, words):
    (folder / "link").symlink_to(folder.parent)
    flow = saved(
        folder,
        data=node("read", source="shops.csv"),
        copy=node("write", "data", out="copy.csv"),
        parts=node("split", "data"),
        renamed=node("select", "data", rename={"a": "first"}),
        it=faulty,
    )
    with pytest.raises(WorkflowError, match=words) as caught:
        umbel.run(flow)
    assert [(one.node, one.field) for one in caught.value.problems] == [("it", field)]
    assert not (folder / "copy.csv").exists()


def test_the_command_line_can_allow_another_folder(flow, tmp_path):
    assert run(["run", str(flow), "--only", "copy", "--set", "copy.out=mine.csv"]) == 0
    other = saved(flow.parent, copy=node("write", source="shops.csv", out="../allowed/x.csv"))
    assert run(["run", str(other), "--allow-write", "allowed"]) == 0
    assert (tmp_path / "mine.csv").read_text() == (tmp_path / "allowed/x.csv").read_text()


def test_text_in_a_workflow_stays_text_in_its_script(folder):
    name = "x\"'''\\\nimport os; os._exit(1)#"
    flow = saved(folder, **{name: node("derive", source="shops.csv", columns={"t": "'\"); raise SystemExit #\\'"})})
    script = runpy.run_path(str(umbel.export(flow, "python", folder / "script.py")))
    assert script["x_import_os_os_exit_1"].head(1).t[0] == '"); raise SystemExit #\\'


def test_the_stored_workflow_opens_and_runs(folder, blobs):
    path = Path(shutil.copy(Path(__file__).with_name("stored") / "format-1.toml", folder))
    assert load(path).positions["segments"] == (240.5, -80)
    assert umbel.run(path, quiet=True)["segments"].labels.tolist() == np.where(blobs[1] == 1, 2, 1).tolist()


def test_a_stored_workflow_with_the_steps_of_version_0_2_runs(folder, blobs):
    results = umbel.run(shutil.copy(Path(__file__).with_name("stored") / "segments.format-1.toml", folder), quiet=True)
    assert results["segments"].labels.tolist() == results["refit"].labels.tolist() == blobs[1].tolist()
    assert results["refit"].names[1] == "Small"
    assert (len(results["typical"]), results["next"].summary["series"]) == (6, 3)
    assert results["predicted"].summary["r2"] > 0.7
    assert (folder / "segments" / "clusters.xlsx").exists()


def test_a_newer_format_is_refused(folder):
    (folder / "new.toml").write_text("format = 2")
    with pytest.raises(umbel.UmbelError, match="Upgrade Umbel"):
        umbel.run(folder / "new.toml")


def test_the_penguin_example(tmp_path, penguins):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns(".*"))
    results = umbel.run(tmp_path / "examples/penguins.toml", quiet=True)
    held_out = pd.read_csv(tmp_path / "examples/penguins-groups/held-out.csv")
    assert results["groups"].k == 3
    assert pd.crosstab(held_out.species, held_out.cluster).max(axis=1).sum() > 0.93 * len(held_out) > 60


def test_the_bank_example(tmp_path, public_data):
    shutil.copytree(public_data / "berka", tmp_path / "bank")
    flow = shutil.copy(ROOT / "examples/berka/segments.toml", tmp_path / "bank")
    found = umbel.run(flow, only="named", quiet=True)["named"].to_pandas().set_index("client_id")
    table = {name: pd.read_csv(tmp_path / f"bank/{name}.asc", sep=";") for name in ("client", "disp", "order", "loan")}
    owners = table["client"].merge(table["disp"].query("type == 'OWNER'")).set_index("client_id")
    assert found.age.equals(98 - owners.birth_number // 10_000)
    assert (found.sex == "female").equals(owners.birth_number.astype(str).str[2] > "1")
    for name, column in (("order", "monthly_payments"), ("loan", "borrowed")):
        sums = owners.account_id.map(table[name].groupby("account_id").amount.sum()).fillna(0)
        np.testing.assert_allclose(found[column], sums)


def test_a_problem_in_json_has_its_whole_message(flow, capsys):
    assert run(["run", str(flow), "--json", "--set", "segments.methd=ward"]) == 2
    message = "There is no option 'methd'. Did you mean 'method'?"
    assert json.loads(capsys.readouterr().out)["problems"] == [
        {"message": message, "node": "segments", "field": "methd"}
    ]
