"""What steps learn from a lazy table. Blanks are passed over, and rows count by their weights if they have any."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, shorten
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.lazy import sql
from umbel.lazy.query import Field, Query
from umbel.methods.screening.magnitudes import LARGEST, squarable_unit

_CELLS_SORTED_AT_ONCE = 30_000_000
_WIDEST_IN_SQL = 40


@dataclass(frozen=True)
class Moments:
    """All but the count are 0 for a column with no value."""

    count: int
    least: float
    most: float
    mean: float
    sd: float  # dividing by n, not n - 1


def weight_of(query: Query) -> str:
    return sql.column(query.weight) if query.weight else "1"


def settled(number: float) -> float:
    """Without the last digits, which may depend on the order in which threads added their parts."""
    return float(f"{number:.15g}")


def moments(query: Query, numbers: Sequence[str]) -> list[Moments]:
    """Two scans, for any number of expressions."""
    terms = [f"CAST({number} AS DOUBLE)" for number in numbers]
    first = query.totals([part for x in terms for part in (f"COUNT({x})", f"MIN({x})", f"MAX({x})", mean_of(query, x))])
    found = [[cell or 0 for cell in first[start : start + 4]] for start in range(0, len(first), 4)]
    for number, (_, least, most, _) in zip(numbers, found, strict=True):
        if max(-least, most) > LARGEST:
            name = shorten(", ".join(sql.columns_in(number)))
            raise UmbelError(f"Column '{name}' has an infinite or enormous value. Correct it, or blank it with clean.")
    means = [least if least == most else min(max(settled(mean), least), most) for _, least, most, mean in found]
    units = [squarable_unit(most - least) for _, least, most, _ in found]
    squares = query.totals(
        [
            mean_of(query, f"POWER(({x} - {sql.value(float(mean))}) / {sql.value(unit)}, 2)")
            for x, mean, unit in zip(terms, means, units, strict=True)
        ]
    )
    return [
        Moments(count, least, most, mean, settled(unit * (square or 0.0) ** 0.5))
        for (count, least, most, _), mean, square, unit in zip(found, means, squares, units, strict=True)
    ]


def mean_of(query: Query, number: str) -> str:
    """The aggregate, for use with `totals` or GROUP BY."""
    if not query.weight:
        return f"FAVG({number})"
    weight = weight_of(query)
    return f"FSUM({weight} * ({number})) / NULLIF(FSUM(CASE WHEN ({number}) IS NOT NULL THEN {weight} END), 0)"


def mean_products(query: Query, numbers: Sequence[str]) -> Floats:
    """The matrix of them, for expressions that are never blank. A wide one is quicker from fetched rows."""
    width = len(numbers)
    products = np.zeros((width, width))
    if width > _WIDEST_IN_SQL:
        query.announce(query.size)
        named, total = {str(place): f"CAST({x} AS DOUBLE)" for place, x in enumerate([*numbers, weight_of(query)])}, 0.0
        for batch in query.batches(named):
            *columns, weights = (np.asarray(column) for column in batch.columns)
            rows, total = np.array(columns) * np.sqrt(weights), total + weights.sum()
            with threadpool_limits(1):
                products += rows @ rows.T
        return products / total
    lower = np.tril_indices(width)
    means = query.totals(
        [mean_of(query, f"({x}) * ({y})") for row, x in enumerate(numbers) for y in numbers[: row + 1]]
    )
    products[lower] = list(map(settled, means))
    return products + np.tril(products, -1).T


def quantiles(query: Query, numbers: Sequence[str], shares: Sequence[float]) -> list[list[float | None]]:
    """For each expression, as NumPy's default. With weights, the mean of the two values that the share lies between."""
    if query.weight:
        return [_weighted_quantiles(query, number, shares) for number in numbers]
    listed, found = ", ".join(sql.value(float(share)) for share in shares), []
    for start in range(0, len(numbers), length := max(1, _CELLS_SORTED_AT_ONCE // max(query.size, 1))):
        found += query.totals(
            [f"QUANTILE_CONT(CAST({x} AS DOUBLE), [{listed}])" for x in numbers[start : start + length]]
        )
    return [one or [None] * len(shares) for one in found]


def _weighted_quantiles(query: Query, number: str, shares: Sequence[float]) -> list[float | None]:
    masses = (
        f"SELECT umbel_value, FSUM(umbel_weight) AS umbel_mass FROM {_weighed(query, number)} "
        "WHERE umbel_value IS NOT NULL AND umbel_weight > 0 GROUP BY umbel_value"
    )
    running = "SUM(umbel_mass) OVER (ORDER BY umbel_value) / SUM(umbel_mass) OVER ()"
    ends = ", ".join(
        f"COALESCE(MIN(CASE WHEN umbel_share >= {sql.value(share + slack)} THEN umbel_value END), MAX(umbel_value))"
        for share in shares
        for slack in (-1e-12, 1e-12)
    )
    rows = f"SELECT umbel_value, {running} AS umbel_share FROM ({masses}) AS umbel_masses"
    (found,) = query.ask(f"SELECT {ends} FROM ({rows}) AS umbel_shares")
    return [None if low is None else (low + high) / 2 for low, high in zip(found[::2], found[1::2], strict=True)]


def frequencies(query: Query, expression: str, most: int, blanks: bool = False) -> list[tuple[Any, float]]:
    """The commonest values with their counts; the least value first among ties. Ask for one more to see if all came."""
    total = "FSUM(umbel_weight)" if query.weight else "COUNT(*)"
    return query.ask(
        f"SELECT umbel_value, {total} AS umbel_count FROM {_weighed(query, expression)} "
        f"{'' if blanks else 'WHERE umbel_value IS NOT NULL'} GROUP BY umbel_value "
        f"ORDER BY umbel_count DESC, umbel_value NULLS LAST LIMIT {most}"
    )


def counts_of_values(query: Query, fields: Sequence[Field]) -> list[list[tuple[Any, int]]]:
    """For columns with few values: each one, in order, and its rows. One scan serves all the columns of a type."""
    found: list[list[tuple[Any, int]]] = [[] for _ in fields]
    for kind in dict.fromkeys(one.type for one in fields):
        alike = {str(place): one.sql for place, one in enumerate(fields) if one.type == kind}
        places, values = (f"UNNEST([{', '.join(terms)}])" for terms in (alike, alike.values()))
        cells = f"(SELECT {places} AS umbel_place, {values} AS umbel_value FROM {query.table}) AS umbel_cells"
        counted = f"SELECT umbel_place, umbel_value, COUNT(*) FROM {cells} WHERE umbel_value IS NOT NULL GROUP BY 1, 2"
        for place, value, count in sorted(query.ask(counted)):
            found[place].append((value, count))
    return found


def common_values(query: Query, expression: str, where: str = "TRUE") -> set[Any]:
    """Those that enough rows have for a model to name them, whatever the rows weigh."""
    rows = f"(SELECT {expression} AS umbel_value FROM {query.table} WHERE {where}) AS umbel_cells"
    counted = f"SELECT umbel_value FROM {rows} GROUP BY umbel_value HAVING COUNT(*) >= {MIN_GROUP_SIZE}"
    return {value for (value,) in query.ask(counted)}


def counts_where(query: Query, conditions: Sequence[str]) -> list[int]:
    """Of rows, whatever they weigh."""
    return query.totals([f"COUNT(CASE WHEN {condition} THEN 1 END)" for condition in conditions])


def _weighed(query: Query, expression: str) -> str:
    return f"(SELECT {expression} AS umbel_value, {weight_of(query)} AS umbel_weight FROM {query.table}) AS umbel_cells"
