"""Hours, weekdays, months and bearings go round. Such a column is cut open where its rows are fewest."""

from dataclasses import replace

import numpy as np

from umbel.columns.encoding import Cycle
from umbel.columns.kinds import words_of
from umbel.columns.roles import ColumnUsage
from umbel.core.kinds import Kind, Role
from umbel.tables.table import Column

_PERIODS = {"hour": 24, "hr": 24, "hod": 24, "weekday": 7, "dow": 7, "wday": 7, "month": 12, "mnth": 12}
_PERIODS |= dict.fromkeys(("bearing", "heading", "azimuth", "direction", "dir", "aspect"), 360)
_PHRASES = {"dayofweek": 7, "hourofday": 24, "timeofday": 24, "monthofyear": 12, "dayofyear": 366, "weekofyear": 53}
_OF_AMOUNTS = {"per", "since", "last", "total", "count", "rate", "avg", "mean", "a", "age", "tenure"}
_PLACES, _SEAM_IS_AS_GOOD = 24, 1.25


def with_cycles(usages: dict[str, ColumnUsage]) -> dict[str, ColumnUsage]:
    changed = {}
    for name, usage in usages.items():
        if (
            usage.role == Role.USED
            and usage.kind == Kind.MEASUREMENT
            and usage.input
            and (cycle := _cycle(usage.column))
        ):
            reason = f"goes round, so it is counted from {cycle.start:g}"
            changed[name] = replace(usage, input=replace(usage.input, cycle=cycle), reason=reason)
    return usages | changed


def _cycle(column: Column) -> Cycle | None:
    """None if it does not go round, or if its rows are already fewest where its numbers start again."""
    words = words_of(column.name)
    periods = [period for phrase, period in _PHRASES.items() if phrase in "".join(words)]
    periods += [_PERIODS[word] for word in words if word in _PERIODS]
    if not periods or _OF_AMOUNTS & set(words):
        return None
    values, period = column.numbers[np.isfinite(column.numbers)], periods[0]
    low, high = float(values.min()), float(values.max())
    first = -180.0 if period == 360 and low < 0 else 1.0 if period not in (24, 360) and low >= 1 else 0.0
    if low < first or high > first + period or high - low < 0.7 * period:
        return None
    places = min(period, _PLACES)
    counts = np.bincount(((values - first) % period * places / period + 1e-9).astype(np.intp), minlength=places)[
        :places
    ]
    around = np.roll(counts, 1) + counts + 0.3 * (np.roll(counts, 2) + np.roll(counts, -1))
    if around[0] <= _SEAM_IS_AS_GOOD * around.min() + 2 * np.sqrt(around.min()):
        return None
    return Cycle(first, period, first + round(int(around.argmin()) * period / places))
