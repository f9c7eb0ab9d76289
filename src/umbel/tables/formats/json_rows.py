"""Reads JSON and JSON Lines. Nested objects become columns such as address.city, and lists stay as JSON text."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, listing, pick_name
from umbel.core.hints import Hint
from umbel.tables import limits
from umbel.tables.inference.spelling import may_be_thousands
from umbel.tables.layout.bad_lines import INVALID_JSON
from umbel.tables.layout.grid import Record, cells_of_records
from umbel.tables.source_file import SourceFile
from umbel.tables.table import Cells, Reading, distinct_names

_TOO_DEEP = f"It is nested more than {limits.NESTING} levels deep."
# What may stand around the documents: spaces, record marks, comment lines and the fences of pasted Markdown.
_FILLER = r"(?:[\s\x1e]|(?://|#|```)[^\r\n]*+)*+"
_BETWEEN = re.compile(rf"{_FILLER},?{_FILLER}")
_START = re.compile(rf'{_FILLER}(?:\{{\s*["}}]|\[\s*(?:[-{{\["0-9\]]|null\b))')
_encode = json.JSONEncoder(ensure_ascii=False).encode


class _Literal(str):
    """A number as it is written."""


class _Document(NamedTuple):
    """One top-level value."""

    value: Any
    first_line: int
    last_line: int


def sniff_json(source: SourceFile) -> bool:
    return source.options.separator is None and bool(_START.match(source.text))


def read_json(source: SourceFile) -> Cells:
    text, table, header = source.text, source.options.table, source.options.header
    invalid: list[int] = []
    documents = list(_documents(text, _Literal, invalid if _has_a_row_a_line(text) else None))
    if len(documents) == 1 and not invalid:
        rows, reading, lines = _rows(documents[0].value, table), Reading("JSON"), None
    else:
        rows, reading = [document.value for document in documents], _reading_of_lines(text, documents)
        lines = np.array([document.first_line for document in documents])
        reading.set_aside.update(dict.fromkeys(invalid, INVALID_JSON))
    if rows and all(isinstance(row, list) for row in rows):
        return _cells_of_lists(rows, header, reading, lines)
    if header is not None:
        raise UmbelError(Hint("{header} does not apply: its rows name their own columns."))
    return _cells_of_objects(rows, reading, lines)


def documents_in(text: str) -> list[Any]:
    return [document.value for document in _documents(text, float)]


def _reading_of_lines(text: str, documents: list[_Document]) -> Reading:
    lines = text.removesuffix("\n").split("\n")
    ends = [0, *(document.last_line for document in documents)]
    starts = [*(document.first_line for document in documents), len(lines) + 1]
    between = (line for end, start in zip(ends, starts, strict=True) for line in range(end + 1, start))
    set_aside = {line: "a comment" if lines[line - 1].strip() else "blank" for line in between}
    return Reading("JSON Lines", lines=len(lines), set_aside=set_aside)


def _cells_of_lists(rows: list[list[Any]], header: int | None, reading: Reading, lines: Ints | None) -> Cells:
    """Within one document, each list counts as a line."""
    numbers = range(1, len(rows) + 1) if lines is None else lines.tolist()
    cells = ([_text(cell, 2) or "" for cell in row] for row in rows)
    reading.lines = reading.lines or len(rows)
    return cells_of_records(map(Record, numbers, cells), header, reading)


def _cells_of_objects(rows: list[Any], reading: Reading, lines: Ints | None) -> Cells:
    columns: dict[tuple[str, ...], dict[int, str | None]] = {}
    typed_as_text = set()
    for number, row in enumerate(rows):
        for keys, value in _flattened(row if isinstance(row, dict) else {"value": row}, ()):
            if keys not in columns:
                limits.check_shape(len(rows), len(columns) + 1)
                columns[keys] = {}
            columns[keys][number] = _text(value, len(keys))
            if type(value) is str and may_be_thousands(value):
                typed_as_text.add(value.strip())
    # A null where other rows have an object is a blank in that object's columns.
    parents = {keys[:length] for keys in columns for length in range(1, len(keys))}
    columns = {keys: cells for keys, cells in columns.items() if keys not in parents or any(cells.values())}
    names = distinct_names(_whole_characters(".".join(keys)) for keys in columns)
    arrays = [pa.array(list(map(cells.get, range(len(rows)))), pa.large_string()) for cells in columns.values()]
    return Cells(names, arrays, reading, lines, typed_as_text=frozenset(typed_as_text))


def _has_a_row_a_line(text: str) -> bool:
    """Whether most of the first lines are whole objects or lists, at the margin, with no list around them."""
    lines = [line.rstrip() for line in text[: limits.CELL_LENGTH].split("\n", 20)[:20] if line.strip()]
    whole = sum(line[0] + line[-1] in ("{}", "[]") for line in lines)
    return len(lines) > 1 and 2 * whole >= len(lines) and not any(line.endswith("[") for line in lines[:2])


def _documents(text: str, parse_float: Callable[[str], Any], invalid: list[int] | None = None) -> Iterator[_Document]:
    """Given a list, it adds to it the lines that start no valid document, and goes on from the next."""
    decoder, line, end = json.JSONDecoder(parse_float=parse_float), 1, 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        first_line = line + gap[0].count("\n")
        try:
            value, end = decoder.raw_decode(text, gap.end())
        except RecursionError:
            raise UmbelError(_TOO_DEEP) from None
        except ValueError as error:
            if invalid is None:
                remedy = Hint("If it is not JSON, give {separator}.")
                raise UmbelError(f"It is not valid JSON: {error}.", remedy=remedy) from None
            invalid.append(line := first_line)
            end = text.find("\n", gap.end()) % (len(text) + 1)  # With no further line, the end of the text.
            continue
        line = first_line + text.count("\n", gap.end(), end)
        yield _Document(value, first_line, line)


def _rows(document: Any, table: str | None, depth: int = 1) -> list[Any]:
    """The list of rows in a document, in any of the layouts that programs and web services write."""
    if isinstance(document, list):
        if table is not None:
            raise UmbelError(Hint("{table} does not apply: it holds a single list of rows."))
        return document
    if not isinstance(document, dict) or not document:
        raise UmbelError("It holds no table.")
    if depth > limits.NESTING:
        raise UmbelError(_TOO_DEEP)
    if table is not None:
        return _rows(document[pick_name(table, document, "key")], None, depth + 1)
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _split_rows(document)
    containers = [key for key, value in document.items() if _holds_rows(value)]
    if len(containers) > 1:
        remedy = Hint("Choose one with {table}.")
        raise UmbelError(f"It holds several lists of rows: {listing(containers)}.", remedy=remedy)
    if containers:
        return _rows(document[containers[0]], None, depth + 1)
    if all(isinstance(value, list) for value in document.values()):
        if len(set(map(len, document.values()))) > 1:
            raise UmbelError("Its columns differ in length.")
        return [dict(zip(document, cells, strict=True)) for cells in zip(*document.values(), strict=True)]
    return _keyed_rows(document) if all(isinstance(value, dict) for value in document.values()) else [document]


def _split_rows(document: dict[str, Any]) -> list[dict[str, Any]]:
    """The names in one list and the rows in another."""
    entries = document["columns"]
    names = distinct_names(str(entry.get("name", "") if isinstance(entry, dict) else entry) for entry in entries)
    rows = []
    for number, row in enumerate(document["data"], 1):
        if not isinstance(row, dict | list) or (isinstance(row, list) and len(row) > len(names)):
            raise UmbelError(f"Row {number:,} is not a list of {len(names)} values, one for each column.")
        rows.append(row if isinstance(row, dict) else dict(zip(names, row, strict=False)))
    labels = document.get("index")
    return _labelled(rows, labels) if isinstance(labels, list) and len(labels) == len(rows) else rows


def _keyed_rows(document: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """An object of rows, or an object of columns that are each keyed by row."""
    inner = list(dict.fromkeys(key for value in document.values() for key in value))
    limits.check_shape(max(len(inner), len(document)), min(len(inner), len(document)))
    if not all(map(str.isdecimal, inner)) and (len(inner) <= len(document) or all(map(str.isdecimal, document))):
        return _labelled(list(document.values()), list(document))
    return _labelled([{name: cells.get(key) for name, cells in document.items()} for key in inner], inner)


def _labelled(rows: list[dict[str, Any]], labels: list[Any]) -> list[dict[str, Any]]:
    """The rows' labels become a first column, unless they only count the rows."""
    if all(str(label) == str(number) for number, label in enumerate(labels)):
        return rows
    name = "index"
    while any(name in row for row in rows):
        name += "_"
    return [{name: label} | row for label, row in zip(labels, rows, strict=True)]


