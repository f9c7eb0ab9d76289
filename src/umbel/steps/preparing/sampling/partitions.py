"""Divides rows for training and testing."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Group

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint, flag, sentences
from umbel.core.outline import NO_GROUP
from umbel.core.output import write_together
from umbel.lazy import sql
from umbel.lazy.plans.operations import Compute, Filter
from umbel.lazy.plans.plan import Operation, Stage
from umbel.lazy.table import LazyTable
from umbel.lazy.writing import write_file
from umbel.results.evaluation.refit import Refitting, fitted_steps, is_fitted_filter, without_operations
from umbel.results.evaluation.row_sets import RowSet, extended, join_min_by
from umbel.results.evaluation.subjects import MIXES_SUBJECTS, find_subjects, first_copy, grouping_note, is_off
from umbel.results.evaluation.target import refuse_split
from umbel.steps.preparing.opening import name_taken
from umbel.steps.preparing.reshaping.rows import refuse_blank_order
from umbel.steps.preparing.sampling.likeness import likeness
from umbel.steps.preparing.sampling.stratified import StratifiedDraw, apportioned, stratified_draw


@dataclass
class Split:
    """Also unpacks as `train, test`."""

    train: LazyTable
    test: LazyTable
    written: list[Path] = field(default_factory=list)

    def __iter__(self) -> Iterator[LazyTable]:
        return iter((self.train, self.test))

    @property
    def notes(self) -> list[str]:
        return self.test.notes

    @property
    def summary(self) -> dict[str, Any]:
        facts = self.test.summary["facts"]
        return {"train": len(self.train), "test": len(self.test), "facts": facts, "notes": self.notes}

    def save(self, dir: str | os.PathLike[str], replace: bool = False) -> None:
        """Write train.csv and test.csv to a folder. `replace` overwrites files that Umbel did not write."""
        parts = {"train.csv": self.train, "test.csv": self.test}
        writers = {name: partial(write_file, part, "csv") for name, part in parts.items()}
        self.written = write_together(Path(dir).expanduser(), writers, self.train.paths, result=self, replace=replace)

    def __rich__(self) -> Group:
        sizes = f"The training set has {counted(len(self.train), 'row')}. The test set is shown."
        return Group(self.test.__rich__(), "", sizes)

    def __repr__(self) -> str:
        return repr(self.test)


@dataclass(frozen=True)
class PartitionOptions:
    """How rows are dealt out at random."""

    by: list[str] | None
    group: str | None
    seed: int


@dataclass(frozen=True)
class HeldOut:
    rows: RowSet
    manner: str
    notes: list[str]
    keeps_subjects: bool
    mixes_subjects: bool  # as asked, so a subject's rows may be on both sides


@dataclass(frozen=True)
class _Partitioning:
    draw: StratifiedDraw
    preparing: list[Operation]  # these add the columns that the draw needs
    working: list[str]
    manner: str
    notes: list[str]
    keeps_subjects: bool


def _partitioning(table: LazyTable, options: PartitionOptions) -> _Partitioning:
    """A subject's rows share a ticket, and so do copies of a row."""
    by = table.outline.pick_all(options.by or [])
    subjects = find_subjects(table, options.group, but=() if options.group else by)
    key, stratum = table.free_name("umbel: subject"), table.free_name("umbel: stratum")
    group, preparing, notes = None, list[Operation](), []
    manner = f", stratified by {listing(by)}" if by else ""
    if subjects:
        manner += f", keeping each {shorten(subjects.name)} whole"
        notes += [grouping_note(subjects.name)] if subjects.is_guess else []
        group = subjects.name if subjects.is_intact_in(table) else key
        preparing += [subjects.brought(table, key)] if group == key else []
    elif not options.group and (copies := first_copy(table, key)):
        group, preparing = key, [copies]
        notes.append(
            Hint("Some rows repeat another. Each stays with its original, unless you give {}.", flag("group", NO_GROUP))
        )
    ready = extended(table, *preparing) if preparing else table
    draw = stratified_draw(ready, by, group, options.seed)
    if group and by and sum(draw.sizes) > sum(stratified_draw(ready, None, group, options.seed).sizes):
        # A subject with rows in several strata counts in the rarest of them.
        rank, column = draw.for_each(np.argsort(np.argsort(draw.sizes, kind="stable")).tolist()), sql.column(group)
        rarest = Compute(columns={stratum: f"COALESCE({sql.column(stratum)}, {rank})"})
        preparing += [join_min_by(ready, column, rank, stratum), rarest]
        draw = stratified_draw(extended(table, *preparing), [stratum], group, options.seed)
    working = [name for name in (key, stratum) if name in draw.query.fields]
    return _Partitioning(draw, preparing, working, manner, notes, bool(subjects))


