"""Finds the rows that belong to one subject, such as a patient's visits, which a fair test keeps on one side."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from umbel.columns.kinds import MOST_LEVELS, kind_of, words_of
from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, shorten
from umbel.core.hints import Hint, flag
from umbel.core.kinds import Kind
from umbel.core.outline import NO_GROUP
from umbel.lazy import sql
from umbel.lazy.cells import Cell
from umbel.lazy.fetching import keys_of, spread_sample
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Lookup
from umbel.lazy.plans.plan import Operation
from umbel.lazy.query import Query
from umbel.lazy.table import LazyTable
from umbel.methods.grouping import filled_down, lie_close
from umbel.results.evaluation.row_sets import (
    extended,
    join_min_by,
    joint_key,
    leaves_alone,
    makes_new_rows,
    origin_sql,
    stage_inputs,
)
from umbel.tables.table import Column

_PEOPLE = {"patient", "subject", "subj", "participant", "respondent", "person", "individual", "customer", "cust"}
_PEOPLE |= {"client", "user", "member", "student", "pupil", "employee", "speaker", "author", "donor", "applicant"}
_PEOPLE |= {"borrower", "visitor", "player", "household", "family", "animal", "mouse", "rat", "email", "mrn", "ssn"}
_KEYS = {"id", "uuid", "guid", "uid", "pid", "identifier", "key", "account", "acct"}
_LABELS = {"no", "nr", "num", "nbr", "number", "code", "ref", "name", "hash"}  # a key only after one of _PEOPLE
_CLASSES = {"type", "category", "class", "status", "kind", "level", "segment", "code"}
_LABELLING = _CLASSES - {"code"} | {"label", "cluster", "target", "species", "group", "y"}
_NUMBERED = r"^[A-Za-z_#-]+ ?[0-9]+$"
_TOKEN = r"^([0-9a-fA-F-]{16,}|[^@ ]+@[^@ ]+)$"  # a UUID, a hash or an email address

# The fewest values that make a column an identifier, and not a category, by how plainly its name says so.
_FEWEST_OF_A_PERSONS_KEY, _FEWEST_PEOPLE, _FEWEST_VALUES = 3, 10, 20
_MOST_ROWS_OF_A_CODE, _ROWS_FOR_CODES, _MOST_COMPARED = 20, 2000, 20


MIXES_SUBJECTS = "mixes_subjects"


@dataclass(frozen=True)
class Subjects:
    """A column that says whose each row is. A row that is blank there is a subject of its own."""

    name: str
    table: LazyTable  # has the column as it came, which a later step may have dropped or changed
    is_guess: bool
    may_be_input: bool = False  # it is a number that only behaves like an identifier
    is_restored: bool = False  # its cells were filled down, or kept from before a step that cannot be replayed

    def is_intact_in(self, table: LazyTable) -> bool:
        later = table.plan.stages[len(self.table.plan.stages) :]
        return not self.is_restored and all(leaves_alone(stage, self.name) for stage in later)

    def of_other(self, table: LazyTable) -> "Subjects | None":
        """The same column of other rows, if they have it."""
        holder = _holders(table).get(self.name)
        if holder is None:
            return _inherited(table, self.name)
        return _filled_down(holder, self.name) if self.is_restored else Subjects(self.name, holder, self.is_guess)

    def brought(self, table: LazyTable, name: str) -> Operation:
        """Adds the column, under this name, to a table that was made from the same rows."""
        return join_min_by(
            self.table, origin_sql(self.table.query), sql.column(self.name), name, origin_sql(table.query)
        )


def grouping_note(name: str) -> str:
    return Hint(
        "'{}' repeats like an identifier, so the rows of each of its values stay together. {group} names another"
        " column, and {} turns this off.",
        shorten(name),
        flag("group", NO_GROUP),
    )


def is_off(group: str | None, columns: Collection[str]) -> bool:
    return bool(group) and str(group).casefold() == NO_GROUP and NO_GROUP not in map(str.casefold, columns)


def find_subjects(
    table: LazyTable, group: str | None, id: str | None = None, but: Collection[str] = ()
) -> Subjects | None:
    """By the column that `group` names, or else by a repeated identifier. `but` are columns that have another part."""
    if is_off(group, table.columns):
        return None
    holders = _holders(table)
    if group:
        name = table.field(group).name
        if name in but:
            raise UmbelError(f"'{shorten(name)}' is the class, so it cannot be the group too.", "group")
        return Subjects(name, holders[name], False)
    if id and (name := table.outline.pick(id)) not in but and _repeated_values(holders[name].query, name) > 1:
        return Subjects(name, holders[name], True)
    if (inherited := _inherited(table)) and inherited.name not in but:
        return inherited
    candidates = []
    for holder in dict.fromkeys(holders.values()):
        ranks = _identifiers(holder.query, [column for column in holders if holders[column] is holder])
        candidates += [(rank, Subjects(name, holder, True)) for name, rank in ranks.items() if name not in but]
    if not candidates:
        guesses = (_by_evidence(holder, holders, but) for holder in dict.fromkeys(holders.values()))
        return next(filter(None, guesses), None)
    # The finest of the most plainly named, and then whatever holds it whole, as a family does its members.
    best, *others = (subjects for rank, subjects in sorted(candidates, key=lambda pair: pair[0], reverse=True))
    plainest = max(rank for rank, _ in candidates)[:2]
    for other in others[: sum(rank[:2] == plainest for rank, _ in candidates) - 1]:
        best = other if other.table is best.table and _nests(best.table.query, best.name, other.name) else best
    return best


def _by_evidence(table: LazyTable, holders: dict[str, LazyTable], but: Collection[str]) -> Subjects | None:
    """A column whose rows lie close in the measurements, or else one that is set aside as an identifier and repeats."""
    if table.query.spread > 1 or not len(table):
        return None
    usable = (column for column in spread_sample(table.query) if not column.aside and column.name not in but)
    sample = [(column, kind_of(column)) for column in usable]
    measured = [column for column, verdict in sample if verdict.kind == Kind.MEASUREMENT][:_MOST_COMPARED]
    candidates: list[tuple[bool, int, str, bool, bool]] = []
    for column, (kind, count) in ((column, (verdict.kind, verdict.distinct)) for column, verdict in sample):
        if holders.get(column.name) is not table or column.doubt or column.is_date or count < _FEWEST_PEOPLE:
            continue
        cells, is_amount = cells_of(column), column.is_number and kind != Kind.ID
        if kind in (Kind.YEAR, Kind.DATE) or (cells % 1 > 0).any() or _LABELLING & {*words_of(column.name)[-1:]}:
            continue
        share, others = len(cells) / len(table), [other.numbers for other in measured if other is not column]
        runs = filled_down(cells) if share == 1 else None
        # A server's sample only stands in for its rows, a column at a time.
        if len(others) > 1 and not table.query.server:
            is_ordered = is_amount or runs is not None
            if lie_close(cells if runs is None else runs, np.column_stack(others), is_ordered, share):
                candidates.append((True, count, column.name, is_amount and runs is None, runs is not None))
                continue
        is_key = kind == Kind.ID and not _LABELLING & {*words_of(column.name)} and np.isnan(cells).mean() < 0.5
        if is_key and _repeated_values(table.query, column.name):
            candidates.append((False, count, column.name, False, False))
    if not candidates:
        return None
    *_, name, is_amount, is_merged = max(candidates, key=lambda entry: (not entry[3], entry[0], entry[1]))
    return _filled_down(table, name) if is_merged else Subjects(name, table, True, is_amount)


def cells_of(column: Column) -> Floats:
    """Numbers, or codes for other values, with NaN for a blank."""
    if column.is_number or column.is_date:
        return column.numbers
    codes = column.categories[0]
    return np.where(codes < 0, np.nan, codes)


def _names_by_origin(table: LazyTable, name: str) -> dict[int, Cell]:
    terms = {"key": origin_sql(table.query), "name": f"CAST({sql.column(name)} AS TEXT)"}
    keys, names = table.query.fetch(terms).columns
    return dict(sorted(zip(keys.to_pylist(), names.to_pylist(), strict=True), key=lambda pair: pair[0]))


def _restored(table: LazyTable, name: str, cells: dict[int, Cell]) -> Subjects:
    lookup = Lookup(on=origin_sql(table.query), keys=list(cells), columns={name: list(cells.values())})
    return Subjects(name, extended(table, lookup), True, is_restored=True)


def _filled_down(table: LazyTable, name: str) -> Subjects:
    cells, last = _names_by_origin(table, name), None
    for key, cell in cells.items():
        cells[key] = last = last if cell is None else cell
    return _restored(table, name, cells)


def dropped_subjects(table: LazyTable) -> tuple[str, list[Cell]] | None:
    """The name of the subjects' column and each row's cell, if the table does not show them any more."""
    if not (table.plan.source.subjects or _has_lost_cells(table)):
        return None
    if not (subjects := find_subjects(table, None)) or subjects.is_intact_in(table):
        return None
    names = _names_by_origin(subjects.table, subjects.name)
    return subjects.name, [names.get(key) for key in (keys_of(table.query) // table.query.spread).tolist()]


def _has_lost_cells(table: LazyTable) -> bool:
    return not all(leaves_alone(stage, name) for stage in table.plan.stages for name in table.plan.source.types)


def _inherited(table: LazyTable, name: str | None = None) -> Subjects | None:
    """The subjects that `dropped_subjects` kept."""
    if not (kept := table.plan.source.subjects) or name not in (None, kept[0]):
        return None
    if any(makes_new_rows(operation) for stage in table.plan.stages for operation in stage.operations):
        return None
    return _restored(stage_inputs(table)[0], kept[0], dict(enumerate(kept[1])))


def _holders(table: LazyTable) -> dict[str, LazyTable]:
    """For each column that these rows ever had, a table with its cells as they were before any fitted step."""
    tables, holders = stage_inputs(table), dict[str, LazyTable]()
    for stage, after in zip([None, *table.plan.stages], tables, strict=True):
        if stage and any(map(makes_new_rows, stage.operations)):
            holders = {}
        rewritten = [name for name in after.columns if stage and not stage.learned and not leaves_alone(stage, name)]
        holders = dict.fromkeys(after.columns, after) | holders | dict.fromkeys(rewritten, after)
    return holders


def _identifiers(query: Query, names: list[str]) -> dict[str, tuple[int, bool, int]]:
    """Those that repeat, each with how plainly it names a subject, whether most rows have it, and its size."""
    fields = [query.fields[name] for name in names if query.fields[name].type in ("integer", "number", "text")]
    fields = [field for field in fields if not field.aside and not field.doubt]
    unnamed = [field for field in fields if field.type == "text" and not _plainness(field.name)]
    codes, identifiers = _holding_codes(query, unnamed), {}
    for field in (field for field in fields if field in codes or _plainness(field.name)):
        if not (count := _repeated_values(query, field.name)):
            continue
        plainness, words = _plainness(field.name), _name_words(field.name)
        if plainness == 2:
            is_keyed = words[-1] not in _PEOPLE or field.is_number or _holding_codes(query, [field])
            is_identifier = count >= (_FEWEST_OF_A_PERSONS_KEY if is_keyed else _FEWEST_PEOPLE)
        elif plainness == 1:
            is_identifier = count >= (_FEWEST_PEOPLE if len(words) == 1 else _FEWEST_VALUES)
        else:
            is_identifier = count > MOST_LEVELS or count >= max(_FEWEST_VALUES, query.size / _MOST_ROWS_OF_A_CODE)
        if is_identifier and not (field.type == "number" and _has_fractions(query, field)):
            is_usual = 2 * query.totals([f"COUNT({field.sql})"])[0] > query.size
            identifiers[field.name] = plainness, is_usual, count
    return identifiers


def _name_words(name: str) -> list[str]:
    """`patientid` is two words, and `id_patient` is `patient_id`."""
    words = words_of(name)
    if words and (joined := re.fullmatch(f"({'|'.join(_PEOPLE)})({'|'.join(_KEYS | _LABELS)})", words[-1])):
        return [*words[:-1], *joined.groups()]
    return [*words[1:], "id"] if words[:1] == ["id"] and words[-1] not in _LABELS else words


def _plainness(name: str) -> int:
    """2 if the name says whose row it is, 1 for any other key, and 0 if it says nothing."""
    *rest, last = _name_words(name) or [""]
    before = rest[-1] if rest else ""
    if (last in _PEOPLE and not rest) or (before in _PEOPLE and last in _KEYS | _LABELS):
        return 2
    return int((last in _KEYS and before not in _CLASSES) or (before in _KEYS and last in _LABELS))


def _holding_codes(query: Query, fields: list[Field]) -> list[Field]:
    """Those whose values are all one word and a number, such as P017, or are all tokens."""
    terms = []
    for field in fields:
        stem = f"REGEXP_EXTRACT({field.sql}, '^[^0-9]*')"
        terms += [f"COUNT({field.sql})", f"MIN({stem}) = MAX({stem})"]
        terms += [f"COUNT(CASE WHEN REGEXP_MATCHES({field.sql}, '{form}') THEN 1 END)" for form in (_NUMBERED, _TOKEN)]
    totals = query.sample(_ROWS_FOR_CODES).totals(terms) if terms else []
    each = (totals[start : start + 4] for start in range(0, len(totals), 4))
    return [
        field
        for field, (known, has_one_stem, numbered, tokens) in zip(fields, each, strict=True)
        if known and (tokens == known or (numbered == known and has_one_stem))
    ]


def _repeated_values(query: Query, name: str) -> int:
    """The number of values, or 0 if no two rows share one."""
    column = sql.column(name)
    rows = f"DISTINCT CASE WHEN {column} IS NOT NULL THEN {origin_sql(query)} END" if query.spread > 1 else column
    values, known = query.totals([f"COUNT(DISTINCT {column})", f"COUNT({rows})"])
    return int(values) if values < known else 0


def _has_fractions(query: Query, field: Field) -> bool:
    return bool(query.totals([f"COUNT(CASE WHEN {field.sql} <> FLOOR({field.sql}) THEN 1 END)"])[0])


def _nests(query: Query, inner: str, outer: str) -> bool:
    key, other = sql.column(inner), sql.column(outer)
    strays = f"MIN({other}) <> MAX({other}) OR (COUNT(*) > 1 AND COUNT({other}) < COUNT(*))"
    return not query.ask(f"SELECT {key} FROM {query.table} GROUP BY {key} HAVING {strays} LIMIT 1")


def first_copy(table: LazyTable, name: str) -> Operation | None:
    """Adds the origin of each row's first copy, if there are copies among rows too varied to agree by chance."""
    query, origin = table.query, origin_sql(table.query)
    keys = [field.sql for field in query.fields.values() if not field.aside and table.kinds[field.name] != Kind.ID]
    if len(keys) < 2 or query.spread > 1:
        return None
    ((distinct,),) = query.ask(
        f"SELECT COUNT(*) FROM (SELECT DISTINCT {', '.join(keys)} FROM {query.table}) AS umbel_once"
    )
    if not _FEWEST_PEOPLE <= distinct < query.size:
        return None
    counts = query.totals([f"COUNT(DISTINCT {key})" for key in keys])
    if sum(math.log(count or 1) for count in counts) < 2 * math.log(distinct) or max(counts) < _FEWEST_PEOPLE:
        return None
    return join_min_by(table, joint_key(keys), origin, name)


def mixes_subjects(table: LazyTable) -> bool:
    """Whether it comes from a split that was asked to put a subject's rows on both sides, as one in time is."""
    return any(stage.step == "split" and (stage.options or {}).get(MIXES_SUBJECTS) for stage in table.plan.stages)
