"""Names a fitted mixture's dimensions. DMSL's Mean has no name, so the fields of its table are taken in their order."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from umbel.workflow.dmsl.elements import attribute, children, fold, value_of

_FIELD_ENDINGS = ("field", "column", "attribute")
_TYPE_ATTRIBUTES = ("kind", "dataType", "type", "opType")
_NUMERIC = re.compile(r"(?i)measurement|continuous|num|(?:tiny|small|big)?int|real|float|double|dec|long")


@dataclass(frozen=True)
class DmslField:
    name: str
    is_numeric: bool | None  # None if the file does not say


def tables_in(sections: Iterable[Element]) -> list[tuple[str, list[DmslField]]]:
    """Each element that holds fields, with its name or that of the nearest element around it."""
    tables = []

    def search(element: Element, name: str) -> None:
        name = _stated(element, "name") or name
        if fields := [_field(child) for child in element if _is_field(child)]:
            tables.append((name, fields))
        for child in element:
            if not _is_field(child):
                search(child, name)

    for section in sections:
        search(section, "")
    return tables


def dimension_names(fields: list[DmslField], primary_key: str, width: int) -> list[str] | None:
    """The fields other than the key, if there is just one for each dimension."""
    others = [field for field in fields if field.name.casefold() != primary_key.casefold()]
    not_text = [field.name for field in others if field.is_numeric is not False]
    return not_text if len(not_text) == width else None


def _is_field(element: Element) -> bool:
    return fold(element.tag).endswith(_FIELD_ENDINGS) and bool(_stated(element, "name") or value_of(element))


def _field(element: Element) -> DmslField:
    types = list(filter(None, (_stated(element, name) for name in _TYPE_ATTRIBUTES)))
    return DmslField(_stated(element, "name") or value_of(element), any(map(_NUMERIC.match, types)) if types else None)


def _stated(element: Element, name: str) -> str:
    return attribute(element, name) or next(map(value_of, children(element, name)), "")
