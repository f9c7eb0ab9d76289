"""One row for each subject, and which of its columns make each view."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pyarrow.compute as pc

from umbel.columns.roles import ColumnUsage, NoUsableColumn, assign_roles, describing_roles, is_prose, used_inputs
from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, listing, pick_name, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import Role
from umbel.core.shared_options import Shared
from umbel.steps.views.align import joined, named_tables
from umbel.steps.views.open_answers import AnswerOptions, OpenAnswers
from umbel.tables.table import Column, Table

MOST_VIEWS = 30
_WORDS_IN_AN_ANSWER = 3


@dataclass(frozen=True)
class AlignedViews:
    table: Table
    usages: dict[str, ColumnUsage]
    views: dict[str, list[str]]  # each one's usable columns, the categories last
    own_names: dict[str, str]  # of each column, in the table that it came from
    id: str | None
    order: Ints
    answers: list[OpenAnswers]


def align_views(
    sources: Sequence[Any],
    id: str | None,
    groups: Mapping[str, str],
    ignore: list[str],
    texts: AnswerOptions,
    options: Shared,
) -> AlignedViews:
    tables = named_tables(sources, options)
    if len(tables) > 1:
        aligned = joined(tables, id)
        table, id, order, names = aligned.table, aligned.id, aligned.order, aligned.columns
    else:
        (table,) = tables.values()
        id, names = id and table.column(id).name, {"": {name: name for name in table.by_name}}
        order = joined(tables, id).order if id else np.arange(len(table))
    own_names = {new: old for renamed in names.values() for old, new in renamed.items()}
    ignored = _matching(ignore, own_names)
    columns_of = {name: _matching([columns], own_names) for name, columns in groups.items()}
    usages = describing_roles(table, {})
    free = [name for name in own_names if name != id and name not in ignored]
    prose = [name for name in free if not usages[name].input and is_prose(table.by_name[name], _WORDS_IN_AN_ANSWER)]
    if not columns_of and len(tables) == 1:
        others = [name for name in free if name not in prose]
        columns_of = {**({"other columns": others} if others else {}), **{name: [name] for name in prose}}
    columns_of = columns_of or {name: list(renamed.values()) for name, renamed in names.items()}
    if not 2 <= len(columns_of) <= MOST_VIEWS:
        cause = Hint("Give 2 to {} views: several tables, or one with {view} NAME=a,b for each.", MOST_VIEWS)
        raise UmbelError(cause, "view")
    if table.weight:
        raise UmbelError(f"These rows have weights, in '{table.weight}', and views take none.")
    views, view_of, answers = dict[str, list[str]](), dict[str, str](), list[OpenAnswers]()
    for name, why in (dict.fromkeys(ignored, "left out as asked") | ({id: "the id"} if id else {})).items():
        usages[name] = ColumnUsage(usages[name].column, usages[name].kind, Role.IGNORED, why)
    copies, notes, unusable = _copies(table, own_names), list(table.reading.notes), list[str]()
    for name in copies:
        if usages[name].role == Role.DESCRIBED:
            usages[name] = replace(usages[name], reason="in several views")
    if copies := [name for name in copies if name not in ignored]:
        shared = listing(dict.fromkeys(own_names[name] for name in copies))
        notes.append(f"A column that several tables repeat would pass for agreement, so these only describe: {shared}.")
    for view, columns in columns_of.items():
        columns = [name for name in columns if name != id and name not in (*ignored, *copies)]
        if twice := next((name for name in columns if view_of.setdefault(name, view) != view), None):
            raise UmbelError(f"'{shorten(twice)}' is in both {view_of[twice]} and {view}.", "view")
        # Beside a table's other columns, a text counts only if it was named.
        if groups or not any(usages[name].input for name in columns):
            for name in [name for name in columns if name in prose]:
                found, remarks = OpenAnswers.fitted(table, view, name, own_names[name], texts)
                table, columns = found.added_to(table, name), [*(own for own in columns if own != name), *found.topics]
                usages[name] = replace(usages[name], role=Role.USED, reason="through its topics")
                own_names |= {topic: topic for topic in found.topics}
                view_of |= dict.fromkeys(found.topics, view)
                answers.append(found)
                notes += remarks
        try:
            if not columns:
                raise NoUsableColumn(f"The view {shorten(view)} has no columns of its own.", "view")
            view_table = Table(view, [table.by_name[name] for name in columns], table.reading)
            view_usages = assign_roles(view_table, None, (), None, None)
        except NoUsableColumn as error:
            unusable.append(view)
            if len(columns_of) - len(unusable) < 2:
                raise
            notes.append(Hint("Left out {}. {}", shorten(view), error.message))
            continue
        usages |= view_usages
        views[view] = [column.name for column in used_inputs(view_usages)]
    for name, usage in usages.items():
        if usage.role == Role.DESCRIBED and name not in (*view_of, *copies):
            usages[name] = replace(usage, reason="in no view")
    table = replace(table, reading=replace(table.reading, notes=notes))
    return AlignedViews(table, usages, views, own_names, id, order, answers)


def _copies(table: Table, own_names: Mapping[str, str]) -> list[str]:
    """Columns of one name in two tables, that agree for nearly every subject."""
    namesakes: dict[str, list[Column]] = {}
    for new, old in own_names.items():
        namesakes.setdefault(old.casefold(), []).append(table.by_name[new])

    def agree(first: Column, other: Column) -> bool:
        if first.is_number != other.is_number or first.is_date != other.is_date:
            return False
        return bool((pc.mean(pc.equal(first.values, other.values)).as_py() or 0) > 0.99)

    pairs = (pair for columns in namesakes.values() for pair in itertools.combinations(columns, 2) if agree(*pair))
    return list(dict.fromkeys(column.name for pair in pairs for column in pair))


def _matching(patterns: Sequence[str], own_names: Mapping[str, str]) -> list[str]:
    """A column answers to its name in the joined table and in its own."""
    names, every = [], {*own_names, *own_names.values()}
    words = (word.strip() for text in patterns for word in ([text] if text in every else text.split(",")))
    for word in filter(None, words):
        is_pattern = "*" in word and word not in every
        pattern = word.casefold().replace("[", "[[]") if is_pattern else pick_name(word, sorted(every), "column")
        matches = [
            new
            for new, old in own_names.items()
            if any(fnmatchcase(name.casefold(), pattern) if is_pattern else name == pattern for name in (new, old))
        ]
        if not matches:
            raise UmbelError(f"No column is named like '{shorten(word)}'.")
        names += matches
    return list(dict.fromkeys(names))
