from datetime import UTC, timedelta, timezone
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from umbel.core.errors import UmbelError
from umbel.workflow.dmsl.exporting import dmsl_text
from umbel.workflow.dmsl.importing import import_dmsl
from umbel.workflow.dmsl.rebasing import rebase
from umbel.workflow.file import load
from umbel.workflow.graph import Node, Workflow

AWKWARD = [" ", "\r\n", "\t", "\0", "\x1b", "\x85", "\ufffe", "_x0041", "_", "]]>", "<&", '"', "\\", "ž", "a", "𝒳"]  # noqa: RUF001
texts = st.lists(st.sampled_from(AWKWARD) | st.characters(codec="utf-8"), max_size=4).map("".join)
zones = st.sampled_from([None, UTC, timezone(timedelta(hours=-5, minutes=-30))])
scalars = texts | st.booleans() | st.integers() | st.floats() | st.dates() | st.times() | st.datetimes(timezones=zones)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3), max_leaves=5
)
em_options = st.fixed_dictionaries(
    {},
    optional={
        "k": st.integers(1, 9) | scalars,
        "id": texts,
        "max_iter": st.integers(),
        "tol": st.floats() | st.integers(0, 3),
        "stop": st.sampled_from(["percent", "absolute"]),
        "method": st.sampled_from(["gaussian", "ward"]),
        "source": texts,
    },
)


@st.composite
def workflows(draw):
    names = draw(st.lists(texts.filter(str.strip), min_size=1, max_size=4, unique=True))
    link = st.sampled_from(names) | texts
    inputs = st.dictionaries(st.sampled_from(["source", "other"]), link | st.lists(link, max_size=2))
    node = (
        st.builds(Node, st.just("cluster"), inputs, em_options)
        | st.builds(Node, st.just("read"), inputs, st.dictionaries(st.just("table"), link))
        | st.builds(Node, st.just("select") | texts, inputs, st.dictionaries(texts, values, max_size=3))
    )
    point = st.tuples(st.floats(-1e9, 1e9), st.floats(-1e9, 1e9))
    return (
        {name: draw(node) for name in names},
        {name: draw(point) for name in names if draw(st.booleans())},
        draw(st.dictionaries(texts, texts, max_size=2)),
    )


@pytest.fixture
def flow(tmp_path):
    nodes = {
        "shop": Node("read", options={"source": "shop.db", "table": "CUSTOMERS"}),
        "adults": Node("select", {"source": "shop"}, {"columns": ["id", "age", "spend"]}),
        "groups": Node(
            "cluster", {"source": "adults"}, {"k": 3, "id": "id", "tol": 0.01, "stop": "percent", "seed": 7}
        ),
        "out": Node("report", {"result": "groups"}, {"out": "groups"}),
    }
    return Workflow(nodes, tmp_path / "flow.toml", {"shop": (0.0, 1.5)}, {"Ages": "In years."})


def reimported(workflow, *edits):
    text = dmsl_text(workflow, {})
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    (file := workflow.path.with_suffix(".xml")).write_text(text, encoding="utf-8")
    notes = import_dmsl(file, workflow.path).notes
    return load(workflow.path), notes