def split_and_refit(table: LazyTable, share: float, options: PartitionOptions, order: str | None) -> Split:
    """The steps before it are fitted again, on the training rows."""
    steps = fitted_steps(table)
    test_rows = held_out(without_operations(table, is_fitted_filter), share, options, order, bool(steps))
    notes = [f"Fitted again, on the training rows alone: {listing(steps)}."] if steps else []
    refuse_split(table.plan)
    return split(Refitting(table).without([test_rows.rows]), test_rows, notes)


def held_out(
    table: LazyTable, share: float, options: PartitionOptions, order: str | None, will_be_refitted: bool
) -> HeldOut:
    def rows_where(is_test: str, preparing: Sequence[Operation] = ()) -> RowSet:
        # A refitted step may change any column, and only the keys stay as they are.
        if preparing or (will_be_refitted and sql.columns_in(is_test)):
            return RowSet.of_table(extended(table, *preparing, Filter(where=is_test)))
        return RowSet(is_test)

    if order:
        manner = f", the last by {shorten(table.field(order).name)}"
        return HeldOut(rows_where(_latest(table, order, share)), manner, [], keeps_subjects=False, mixes_subjects=True)
    deal = _partitioning(table, options)
    total = sum(deal.draw.sizes)
    (is_test,) = deal.draw.below([apportioned(min(max(round(share * total), 1), total - 1), deal.draw.sizes)])
    rows = rows_where(is_test, deal.preparing)
    return HeldOut(rows, deal.manner, deal.notes, deal.keeps_subjects, is_off(options.group, table.columns))


def split(table: LazyTable, test_rows: HeldOut, notes: list[str]) -> Split:
    sides = test_rows.rows.complement().operations(table.query), test_rows.rows.operations(table.query)
    if not 0 < (tested := table.preview(sides[1]).size) < len(table):
        raise UmbelError(f"Cannot split {table.name}: one side would have no rows.")
    checks, differences = likeness(table, table.preview(sides[1]), None)
    if test_rows.keeps_subjects:  # The significance tests take each row as a separate draw.
        checks, differences = [{key: check[key] for key in check if key != "p"} for check in checks], []
    account = f"Held out {tested:,} of {counted(len(table), 'row')} for testing{test_rows.manner}."
    call = {MIXES_SUBJECTS: test_rows.mixes_subjects}
    train, test = (Stage(step="split", account=account, operations=side, draws=True, options=call) for side in sides)
    facts = {"The test rows against the whole": checks}
    notes = [*test_rows.notes, *notes, *(note.replace("sample", "test set", 1) for note in differences)]
    return Split(table.then(train), table.then(test.model_copy(update={"facts": facts, "notes": notes})))


def _latest(table: LazyTable, order: str, share: float) -> str:
    """Rows of one time stay together, so that no test row is as early as a training row."""
    field = table.field(order)
    if field.type == "text":
        raise UmbelError(
            f"'{shorten(field.name)}' is text, which does not order rows in time.", "order", remedy=field.remark
        )
    refuse_blank_order(table, field)
    last = min(max(len(table) - round(share * len(table)), 1), len(table)) - 1
    ((cut,),) = table.query.ask(
        f"SELECT {field.sql} FROM {table.query.table} ORDER BY {field.sql} LIMIT 1 OFFSET {last}"
    )
    is_latest = table.query.totals([f"MAX({field.sql})"])[0] == cut
    return f"{field.sql} {'>=' if is_latest else '>'} {sql.value(cut)}"


def folds(table: LazyTable, k: int, options: PartitionOptions, name: str) -> LazyTable:
    if name.casefold() in map(str.casefold, table.columns):
        raise name_taken(name, "name")
    draw = (deal := _partitioning(table, options)).draw
    if k > (count := sum(draw.sizes)):
        units = counted(count, "group" if count < len(table) else "row")
        raise UmbelError(sentences(f"Cannot make {k:,} folds of {units}.", *deal.notes), "k")
    # Dealt like cards, the deal going on from one stratum to the next, so that all sizes differ by one at most.
    dealt = (np.cumsum([0, *draw.sizes])[:, None] + k - 1 - np.arange(k)) // k
    ends = np.diff(dealt, axis=0).cumsum(axis=1).T[:-1].tolist()
    fold = sql.cases(((condition, str(number)) for number, condition in enumerate(draw.below(ends), 1)), str(k))
    operations = [*deal.preparing, Compute(columns={name: fold}, aside={name: "the fold"}, drop=deal.working)]
    account = f"Dealt the rows into {k} folds{deal.manner}."
    return table.with_stage("folds", account, *operations, draws=True, notes=deal.notes)
