"""A workflow's connections, as the canvas draws them."""

from typing import NamedTuple

from umbel.steps.options import as_list
from umbel.workflow.graph import Workflow


class Edge(NamedTuple):
    source: str
    part: str | None
    target: str
    port: str

    @property
    def text(self) -> str:
        """As an input names it."""
        return f"{self.source}.{self.part}" if self.part else self.source


def edges_of(workflow: Workflow) -> list[Edge]:
    """Those whose source exists."""
    links = []
    for target, node in workflow.nodes.items():
        for port, given in node.inputs.items():
            for text in as_list(given):
                source, _, part = (text, "", "") if text in workflow.nodes else text.rpartition(".")
                if source in workflow.nodes:
                    links.append(Edge(source, part or None, target, port))
    return list(dict.fromkeys(links))


def upstream(workflow: Workflow, names: list[str]) -> set[str]:
    """The nodes and all that they need."""
    found, links = set(names), edges_of(workflow)
    while more := {link.source for link in links if link.target in found} - found:
        found |= more
    return found
