"""Binds each node to its step: ports to other nodes, paths to places, and options to checked values."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from umbel.core.errors import UmbelError, listing, shorten
from umbel.core.hints import Hint
from umbel.core.ports import MODEL, NOTHING, TABLE, Access, PortType
from umbel.core.registry import registry
from umbel.core.shared_options import Shared
from umbel.core.step import AnyStep, Option
from umbel.workflow.graph import Node, Workflow, without_key
from umbel.workflow.locations import Location, leaves, locate_paths, without_locations
from umbel.workflow.overrides import NodeOption
from umbel.workflow.problems import MissingInput, Problem, Problems, exact_name

RUNNING_OPTIONS = ("threads", "quiet")
READING_OPTIONS = tuple(name for name in Shared.__annotations__ if name not in RUNNING_OPTIONS)


@dataclass(frozen=True)
class Link:
    node: str
    part: str | None = None


@dataclass(frozen=True)
class Task:
    """A node that is ready to run. A field with a problem is left out."""

    name: str
    step_name: str
    step: AnyStep
    links: dict[str, list[Link]] = field(default_factory=dict)  # by port
    options: dict[str, Any] = field(default_factory=dict)  # as written, with a `Location` for each path
    arguments: dict[str, Any] = field(default_factory=dict)  # the same, as the step has checked them
    set_by_user: frozenset[str] = frozenset()

    @property
    def needs(self) -> list[str]:
        return list(dict.fromkeys(link.node for links in self.links.values() for link in links))

    @property
    def is_built_in(self) -> bool:
        return self.step.__module__.startswith("umbel.")

    @property
    def is_analysis(self) -> bool:
        """Its result is for people to read, where other steps hand on rows or write files."""
        return self.step.gives != NOTHING and not self.step.gives.is_prepared

    @property
    def out_is_a_copy(self) -> bool:
        """The result is the same with `out` as without."""
        out = self.step.options.get("out")
        return self.is_built_in and self.is_analysis and out is not None and not out.is_required

    @property
    def replays(self) -> bool:
        """It applies a saved preparation, which may open the tables that it joins."""
        ports = [option.port.type for option in self.step.options.values() if option.port]
        return "related" in self.step.options or MODEL in ports

    @property
    def reads_documents(self) -> bool:
        """Then it has no columns to infer, and a list may lead to feeds that change unseen."""
        ports = [name for name, option in self.step.options.items() if option.port and option.port.documents]
        if not (locations := [location for name, location in self.reads() if name in ports]):
            return False
        from umbel.steps.texts.documents.gathering import is_documents

        if len(locations) > 1:
            return True
        path, text = locations[0].path, locations[0].text
        return path.suffix.lower() == ".txt" or is_documents(path) if path else text.lower().startswith("http")

    def without_out(self) -> "Task":
        if not self.out_is_a_copy:
            return self
        return replace(self, options=without_key(self.options, "out"), arguments=without_key(self.arguments, "out"))

    def reads(self) -> Iterator[tuple[str, Location]]:
        return self._locations(is_written=False)

    def writes(self) -> Iterator[tuple[str, Location]]:
        return self._locations(is_written=True)

    def _locations(self, is_written: bool) -> Iterator[tuple[str, Location]]:
        for name, value in self.options.items():
            if (self.step.options[name].access is Access.WRITES) == is_written:
                yield from ((name, leaf) for leaf in leaves(value) if isinstance(leaf, Location))


def bind(workflow: Workflow, set_by_user: Collection[NodeOption], problems: Problems) -> dict[str, Task]:
    """A task for each node whose step is installed."""
    tasks = {}
    for name, node in workflow.nodes.items():
        with problems.at(name, "step"):
            overridden = frozenset(option for owner, option in set_by_user if owner == name)
            tasks[name] = Task(name, node.step, step_named(node.step), set_by_user=overridden)
    for name, task in tasks.items():
        node = workflow.nodes[name]
        for port, sources in node.inputs.items():
            with problems.at(name, port):
                task.links[port] = _links(task.step, port, sources, workflow.nodes, tasks)
        for option, value in node.options.items():
            with problems.at(name, option):
                _bind_option(task, node, option, value, workflow.folder)
        problems += _missing(task, node)
    return tasks


def needed_by(names: Iterable[str], tasks: Mapping[str, Task]) -> set[str]:
    """The nodes and all that they need."""
    needed, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in needed:
            needed.add(name)
            waiting += tasks[name].needs if name in tasks else []
    return needed


def step_named(name: str) -> AnyStep:
    installed = registry()
    try:
        return installed.steps[exact_name(name, installed.steps, "step")]
    except UmbelError as error:
        broken = f" These plug-ins failed to load: {listing(installed.broken)}." if installed.broken else ""
        raise UmbelError(Hint("{} `umbel steps` lists what is installed.{}", error.message, broken)) from None


def _links(
    step: AnyStep, port: str, sources: str | list[str], nodes: Mapping[str, Node], tasks: Mapping[str, Task]
) -> list[Link]:
    ports = {name: option.port for name, option in step.options.items() if option.port}
    if port in step.options and port not in ports:
        raise UmbelError(f"'{port}' is an option, not a port.", remedy="Move it from inputs to options.")
    takes, names = ports[exact_name(port, ports, "port")], [sources] if isinstance(sources, str) else sources
    if not names or (len(names) > 1 and not takes.many):
        raise UmbelError(f"It takes {'one node or more' if takes.many else 'one node'}, and has {len(names)}.")
    links = [_link(name, nodes) for name in names]
    for link in links:
        if link.node in tasks:
            check_fit(link, tasks[link.node].step.gives, takes.type)
    return links


def _link(text: str, nodes: Mapping[str, Node]) -> Link:
    name, _, part = text.rpartition(".")
    if name in nodes and text not in nodes:
        return Link(name, part)
    try:
        return Link(exact_name(text, nodes, "node"))
    except UmbelError as error:
        raise error.restated(remedy="A file goes in options, not in inputs." if name else "") from None


def check_fit(link: Link, gives: PortType, wanted: PortType) -> None:
    node = shorten(link.node)
    if link.part is not None:
        if not gives.parts:
            raise UmbelError(f"'{node}' has no parts, so it has no '{shorten(link.part)}'. A file goes in options.")
        exact_name(link.part, gives.parts, "part")
        node, gives = f"{node}.{link.part}", TABLE
    if not gives.fits(wanted):
        parts = " or ".join(f"'{node}.{part}'" for part in gives.parts if wanted == TABLE)
        hint = f" Name one of its parts: {parts}." if parts else ""
        raise UmbelError(f"It takes {_noun(wanted)}, and '{node}' gives {_noun(gives)}.{hint}")


def _noun(kind: PortType) -> str:
    return kind.name if kind == NOTHING else f"{'an' if kind.name[0] in 'aeiou' else 'a'} {kind.name}"


def _bind_option(task: Task, node: Node, name: str, value: Any, home: Path) -> None:
    option = task.step.options[exact_name(name, task.step.options, "option")]
    if value is None:
        return
    if option.port:
        value = _port_value(option, node, value, may_be_rows=name in task.set_by_user)
    elif option.is_shared and is_idle(task.step, node, name):
        remedy = "Set it where the file is read."
        raise UmbelError("It would do nothing, since the table comes from another node.", remedy=remedy)
    elif isinstance(value, bool) and option.plain_type in (int, float):
        raise UmbelError(f"{name} cannot be {str(value).lower()}: it should be a number.")
    if option.access is Access.WRITES and not all(isinstance(leaf, str | os.PathLike) for leaf in leaves(value)):
        raise UmbelError("It should be a path, in quotes.")
    if option.access is Access.READS and not option.port:
        with suppress(UmbelError):  # NAME=FILE words hold paths too.
            value = as_mapping if isinstance(as_mapping := _checked(task, name, value), dict) else value
    if option.access:
        access = Access.MAY_READ if option.port and "spark" in node.options else option.access  # It may name a table.
        value = locate_paths(value, access, [Path.cwd(), home] if name in task.set_by_user else [home])
    if isinstance(value, Location) and value.prefix and isinstance(_checked(task, name, value), Path):
        value = replace(value, text=str(value.path), prefix="")  # As a Path, an address would lead elsewhere.
    task.arguments[name], task.options[name] = _checked(task, name, value), value


def is_idle(step: AnyStep, node: Node, name: str) -> bool:
    """Whether it is an option for reading, and the node reads no file to which it applies."""
    readers = (key for key, option in step.options.items() if option.access in (Access.READS, Access.MAY_READ))
    if name == "skip_bad_lines" and any(key not in node.inputs for key in readers):
        return False
    return name in READING_OPTIONS and step.main_port in node.inputs


def _checked(task: Task, name: str, value: Any) -> Any:
    try:
        return task.step.checked({name: without_locations(value)})[name]
    except UmbelError:
        raise
    except Exception as error:  # A plug-in's validator can fail in any way.
        raise UmbelError(f"{name} cannot be checked: {type(error).__name__}: {error}") from error


def _port_value(option: Option, node: Node, value: Any, may_be_rows: bool) -> Any:
    assert option.port
    if option.name in node.inputs:
        raise UmbelError("It is in both inputs and options.", remedy="Keep the node or the path.")
    if option.port.type not in (TABLE, MODEL):
        remedy = "Move it from options to inputs."
        raise UmbelError(f"It takes {_noun(option.port.type)} from another node.", remedy=remedy)
    values = value if option.port.many and isinstance(value, list) else [value]
    if not values or not (may_be_rows or all(isinstance(item, str | os.PathLike) for item in values)):
        raise UmbelError(f"It should be {'a list of paths' if option.port.many else 'one path'}, in quotes.")
    return values if option.port.many else value


def _missing(task: Task, node: Node) -> Iterator[Problem]:
    supplied = [*node.inputs, *(name for name, value in node.options.items() if value is not None)]
    for name, option in task.step.options.items():
        if not option.is_required or name in supplied:
            continue
        cause = f"{task.step_name} needs {name}."
        if not option.port:
            yield Problem(cause, task.name, name, option.help)
        elif option.port.type in (TABLE, MODEL):
            setting = f"{shorten(task.name)}.{name}=FILE"
            remedy = Hint("Name a node in inputs, or a file in options or with {set} {}.", setting)
            yield MissingInput(cause, task.name, name, remedy, takes_file=True)
        else:
            yield MissingInput(cause, task.name, name, "Name a node in inputs.")
