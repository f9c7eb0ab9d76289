"""Finds the column that names the subjects in each table."""

import re
import unicodedata
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from umbel.columns.kinds import is_named_as_code, kind_of
from umbel.core.errors import UmbelError, listing
from umbel.core.hints import Hint
from umbel.core.kinds import Kind
from umbel.tables.arrow.text import is_text
from umbel.tables.table import Column, Table

_SUBJECTS = ("subject", "patient", "sample", "participant", "name", "key")


def ids_as_text(column: Column, as_numbers: bool = False) -> list[str | None]:
    """As they are written, where reading would lose something. 007 is the number 7 if another view holds numbers."""
    values = column.values
    is_written = is_text(column.cells) and (values.null_count or (column.is_number and (column.numbers % 1).any()))
    cells = (column.cells if is_written else values).to_pylist()
    wholes = (int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells)
    texts = [None if cell is None else unicodedata.normalize("NFC", str(cell)).strip() or None for cell in wholes]
    return [text.lstrip("0") or "0" if text and as_numbers and text.isdecimal() else text for text in texts]


def named_ids(tables: Mapping[str, Table], id: str) -> dict[str, Column]:
    ids = {}
    for name, table in tables.items():
        try:
            alike = (column for column in table.columns if _plain(column.name) == _plain(id))
            ids[name] = next(alike, None) or table.column(id)
        except UmbelError as error:
            raise error.restated(f"In {name}: ", "id") from None
    return ids


def shared_ids(tables: Mapping[str, Table]) -> dict[str, Column]:
    """By its name, or else by its values. One that only counts the rows comes last."""
    first, *others = tables.values()
    possible = [[column for column in table.columns if _may_be_id(column)] for table in others]
    candidates = []
    for column in first.columns:
        plain = _plain(column.name)
        namesakes = [[other for other in table.columns if _plain(other.name) == plain] for table in others]
        group = [column, *(alike[0] for alike in namesakes if alike)]
        if len(group) == len(tables) and not _is_nameless(column):
            if any(map(_is_surely_id, group)) or (
                all(map(_may_be_id, group)) and all(_overlap(column, other) for other in group)
            ):
                candidates.append(group)
        elif _may_be_id(column):
            partners = ([other for other in columns if _are_twins(column, other)][:1] for columns in possible)
            group = [column, *(twin for twins in partners for twin in twins)]
            if len(group) == len(tables):
                candidates.append(group)
    candidates.sort(key=_rank)
    rivals = [group for group in candidates if all(map(_may_be_id, group)) and not all(map(_counts_rows, group))]
    if len(rivals) > 1 and _disagree(*rivals[:2]):
        names = listing(group[0].name for group in rivals[:2])
        raise UmbelError(f"{names} would match the rows differently.", "id", remedy=Hint("Name the id with {id}."))
    return dict(zip(tables, candidates[0], strict=True)) if candidates else {}


def _rank(group: list[Column]) -> tuple[bool, bool, bool]:
    return all(map(_counts_rows, group)), not all(map(_may_be_id, group)), not is_named_as_code(group[0].name)


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())


def _is_nameless(column: Column) -> bool:
    return column.name.isdecimal() or column.name.startswith("column_")


def _may_be_id(column: Column) -> bool:
    is_amount = pa.types.is_floating(column.values.type) and not is_named_as_code(column.name)
    return not is_amount and len(column.values.drop_null().unique()) == len(column.values)


def _is_surely_id(column: Column) -> bool:
    is_named = column.name.casefold() in _SUBJECTS or (is_named_as_code(column.name) and _may_be_id(column))
    return is_named or kind_of(column).kind == Kind.ID or (_may_be_id(column) and is_text(column.values))


def _overlap(first: Column, other: Column) -> bool:
    ours, theirs = (set(ids_as_text(column, True)) for column in (first, other))
    return 2 * len(ours & theirs) > min(len(ours), len(theirs))


def _are_twins(first: Column, other: Column) -> bool:
    """Two columns of ranks have the same values too, so numbers must be named as ids."""
    is_id = all(
        is_text(column.values) or is_named_as_code(column.name) or column.name.casefold() in _SUBJECTS
        for column in (first, other)
    )
    return is_id and _overlap(first, other)


def _counts_rows(column: Column) -> bool:
    return column.is_number and column.numbers[0] in (0, 1) and bool((np.diff(column.numbers) == 1).all())


def _disagree(first: list[Column], other: list[Column]) -> bool:
    pairs = [
        dict(zip(ids_as_text(key, True), ids_as_text(rival, True), strict=True))
        for key, rival in zip(first, other, strict=True)
    ]
    clashes = [pairs[0][key] != pairing[key] for pairing in pairs[1:] for key in pairing.keys() & pairs[0].keys()]
    return 2 * sum(clashes) > len(clashes)
