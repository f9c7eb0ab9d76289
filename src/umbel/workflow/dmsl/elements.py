"""Finds elements and values however a file spells them: in any letter case or namespace, as text or as attributes.

`take_value` and `discard` remove what has been understood. Whatever is then left of the file is kept as it stands.
"""

import math
import re
from collections.abc import Collection, Iterable
from xml.etree.ElementTree import Element, SubElement

from umbel.core.errors import UmbelError, shorten

_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")
# 1,000 is a thousand to some and one to others, so three zeros are refused.
_COUNT = re.compile(r"\+?([0-9]{1,18})(?:[.,]0{1,2})?")
_VALUE_ATTRIBUTES = ("value", "val", "name", "ref", "matrixref", "fieldref")


def add(parent: Element, tag: str, text: object = None, **attributes: str) -> Element:
    element = SubElement(parent, tag, attributes)
    element.text = None if text is None else str(text)
    return element


def local(name: str) -> str:
    return name.rpartition("}")[2]


def fold(name: str) -> str:
    """The form in which two spellings of a name are compared."""
    return local(name).casefold().replace("_", "").replace("-", "")


def children(parent: Element, name: str) -> list[Element]:
    return [child for child in parent if fold(child.tag) == fold(name)]


def descendants(parent: Element, name: str) -> list[Element]:
    wanted = fold(name)
    return [element for element in parent.iter() if fold(element.tag) == wanted]


def attribute(element: Element, name: str) -> str:
    return next((value.strip() for key, value in element.attrib.items() if fold(key) == fold(name)), "")


def value_of(element: Element) -> str:
    candidates = [(element.text or "").strip(), *(attribute(element, name) for name in _VALUE_ATTRIBUTES)]
    return next(filter(None, candidates), "")


def take_value(holders: Iterable[Element], name: str) -> str:
    """What any of the holders gives as an attribute or a child of this name, or the empty string."""
    stated = []
    for holder in holders:
        stated += [holder.attrib.pop(key).strip() for key in list(holder.attrib) if fold(key) == fold(name)]
        for child in children(holder, name):
            stated.append(value := value_of(child))
            if len(child) and not value:
                raise UmbelError(f"<{name}> should hold its value as text, and not <{shorten(local(child[0].tag))}>.")
            child.text = None
            child.attrib = {key: text for key, text in child.attrib.items() if text.strip() != value}
            discard_if_empty(holder, child)
    values = list(dict.fromkeys(filter(None, stated)))
    if len(values) > 1:
        raise UmbelError(f"{name} is given twice, as {quoted(values[0])} and as {quoted(values[1])}.")
    return values[0] if values else ""


def is_empty(element: Element, but_for: Collection[str] = ()) -> bool:
    has_content = len(element) or (element.text or "").strip()
    return not has_content and all(fold(name) in but_for for name in element.attrib)


def discard(parent: Element, child: Element) -> None:
    """The text that follows the child stays."""
    if child.tail and child.tail.strip():
        if index := list(parent).index(child):
            parent[index - 1].tail = (parent[index - 1].tail or "") + child.tail
        else:
            parent.text = (parent.text or "") + child.tail
    parent.remove(child)


def discard_if_empty(parent: Element, child: Element, but_for: Collection[str] = ()) -> None:
    if is_empty(child, but_for):
        discard(parent, child)


def number(text: str, name: str) -> float:
    """A comma is a decimal mark."""
    plain = text.replace("\N{MINUS SIGN}", "-")
    if _NUMBER.fullmatch(plain) and math.isfinite(value := float(plain.replace(",", "."))):
        return value
    raise UmbelError(f"<{name}> should be a number, not {quoted(text)}.")


def count(text: str, name: str, least: int = 1) -> int:
    if (match := _COUNT.fullmatch(text)) and int(match[1]) >= least:
        return int(match[1])
    raise UmbelError(f"<{name}> should be a whole number from {least}, in plain digits, not {quoted(text)}.")


def one_line(text: str) -> str:
    """Someone else's text, fit for a terminal or a TOML comment."""
    return "".join(character if character.isprintable() else " " for character in text)


def quoted(text: str) -> str:
    return f"'{one_line(shorten(text))}'"
