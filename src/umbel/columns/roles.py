"""Each column's possible role, from its kind and the user's options. Evidence then chooses among the candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from umbel.columns.amounts import as_amounts
from umbel.columns.encoding import Input
from umbel.columns.kinds import InferredKind, kind_of
from umbel.core.errors import UmbelError, listing, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import RESULT_COLUMNS, Kind, Role
from umbel.core.threads import map_columns
from umbel.methods.screening.placeholders import coded_blanks
from umbel.tables.table import Column, Table

MOST_NAMED_LEVELS = 1000
# Fewer are outliers, and are flagged as that.
_LEAST_PLACEHOLDERS = 3
_BY_KIND = {
    Kind.MEASUREMENT: (Role.USED, ""),
    Kind.CATEGORY: (Role.USED, ""),
    Kind.YEAR: (Role.DESCRIBED, "a year"),
    Kind.DATE: (Role.DESCRIBED, "a date"),
    Kind.ID: (Role.IGNORED, "an identifier"),
    Kind.TEXT: (Role.IGNORED, "free text or codes"),
    Kind.CONSTANT: (Role.IGNORED, "the same in every row"),
    Kind.EMPTY: (Role.IGNORED, "blank in every row"),
}


@dataclass(frozen=True)
class ColumnUsage:
    column: Column
    kind: Kind
    role: Role
    reason: str = ""
    input: Input | None = None  # None for an ignored column


class NoUsableColumn(UmbelError):
    """Nothing in the table can be clustered."""


def assign_roles(
    table: Table,
    columns: Sequence[str] | None,
    ignore: Sequence[str],
    id: str | None,
    weight: str | None,
    coordinates: Sequence[str] = (),
    for_distances: bool = False,
    uses_years: bool = False,
) -> dict[str, ColumnUsage]:
    """A role for each column, in the table's order. `Role.USED` marks the candidates."""
    set_aside = {table.column(name).name: "left out as asked" for name in ignore}
    set_aside |= {table.column(name).name: why for name, why in ((id, "the id"), (weight, "the weight")) if name}
    named = None if columns is None else {table.column(name).name for name in columns}
    if clash := sorted((named or set()) & set_aside.keys()):
        raise UmbelError(Hint("'{}' is in {columns}, but is also {}.", shorten(clash[0]), set_aside[clash[0]]))
    verdicts = dict(zip(table.by_name, map_columns(kind_of, table.columns, len(table)), strict=True))
    earlier_result = "cluster" in table.by_name and list(table.by_name)[-1] == "note"
    if for_distances:
        verdicts = as_amounts(
            table, verdicts, {*set_aside, *coordinates, *(RESULT_COLUMNS[:3] if earlier_result else ())}
        )
    roles = {}
    for name, verdict in verdicts.items():
        role, reason = _BY_KIND[Kind.MEASUREMENT if uses_years and verdict.kind == Kind.YEAR else verdict.kind]
        if name in set_aside:
            role, reason = Role.IGNORED, set_aside[name]
        elif name in coordinates and verdict.kind == Kind.MEASUREMENT:
            role, reason = Role.DESCRIBED, "a coordinate"
        elif name in coordinates:
            role, reason = Role.IGNORED, "a coordinate"
        elif named is not None and name in named and verdict.distinct > 1:
            role, reason = Role.USED, ""
        elif table.by_name[name].aside:
            describes = table.by_name[name].describes and role != Role.IGNORED
            role, reason = Role.DESCRIBED if describes else Role.IGNORED, table.by_name[name].aside
        elif earlier_result and name in RESULT_COLUMNS and role == Role.USED:
            role, reason = (Role.DESCRIBED if name == "cluster" else Role.IGNORED), "an earlier result"
        elif named is not None and role == Role.USED:
            role, reason = Role.DESCRIBED, Hint("not in {columns}")
        elif table.by_name[name].remark:
            reason = "numbers mixed with text"
        roles[name] = role, reason
    if named is None and all(role != Role.USED for role, _ in roles.values()):
        times = [
            name
            for name, (role, _) in roles.items()
            if role == Role.DESCRIBED and name not in (*RESULT_COLUMNS, *coordinates)
        ]
        roles |= dict.fromkeys(times, (Role.USED, ""))
    parts = {name: _part(table.by_name[name], verdicts[name], *roles[name]) for name in table.by_name}
    if all(part.role != Role.USED for part in parts.values()):
        candidates = [part for name, part in parts.items() if named is None or name in named]
        raise NoUsableColumn(_nothing_usable(table, candidates))
    return parts


