"""Finds the rows that belong to one subject, such as a patient's visits, which a fair test keeps on one side."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from umbel.core.errors import UmbelError, shorten
from umbel.core.kinds import Kind
from umbel.core.outline import NO_GROUP
from umbel.prepare.kinds import MOST_LEVELS, words_of
from umbel.prepare.lazy_table import LazyTable
from umbel.prepare.plans.plan import Operation
from umbel.prepare.sampling.row_sets import joint_key, least_by, leaves_alone, makes_new_rows, origin_sql, stage_inputs
from umbel.tables.lazy import sql
from umbel.tables.lazy.query import Field, Query

_PEOPLE = {"patient", "subject", "subj", "participant", "respondent", "person", "individual", "customer", "cust"}
_PEOPLE |= {"client", "user", "member", "student", "pupil", "employee", "speaker", "author", "donor", "applicant"}
_PEOPLE |= {"borrower", "visitor", "player", "household", "family", "animal", "mouse", "rat", "email", "mrn", "ssn"}
_KEYS = {"id", "uuid", "guid", "uid", "pid", "identifier", "key", "account", "acct"}
_LABELS = {"no", "nr", "num", "nbr", "number", "code", "ref", "name", "hash"}  # a key only after one of _PEOPLE
_CLASSES = {"type", "category", "class", "status", "kind", "level", "segment", "code"}
_NUMBERED = r"^[A-Za-z_#-]+ ?[0-9]+$"
_TOKEN = r"^([0-9a-fA-F-]{16,}|[^@ ]+@[^@ ]+)$"  # a UUID, a hash or an email address

# The fewest values that make a column an identifier, and not a category, by how plainly its name says so.
_FEWEST_OF_A_PERSONS_KEY, _FEWEST_PEOPLE, _FEWEST_VALUES = 3, 10, 20
_MOST_ROWS_OF_A_CODE, _ROWS_FOR_CODES = 20, 2000


@dataclass(frozen=True)
class Subjects:
    """A column that says whose each row is. A row that is blank there is a subject of its own."""

    name: str
    table: LazyTable  # has the column as it came, which a later step may have dropped or changed
    is_guess: bool

    def is_intact_in(self, table: LazyTable) -> bool:
        return all(leaves_alone(stage, self.name) for stage in table.plan.stages[len(self.table.plan.stages) :])

    def of_other(self, table: LazyTable) -> "Subjects | None":
        """The same column of other rows, if they have it."""
        holder = _holders(table).get(self.name)
        return None if holder is None else Subjects(self.name, holder, self.is_guess)

    def brought(self, table: LazyTable, name: str) -> Operation:
        """Adds the column, under this name, to a table that was made from the same rows."""
        return least_by(self.table, origin_sql(self.table.query), sql.column(self.name), name, origin_sql(table.query))


def grouping_note(name: str) -> str:
    return (
        f"'{shorten(name)}' repeats like an identifier, so the rows of each of its values stay together. "
        f"--group names another column, and --group {NO_GROUP} turns this off."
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
    found = [
        (rank, Subjects(name, holder, True))
        for holder in dict.fromkeys(holders.values())
        for name, rank in _identifiers(holder.query, [one for one in holders if holders[one] is holder]).items()
        if name not in but
    ]
    if not found:
        return None
    # The finest of the most plainly named, and then whatever holds it whole, as a family does its members.
    best, *others = (one for rank, one in sorted(found, key=lambda pair: pair[0], reverse=True))
    plainest = max(rank for rank, _ in found)[:2]
    for other in others[: sum(rank[:2] == plainest for rank, _ in found) - 1]:
        best = other if other.table is best.table and _nests(best.table.query, best.name, other.name) else best
    return best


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
    fields = [one for one in fields if not one.aside and not one.doubt]
    unnamed = [one for one in fields if one.type == "text" and not _plainness(one.name)]
    codes, found = _holding_codes(query, unnamed), {}
    for field in (one for one in fields if one in codes or _plainness(one.name)):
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
            found[field.name] = plainness, is_usual, count
    return found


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
    totals = query.thinned(_ROWS_FOR_CODES).totals(terms) if terms else []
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
    keys = [one.sql for one in query.fields.values() if not one.aside and table.kinds[one.name] != Kind.ID]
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
    return least_by(table, joint_key(keys), origin, name)
