"""A table's rows with their classes, and what the user says that classes and errors weigh."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from umbel.columns.encoding import Input, encode, weights_of
from umbel.columns.roles import ColumnUsage, assign_roles
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, listing, pick_name, shorten
from umbel.core.hints import Hint, flag
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.core.outline import pairs_in
from umbel.methods.training_set import FEW_CLASSES, TrainingSet
from umbel.steps.options import column_names
from umbel.tables.table import Column, Table

_MOST_CLASSES = 100


@dataclass(frozen=True)
class ClassificationTask:
    target: Input  # its levels are the classes
    columns: list[str] | None
    ignore: list[str]
    id: str | None
    weight: str | None

    def usages(self, table: Table) -> dict[str, ColumnUsage]:
        """Names that a refitted step has dropped are passed over."""
        named = self.columns and [name for name in self.columns if name in table.by_name]
        ignored = [name for name in (*self.ignore, self.target.name) if name in table.by_name]
        return assign_roles(table, named or None, ignored, self.id, self.weight or table.weight, uses_years=True)

    def encode(self, table: Table, inputs: list[Input], origins: Ints) -> TrainingSet:
        """Of the rows that have a class and weigh something. The parts and copies of a row have one origin."""
        classes, weight = encode(table, [self.target]).data.codes[:, 0], self.weight or table.weight
        has_weights = weight is not None and weight.casefold() in map(str.casefold, table.by_name)
        weights = weights_of(table, table.column(str(weight))) if has_weights else np.ones(len(table))
        rows = np.flatnonzero((classes >= 0) & (weights > 0))
        data = encode(table, inputs).data
        dataset = TrainingSet.of_data(data, classes, weights, len(self.target.levels), origins).rows(rows)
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
    table: Table, target: str, columns: list[str] | None, ignore: list[str], id: str | None, weight: str | None
) -> ClassificationTask:
    column = table.column(target)
    classes, named, ignored = _classes_of(column), columns and column_names(table, columns), column_names(table, ignore)
    if column.name in (named or ()):
        raise UmbelError(Hint("'{}' is the target, so it cannot be in {columns}.", shorten(column.name)), "columns")
    return ClassificationTask(classes, named, ignored, id, weight and table.column(weight).name)


def _classes_of(column: Column) -> Input:
    (codes, levels), name = column.categories, shorten(column.name)
    if len(levels) < 2:
        only = f"one class, '{shorten(levels[0])}'" if levels else "no value"
        raise UmbelError(f"'{name}' has {only}, so there is nothing to tell apart.", "target")
    if len(levels) > min(_MOST_CLASSES, max(FEW_CLASSES, len(codes) / 5)) or len(levels) > (codes >= 0).sum() / 2:
        cause = f"'{name}' has {len(levels):,} different values in {len(codes):,} rows, which are no classes."
        remedy = column.remark or "Make classes of them first, with discretise or generalise."
        raise UmbelError(cause, "target", remedy)
    return Input(column.name, "category", tuple(levels))


def class_weights(entries: list[str] | None, names: list[str], counts: list[float]) -> Floats:
    if [word.lower() for word in entries or ()] == ["balanced"]:
        return np.asarray(sum(counts) / len(counts) / np.maximum(counts, 1e-300))
    weights = np.ones(len(names))
    for name, number in _numbers(entries or [], "class_weights", "balanced, or CLASS=NUMBER"):
        weights[names.index(pick_name(name, names, "label"))] = number
    return weights


def error_costs(entries: list[str] | None, names: list[str]) -> Floats:
    """A row for each true class, and a column for each prediction."""
    costs = 1 - np.eye(len(names))
    pairs = {f"{names[true]}:{names[predicted]}": (true, predicted) for true, predicted in np.ndindex(costs.shape)}
    for name, number in _numbers(entries or [], "costs", "CLASS=NUMBER or TRUE:PREDICTED=NUMBER"):
        try:
            error = pick_name(name, [*names, *pairs], "error")
        except UmbelError:
            cause = f"'{shorten(name)}' is no class, nor two with a colon. The classes: {listing(names)}."
            raise UmbelError(cause, "costs") from None
        costs[names.index(error) if error in names else pairs[error]] = number
    return np.asarray(costs * (1 - np.eye(len(names))))


def _numbers(entries: list[str], option: str, form: str) -> list[tuple[str, float]]:
    try:
        pairs = [(name, float(value)) for name, value in pairs_in(entries)]
    except ValueError:
        pairs = [("", 0.0)]
    if not all(name and 0 < number < np.inf for name, number in pairs):
        raise UmbelError(Hint("{} takes {}, with numbers above 0.", flag(option), form), option)
    return pairs
