"""What must hold for each installed step. A new step needs only a line in EXAMPLES."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import umbel
from tests.workflow.flows import node, saved
from umbel.cli.main import run
from umbel.core.ports import NOTHING, TABLE
from umbel.core.registry import registry
from umbel.workflow.checks import check
from umbel.workflow.dmsl.importing import import_dmsl
from umbel.workflow.file import load, text_of

SIZES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
BEFORE = {
    "data": node("read", source="penguins.csv"),
    "islands": node("read", source="islands.csv"),
    "dated": node("derive", "data", columns={"day": "make_date(year, 1, 1)"}),
    "scaled": node("scale", "data"),
    "tree": node("cluster", "data", method="ward", k=2),
}
EXAMPLES = {
    "aggregate": node("aggregate", "data", by=["island"], columns={"body_mass_g": ["mean", "max"]}),
    "assign": node("assign", {"model": "tree", "source": "data"}),
    "baskets": node("baskets", "data", min_support="5%", columns=["species", "island", "sex"]),
    "regress": node("regress", "scaled", target="body_mass_g", method="linear", folds=3),
    "classify": node("classify", "scaled", target="sex", method="tree", folds=3, costs=["male=2"]),
    "forecast": node("forecast", "data", value="body_mass_g", date=["year"], repeats="mean", horizon=2),
    "outliers": node("outliers", "data", share=0.02),
    "clean": node("clean", "data", invalid_if={"body_mass_g": "> 6000"}, on_invalid="clip", tags=True),
    "cluster": node("cluster", "data", k=3, columns=SIZES, family=["diag"], seed=2),
    "compare": node("compare", {"source": ["tree"]}, truth="species"),
    **{
        name: node(name, "data", columns=SIZES)
        for name in ("dbscan", "denclue", "genie", "hdbscan", "leiden", "ocluster", "optics")
    },
    **{name: node(name, "data", k=3) for name in ("kmeans", "kmeans_tree", "kmedoids", "spectral")},
    "deduplicate": node("deduplicate", "data", columns=["island", "year"], keep="last"),
    "derive": node("derive", "data", columns={"kg": "body_mass_g / 1000", "a <b> & 'c'": "kg > 4"}),
    "discretise": node("discretise", "data", target="species", method="fuzzy", columns=SIZES, group=["island"]),
    "encode": node("encode", "data", columns=["sex"], drop_first=True),
    "explain": node("explain", "tree", method="explain"),
    "factors": node("factors", "data", factors=1),
    "features": node("features", "data", target="sex", criterion="dependence", search="floating", keep=2),
    "filter": node("filter", "data", where="sex = 'male' and year < 2009"),
    "folds": node("folds", "data", k=3, by=["species"]),
    "generalise": node("generalise", {"source": "data", "hierarchy": "islands"}, column="island", name="area"),
    "impute": node("impute", "data", method={"sex": "unknown", "body_mass_g": "mean"}, indicators=True),
    "join": node("join", {"source": "data", "other": "islands"}, on="island"),
    "log": node("log", "data", columns=["body_mass_g"], base=10),
    "pca": node("pca", "data", columns=SIZES, components=2),
    "pivot": node("pivot", "data", by=["island"], names="species"),
    "profile": node("profile", "data"),
    "read": node("read", source="penguins.csv", missing=["2007"]),
    "regions": node("regions", "data", x="bill_length_mm", y="bill_depth_mm", k=3),
    "replay": node("replay", {"source": "data", "like": "scaled"}),
    "report": node("report", {"result": "tree"}, out="found"),
    "rfm": node("rfm", "dated", by=["island"], amount="body_mass_g"),
    "sample": node("sample", "data", share=0.25, by=["sex"], seed=4),
    "scale": node("scale", "data", method="minmax", high=10.0),
    "select": node("select", "data", drop=["year"], rename={"sex": "s"}),
    "smooth": node("smooth", "data", method="median", bins=4),
    "split": node("split", "data", test=0.4),
    "texts": node("texts", {"source": ["data"]}, text=["species", "island"], k=2),
    "union": node("union", {"sources": ["data", "scaled"]}, label="from"),
    "unpivot": node("unpivot", "data", columns=SIZES),
    "views": node("views", {"source": ["data"]}, view={"bill": "bill_*", "body": "flipper*,body*"}, k=2),
    "windows": node("windows", "data", columns=["body_mass_g"], width=3, by=["species"]),
    "words": node("words", {"source": ["data"]}, text=["species", "island"], values="tfidf"),
    "write": node("write", "data", out="copy.parquet"),
}

pytestmark = pytest.mark.parametrize("name", registry().steps)


@pytest.fixture
def flow(name, tmp_path, penguins_path):
    shutil.copy(penguins_path, tmp_path)
    (tmp_path / "islands.csv").write_text("island,side\nBiscoe,south\nDream,north\nTorgersen,north\n")
    links = [one for given in EXAMPLES[name].inputs.values() for one in np.atleast_1d(given)]
    return saved(tmp_path, **{key: one for key, one in BEFORE.items() if key in ("data", *links)}, it=EXAMPLES[name])


def outcome(result):
    """What two runs of a step must agree in."""
    if hasattr(result, "to_arrow"):
        return result.to_pandas().to_csv()
    return json.dumps(getattr(result, "summary", None), default=str)


def test_help(name, capsys):
    step = registry().steps[name]
    assert step.summary.endswith(".")
    assert [option.name for option in step.options.values() if not option.help.endswith((".", '."'))] == []
    if step.is_command:
        assert run([name, "--help"]) == 0
        assert step.summary.split()[0] in capsys.readouterr().out


def test_round_trips(flow):
    workflow = load(flow)
    assert workflow.nodes["it"] == EXAMPLES[workflow.nodes["it"].step]
    assert text_of(workflow) == flow.read_text(encoding="utf-8")
    import_dmsl(umbel.export(flow, "dmsl", flow.with_suffix(".xml"), unfitted=True), back := flow.with_name("b.toml"))
    assert load(back).nodes == workflow.nodes


@pytest.mark.slow
def test_run_cache_and_script_agree(name, flow):
    result, gives = umbel.run(flow, quiet=True)["it"], registry().steps[name].gives
    assert outcome(umbel.run(flow, quiet=True)["it"]) == outcome(result)
    script = runpy.run_path(str(umbel.export(flow, "python", flow.with_suffix(".py"))))
    if gives == NOTHING:
        assert all(Path(file).stat().st_size for file in result.written)
    else:
        assert outcome(script["it"]) == outcome(result)
    if gives == TABLE:
        foreseen = check(load(flow)).outlines["it"]
        assert [foreseen.pick(column) for column in result.columns] == result.columns
        assert set(foreseen.names) <= set(result.columns) or name in ("encode", "factors")


@pytest.mark.slow
def test_inputs_are_not_modified(name, flow, monkeypatch):
    monkeypatch.chdir(flow.parent)
    example, step = EXAMPLES[name], registry().steps[name]
    given = {"data": pd.read_csv("penguins.csv"), "islands": pd.read_csv("islands.csv")}
    given |= {"scaled": umbel.scale(given["data"]), "tree": umbel.cluster(given["data"], method="ward", k=2)}
    given["dated"] = umbel.derive(given["data"], columns={"day": "make_date(year, 1, 1)"}).to_pandas()

    def state():
        tables = [one.to_csv() if isinstance(one, pd.DataFrame) else outcome(one) for one in given.values()]
        return tables, repr(example.options), Path("penguins.csv").read_bytes()

    before = state()
    inputs = {
        port: given[link] if isinstance(link, str) else [given[one] for one in link]
        for port, link in example.inputs.items()
    }
    outcome(step(**inputs, **example.options))
    assert state() == before
