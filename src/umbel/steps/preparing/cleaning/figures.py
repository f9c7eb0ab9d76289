"""Learns figures for many columns in few scans. Blanks and infinities are passed over, and rows count by weight."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from umbel.lazy import cells
from umbel.lazy.query import FieldType, Query
from umbel.lazy.statistics import settled, weight_of

_CELLS_AT_ONCE = 20_000_000
_GROUP = "umbel_place, umbel_class"
# Rounded, so that a tie between weights does not hang on the order in which threads added them.
_MASS = "ROUND(FSUM(umbel_weight), 9)"
_WHOLE_DAYS = f"BOOL_AND(umbel_value % {cells.SECONDS_IN_A_DAY} = 0)"


@dataclass(frozen=True)
class Values:
    sql: str
    type: FieldType
    within: str = "0"  # each row's class. The values of one call share its type


def figures(query: Query, function: str, wanted: Sequence[Values]) -> list[dict[Any, Any]]:
    """The mean, median, min, max or mode of each, by class. A class that is blank or has no value is left out."""
    found: list[dict[Any, Any]] = [{} for _ in wanted]
    is_computed = function in ("mean", "median")
    for kind, stacked in _stacks(query, wanted, is_computed):
        answer = query.ask(f"{_figure(query, function, stacked, kind)} ORDER BY {_GROUP}")
        for place, level, value, whole_days in answer:
            number = settled(value) if function == "mean" else value
            found[place][level] = cells.from_number(number, kind, whole_days) if is_computed else value
    return found


def overall(query: Query, function: str, wanted: Sequence[Values]) -> list[Any]:
    """None for a column with no value."""
    return [by_class.get(0) for by_class in figures(query, function, wanted)]


def distributions(query: Query, wanted: Sequence[Values], most: int) -> list[tuple[list[tuple[Any, float]], int]]:
    """For each: its values in order with their shares, and how many values there are.

    Of more than `most` values, those at evenly spaced ranks stand for the rest.
    """
    masses: list[list[tuple[Any, float]]] = [[] for _ in wanted]
    counts = [0] * len(wanted)
    for _, stacked in _stacks(query, wanted, False):
        upto, before = (
            f"FLOOR({mass} / umbel_total * {most} + 0.5)" for mass in ("umbel_upto", "(umbel_upto - umbel_mass)")
        )
        part = f"CASE WHEN umbel_values > {most} THEN {upto} - {before} ELSE umbel_mass END"
        for place, value, mass, count in query.ask(
            f"SELECT umbel_place, umbel_value, {part}, umbel_values FROM {_accumulated(stacked)} "
            f"WHERE {part} > 0 ORDER BY umbel_place, umbel_value"
        ):
            masses[place].append((value, mass))
            counts[place] = count
    totals = [sum(mass for _, mass in one) for one in masses]
    return [
        ([(value, mass / total) for value, mass in one], count)
        for one, total, count in zip(masses, totals, counts, strict=True)
    ]


def _stacks(query: Query, wanted: Sequence[Values], as_numbers: bool) -> Iterator[tuple[FieldType, str]]:
    """Tables with a row for each cell of several columns of one type."""
    length = max(1, _CELLS_AT_ONCE // max(query.size, 1))
    for kind in dict.fromkeys(one.type for one in wanted):
        alike = [place for place, one in enumerate(wanted) if one.type == kind]
        for places in (alike[start : start + length] for start in range(0, len(alike), length)):
            values = [cells.finite(wanted[place].sql, kind) for place in places]
            values = [cells.as_number(value, kind) for value in values] if as_numbers else values
            classes = [wanted[place].within for place in places]
            terms = {"umbel_place": list(map(str, places)), "umbel_class": classes, "umbel_value": values}
            selected = ", ".join(f"{_in_turn(each)} AS {name}" for name, each in terms.items())
            rows = f"SELECT {selected}, {weight_of(query)} AS umbel_weight FROM {query.table}"
            counting = "umbel_value IS NOT NULL AND umbel_class IS NOT NULL AND umbel_weight > 0"
            yield kind, f"(SELECT * FROM ({rows}) AS umbel_all WHERE {counting}) AS umbel_cells"


def _in_turn(terms: Sequence[str]) -> str:
    return terms[0] if len(set(terms)) == 1 else f"UNNEST([{', '.join(terms)}])"


def _figure(query: Query, function: str, stacked: str, kind: FieldType) -> str:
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
