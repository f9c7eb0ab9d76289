"""Turns a table's columns into the arrays that a model takes, the same way in fitting and ever after."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, NamedTuple

import numpy as np

from umbel.columns.vectors import vectors_of
from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import UmbelError, listing, shorten
from umbel.core.hints import Hint
from umbel.core.threads import for_blocks
from umbel.methods.data import Data
from umbel.methods.screening.magnitudes import LARGEST
from umbel.tables.answer_scales import on_the_scale
from umbel.tables.inference.column_types import fold_case, kept_as_text
from umbel.tables.table import Column, Table

_SYNONYMS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclass(frozen=True)
class Cycle:
    """Values that go round, as hours do. Those below `start` count a period more, so that they follow the rest."""

    first: float
    period: float
    start: float


@dataclass(frozen=True)
class Input:
    """One column as a model knows it."""

    name: str
    type: Literal["number", "date", "category"]
    levels: tuple[str, ...] = ()
    placeholders: tuple[float, ...] = ()  # numbers that count as blanks
    cycle: Cycle | None = None
    element: int | None = None  # its place in the column's lists
    length: int = 0  # of those lists
    is_ordered: bool = False  # of a category
    ranks: tuple[str, ...] = ()  # of a number that is the place, from 1, of an answer among these
    is_centred: bool = False  # the row's mean over all such inputs is taken off

    def ranked(self) -> "Input":
        """Ordered answers as a measurement. One that is off the scale, such as "don't know", counts as blank."""
        ranks = on_the_scale(self.levels) if self.is_ordered else ()
        return Input(self.name, "number", ranks=ranks, is_centred=self.is_centred) if len(ranks) > 2 else self

    def cells(self, column: Column) -> Floats | Ints:
        return _codes(column, self.levels) if self.type == "category" else self.numbers(column)

    def numbers(self, column: Column) -> Floats:
        if self.ranks:
            return np.append(np.arange(1.0, len(self.ranks) + 1), np.nan)[_codes(column, self.ranks)]
        numbers = column.numbers
        if self.placeholders:
            numbers = np.where(np.isin(numbers, self.placeholders), np.nan, numbers)
        return np.where(numbers < self.cycle.start, numbers + self.cycle.period, numbers) if self.cycle else numbers


class Encoded(NamedTuple):
    data: Data
    remarks: dict[str, Ints]  # a note, and the rows that it is for


def encode(table: Table, inputs: Sequence[Input]) -> Encoded:
    """The measurements, and then the categories, each in the order given."""
    columns = dict(zip(inputs, _columns(table, inputs), strict=True))
    # Times are read as seconds, but a model may know them as categories, by their text.
    clock_like = (column for feature, column in columns.items() if ":" in "".join(feature.levels))
    if timed := [column.name for column in clock_like if column.is_number]:
        columns = dict(zip(inputs, _columns(kept_as_text(table, timed), inputs), strict=True))
    measurements = [feature for feature in inputs if feature.type != "category"]
    categories = [feature for feature in inputs if feature.type == "category"]
    codes, lines, remarks = np.empty((len(table), len(categories)), np.int32), list[Floats](), {}
    lists = {feature.name: feature for feature in measurements if feature.element is not None}
    vectors = {name: vectors_of(table, columns[feature], feature.length) for name, feature in lists.items()}
    for feature in measurements:
        if feature.element is not None:
            lines.append(vectors[feature.name][:, feature.element])
            continue
        if feature.ranks:
            lines.append(feature.numbers(columns[feature]))
            is_known, is_filled = ~np.isnan(lines[-1]), columns[feature].categories[0] >= 0
            _check_not_codes(columns[feature], feature, is_known)
            remarks[f"{feature.name} is off its scale"] = np.flatnonzero(is_filled & ~is_known)
            continue
        lines.append(feature.numbers(column := _check_column(table, columns[feature], feature)))
        for number in feature.placeholders:
            remarks[f"{feature.name} of {number:g} taken as blank"] = np.flatnonzero(column.numbers == number)
    values = np.empty((len(table), len(lines)))
    for_blocks(
        lambda rows: np.stack([line[rows] for line in lines], 1, values[rows]), len(table) * bool(lines), len(lines)
    )
    for index, feature in enumerate(categories):
        codes[:, index], row_codes = feature.cells(columns[feature]), columns[feature].categories[0]
        if feature.is_ordered:
            _check_not_codes(columns[feature], feature, codes[:, index] >= 0)
        remarks[f"unseen value of {feature.name}"] = np.flatnonzero((row_codes >= 0) & (codes[:, index] < 0))
    if centred := [index for index, feature in enumerate(measurements) if feature.is_centred]:
        known = np.maximum((~np.isnan(values[:, centred])).sum(axis=1, keepdims=True), 1)
        values[:, centred] -= np.nansum(values[:, centred], axis=1, keepdims=True) / known
    data = Data(values, codes, tuple(len(feature.levels) for feature in categories))
    return Encoded(data, {remark: rows for remark, rows in remarks.items() if len(rows)})


def _check_not_codes(column: Column, feature: Input, is_known: Bools) -> None:
    answers = feature.ranks or feature.levels
    if column.is_number and column.categories[1] and not is_known.any() and any(map(str.isalpha, "".join(answers))):
        cause = f"Column '{shorten(column.name)}' holds numbers, and the model knows its answers by their labels"
        raise UmbelError(f"{cause}: {listing(answers, 3)}.", remedy="Export the labels, or give the survey's own file.")


def _codes(column: Column, known: tuple[str, ...]) -> Ints:
    """Each row's place among the known levels, or -1."""
    row_codes, levels = column.categories
    if tuple(levels) == known:
        return row_codes
    code_of = {plain_level(level): code for code, level in enumerate(known)}
    code_of |= {level: code for code, level in enumerate(known)}
    return np.array([*(code_of.get(level, code_of.get(plain_level(level), -1)) for level in levels), -1], np.int32)[
        row_codes
    ]


