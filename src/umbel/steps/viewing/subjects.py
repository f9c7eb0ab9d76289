"""One row for each subject, and which of its columns make each view."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, pick_name, shorten
from umbel.core.kinds import Role
from umbel.prepare.roles import Part, assign_parts, describing_parts
from umbel.steps.options import Shared
from umbel.steps.viewing.joining import joined, named_tables
from umbel.tables.table import Table

MOST_VIEWS = 30


@dataclass(frozen=True)
class Subjects:
    table: Table
    parts: dict[str, Part]
    views: dict[str, list[str]]  # each one's usable columns, the categories last
    own_names: dict[str, str]  # of each column, in the table that it came from
    id: str | None
    order: Ints


def subjects_of(
    sources: Sequence[Any], id: str | None, groups: Mapping[str, str], ignore: list[str], options: Shared
) -> Subjects:
    tables = named_tables(sources, options)
    if len(tables) > 1:
        found = joined(tables, id)
        table, id, order, names = found.table, found.id, found.order, found.columns
    else:
        (table,) = tables.values()
        id, order, names = (
            id and table.column(id).name,
            np.arange(len(table)),
            {"": {one: one for one in table.by_name}},
        )
    own_names = {new: old for own in names.values() for old, new in own.items()}
    ignored = _matching(ignore, own_names)
    wanted = {name: _matching([columns], own_names) for name, columns in groups.items()}
    wanted = wanted or {name: list(own.values()) for name, own in names.items()}
    if not 2 <= len(wanted) <= MOST_VIEWS:
        raise UmbelError(f"Give 2 to {MOST_VIEWS} views: several tables, or one with --view NAME=a,b for each.", "view")
    if table.weight:
        raise UmbelError(f"These rows have weights, in '{table.weight}', and views take none.")
    parts, views, owners = describing_parts(table, {}), dict[str, list[str]](), dict[str, str]()
    parts |= {
        name: Part(parts[name].column, parts[name].kind, Role.IGNORED, why)
        for name, why in (dict.fromkeys(ignored, "left out with --ignore") | ({id: "the id"} if id else {})).items()
    }
    for view, columns in wanted.items():
        columns = [name for name in columns if name != id and name not in ignored]
        if twice := next((name for name in columns if owners.setdefault(name, view) != view), None):
            raise UmbelError(f"'{shorten(twice)}' is in both {owners[twice]} and {view}.", "view")
        if not columns:
            raise UmbelError(f"The view {shorten(view)} has no columns.", "view")
        alone = Table(view, [table.by_name[name] for name in columns], table.reading)
        parts |= (own := assign_parts(alone, None, (), None, None))
        inputs = sorted(
            (one.input for one in own.values() if one.role == Role.USED and one.input),
            key=lambda one: one.type == "category",
        )
        views[view] = [one.name for one in inputs]
    parts |= {
        name: replace(part, reason="in no view")
        for name, part in parts.items()
        if part.role == Role.DESCRIBED and name not in owners
    }
    return Subjects(table, parts, views, own_names, id, order)


def _matching(given: Sequence[str], own_names: Mapping[str, str]) -> list[str]:
    """A column answers to its name in the joined table and in its own."""
    found, every = [], {*own_names, *own_names.values()}
    for word in (
        part.strip() for words in given for part in ([words] if words in every else words.split(",")) if part.strip()
    ):
        is_pattern = "*" in word and word not in every
        wanted = word.casefold().replace("[", "[[]") if is_pattern else pick_name(word, sorted(every), "column")
        own = [
            new
            for new, old in own_names.items()
            if any(fnmatchcase(one.casefold(), wanted) if is_pattern else one == wanted for one in (new, old))
        ]
        if not own:
            raise UmbelError(f"No column is named like '{shorten(word)}'.")
        found += own
    return list(dict.fromkeys(found))
