"""Makes rows ready to learn from and to be tested on, with nothing of the target among the inputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from umbel.columns.encoding import Input
from umbel.columns.roles import ColumnUsage, unused_notes, used_inputs
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint, flag
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.core.outline import NO_GROUP
from umbel.core.protocols import has_table
from umbel.lazy.notes import reading_notes
from umbel.lazy.opening import lazy
from umbel.lazy.table import LazyTable
from umbel.methods.training_set import TrainingSet
from umbel.results.description import Feature
from umbel.results.evaluation.groups import FoldGroups, fold_groups_of, origins_of, subject_names
from umbel.results.evaluation.subjects import Subjects, find_subjects, is_off, mixes_subjects
from umbel.results.evaluation.target import (
    earlier_stages,
    made_from,
    refuse_earlier_use,
    refuse_fills,
    with_target_spared,
)
from umbel.results.replay import NewRows, replayed
from umbel.steps.supervised.folds import FoldSplitter, rows_to_split
from umbel.steps.supervised.task import Task, task_of
from umbel.steps.supervised.validation import Fold
from umbel.tables.table import Column, Table

_LEAST_ROWS = 8
TOO_FEW = f"under {MIN_GROUP_SIZE} rows, since the model would show those rows"


@dataclass(frozen=True)
class TaskOptions:
    columns: list[str] | None
    ignore: list[str]
    id: str | None
    group: str | None
    weight: str | None
    folds: int
    test: object
    seed: int


@dataclass(frozen=True)
class Problem:
    table: Table
    target: Input
    usages: dict[str, ColumnUsage]
    inputs: list[Input]
    dataset: TrainingSet  # all the rows that have a target
    folds: list[Fold]
    held_out: Fold
    group: str | None  # the column whose values stay in one fold
    notes: list[str]

    @property
    def features(self) -> list[Feature]:
        return [Feature(self.usages[column.name], column) for column in self.inputs]

    @property
    def roles(self) -> dict[str, str]:
        return {name: usage.role.value for name, usage in self.usages.items()}

    def sampling_notes(self, most_rows: int) -> list[str]:
        is_sampled = len(self.dataset) > most_rows
        return [f"This method learns from a sample of about {counted(most_rows, 'row')}."] if is_sampled else []


def problem_of(source: LazyTable, target: str, as_target: Callable[[Column], Input], options: TaskOptions) -> Problem:
    """`as_target` says how the column is read, or refuses it."""
    source, notes = with_target_spared(source, target := source.outline.pick(target))
    refuse_earlier_use(source.plan, target)
    if fixed := dict.fromkeys(stage.step for stage in earlier_stages(source.plan) if stage.learned):
        steps = listing([*fixed, str(source.plan.source.made_by)])
        notes.append(f"Fitted once on all the rows, without the target: {steps}.")
    table = source.as_table(in_own_units=False)
    task = task_of(table, as_target(table.column(target)), options.columns, options.ignore, options.id, options.weight)
    task = _without_leaking_columns(source, task, notes)
    subjects = find_subjects(rows_to_split(source), options.group, options.id, but=[target])
    if subjects and not subjects.may_be_input and subjects.name in set(source.columns) - set(task.columns or ()):
        task = replace(task, ignore=[*task.ignore, subjects.name]) if options.id else replace(task, id=subjects.name)
    notes = [*reading_notes(table), *notes]

    usages, row_origins = task.usages(table), origins_of(source)
    if (known := len(task.encode(table, [], row_origins))) < _LEAST_ROWS:
        raise UmbelError(
            f"{counted(known, 'row')} with a {task.noun} are too few to learn from. It takes {_LEAST_ROWS}."
        )
    inputs, dataset = task.training_set(table, used_inputs(usages), row_origins)
    notes += unused_notes(usages, but=task.target.name)
    if reduced := [column.name for column in used_inputs(usages) if column not in inputs]:
        notes.append(f"In {listing(reduced, 6)}, a value counts as unseen if it has {TOO_FEW}.")
    if unused := len(table) - len(dataset):
        notes.append(f"{counted(unused, 'row')} with no {task.noun} or no weight got a prediction only.")

    splitter, dealt = _splitter(source, table, task, dataset, subjects, options)
    if (group := splitter.grouping.column) and not (subjects and subjects.name == group):
        subjects = Subjects(group, source, True).of_other(source)
    test = None if options.test is None else _test_set(source, task, inputs, subjects, options.test, notes)
    notes += splitter.grouping.notes
    folds, dataset = splitter.split(dealt, inputs, options.folds, test is None, notes), splitter.grouped(dataset)
    held_out = folds.pop() if test is None else Fold(dataset, test, inputs)
    return Problem(table, task.target, usages, inputs, dataset, folds, held_out, group, notes)


def _without_leaking_columns(source: LazyTable, task: Task, notes: list[str]) -> Task:
    target = task.target.name
    offered = set(source.columns).intersection(task.columns or source.columns) - {*task.ignore, source.query.weight}
    leaking = {name: step for name, step in made_from(source.plan, target).items() if name in offered}
    if not leaking:
        return task
    refuse_fills(leaking, target)
    named = listing(f"{shorten(name, 30)} ({step})" for name, step in leaking.items())
    if task.columns or {*source.columns} <= {*leaking, target}:
        raise UmbelError(f"These were computed from the target, so they cannot predict it: {named}.", "columns")
    notes.append(f"Left out, since a step computed them from the target: {named}. Name other columns for that step.")
    return replace(task, ignore=[*task.ignore, *leaking])


def _splitter(
    source: LazyTable,
    table: Table,
    task: Task,
    dataset: TrainingSet,
    subjects: Subjects | None,
    options: TaskOptions,
) -> tuple[FoldSplitter, TrainingSet]:
    """And the rows that it deals into folds."""
    if (rows := rows_to_split(source)) is not source:
        table = rows.as_table(in_own_units=False)
        dataset = task.encode(table, [], origins_of(rows))
    assert dataset.origins is not None
    grouping = FoldGroups(dataset.origins)
    if not is_off(options.group, source.columns):
        unused = [name for name in table.by_name if task.columns and name not in task.columns]
        ignore = [task.target.name, *task.ignore, *unused]
        grouping = fold_groups_of(rows, subjects, dataset.origins, dataset.classes, ignore, table)
    return FoldSplitter(source, task, grouping, options.seed), dataset


def _test_set(
    source: LazyTable,
    task: Task,
    inputs: list[Input],
    subjects: Subjects | None,
    test: object,
    notes: list[str],
) -> TrainingSet:
    raw = with_target_spared(lazy(test), task.target.name)[0] if has_table(test) else test
    rows = replayed(source.plan, source.sources, NewRows(raw, {}, None, {})).table
    dataset = task.encode(table := rows.as_table(in_own_units=False), inputs, origins_of(rows))
    if source.accounts and not has_table(test):
        notes.append("The test rows were taken as raw, and prepared as the others were.")
    if not len(dataset):
        wanted = f"one of the classes: {listing(task.target.levels)}" if task.target.levels else "a target"
        raise UmbelError(f"No test row has {wanted}.", "test")
    if unused := len(table) - len(dataset):
        lacking = "class that was learned" if task.target.levels else "target"
        notes.append(f"{counted(unused, 'test row')} had no {lacking}, and took no part.")
    if not subjects or (subjects.is_guess and mixes_subjects(source)) or not (test_subjects := subjects.of_other(rows)):
        return dataset
    assert dataset.origins is not None
    seen = set(subject_names(subjects, origins_of(source))) - {None}
    is_seen = np.array([subject in seen for subject in subject_names(test_subjects, dataset.origins)])
    name = shorten(subjects.name)
    if is_seen.all():
        cause = f"Every test row has a value of '{name}' that the training rows have too"
        no_group = flag("group", NO_GROUP)
        remedy = "Split by '{}', or give {} if new rows will be of these same subjects."
        raise UmbelError(f"{cause}, so the score would not be of new subjects.", "test", Hint(remedy, name, no_group))
    if is_seen.any():
        notes.append(f"{counted(int(is_seen.sum()), 'test row')} took no part, since their '{name}' was trained on.")
    return dataset.rows(~is_seen)
