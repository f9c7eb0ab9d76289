"""Finds the days of the month on which a series falls, such as the 15th, the last working day or the third Friday."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal

import numpy as np

DayRule = Callable[[Any], Any]  # from datetime64 months to a day for each


def best_rules(days: np.ndarray, count: int) -> list[DayRule]:
    """The rules that give the most of these days. Of two that give as many, the plainer is taken."""
    months = np.arange(days[0].astype("M8[M]") - 1, days[-1].astype("M8[M]") + 2)
    # Of ten days picked with no regard to the week, one would nearly always be on a weekend.
    avoids_weekends = len(days) >= 10 and np.is_busday(days).all()
    rules = [*_working_day_rules(), *_weekday_rules()]
    rules = rules if avoids_weekends else [*_fixed_rules(), *rules]
    matches = np.array([np.isin(days, rule(months)) for rule in rules])
    chosen = []
    for _ in range(count):
        best = int(matches.sum(axis=1).argmax())
        chosen.append(rules[best])
        matches &= ~matches[best]
    return chosen


def _fixed_rules() -> Iterator[DayRule]:
    for day in (31, *range(1, 31)):
        yield partial(_day_of_month, day=day)
    for days_early in range(1, 6):
        yield partial(_before_month_end, days=days_early)


def _working_day_rules() -> Iterator[DayRule]:
    for day in (31, *range(1, 31)):
        yield partial(_rolled, day=day, roll="backward")
        yield partial(_rolled, day=day, roll="forward")
    for offset in range(-5, 10):
        yield partial(_nth_open_day, offset=offset, week="1111100")


def _weekday_rules() -> Iterator[DayRule]:
    for offset in range(-1, 4):
        for weekday in ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"):
            yield partial(_nth_open_day, offset=offset, week=weekday)


def _before_month_end(months: np.ndarray, days: int) -> Any:
    return (months + 1).astype("M8[D]") - 1 - days


def _day_of_month(months: np.ndarray, day: int) -> Any:
    return np.minimum(months.astype("M8[D]") + day - 1, _before_month_end(months, 0))


def _rolled(months: np.ndarray, day: int, roll: Literal["forward", "backward"]) -> Any:
    return np.busday_offset(_day_of_month(months, day), 0, roll)


def _nth_open_day(months: np.ndarray, offset: int, week: str) -> Any:
    """A negative offset counts back from the month's end."""
    return np.busday_offset((months + int(offset < 0)).astype("M8[D]"), offset, "forward", week)
