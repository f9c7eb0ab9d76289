"""Writes a changed workflow into the text of its file, so that comments and layout stay."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from umbel.core.errors import UmbelError
from umbel.workflow.file import from_text, key_text, text_of, value_text
from umbel.workflow.graph import Workflow

_HEADER = re.compile(r"(?m)^(?=[ \t]*\[[ \t]*[\"']?(?:nodes|positions|knowledge)\b)")
_COMMENTS_ABOVE = re.compile(r"(?m)(?:^[ \t]*#.*\n)*\Z")
_COMMENT = re.compile(r"""(?s)\"\"\".*?\"\"\"|'''.*?'''|"(?:[^"\\]|\\.)*"|'[^']*'|(#[^\r\n]*)""")


def update_toml(text: str, workflow: Workflow, renamed: Mapping[str, str] = {}) -> str:
    """Only a deleted node's comments go. A layout that cannot be edited is written anew, under its comments."""
    plain, is_crlf = text_of(workflow), "\r\n" in text
    wanted, text = from_text(plain, workflow.path), text.replace("\r\n", "\n")
    with suppress(UmbelError, TOMLKitError, LookupError, TypeError, ValueError):
        edited = _with_values(_with_nodes(text, wanted, renamed), wanted)
        if from_text(edited, workflow.path) == wanted:
            return edited.replace("\n", "\r\n") if is_crlf else edited
    return "".join(f"{comment}\n" for comment in _COMMENT.findall(text) if comment) + plain


def _with_nodes(text: str, wanted: Workflow, renamed: Mapping[str, str]) -> str:
    """Tables are moved as text, since to tomlkit a comment above a header belongs to the table before it."""
    blocks, sections, present = _HEADER.split(text.rstrip("\n") + "\n"), list[tuple[str | None, str]](), set()
    above = ""
    for index, block in enumerate(blocks):
        cut = _COMMENTS_ABOVE.search(block).start() if index + 1 < len(blocks) else len(block)  # type: ignore[union-attr]
        table_text, section = block[:cut], None
        if index:
            header, _, body = table_text.partition("\n")
            ((section, inner),) = tomlkit.parse(header).unwrap().items()
            if section == "nodes" and inner:
                ((name, parts),) = inner.items()
                if name in renamed:
                    keys = ".".join(map(key_text, ["nodes", name := renamed[name], *parts]))
                    table_text = "  ".join([f"[{keys}]", *filter(None, _COMMENT.findall(header))]) + f"\n{body}"
                present.add(name)
                table_text, above = (table_text, above) if name in wanted.nodes else ("", "")
        sections.append((section, above + table_text))
        above = block[cut:]
    new = {name: node for name, node in wanted.nodes.items() if name not in present}
    end = 1 + max((index for index, (section, _) in enumerate(sections) if section == "nodes"), default=0)
    before, after = ("".join(block for _, block in part) for part in (sections[:end], sections[end:]))
    if not new:
        return before + after
    added = text_of(replace(wanted, nodes=new, positions={}, knowledge={})).partition("\n")[2]
    return before.rstrip("\n") + "\n" + added + (f"\n{after}" if after else "")


def _with_values(text: str, wanted: Workflow) -> str:
    if wanted.positions and "positions" not in tomlkit.parse(text):
        text = text.rstrip("\n") + "\n\n[positions]\n"
    document: Any = tomlkit.parse(text)
    for name, node in wanted.nodes.items():
        table = document["nodes"][name]
        for key, values in (("inputs", node.inputs), ("options", node.options)):
            if isinstance(table.get(key), tomlkit.items.InlineTable | None):
                _set(table, key, values or None)
            else:
                _update(table[key], values)
    if "positions" in document:
        _update(document["positions"], {name: [round(x), round(y)] for name, (x, y) in wanted.positions.items()})
    return tomlkit.dumps(document)


def _update(table: Any, values: Mapping[str, Any]) -> None:
    for key in dict.fromkeys([*values, *table]):
        _set(table, key, values.get(key))


def _set(table: Any, key: str, value: object) -> None:
    if value is None:
        table.pop(key, None)
    elif key not in table or table.unwrap()[key] != value:
        table[key] = tomlkit.value(value_text(value))
