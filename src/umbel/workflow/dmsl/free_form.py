"""Nodes and notes in Umbel's own elements, which DMSL's free-form sections allow. Every value comes back exactly."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any
from xml.etree.ElementTree import Element

from umbel.core.errors import UmbelError
from umbel.workflow.dmsl.document import unescaped
from umbel.workflow.dmsl.elements import add, discard, local, quoted
from umbel.workflow.graph import Node

PREFIX = "umbel"
_ANY_FORMAT = "urn:umbel:dmsl:"
NAMESPACE = f"{_ANY_FORMAT}1"

# A bool is also an int, and a datetime also a date, so the order matters.
_TYPE_NAMES = {bool: "boolean", int: "integer", float: "float", datetime: "datetime", date: "date", time: "time"}
_READERS: dict[str, Callable[[str], object]] = {
    "text": str,
    "boolean": {"true": True, "false": False}.__getitem__,
    "integer": int,
    "float": float,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
}


@dataclass(frozen=True)
class StepElement:
    name: str
    node: Node
    order: float  # among the workflow's nodes, which the sections split up
    position: tuple[float, float] | None
    is_em_task: bool  # the EMClusterAnalysis beside it speaks for it


def add_own(parent: Element, tag: str, text: object = None, **attributes: str) -> Element:
    return add(parent, f"{PREFIX}:{tag}", text, **attributes)


def own_children(parent: Element, tag: str) -> list[Element]:
    return parent.findall(f"{{{NAMESPACE}}}{tag}")


def check_format(root: Element) -> None:
    for tag in {element.tag for element in root.iter()}:
        if tag.startswith(f"{{{_ANY_FORMAT}") and not tag.startswith(f"{{{NAMESPACE}}}"):
            raise UmbelError("A later Umbel wrote it.", remedy="Upgrade Umbel.")


def add_step(parent: Element, placed: StepElement) -> None:
    element = add_own(parent, "Step", node=placed.name, step=placed.node.step, order=str(placed.order))
    if placed.is_em_task:
        element.set("task", "em")
    if placed.position is not None:
        element.attrib |= {"x": str(placed.position[0]), "y": str(placed.position[1])}
    _add_pairs(element, "Input", placed.node.inputs)
    _add_pairs(element, "Option", placed.node.options)


def take_steps(parent: Element) -> list[StepElement]:
    steps = []
    for element in own_children(parent, "Step"):
        name = _required(element, "node")
        try:
            steps.append(_read_step(element, name))
        except UmbelError as error:
            raise error.restated(f"In the node {quoted(name)}: ") from None
        discard(parent, element)
    return steps


def add_notes(parent: Element, knowledge: Mapping[str, str]) -> None:
    for title, text in knowledge.items():
        add_own(parent, "Note", text, title=title).set("xml:space", "preserve")


def take_notes(parent: Element) -> list[tuple[str, str]]:
    """A note that someone has put elements in is left for keeping as XML."""
    notes = [note for note in own_children(parent, "Note") if not len(note)]
    for note in notes:
        discard(parent, note)
    return [(_required(note, "title"), unescaped(note.text or "")) for note in notes]


def _add_pairs(parent: Element, tag: str, pairs: Mapping[str, object]) -> None:
    for name, value in pairs.items():
        if value is not None:  # As in the workflow file, None is an option that was not given.
            _fill(add_own(parent, tag, name=name), value)


def _fill(element: Element, value: object) -> None:
    """Values are attributes, whose spaces no XML formatter touches."""
    if isinstance(value, Mapping):
        element.set("type", "table")
        _add_pairs(element, "Entry", value)
    elif isinstance(value, list | tuple):
        element.set("type", "list")
        for item in value:
            _fill(add_own(element, "Item"), item)
    else:
        if name := next((name for kind, name in _TYPE_NAMES.items() if isinstance(value, kind)), None):
            element.set("type", name)
        text = value.isoformat() if isinstance(value, date | time) else str(value)
        element.set("value", text.lower() if isinstance(value, bool) else text)


def _read_step(element: Element, name: str) -> StepElement:
    _expect(element, "Input", "Option")
    node = Node(_required(element, "step"), _pairs(element, "Input"), _pairs(element, "Option"))
    order = _typed(element.attrib["order"], "float") if "order" in element.attrib else math.inf
    position = None
    if element.attrib.keys() & {"x", "y"}:
        position = _typed(_required(element, "x"), "float"), _typed(_required(element, "y"), "float")
    return StepElement(name, node, order, position, element.get("task") == "em")


def _pairs(parent: Element, tag: str) -> dict[str, Any]:
    pairs = {}
    for element in own_children(parent, tag):
        if (name := _required(element, "name")) in pairs:
            raise UmbelError(f"{quoted(name)} is given twice.")
        pairs[name] = _value(element)
    return pairs


def _value(element: Element) -> Any:
    match element.get("type", "text"):
        case "table":
            _expect(element, "Entry")
            return _pairs(element, "Entry")
        case "list":
            _expect(element, "Item")
            return [_value(item) for item in element]
        case kind:
            _expect(element)
            return _typed(_required(element, "value"), kind)


def _typed(text: str, kind: str) -> Any:
    if kind not in _READERS:
        raise UmbelError(f"There is no type {quoted(kind)}. The types are: {', '.join(_READERS)}, list, table.")
    try:
        return _READERS[kind](text)
    except (KeyError, ValueError):
        raise UmbelError(f"{quoted(text)} is not of the type {kind}.") from None


def _expect(element: Element, *tags: str) -> None:
    """Anything else in one of Umbel's own elements is a slip, and would be lost."""
    allowed = {f"{{{NAMESPACE}}}{tag}" for tag in tags}
    strays = [local(child.tag) for child in element if child.tag not in allowed]
    strays += [text.strip() for text in (element.text, *(child.tail for child in element)) if text and text.strip()]
    if strays:
        raise UmbelError(f"{quoted(strays[0])} has no place in <{PREFIX}:{local(element.tag)}>.")


def _required(element: Element, name: str) -> str:
    if name not in element.attrib:
        raise UmbelError(f"<{PREFIX}:{local(element.tag)}> needs the attribute '{name}'.")
    return unescaped(element.attrib[name])
