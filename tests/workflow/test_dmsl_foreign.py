"""Files that Umbel did not write. project.xml is made up from the published description of the EM elements."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import umbel
from umbel.core.errors import UmbelError
from umbel.workflow.dmsl import document
from umbel.workflow.dmsl.importing import import_dmsl
from umbel.workflow.file import load
from umbel.workflow.graph import Node

PROJECT = (Path(__file__).parent / "dmsl_files" / "project.xml").read_text(encoding="utf-8")
OPTIONS = {"method": "gaussian", "family": "full", "k": 3, "id": "ID", "max_iter": 40, "tol": 0.05, "stop": "percent"}
WEIGHTS, MEANS = [0.2, 0.5, 0.3], [[20000, 25.5], [35000, 60], [50000, 40]]
COVARIANCES = np.array([[[2.5e7, 9000], [9000, 16]], [[6.4e7, -20000], [-20000, 81]], [[1e8, 0], [0, 36]]])


def section(tag):
    return re.search(rf"<{tag}[ >].*</{tag}>", PROJECT, re.DOTALL)[0]


def edited(old, new, text=PROJECT):
    assert old in text
    return text.replace(old, new)


@pytest.fixture
def take(tmp_path):
    def take(content):
        (file := tmp_path / "dmsl.xml").write_bytes(content if isinstance(content, bytes) else content.encode())
        result = import_dmsl(file, tmp_path / "flow.toml")
        return load(result.written[0]), " ".join(result.notes), result.written[1:]

    return take


@pytest.fixture
def customers():
    random = np.random.default_rng(0)
    values = random.uniform([10000, 18], [70000, 80], (400, 2))
    return pd.DataFrame({"age": values[:, 1], "id": range(400), "income": values[:, 0]})


def likeliest(rows, covariances):
    densities = [
        np.log(weight) + multivariate_normal(mean, covariance).logpdf(rows[["income", "age"]])
        for weight, mean, covariance in zip(WEIGHTS, MEANS, covariances, strict=True)
    ]
    return np.argmax(densities, axis=0) + 1


def test_a_task_becomes_three_nodes(take):
    workflow, notes, _ = take(PROJECT)
    assert list(workflow.nodes) == ["data", "segments", "report"]
    assert (workflow.nodes["data"].step, list(workflow.nodes["data"].options.values())) == ("read", ["ZÁKAZNÍCI"])
    assert workflow.nodes["segments"] == Node("cluster", {"source": "data"}, OPTIONS)
    assert workflow.nodes["report"] == Node("report", {"result": "segments"}, {"out": "flow-segments"})
    assert "--set data.source=FILE" in notes
    assert "#   umbel run flow.toml --set data.source=FILE\n" in workflow.path.read_text(encoding="utf-8")


@pytest.mark.parametrize("source", ["rows.csv", "shop.db"])
def test_the_task_runs_on_a_file_or_a_database(take, customers, tmp_path, source):
    workflow, *_ = take(section("DataMiningTask"))
    customers.to_csv(tmp_path / "rows.csv", index=False)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        customers.head(5).to_sql("another", database, index=False)
        customers.to_sql("ZÁKAZNÍCI", database, index=False)
    umbel.run(workflow.path, set=[f"data.source={tmp_path / source}"], quiet=True)
    labelled = pd.read_csv(tmp_path / "flow-segments" / "clusters.csv")
    assert (len(labelled), set(labelled["cluster"])) == (400, {1, 2, 3})


def test_running_with_no_source_says_how_to_give_one(take):
    with pytest.raises(UmbelError, match=r"--set data\.source"):
        umbel.run(take(PROJECT)[0].path, quiet=True)


SPELLINGS = {
    "lower case": re.sub(r"</?\w+", lambda tag: tag[0].lower(), PROJECT).replace("primarykey=", "primaryKey="),
    "padded": re.sub(r">([^<>\s]+)<", r">\n  \1\t\n<", PROJECT),
    "namespace": edited("<DMSL>", '<DMSL xmlns="urn:example">'),
    "prefix": edited("<d:DMSL>", '<d:DMSL xmlns:d="urn:example">', re.sub(r"<(/?)(?=\w)", r"<\1d:", PROJECT)),
    "older name": edited("DataMiningTask", "MiningTask"),
    "decimal comma": re.sub(r"(?<=\d)\.(?=\d+(E\d)?<)", ",", PROJECT),
    "percent sign": edited("0.05<", "0.05 %<"),
    "value attributes": re.sub(r"<(\w+)>([^<\n]+)</\1>", r'<\1 value="\2"/>', PROJECT),
    "settings as attributes": edited(
        section("AlgorithmInfo"), '<AlgorithmInfo clusters="3.0" maxIterations="40" LtoL=",05"/>'
    ),
    "doctype": edited("<DMSL>", '<!DOCTYPE DMSL SYSTEM "absent.dtd"><DMSL>'),
    "blank first line": f"\n{PROJECT}",
    "BOM": PROJECT.encode("utf-8-sig"),
    **{
        name: edited("UTF-8", name).encode(name)
        for name in ("windows-1250", "ISO-8859-2", "UTF-16", "UTF-16BE", "UTF-32", "GB18030")
    },
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_other_spellings_mean_the_same(take, spelling):
    plain, _, (model,) = take(PROJECT)
    expected = model.read_text()
    workflow, _, (model,) = take(SPELLINGS[spelling])
    assert (workflow.nodes, model.read_text()) == (plain.nodes, expected)
    assert len(workflow.knowledge) == len(plain.knowledge)
    assert "Příjem je v korunách." in workflow.knowledge.values()


def test_missing_parts_take_the_defaults(take):
    workflow, *_ = take("<EMClusterAnalysis/>")
    assert workflow.nodes["data"] == Node("read")
    assert workflow.nodes["segments"].options == {"method": "gaussian", "family": "full"}


def test_several_tasks_share_the_tables_that_they_name(take):
    task = section("DataMiningTask")
    workflow, notes, _ = take(f"<DMSL><Tasks>{task}{edited('ZÁKAZNÍCI', 'data', task)}{task.lower()}</Tasks></DMSL>")
    sources = [node.inputs["source"] for node in workflow.nodes.values() if node.step == "cluster"]
    assert sources == ["data", "data_2", "data"]
    assert len({node.options["out"] for node in workflow.nodes.values() if node.step == "report"}) == 3
    assert "--set data.source=FILE --set data_2.source=FILE" in notes
    assert workflow.knowledge == {}


def test_what_cannot_be_run_is_kept_and_named(take):
    extra = '<Header author="Eva"/>loose words<MiningTask name="rules"><Apriori support="0.1"/></MiningTask></DMSL>'
    text = edited("<clusters>", '<clusters at="most">', edited("</DMSL>", extra))
    workflow, notes, _ = take(edited("</EMClusterAnalysis>", "</EMClusterAnalysis>after the task", text))
    kept = " ".join(workflow.knowledge.values())
    for piece in ('author="Eva"', "loose words", 'support="0.1"', 'at="most"', "after the task", "VARCHAR2", "-4211.5"):
        assert piece in kept
    assert all(title in notes for title in workflow.knowledge)


def test_long_content_is_kept_in_a_file_of_its_own(take):
    workflow, notes, (_, kept) = take(edited("Příjem", "word " * 500_000))
    assert workflow.knowledge == {}
    assert kept.name in notes
    assert kept.read_text(encoding="utf-8").count("word ") == 500_000


def test_names_stay_text(take, tmp_path):
    name = "../../x&#10;[nodes.evil]&#13;step = &quot;write&quot;&#155;"
    workflow, notes, (model,) = take(edited("ZÁKAZNÍCI", name, edited("Segments", name)))
    assert list(workflow.nodes) == ["data", "segments", "report"]
    assert workflow.nodes["report"].options == {"out": "flow-segments"}
    assert model == tmp_path / "flow-model.json"
    assert notes.isprintable()


def test_a_fitted_mixture_labels_as_its_densities_say(take, customers):
    _, notes, (model,) = take(PROJECT)
    assert "over income, age, in that order" in notes
    assert (umbel.assign(model, customers).labels == likeliest(customers, COVARIANCES)).all()


def test_a_knowledge_section_alone_is_used_once_its_fields_are_named(customers, tmp_path):
    (file := tmp_path / "knowledge.xml").write_text(f"<DMSL>{section('Knowledge')}</DMSL>", encoding="utf-8")
    model = import_dmsl(file, tmp_path / "flow.toml", ["income", "age"]).written[1]
    assert (umbel.assign(model, customers).labels == likeliest(customers, COVARIANCES)).all()


def test_variances_alone_are_a_diagonal(take, customers):
    rows = "".join(
        f"<Variance><Dim><Val>{a}</Val></Dim><Dim><Val>{b}</Val></Dim></Variance>" for (a, _), (_, b) in COVARIANCES
    )
    *_, (model,) = take(edited(section("Variances"), f"<Variances>{rows}</Variances>"))
    assert (umbel.assign(model, customers).labels == likeliest(customers, COVARIANCES * np.eye(2))).all()


def test_a_mixture_with_no_task_gets_a_workflow_that_assigns(take):
    workflow, _, (model,) = take(edited(section("DataMiningTask"), ""))
    assert workflow.nodes == {
        "data": Node("read", options={"table": "ZÁKAZNÍCI"}),
        "assigned": Node("assign", {"source": "data"}, {"model": model.name, "out": "flow-assigned.csv"}),
    }


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (section("DataModel"), "", "lists no fields"),
        ('<DataMatrix name="ZÁKAZNÍCI"', '<DataMatrix name="ORDERS"', "lists no fields of 'ZÁKAZNÍCI'"),
        ("VARCHAR2", "real", "which of these fields"),
        ('name="age"', 'name="INCOME"', "a name of their own"),
        ("<Weight>0.2<", "<Weight>0.9<", "sum to 1.7"),
        ("<Weight>0.2<", "<Weight>0<", "Weight 1 is not above 0"),
        ("<Val>81<", "<Val>1<", "Variance 2 is not positive definite"),
        ("<Dim><Val>9000<", "<Dim><Val>-9000<", "Variance 1 is not symmetric"),
        ("<Val>25.5<", "<Val>1e300<", "too large or too small"),
        (section("Variances"), "", "no Variances"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mixture_that_cannot_be_used_is_kept_with_the_reason(take, old, new, reason):
    workflow, notes, models = take(edited(old, new))
    assert reason in notes
    assert models == []
    assert "<Val>35000</Val>" in workflow.knowledge["Knowledge 'Segments'"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "It is empty"),
        (PROJECT[:400], r"not well-formed XML \(.*line 12"),
        ("a,b\n1,2\n", "not well-formed XML"),
        ("<PMML><Header/></PMML>", "not DMSL: its root is 'PMML'"),
        ("<DMSL><DataModel/></DMSL>", "no task, model or knowledge"),
        ('<!DOCTYPE DMSL [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><DMSL>&b;</DMSL>', "declares entities"),
        ('<!DOCTYPE DMSL [<!ENTITY a SYSTEM "dmsl.xml">]><DMSL>&a;</DMSL>', "declares entities"),
        ("<DMSL>" + "<a>" * 2000 + "</a>" * 2000 + "</DMSL>", "nested more than"),
        (PROJECT.encode("cp1250"), "not text in utf-8"),
        (edited("UTF-8", "klingon"), "encoding 'klingon'"),
        (edited(">3<", ">three<"), "In DataMiningTask 'Segments': <clusters> should be a whole number .* 'three'"),
        (edited(">3<", ">0<"), "<clusters> should be a whole number from 1"),
        (edited(">3<", ">2.5<"), "<clusters> should be a whole number"),
        (edited("<maxiterations>40<", "<maxiterations>1,000<"), "in plain digits"),
        (edited(">3<", ">3</clusters><clusters>4<"), "given twice"),
        (edited(">0.05<", ">-1<"), "<LtoL> should be a percentage from 0"),
        (edited(">0.05<", ">NaN<"), "<LtoL> should be a number"),
        (edited(">25.5<", ">1e999<"), "In Knowledge 'Segments': <Val> should be a number"),
        (edited("<Val>25.5</Val>", ""), "<Mean> 2 has 2 values for 3 clusters"),
        (edited("<Val>81</Val>", ""), "<Variance> 2 should have 2 Dim of 2 Val"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_gets_a_short_message_and_nothing_is_written(take, tmp_path, content, message):
    with pytest.raises(UmbelError, match=message) as caught:
        take(content)
    assert len(str(caught.value)) < len(str(tmp_path)) + 200
    assert [file.name for file in tmp_path.iterdir()] == ["dmsl.xml"]


def test_a_failed_task_is_reported_and_can_still_be_run(take):
    workflow, notes, models = take(edited(section("MixtureModelInfo"), "<Errors><Error> No rows </Error></Errors>"))
    assert "records a failure: No rows." in notes
    assert (workflow.nodes["segments"].options, models) == (OPTIONS, [])


def test_the_size_limit(take, monkeypatch):
    monkeypatch.setattr(document, "MAX_BYTES", 1000)
    with pytest.raises(UmbelError, match="the limit for DMSL"):
        take(PROJECT)


@pytest.mark.parametrize("name", ["flow.toml", "flow-model.json"])
def test_the_input_is_never_replaced(tmp_path, name):
    (file := tmp_path / name).write_text(PROJECT, encoding="utf-8")
    with pytest.raises(UmbelError, match="would replace the input"):
        import_dmsl(file, tmp_path / "flow.toml")
    assert file.read_text(encoding="utf-8") == PROJECT
