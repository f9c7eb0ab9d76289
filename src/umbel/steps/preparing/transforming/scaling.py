"""Linear and logarithmic scales. Each records its inverse, so that results can be told in the user's units."""

import math
from decimal import Decimal

from umbel.core import wording
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.lazy import sql
from umbel.lazy.cells import Cell
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Compute
from umbel.lazy.statistics import Moments, mean_of, moments, quantiles
from umbel.lazy.table import LazyTable, no_default_columns

_LEAST_SKEW = 1.0
_TITLES = {
    "z": "to z-scores",
    "minmax": "by their least and greatest values",
    "decimal": "by powers of ten",
    "robust": "by their medians and quartiles",
}


def scale(table: LazyTable, names: list[str] | None, method: str, low: float, high: float) -> LazyTable:
    """`low` and `high` are the ends of a min-max scale."""
    fields = table.numbers(names)
    stats = moments(table.query, [field.sql for field in fields])
    if method == "robust":
        quartiles = quantiles(table.query, [field.sql for field in fields], (0.25, 0.5, 0.75))
        # Where most rows share one value the quartiles meet, and say nothing of the rest.
        lines = [
            (middle or 0.0, (top or 0.0) - (bottom or 0.0) or moment.sd)
            for (bottom, middle, top), moment in zip(quartiles, stats, strict=True)
        ]
    else:
        lines = [_line(method, moment, high - low) for moment in stats]
    columns, units, facts = {}, {}, list[dict[str, Cell]]()
    start = sql.value(float(low))
    for field, (centre, spread) in zip(fields, lines, strict=True):
        shift, factor = sql.value(float(centre)), sql.value(float(spread or 1.0))
        columns[field.name] = f"({field.sql} - {shift}) / {factor}" + (f" + {start}" if low else "")
        units[field.name] = f"({field.sql} - {start}) * {factor} + {shift}"
        facts.append({"column": field.name, "subtracted": float(centre), "divided by": float(spread or 1.0)})
    constant = [field.name for field, (_, spread) in zip(fields, lines, strict=True) if not spread]
    notes = [f"Only shifted, having one value or none: {listing(constant, 8)}."] if constant else []
    notes += table.passed_over(names)
    account = f"Scaled {counted(len(fields), 'column')} {_TITLES[method]}."
    operation = Compute(columns=columns, units=units)
    return table.with_stage("scale", account, operation, learned=True, notes=notes, facts={"Scales": facts})


def _line(method: str, stats: Moments, length: float) -> tuple[float, float]:
    if method == "z":
        return stats.mean, stats.sd
    if method == "minmax":
        return stats.least, (stats.most - stats.least) / length
    largest = max(-stats.least, stats.most)
    return 0.0, 10.0 ** (Decimal(repr(largest)).adjusted() + 1) if largest >= 1 else 1.0


def log(table: LazyTable, names: list[str] | None, base: str, shift: float | None) -> LazyTable:
    fields = table.numbers(names)
    stats = dict(zip(fields, moments(table.query, [field.sql for field in fields]), strict=True))
    if names is None and not (fields := _skewed(table, stats)):
        raise no_default_columns("No measurement is skewed and never negative.")
    divisor = sql.value(1.0 if base == "e" else math.log(int(base)))
    columns, units, flags, facts = {}, {}, {}, list[dict[str, Cell]]()
    for field in fields:
        added = _shift(field, stats[field], shift)
        moved = f"({field.sql} + {sql.value(added)})"
        columns[field.name] = sql.cases([(f"{moved} > 0", f"LN({moved}) / {divisor}")])
        units[field.name] = f"EXP({field.sql} * {divisor}) - {sql.value(added)}"
        flags[f"{field.name} has no logarithm"] = f"{moved} <= 0"
        facts.append({"column": field.name, "added": added})
    shifted = [str(fact["column"]) for fact in facts if fact["added"] and shift is None]
    notes = [f"1 was added first to the columns that have zeros: {listing(shifted, 8)}."] if shifted else []
    account = f"Took the logarithm to base {base} of {listing((field.name for field in fields), 6)}."
    operation = Compute(columns=columns, units=units)
    return table.with_stage(
        "log", account, operation, learned=True, flags=flags, notes=notes, facts={"Logarithms": facts}
    )


def _skewed(table: LazyTable, stats: dict[Field, Moments]) -> list[Field]:
    amounts = {field: moment for field, moment in stats.items() if moment.least >= 0 and moment.sd}
    scores = [f"({field.sql} - {sql.value(stat.mean)}) / {sql.value(stat.sd)}" for field, stat in amounts.items()]
    skews = table.query.totals([mean_of(table.query, f"POWER({score}, 3)") for score in scores])
    return [field for field, skew in zip(amounts, skews, strict=True) if skew > _LEAST_SKEW]


def _shift(field: Field, stats: Moments, requested: float | None) -> float:
    added = requested if requested is not None else float(stats.count > 0 and stats.least == 0)
    if stats.count and stats.least + added <= 0:
        raise UmbelError(
            f"'{shorten(field.name)}' goes down to {wording.number(stats.least)}, which has no logarithm.",
            "shift",
            remedy=Hint("Give a {shift} above {}, or treat such cells with clean.", wording.number(-stats.least)),
        )
    return added
