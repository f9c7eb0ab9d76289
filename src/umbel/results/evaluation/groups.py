"""Tells which of the rows in memory stay in one fold: those of one subject, and the parts and copies of one row."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from umbel.columns.kinds import kind_of
from umbel.core.arrays import Bools, Ints
from umbel.core.errors import counted
from umbel.core.kinds import Kind
from umbel.lazy import sql
from umbel.lazy.fetching import keys_of
from umbel.lazy.table import LazyTable
from umbel.methods.grouping import codes_of, copies_in, filled_down, gives_class_away, merged_groups, shares_class
from umbel.methods.training_set import TrainingSet
from umbel.results.evaluation.refit import fitted_stages
from umbel.results.evaluation.row_sets import RowSet, origin_sql, stage_inputs
from umbel.results.evaluation.subjects import Subjects, cells_of, grouping_note
from umbel.tables.table import Column, Table

_COMPARED = (Kind.MEASUREMENT, Kind.CATEGORY, Kind.YEAR)


@dataclass(frozen=True)
class FoldGroups:
    origins: Ints  # sorted, each once
    groups: Ints | None = None  # of each origin; None if each is on its own
    column: str | None = None  # that names the subjects
    notes: list[str] = field(default_factory=list)

    def of(self, origins: Ints) -> Ints | None:
        """A code for each row's group, or None if every row is alone in one."""
        if self.groups is None:
            return merged_groups([origins])
        positions, is_known = _look_up(self.origins, origins)
        return np.where(is_known, self.groups[positions], len(self.origins) + origins)


def origins_of(table: LazyTable) -> Ints:
    if isinstance(table.root, Table) and not table.plan.stages:
        return np.arange(len(table.root))
    return keys_of(table.query) // table.query.spread


def _narrowed(table: LazyTable, origins: Ints) -> LazyTable:
    """So that a sample of a large table does not fetch it all."""
    return RowSet.of_origins(np.unique(origins).tolist()).within(table) if len(table) > 2 * len(origins) else table


def subject_names(subjects: Subjects, origins: Ints) -> np.ndarray:
    """Each row's subject as text, or None."""
    names, positions = _fetch_subjects(subjects, origins)
    return np.asarray(names.take(positions).to_numpy(zero_copy_only=False))


def _fetch_subjects(subjects: Subjects, origins: Ints) -> tuple[Any, Ints]:
    query = _narrowed(subjects.table, origins).query
    keys, names = query.fetch({"key": origin_sql(query), "name": f"CAST({sql.column(subjects.name)} AS TEXT)"}).columns
    return names.combine_chunks(), _look_up(np.asarray(keys), origins)[0]


def _look_up(known: Ints, keys: Ints) -> tuple[Ints, Bools]:
    positions = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    return positions, known[positions] == keys


def fold_groups_of(
    source: LazyTable,
    subjects: Subjects | None,
    origins: Ints,
    classes: Ints,
    ignore: Collection[str],
    table: Table | None = None,
) -> FoldGroups:
    """For the rows with these origins and classes. `ignore` are no inputs; `table` is the source, if it was fetched."""
    origins, firsts = np.unique(origins, return_index=True)
    classes, raw = classes[firsts], _before_fitting(source)
    if table is None or raw is not source:
        table = (raw := _narrowed(raw, origins)).as_table(in_own_units=False)
    rows = _look_up(origins_of(raw), origins)[0]
    name, codes, notes = None, None, list[str]()
    if subjects:
        names, positions = _fetch_subjects(subjects, origins)
        name, codes = subjects.name, codes_of(np.asarray(names.dictionary_encode().indices.take(positions), float))
        notes = [grouping_note(name)] if subjects.is_guess else []
    inputs = (column for column in table.columns if column.name not in (*ignore, name) and not column.aside)
    columns = [(column, kind_of(column).kind) for column in inputs]
    copies = _copies(columns, rows, classes)
    if codes is None or (subjects and subjects.is_guess and not shares_class(codes, classes)):
        originals = slice(None) if copies is None else np.sort(np.unique(copies, return_index=True)[1])
        for column, kind in columns:
            runs = filled_down(cells := cells_of(column))
            cells = (cells if runs is None else runs)[rows]
            if gives_class_away(cells[originals], classes[originals], kind == Kind.CATEGORY, column.is_date):
                if codes is None or _count(merged_groups([codes, codes_of(cells)])) < _count(codes):
                    name, codes, notes = column.name, codes_of(cells), [grouping_note(column.name)]
                break
    groups = merged_groups([codes, copies])
    if copies is not None and (codes is None or _count(groups) < _count(codes)):
        repeats = counted(len(copies) - _count(copies), "row")
        notes.append(f"{repeats} with the same inputs as an earlier one stayed in its fold.")
    return FoldGroups(origins, groups, name, notes)


def _copies(columns: list[tuple[Column, Kind]], rows: Ints, classes: Ints) -> Ints | None:
    if not (compared := [(column, kind) for column, kind in columns if kind in _COMPARED]):
        return None
    values = np.column_stack([cells_of(column)[rows] for column, _ in compared])
    is_category = np.array([kind == Kind.CATEGORY for _, kind in compared])
    return copies_in(TrainingSet(values, is_category, classes, np.ones(len(classes))))


def _count(codes: Ints | None) -> int:
    return 0 if codes is None else len(np.unique(codes))


def _before_fitting(source: LazyTable) -> LazyTable:
    """Bins and components would hide that rows are copies, or of one subject."""
    if not (positions := fitted_stages(source)):
        return source
    tables = stage_inputs(source)
    return next(table for table in tables[positions[0] :] if table.query.regrouped == source.query.regrouped)
