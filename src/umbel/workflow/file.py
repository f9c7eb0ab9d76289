"""The workflow file. Only its shape is checked here; `checks` compares it with the steps."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from umbel.core.errors import UmbelError, shorten
from umbel.core.secrets import without_passwords
from umbel.workflow.graph import Node, Workflow
from umbel.workflow.problems import Problem, Problems, exact_name

FORMAT = 1
MAX_BYTES = 2_000_000
MAX_NODES = 2000

_WIDEST_LINE = 110
_FARTHEST = 1e15


def load(path: Path) -> Workflow:
    return from_text(read_text(path), path, may_be_empty=False)


def from_text(text: str, path: Path, may_be_empty: bool = True) -> Workflow:
    document = _parsed(text, path)
    _check_format(document.get("format"), path)
    problems = Problems()
    for key in document:
        with problems.at(None):
            exact_name(key, ("format", "nodes", "positions", "knowledge"), "section")
    tables = document.get("nodes", {})
    if not isinstance(tables, dict) or not (tables or may_be_empty):
        problems.append(Problem(f"{path} has no nodes. Each one is a table such as [nodes.data], with a step."))
        tables = {}
    if len(tables) > MAX_NODES:
        raise UmbelError(f"{path} has {len(tables):,} nodes; the limit is {MAX_NODES:,}.")
    nodes = {name: _node(name, table, problems) for name, table in tables.items()}
    positions = _positions(document.get("positions", {}), nodes, problems)
    knowledge = document.get("knowledge", {})
    if not isinstance(knowledge, dict) or not all(isinstance(text, str) for text in knowledge.values()):
        problems.append(Problem('Each line of [knowledge] should be title = "text".'))
    problems.raise_any()
    return Workflow(nodes, path.absolute(), positions, knowledge)


def text_of(workflow: Workflow) -> str:
    blocks = [[f"format = {FORMAT}"]]
    for name, node in workflow.nodes.items():
        lines = [f"[nodes.{key_text(name)}]", f"step = {value_text(node.step)}"]
        lines += [f"inputs = {value_text(node.inputs)}"] if node.inputs else []
        options = f"options = {value_text(node.options)}"
        if len(options) > _WIDEST_LINE:
            lines += _pairs(node.options, "options.")
        elif node.options:
            lines.append(options)
        blocks.append(lines)
    for title, pairs in (("knowledge", workflow.knowledge), ("positions", workflow.positions)):
        if pairs:
            blocks.append([f"[{title}]", *_pairs(pairs)])
    return "\n\n".join("\n".join(lines) for lines in blocks) + "\n"


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UmbelError(f"Cannot read the workflow {path}. {getattr(error, 'strerror', error)}.") from error
    if len(data) > MAX_BYTES:
        raise UmbelError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a workflow.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeError:
        raise UmbelError(f"{path} is not a workflow: it is not text in UTF-8.") from None


def _parsed(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomlkit.parse(text).unwrap()
    except RecursionError:
        raise UmbelError(f"{path} is not a workflow: its values are nested too deeply.") from None
    except (TOMLKitError, ValueError) as error:
        raise UmbelError(f"{path} is not valid TOML: {shorten(str(error), 200).rstrip('.')}.") from None


def _check_format(number: object, path: Path) -> None:
    if type(number) is not int or number < 1:
        raise UmbelError(f"{path} is not an Umbel workflow: it should start with the line format = {FORMAT}.")
    if number > FORMAT:
        raise UmbelError(f"{path} has format {number}, and this Umbel reads up to {FORMAT}.", remedy="Upgrade Umbel.")


def _node(name: str, table: object, problems: Problems) -> Node:
    def refuse(field: str | None, message: str) -> None:
        problems.append(Problem(message, name, field))

    if not name.strip():
        refuse(None, "A node needs a name.")
    if not isinstance(table, dict):
        refuse(None, "It should be a table with a step, and perhaps inputs and options.")
        return Node("")
    for key in table:
        with problems.at(name, key):
            exact_name(key, ("step", "inputs", "options"), "key")
    step, inputs, options = table.get("step"), table.get("inputs", {}), table.get("options", {})
    if not isinstance(step, str):
        refuse("step", 'It should name a step, as in step = "read". `umbel steps` lists them.')
    if not isinstance(options, dict):
        refuse("options", "It should be a table, as in options = { k = 3 }.")
    if not isinstance(inputs, dict):
        refuse("inputs", 'It should be a table, as in inputs = { source = "data" }.')
        inputs = {}
    for port, given in inputs.items():
        if not all(isinstance(source, str) for source in (given if isinstance(given, list) else [given])):
            refuse(port, "It should be the name of a node, or a list of names.")
    return Node(str(step), inputs, options)


def _positions(table: object, nodes: Mapping[str, Node], problems: Problems) -> dict[str, tuple[float, float]]:
    """The position of a node that has been deleted is dropped."""
    if isinstance(table, dict) and all(map(_is_point, table.values())):
        return {name: (float(x), float(y)) for name, (x, y) in table.items() if name in nodes}
    problems.append(Problem("Each line of [positions] should be NODE = [x, y], with two numbers."))
    return {}


def _is_point(value: object) -> bool:
    if not isinstance(value, list) or len(value) != 2:
        return False
    return all(type(coordinate) in (int, float) and abs(coordinate) < _FARTHEST for coordinate in value)


def _pairs(table: Mapping[str, Any], prefix: str = "") -> list[str]:
    """TOML has no null, and None stands for an option that was not given."""
    return [f"{prefix}{key_text(name)} = {value_text(value)}" for name, value in table.items() if value is not None]


def key_text(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else value_text(name)


def value_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(pairs)} }}" if (pairs := _pairs(value)) else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(value_text, value))}]"
    return str(tomlkit.item(without_passwords(str(value)) if isinstance(value, Path | str) else value).as_string())
