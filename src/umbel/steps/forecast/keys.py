"""Tells a table's series apart, where it holds several."""

from collections.abc import Sequence

import numpy as np

from umbel.columns.kinds import is_named_as_category, is_named_as_code
from umbel.core.arrays import Ints
from umbel.tables.table import Column, Table

_LEAST_POINTS = 3


def may_name_series(column: Column) -> bool:
    is_a_code = is_named_as_code(column.name) or is_named_as_category(column.name)
    return not column.is_date and (not column.is_number or is_a_code)


def group_numbers(columns: Sequence[Column]) -> Ints:
    """For each row, the place of its values among their combinations in order. A blank is a value too."""
    numbers = np.zeros(len(columns[0].values), np.int64)
    for column in columns:
        codes, levels = column.categories
        numbers = np.unique(numbers * (len(levels) + 1) + codes + 1, return_inverse=True)[1]
    return numbers


def series_keys(table: Table, times: Sequence[Column], value: str | None) -> list[Column]:
    """If the times repeat: the column within whose values they do not, or else all such columns together."""

    def is_once(keys: Sequence[Column]) -> bool:
        return bool(group_numbers([*keys, *times]).max() + 1 == len(table))

    def are_few(keys: Sequence[Column]) -> bool:
        return bool(1 < group_numbers(keys).max() + 1 <= len(table) / _LEAST_POINTS)

    taken = {value, *(column.name for column in times)}
    # A few repeated dates are a fault of one series, which a column of remarks may part by chance.
    if not times or group_numbers(times).max() + 1 > 0.75 * len(table):
        return []
    keys = [column for column in table.columns if column.name not in taken and may_name_series(column)]
    keys = [column for column in keys if are_few([column])]
    choices = [*([key] for key in keys), keys] if keys else []
    return next((choice for choice in choices if is_once(choice) and are_few(choice)), [])
