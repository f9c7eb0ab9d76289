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
    edges = []
    for target, node in workflow.nodes.items():
        for port, given in node.inputs.items():
            for text in as_list(given):
                source, _, part = (text, "", "") if text in workflow.nodes else text.rpartition(".")
                if source in workflow.nodes:
                    edges.append(Edge(source, part or None, target, port))
    return list(dict.fromkeys(edges))


def upstream(workflow: Workflow, names: list[str]) -> set[str]:
    """The nodes and all that they need."""
    needed, edges = set(names), edges_of(workflow)
    while more := {edge.source for edge in edges if edge.target in needed} - needed:
        needed |= more
    return needed
