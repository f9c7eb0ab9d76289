"""Runs the `classify` step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.methods.classifying.fitted import Rules, Tree, decided, shares_of
from umbel.methods.classifying.learners import MOST_ROWS, Learner
from umbel.methods.classifying.lessons import Lesson
from umbel.methods.compiling import serial_blas
from umbel.prepare.lazy_table import LazyTable
from umbel.prepare.notes import reading_notes, source_of
from umbel.prepare.recipe import Input
from umbel.prepare.roles import unused_notes, used_inputs
from umbel.report.classifier_summary import Branch, ClassifierSummary
from umbel.report.classifiers import classifier_page
from umbel.steps.mining.classes import Task, class_weights, error_costs, task_of
from umbel.steps.mining.classifier_model import ClassifierModel
from umbel.steps.mining.refitting import Refitting
from umbel.steps.mining.target import made_from, with_target_spared
from umbel.steps.mining.validating import Judge, Trial, best_by_other_folds
from umbel.steps.results.analysis import Analysis
from umbel.steps.results.assignment import Assignment
from umbel.steps.results.describing import Feature, rule_text
from umbel.steps.results.explaining import listed_rules
from umbel.steps.results.model import origins
from umbel.steps.results.replaying import NewRows, replayed
from umbel.tables.table import Table

_TRIED_BY_DEFAULT, _HELD_OUT, _MOST_VALIDATED, _LEAST_ROWS = ("bayes", "tree", "network", "mixture"), 0.25, 10_000, 8


@dataclass(frozen=True)
class Asked:
    learner: Learner
    folds: int
    test: Any
    class_weights: list[str] | None
    costs: list[str] | None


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
    table = source.as_table(in_own_units=False)
    task = task_of(table, target, columns, ignore, id, weight)
    if telling := made_from(source, target):
        named = listing(f"{shorten(name, 30)} ({step})" for name, step in telling.items())
        if {*telling} & {*(task.columns or ())} or {*source.columns} <= {*telling, target}:
            raise UmbelError(f"These were computed from the target, so they cannot predict it: {named}.", "columns")
        notes.append(
            f"Left out, since a step computed them from the target: {named}. Name other columns for that step."
        )
        task = replace(task, ignore=[*task.ignore, *telling])
    return _fitted(source, table, task, asked, [*reading_notes(table), *notes])


def _fitted(source: LazyTable, table: Table, task: Task, asked: Asked, notes: list[str]) -> Analysis:
    names, seed, parts = list(task.target.levels), asked.learner.seed, task.parts(table)
    lesson = task.lesson(table, inputs := used_inputs(parts))
    if len(lesson) < _LEAST_ROWS:
        raise UmbelError(
            f"{counted(len(lesson), 'row')} with a class are too few to learn from. It takes {_LEAST_ROWS}."
        )
    judge = Judge(names, class_weights(asked.class_weights, names, lesson.tally()), error_costs(asked.costs, names))
    refitting = Refitting(source, task.target.name, seed)
    notes += unused_notes(parts, but=task.target.name)
    if len(lesson) < len(table):
        notes.append(f"{counted(len(table) - len(lesson), 'row')} with no class or no weight got a prediction only.")
    *trials, held = _trials(lesson, task, refitting, asked, notes)
    if asked.test is not None:
        held = Trial(lesson, _test_lesson(source, task, inputs, asked.test, notes))
    methods = _TRIED_BY_DEFAULT if asked.learner.method == "auto" else (asked.learner.method,)
    learners, chances = [replace(asked.learner, method=one) for one in methods], []
    for learner in learners:
        progress.stage(f"Cross-validating {learner.method}")
        with progress.speaking(False):
            chances.append(judge.chances(learner, trials))
    losses = np.array([[judge.loss(one.test, own) for one, own in zip(trials, each, strict=True)] for each in chances])
    learner, scores = learners[losses.sum(axis=1).argmin()], judge.scores(trials, best_by_other_folds(losses, chances))
    progress.stage(f"Fitting {learner.method}")
    with serial_blas():
        fitted = learner.fit(judge.weighted(lesson))
    if len(lesson) > (most := MOST_ROWS.get(learner.method, len(lesson))):
        notes.append(f"This method learns from a sample of about {counted(most, 'row')}.")
    model = ClassifierModel(task.target.name, inputs, judge.costs, fitted, rules=names, **origins(table, []))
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
        notes,
        source_of(table),
    )
    rows = Assignment(model, table, model.label(table)).as_table()
    return Analysis(summary, partial(classifier_page, summary), table.paths, {"predictions": rows}, model)


def _trials(lesson: Lesson, task: Task, refitting: Refitting, asked: Asked, notes: list[str]) -> list[Trial]:
    """One for each fold, and last one with a quarter of the rows held out."""
    seed, count = asked.learner.seed, min(asked.folds, len(lesson) // 2)
    if refitting.leaking:
        notes.append(
            f"The scores may be too good: {listing(refitting.leaking)} saw the test rows, and cannot be refitted."
        )
    if len(lesson) > _MOST_VALIDATED:
        notes.append(
            f"Each fold learns from about {counted(_MOST_VALIDATED, 'row')}, so the model may be a little better."
        )
    if (copied := lesson.with_copies_marked()).origins is not None:
        copies = len(lesson) - len(np.unique(copied.origins))
        if not refitting.refitted:
            lesson, count = copied, min(count, (len(lesson) - copies) // 2)
            notes.append(f"{counted(copies, 'row')} repeat another. Each stays in the fold of its original.")
        elif "sample" not in refitting.refitted:
            notes.append(f"The scores may be too good: {counted(copies, 'row')} repeat another. Use deduplicate first.")
    if not refitting.refitted:
        folds = lesson.folds(count, seed)
        tests = [*(folds == fold for fold in range(count)), lesson.folds(round(1 / _HELD_OUT), seed + 1) == 0]
        return [Trial(lesson.rows(~one).sample(_MOST_VALIDATED, seed), lesson.rows(one)) for one in tests]
    notes.append(f"In each fold, {listing(refitting.refitted)} learned from the training rows alone.")
    trials, count = [], min(count, max(len(lesson) // 20, 2))
    for low, high in [*((fold / count, (fold + 1) / count) for fold in range(count)), (0.0, _HELD_OUT)]:
        progress.stage("Preparing each fold")
        with progress.speaking(False):
            train, test = (one.as_table(in_own_units=False) for one in refitting.parted(low, high))
        inputs = used_inputs(task.parts(train))
        trials.append(Trial(task.lesson(train, inputs).sample(_MOST_VALIDATED, seed), task.lesson(test, inputs)))
    return trials


def _test_lesson(source: LazyTable, task: Task, inputs: list[Input], test: Any, notes: list[str]) -> Lesson:
    table = replayed(source.plan, source.sources, NewRows(test, {}, None, {})).table.as_table(in_own_units=False)
    lesson = task.lesson(table, inputs)
    if source.accounts and not hasattr(type(test), "as_table"):
        notes.append("The test rows were taken as raw, and prepared as the others were.")
    if not len(lesson):
        raise UmbelError(f"No test row has one of the classes: {listing(task.target.levels)}.", "test")
    if len(lesson) < len(table):
        notes.append(
            f"{counted(len(table) - len(lesson), 'test row')} had no class that was learned, and took no part."
        )
    return lesson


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
            meets = met.holds(own) | (is_blank & node.blank_meets)
            for child, condition, side in ((node.children[1], other, ~meets), (node.children[0], met, meets)):
                words = rule_text([condition], features) + " or blank" * bool((is_blank & side).any())
                stack.append((child, depth + 1, words, rows[side]))
    return branches
