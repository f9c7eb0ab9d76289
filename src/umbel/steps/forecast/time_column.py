"""Finds the column that gives a series its times."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from umbel.columns.kinds import is_named_as_code, kind_of
from umbel.core.errors import UmbelError, listing
from umbel.core.hints import Hint
from umbel.core.kinds import Kind
from umbel.steps.forecast.calendars import Times
from umbel.steps.forecast.keys import series_keys
from umbel.steps.forecast.times import is_named_as_time, times_in
from umbel.tables.table import Column, Table


def time_columns(table: Table, value: str | None, order: str | None, has_several: bool) -> list[Column]:
    """One column, or a year with its month or quarter, or none. The years of several series may repeat."""
    others = [column for column in table.columns if column.name != value]
    if not value and sum(column.is_number for column in others) == 1:
        others = [column for column in others if not column.is_number]
    times = {column.name: times_in(column, order) for column in others if not column.doubt}
    dates = [column for column in others if _holds_dates(column, times.get(column.name))]
    # Amounts may read as dates by chance, so numbers yield to a column that is surer.
    named = [column for column in dates if is_named_as_time(column.name)]
    dates = [column for column in dates if not column.is_number] or named or dates
    if len(dates) > 1:
        names = listing(column.name for column in dates)
        raise UmbelError(Hint("Say which column gives the time, with {date}: {}.", names), "date")
    by_name = {column.name.lower(): column for column in others}
    within = [by_name[name] for name in ("month", "day") if name in by_name]
    within = within or ([by_name["quarter"]] if "quarter" in by_name else [])
    if not dates and "year" in by_name and within:
        return [by_name["year"], *within]
    years = [column for column in others if times.get(column.name) and (not column.is_number or _is_of_years(column))]
    years = [
        column
        for column in years
        if has_several or 2 * len(column.categories[1]) > len(table) or series_keys(table, [column], value)
    ]
    return (dates or years)[:1]


def join_date_parts(parts: list[Column]) -> Column | None:
    """A year with its month or its quarter, as one text."""
    if len(parts) < 2:
        return next(iter(parts), None)
    mark = " Q" if parts[1].is_number and parts[1].name.lower().startswith("q") else " "
    texts = pc.binary_join_element_wise(*(part.values.cast(pa.string()) for part in parts), mark)
    return Column(", ".join(part.name for part in parts), texts, texts)


def _holds_dates(column: Column, times: Times | None) -> bool:
    if times is None or not times.is_dated:
        return bool(column.doubt) and column.is_date
    if not column.is_number or is_named_as_time(column.name):
        return True
    # Rows that are numbered upwards are in order anyway.
    is_row_number = column.numbers[0] < 1e5 and (np.diff(column.numbers) == 1).all()
    return not is_row_number and not is_named_as_code(column.name) and len(column.categories[1]) > 2


def _is_of_years(column: Column) -> bool:
    return kind_of(column).kind == Kind.YEAR or column.name.lower() == "year"
