"""A hierarchy does not choose among columns, so for it a number is an amount unless it is shown not to be."""

import re
from dataclasses import replace

import numpy as np

from umbel.columns.kinds import Verdict, is_named_as_code
from umbel.core.kinds import Kind
from umbel.methods.data import Data
from umbel.methods.screening.dependence import shares_structure
from umbel.tables.table import Column, Table

_ABOUT_TIME = re.compile(r"(?i)year|yr|date|built|born|birth|season|since|jahr|ann[eé]e|a[nñ]o\b|rok")
_ROWS, _COLUMNS = 2000, 100


def as_amounts(table: Table, verdicts: dict[str, Verdict], others: set[str]) -> dict[str, Verdict]:
    """Scores, ranks and amounts near 2000 become measurements. `others` are the columns with another part to play."""
    numbers = [
        one for one in table.columns if one.is_number and one.name not in others and not is_named_as_code(one.name)
    ]
    kinds = {one.name: verdicts[one.name].kind for one in numbers}
    amounts = [
        one
        for one in numbers
        if kinds[one.name] in (Kind.MEASUREMENT, Kind.CATEGORY)
        or (kinds[one.name] == Kind.YEAR and not _ABOUT_TIME.search(one.name))
    ]
    serial = [one for one in numbers if kinds[one.name] == Kind.ID]
    found = {one.name for one in amounts + (_ranks(serial, amounts) if amounts else serial)}
    return {
        name: replace(verdict, kind=Kind.MEASUREMENT) if name in found else verdict
        for name, verdict in verdicts.items()
    }


def _ranks(serial: list[Column], amounts: list[Column]) -> list[Column]:
    """A rank runs from 1 like a row number, but not in the rows' order, and goes with some other column."""
    shuffled = [
        one
        for one in serial
        if np.nanmax(one.numbers) <= 1.1 * len(one.numbers) and (np.diff(one.numbers) < 0).mean() > 0.25
    ]
    if not shuffled:
        return []
    values = np.column_stack([one.numbers[:_ROWS] for one in shuffled + amounts[:_COLUMNS]])
    return [one for one, related in zip(shuffled, shares_structure(Data.of_values(values)), strict=False) if related]
