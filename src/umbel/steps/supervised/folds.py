"""Parts the rows into folds, and prepares each fold from its training rows alone."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from umbel.columns.encoding import Input
from umbel.columns.roles import used_inputs
from umbel.core import progress
from umbel.core.arrays import Bools
from umbel.core.errors import UmbelError, counted, listing
from umbel.lazy.plans.operations import Draw
from umbel.lazy.plans.plan import Operation, Stage
from umbel.lazy.table import LazyTable
from umbel.methods.training_set import TrainingSet
from umbel.results.evaluation.groups import FoldGroups, origins_of
from umbel.results.evaluation.refit import Refitting, fitted_steps, is_fitted_filter, without_operations
from umbel.results.evaluation.row_sets import RowSet
from umbel.results.evaluation.target import with_target_as_before
from umbel.steps.supervised.task import Task
from umbel.steps.supervised.validation import Fold

_HELD_OUT_FOLDS, _MOST_VALIDATED = 4, 10_000


def _repeats_rows(stage: Stage, operation: Operation) -> bool:
    return isinstance(operation, Draw)


def rows_to_split(source: LazyTable) -> LazyTable:
    """Each row once, with those too that a refitted step or another draw may keep."""
    return without_operations(source, lambda stage, op: _repeats_rows(stage, op) or is_fitted_filter(stage, op))


@dataclass(frozen=True)
class FoldSplitter:
    source: LazyTable
    task: Task
    grouping: FoldGroups
    seed: int

    def grouped(self, dataset: TrainingSet) -> TrainingSet:
        """Its origins become its groups."""
        assert dataset.origins is not None
        return replace(dataset, origins=self.grouping.of(dataset.origins))

    def split(
        self, distinct: TrainingSet, inputs: list[Input], n_splits: int, holds_out: bool, notes: list[str]
    ) -> list[Fold]:
        """One for each fold, and if asked a last one with a quarter held out. `distinct` are the `rows_to_split`."""
        dataset = self.grouped(distinct)
        if (units := dataset.units) < 2:
            raise UmbelError("All the rows are of one group, so none is left to test on.", "group")
        # Not StratifiedGroupKFold: each row may be its own group, and it takes 2 s for 10,000 groups against 2 ms.
        fold_of = dataset.folds(count := min(n_splits, len(dataset) // 2, units), self.seed)
        tests = [fold_of == fold for fold in range(count)]
        tests += [dataset.folds(_HELD_OUT_FOLDS, self.seed + 1) == 0] if holds_out else []
        if len(dataset) > _MOST_VALIDATED:
            rows = counted(_MOST_VALIDATED, "row")
            notes.append(f"Each fold learns from about {rows}, so the model may be a little better.")
        if steps := fitted_steps(self.source):
            notes.append(f"In each fold, {listing(steps)} learned from the training rows alone.")
        elif rows_to_split(self.source) is self.source:
            return [self._fold(dataset.rows(~test), dataset.rows(test), inputs) for test in tests]
        refitting = Refitting(self.source, partial(with_target_as_before, target=self.task.target.name))
        return [self._refitted(refitting, distinct, test) for test in tests]

    def _refitted(self, refitting: Refitting, distinct: TrainingSet, is_test: Bools) -> Fold:
        progress.stage("Preparing each fold")
        assert distinct.origins is not None
        held_out = RowSet.of_origins(np.unique(distinct.origins[is_test]).tolist())
        with progress.speaking(False):
            refitted = refitting.without([held_out])
            train = held_out.complement().within(refitted)
            test = held_out.within(without_operations(refitted, _repeats_rows))
            train_rows, test_rows = (side.as_table(in_own_units=False) for side in (train, test))
        offered = used_inputs(self.task.usages(train_rows))
        inputs, dataset = self.task.training_set(train_rows, offered, origins_of(train))
        return self._fold(self.grouped(dataset), self.task.encode(test_rows, inputs, origins_of(test)), inputs)

    def _fold(self, train: TrainingSet, test: TrainingSet, inputs: list[Input]) -> Fold:
        return Fold(train.stratified_sample(_MOST_VALIDATED, self.seed), test, inputs)
