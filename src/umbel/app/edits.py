"""Each edit makes a new workflow from the last."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

from umbel.app.layout import ACROSS, free_spot
from umbel.app.links import Link, upstream
from umbel.core.errors import UmbelError, shorten
from umbel.core.ports import NOTHING, TABLE
from umbel.core.registry import registry
from umbel.steps.options import as_list
from umbel.workflow import tasks
from umbel.workflow.graph import Node, Workflow


def added(
    workflow: Workflow, step: str, position: tuple[float, float] | None, after: str | None
) -> tuple[Workflow, str]:
    """With no position it goes after a node, and takes that one's output if it can."""
    name = next(one for one in (step + f"_{number}" * (number > 1) for number in count(1)) if one not in workflow.nodes)
    x, y = workflow.positions[after] if after else (-ACROSS, 0)
    where = position or free_spot(workflow.positions, x + ACROSS, y)
    workflow = moved(replace(workflow, nodes=workflow.nodes | {name: Node(step)}), name, where)
    before = registry().steps.get(workflow.nodes[after].step) if after and not position and step != "read" else None
    for port, option in registry().steps[step].options.items() if before else ():
        if after and before and option.port and (TABLE if before.gives.parts else before.gives).fits(option.port.type):
            return connected(workflow, Link(after, next(iter(before.gives.parts), None), name, port)), name
    return workflow, name


def moved(workflow: Workflow, name: str, position: tuple[float, float]) -> Workflow:
    return replace(workflow, positions=workflow.positions | {name: (round(position[0]), round(position[1]))})


def removed(workflow: Workflow, name: str) -> Workflow:
    nodes = _relinked(workflow, name, lambda _: None)
    return replace(workflow, nodes=_without(nodes, name), positions=_without(workflow.positions, name))


def renamed(workflow: Workflow, name: str, new: str) -> Workflow:
    if not new.isprintable() or not new or "." in new:
        raise UmbelError("A node needs a name, with no full stop in it.")
    if new != name and new in workflow.nodes:
        raise UmbelError(f"There is already a node '{shorten(new)}'.")
    nodes = _relinked(workflow, name, lambda text: new + text[len(name) :])
    return replace(
        workflow,
        nodes={new if key == name else key: node for key, node in nodes.items()},
        positions={new if key == name else key: place for key, place in workflow.positions.items()},
    )


def connected(workflow: Workflow, link: Link) -> Workflow:
    """It replaces the port's file, and its connection unless it takes several."""
    node = workflow.nodes[link.target]
    source, target = (tasks.step_named(one.step) for one in (workflow.nodes[link.source], node))
    takes = target.options[link.port].port if link.port in target.options else None
    if takes is None or source.gives == NOTHING:
        raise UmbelError("Connect an output to an input.")
    try:
        tasks.check_fit(tasks.Link(link.source, link.part), source.gives, takes.type)
    except UmbelError as error:
        raise UmbelError(f"Cannot connect to {link.port} of '{shorten(link.target)}'. {error}") from None
    if link.target in upstream(workflow, [link.source]):
        raise UmbelError(f"That would make a cycle: '{shorten(link.target)}' would need its own result.")
    given = [*dict.fromkeys([*as_list(node.inputs.get(link.port, [])), link.text])] if takes.many else link.text
    return _with(
        workflow, link.target, Node(node.step, node.inputs | {link.port: given}, _without(node.options, link.port))
    )


def disconnected(workflow: Workflow, link: Link) -> Workflow:
    node = workflow.nodes[link.target]
    left = [one for one in as_list(node.inputs.get(link.port, [])) if one != link.text]
    return _with(
        workflow,
        link.target,
        replace(node, inputs=node.inputs | {link.port: left} if left else _without(node.inputs, link.port)),
    )


def with_option(workflow: Workflow, name: str, option: str, value: Any) -> Workflow:
    """None clears it, and with it an input of that name that leads nowhere."""
    node = workflow.nodes[name]
    options = _without(node.options, option) if value is None else node.options | {option: value}
    return _with(workflow, name, Node(node.step, _without(node.inputs, option), options))


def _with(workflow: Workflow, name: str, node: Node) -> Workflow:
    return replace(workflow, nodes=workflow.nodes | {name: node})


def _without(values: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name != key}


def _relinked(workflow: Workflow, name: str, change: Callable[[str], str | None]) -> dict[str, Node]:
    def of(text: str) -> str | None:
        return (
            change(text) if text == name or (text not in workflow.nodes and text.rpartition(".")[0] == name) else text
        )

    def inputs(node: Node) -> dict[str, Any]:
        every = {
            port: of(one) if isinstance(one, str) else [*filter(None, map(of, one))]
            for port, one in node.inputs.items()
        }
        return {port: given for port, given in every.items() if given}

    return {key: replace(node, inputs=inputs(node)) for key, node in workflow.nodes.items()}
