"""Gives each row a seeded ticket, so that a sample of an exact size is a plain condition on the tickets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from umbel.core.errors import UmbelError, listing
from umbel.lazy import sql
from umbel.lazy.query import Query
from umbel.lazy.table import LazyTable
from umbel.results.evaluation.row_sets import origin_sql

MOST_STRATA = 1000


@dataclass(frozen=True)
class StratifiedDraw:
    query: Query
    ticket: str  # SQL for a number in [0, 1). Rows that must stay together share one
    stratum: str  # SQL for a place in `strata`
    strata: list[tuple[Any, ...]]
    sizes: list[int]  # of each stratum, in tickets

    def below(self, ranks: Sequence[Sequence[int]]) -> list[str]:
        """For each list of a count from every stratum, the condition that picks so many tickets."""
        width = len(self.sizes)
        indices = {rank * width + stratum for counts in ranks for stratum, rank in enumerate(counts)}
        index = f"(ROW_NUMBER() OVER (PARTITION BY umbel_stratum ORDER BY umbel_ticket) - 1) * {width} + umbel_stratum"
        ranked = f"SELECT {index} AS umbel_place, umbel_ticket FROM ({self._tickets}) AS umbel_tickets"
        listed = ", ".join(map(str, indices))
        tickets = dict(self.query.ask(f"SELECT * FROM ({ranked}) AS umbel_ranked WHERE umbel_place IN ({listed})"))
        bounds = [[tickets.get(rank * width + stratum, 1.0) for stratum, rank in enumerate(counts)] for counts in ranks]
        return [f"{self.ticket} < {self.for_each(each)}" for each in bounds]

    def for_each(self, values: Sequence[float]) -> str:
        """SQL for the value of a row's stratum."""
        if len(values) == 1:
            return sql.value(values[0])
        whens = " ".join(f"WHEN {index} THEN {sql.value(value)}" for index, value in enumerate(values))
        return f"CASE {self.stratum} {whens} ELSE {sql.value(max(values))} END"

    @property
    def _tickets(self) -> str:
        return f"SELECT DISTINCT {self.stratum} AS umbel_stratum, {self.ticket} AS umbel_ticket FROM {self.query.table}"


def stratified_draw(table: LazyTable, by: Sequence[str] | None, group: str | None, seed: int) -> StratifiedDraw:
    """The parts and copies of one row share a ticket, as do the rows of a group."""
    query, keys = table.query, [field.sql for field in table.fields(by or [])]
    unit = origin_sql(query)
    if group:  # A row with no group is a group of its own.
        unit = f"COALESCE('g' || CAST({table.field(group).sql} AS TEXT), CAST({unit} AS TEXT))"
    # A second draw with the same seed must not follow the first.
    ticket = sql.uniform(f"{seed}.{sum(stage.draws for stage in table.plan.stages)}", unit)
    size = "COUNT(*)" if unit == sql.ROW else f"COUNT(DISTINCT {unit})"
    if not keys:
        return StratifiedDraw(query, ticket, "0", [()], query.totals([size]))
    listed = ", ".join(keys)
    order = ", ".join(f"{key} NULLS LAST" for key in keys)
    rows = query.ask(
        f"SELECT {listed}, {size} FROM {query.table} GROUP BY {listed} ORDER BY {order} LIMIT {MOST_STRATA + 1}"
    )
    if len(rows) > MOST_STRATA:
        raise UmbelError(
            f"{listing(by or [])} makes over {MOST_STRATA:,} strata. Stratify by a category, or make bins first.", "by"
        )
    strata = [row[:-1] for row in rows]
    stratum = sql.cases((" AND ".join(map(sql.equals, keys, cells)), str(index)) for index, cells in enumerate(strata))
    return StratifiedDraw(query, ticket, stratum, strata, [row[-1] for row in rows])


def apportioned(total: int, sizes: Sequence[int]) -> list[int]:
    """Whole numbers in proportion to the sizes, by largest remainder."""
    counts, remainders = zip(*(divmod(total * size, sum(sizes)) for size in sizes), strict=True)
    extra = set(np.argsort([-remainder for remainder in remainders], kind="stable")[: total - sum(counts)].tolist())
    return [count + (index in extra) for index, count in enumerate(counts)]


def title_of(stratum: tuple[Any, ...]) -> str:
    return ", ".join("blank" if cell is None else str(cell) for cell in stratum)
