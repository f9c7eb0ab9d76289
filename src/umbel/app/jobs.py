"""The jobs that the start screen offers, and which of them suit a table."""

from collections import defaultdict
from dataclasses import dataclass, field

from umbel.columns.kinds import kind_of
from umbel.columns.roles import is_prose
from umbel.core.kinds import Kind
from umbel.methods.training_set import FEW_CLASSES
from umbel.steps.forecast.keys import series_keys
from umbel.steps.regions.reading.locations import has_location
from umbel.tables.table import Column, Table

_WORDS = {
    "cluster": ("Find the groups", "How many kinds of row there are, and what sets each apart."),
    "regions": ("Find regions", "Groups of alike places that touch, on a map."),
    "texts": ("Find the topics", "Groups of texts that are about the same thing."),
    "views": ("Find what the tables agree on", "Each table is one view of the same subjects."),
    "baskets": ("Find what goes together", "Each row is a basket of items."),
    "forecast": ("Forecast", "The next values of a series in time."),
    "classify": ("Predict a class", "Learn this column from the others:"),
    "regress": ("Predict a number", "Learn this column from the others:"),
    "outliers": ("Find unusual rows", "Those that are far from the rest, and why."),
    "profile": ("Describe the columns", "Their kinds, ranges, blanks and oddities."),
}
_TARGETS = {"classify": "target", "regress": "target", "forecast": "value"}
_MOST_TARGETS = 200


@dataclass(frozen=True)
class Job:
    step: str
    targets: list[str] = field(default_factory=list)  # the columns that it could predict, the likeliest first

    @property
    def title(self) -> str:
        return _WORDS[self.step][0]

    @property
    def about(self) -> str:
        return _WORDS[self.step][1]

    def options(self, target: str) -> dict[str, str]:
        return {_TARGETS[self.step]: target if target in self.targets else self.targets[0]} if self.targets else {}


def jobs_for(table: Table) -> list[Job]:
    """The likeliest first."""
    names, distinct = defaultdict[Kind, list[str]](list), {}
    for column in table.columns:
        names[(inferred := kind_of(column)).kind].append(column.name)
        distinct[column.name] = inferred.distinct
    amounts, usable = names[Kind.MEASUREMENT], len(names[Kind.MEASUREMENT]) + len(names[Kind.CATEGORY])
    # What is to be predicted usually stands last.
    classes = [name for name in reversed(names[Kind.CATEGORY]) if distinct[name] <= FEW_CLASSES]
    has_prose = any(
        is_prose(table.by_name[name], 4 if len(amounts) <= 2 else 12)
        for name in (*names[Kind.TEXT], *names[Kind.ID], *names[Kind.CATEGORY])
    )
    times = [table.by_name[name] for name in (*names[Kind.DATE], *names[Kind.YEAR])]
    is_series = amounts and any(
        distinct[time.name] > 0.9 * len(table) or series_keys(table, [time], None) for time in times
    )
    # Each job that suits, and whether the table seems to be made for it.
    suited = {
        "regions": table.geometry is not None if usable and has_location(table) else None,
        "baskets": True if _are_baskets(table.columns) else None,
        "texts": len(amounts) <= 2 if has_prose else None,
        "forecast": usable <= 2 if is_series else None,
        "cluster": True if usable or names[Kind.VECTOR] else None,
        "classify": False if classes and usable > 1 else None,
        "regress": False if amounts and usable > 1 else None,
        "outliers": False if usable else None,
        "profile": False,
    }
    targets = {"classify": classes, "regress": amounts[::-1], "forecast": amounts}
    steps = sorted((step for step, fit in suited.items() if fit is not None), key=lambda step: not suited[step])
    return [Job(step, targets.get(step, [])[:_MOST_TARGETS]) for step in steps]


def _are_baskets(columns: list[Column]) -> bool:
    """Lines of items of uneven length, in which the same item can stand in any place."""
    if len(columns) < 3 or any(column.is_number or column.is_date for column in columns):
        return False
    blanks = [column.values.null_count for column in columns]
    first, second = (set(column.categories[1]) for column in columns[:2])
    return blanks == sorted(blanks) and blanks[-1] > blanks[0] and len(first & second) > len(second) / 2
