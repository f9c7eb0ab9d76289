"""Fills blanks with a figure of the column, overall or within each row's class."""

from collections.abc import Mapping, Sequence
from typing import Any

from umbel.core.errors import UmbelError, shorten
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.lazy import cells, sql
from umbel.lazy.cells import Cell
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Compute, Lookup
from umbel.lazy.statistics import Operand, counts_where, statistic, statistic_by_class
from umbel.steps.preparing.cleaning.fills import Fills

_MOST_FIGURES = 1_000_000


def fill_with_statistics(fills: Fills, by_function: Mapping[str, Sequence[Field]], by: Field | None) -> None:
    """`by_function` has the columns for each function."""
    supports = {}  # for each column, the rows that its figure rests on
    for function, columns in by_function.items():
        figures = statistic(fills.table.query, function, [Operand(column.sql, column.type) for column in columns])
        for column, figure in zip(columns, figures, strict=True):
            if figure is not None:
                fills.values[column.name], fills.shown[column.name] = sql.value(figure), cells.stored(figure)
                supports[column] = sql.equals(column.sql, figure) if function == "mode" else f"{column.sql} IS NOT NULL"
    if by:
        others = {name: [column for column in columns if column != by] for name, columns in by_function.items()}
        _prefer_classes(fills, others, by)
    for column, count in zip(supports, counts_where(fills.table.query, list(supports.values())), strict=True):
        if count < MIN_GROUP_SIZE:
            fills.redact(column, "NULL")


def _prefer_classes(fills: Fills, by_function: Mapping[str, Sequence[Field]], by: Field) -> None:
    query = fills.table.query
    key = f"CAST({by.sql} AS TEXT)" if by.type == "date" else cells.finite(by.sql, by.type)
    (count,) = query.totals([f"COUNT(DISTINCT {key})"])
    if count * sum(map(len, by_function.values())) > _MOST_FIGURES:
        cause = f"'{shorten(by.name)}' has {count:,} classes, and at most {_MOST_FIGURES:,} figures can be stored."
        raise UmbelError(cause, "by", remedy="Use a column with fewer values, or fill fewer columns.")
    by_column: dict[Field, dict[Any, Any]] = {}
    for function, columns in by_function.items():
        by_class = statistic_by_class(query, function, [Operand(column.sql, column.type, key) for column in columns])
        by_column |= {column: figures for column, figures in zip(columns, by_class, strict=True) if figures}
    if not by_column:
        fills.notes.append(f"No class of '{shorten(by.name)}' has a value, so the overall figures are used.")
        return
    fills.shown |= {column.name: f"by {shorten(by.name, 20)}" for column in by_column}
    classes = sorted({level for figures in by_column.values() for level in figures})
    own_class, looked_up = fills.working_column(), dict[str, list[Cell]]()
    for column, figures in by_column.items():
        name = fills.working_column()
        looked_up[name] = [cells.stored(figures.get(level)) for level in classes]
        if any(isinstance(cell, float) for cell in looked_up[name]):
            looked_up[name] = [cell if cell is None else float(cell) for cell in looked_up[name]]
        fills.values[column.name] = f"{cells.restored(sql.column(name), column.type)}, {fills.values[column.name]}"
    counts = ", ".join(f"COUNT({column.sql})" for column in by_column)
    rows = f"(SELECT *, {key} AS umbel_class FROM {query.table}) AS umbel_rows"
    small = {
        level
        for level, *sizes in query.ask(f"SELECT umbel_class, {counts} FROM {rows} GROUP BY umbel_class")
        if any(0 < count < MIN_GROUP_SIZE for count in sizes)
    }
    withheld = [index for index, level in enumerate(classes) if level in small]
    fills.operations += [
        Compute(columns={own_class: key}, may_lack=[by.name]),
        Lookup(on=sql.column(own_class), keys=classes, columns=looked_up, withheld=withheld),
    ]
