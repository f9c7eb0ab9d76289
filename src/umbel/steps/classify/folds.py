"""Parts a classifier's rows into folds, and prepares each fold from its training rows alone."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from umbel.columns.roles import used_inputs
from umbel.core import progress
from umbel.core.arrays import Bools
from umbel.core.errors import UmbelError, counted, listing
from umbel.lazy.plans.operations import Draw
from umbel.lazy.plans.plan import Operation, Stage
from umbel.lazy.table import LazyTable
from umbel.methods.classification.training_set import Lesson
from umbel.results.evaluation.groups import Grouping, origins_of
from umbel.results.evaluation.refit import Refitting, fitted_steps, is_fitted_filter, without_operations
from umbel.results.evaluation.row_sets import RowSet
from umbel.results.evaluation.target import with_target_as_before
from umbel.steps.classify.classes import Task
from umbel.steps.classify.validation import Trial

_HELD_OUT_FOLDS, _MOST_VALIDATED = 4, 10_000


def _repeats_rows(stage: Stage, operation: Operation) -> bool:
    return isinstance(operation, Draw)


def rows_to_deal(source: LazyTable) -> LazyTable:
    """Each row once, with those too that a refitted step or another draw may keep."""
    return without_operations(source, lambda stage, one: _repeats_rows(stage, one) or is_fitted_filter(stage, one))


@dataclass(frozen=True)
class Folding:
    source: LazyTable
    task: Task
    grouping: Grouping
    seed: int

    def grouped(self, lesson: Lesson) -> Lesson:
        """Its origins become its groups."""
        assert lesson.origins is not None
        return replace(lesson, origins=self.grouping.of(lesson.origins))

    def trials(self, dealt: Lesson, folds: int, holds_out: bool, notes: list[str]) -> list[Trial]:
        """One for each fold, and if asked a last one with a quarter held out. `dealt` are the `rows_to_deal`."""
        lesson = self.grouped(dealt)
        if (units := lesson.units) < 2:
            raise UmbelError("All the rows are of one group, so none is left to test on.", "group")
        dealing = lesson.folds(count := min(folds, len(lesson) // 2, units), self.seed)
        tests = [dealing == fold for fold in range(count)]
        tests += [lesson.folds(_HELD_OUT_FOLDS, self.seed + 1) == 0] if holds_out else []
        if len(lesson) > _MOST_VALIDATED:
            rows = counted(_MOST_VALIDATED, "row")
            notes.append(f"Each fold learns from about {rows}, so the model may be a little better.")
        if steps := fitted_steps(self.source):
            notes.append(f"In each fold, {listing(steps)} learned from the training rows alone.")
        elif rows_to_deal(self.source) is self.source:
            return [Trial(lesson.rows(~test).sample(_MOST_VALIDATED, self.seed), lesson.rows(test)) for test in tests]
        refitting = Refitting(self.source, partial(with_target_as_before, target=self.task.target.name))
        return [self._refitted(refitting, dealt, test) for test in tests]

    def _refitted(self, refitting: Refitting, dealt: Lesson, is_test: Bools) -> Trial:
        progress.stage("Preparing each fold")
        assert dealt.origins is not None
        held_out = RowSet.of_origins(np.unique(dealt.origins[is_test]).tolist())
        with progress.speaking(False):
            whole = refitting.without([held_out])
            train, test = held_out.complement().within(whole), held_out.within(without_operations(whole, _repeats_rows))
            train_rows, test_rows = (one.as_table(in_own_units=False) for one in (train, test))
        inputs, lesson = self.task.training_set(train_rows, used_inputs(self.task.parts(train_rows)), origins_of(train))
        tested = self.task.lesson(test_rows, inputs, origins_of(test))
        return Trial(self.grouped(lesson).sample(_MOST_VALIDATED, self.seed), tested)
