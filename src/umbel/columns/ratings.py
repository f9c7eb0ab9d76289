"""The columns of a questionnaire that are answered on one scale."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from umbel.columns.encoding import Input
from umbel.columns.roles import ColumnUsage
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.kinds import Role

MOST_RATINGS, FEWEST_QUESTIONS = 11, 4
_ROWS, _SMALL_SURVEY = 20_000, 500


def _answers(usage: ColumnUsage) -> list[float]:
    """The different ones, if it holds ratings."""
    if usage.role != Role.USED or not usage.input or (input := usage.input.ranked()).type != "number" or input.cycle:
        return []
    values = np.unique(input.numbers(usage.column)[:: 1 + len(usage.column.values) // _ROWS])
    values = values[~np.isnan(values)]
    return values.tolist() if len(values) > 2 and (values % 1 == 0).all() and np.ptp(values) < MOST_RATINGS else []


def battery_of(usages: Mapping[str, ColumnUsage]) -> list[Input]:
    """The largest set of used columns with one range of whole numbers, of which a small survey may miss an end."""
    ranges = defaultdict[tuple[float, float], list[str]](list)
    for name, usage in usages.items():
        if answers := _answers(usage):
            ranges[answers[0], answers[-1]].append(name)
    low, high = max(ranges, key=lambda ends: (len(ranges[ends]), ends[1] - ends[0]), default=(0, 0))
    span = high - low - any(len(usage.column.values) < _SMALL_SURVEY for usage in usages.values())
    alike = {name for (a, b), names in ranges.items() if low <= a and b <= high and b - a >= span for name in names}
    inputs = [usage.input for name, usage in usages.items() if name in alike and usage.input]
    return inputs if len(inputs) >= FEWEST_QUESTIONS else []


def centred(usages: Mapping[str, ColumnUsage], are_named: bool) -> dict[str, ColumnUsage]:
    """The ratings alone form the clusters, each less its respondent's mean. Named columns all count as ratings."""
    named = [usage.input for usage in usages.values() if usage.role == Role.USED and usage.input]
    inputs = named if are_named else battery_of(usages)
    if len(inputs) < 3 or any(input.ranked().type != "number" for input in inputs):
        cause = f"Centring needs {3 if are_named else FEWEST_QUESTIONS} or more columns of ratings on one scale."
        raise UmbelError(cause, "centre", Hint("Name them, and no others, with {columns}."))
    others = {
        own.name: replace(usages[own.name], role=Role.DESCRIBED, reason="not one of the ratings") for own in named
    }
    reason = "less the respondent's mean"
    own = {one.name: replace(usages[one.name], input=replace(one, is_centred=True), reason=reason) for one in inputs}
    return {**usages, **others, **own}


def as_ordered_categories(usages: Mapping[str, ColumnUsage]) -> dict[str, ColumnUsage]:
    """For latent classes, which model each rating level by level."""
    changed = {}
    for name, usage in usages.items():
        if usage.role == Role.USED and usage.input and usage.input.is_ordered:
            changed[name] = replace(
                usage, input=replace(usage.input, levels=usage.input.ranked().ranks or usage.input.levels)
            )
        elif usage.input and (answers := _answers(usage)):
            levels = tuple(level for level in usage.column.categories[1] if answers[0] <= float(level) <= answers[-1])
            changed[name] = replace(usage, input=Input(name, "category", levels, is_ordered=True))
    return {**usages, **changed}
