"""Reads JSON and JSON Lines. Nested objects become columns such as address.city, and lists stay as JSON text."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.core.errors import UmbelError, listing, pick_name
from umbel.tables import limits
from umbel.tables.grid import Record, body_of, chosen_start, column_names, table_in
from umbel.tables.header import HEAD_RECORDS
from umbel.tables.table import Cells, Reading, distinct_names

_TOO_DEEP = f"It is nested more than {limits.NESTING} levels deep."
_SPACE = re.compile(r"[\s,\x1e]*")


def read_json(text: str, table: str | None, header: int | None) -> Cells:
    documents = list(_documents(text))
    if not documents:
        raise UmbelError("There is nothing in it.")
    if len(documents) > 1:
        lines = np.array([line for line, _ in documents])
        reading = Reading("JSON Lines", lines=text.count("\n") + (not text.endswith("\n")))
        if all(not line.strip() for line in np.delete(np.array(text.split("\n"), object), lines - 1)):
            reading.set_aside = dict.fromkeys(np.setdiff1d(np.arange(reading.lines or 0) + 1, lines).tolist(), "blank")
        rows = [row for _, row in documents]
    else:
        lines, reading, rows = None, Reading("JSON"), _rows(documents[0][1], table)
    if rows and all(isinstance(row, list) for row in rows):
        records = [Record(number, [_text(cell, 1) or "" for cell in row]) for number, row in enumerate(rows, 1)]
        start = chosen_start(records[:HEAD_RECORDS], header)
        names = column_names(records[:HEAD_RECORDS], start)
        return table_in(
            records, start, names, body_of(records[start.body :], len(names)), Reading("JSON", lines=len(rows))
        )
    columns: dict[str, dict[int, str | None]] = {}
    for number, row in enumerate(rows):
        for name, cell in _flattened(row if isinstance(row, dict) else {"value": row}, "", 1):
            if name not in columns:
                limits.check_shape(len(rows), len(columns) + 1)
            columns.setdefault(name, {})[number] = cell
    # A null where other rows have an object is a blank in that object's columns.
    parents = {name[:place] for name in columns for place, letter in enumerate(name) if letter == "."}
    columns = {name: cells for name, cells in columns.items() if name not in parents or any(cells.values())}
    arrays = [pa.array([cells.get(row) for row in range(len(rows))], pa.large_string()) for cells in columns.values()]
    return Cells(distinct_names(columns), arrays, reading, lines)


def _documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line that it starts on."""
    decoder, line, position = json.JSONDecoder(), 1, 0
    counted_to = 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line, counted_to = line + text.count("\n", counted_to, position), position
        try:
            document, position = decoder.raw_decode(text, position)
        except RecursionError:
            raise UmbelError(_TOO_DEEP) from None
        except ValueError as error:
            raise UmbelError(f"It is not valid JSON: {error}.") from None
        yield line, document


def _rows(document: Any, table: str | None, depth: int = 1) -> list[Any]:
    """The list of rows in a document, in any of the layouts that programs and web services write."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or not document:
        raise UmbelError("It holds no table.")
    if depth > limits.NESTING:
        raise UmbelError(_TOO_DEEP)
    if table is not None:
        return _rows(document[pick_name(table, document, "key")], None, depth + 1)
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [
            dict(zip(map(str, document["columns"]), row, strict=False)) if isinstance(row, list) else row
            for row in document["data"]
        ]
    holders = [key for key, value in document.items() if _holds_rows(value)]
    if len(holders) > 1:
        raise UmbelError(f"It holds several lists of rows: {listing(holders)}. Choose one with --table.")
    if holders:
        return _rows(document[holders[0]], None, depth + 1)
    values = list(document.values())
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    if all(isinstance(value, dict) for value in values):
        inner = list(values[0])
        by_column = all(key.isdecimal() for key in inner) or (
            len(inner) > len(values) and not all(map(str.isdecimal, document))
        )
        if by_column:
            keys = dict.fromkeys(key for value in values for key in value)
            limits.check_shape(len(keys), len(values))
            return [{name: value.get(key) for name, value in document.items()} | _label(key) for key in keys]
        return [value | _label(key) for key, value in document.items()]
    return [document]


def _label(key: str) -> dict[str, str]:
    return {} if key.isdecimal() else {"": key}


def _holds_rows(value: Any, depth: int = 1) -> bool:
    if isinstance(value, dict) and depth < 4:
        return any(_holds_rows(inner, depth + 1) for key, inner in value.items() if key != "fields")
    return isinstance(value, list) and len(value) > 0 and isinstance(value[0], dict | list)


def _flattened(row: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, str | None]]:
    if depth > limits.NESTING:
        raise UmbelError(_TOO_DEEP)
    for key, value in row.items():
        name = (prefix + key).encode(errors="replace").decode()
        if isinstance(value, dict):
            yield from _flattened(value, f"{name}.", depth + 1)
        else:
            yield name, _text(value, depth)


def _text(value: Any, depth: int) -> str | None:
    if value is None or type(value) in (int, float):
        return None if value is None else repr(value)
    if _depth(value) + depth > limits.NESTING:
        raise UmbelError(_TOO_DEEP)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) > limits.CELL_LENGTH:
        raise UmbelError(f"A value is longer than {limits.CELL_LENGTH:,} characters.")
    return text.encode(errors="replace").decode()  # JSON may hold half of a surrogate pair.


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [
        x
        for item in level
        if isinstance(item, list | dict)
        for x in (item.values() if isinstance(item, dict) else item)
    ]:
        depth += 1
    return depth