def _holds_rows(value: Any, depth: int = 1) -> bool:
    if isinstance(value, dict) and depth < 4:
        return any(_holds_rows(inner, depth + 1) for key, inner in value.items() if key != "fields")
    return isinstance(value, list) and len(value) > 0 and isinstance(value[0], dict | list)


def _flattened(row: dict[str, Any], parents: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if len(parents) >= limits.NESTING:
        raise UmbelError(_TOO_DEEP)
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flattened(value, (*parents, key))
        else:
            yield (*parents, key), value


def _text(value: Any, depth: int) -> str | None:
    if value is None or type(value) in (int, float, _Literal):
        return None if value is None else str(value)
    if not isinstance(value, str) and _depth(value) + depth > limits.NESTING:
        raise UmbelError(_TOO_DEEP)
    text = value if isinstance(value, str) else _as_json(value)
    if len(text) > limits.CELL_LENGTH:
        raise UmbelError(f"A value is longer than {limits.CELL_LENGTH:,} characters.")
    return _whole_characters(text)


def _as_json(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(key)}: {_as_json(inner)}" for key, inner in value.items()) + "}"
    return value if isinstance(value, _Literal) else _encode(value)


def _whole_characters(text: str) -> str:
    """JSON may hold half of a surrogate pair."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, list | dict)]:
        level = [inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)]
        depth += 1
    return depth
