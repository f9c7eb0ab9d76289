"""Fills blanks with a figure of the column, overall or within each row's class."""

from collections.abc import Mapping, Sequence
from typing import Any

from umbel.core.errors import UmbelError, shorten
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.lazy import cells, sql
from umbel.lazy.plans.operations import Cell, Compute, Lookup
from umbel.lazy.query import Field
from umbel.lazy.statistics import counts_where
from umbel.steps.preparing.cleaning.figures import Values, figures, overall
from umbel.steps.preparing.cleaning.fills import Fills

_MOST_FIGURES = 1_000_000


def fill_with_figures(fills: Fills, wanted: Mapping[str, Sequence[Field]], by: Field | None) -> None:
    """`wanted` has the columns for each function."""
    supports = {}  # for each column, the rows that its figure rests on
    for function, columns in wanted.items():
        found = overall(fills.table.query, function, [Values(one.sql, one.type) for one in columns])
        for column, figure in zip(columns, found, strict=True):
            if figure is not None:
                fills.values[column.name], fills.shown[column.name] = sql.value(figure), cells.stored(figure)
                supports[column] = sql.equals(column.sql, figure) if function == "mode" else f"{column.sql} IS NOT NULL"
    if by:
        _prefer_classes(fills, {name: [one for one in each if one != by] for name, each in wanted.items()}, by)
    for column, count in zip(supports, counts_where(fills.table.query, list(supports.values())), strict=True):
        if count < MIN_GROUP_SIZE:
            fills.redact(column, "NULL")


def _prefer_classes(fills: Fills, wanted: Mapping[str, Sequence[Field]], by: Field) -> None:
    query = fills.table.query
    key = f"CAST({by.sql} AS TEXT)" if by.type == "date" else cells.finite(by.sql, by.type)
    (count,) = query.totals([f"COUNT(DISTINCT {key})"])
    if count * sum(map(len, wanted.values())) > _MOST_FIGURES:
        raise UmbelError(
            f"'{shorten(by.name)}' has {count:,} classes, and at most {_MOST_FIGURES:,} figures can be stored. "
            "Use a column with fewer values, or fill fewer columns.",
            "by",
        )
    found: dict[Field, dict[Any, Any]] = {}
    for function, columns in wanted.items():
        by_class = figures(query, function, [Values(one.sql, one.type, key) for one in columns])
        found |= {column: one for column, one in zip(columns, by_class, strict=True) if one}
    if not found:
        fills.notes.append(f"No class of '{shorten(by.name)}' has a value, so the overall figures are used.")
        return
    classes = sorted({level for one in found.values() for level in one})
    own_class, looked_up = fills.working_column(), dict[str, list[Cell]]()
    for column, one in found.items():
        name = fills.working_column()
        looked_up[name] = [cells.stored(one.get(level)) for level in classes]
        if any(isinstance(cell, float) for cell in looked_up[name]):
            looked_up[name] = [cell if cell is None else float(cell) for cell in looked_up[name]]
        fills.values[column.name] = f"{cells.restored(sql.column(name), column.type)}, {fills.values[column.name]}"
    counts = ", ".join(f"COUNT({column.sql})" for column in found)
    rows = f"(SELECT *, {key} AS umbel_class FROM {query.table}) AS umbel_rows"
    small = {
        level
        for level, *known in query.ask(f"SELECT umbel_class, {counts} FROM {rows} GROUP BY umbel_class")
        if any(0 < count < MIN_GROUP_SIZE for count in known)
    }
    withheld = [place for place, level in enumerate(classes) if level in small]
    fills.operations += [
        Compute(columns={own_class: key}, may_lack=[by.name]),
        Lookup(on=sql.column(own_class), keys=classes, columns=looked_up, withheld=withheld),
    ]
