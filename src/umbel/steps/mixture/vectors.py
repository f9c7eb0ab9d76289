"""Vectors, such as embeddings: a column of lists of numbers, or many columns that are one vector's elements."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from umbel.columns.encoding import Input
from umbel.columns.roles import ColumnUsage
from umbel.columns.vectors import vector_width
from umbel.core.kinds import Kind, Role
from umbel.methods.screening.vectors import LEAST_ELEMENTS, looks_like_embedding

_LEAST_FOR_ANGLES, _ROWS = 16, 500
_ELEMENT = re.compile(r"(?i)(e|emb\w*?|dim\w*?|vec\w*?)[ _.\[-]?\d+\]?")


def with_vectors(usages: dict[str, ColumnUsage], are_named: bool) -> tuple[dict[str, ColumnUsage], bool]:
    """And whether the rows are to be compared by angle. An embedding then forms the clusters alone."""
    used = {name: usage for name, usage in usages.items() if usage.role == Role.USED}
    embedding = [name for name, usage in used.items() if vector_width(usage.column) >= _LEAST_FOR_ANGLES][:1]
    embedding = embedding or _elements([usage for usage in used.values() if usage.kind == Kind.MEASUREMENT])
    if not embedding or (are_named and len(embedding) < len(used)):
        return usages, False
    reason = "the embedding alone forms the clusters"
    others = {name: replace(usage, role=Role.DESCRIBED, reason=reason) for name, usage in used.items()}
    return usages | others | {
        name: replace(used[name], kind=Kind.VECTOR, reason="by angle") for name in embedding
    }, True


def _elements(measurements: Sequence[ColumnUsage]) -> list[str]:
    """The columns that differ in name only by a number, if they are an embedding."""
    stems = [re.sub(r"\d+", "#", usage.column.name) for usage in measurements]
    commonest = max((counts := Counter(stems)), key=counts.__getitem__, default="")
    columns = [usage.column for usage, stem in zip(measurements, stems, strict=True) if stem == commonest]
    if len(columns) < LEAST_ELEMENTS:
        return []
    values = np.column_stack([column.numbers[:: 1 + len(column.numbers) // _ROWS] for column in columns])
    is_embedding = looks_like_embedding(values, bool(_ELEMENT.fullmatch(columns[0].name)))
    return [column.name for column in columns] if is_embedding else []


def inputs_of(usage: ColumnUsage, takes_ranks: bool) -> list[Input]:
    """A list gives a measurement for each of its elements."""
    if usage.input:
        return [usage.input.ranked() if takes_ranks else usage.input]
    length = vector_width(usage.column)
    return [Input(usage.column.name, "number", element=element, length=length) for element in range(length)]