@settings(max_examples=120, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(workflows())
def test_any_workflow_comes_back(tmp_path, parts):
    (tmp_path / "flow.toml").unlink(missing_ok=True)
    workflow = Workflow(parts[0], tmp_path / "flow.toml", *parts[1:])
    back, notes = reimported(workflow)
    assert notes == []
    # Unlike ==, this tells 1 from 1.0 and True, and sees order and NaN.
    assert spelt(back) == spelt(workflow)


def spelt(value):
    if isinstance(value, Workflow | Node):
        return spelt(vars(value))
    if isinstance(value, dict | list | tuple):
        return type(value), [spelt(one) for one in (value.items() if isinstance(value, dict) else value)]
    return type(value), str(value)


def test_the_five_sections_and_the_em_task(flow):
    root = ElementTree.fromstring(dmsl_text(flow, {}))
    assert root.tag == "DMSL"
    assert [one.tag for one in root] == [
        "DataModel",
        "DataMiningModel",
        "DomainKnowledge",
        "DataMiningTask",
        "Knowledge",
    ]
    data, prepared, domain, task, knowledge = root
    assert prepared.get("dataModelRef") == data.get("name")
    assert [one.get("name") for one in (*data, *prepared)] == ["CUSTOMERS", "adults"]
    assert all([domain.get("language"), task.get("language"), knowledge.get("language"), knowledge.get("name")])
    assert task.get("name") == "groups"
    assert [(one.tag, (one.text or "").strip(), one.attrib) for one in task.find("EMClusterAnalysis").iter()] == [
        ("EMClusterAnalysis", "", {}),
        ("UseMatrix", "adults", {}),
        ("PrimaryKey", "id", {}),
        ("AlgorithmInfo", "", {}),
        ("clusters", "3", {}),
        ("maxiterations", "100", {}),
        ("LtoL", "0.01", {}),
    ]


def test_an_absolute_tolerance_is_not_passed_off_as_a_percentage(tmp_path):
    workflow = Workflow({"c": Node("cluster", options={"source": "a/rows.csv", "tol": 0.5})}, tmp_path / "f.toml")
    root = ElementTree.fromstring(dmsl_text(workflow, {}))
    assert [root.findtext(f".//{tag}") for tag in ("UseMatrix", "clusters", "LtoL")] == ["rows", "", ""]


@pytest.mark.parametrize(
    ("edit", "changes"),
    [
        (("<clusters>3<", "<clusters>5<"), {"k": 5}),
        (("<clusters>3</clusters>", ""), {"k": None}),
        (("<maxiterations>100<", "<maxiterations>20<"), {"max_iter": 20}),
        (("<LtoL>0.01<", "<LtoL>0,5<"), {"tol": 0.5}),
        (("<LtoL>0.01<", "<LtoL><"), {"tol": None, "stop": None}),
        (("<PrimaryKey>id<", "<PrimaryKey> age <"), {"id": "age"}),
    ],
)
def test_an_edit_of_the_exact_elements_wins(flow, edit, changes):
    back, notes = reimported(flow, edit)
    expected = {name: value for name, value in (flow.nodes["groups"].options | changes).items() if value is not None}
    assert back.nodes["groups"].options == expected
    assert "edited" in notes[0]


def test_an_edited_matrix_rewires_the_node(flow):
    back, _ = reimported(flow, ("<UseMatrix>adults<", "<UseMatrix>customers<"))
    assert back.nodes["groups"].inputs == {"source": "shop"}
    back, _ = reimported(flow, ("<UseMatrix>adults<", "<UseMatrix>ORDERS<"))
    assert back.nodes["groups"].inputs == {"source": "data"}
    assert list(back.nodes["data"].options.values()) == ["ORDERS"]


def test_what_someone_adds_to_an_export_is_kept(flow):
    back, notes = reimported(flow, ("</AlgorithmInfo>", "<restarts>9</restarts></AlgorithmInfo>"))
    assert back.nodes == flow.nodes
    assert "<restarts>9</restarts>" in back.knowledge["DataMiningTask 'groups'"]
    assert "DataMiningTask 'groups'" in notes[0]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (('type="integer" value="7"', 'type="integer" value="x"'), "node 'groups': 'x' is not of the type integer"),
        (('type="integer" value="7"', 'type="int" value="7"'), "no type 'int'"),
        (('value="7" />', ">7</umbel:Option>"), "'7' has no place"),
        (('name="seed"', 'name="k"'), "'k' is given twice"),
        (('node="out"', 'node="shop"'), "Two nodes have the name 'shop'"),
        (('node="out"', 'node=" "'), "does not make a valid workflow"),
        (("urn:umbel:dmsl:1", "urn:umbel:dmsl:2"), "Upgrade Umbel"),
    ],
)
def test_a_damaged_export_is_refused(flow, edit, message):
    with pytest.raises(UmbelError, match=message):
        reimported(flow, edit)
    assert not flow.path.exists()


def test_inputs_are_found_from_another_folder_and_outputs_move_along(tmp_path):
    sources = ["rows.csv", "sqlite:///db/shop.db", str(tmp_path / "fixed.csv"), "-"]
    nodes = {f"n{place}": Node("cluster", options={"source": one, "out": "found"}) for place, one in enumerate(sources)}
    moved = rebase(Workflow(nodes, tmp_path / "flow.toml"), tmp_path / "sent" / "flow.xml")
    assert moved.nodes["n0"].options["source"] == "../rows.csv"
    moved.path.parent.mkdir()
    moved.path.write_text(dmsl_text(moved, {}), encoding="utf-8")
    import_dmsl(moved.path, out := tmp_path / "a" / "b" / "flow.toml")
    assert [node.options for node in load(out).nodes.values()] == [
        {"source": one, "out": "found"} for one in ("../../rows.csv", "sqlite:///../../db/shop.db", *sources[2:])
    ]
