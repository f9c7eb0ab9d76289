"""Tells which way the rows of a series run, where it has no dates."""

import numpy as np
import pandas as pd
import pyarrow as pa

from umbel.columns.kinds import kind_of
from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import Kind
from umbel.steps.forecast.times import is_named_as_time
from umbel.tables.table import Column, Table

_NAMED_CYCLES = [
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "monday tuesday wednesday thursday friday saturday sunday",
    "montag dienstag mittwoch donnerstag freitag samstag sonntag",
    "lundi mardi mercredi jeudi vendredi samedi dimanche",
    "lunes martes miércoles jueves viernes sábado domingo",
    "spring summer autumn winter",
    "spring summer fall winter",
    *(" ".join(form.format(n) for n in range(1, 5)) for form in ("q{}", "{}q", "qtr{}", "quarter{}")),
]
_NUMBERED_CYCLES = {"month": 12, "quarter": 4, "weekday": 7, "week": 53}


def newest_first_column(table: Table, value: Column) -> Column | None:
    """The column of names, such as months, that run backwards. Any other sign of a wrong order is refused."""
    others = [column for column in table.columns if column is not value]
    backwards = [column for column in others if _runs_backwards(column)]
    for column in others:
        name = shorten(column.name)
        if column.remark.startswith("It holds dates"):
            raise UmbelError(f"The dates in '{name}' cannot be read.", "date", remedy=column.remark)
        if not any(column is other for other in backwards) and _counts_down(column):
            raise _newest_first(column)
    times = [column for column in others if is_named_as_time(column.name) or kind_of(column).kind == Kind.YEAR]
    # The months may run backwards within years that run forwards.
    if backwards and any(column is not backwards[0] for column in times):
        raise _newest_first(backwards[0])
    return next(iter(backwards), None)


def _newest_first(column: Column) -> UmbelError:
    name = shorten(column.name)
    remedy = Hint("Give {date} '{}'", name) if column.is_number else "Write its dates as 2024-03-31"
    cause = f"'{name}' counts down, so the newest row seems to come first."
    return UmbelError(cause, "date", remedy + ", or put the oldest row first.")


def _positions_in_cycle(column: Column) -> tuple[Ints, int] | None:
    """Of each row's month, weekday or quarter, with the length of the cycle. Names may be cut short."""
    codes, levels = column.categories
    if not 3 <= len(levels) <= max(_NUMBERED_CYCLES.values()):
        return None
    if column.is_number:
        length, numbers = _NUMBERED_CYCLES.get(column.name.lower()), column.numbers[codes >= 0]
        return (numbers.astype(np.int64), length) if length and numbers.max() <= length else None
    texts = ["".join(filter(str.isalnum, level.lower())) for level in levels]
    for names in map(str.split, _NAMED_CYCLES):
        matches = [[index for index, name in enumerate(names) if name.startswith(text)] for text in texts]
        if all(len(positions) == 1 for positions in matches):
            return np.ravel(matches)[codes[codes >= 0]], len(names)
    return None


def _runs_backwards(column: Column) -> bool:
    """Rows in order go round the cycle about as often as a name comes back. Rows in no order go round more often."""
    if not (cycle := _positions_in_cycle(column)):
        return False
    positions, length = cycle
    steps = np.diff(positions)
    forwards, backwards = (steps % length).sum() / length, (-steps % length).sum() / length
    visits = np.unique(positions[np.append(True, steps != 0)], return_counts=True)[1].max()
    if min(forwards, backwards) <= 1.2 * visits:
        return bool(backwards < forwards)
    if is_named_as_time(column.name) or visits == 1:
        cause = f"The rows are not in the order of '{shorten(column.name)}', which names no year."
        raise UmbelError(cause, "date", "Write its dates as 2024-03-31, or put the rows in order of time.")
    return False


def _counts_down(column: Column) -> bool:
    if column.is_number:
        numbers, is_time = column.numbers, is_named_as_time(column.name)
    else:
        texts = column.values.cast(pa.large_string()).to_pandas()
        years = pd.to_numeric(texts.str.extract(r"\b((?:19|20)\d\d)\b")[0])
        is_time = is_named_as_time(column.name) or years.notna().all()
        numbers = np.asarray(years.fillna(pd.to_numeric(texts.str.extract(r"^\D*(\d{1,9})\D*$")[0])), float)
    steps = np.diff(numbers[~np.isnan(numbers)])
    return bool(len(steps) > 1 and steps.max() <= 0 > steps.min() and (is_time or steps.min() == steps.max()))
