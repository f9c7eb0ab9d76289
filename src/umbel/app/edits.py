"""Each edit makes a new workflow from the last."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce

from umbel.app.edges import Edge, upstream
from umbel.app.layout import COLUMN_WIDTH, free_spot
from umbel.core.errors import UmbelError, shorten
from umbel.core.ports import NOTHING, TABLE
from umbel.core.registry import registry
from umbel.steps.options import as_list
from umbel.workflow import tasks
from umbel.workflow.graph import Node, Workflow, unused_name, without_key


def add_node(
    workflow: Workflow, step: str, position: tuple[float, float] | None, after: str | None
) -> tuple[Workflow, str]:
    """With no position it goes after a node, and takes that one's output if it can."""
    name = unused_name(step, workflow.nodes)
    x, y = workflow.positions[after] if after else (-COLUMN_WIDTH, 0)
    where = position or free_spot(workflow.positions, x + COLUMN_WIDTH, y)
    workflow = move_node(replace(workflow, nodes=workflow.nodes | {name: Node(step)}), name, where)
    before = registry().steps.get(workflow.nodes[after].step) if after and not position and step != "read" else None
    for port, option in registry().steps[step].options.items() if before else ():
        if after and before and option.port and (TABLE if before.gives.parts else before.gives).fits(option.port.type):
            return connect(workflow, Edge(after, next(iter(before.gives.parts), None), name, port)), name
    return workflow, name


def move_node(workflow: Workflow, name: str, position: tuple[float, float]) -> Workflow:
    return replace(workflow, positions=workflow.positions | {name: (round(position[0]), round(position[1]))})


def remove_node(workflow: Workflow, name: str) -> Workflow:
    nodes = _relinked(workflow, name, lambda _: None)
    return replace(workflow, nodes=without_key(nodes, name), positions=without_key(workflow.positions, name))


def remove(workflow: Workflow, names: Iterable[str], links: Iterable[Edge]) -> Workflow:
    return reduce(remove_node, names, reduce(disconnect, links, workflow))


def rename_node(workflow: Workflow, name: str, new: str) -> Workflow:
    if not new.isprintable() or not new or "." in new:
        raise UmbelError("A node needs a name, with no full stop in it.")
    if new != name and new in workflow.nodes:
        raise UmbelError(f"There is already a node '{shorten(new)}'.")
    nodes = _relinked(workflow, name, lambda text: new + text[len(name) :])
    nodes = {new if key == name else key: node for key, node in nodes.items()}
    positions = {new if key == name else key: position for key, position in workflow.positions.items()}
    return replace(workflow, nodes=nodes, positions=positions)


def connect(workflow: Workflow, edge: Edge) -> Workflow:
    """It replaces the port's file, and its connection unless it takes several."""
    node = workflow.nodes[edge.target]
    source, target = tasks.step_named(workflow.nodes[edge.source].step), tasks.step_named(node.step)
    takes = target.options[edge.port].port if edge.port in target.options else None
    if takes is None or source.gives == NOTHING:
        raise UmbelError("Connect an output to an input.")
    try:
        tasks.check_fit(tasks.Link(edge.source, edge.part), source.gives, takes.type)
    except UmbelError as error:
        raise error.restated(f"Cannot connect to {edge.port} of '{shorten(edge.target)}'. ") from None
    if edge.target in upstream(workflow, [edge.source]):
        raise UmbelError(f"That would make a cycle: '{shorten(edge.target)}' would need its own result.")
    sources = [*dict.fromkeys([*as_list(node.inputs.get(edge.port, [])), edge.text])] if takes.many else edge.text
    inputs, options = node.inputs | {edge.port: sources}, without_key(node.options, edge.port)
    return _with_node(workflow, edge.target, Node(node.step, inputs, options))


def disconnect(workflow: Workflow, edge: Edge) -> Workflow:
    node = workflow.nodes[edge.target]
    left = [text for text in as_list(node.inputs.get(edge.port, [])) if text != edge.text]
    inputs = node.inputs | {edge.port: left} if left else without_key(node.inputs, edge.port)
    return _with_node(workflow, edge.target, replace(node, inputs=inputs))


def set_option(workflow: Workflow, name: str, option: str, value: object) -> Workflow:
    """None clears it, and with it an input of that name that leads nowhere."""
    node = workflow.nodes[name]
    options = without_key(node.options, option) if value is None else node.options | {option: value}
    return _with_node(workflow, name, Node(node.step, without_key(node.inputs, option), options))


def set_level(workflow: Workflow, name: str, k: int | None, names: dict[str, str]) -> Workflow:
    """What was chosen in a clustering's report. A number of clusters takes the place of any other way to cut."""
    node = workflow.nodes[name]
    cuts = ("height", "cut", "similarity", "resolution") if k else ()
    options = {key: value for key, value in node.options.items() if key not in cuts and (names or key != "names")}
    chosen = {key: value for key, value in (("k", k), ("names", names)) if value}
    return _with_node(workflow, name, replace(node, options=options | chosen))


def _with_node(workflow: Workflow, name: str, node: Node) -> Workflow:
    return replace(workflow, nodes=workflow.nodes | {name: node})


def _relinked(workflow: Workflow, name: str, change: Callable[[str], str | None]) -> dict[str, Node]:
    def relink(text: str) -> str | None:
        is_named = text == name or (text not in workflow.nodes and text.rpartition(".")[0] == name)
        return change(text) if is_named else text

    def inputs(node: Node) -> dict[str, str | list[str]]:
        every = {
            port: relink(sources) if isinstance(sources, str) else [*filter(None, map(relink, sources))]
            for port, sources in node.inputs.items()
        }
        return {port: sources for port, sources in every.items() if sources}

    return {key: replace(node, inputs=inputs(node)) for key, node in workflow.nodes.items()}
