"""Replaces values with the concepts that they fall under."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from umbel.core.errors import UmbelError, counted, listing, pick_name, shorten
from umbel.lazy import sql
from umbel.lazy.cells import Facts, name_of
from umbel.lazy.concepts import MOST_CONCEPTS, Concepts
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Compute, Lookup
from umbel.lazy.statistics import frequencies
from umbel.lazy.table import LazyTable
from umbel.tables.inference.column_types import fold_case

_PERIODS = ("day", "week", "month", "quarter", "year")


def concepts_from(groups: Mapping[str, str]) -> Concepts:
    """Reads GROUP=a,b."""
    ancestors: dict[str, tuple[str, ...]] = {}
    for group, members in groups.items():
        for member in filter(None, map(str.strip, members.split(","))):
            if (earlier := ancestors.setdefault(member, (group,))) != (group,):
                both = f"'{shorten(earlier[0])}' and '{shorten(group)}'"
                raise UmbelError(f"'{shorten(member)}' is in both {both}.", "groups")
    if not ancestors:
        raise UmbelError("The groups have no members.", "groups")
    return Concepts(ancestors, ())


def generalise(
    table: LazyTable, field: Field, concepts: Concepts, level: str | None, most: int | None, name: str, notes: list[str]
) -> LazyTable:
    """A value that the hierarchy lacks stays as it is."""
    counts = dict(frequencies(table.query, field.sql, MOST_CONCEPTS))
    paths = _paths(field, concepts, list(counts))
    if not paths.keys() & counts.keys():
        ours, theirs = listing(map(name_of, counts), 3) or "only blanks", listing(concepts.ancestors, 3)
        examples = f"The column has {ours}; the hierarchy has {theirs}."
        raise UmbelError(f"No value of '{shorten(field.name)}' is in the hierarchy. {examples}", "column")
    steps = _steps(concepts, level) if most is None else _climb(paths, counts, concepts.height, most)
    concept_of = {value: path[min(steps, len(path) - 1)] for value, path in paths.items()}
    working, listed = table.free_name("concept"), ", ".join(map(sql.value, concept_of))
    lookup = Lookup(on=field.sql, keys=list(concept_of), columns={working: list(concept_of.values())})
    merge = Compute(columns={name: f"COALESCE({sql.column(working)}, CAST({field.sql} AS TEXT))"}, drop=[working])
    sizes = defaultdict[str, float](int)
    for value, count in counts.items():
        sizes[concept_of.get(value, name_of(value))] += count
    if absent := [name_of(value) for value in counts if value not in concept_of]:
        notes = [*notes, f"Left as they are, not being in the hierarchy: {listing(absent, 8)}."]
    goal = f"to {shorten(concepts.levels[steps - 1])}" if concepts.levels and steps else f"by {counted(steps, 'level')}"
    largest = sorted(sizes, key=lambda concept: -sizes[concept])[:100]
    facts: dict[str, Facts] = {"Concepts": [{name: concept, "rows": sizes[concept]} for concept in largest]}
    account = f"Generalised {shorten(field.name)} {goal}: {len(counts):,} values became {len(sizes):,}."
    flags = {f"{field.name} is not in the hierarchy": f"{field.sql} NOT IN ({listed})"}
    return table.with_stage(
        "generalise", account, lookup, merge, learned=most is not None, flags=flags, notes=notes, facts=facts
    )


def _paths(field: Field, concepts: Concepts, present: list[Any]) -> dict[Any, tuple[str, ...]]:
    """From each value, as the column has it or would have it, up to the top."""
    paths: dict[Any, tuple[str, ...]] = {}
    spellings = {fold_case(name_of(value)): value for value in present}
    for word, ancestors in concepts.ancestors.items():
        value = spellings.get(fold_case(word), word if field.type == "text" else _number(word, field))
        if value is not None and (value not in paths or word == value):
            paths[value] = (name_of(value), *ancestors)
    return paths


def _number(word: str, field: Field) -> float | None:
    try:
        return int(word) if field.type == "integer" else float(word) if field.type == "number" else None
    except ValueError:
        return None


def _steps(concepts: Concepts, level: str | None) -> int:
    if level is None or (level.isdecimal() and level not in concepts.levels):
        if not 1 <= (steps := int(level or 1)) <= concepts.height:
            raise UmbelError(f"The hierarchy has {counted(concepts.height, 'level')} above its values.", "level")
        return steps
    if not concepts.levels:
        raise UmbelError("This hierarchy's levels have no names.", "level", remedy="Say how many to go up, such as 1.")
    return 1 + concepts.levels.index(pick_name(level, concepts.levels, "level"))


def _climb(paths: Mapping[Any, tuple[str, ...]], counts: Mapping[Any, float], height: int, most: int) -> int:
    for steps in range(height + 1):
        left = {
            paths[value][min(steps, len(paths[value]) - 1)] if value in paths else name_of(value) for value in counts
        }
        if len(left) <= most:
            return steps
    raise UmbelError(f"Even the top of the hierarchy leaves {len(left):,} values.", "most")


def to_periods(table: LazyTable, field: Field, level: str | None, most: int | None, name: str) -> LazyTable:
    """A date becomes the first day of its period."""
    starts = {period: f"DATE_TRUNC('{period.upper()}', {field.sql})" for period in _PERIODS}
    period = pick_name(level or "month", _PERIODS, "level")
    if most is not None:
        sizes = table.query.totals([f"COUNT(DISTINCT {start})" for start in starts.values()])
        if not (period := next((unit for unit, size in zip(starts, sizes, strict=True) if size <= most), "")):
            raise UmbelError(f"Even years leave {sizes[-1]:,} values.", "most")
    account = f"Generalised {shorten(field.name)} to its {period}."
    operation = Compute(columns={name: starts[period]})
    return table.with_stage("generalise", account, operation, learned=most is not None)
