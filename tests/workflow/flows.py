"""Builds workflows for the tests."""

from umbel.workflow.file import text_of
from umbel.workflow.graph import Node, Workflow


def node(step, inputs=None, /, **options):
    return Node(step, {"source": inputs} if isinstance(inputs, str) else inputs or {}, options)


def saved(folder, **nodes):
    path = folder / "flow.toml"
    path.write_text(text_of(Workflow(nodes, path)), encoding="utf-8")
    return path
