"""Brings a related table's columns to this one's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from umbel.columns.kinds import is_named_as_code
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint, flag
from umbel.core.outline import Outline, pairs_in
from umbel.lazy import sql
from umbel.lazy.cells import Cell
from umbel.lazy.exact_keys import are_codes, are_codes_as, are_rounded, as_written, confuses, without_point_zero
from umbel.lazy.fields import Field
from umbel.lazy.frozen_tables import frozen
from umbel.lazy.plans.grouping import Aggregate
from umbel.lazy.plans.operations import Compute, Select
from umbel.lazy.plans.plan import Join, repeated_key
from umbel.lazy.statistics import count_where, frequencies
from umbel.lazy.table import LazyTable, free_name
from umbel.steps.preparing.reshaping.rows import refuse_weights
from umbel.steps.preparing.reshaping.summaries import ZERO_WITH_NO_ROWS, summaries
from umbel.tables.table import Table

MOST_ROWS = 2_000_000_000


@dataclass(frozen=True)
class JoinOptions:
    on: list[str] | None
    through_on: list[str] | None
    relation: Literal["1:1", "n:1", "1:n", "n:m"]
    columns: list[str] | None
    aggregate: Mapping[str, str] | None
    prefix: str
    keeps_unmatched: bool
    expands: bool


@dataclass(frozen=True)
class _Keys:
    own: list[str]  # SQL
    theirs: list[str]
    own_names: list[str]
    their_names: list[str]


def key_names(source: Outline, other: Outline, on: Sequence[str]) -> list[tuple[str, str]]:
    """Reads KEY, or OWN=OTHER, with commas between the parts of a compound key."""
    pairs = [pair for text in on for piece in text.split(",") for pair in pairs_in([piece])]
    return [(source.pick(left or right), other.pick(right)) for left, right in pairs]


def join(table: LazyTable, other: LazyTable, options: JoinOptions) -> LazyTable:
    refuse_weights(other, "a join")
    table, other = _with_exact_keys(table, other, options.on, "on")
    table, other = table.beside(other)
    keys = _comparable_keys(table, other, _key_fields(table, other, options.on, "on"))
    return _joined(table, other, keys, options, other.name, [])


def join_through(table: LazyTable, link: LazyTable, other: LazyTable, options: JoinOptions) -> LazyTable:
    """Each row of the link table stands for its row of the other table."""
    on, link_on = options.on, options.through_on
    table, link = _with_exact_keys(table, link, on, "on")
    link, other = _with_exact_keys(link, other, link_on, "through_on")
    to_link, to_other = _key_fields(table, link, on, "on"), _key_fields(link, other, link_on, "through_on")
    names = list(dict.fromkeys([*(theirs.name for _, theirs in to_link), *(ours.name for ours, _ in to_other)]))
    # The link's keys get names that none of the other table's columns has.
    hidden = {name: f"link {index}: {name}" for index, name in enumerate(names)}
    link, other = link.extended("join", Select(columns={new: old for old, new in hidden.items()})).beside(other)
    keys = _comparable_keys(link, other, [(link.field(hidden[ours.name]), theirs) for ours, theirs in to_other])
    if repeat := repeated_key(other.query, keys.theirs):
        raise UmbelError(f"A link must lead to one row of {other.name}, but {repeat}.", "through_on")
    pairs, columns = list(zip(keys.own, keys.theirs, strict=True)), {name: name for name in other.columns}
    linking = Join(other=other.plan, on=pairs, columns=columns, keeps_unmatched=False)
    link_keys = [hidden[theirs.name] for _, theirs in to_link]
    spent = [name for name in hidden.values() if name not in link_keys]
    linked = link.extended("join", linking, Compute(columns={}, drop=spent))
    lost = len(link) - len(linked)
    notes = [f"{counted(lost, 'row')} of {link.name} led to no row of {other.name}."] if lost else []
    if repeat := repeated_key(link.query, [sql.column(name) for name in hidden.values()]):
        notes.append(f"A link counts as often as {link.name} lists it, and {repeat}.")
    table, linked = table.beside(linked)
    keys = _comparable_keys(table, linked, [(ours, linked.field(hidden[theirs.name])) for ours, theirs in to_link])
    return _joined(table, linked, keys, options, f"{other.name} through {link.name}", notes)


def _joined(
    table: LazyTable, other: LazyTable, keys: _Keys, options: JoinOptions, title: str, notes: list[str]
) -> LazyTable:
    key = listing(keys.own_names)
    if options.relation in ("1:1", "1:n") and (repeat := repeated_key(table.query, keys.own)):
        looser = "n:1" if options.relation == "1:1" else "n:m"
        cause = f"The relation is {options.relation}, but in {table.name} {repeat}."
        raise UmbelError(cause, "relation", remedy=f"Use {looser}, or deduplicate it.")
    is_to_one = options.relation in ("1:1", "n:1")
    if is_to_one and not options.expands and (repeat := repeated_key(other.query, keys.theirs)):
        cause = f"In {other.name}, {repeat} ({listing(keys.their_names)}), so a row has several partners."
        remedy = "Sum them up with {}, repeat the row for each with {expand}, or deduplicate that table."
        raise UmbelError(cause, "relation", remedy=Hint(remedy, flag("relation", "1:n")))
    unmatched, pairs, unused = _count_matches(table, other, keys)
    if not pairs:
        sides = ((table, keys.own_names[0]), (other, keys.their_names[0]))
        examples = " ".join(f"{side.name} has {_some_values(side, name)}." for side, name in sides)
        raise UmbelError(f"No row of {table.name} has a partner in {title} by {key}. {examples}", "on")
    if options.expands and pairs > MOST_ROWS:
        raise UmbelError(
            f"The join would make {pairs:,} rows; the limit is {MOST_ROWS:,}.", "on", remedy="Check its key."
        )
    fills: dict[str, Cell] = {}
    if summed := not is_to_one and not options.expands:
        other, theirs, fills, remarks = _summed_up(other, keys, options)
        names, notes = [name for name in other.columns if sql.column(name) not in theirs], [*notes, *remarks]
    else:
        theirs = keys.theirs
        others = [name for name in other.columns if name not in keys.their_names]
        names = others if options.columns is None else other.outline.pick_all(options.columns)
    if _has_group_figures(table, other, keys):
        table, other = table.beside(frozen(other, f"groups of {table.plan.source.name}"))
        notes.append("The groups' figures are learned: a model gives new rows these, and does not work out others.")
    columns: dict[str, str] = {}
    for name in names:
        columns[table.free_name(options.prefix + name, columns)] = name
    if clashes := [f"{options.prefix}{old} as {new}" for new, old in columns.items() if new != options.prefix + old]:
        notes.append(
            Hint("Names were taken, so the join brings {}. {prefix} names them otherwise.", listing(clashes, 6))
        )
    if unmatched:
        filling = "have counts and sums of 0, and blanks otherwise" if summed else "have blanks"
        fate = filling if options.keeps_unmatched else "were left out"
        notes.append(f"{unmatched:,} of {counted(len(table), 'row')} have no partner in {title}, and {fate}.")
    if unused:
        notes.append(f"{counted(unused, 'row')} of {title} matched no row.")
    if other.plan.source.name != table.plan.source.name and isinstance(other.root, Table) and other.root.geometry:
        notes.append(f"The shapes of {other.name} are not brought along. To keep them, join to the map.")
    if options.expands:
        notes.append(f"The {len(table):,} rows became {pairs + (unmatched if options.keeps_unmatched else 0):,}.")
    operation = Join(
        other=other.plan,
        on=list(zip(keys.own, theirs, strict=True)),
        columns=columns,
        fills={new: fills[old] for new, old in columns.items() if old in fills},
        keeps_unmatched=options.keeps_unmatched,
        expands=options.expands,
    )
    relation = f"{options.relation}, summed up" if summed else options.relation
    manner = "a row for each pair" if options.expands else relation
    return table.with_stage("join", f"Joined {title} by {key} ({manner}).", operation, notes=notes)


def _has_group_figures(table: LazyTable, other: LazyTable, keys: _Keys) -> bool:
    """Whether each row is to get figures that were worked out from other rows of its own table."""
    sums_up = any(isinstance(operation, Aggregate) for operation in other.plan.operations())
    return sums_up and other.plan.source.name == table.plan.source.name and bool(repeated_key(table.query, keys.own))


def _some_values(table: LazyTable, name: str) -> str:
    return listing(str(cell) for cell, _ in frequencies(table.query, sql.column(name), 3)) or "only blanks"


def _summed_up(
    other: LazyTable, keys: _Keys, options: JoinOptions
) -> tuple[LazyTable, list[str], dict[str, Cell], list[str]]:
    """The other table with one row for each key; those keys; and the columns that are 0 for a row with no partner."""
    if options.columns is not None:
        needed = dict.fromkeys([*keys.their_names, *other.outline.pick_all(options.columns)])
        other = other.extended("join", Select(columns={name: name for name in needed}))
    columns, notes = summaries(other, keys.their_names, options.aggregate)
    by = {free_name(f"key {index}", [*other.columns, *columns]): key for index, key in enumerate(keys.theirs)}
    grouped = other.extended("join", Compute(columns=by), Aggregate(by=list(by), columns=columns))
    fills: dict[str, Cell] = {
        name: 0 for name, (function, of) in columns.items() if function in ZERO_WITH_NO_ROWS or of.startswith("CASE")
    }
    return grouped, list(map(sql.column, by)), fills, notes


def _with_exact_keys(
    table: LazyTable, other: LazyTable, on: Sequence[str] | None, option: str
) -> tuple[LazyTable, LazyTable]:
    """Where numbers would confuse two keys, both tables have them as text."""
    pairs = [
        (ours, theirs)
        for ours, theirs in _key_fields(table, other, on, option)
        if any(are_codes(*side) or are_rounded(*side) for side in ((table, ours), (other, theirs)))
        or any(are_codes_as(*side) for side in ((table, ours, theirs.type), (other, theirs, ours.type)))
    ]
    return as_written(table, [ours for ours, _ in pairs], "join"), as_written(other, [its for _, its in pairs], "join")


def _key_fields(table: LazyTable, other: LazyTable, on: Sequence[str] | None, option: str) -> list[tuple[Field, Field]]:
    if on is None:
        shared = [name for name in table.columns if name.casefold() in {theirs.casefold() for theirs in other.columns}]
        likely = shared if len(shared) == 1 else [name for name in shared if is_named_as_code(name)]
        if len(likely) != 1:
            have = f"share the columns {listing(shared)}" if shared else "share no column's name"
            cause = f"{table.name} and {other.name} {have}."
            raise UmbelError(cause, option, remedy=Hint("Name the key with {} KEY, or OWN=OTHER.", flag(option)))
        return [(table.field(likely[0]), other.field(likely[0]))]
    if not (names := key_names(table.outline, other.outline, on)):
        raise UmbelError("The key names no column.", option)
    return [(table.field(own), other.field(theirs)) for own, theirs in names]


def _comparable_keys(table: LazyTable, other: LazyTable, fields: list[tuple[Field, Field]]) -> _Keys:
    own, theirs = zip(*(_comparable((table, ours), (other, its)) for ours, its in fields), strict=True)
    return _Keys(list(own), list(theirs), [ours.name for ours, _ in fields], [its.name for _, its in fields])


def _comparable(*sides: tuple[LazyTable, Field]) -> list[str]:
    """Two files may write one key in another letter case, or with and without its leading zeros."""
    fields = [field for _, field in sides]
    if all(field.type == "text" for field in fields):
        looser = [without_point_zero("LOWER(@)")] if any(_has_point_zero(*side) for side in sides) else []
        for template in (*looser, "LOWER(@)"):
            terms = [template.replace("@", field.sql) for field in fields]
            if not any(confuses(*side, term) for side, term in zip(sides, terms, strict=True)):
                return terms
        return [field.sql for field in fields]
    if fields[0].type == fields[1].type or all(field.is_number for field in fields):
        return [field.sql for field in fields]
    typed = next(field for field in fields if field.type != "text")
    if all(field.type != "text" for field in fields):
        both = " and ".join(f"'{shorten(field.name)}' ({field.type})" for field in fields)
        raise UmbelError(f"The keys {both} cannot be compared.", "on")
    template = {
        "integer": r"CASE WHEN REGEXP_MATCHES({0}, '^[-+]?[0-9]{{1,18}}$') THEN CAST({0} AS BIGINT) END",
        "number": "TRY_CAST({0} AS DOUBLE)",
        "date": "TRY_CAST({0} AS TIMESTAMP)",
        "boolean": "TRY_CAST({0} AS BOOLEAN)",
    }[typed.type]
    return [template.format(field.sql) if field.type == "text" else field.sql for field in fields]


def _has_point_zero(table: LazyTable, field: Field) -> bool:
    """As when whole numbers have been saved from a column of fractions."""
    return bool(count_where(table.query, f"REGEXP_MATCHES({field.sql}, '^[0-9]+[.,]0$')"))


def _count_matches(table: LazyTable, other: LazyTable, keys: _Keys) -> tuple[int, int, int]:
    """The rows with no partner, the pairs, and the other table's rows with no partner."""
    indices = range(len(keys.own))

    def counts(side: LazyTable, expressions: list[str]) -> str:
        named = ", ".join(f"{key} AS umbel_{index}" for index, key in enumerate(expressions))
        listed = ", ".join(f"umbel_{index}" for index in indices)
        rows = f"(SELECT {named} FROM {side.query.table}) AS umbel_keys"
        return f"(SELECT {listed}, COUNT(*) AS umbel_count FROM {rows} GROUP BY {listed})"

    alike = " AND ".join(f"umbel_own.umbel_{index} = umbel_other.umbel_{index}" for index in indices)
    both = replace(table.query, relations={**table.query.relations, **other.query.relations})
    ((matched, pairs, theirs),) = both.ask(
        "SELECT SUM(umbel_own.umbel_count), SUM(CAST(umbel_own.umbel_count AS DOUBLE) * umbel_other.umbel_count), "
        "SUM(umbel_other.umbel_count) "
        f"FROM {counts(table, keys.own)} AS umbel_own JOIN {counts(other, keys.theirs)} AS umbel_other ON {alike}"
    )
    return len(table) - int(matched or 0), int(pairs or 0), len(other) - int(theirs or 0)