def used_inputs(parts: Mapping[str, ColumnUsage]) -> list[Input]:
    """The measurements and then the categories, as `encode` orders them."""
    used = (part.input for part in parts.values() if part.role == Role.USED and part.input)
    return sorted(used, key=lambda feature: feature.type == "category")


def unused_notes(parts: Mapping[str, ColumnUsage], but: str | None = None) -> list[str]:
    unused = [
        f"{shorten(name, 30)} ({part.reason})" for name, part in parts.items() if part.role != Role.USED and name != but
    ]
    return [f"Not used: {listing(unused)}."] if unused else []


def describing_roles(table: Table, used: Mapping[str, Kind]) -> dict[str, ColumnUsage]:
    """For a method that takes the used columns in a way of its own. The others describe its clusters if they can."""

    def part(column: Column) -> ColumnUsage:
        if column.name in used:
            return ColumnUsage(column, used[column.name], Role.USED)
        role, reason = _BY_KIND[(verdict := kind_of(column)).kind]
        is_ignored = role == Role.IGNORED or (column.aside and not column.describes)
        return _part(column, verdict, Role.IGNORED if is_ignored else Role.DESCRIBED, column.aside or reason)

    return {column.name: part(column) for column in table.columns}


def _part(column: Column, verdict: InferredKind, role: Role, reason: str) -> ColumnUsage:
    if role == Role.IGNORED:
        return ColumnUsage(column, verdict.kind, role, reason)
    if column.doubt and verdict.kind == Kind.DATE and role == Role.DESCRIBED:
        return ColumnUsage(
            column, verdict.kind, Role.IGNORED, Hint("a date that could be day first or month first ({dates})")
        )
    if role == Role.USED and (column.doubt or column.remark):
        raise UmbelError(column.doubt or f"Cannot use column '{shorten(column.name)}'. " + column.remark)
    if column.doubt:
        return ColumnUsage(column, verdict.kind, Role.IGNORED, Hint("numbers with an unclear decimal mark ({decimal})"))
    if column.is_date:
        return ColumnUsage(column, verdict.kind, role, reason, Input(column.name, "date"))
    if column.is_number and verdict.kind != Kind.CATEGORY:
        return ColumnUsage(column, verdict.kind, role, reason, Input(column.name, "number", (), _placeholders(column)))
    if verdict.distinct > MOST_NAMED_LEVELS:
        raise UmbelError(
            f"Column '{shorten(column.name)}' is text with {verdict.distinct:,} different values; a category may"
            f" have {MOST_NAMED_LEVELS:,}.",
            remedy=Hint("Leave it out of {columns}."),
        )
    return ColumnUsage(column, verdict.kind, role, reason, Input(column.name, "category", tuple(column.categories[1])))


def _placeholders(column: Column) -> tuple[float, ...]:
    numbers = column.numbers
    ends = np.nanmin(numbers), np.nanmax(numbers)
    repeated = [end for end in ends if (numbers == end).sum() >= _LEAST_PLACEHOLDERS]
    if not repeated:
        return ()
    return tuple(number for number in coded_blanks(np.sort(numbers[np.isfinite(numbers)])) if number in repeated)


def _nothing_usable(table: Table, parts: list[ColumnUsage]) -> str:
    if len(table) == 1:
        return f"Cannot cluster {table.name}: it has only one row."
    causes = listing((f"{shorten(part.column.name, 24)} is {part.reason}" for part in parts), most=6)
    has_codes = any(part.kind in (Kind.ID, Kind.TEXT) for part in parts)
    hint = Hint(" {columns} can name one all the same.") if has_codes else ""
    remarks = [f" '{shorten(part.column.name)}': " + part.column.remark for part in parts if part.column.remark]
    return f"There is no usable column in {table.name}: {causes}." + next(iter(remarks), hint)
