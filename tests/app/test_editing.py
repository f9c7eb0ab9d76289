import random
from contextlib import closing
from pathlib import Path

import pytest
from selectolax.lexbor import LexborHTMLParser

from tests.workflow.test_every_step import EXAMPLES
from umbel.app import edits
from umbel.app.document import ChangedOnDisk, Document
from umbel.app.drafts import Drafts
from umbel.app.edges import Edge, edges_of
from umbel.app.forms import Offers, fields_of, sections_of, value_of
from umbel.app.layout import auto_layout
from umbel.app.panes import render
from umbel.app.project import Project
from umbel.core.errors import UmbelError
from umbel.core.registry import registry
from umbel.workflow.file import from_text, load
from umbel.workflow.graph import Node

WRITTEN = """\
# What this is for.
format = 1

# About data.
[nodes.data]  # Beside data.
step = "read"
options = { source = "penguins.csv" }  # Within data.

# About parts.
[nodes.parts]
step = "split"
inputs.source = "data"
# Within parts.
options.test = 0.2
options.by = ["species"]

# About groups.
[nodes.groups]
step = "cluster"
inputs = { source = "parts.train" }

[nodes.groups.options]
ignore = [
  "species",  # Within groups.
]
"""


@pytest.fixture
def document(project, folder):
    (folder / "flow.toml").write_text(WRITTEN)
    return Document(project, folder / "flow.toml")


def submitted(control):
    """What the page would send for it."""
    if control.tag == "div":
        return [one.attributes["value"] for one in control.css("[checked]")]
    if control.tag == "select":
        return "".join(one.attributes["value"] for one in control.css("[selected]"))
    if control.attributes.get("type") == "checkbox":
        return "checked" in control.attributes
    return control.text() if control.tag == "textarea" else control.attributes["value"] or ""


@pytest.mark.parametrize("knows_columns", [True, False])
@pytest.mark.parametrize("name", registry().steps)
def test_every_form_round_trips(name, penguins, knows_columns):
    step, node = registry().steps[name], EXAMPLES[name]
    fields = list(fields_of(step, node, Offers(lambda port: list(penguins.columns) * knows_columns, [], [], [])))
    page = render(
        "settings.html",
        name="it",
        key=1,
        node=node,
        step=step,
        sections=sections_of(step, node, fields, []),
        selected=1,
        server=None,
        errors={},
        others=[],
        tables=None,
        is_busy=False,
    )
    own = {key for key, one in step.options.items() if not one.is_shared}
    assert {one.name for one in fields} >= own - set(step.unused_options(node.options))
    sent = {one.attributes["name"]: submitted(one) for one in LexborHTMLParser(page).css("[data-option][name]")}
    options = {key: value_of(step, key, value) for key, value in sent.items()}

    def meaning(given):
        return {key: value for key, value in step.checked(given).items() if value != step.options[key].default}

    found, wanted = meaning(options), meaning(node.options)
    assert {key: sorted(one) if isinstance(one, list) else one for key, one in found.items()} == {
        key: sorted(one) if isinstance(one, list) else one for key, one in wanted.items()
    }


@pytest.mark.parametrize("seed", range(12))
def test_comments_stay_through_any_edits(document, seed):
    draw, origins = random.Random(seed), {name: name for name in document.workflow.nodes}
    for turn in range(8):
        workflow = document.workflow
        name = draw.choice(list(workflow.nodes))
        match draw.randrange(6):
            case 0:
                document.edit(edits.add_node(workflow, "scale", None, name)[0])
            case 1 if len(workflow.nodes) > 1:
                document.edit(edits.remove_node(workflow, name))
                origins.pop(name, None)
            case 2:
                document.edit(edits.rename_node(workflow, name, new := f"née #{turn}"), renamed={name: new})
                origins |= {new: origins.pop(name)} if name in origins else {}
            case 3:
                document.edit(edits.move_node(workflow, name, (turn, -turn)))
            case _:
                document.edit(
                    edits.set_option(workflow, name, draw.choice(["seed", "test"]), draw.choice([None, 3, {"a": "b"}]))
                )
    document.save()
    text = document.path.read_text()
    assert auto_layout(load(document.path)) == document.workflow
    assert text.startswith("# What this is for.\nformat = 1\n")
    for name in ("data", "parts", "groups"):
        assert (f"# About {name}.\n[nodes." in text, f"# Within {name}." in text) == (name in origins.values(),) * 2


