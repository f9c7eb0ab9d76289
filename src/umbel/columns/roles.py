"""Each column's possible role, from its kind and the user's options. Evidence then chooses among the candidates."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from umbel.columns.encoding import Input
from umbel.columns.kinds import InferredKind, is_named_as_category, is_named_as_code, kind_of
from umbel.columns.vectors import vector_width
from umbel.core.errors import UmbelError, listing, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import Kind, Role, is_result_column
from umbel.core.threads import map_columns
from umbel.methods.data import Data
from umbel.methods.screening.dependence import shares_structure
from umbel.methods.screening.placeholders import coded_blanks
from umbel.tables.table import Column, Table

MOST_NAMED_LEVELS = 1000
# Fewer are outliers, and are flagged as that.
_MIN_PLACEHOLDERS = 3
_BY_KIND = {
    Kind.MEASUREMENT: (Role.USED, ""),
    Kind.CATEGORY: (Role.USED, ""),
    Kind.VECTOR: (Role.USED, ""),
    Kind.YEAR: (Role.DESCRIBED, "a year"),
    Kind.DATE: (Role.DESCRIBED, "a date"),
    Kind.ID: (Role.IGNORED, "an identifier"),
    Kind.TEXT: (Role.IGNORED, "free text or codes"),
    Kind.CONSTANT: (Role.IGNORED, "the same in every row"),
    Kind.EMPTY: (Role.IGNORED, "blank in every row"),
}


_ABOUT_TIME = re.compile(r"(?i)year|yr|date|built|born|birth|season|since|jahr|ann[eé]e|a[nñ]o\b|rok")
_ROWS_FOR_RANKS, _COLUMNS_FOR_RANKS = 2000, 100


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
    takes_vectors: bool = False,
) -> dict[str, ColumnUsage]:
    """A role for each column, in the table's order. `Role.USED` marks the candidates."""
    set_aside = {table.column(name).name: "left out as asked" for name in ignore}
    set_aside |= {table.column(name).name: why for name, why in ((id, "the id"), (weight, "the weight")) if name}
    named = None if columns is None else {table.column(name).name for name in columns}
    if clash := sorted((named or set()) & set_aside.keys()):
        raise UmbelError(Hint("'{}' is in {columns}, but is also {}.", shorten(clash[0]), set_aside[clash[0]]))
    kinds = dict(zip(table.by_name, map_columns(kind_of, table.columns, len(table)), strict=True))
    earlier_result = "cluster" in table.by_name and list(table.by_name)[-1] == "note"
    if for_distances:
        others = {*set_aside, *coordinates, *(filter(is_result_column, table.by_name) if earlier_result else ())}
        kinds = _as_amounts(table, kinds, others)
    for name in (name for name, column in table.by_name.items() if takes_vectors and vector_width(column)):
        kinds[name] = replace(kinds[name], kind=Kind.VECTOR) if kinds[name].distinct > 1 else kinds[name]
    roles = {}
    for name, inferred in kinds.items():
        role, reason = _BY_KIND[Kind.MEASUREMENT if uses_years and inferred.kind == Kind.YEAR else inferred.kind]
        if name in set_aside:
            role, reason = Role.IGNORED, set_aside[name]
        elif name in coordinates and inferred.kind == Kind.MEASUREMENT:
            role, reason = Role.DESCRIBED, "a coordinate"
        elif name in coordinates:
            role, reason = Role.IGNORED, "a coordinate"
        elif named is not None and name in named and inferred.distinct > 1:
            role, reason = Role.USED, ""
        elif table.by_name[name].aside:
            describes = table.by_name[name].describes and role != Role.IGNORED
            role, reason = Role.DESCRIBED if describes else Role.IGNORED, table.by_name[name].aside
        elif earlier_result and is_result_column(name) and role == Role.USED:
            role, reason = (Role.DESCRIBED if name == "cluster" else Role.IGNORED), "an earlier result"
        elif named is not None and role == Role.USED:
            role, reason = Role.DESCRIBED, Hint("not in {columns}")
        elif table.by_name[name].remark:
            reason = "numbers mixed with text"
        roles[name] = role, reason
    if named is None and all(role != Role.USED for role, _ in roles.values()):
        described = [name for name, (role, _) in roles.items() if role == Role.DESCRIBED]
        roles |= {name: (Role.USED, "") for name in described if name not in coordinates and not is_result_column(name)}
    usages = {name: _usage_of(table.by_name[name], kinds[name], *roles[name]) for name in table.by_name}
    if all(usage.role != Role.USED for usage in usages.values()):
        candidates = [usage for name, usage in usages.items() if named is None or name in named]
        raise NoUsableColumn(_nothing_usable(table, candidates))
    return usages


def used_inputs(usages: Mapping[str, ColumnUsage]) -> list[Input]:
    """The measurements and then the categories, as `encode` orders them."""
    used = (usage.input for usage in usages.values() if usage.role == Role.USED and usage.input)
    return sorted(used, key=lambda feature: feature.type == "category")


def unused_notes(usages: Mapping[str, ColumnUsage], but: str | None = None) -> list[str]:
    unused = {name: usage for name, usage in usages.items() if usage.role != Role.USED and name != but}
    reasons = [f"{shorten(name, 30)} (" + usage.reason + ")" for name, usage in unused.items()]
    return ["Not used: " + listing(reasons) + "."] if reasons else []


