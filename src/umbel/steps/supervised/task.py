"""A table's rows with their target, which is a class or a number."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from umbel.columns.encoding import Input, encode, weights_of
from umbel.columns.roles import ColumnUsage, assign_roles
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, listing, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.training_set import TrainingSet
from umbel.steps.options import column_names
from umbel.tables.table import Table


@dataclass(frozen=True)
class Task:
    target: Input  # a number, or a category whose levels are the classes
    columns: list[str] | None
    ignore: list[str]
    id: str | None
    weight: str | None

    @property
    def noun(self) -> str:
        """What a row needs to be learned from."""
        return "class" if self.target.levels else "target"

    def usages(self, table: Table) -> dict[str, ColumnUsage]:
        """Names that a refitted step has dropped are passed over."""
        named = self.columns and [name for name in self.columns if name in table.by_name]
        ignored = [name for name in (*self.ignore, self.target.name) if name in table.by_name]
        return assign_roles(table, named or None, ignored, self.id, self.weight or table.weight, uses_years=True)

    def encode(self, table: Table, inputs: list[Input], origins: Ints) -> TrainingSet:
        """Of the rows that have a target and weigh something. The parts and copies of a row have one origin."""
        target, weight = encode(table, [self.target]).data, self.weight or table.weight
        amounts = None if self.target.levels else target.values[:, 0]
        classes = target.codes[:, 0] if amounts is None else _halves(amounts)
        has_weights = weight is not None and weight.casefold() in map(str.casefold, table.by_name)
        weights = weights_of(table, table.column(str(weight))) if has_weights else np.ones(len(table))
        rows = np.flatnonzero((classes >= 0) & (weights > 0))
        dataset = TrainingSet.of_data(encode(table, inputs).data, classes, weights, len(self.target.levels), origins)
        dataset = replace(dataset, amounts=amounts).rows(rows)
        return replace(dataset, is_original=np.diff(origins[rows], prepend=-1) != 0)

    def training_set(self, table: Table, inputs: list[Input], origins: Ints) -> tuple[list[Input], TrainingSet]:
        """With the inputs that a model may hold: no category's value that only a few rows have."""
        dataset, usable = self.encode(table, inputs, origins), []
        codes = iter(dataset.data.codes[dataset.is_original].T)
        for column in inputs:
            if column.type == "category":
                counts = np.bincount(next(codes) + 1, minlength=len(column.levels) + 1)[1:]
                column = replace(column, levels=tuple(compress(column.levels, counts >= MIN_GROUP_SIZE)))
            usable += [column] if column.type != "category" or column.levels else []
        if not usable:
            names = listing(column.name for column in inputs)
            raise UmbelError(f"Every value of {names} has under {MIN_GROUP_SIZE} rows, too few to learn from.")
        return usable, dataset if usable == inputs else self.encode(table, usable, origins)


def task_of(
    table: Table, target: Input, columns: list[str] | None, ignore: list[str], id: str | None, weight: str | None
) -> Task:
    named, ignored = columns and column_names(table, columns), column_names(table, ignore)
    if target.name in (named or ()):
        raise UmbelError(Hint("'{}' is the target, so it cannot be in {columns}.", shorten(target.name)), "columns")
    return Task(target, named, ignored, id, weight and table.column(weight).name)


def _halves(amounts: Floats) -> Ints:
    """Low and high stand for classes where folds are dealt and subjects are looked for. A blank is -1."""
    if (is_blank := np.isnan(amounts)).all():
        return np.full(len(amounts), -1)
    is_high = amounts > (median := np.nanmedian(amounts))
    return np.where(is_blank, -1, is_high if is_high.any() else amounts == median)