def test_undo_goes_back_to_the_very_text(document):
    document.edit(edits.remove_node(document.workflow, "parts"))
    assert document.workflow.nodes["groups"].inputs == {}
    document.undo()
    assert document.is_saved
    document.redo()
    assert list(document.workflow.nodes) == ["data", "groups"]


def test_a_file_that_changed_is_not_overwritten(document, project):
    document.edit(edits.set_option(document.workflow, "groups", "k", 4))
    document.path.write_text(theirs := WRITTEN + "# Theirs.\n")
    restarted = Document(project, document.path)
    restarted.follow_disk()
    assert restarted.workflow.nodes["groups"].options["k"] == 4
    with pytest.raises(ChangedOnDisk):
        restarted.save()
    assert document.path.read_text() == theirs
    restarted.save(over_changes=True)
    assert load(document.path).nodes["groups"].options["k"] == 4


def test_two_apps_on_one_folder_keep_their_own_edits(document, project, folder):
    with closing(Project(folder)) as second:
        document.edit(edits.set_option(document.workflow, "groups", "k", 4))
        theirs = Document(second, document.path)
        assert theirs.is_saved
        theirs.edit(edits.set_option(theirs.workflow, "groups", "k", 5))
        assert Document(project, document.path).workflow.nodes["groups"].options["k"] == 4
    project.close()
    with closing(Project(folder)) as later:
        names = Drafts(later).names()
        assert sorted(names) == ["flow recovered.toml", "flow.toml"]
        assert {Document(later, folder / name).workflow.nodes["groups"].options["k"] for name in names} == {4, 5}


def test_saving_as_spares_another_workflows_edits(document, project, folder):
    other = Document(project, folder / "other.toml")
    other.edit(edits.add_node(other.workflow, "read", None, None)[0])
    with pytest.raises(UmbelError, match="edits that are not saved"):
        document.save_as(other.path)
    assert list(Document(project, other.path).workflow.nodes) == ["read"]


def test_a_password_is_used_and_never_written(document, folder):
    document.edit(edits.set_option(document.workflow, "data", "source", "postgresql://me:sesame@db/shop"))
    assert "sesame" in document.workflow.nodes["data"].options["source"]
    assert "sesame" not in repr(
        list(fields_of(registry().steps["read"], document.workflow.nodes["data"], Offers(lambda _: [], [], [], [])))
    )
    written = [one.read_text() for one in folder.rglob("*") if one.is_file()]
    document.save()
    assert [one for one in [*written, document.path.read_text()] if "me@db" in one and "sesame" not in one][1]
    assert "sesame" not in "".join(written)


@pytest.mark.parametrize(
    ("link", "words"),
    [(Edge("groups", None, "data", "source"), "cycle"), (Edge("data", None, "out", "result"), "takes a result")],
)
def test_wrong_connections(document, link, words):
    workflow = document.workflow
    workflow.nodes["out"] = Node("report")
    with pytest.raises(UmbelError, match=words):
        edits.connect(workflow, link)


def test_a_file_with_no_positions_is_laid_out(penguins_path):
    workflow = auto_layout(from_text(penguins_path.with_suffix(".toml").read_text(), Path("flow.toml")))
    assert len(set(workflow.positions.values())) == len(workflow.nodes)
    assert all(
        workflow.positions[one.source][::-1] < workflow.positions[one.target][::-1] for one in edges_of(workflow)
    )
