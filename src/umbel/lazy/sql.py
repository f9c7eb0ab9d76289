"""Pieces of SQL, in DuckDB's dialect.

A user's column is always in double quotes and text in single quotes, and nothing else is quoted. So both can be found
in any query without parsing it. Umbel's own names are bare, and start with `umbel_`.
"""

import datetime
import math
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from umbel.tables.engine import identifier, literal

FieldType: TypeAlias = Literal["integer", "number", "text", "date", "boolean"]

ROW = "umbel_row"
"""Every query's key: a whole number from 0 that orders the rows. It has gaps."""

_QUOTED = re.compile(r"""'(?:[^']+|'')*+'|"(?:[^"]+|"")*+\"""")
_PLAIN = re.compile(r"(?!umbel_)[a-z0-9_ ]{1,60}")
_TAG = re.compile(r"~[0-9a-f]{8}")
_MOST_IN_A_CHAIN = 16

column = identifier


def value(cell: Any) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return "NULL"
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, str):
        return literal(cell) if "\0" not in cell else f"({' || CHR(0) || '.join(map(literal, cell.split(chr(0))))})"
    if isinstance(cell, datetime.date):
        return f"CAST('{cell}' AS TIMESTAMP)"
    if isinstance(cell, int):
        text = str(cell)
    elif isinstance(cell, np.generic | np.ndarray):
        return value(cell.item())
    elif math.isinf(cell):
        return f"CAST('{'-' if cell < 0 else ''}Infinity' AS DOUBLE)"
    else:
        text = repr(cell) if "e" in repr(cell) else f"{cell!r}e0"  # With no exponent it is a DECIMAL, and overflows.
    return f"({text})" if text.startswith("-") else text


def chained(operator: str, terms: Sequence[str]) -> str:
    """Terms joined by +, AND or OR. Long chains are grouped, since parsers recurse once for each term."""
    while len(terms) > _MOST_IN_A_CHAIN:
        starts = range(0, len(terms), _MOST_IN_A_CHAIN)
        terms = [chained(operator, terms[start : start + _MOST_IN_A_CHAIN]) for start in starts]
    return "(" + f" {operator} ".join(terms) + ")"


def cases(branches: Iterable[tuple[str, str]], otherwise: str = "NULL") -> str:
    whens = " ".join(f"WHEN {condition} THEN {result}" for condition, result in branches)
    return f"CASE {whens} ELSE {otherwise} END" if whens else otherwise


def equals(expression: str, cell: object) -> str:
    """Here a blank equals a blank."""
    return f"{expression} IS NULL" if cell is None else f"{expression} = {value(cell)}"


def uniform(seed: object, key: str = ROW) -> str:
    """A number in [0, 1) that depends only on the key and the seed, and is the same on every engine."""
    return f"UMBEL_UNIFORM(CAST({key} AS TEXT) || {literal(f':{seed}')})"


def columns_in(text: str) -> list[str]:
    return _quoted_in(text, '"')


def texts_in(text: str) -> list[str]:
    return _quoted_in(text, "'")


def _quoted_in(text: str, mark: str) -> list[str]:
    tokens = (token[1:-1].replace(mark * 2, mark) for token in _QUOTED.findall(text) if token[0] == mark)
    return list(dict.fromkeys(tokens))


def substituted(text: str, sql_for: Callable[[str], str]) -> str:
    """With other SQL in place of each column."""
    return _QUOTED.sub(
        lambda match: match[0] if match[0][0] == "'" else sql_for(match[0][1:-1].replace('""', '"')), text
    )


def with_column(text: str, expression: str) -> str:
    """For SQL about a single column: with this in its place."""
    return substituted(text, lambda _: expression)


def engine_name(name: str) -> str:
    """Engines ignore letter case, cut long names short, and refuse some characters. This name is safe from all that."""
    if _PLAIN.fullmatch(name):
        return name
    return f"{re.sub('[^A-Za-z0-9_ ]', '_', name[:50])}~{zlib.crc32(name.encode(errors='replace')):08x}"


def for_engines(text: str) -> str:
    return substituted(text, lambda name: column(engine_name(name)))


def kind_of_array(array: pa.Array) -> FieldType:
    tests: dict[FieldType, Callable[[pa.DataType], bool]] = {
        "integer": pa.types.is_integer,
        "number": pa.types.is_floating,
        "date": pa.types.is_timestamp,
        "boolean": pa.types.is_boolean,
    }
    return next((kind for kind, test in tests.items() if test(array.type)), "text")


def without_tags(message: str) -> str:
    """An engine's message, with the columns named nearly as their user knows them."""
    return _TAG.sub("", message)
