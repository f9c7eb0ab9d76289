"""Divides rows for training and testing."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.output import write_together
from umbel.prepare.lazy_table import LazyTable
from umbel.prepare.plans.operations import Compute, Filter
from umbel.prepare.plans.plan import Stage
from umbel.prepare.sampling.likeness import likeness
from umbel.prepare.sampling.lottery import apportioned, lottery
from umbel.prepare.statistics import counts_where
from umbel.prepare.writing import write_file
from umbel.tables.lazy import sql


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
        return {
            "train": len(self.train),
            "test": len(self.test),
            "facts": self.test.summary["facts"],
            "notes": self.notes,
        }

    def save(self, dir: str | os.PathLike[str]) -> None:
        """Write train.csv and test.csv to a folder."""
        folder, parts = Path(dir).expanduser(), {"train.csv": self.train, "test.csv": self.test}
        write_together(
            folder, {name: partial(write_file, part, "csv") for name, part in parts.items()}, self.train.paths
        )
        self.written = [folder / name for name in parts]

    def __rich__(self) -> Any:
        return self.test.__rich__()

    def __repr__(self) -> str:
        return repr(self.test)


def split(
    table: LazyTable, share: float, by: list[str] | None, group: str | None, order: str | None, seed: int
) -> Split:
    if order:
        is_test, manner = _latest(table, order, share), f", the last by {shorten(table.field(order).name)}"
    else:
        draw = lottery(table, by, group, seed)
        whole = sum(draw.sizes)
        (is_test,) = draw.below([apportioned(min(max(round(share * whole), 1), whole - 1), draw.sizes)])
        manner = f", stratified by {listing(by)}" if by else f", whole groups of {shorten(group)}" if group else ""
    (tested,) = counts_where(table.query, [is_test])
    if not 0 < tested < len(table):
        raise UmbelError(f"Cannot split {table.name}: one side would have no rows.")
    filters = Filter(where=f"NOT ({is_test})"), Filter(where=is_test)
    checks, notes = likeness(table, table.preview(filters[1:]), None)
    account = f"Held out {tested:,} of {counted(len(table), 'row')} for testing{manner}."
    train, test = (Stage(step="split", account=account, operations=[one], draws=True) for one in filters)
    findings = {
        "facts": {"The test rows against the whole": checks},
        "notes": [one.replace("sample", "test set", 1) for one in notes] + _leaks(table),
    }
    return Split(table.then(train), table.then(test.model_copy(update=findings)))


def _leaks(table: LazyTable) -> list[str]:
    steps = listing(dict.fromkeys(stage.step for stage in table.plan.stages if stage.learned))
    return [f"The test rows took part in what {steps} learned. For a fair test, split first."] * bool(steps)


def _latest(table: LazyTable, order: str, share: float) -> str:
    """Rows of one time stay together, so that no test row is as early as a training row."""
    field = table.field(order)
    if field.type == "text":
        raise UmbelError(
            f"'{shorten(field.name)}' is text, which does not order rows in time. {field.remark}".strip(), "order"
        )
    if blanks := counts_where(table.query, [f"{field.sql} IS NULL"])[0]:
        raise UmbelError(
            f"'{shorten(field.name)}' is blank in {counted(blanks, 'row')}. Filter them out first.", "order"
        )
    last = min(max(len(table) - round(share * len(table)), 1), len(table)) - 1
    ((cut,),) = table.query.ask(
        f"SELECT {field.sql} FROM {table.query.table} ORDER BY {field.sql} LIMIT 1 OFFSET {last}"
    )
    is_latest = table.query.totals([f"MAX({field.sql})"])[0] == cut
    return f"{field.sql} {'>=' if is_latest else '>'} {sql.value(cut)}"


def folds(table: LazyTable, k: int, by: list[str] | None, group: str | None, name: str, seed: int) -> LazyTable:
    if name.casefold() in map(str.casefold, table.columns):
        raise UmbelError(f"There is already a column '{shorten(name)}'. Choose another --name.", "name")
    draw = lottery(table, by, group, seed)
    if k > sum(draw.sizes):
        raise UmbelError(f"Cannot make {k:,} folds of {counted(sum(draw.sizes), 'group' if group else 'row')}.", "k")
    # Dealt like cards, the deal going on from one stratum to the next, so that all sizes differ by one at most.
    dealt = (np.cumsum([0, *draw.sizes])[:, None] + k - 1 - np.arange(k)) // k
    ends = np.diff(dealt, axis=0).cumsum(axis=1).T[:-1].tolist()
    fold = sql.cases(((condition, str(number)) for number, condition in enumerate(draw.below(ends), 1)), str(k))
    manner = f", stratified by {listing(by)}" if by else f", keeping each {shorten(group)} whole" if group else ""
    operation = Compute(columns={name: fold}, aside={name: "the fold"})
    return table.then(
        Stage(step="folds", account=f"Dealt the rows into {k} folds{manner}.", operations=[operation], draws=True)
    )
