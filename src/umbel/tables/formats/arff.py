"""Reads Weka's ARFF, dense and sparse. SciPy's reader fails on strings and sparse rows, and liac-arff's on dates."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.tables import limits
from umbel.tables.layout.bad_lines import INVALID_ARFF
from umbel.tables.layout.grid import Record, body_of
from umbel.tables.source_file import SourceFile
from umbel.tables.table import Cells, Reading, distinct_names

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)")
_TOKEN = re.compile(rf"{_QUOTED}|[{{}},]|%.*|[^\s{{}},]+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}
_DATE_FIELD = re.compile("|".join(_DATE_FIELDS))


@dataclass(frozen=True)
class _Attribute:
    name: str
    nominal: bool
    omitted: str  # the value that a sparse row leaves out
    date_format: str = ""


def sniff_arff(source: SourceFile) -> bool:
    first = next((line for line in map(str.strip, source.text[:200_000].splitlines()) if line and line[0] != "%"), "")
    return first.lower().startswith("@relation")


def read_arff(source: SourceFile) -> Cells:
    lines = re.split(r"\r\n?|\n", source.text.removesuffix("\n").removesuffix("\r"))
    reading = Reading("ARFF", lines=len(lines))
    attributes: list[_Attribute] = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if declared := _ATTRIBUTE.match(line):
            attributes.append(_attribute(_unquoted(declared[1]), declared[2], number))
        elif line.lower().startswith("@data"):
            reading.header_lines = number
            break
    if not reading.header_lines or not attributes:
        raise UmbelError("An ARFF file needs @attribute lines and then @data.")
    limits.check_shape(len(lines) - reading.header_lines, len(attributes))
    body = body_of(_records(lines, attributes, reading), len(attributes))
    arrays = [_as_declared(array, attribute) for attribute, array in zip(attributes, body.arrays, strict=True)]
    return Cells(distinct_names(attribute.name for attribute in attributes), arrays, reading, body.lines)


def _attribute(name: str, kind: str, line: int) -> _Attribute:
    if kind.startswith("{"):
        return _Attribute(name, True, _unquoted([*_TOKEN.findall(kind), "", ""][1]))
    word = kind.split()[0].lower()
    if word not in ("numeric", "real", "integer", "string", "date"):
        raise UmbelError(f"Line {line:,}: attributes of the type '{word}' cannot be read.")
    if word == "date":
        pattern = _unquoted(kind[len(word) :].strip()).replace("'", "")
        return _Attribute(name, False, "", _DATE_FIELD.sub(lambda field: _DATE_FIELDS[field[0]], pattern))
    return _Attribute(name, False, "" if word == "string" else "0")


def _as_declared(array: pa.Array, attribute: _Attribute) -> Any:
    if attribute.nominal:
        return array.combine_chunks().dictionary_encode()
    if attribute.date_format:
        with suppress(ValueError, re.error):  # Dates that do not fit their format are read as any other text is.
            cells = array.to_pylist()
            dates = [datetime.strptime(cell, attribute.date_format) if cell else None for cell in cells]
            return pa.array(dates, pa.timestamp("us"))
    return array


def _records(lines: list[str], attributes: list[_Attribute], reading: Reading) -> Iterator[Record]:
    for number, line in enumerate(lines[reading.header_lines :], reading.header_lines + 1):
        tokens = [token for token in _TOKEN.findall(line) if token != "," and not token.startswith("%")]
        if not tokens:
            reading.set_aside[number] = "a comment" if line.strip() else "blank"
            continue
        if len(line) > limits.CELL_LENGTH and max(map(len, tokens)) > limits.CELL_LENGTH:
            raise UmbelError(f"A value on line {number:,} is longer than {limits.CELL_LENGTH:,} characters.")
        if len(tokens) > 3 and tokens[-3] == "{":
            remedy = Hint("Make the weights a column and use {weight}.")
            raise UmbelError(f"Line {number:,} ends in a row weight.", remedy=remedy)
        cells = _sparse(tokens[1:-1], attributes) if tokens[0] == "{" else list(map(_value, tokens))
        if len(cells) == len(attributes):
            yield Record(number, cells)
        else:
            reading.set_aside[number] = INVALID_ARFF


def _sparse(tokens: list[str], attributes: list[_Attribute]) -> list[str]:
    """No cells, unless the tokens are pairs of an attribute's number and a value."""
    cells = [attribute.omitted for attribute in attributes]
    if len(tokens) % 2 or not all(index.isdecimal() and int(index) < len(cells) for index in tokens[::2]):
        return []
    for index, token in zip(tokens[::2], tokens[1::2], strict=True):
        cells[int(index)] = _value(token)
    return cells


def _value(token: str) -> str:
    return "" if token == "?" else _unquoted(token)


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
