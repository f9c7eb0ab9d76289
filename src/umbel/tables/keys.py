"""Keys as two files would agree on them: whatever the letter case, the padding and the leading zeros."""

import re
import unicodedata

import numpy as np
import pyarrow as pa

from umbel.tables.arrow.text import is_text
from umbel.tables.table import Column

_WHOLE_NUMBER = re.compile(r"0*([0-9]+)(?:\.0*)?")
_NAME = re.compile(r"(?i)name|label|title|country|county|state|city|district|region|province|admin|nom")


def key_of(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(text)) else text


def texts_of(array: pa.Array) -> list[str | None]:
    if pa.types.is_floating(array.type):  # Arrow would write long codes with an exponent.
        numbers = array.to_pylist()
        return [None if cell is None else f"{cell:.0f}" if cell.is_integer() else repr(cell) for cell in numbers]
    return [None if cell is None else str(cell).strip() or None for cell in array.to_pylist()]


def labels_of(column: Column) -> list[str | None]:
    """The cells as text, as they were written. None is a blank."""
    texts = texts_of(column.cells if is_text(column.cells) else column.values)
    return [
        text if is_valid else None for text, is_valid in zip(texts, column.values.is_valid().to_pylist(), strict=True)
    ]


def keys_of(column: Column) -> list[str | None]:
    labels = labels_of(column)
    keys = {label: key_of(label) for label in set(labels) if label}
    return [keys.get(label or "") for label in labels]


def may_be_key(column: Column) -> bool:
    """Fractions are measurements, and match other columns only by chance."""
    if column.values.null_count == len(column.values) or column.is_date:
        return False
    if not pa.types.is_floating(column.values.type):
        return True
    numbers = column.numbers[~np.isnan(column.numbers)]
    return bool((numbers == np.round(numbers)).all())


def name_column(columns: list[Column]) -> Column | None:
    """The column of text that best tells the rows apart for a reader."""
    ranked = []
    for index, column in enumerate(columns):
        if is_text(column.values):
            share = len(column.values.drop_null().unique()) / len(column.values)
            if share >= (0.5 if (named := bool(_NAME.search(column.name))) else 0.9):
                ranked.append((column.name.casefold() != "name", not named, -round(share, 1), index))
    return columns[min(ranked)[-1]] if ranked else None
