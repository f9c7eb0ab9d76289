"""Finds the days of the month on which a series falls, such as the 15th, the last working day or the third Friday."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

_Roll = Literal["forward", "backward"]
DayRule = Callable[[np.ndarray], np.ndarray]  # from datetime64 months to a day for each


def best_rules(days: np.ndarray, count: int) -> list[DayRule]:
    """The rules that give the most of these days. Of two that give as many, the plainer is taken."""
    months = np.arange(days[0].astype("M8[M]") - 1, days[-1].astype("M8[M]") + 2)
    # Of ten days picked with no regard to the week, one would nearly always be on a weekend.
    avoids_weekends = len(days) >= 10 and np.is_busday(days).all()
    rules = _WEEK_RULES if avoids_weekends else _FIXED_RULES + _WEEK_RULES
    matches = np.array([np.isin(days, rule(months)) for rule in rules])
    chosen = []
    for _ in range(count):
        best = int(matches.sum(axis=1).argmax())
        chosen.append(rules[best])
        matches &= ~matches[best]
    return chosen


def _before_month_end(months: np.ndarray, days: int) -> np.ndarray:
    return np.asarray((months + 1).astype("M8[D]") - 1 - days)


def _day_of_month(months: np.ndarray, day: int) -> np.ndarray:
    return np.asarray(np.minimum(months.astype("M8[D]") + day - 1, _before_month_end(months, 0)))


def _rolled(months: np.ndarray, day: int, roll: _Roll) -> np.ndarray:
    return np.busday_offset(_day_of_month(months, day), 0, roll)


def _nth_open_day(months: np.ndarray, offset: int, week: str) -> np.ndarray:
    """A negative offset counts back from the month's end."""
    return np.asarray(np.busday_offset((months + int(offset < 0)).astype("M8[D]"), offset, "forward", week))


_DAYS, _WEEKDAYS = (31, *range(1, 31)), ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_ROLLS: tuple[_Roll, ...] = ("backward", "forward")
_FIXED_RULES: list[DayRule] = [partial(_day_of_month, day=day) for day in _DAYS]
_FIXED_RULES += [partial(_before_month_end, days=days) for days in range(1, 6)]
_WEEK_RULES: list[DayRule] = [partial(_rolled, day=day, roll=roll) for day in _DAYS for roll in _ROLLS]
_WEEK_RULES += [partial(_nth_open_day, offset=offset, week="1111100") for offset in range(-5, 10)]
_WEEK_RULES += [partial(_nth_open_day, offset=offset, week=day) for offset in range(-1, 4) for day in _WEEKDAYS]
