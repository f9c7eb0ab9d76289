"""Smooths numbers by the bins that they fall in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.lazy import cells, sql
from umbel.lazy.fields import Field
from umbel.lazy.query import Query
from umbel.lazy.statistics import Operand, counts_where, quantiles, statistic_by_class

# Lifts a quantile clear of the value that it should equal, which rounding could leave just above it.
_NUDGE = 1e-13


def by_bins(
    query: Query, columns: Sequence[Field], method: str, count: int, equal_widths: bool
) -> tuple[dict[str, tuple[str, int]], dict[str, str]]:
    """SQL for each column that has values, and the number of its bins that hold some. A bin includes its top.

    Also the redactions, which join small bins for a model.
    """
    tops = _tops(query, columns, count, equal_widths)
    found = _by_tops(query, tops, method, equal_widths)
    if method == "boundary":
        columns = [column for column in tops if column.name in found]
        return found, {
            found[column.name][0]: _by_mean_ends(query, column, _of_full_bins(query, column, tops[column]))
            for column in columns
        }
    joined = {column: kept for column, each in tops.items() if (kept := _of_full_bins(query, column, each)) != each}
    shared = _by_tops(query, joined, method, equal_widths)
    return found, {found[name][0]: text for name, (text, _) in shared.items()}


def _by_mean_ends(query: Query, column: Field, tops: list[float]) -> str:
    """A bin's ends are single rows' cells, so a model gets the means of the few values nearest to them."""
    value = cells.finite_number(column.sql, column.type)
    place = _bin_number(column, tops)
    ranks = [f"ROW_NUMBER() OVER (PARTITION BY umbel_bin ORDER BY umbel_value {way})" for way in ("ASC", "DESC")]
    means = [f"AVG(CASE WHEN umbel_{end} <= {MIN_GROUP_SIZE} THEN umbel_value END)" for end in ("up", "down")]
    bins = query.ask(
        f"SELECT MIN(umbel_value), MAX(umbel_value), {', '.join(means)} "
        f"FROM (SELECT umbel_bin, umbel_value, {ranks[0]} AS umbel_up, {ranks[1]} AS umbel_down "
        f"FROM (SELECT {place} AS umbel_bin, {value} AS umbel_value FROM {query.table}) AS umbel_binned "
        "WHERE umbel_value IS NOT NULL) AS umbel_ranked GROUP BY umbel_bin ORDER BY umbel_bin"
    )
    if not bins:
        return column.sql
    least, most, lows, highs = np.array(bins, float).T.tolist()
    if column.type == "integer":
        lows, highs = list(map(round, lows)), list(map(round, highs))
    # An edge of equal frequency is a cell too.
    edges = [_middle(below, above) for below, above in zip(most, least[1:], strict=False)]
    return _smoothed(column, edges, dict(enumerate(lows)), dict(enumerate(highs)), "boundary", False)


def _of_full_bins(query: Query, column: Field, tops: list[float]) -> list[float]:
    tests = [f"{column.sql} <= {sql.value(top)}" for top in tops]
    *below, total = counts_where(query, [*tests, f"{column.sql} IS NOT NULL"])
    if not any(0 < size < MIN_GROUP_SIZE for size in np.diff([0, *below, total])):
        return tops
    kept, passed = [], 0
    for top, rows in zip(tops, below, strict=True):
        if min(rows - passed, total - rows) >= MIN_GROUP_SIZE:
            kept.append(top)
            passed = rows
    return kept


def _by_tops(
    query: Query, tops: Mapping[Field, list[float]], method: str, equal_widths: bool
) -> dict[str, tuple[str, int]]:
    binned = [Operand(column.sql, column.type, _bin_number(column, edges)) for column, edges in tops.items()]
    lows = statistic_by_class(query, "min" if method == "boundary" else method, binned)
    highs = statistic_by_class(query, "max", binned) if method == "boundary" else lows
    return {
        column.name: (_smoothed(column, each, low, high, method, equal_widths), len(low))
        for (column, each), low, high in zip(tops.items(), lows, highs, strict=True)
        if low
    }


def _tops(query: Query, columns: Sequence[Field], count: int, equal_widths: bool) -> dict[Field, list[float]]:
    """Of every bin but the last."""
    values = [cells.finite_number(column.sql, column.type) for column in columns]
    found: Sequence[Sequence[float | None]]
    if equal_widths:
        ends = query.totals([f"{end}({value})" for value in values for end in ("MIN", "MAX")])
        pairs = zip(ends[::2], ends[1::2], strict=True)
        found = [[] if low == high else np.linspace(low, high, count + 1)[1:-1].tolist() for low, high in pairs]
    else:
        found = quantiles(query, values, [place / count + _NUDGE for place in range(1, count)])
    return {
        column: sorted({top for top in each if top is not None}) for column, each in zip(columns, found, strict=True)
    }


def _smoothed(
    column: Field,
    tops: Sequence[float],
    lows: Mapping[int, Any],
    highs: Mapping[int, Any],
    method: str,
    keeps_empty: bool,
) -> str:
    """An empty bin joins the next one, unless widths matter: then new values in it take its middle or its ends."""
    places, results = range(min(lows), max(lows) + 1) if keeps_empty else sorted(lows), []
    for place in places:
        low, high = (lows[place], highs[place]) if place in lows else (tops[place - 1], tops[place])
        if method == "boundary" and low != high:
            is_nearer_low = f"{cells.as_number(column.sql, column.type)} <= {sql.value(_middle(low, high))}"
            results.append(sql.cases([(is_nearer_low, sql.value(low))], sql.value(high)))
        else:
            results.append(sql.value(low if low == high else (low + high) / 2))
    chosen = cells.by_interval(column.sql, [tops[place] for place in places[:-1]], results)
    return sql.cases([(f"{column.sql} IS NOT NULL", chosen)])


def _middle(low: float, high: float) -> float:
    """A value that is halfway on paper goes to the lower end, whichever way its digits were rounded."""
    middle = (low + high) / 2
    return float(min(middle + 2 * np.spacing(float(max(-low, high))), np.nextafter(float(high), -np.inf)))


def _bin_number(column: Field, tops: list[float]) -> str:
    return cells.by_interval(column.sql, tops, list(map(str, range(len(tops) + 1))))
