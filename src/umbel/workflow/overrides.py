"""`--set NODE.OPTION=VALUE`: options changed for one run."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, TypeAlias, get_args, get_origin

import tomlkit
from tomlkit.exceptions import TOMLKitError

from umbel.core.errors import UmbelError, shorten
from umbel.core.formats import table_option_for
from umbel.core.registry import registry
from umbel.core.step import AnyStep, Option
from umbel.workflow.graph import Node, Workflow, without_key
from umbel.workflow.problems import Problems, exact_name

Overrides: TypeAlias = Mapping[str, Any] | Iterable[str]
NodeOption: TypeAlias = tuple[str, str]  # a node and an option


def apply_overrides(workflow: Workflow, overrides: Overrides) -> tuple[Workflow, set[NodeOption]]:
    """The changed workflow, and which fields were set. Text is read as the option's declaration wants it."""
    nodes, fields, problems = dict(workflow.nodes), set(), Problems()
    for target, value in _pairs(overrides, nodes):
        with problems.at(None):
            name, rest = _node_and_rest(target, nodes)
            option, dot, key = rest.partition(".")
            option = option.strip().replace("-", "_")
            with problems.at(name, option):
                nodes[name] = _changed(nodes[name], option, key if dot else None, value)
                fields.add((name, option))
    problems.raise_any()
    for name in {name for name, option in fields if option == "source" and (name, "table") not in fields}:
        nodes[name] = _without_stale_table(nodes[name])
    return replace(workflow, nodes=nodes), fields


def _without_stale_table(node: Node) -> Node:
    """A file of one table may stand in for the database table that the workflow names."""
    source = node.options.get("source")
    if isinstance(source, str | os.PathLike) and table_option_for(os.fspath(source)) == "table":
        return node
    return replace(node, options=without_key(node.options, "table"))


def _pairs(overrides: Overrides, nodes: Mapping[str, Node]) -> list[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        return list(overrides.items())
    pairs = []
    for text in [overrides] if isinstance(overrides, str) else overrides:
        sign = text.find("=", len(_node_in(text, nodes) or ""))
        if sign < 0:
            raise UmbelError(f"--set takes NODE.OPTION=VALUE, not '{shorten(text)}'.")
        pairs.append((text[:sign].rstrip(), text[sign + 1 :]))
    return pairs


def _node_in(text: str, nodes: Iterable[str]) -> str | None:
    """A name may hold dots itself."""
    return max((name for name in nodes if text.startswith(f"{name}.")), key=len, default=None)


def _node_and_rest(target: str, nodes: Mapping[str, Node]) -> tuple[str, str]:
    if "." not in target:
        raise UmbelError(f"--set takes NODE.OPTION=VALUE, and '{shorten(target)}' is not NODE.OPTION.")
    name = _node_in(target, nodes) or exact_name(target.partition(".")[0], nodes, "node")
    return name, target[len(name) + 1 :]


def _changed(node: Node, name: str, key: str | None, value: Any) -> Node:
    if (step := registry().steps.get(node.step)) is None:
        return node  # The checks will say so.
    option = step.options[exact_name(name, step.options, "option")]
    if key is not None:
        value = _with_key(step, option, node.options.get(name), key, value)
    elif isinstance(value, str):
        value = _typed(step, option, value)
    options = {other: given for other, given in (node.options | {name: value}).items() if given is not None}
    return Node(node.step, without_key(node.inputs, name), options)


def _with_key(step: AnyStep, option: Option, present: Any, key: str, value: Any) -> dict[str, Any] | None:
    if not _takes_mapping(step, option):
        raise UmbelError(f"{option.name} has no keys.", remedy=f"Set it whole, as {option.name}=VALUE.")
    if not isinstance(present, dict | None):
        texts = present if isinstance(present, list) else [present]
        present = _mapping([piece for text in texts for piece in _definitions(str(text))])
    changed = (present or {}) | {key: value}
    return {name: item for name, item in changed.items() if not _is_nothing(item)} or None


def _typed(step: AnyStep, option: Option, text: str) -> Any:
    if _is_nothing(text):
        return None
    kind, parsed = option.plain_type, _as_toml(text)
    if _takes_mapping(step, option):
        if isinstance(parsed, dict | list):
            return parsed
        pieces = _definitions(text)
        return _mapping(pieces) if all("=" in piece for piece in pieces) else text
    if get_origin(kind) is list or (option.port and option.port.many):
        if isinstance(parsed, list):
            return parsed
        (inner,) = get_args(kind) or [str]
        # Only the table can tell which commas are part of a column's name.
        return [text] if option.columns else [_scalar(inner, piece) for piece in _pieces(text)]
    return _scalar(kind, text)


def _scalar(kind: object, text: str) -> object:
    parsed = _as_toml(text)
    if isinstance(parsed, str) and text.startswith('"'):  # Single quotes are left for SQL.
        return parsed
    is_text = kind is str or (get_origin(kind) is Literal and text in get_args(kind))
    return text if is_text or not isinstance(parsed, bool | int | float | list | dict) else parsed


def _is_nothing(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value)


def _takes_mapping(step: AnyStep, option: Option) -> bool:
    def has_dict(annotation: object) -> bool:
        return (get_origin(annotation) or annotation) is dict or any(map(has_dict, get_args(annotation)))

    with suppress(UmbelError):
        if step.checked({option.name: {"a": 1}})[option.name] == ["a=1"]:
            return True
    return has_dict(option.annotation)


def _as_toml(text: str) -> Any:
    try:
        return tomlkit.value(text.strip()).unwrap()
    except (TOMLKitError, ValueError, RecursionError):
        return None


def _definitions(text: str) -> list[str]:
    pieces = _pieces(text)
    return pieces if all("=" in piece for piece in pieces) else [text]


def _mapping(pieces: Iterable[str]) -> dict[str, str]:
    return {name.strip(): value.strip() for name, _, value in (piece.partition("=") for piece in pieces)}


def _pieces(text: str) -> list[str]:
    """Split at the commas that are in neither brackets nor quotes."""
    pieces, depth, quote = [""], 0, ""
    for character in text:
        if quote or character in "'\"":
            quote = "" if character == quote else quote or character
        elif character in "([{)]}":
            depth += 1 if character in "([{" else -1
        elif character == "," and not depth:
            pieces.append("")
            continue
        pieces[-1] += character
    return [piece.strip() for piece in pieces if piece.strip()]
