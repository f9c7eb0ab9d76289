"""A step's options as the fields of a form, and what is typed in those as options."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args, get_origin

from umbel.core.errors import UmbelError
from umbel.core.formats import table_option_for
from umbel.core.outline import COLUMNS, ONE_COLUMN
from umbel.core.ports import MODEL, TABLE, Access
from umbel.core.secrets import without_passwords
from umbel.core.step import AnyStep, Option
from umbel.workflow.graph import Node
from umbel.workflow.tasks import is_idle

Control = Literal["linked", "switch", "choice", "ticks", "lines", "text"]

SHARED = "Reading and running"
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


@dataclass(frozen=True)
class FormField:
    name: str
    kind: Control
    value: bool | str | list[str]  # a switch's is true or false, and that of ticks a list; the others have text
    help: str
    hint: str = ""
    choices: list[str] = field(default_factory=list)
    section: str = ""
    is_required: bool = False
    is_ordered: bool = False  # the order of its ticks matters
    is_expression: bool = False
    insertions: dict[str, str] = field(default_factory=dict)  # each name on offer, and how to write it


class Section(NamedTuple):
    title: str
    fields: list[FormField]
    is_open: bool


class Offers(NamedTuple):
    """What there is to choose from."""

    columns_at: Callable[[str], list[str]]
    files: list[str]
    models: list[str]
    sheets: list[str]


def fields_of(step: AnyStep, node: Node, offers: Offers) -> Iterator[FormField]:
    """Without those that would do nothing, unless they are set."""
    table_option, unused = table_option_for(_text(node.options.get("source"))), step.unused_options(node.options)
    for name, option in step.options.items():
        setting = node.options.get(name)
        is_idle_here = option.is_shared and (name == "quiet" or is_idle(step, node, name))
        if setting is None and (is_idle_here or name in unused):
            continue
        kind, value, choices = _control(option, setting, offers)
        if option.port and (name in node.inputs or option.port.type not in (TABLE, MODEL)):
            kind, value = "linked", _text(node.inputs.get(name))
        help_text = ". ".join(sentence for sentence in option.help.split(". ") if not sentence.startswith("In Python"))
        help_text = help_text.replace(", or - for standard input", "").replace(": a,b", "").removesuffix(".") + "."
        section = SHARED if option.is_shared and setting is None and name != table_option else option.section
        is_expression, is_ordered = (
            (option.columns.is_expression, option.columns.is_ordered) if option.columns else (False, False)
        )
        insertions = {
            own: _in_an_expression(own) if is_expression else own for own in choices if is_expression or kind == "lines"
        }
        yield FormField(
            name, kind, value, help_text, _hint(option), choices,
            section, option.is_required, is_ordered, is_expression, insertions,
        )  # fmt: skip


def sections_of(step: AnyStep, node: Node, fields: list[FormField], faulty: Collection[str]) -> list[Section]:
    """One is open if a field in it is set or wrong, or if it has the settings of a method that was asked for."""
    of_methods = (
        set(step.unused_options({"method": "none"}))
        if "method" not in step.options or "method" in node.options
        else set()
    )
    sections = []
    for title in ("", *step.sections, SHARED):
        if own := [control for control in fields if control.section == title]:
            names = {control.name for control in own}
            is_wanted = names <= of_methods or not names.isdisjoint([*node.options, *node.inputs, *faulty])
            sections.append(Section(title, own, is_wanted))
    return sections


def _in_an_expression(name: str) -> str:
    from sqlglot.dialects.duckdb import DuckDB

    is_plain = name.isascii() and name.isidentifier() and name.upper() not in DuckDB.Tokenizer.KEYWORDS
    return name if is_plain else '"' + name.replace('"', '""') + '"'


def _control(option: Option, setting: object, offers: Offers) -> tuple[Control, bool | str | list[str], list[str]]:
    kind, columns = option.plain_type, offers.columns_at(option.columns.port) if option.columns else []
    files = offers.models if option.port and option.port.type == MODEL else offers.files
    if option.name == "sheet" and offers.sheets:
        return "choice", _text(setting), list(dict.fromkeys([*offers.sheets, *filter(None, [_text(setting)])]))
    if kind is bool:
        return "switch", bool(option.default if setting is None else setting), []
    if get_origin(kind) is Literal or (columns and option.columns and option.columns.find == ONE_COLUMN.find):
        choices = [*(columns or map(str, get_args(kind))), *filter(None, [_text(setting)])]
        return "choice", _text(setting), list(dict.fromkeys(choices))
    if get_origin(kind) is not list:
        return "text", _text(setting), files if option.access in (Access.READS, Access.MAY_READ) else columns
    lines = _lines(setting)
    if columns and option.columns and option.columns.find == COLUMNS.find:
        lines = [word.strip() for line in lines for word in ([line] if line in columns else line.split(","))]
        return "ticks", lines, [*dict.fromkeys([*columns, *lines])]
    if words := [str(word) for word in get_args(get_args(kind)[0])]:
        return "ticks", lines, [*dict.fromkeys([*words, *lines])]
    return "lines", "\n".join(lines), files if option.port else columns


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_text, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else without_passwords(str(value))


def _lines(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}={_text(item)}" for name, item in value.items()]
    return [_text(item) for item in (value if isinstance(value, list) else [value]) if item is not None]


def _hint(option: Option) -> str:
    """The default and the bounds."""
    limits = [(words, getattr(mark, key, None)) for mark in _marks(option.annotation) for key, words in _BOUNDS.items()]
    bounds = [f"{words} {limit:,}" for words, limit in limits if limit is not None]
    has_default = not option.is_required and option.default is not None and not isinstance(option.default, bool)
    return ", ".join([f"default {_text(option.default)}", *bounds] if has_default else bounds)


def _marks(annotation: object) -> Iterator[object]:
    yield from getattr(annotation, "metadata", ())
    for argument in get_args(annotation):
        yield from _marks(argument)


def value_of(step: AnyStep, name: str, typed: Any) -> Any:
    """What goes in the file; None for nothing. A wrong value is kept as it is, and the checks say what is wrong."""
    if name not in step.options or typed in ("", []):
        return None
    kind, default = step.options[name].plain_type, step.options[name].default
    if kind is bool:
        return None if typed == default else bool(typed)
    if get_origin(kind) is list:
        lines = typed if isinstance(typed, list) else [line.strip() for line in typed.splitlines() if line.strip()]
        with suppress(UmbelError):
            if isinstance(checked := step.checked({name: lines})[name], dict):
                return checked
        return lines or None
    if get_origin(kind) is Literal:
        return next((choice for choice in get_args(kind) if str(choice) == typed), typed)
    if isinstance(share := step.options[name].as_share(typed), float):
        return share
    for number in (int, float) if kind in (int, float) else ():
        with suppress(ValueError):
            return number(typed)
    return typed.strip() or typed
