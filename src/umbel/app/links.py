"""A workflow's connections, as the canvas draws them."""

from typing import NamedTuple

from umbel.steps.options import as_list
from umbel.workflow.graph import Workflow


class Link(NamedTuple):
    source: str
    part: str | None
    target: str
    port: str

    @property
    def text(self) -> str:
        """As an input names it."""
        return f"{self.source}.{self.part}" if self.part else self.source


def links_of(workflow: Workflow) -> list[Link]:
    """Those whose source exists."""
    links = []
    for target, node in workflow.nodes.items():
        for port, given in node.inputs.items():
            for text in as_list(given):
                source, _, part = (text, "", "") if text in workflow.nodes else text.rpartition(".")
                links += [Link(source, part or None, target, port)] * (source in workflow.nodes)
    return list(dict.fromkeys(links))


def upstream(workflow: Workflow, names: list[str]) -> set[str]:
    """The nodes and all that they need."""
    found, links = set(names), links_of(workflow)
    while more := {one.source for one in links if one.target in found} - found:
        found |= more
    return found