def describing_roles(table: Table, used: Mapping[str, Kind]) -> dict[str, ColumnUsage]:
    """For a method that takes the used columns in a way of its own. The others describe its clusters if they can."""

    def usage_of(column: Column) -> ColumnUsage:
        if column.name in used:
            return ColumnUsage(column, used[column.name], Role.USED)
        role, reason = _BY_KIND[(inferred := kind_of(column)).kind]
        is_ignored = role == Role.IGNORED or (column.aside and not column.describes)
        return _usage_of(column, inferred, Role.IGNORED if is_ignored else Role.DESCRIBED, column.aside or reason)

    return {column.name: usage_of(column) for column in table.columns}


def _usage_of(column: Column, inferred: InferredKind, role: Role, reason: str) -> ColumnUsage:
    usage = partial(ColumnUsage, column, inferred.kind)
    if role == Role.IGNORED or inferred.kind == Kind.VECTOR:
        return usage(role, reason)
    if column.doubt and inferred.kind == Kind.DATE and role == Role.DESCRIBED:
        return usage(Role.IGNORED, Hint("a date that could be day first or month first ({dates})"))
    if role == Role.USED and (column.doubt or column.remark):
        raise UmbelError(column.doubt or f"Cannot use column '{shorten(column.name)}'. " + column.remark)
    if column.doubt:
        return usage(Role.IGNORED, Hint("numbers with an unclear decimal mark ({decimal})"))
    if column.is_date:
        return usage(role, reason, Input(column.name, "date"))
    if column.is_number and inferred.kind != Kind.CATEGORY:
        return usage(role, reason, Input(column.name, "number", (), placeholders_of(column)))
    if inferred.distinct > MOST_NAMED_LEVELS:
        raise UmbelError(
            f"Column '{shorten(column.name)}' is text with {inferred.distinct:,} different values; a category may"
            f" have {MOST_NAMED_LEVELS:,}.",
            remedy=Hint("Leave it out of {columns}."),
        )
    return usage(
        role, reason, Input(column.name, "category", tuple(column.categories[1]), is_ordered=column.is_ordered)
    )


def placeholders_of(column: Column) -> tuple[float, ...]:
    """Numbers such as -999 that stand for a blank in it."""
    numbers = column.numbers
    ends = np.nanmin(numbers), np.nanmax(numbers)
    repeated = [end for end in ends if (numbers == end).sum() >= _MIN_PLACEHOLDERS]
    if not repeated:
        return ()
    return tuple(number for number in coded_blanks(np.sort(numbers[np.isfinite(numbers)])) if number in repeated)


def pointer_to_texts(left_out: Iterable[Column], used: int) -> list[str]:
    """If one is prose that may be the table's substance. Beside many used columns it must be long."""
    if not (column := next((own for own in left_out if is_prose(own, 4 if used <= 2 else 12)), None)):
        return []
    with_the_rest = ", or umbel views to use them with the other columns" if used else ""
    return [f"'{shorten(column.name)}' holds texts. To group the rows by topic, use umbel texts{with_the_rest}."]


def is_prose(column: Column, least_words: int) -> bool:
    """Whether its first different values have so many words, on average."""
    if column.is_number or column.is_date:
        return False
    words = [len(str(text).split()) for text in column.values.drop_null()[:200].unique().to_pylist()]
    return len(words) > 5 and not vector_width(column) and bool(np.mean(words) >= least_words)


def _nothing_usable(table: Table, usages: list[ColumnUsage]) -> str:
    if len(table) == 1:
        return f"Cannot cluster {table.name}: it has only one row."
    causes = listing((f"{shorten(usage.column.name, 24)} is " + usage.reason for usage in usages), most=6)
    has_codes = any(usage.kind in (Kind.ID, Kind.TEXT) for usage in usages)
    hint = Hint(" {columns} can name one all the same.") if has_codes else ""
    hint = "".join(f" {pointer}" for pointer in pointer_to_texts((usage.column for usage in usages), 0)) or hint
    remarks = [f" '{shorten(usage.column.name)}': " + usage.column.remark for usage in usages if usage.column.remark]
    return f"There is no usable column in {table.name}: " + causes + "." + next(iter(remarks), hint)


def _as_amounts(table: Table, kinds: dict[str, InferredKind], others: set[str]) -> dict[str, InferredKind]:
    """Scores, ranks and amounts near 2000 become measurements. `others` are the columns with another role.

    A hierarchy does not choose among columns, so for it a number is an amount unless it is shown not to be.
    """
    names = [name for name in table.by_name if name not in others and not is_named_as_code(name)]
    names = [name for name in names if kinds[name].kind != Kind.CATEGORY or not is_named_as_category(name)]
    numbers = [(table.by_name[name], kinds[name].kind) for name in names if table.by_name[name].is_number]
    amounts = [
        column
        for column, kind in numbers
        if kind in (Kind.MEASUREMENT, Kind.CATEGORY) or (kind == Kind.YEAR and not _ABOUT_TIME.search(column.name))
    ]
    serial = [column for column, kind in numbers if kind == Kind.ID]
    measurements = amounts + (_ranks(serial, amounts) if amounts else serial)
    return kinds | {column.name: replace(kinds[column.name], kind=Kind.MEASUREMENT) for column in measurements}


def _ranks(serial: list[Column], amounts: list[Column]) -> list[Column]:
    """A rank runs from 1 like a row number, but not in the rows' order, and goes with some other column."""
    shuffled = [
        column
        for column in serial
        if np.nanmax(column.numbers) <= 1.1 * len(column.numbers) and (np.diff(column.numbers) < 0).mean() > 0.25
    ]
    if not shuffled:
        return []
    values = np.column_stack([column.numbers[:_ROWS_FOR_RANKS] for column in shuffled + amounts[:_COLUMNS_FOR_RANKS]])
    return list(compress(shuffled, shares_structure(Data.of_values(values))))
