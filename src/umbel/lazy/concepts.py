"""A concept hierarchy, read from a table: a column for each level, or a row for each child and its parent."""

from dataclasses import dataclass
from itertools import accumulate

from umbel.core.errors import UmbelError, listing, shorten
from umbel.tables.inference.column_types import fold_case
from umbel.tables.table import Column, Table

MOST_CONCEPTS = 1_000_000
_DEEPEST = 100


@dataclass(frozen=True)
class Concepts:
    ancestors: dict[str, tuple[str, ...]]  # of each value as it is written, the nearest first
    levels: tuple[str, ...]  # the names of the levels above the values; none for children and parents

    @property
    def height(self) -> int:
        return max(map(len, self.ancestors.values()))


def concepts_of(table: Table, lowest: str | None = None) -> Concepts:
    """`lowest` is the column to start from, if the table has one of that name; else the one with most values is."""
    if len(table.columns) < 2 or len(table) > MOST_CONCEPTS:
        size = "only one column" if len(table.columns) < 2 else f"over {MOST_CONCEPTS:,} rows"
        raise UmbelError(f"{table.name} is no hierarchy: it has {size}.", "hierarchy")
    cells = {column.name: texts_of(column) for column in table.columns}
    sizes = {name: len(set(texts) - {""}) for name, texts in cells.items()}
    names = sorted(cells, key=lambda name: -sizes[name])
    lowest = next((name for name in names if lowest and fold_case(name) == fold_case(lowest)), names[0])
    others = [name for name in names if name != lowest and sizes[name]]
    parents = {name: _parents(cells[lowest], cells[name]) for name in others}
    above = [name for name in others if not isinstance(parents[name], str)]
    # Levels beneath the lowest may stand beside it. One with fewer values that does not follow from it is a fault.
    if clash := next((parents[name] for name in others if name not in above and sizes[name] <= sizes[lowest]), ""):
        raise UmbelError(f"{table.name} is no hierarchy: {clash}.", "hierarchy")
    if not above:
        raise UmbelError(f"{table.name} has no level above '{shorten(lowest)}'.", "hierarchy")
    maps = [parent_of for name in above if isinstance(parent_of := parents[name], dict)]
    if len(cells) == 2 and _has_chains(maps[0]):
        return Concepts(_climbed(maps[0], table.name), ())
    values = filter(None, cells[lowest])
    ancestors = {value: _without_gaps(value, [level.get(value) for level in maps]) for value in values}
    return Concepts(ancestors, tuple(above))


def texts_of(column: Column) -> list[str]:
    codes, levels = column.categories
    return [levels[code] if code >= 0 else "" for code in codes.tolist()]


def _parents(children: list[str], parents: list[str]) -> dict[str, str] | str:
    """Each child's parent, or else words for one that has two."""
    parent_of: dict[str, str] = {}
    for child, parent in zip(children, parents, strict=True):
        if child and parent and parent_of.setdefault(child, parent) != parent:
            return f"'{shorten(child)}' is under both '{shorten(parent_of[child])}' and '{shorten(parent)}'"
    return parent_of


def _has_chains(parents: dict[str, str]) -> bool:
    under_another = {fold_case(child) for child, parent in parents.items() if fold_case(child) != fold_case(parent)}
    return any(fold_case(parent) in under_another for parent in parents.values())


def _climbed(parents: dict[str, str], name: str) -> dict[str, tuple[str, ...]]:
    up = {fold_case(child): parent for child, parent in parents.items() if fold_case(child) != fold_case(parent)}
    ancestors = {}
    for value in dict.fromkeys([*parents, *parents.values()]):
        path = [value]
        while fold_case(path[-1]) in up:
            path.append(up[fold_case(path[-1])])
            if len(path) > _DEEPEST:
                circle = listing(dict.fromkeys(path[_DEEPEST // 2 :]), 6)
                raise UmbelError(f"{name} is no hierarchy: it goes round in a circle, through {circle}.", "hierarchy")
        ancestors[value] = tuple(path[1:])
    return ancestors


def _without_gaps(value: str, ancestors: list[str | None]) -> tuple[str, ...]:
    """Where a level is blank, the one beneath stands for it."""
    return tuple(accumulate(ancestors, lambda below, ancestor: ancestor or below, initial=value))[1:]
