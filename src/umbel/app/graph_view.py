"""The graph on the page. Nothing else knows panel-reactflow."""

import json
import textwrap
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import deepcopy
from typing import Any

from panel_reactflow import NodeType, ReactFlow

from umbel.app.edges import Edge, edges_of
from umbel.app.panes import STATIC
from umbel.app.workbench import NodeState
from umbel.core.errors import shorten
from umbel.core.ports import NOTHING, PortType
from umbel.core.registry import registry
from umbel.core.step import AnyStep
from umbel.workflow.graph import Workflow

DRAGGED, _HINT, _MIDDLE = "application/x-umbel-step", ".", (85, 30)
_STYLE = (STATIC / "graph.css").read_text("utf-8")


def _ports(step: AnyStep) -> tuple[list[dict[str, str]], list[dict[str, str]]]:
    def port(name: str, kind: str) -> dict[str, str]:
        return {"id": name, "label": name, "type": kind}

    inputs = [port(name, option.port.type.name) for name, option in step.options.items() if option.port]
    whole = [port(_output(step.gives), step.gives.name)] if step.gives != NOTHING else []
    return inputs, [port(part, "table") for part in step.gives.parts] or whole


def _output(gives: PortType) -> str:
    return gives.name.removeprefix("reported ")


class GraphView:
    """It only shows the workflow. Each gesture goes to `act`, and the next `show` confirms it or takes it back."""

    def __init__(self, act: Callable[..., None]) -> None:
        self._ports = {name: _ports(step) for name, step in registry().steps.items()}
        types = {
            f"step-{name}": NodeType(f"step-{name}", inputs=ins, outputs=outs)
            for name, (ins, outs) in self._ports.items()
        }
        self.view: Any = ReactFlow(
            node_types=types | {"bare": NodeType("bare", inputs=[], outputs=[])},
            drop_types=[DRAGGED], min_zoom=0.2, max_zoom=1.0, popup_trigger="none", validate_on_add=False,
            enable_delete=False,
            display_side_bar=False, sizing_mode="stretch_both", margin=0, stylesheets=[_STYLE],
        )  # fmt: skip
        self._act, self._is_showing, self.links = act, False, dict[str, Edge]()
        self._shown: Any = None
        self.turn = 0  # rises with each drawing, and the page asks for another if it lacks the last
        self.view.on("*", self._on_event)

    def show(
        self, workflow: Workflow, states: Mapping[str, NodeState], selected: Sequence[str], chosen: Edge | None
    ) -> None:
        """The first selected node is the one whose settings are shown."""
        steps, nodes, edges = registry().steps, list[dict[str, Any]](), []
        for name, node in workflow.nodes.items():
            (x, y), state = workflow.positions[name], states[name]
            rows = max(map(len, self._ports.get(node.step, ([], []))))
            title = name if name == node.step else f"{name} · {node.step}"
            label = f"{shorten(title, 24)}\n{textwrap.shorten(state.words, 50, placeholder='…')}"
            kind = f"step-{node.step}" if node.step in steps else "bare"
            classes = f"step {state.status}" + " chosen" * (name in selected) + " current" * (name in selected[:1])
            look = {"label": label, "className": classes, "style": {"--rows": max(rows, 1)}}
            nodes.append({"id": name, "type": kind, "position": {"x": x, "y": y}, **look})
        self.links = {json.dumps(link): link for link in edges_of(workflow)}
        for key, link in self.links.items():
            if step := steps.get(workflow.nodes[link.source].step):
                ends: dict[str, Any] = {"sourceHandle": link.part or _output(step.gives), "targetHandle": link.port}
                ends["className"] = "chosen" if link == chosen else ""
                edges.append({"id": key, "source": link.source, "target": link.target, **ends})
        # The view is fitted to the first nodes that it gets. Without this one, it would jump at the first drop.
        hint = {"id": _HINT, "type": "bare", "position": {"x": 200, "y": 0}, "className": "hint", "deletable": False}
        nodes = nodes or [hint | {"label": "Drag a step here from the left.\nMost workflows start with read."}]
        if self._shown == (nodes, edges):
            return
        self._shown, self._is_showing = deepcopy((nodes, edges)), True
        # The browser can miss a quick return to what it last drew, so no two showings are quite alike.
        self.turn += 1
        nodes[0]["style"] = nodes[0].get("style", {}) | {"--turn": self.turn}
        # The same goes for the edges, or a connection that was refused would stay drawn.
        edges.append({"id": f"turn-{self.turn}", "source": nodes[0]["id"], "target": nodes[0]["id"], "hidden": True})
        try:
            self.view.param.update(nodes=[node | {"selected": node["id"] in selected} for node in nodes], edges=edges)
        finally:
            self._is_showing = False

    def redraw(self) -> None:
        self._shown = None

    def mirror(self, selected: Collection[str]) -> None:
        """React Flow drags the nodes that it takes to be selected, and no public call tells it which those are."""
        for node in self.view.nodes:
            patch = {"selected": node["id"] in selected}
            self.view._send_msg({"type": "patch_node_props", "node_id": node["id"], "patch": patch})

    def _on_event(self, event: dict[str, Any]) -> None:
        if self._is_showing:
            return
        if event["type"] != "selection_changed":
            self._shown = None
        match event:
            case {"type": "drop", "data": str(step), "position": {"x": x, "y": y}}:
                self._act("add", step=step, position=(x - _MIDDLE[0], y - _MIDDLE[1]))
            case {"type": "edge_added", "edge": edge}:
                kind = next(node["type"] for node in self.view.nodes if node["id"] == edge["source"])
                part = edge["sourceHandle"] if registry().steps[kind.removeprefix("step-")].gives.parts else None
                self._act("connect", link=Edge(edge["source"], part, edge["target"], edge["targetHandle"]))
