"""Runs the `classify` step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from umbel.columns.encoding import Input
from umbel.columns.roles import unused_notes, used_inputs
from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.core.outline import NO_GROUP
from umbel.core.protocols import has_table
from umbel.lazy.notes import reading_notes, source_of
from umbel.lazy.opening import lazy
from umbel.lazy.table import LazyTable
from umbel.methods.classification.fit import MOST_ROWS, Learner
from umbel.methods.classification.models import Rules, Tree, decided, shares_of
from umbel.methods.classification.training_set import Lesson
from umbel.methods.compiling import serial_blas
from umbel.results.analysis import Analysis
from umbel.results.assignment import Assignment
from umbel.results.description import Feature, rule_text
from umbel.results.evaluation.groups import Grouping, grouping_of, origins_of, subject_names
from umbel.results.evaluation.subjects import Subjects, find_subjects, is_off, mixes_subjects
from umbel.results.evaluation.target import (
    earlier_stages,
    made_from,
    refuse_earlier_use,
    refuse_fills,
    with_target_spared,
)
from umbel.results.explanation import listed_rules
from umbel.results.model import origins
from umbel.results.replay import NewRows, replayed
from umbel.steps.classify.classes import Task, class_weights, error_costs, task_of
from umbel.steps.classify.folds import Folding, rows_to_deal
from umbel.steps.classify.model import ClassifierModel
from umbel.steps.classify.page import classifier_page
from umbel.steps.classify.summary import Branch, ClassifierSummary
from umbel.steps.classify.validation import Judge, Trial, fairly_chosen
from umbel.tables.table import Table

_TRIED_BY_DEFAULT, _LEAST_ROWS = ("bayes", "tree", "network", "mixture"), 8


@dataclass(frozen=True)
class Asked:
    learner: Learner
    folds: int
    test: Any
    class_weights: list[str] | None
    costs: list[str] | None
    group: str | None


def classified(
    source: LazyTable,
    target: str,
    columns: list[str] | None,
    ignore: list[str],
    id: str | None,
    weight: str | None,
    asked: Asked,
) -> Analysis:
    source, notes = with_target_spared(source, target := source.outline.pick(target))
    refuse_earlier_use(source.plan, target)
    if fixed := dict.fromkeys(stage.step for stage in earlier_stages(source.plan) if stage.learned):
        notes.append(
            f"Fitted once on all the rows, without the target: {listing([*fixed, str(source.plan.source.made_by)])}."
        )
    table = source.as_table(in_own_units=False)
    task = _without_telling_columns(source, task_of(table, target, columns, ignore, id, weight), notes)
    subjects = find_subjects(rows_to_deal(source), asked.group, id, but=[target])
    if (
        subjects
        and not subjects.may_be_input
        and subjects.name in source.columns
        and subjects.name not in (task.columns or ())
    ):
        task = replace(task, ignore=[*task.ignore, subjects.name]) if id else replace(task, id=subjects.name)
    return _fitted(source, table, task, subjects, asked, [*reading_notes(table), *notes])


def _without_telling_columns(source: LazyTable, task: Task, notes: list[str]) -> Task:
    target = task.target.name
    telling = {
        name: step
        for name, step in made_from(source.plan, target).items()
        if name in source.columns
        and name not in (*task.ignore, source.query.weight)
        and name in (task.columns or [name])
    }
    if not telling:
        return task
    refuse_fills(telling, target)
    named = listing(f"{shorten(name, 30)} ({step})" for name, step in telling.items())
    if task.columns or {*source.columns} <= {*telling, target}:
        raise UmbelError(f"These were computed from the target, so they cannot predict it: {named}.", "columns")
    notes.append(f"Left out, since a step computed them from the target: {named}. Name other columns for that step.")
    return replace(task, ignore=[*task.ignore, *telling])


def _fitted(
    source: LazyTable, table: Table, task: Task, subjects: Subjects | None, asked: Asked, notes: list[str]
) -> Analysis:
    names, parts, row_origins = list(task.target.levels), task.parts(table), origins_of(source)
    if (labelled := len(task.lesson(table, [], row_origins))) < _LEAST_ROWS:
        raise UmbelError(f"{counted(labelled, 'row')} with a class are too few to learn from. It takes {_LEAST_ROWS}.")
    inputs, lesson = task.training_set(table, used_inputs(parts), row_origins)
    judge = Judge(names, class_weights(asked.class_weights, names, lesson.tally()), error_costs(asked.costs, names))
    notes += unused_notes(parts, but=task.target.name)
    notes += _rarity_notes(used_inputs(parts), inputs, lesson, names)
    if len(lesson) < len(table):
        notes.append(f"{counted(len(table) - len(lesson), 'row')} with no class or no weight got a prediction only.")
    folding, dealt = _folding(source, table, task, lesson, subjects, asked)
    if (found := folding.grouping.column) and not (subjects and subjects.name == found):
        subjects = Subjects(found, source, True).of_other(source)
    test = None if asked.test is None else _test_lesson(source, task, inputs, subjects, asked.test, notes)
    notes += folding.grouping.notes
    trials, lesson = folding.trials(dealt, asked.folds, test is None, notes), folding.grouped(lesson)
    held = trials.pop() if test is None else Trial(lesson, test)
    methods = _TRIED_BY_DEFAULT if asked.learner.method == "auto" else (asked.learner.method,)
    learners, chances = [replace(asked.learner, method=one) for one in methods], []
    for learner in learners:
        progress.stage(f"Cross-validating {learner.method}")
        with progress.speaking(False):
            chances.append(judge.chances(learner, trials))
    losses = np.array([[judge.loss(one.test, own) for one, own in zip(trials, each, strict=True)] for each in chances])
    with progress.speaking(False):
        scores = judge.scores(trials, fairly_chosen(judge, learners, trials, chances, losses))
    learner = learners[losses.sum(axis=1).argmin()]
    progress.stage(f"Fitting {learner.method}")
    with serial_blas():
        fitted = learner.fit(judge.weighted(lesson))
    if len(lesson) > (most := MOST_ROWS.get(learner.method, len(lesson))):
        notes.append(f"This method learns from a sample of about {counted(most, 'row')}.")
    model = ClassifierModel(
        task.target.name, inputs, judge.costs, fitted, lesson.shares(), rules=names, **origins(table, [])
    )
    if (said := np.flatnonzero(np.sum(scores.confusion, axis=0))).size == 1:
        notes.append(
            f"It always predicts '{shorten(names[said[0]])}'. --class-weights balanced or --costs can change that."
        )
    features = [Feature(parts[one.name], one) for one in inputs]
    summary = ClassifierSummary(
        len(lesson),
        task.target.name,
        names,
        learner.method,
        scores.accuracy,
        scores.baseline,
        len(trials),
        folding.grouping.column,
        scores,
        judge.scores([held], judge.chances(learner, [held])),
        asked.test is not None,
        {one: judge.scores(trials, own).accuracy for one, own in zip(methods, chances, strict=True)},
        {name: part.role.value for name, part in parts.items()},
        judge.costs.tolist() if asked.costs else None,
        listed_rules(fitted.as_decided(judge.costs), lesson.examples, features, names)
        if isinstance(fitted, Rules)
        else [],
        _branches(fitted, features, lesson, judge.costs) if isinstance(fitted, Tree) else [],
        notes=notes,
        source=source_of(table),
    )
    rows = Assignment(model, table, model.label(table)).as_table()
    return Analysis(summary, partial(classifier_page, summary), table.paths, {"predictions": rows}, model)


def _rarity_notes(offered: list[Input], kept: list[Input], lesson: Lesson, classes: list[str]) -> list[str]:
    notes, reason = [], f"under {MIN_GROUP_SIZE} rows, since the model would show those rows"
    if thinned := [column.name for column in offered if column not in kept]:
        notes.append(f"In {listing(thinned, 6)}, a value counts as unseen if it has {reason}.")
    sizes = {name: lesson.support(lesson.classes == label) for label, name in enumerate(classes)}
    if small := [name for name, size in sizes.items() if size < MIN_GROUP_SIZE]:
        notes.append(f"Little or nothing is learned of a class with {reason}: {listing(small, 6)}.")
    return notes


def _folding(
    source: LazyTable, table: Table, task: Task, lesson: Lesson, subjects: Subjects | None, asked: Asked
) -> tuple[Folding, Lesson]:
    """And the rows that it deals into folds."""
    if (rows := rows_to_deal(source)) is not source:
        table = rows.as_table(in_own_units=False)
        lesson = task.lesson(table, [], origins_of(rows))
    assert lesson.origins is not None
    grouping = Grouping(lesson.origins)
    if not is_off(asked.group, source.columns):
        unused = [name for name in table.by_name if task.columns and name not in task.columns]
        ignore = [task.target.name, *task.ignore, *unused]
        grouping = grouping_of(rows, subjects, lesson.origins, lesson.classes, ignore, table)
    return Folding(source, task, grouping, asked.learner.seed), lesson


def _test_lesson(
    source: LazyTable, task: Task, inputs: list[Input], subjects: Subjects | None, test: Any, notes: list[str]
) -> Lesson:
    given = with_target_spared(lazy(test), task.target.name)[0] if has_table(test) else test
    rows = replayed(source.plan, source.sources, NewRows(given, {}, None, {})).table
    lesson = task.lesson(table := rows.as_table(in_own_units=False), inputs, origins_of(rows))
    if source.accounts and not has_table(test):
        notes.append("The test rows were taken as raw, and prepared as the others were.")
    if not len(lesson):
        raise UmbelError(f"No test row has one of the classes: {listing(task.target.levels)}.", "test")
    if len(lesson) < len(table):
        notes.append(
            f"{counted(len(table) - len(lesson), 'test row')} had no class that was learned, and took no part."
        )
    if not subjects or (subjects.is_guess and mixes_subjects(source)) or not (theirs := subjects.of_other(rows)):
        return lesson
    assert lesson.origins is not None
    seen = set(subject_names(subjects, origins_of(source))) - {None}
    is_seen, name = np.array([one in seen for one in subject_names(theirs, lesson.origins)]), shorten(subjects.name)
    if is_seen.all():
        raise UmbelError(
            f"Every test row has a value of '{name}' that the training rows have too, so the score would not be of new "
            f"subjects. Split by '{name}', or give --group {NO_GROUP} if new rows will be of these same subjects.",
            "test",
        )
    if is_seen.any():
        notes.append(f"{counted(int(is_seen.sum()), 'test row')} took no part, since their '{name}' was trained on.")
    return lesson.rows(~is_seen)


def _branches(tree: Tree, features: Sequence[Feature], lesson: Lesson, costs: Floats) -> list[Branch]:
    """Depth first, with the rows as they are and not as they were weighted."""
    cells, labels = lesson.data.cells(), decided(shares_of([one.tally for one in tree.nodes]), costs).tolist()
    branches, stack = [], [(0, 0, "all rows", np.arange(len(lesson)))]
    while stack:
        place, depth, text, rows = stack.pop()
        node, counts = tree.nodes[place], np.bincount(lesson.classes[rows], minlength=lesson.class_count).tolist()
        branches.append(Branch(depth, text, counts, labels[place], node.condition is None))
        if met := node.condition:
            is_blank = np.isnan(own := cells[rows, met.column])
            rest = tuple(set(range(len(features[met.column].input.levels))) - set(met.levels))
            other = replace(met, levels=rest) if met.test == "in" else replace(met, test=">")
            first, second = (sum(tree.nodes[child].tally) for child in node.children)
            # A blank that goes both ways is counted where most of it goes.
            meets = met.holds(own) | (is_blank & (first >= second if node.blank_meets is None else node.blank_meets))
            for child, condition, side in ((node.children[1], other, ~meets), (node.children[0], met, meets)):
                takes_blanks = node.blank_meets is not None and (is_blank & side).any()
                words = rule_text([condition], features) + (" or blank" if takes_blanks else "")
                stack.append((child, depth + 1, words, rows[side]))
    return branches
