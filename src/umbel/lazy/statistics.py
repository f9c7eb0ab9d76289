"""What steps learn from a lazy table. Blanks are passed over, and rows count by their weights if they have any."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, shorten
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.lazy import cells, sql
from umbel.lazy.fields import Field
from umbel.lazy.query import Query
from umbel.lazy.sql import FieldType
from umbel.methods.screening.magnitudes import LARGEST, squarable_unit

_CELLS_SORTED_AT_ONCE = 30_000_000
_WIDEST_IN_SQL = 40
_CELLS_STACKED_AT_ONCE = 20_000_000
_GROUP = "umbel_place, umbel_class"
# Rounded, so that a tie between weights does not hang on the order in which threads added them.
_MASS = "ROUND(FSUM(umbel_weight), 9)"
_WHOLE_DAYS = f"BOOL_AND(umbel_value % {cells.SECONDS_IN_A_DAY} = 0)"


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


def without_noise(number: float) -> float:
    """Without the last digits, which may depend on the order in which threads added their parts."""
    return float(f"{number:.15g}")


def moments(query: Query, numbers: Sequence[str]) -> list[Moments]:
    """Two scans, for any number of expressions."""
    terms = [f"CAST({number} AS DOUBLE)" for number in numbers]
    first = query.totals([part for x in terms for part in (f"COUNT({x})", f"MIN({x})", f"MAX({x})", mean_of(query, x))])
    stats = [[cell or 0 for cell in first[start : start + 4]] for start in range(0, len(first), 4)]
    for number, (_, low, high, _) in zip(numbers, stats, strict=True):
        if max(-low, high) > LARGEST:
            name = shorten(", ".join(sql.columns_in(number)))
            raise UmbelError(
                f"Column '{name}' has an infinite or enormous value.", remedy="Correct it, or blank it with clean."
            )
    means = [low if low == high else min(max(without_noise(mean), low), high) for _, low, high, mean in stats]
    units = [squarable_unit(high - low) for _, low, high, _ in stats]
    deviations = [
        f"({x} - {sql.value(float(mean))}) / {sql.value(unit)}"
        for x, mean, unit in zip(terms, means, units, strict=True)
    ]
    squares = query.totals([mean_of(query, f"POWER({deviation}, 2)") for deviation in deviations])
    return [
        Moments(count, low, high, mean, without_noise(unit * (square or 0.0) ** 0.5))
        for (count, low, high, _), mean, square, unit in zip(stats, means, squares, units, strict=True)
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
        named, total = {str(index): f"CAST({x} AS DOUBLE)" for index, x in enumerate([*numbers, weight_of(query)])}, 0.0
        for batch in query.batches(named):
            *columns, weights = (np.asarray(column) for column in batch.columns)
            rows, total = np.array(columns) * np.sqrt(weights), total + weights.sum()
            with threadpool_limits(1):
                products += rows @ rows.T
        return products / total
    lower = np.tril_indices(width)
    pairs = [f"({x}) * ({y})" for row, x in enumerate(numbers) for y in numbers[: row + 1]]
    means = query.totals([mean_of(query, product) for product in pairs])
    products[lower] = list(map(without_noise, means))
    return products + np.tril(products, -1).T


def quantiles(query: Query, numbers: Sequence[str], shares: Sequence[float]) -> list[list[float | None]]:
    """For each expression, as NumPy's default. With weights, the mean of the two values that the share lies between."""
    if query.weight:
        return [_weighted_quantiles(query, number, shares) for number in numbers]
    listed, results = ", ".join(sql.value(float(share)) for share in shares), []
    for start in range(0, len(numbers), length := max(1, _CELLS_SORTED_AT_ONCE // max(query.size, 1))):
        batch = numbers[start : start + length]
        results += query.totals([f"QUANTILE_CONT(CAST({x} AS DOUBLE), [{listed}])" for x in batch])
    return [values or [None] * len(shares) for values in results]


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
    (bounds,) = query.ask(f"SELECT {ends} FROM ({rows}) AS umbel_shares")
    return [None if low is None else (low + high) / 2 for low, high in zip(bounds[::2], bounds[1::2], strict=True)]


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
    counts: list[list[tuple[Any, int]]] = [[] for _ in fields]
    for kind in dict.fromkeys(field.type for field in fields):
        alike = {str(index): field.sql for index, field in enumerate(fields) if field.type == kind}
        indices, values = (f"UNNEST([{', '.join(terms)}])" for terms in (alike, alike.values()))
        rows = f"(SELECT {indices} AS umbel_place, {values} AS umbel_value FROM {query.table}) AS umbel_cells"
        counted = f"SELECT umbel_place, umbel_value, COUNT(*) FROM {rows} WHERE umbel_value IS NOT NULL GROUP BY 1, 2"
        for index, value, count in sorted(query.ask(counted)):
            counts[index].append((value, count))
    return counts


def common_values(query: Query, expression: str, where: str = "TRUE") -> set[Any]:
    """Those that enough rows have for a model to name them, whatever the rows weigh."""
    rows = f"(SELECT {expression} AS umbel_value FROM {query.table} WHERE {where}) AS umbel_cells"
    counted = f"SELECT umbel_value FROM {rows} GROUP BY umbel_value HAVING COUNT(*) >= {MIN_GROUP_SIZE}"
    return {value for (value,) in query.ask(counted)}


def counts_where(query: Query, conditions: Sequence[str]) -> list[int]:
    """Of rows, whatever they weigh."""
    return query.totals([f"COUNT(CASE WHEN {condition} THEN 1 END)" for condition in conditions])


def count_where(query: Query, condition: str) -> int:
    return counts_where(query, [condition])[0]


def count_incomplete(query: Query, fields: Sequence[Field]) -> int:
    """The rows that have a blank in any of these."""
    return count_where(query, sql.chained("OR", [f"{field.sql} IS NULL" for field in fields]))


def _weighed(query: Query, expression: str) -> str:
    return f"(SELECT {expression} AS umbel_value, {weight_of(query)} AS umbel_weight FROM {query.table}) AS umbel_cells"


@dataclass(frozen=True)
class Operand:
    """What a statistic is taken of. Its infinities are passed over."""

    sql: str
    type: FieldType
    within: str = "0"  # each row's class. The values of one call share its type


def statistic_by_class(query: Query, function: str, operands: Sequence[Operand]) -> list[dict[Any, Any]]:
    """The mean, median, min, max or mode of each, by class. A class that is blank or has no value is left out."""
    figures: list[dict[Any, Any]] = [{} for _ in operands]
    is_computed = function in ("mean", "median")
    for kind, stacked in _stacks(query, operands, is_computed):
        answer = query.ask(f"{_statistic_sql(query, function, stacked, kind)} ORDER BY {_GROUP}")
        for index, level, value, whole_days in answer:
            number = without_noise(value) if function == "mean" else value
            figures[index][level] = cells.from_number(number, kind, whole_days) if is_computed else value
    return figures


def statistic(query: Query, function: str, operands: Sequence[Operand]) -> list[Any]:
    """None for a column with no value."""
    return [by_class.get(0) for by_class in statistic_by_class(query, function, operands)]


def distributions(query: Query, operands: Sequence[Operand], most: int) -> list[tuple[list[tuple[Any, float]], int]]:
    """For each: its values in order with their shares, and how many values there are.

    Of more than `most` values, those at evenly spaced ranks stand for the rest.
    """
    masses: list[list[tuple[Any, float]]] = [[] for _ in operands]
    counts = [0] * len(operands)
    for _, stacked in _stacks(query, operands, False):
        upto, before = (
            f"FLOOR({mass} / umbel_total * {most} + 0.5)" for mass in ("umbel_upto", "(umbel_upto - umbel_mass)")
        )
        part = f"CASE WHEN umbel_values > {most} THEN {upto} - {before} ELSE umbel_mass END"
        for index, value, mass, count in query.ask(
            f"SELECT umbel_place, umbel_value, {part}, umbel_values FROM {_accumulated(stacked)} "
            f"WHERE {part} > 0 ORDER BY umbel_place, umbel_value"
        ):
            masses[index].append((value, mass))
            counts[index] = count
    totals = [sum(mass for _, mass in pairs) for pairs in masses]
    shares = [[(value, mass / total) for value, mass in pairs] for pairs, total in zip(masses, totals, strict=True)]
    return list(zip(shares, counts, strict=True))


def _stacks(query: Query, operands: Sequence[Operand], as_numbers: bool) -> Iterator[tuple[FieldType, str]]:
    """Tables with a row for each cell of several columns of one type."""
    length = max(1, _CELLS_STACKED_AT_ONCE // max(query.size, 1))
    for kind in dict.fromkeys(operand.type for operand in operands):
        alike = [index for index, operand in enumerate(operands) if operand.type == kind]
        for indices in (alike[start : start + length] for start in range(0, len(alike), length)):
            values = [cells.finite(operands[index].sql, kind) for index in indices]
            values = [cells.as_number(value, kind) for value in values] if as_numbers else values
            classes = [operands[index].within for index in indices]
            terms = {"umbel_place": list(map(str, indices)), "umbel_class": classes, "umbel_value": values}
            selected = ", ".join(f"{_in_turn(each)} AS {name}" for name, each in terms.items())
            rows = f"SELECT {selected}, {weight_of(query)} AS umbel_weight FROM {query.table}"
            counting = "umbel_value IS NOT NULL AND umbel_class IS NOT NULL AND umbel_weight > 0"
            yield kind, f"(SELECT * FROM ({rows}) AS umbel_all WHERE {counting}) AS umbel_cells"


def _in_turn(terms: Sequence[str]) -> str:
    return terms[0] if len(set(terms)) == 1 else f"UNNEST([{', '.join(terms)}])"


def _statistic_sql(query: Query, function: str, stacked: str, kind: FieldType) -> str:
    if function == "mode":
        commonest = "ARG_MIN(umbel_value, (-umbel_mass, umbel_value))"
        return f"SELECT {_GROUP}, {commonest}, FALSE FROM {_masses(stacked)} GROUP BY {_GROUP}"
    if function == "median" and query.weight:
        low, high = (
            f"MIN(CASE WHEN umbel_upto / umbel_total >= 0.5e0 {slack} THEN umbel_value END)"
            for slack in ("- 1e-9", "+ 1e-9")
        )
        aggregate, stacked = f"({low} + {high}) / 2", _accumulated(stacked)
    elif function == "mean":
        aggregate = "FSUM(umbel_weight * umbel_value) / FSUM(umbel_weight)" if query.weight else "FAVG(umbel_value)"
    else:
        aggregate = f"{function.upper()}(umbel_value)"
    whole_days = _WHOLE_DAYS if kind == "date" and function in ("mean", "median") else "FALSE"
    return f"SELECT {_GROUP}, {aggregate}, {whole_days} FROM {stacked} GROUP BY {_GROUP}"


def _masses(stacked: str) -> str:
    grouped = f"SELECT {_GROUP}, umbel_value, {_MASS} AS umbel_mass FROM {stacked} GROUP BY {_GROUP}, umbel_value"
    return f"({grouped}) AS umbel_masses"


def _accumulated(stacked: str) -> str:
    ordered = f"PARTITION BY {_GROUP} ORDER BY umbel_value ROWS BETWEEN UNBOUNDED PRECEDING AND"
    return (
        f"(SELECT *, SUM(umbel_mass) OVER ({ordered} CURRENT ROW) AS umbel_upto, "
        f"SUM(umbel_mass) OVER (PARTITION BY {_GROUP}) AS umbel_total, "
        f"COUNT(*) OVER (PARTITION BY {_GROUP}) AS umbel_values FROM {_masses(stacked)}) AS umbel_accumulated"
    )