def plain_level(level: str) -> str:
    """What stays the same when a table is saved in another format."""
    level = fold_case(level)
    return _SYNONYMS.get(level, level.removesuffix(".0"))


def _columns(table: Table, inputs: Sequence[Input]) -> list[Column]:
    present = {name.casefold() for name in table.by_name}
    absent = list(dict.fromkeys(feature.name for feature in inputs if feature.name.casefold() not in present))
    if len(absent) > 1:
        raise UmbelError(f"The model needs columns that {table.name} lacks: {listing(absent)}.")
    if absent:
        needed = {feature.name.casefold() for feature in inputs}
        nearest = get_close_matches(absent[0], [name for name in table.by_name if name.casefold() not in needed], 1)
        hint = f" If '{shorten(nearest[0])}' is the same, rename it." if nearest else ""
        raise UmbelError(f"The model needs the column '{shorten(absent[0])}', which {table.name} lacks.{hint}")
    return [table.column(feature.name) for feature in inputs]


def _check_column(table: Table, column: Column, feature: Input) -> Column:
    name = shorten(column.name)
    if column.values.null_count == len(column.values):
        return column
    if column.doubt:
        raise UmbelError(column.doubt)
    if not (column.is_date if feature.type == "date" else column.is_number):
        row = int(np.argmax(np.asarray(column.values.is_valid())))
        cause = column.remark or f"It has '{shorten(str(column.values[row].as_py()), 30)}' ({table.place(row)})."
        raise UmbelError(f"Column '{name}' must hold {feature.type}s.", remedy=cause)
    if (too_large := np.abs(column.numbers) > LARGEST).any():
        row = int(too_large.argmax())
        what = "an infinite value" if np.isinf(column.numbers[row]) else f"a value beyond {LARGEST:g}"
        remedy = Hint("Correct it, or take it as a blank with {missing}={}.", column.numbers[row])
        raise UmbelError(f"Column '{name}' has {what} ({table.place(row)}).", remedy=remedy)
    return column


def weights_of(table: Table, column: Column) -> Floats:
    weights = _check_column(table, column, Input(column.name, "number")).numbers
    if (bad := ~(weights >= 0)).any():
        row = int(bad.argmax())
        what = "blank" if np.isnan(weights[row]) else "negative"
        raise UmbelError(
            f"The weight '{shorten(column.name)}' is {what} ({table.place(row)}). Weights must be 0 or more."
        )
    if not weights.any():
        raise UmbelError(f"The weight '{shorten(column.name)}' is 0 in every row.")
    return weights


def amounts_of(table: Table, column: Column) -> Floats:
    """A column to be summed, in which a blank counts as nothing."""
    amounts = np.nan_to_num(_check_column(table, column, Input(column.name, "number")).numbers)
    if (amounts < 0).any():
        where = table.place(int(np.argmax(amounts < 0)))
        raise UmbelError(f"'{shorten(column.name)}' is negative ({where}), so it cannot bound a region.")
    return amounts
