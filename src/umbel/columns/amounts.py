"""A hierarchy does not choose among columns, so for it a number is an amount unless it is shown not to be."""

import re
from dataclasses import replace
from itertools import compress

import numpy as np

from umbel.columns.kinds import InferredKind, is_named_as_code
from umbel.core.kinds import Kind
from umbel.methods.data import Data
from umbel.methods.screening.dependence import shares_structure
from umbel.tables.table import Column, Table

_ABOUT_TIME = re.compile(r"(?i)year|yr|date|built|born|birth|season|since|jahr|ann[eé]e|a[nñ]o\b|rok")
_ROWS, _COLUMNS = 2000, 100


def as_amounts(table: Table, verdicts: dict[str, InferredKind], others: set[str]) -> dict[str, InferredKind]:
    """Scores, ranks and amounts near 2000 become measurements. `others` are the columns with another role."""
    names = [name for name in table.by_name if name not in others and not is_named_as_code(name)]
    numbers = [(table.by_name[name], verdicts[name].kind) for name in names if table.by_name[name].is_number]
    amounts = [
        column
        for column, kind in numbers
        if kind in (Kind.MEASUREMENT, Kind.CATEGORY) or (kind == Kind.YEAR and not _ABOUT_TIME.search(column.name))
    ]
    serial = [column for column, kind in numbers if kind == Kind.ID]
    measurements = amounts + (_ranks(serial, amounts) if amounts else serial)
    return verdicts | {column.name: replace(verdicts[column.name], kind=Kind.MEASUREMENT) for column in measurements}


def _ranks(serial: list[Column], amounts: list[Column]) -> list[Column]:
    """A rank runs from 1 like a row number, but not in the rows' order, and goes with some other column."""
    shuffled = [
        column
        for column in serial
        if np.nanmax(column.numbers) <= 1.1 * len(column.numbers) and (np.diff(column.numbers) < 0).mean() > 0.25
    ]
    if not shuffled:
        return []
    values = np.column_stack([column.numbers[:_ROWS] for column in shuffled + amounts[:_COLUMNS]])
    return list(compress(shuffled, shares_structure(Data.of_values(values))))
