"""Reads relational data from a folder of XML files. docs/maps.md has the schema."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import pyarrow as pa

from umbel.core.errors import UmbelError, pick_name, shorten
from umbel.tables.table import Cells, Reading, distinct_names

_DECLARED = ("element", "category", "attribute")
_Record = tuple[str, dict[str, str]]  # the file's name and the tag's fields


@dataclass(frozen=True)
class Relations:
    elements: Cells  # a row for each element, its id first
    links: list[tuple[int, str, str, str]]  # the element's row, the category or partner, the attribute and the value
    files: list[str]  # where each link stands
    aliases: dict[str, dict[str, str]]  # for categories and attributes, the name that each id stands for


def read_relations(folder: Path) -> Relations:
    files = sorted(file for file in folder.iterdir() if file.suffix.lower() == ".xml" and file.name[0] != ".")
    if not files:
        raise UmbelError("The folder has no .xml files.")
    records: dict[str, list[_Record]] = {tag: [] for tag in (*_DECLARED, "link")}
    reading = Reading("XML")
    for file in files:
        tags = _records(file)
        for tag, fields in tags:
            records[tag].append((file.name, fields))
        if not tags:
            reading.notes.append(f"{file.name} has no element, category, attribute or link, and was not used.")
    for tag in ("element", "link"):
        if not records[tag]:
            raise UmbelError(f"Its files have no <{tag}>. docs/maps.md has the schema.")
    names = {tag: _names(records[tag], tag) for tag in _DECLARED}
    rows = {key: row for row, key in enumerate(names["element"])}
    links = [_link(record, names, rows) for record in records["link"]]
    fields_used = list(dict.fromkeys(["id", *(name for _, fields in records["element"] for name in fields)]))
    arrays = [pa.array([tag.get(name) for _, tag in records["element"]], pa.large_string()) for name in fields_used]
    aliases = {"category": names["element"] | names["category"], "attribute": names["attribute"]}
    elements = Cells(distinct_names(fields_used), arrays, reading)
    return Relations(elements, links, [file for file, _ in records["link"]], aliases)


def _records(file: Path) -> list[tuple[str, dict[str, str]]]:
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import parse

    try:
        root = parse(file).getroot()
    except DefusedXmlException:
        raise UmbelError(f"{file.name} declares entities, which are not read.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise UmbelError(f"{file.name} is not well-formed XML ({error}).") from error
    except OSError as error:
        raise UmbelError(f"{file.name}: {error.strerror}.") from error
    records, waiting = [], [root]
    while waiting:
        node = waiting.pop()
        if (tag := _local(node.tag)) in (*_DECLARED, "link"):
            records.append((tag, _fields(node, tag, file)))
        else:
            waiting += reversed(node)
    return records


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _fields(node: Element, tag: str, file: Path) -> dict[str, str]:
    """A field is an XML attribute or a child tag. A link's value may also be its text."""
    fields = {_local(name): value.strip() for name, value in node.attrib.items()}
    for child in node:
        if len(child) or child.attrib or _local(child.tag) in fields:
            raise UmbelError(f"In {file.name}, <{_local(child.tag)}> in <{tag}> must hold only text, and come once.")
        fields[_local(child.tag)] = (child.text or "").strip()
    if tag == "link" and (text := (node.text or "").strip()):
        fields.setdefault("value", text)
    return fields


def _names(records: list[_Record], tag: str) -> dict[str, str]:
    """The name for each id. Where names repeat, the ids serve."""
    names: dict[str, str] = {}
    for file, fields in records:
        if not (key := fields.get("id")):
            raise UmbelError(f"In {file}, one <{tag}> has no id.")
        if key in names:
            raise UmbelError(f"In {file}, the {tag} '{shorten(key)}' is declared a second time.")
        names[key] = fields.get("name") or key
    return names if len(set(names.values())) == len(names) else {key: key for key in names}


def _link(record: _Record, names: dict[str, dict[str, str]], rows: dict[str, int]) -> tuple[int, str, str, str]:
    file, fields = record

    def declared(field: str, tag: str) -> str:
        key = fields[field]
        return pick_name(key, names[tag], tag) if names[tag] and key not in names[tag] else key

    def named(field: str, tag: str) -> str:
        key = declared(field, tag)
        return names[tag].get(key, key)

    try:
        if absent := [field for field in ("element", "attribute") if not fields.get(field)]:
            raise UmbelError(f"It names no {absent[0]}.")
        if "value" not in fields:
            raise UmbelError("It has no value.")
        if fields.get("category") and fields.get("partner"):
            raise UmbelError("It has both a category and a partner.")
        category = named("category", "category") if fields.get("category") else ""
        category = named("partner", "element") if fields.get("partner") else category
        return rows[declared("element", "element")], category, named("attribute", "attribute"), fields["value"]
    except UmbelError as error:
        written = shorten(" ".join(f'{name}="{value}"' for name, value in fields.items()), 120)
        raise error.restated(f"In {file}, <link {written}> cannot be used. ") from None
