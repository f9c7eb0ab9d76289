"""Runs the `classify` step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from umbel.columns.encoding import Input
from umbel.columns.roles import unused_notes, used_inputs
from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint, flag
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.core.outline import NO_GROUP
from umbel.core.protocols import has_table
from umbel.lazy.notes import reading_notes, source_of
from umbel.lazy.opening import lazy
from umbel.lazy.table import LazyTable
from umbel.methods.classification.fit import MOST_ROWS, Learner
from umbel.methods.classification.models import RuleClassifier, TreeClassifier, least_cost_classes, shares_of
from umbel.methods.compiling import serial_blas
from umbel.methods.training_set import TrainingSet
from umbel.results.analysis import Analysis
from umbel.results.assignment import Assignment
from umbel.results.description import Feature, rule_text
from umbel.results.evaluation.groups import FoldGroups, fold_groups_of, origins_of, subject_names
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
from umbel.steps.classify.folds import FoldSplitter, rows_to_split
from umbel.steps.classify.model import ClassifierModel
from umbel.steps.classify.page import classifier_page
from umbel.steps.classify.summary import ClassifierSummary, DecisionNode
from umbel.steps.classify.task import ClassificationTask, class_weights, error_costs, task_of
from umbel.steps.classify.validation import Evaluator, Fold
from umbel.tables.table import Table

_AUTO_METHODS, _LEAST_ROWS = ("bayes", "tree", "network", "mixture"), 8


@dataclass(frozen=True)
class ClassifyOptions:
    columns: list[str] | None
    ignore: list[str]
    id: str | None
    group: str | None
    weight: str | None
    learner: Learner
    folds: int
    test: object
    class_weights: list[str] | None
    costs: list[str] | None


def fit_classifier(source: LazyTable, target: str, options: ClassifyOptions) -> Analysis:
    source, notes = with_target_spared(source, target := source.outline.pick(target))
    refuse_earlier_use(source.plan, target)
    if fixed := dict.fromkeys(stage.step for stage in earlier_stages(source.plan) if stage.learned):
        steps = listing([*fixed, str(source.plan.source.made_by)])
        notes.append(f"Fitted once on all the rows, without the target: {steps}.")
    table = source.as_table(in_own_units=False)
    task = task_of(table, target, options.columns, options.ignore, options.id, options.weight)
    task = _without_leaking_columns(source, task, notes)
    subjects = find_subjects(rows_to_split(source), options.group, options.id, but=[target])
    if subjects and not subjects.may_be_input and subjects.name in set(source.columns) - set(task.columns or ()):
        task = replace(task, ignore=[*task.ignore, subjects.name]) if options.id else replace(task, id=subjects.name)
    notes = [*reading_notes(table), *notes]

    names, usages, row_origins = list(task.target.levels), task.usages(table), origins_of(source)
    if (labelled := len(task.encode(table, [], row_origins))) < _LEAST_ROWS:
        raise UmbelError(f"{counted(labelled, 'row')} with a class are too few to learn from. It takes {_LEAST_ROWS}.")
    inputs, dataset = task.training_set(table, used_inputs(usages), row_origins)
    weights = class_weights(options.class_weights, names, dataset.tally())
    evaluator = Evaluator(names, weights, error_costs(options.costs, names))
    notes += unused_notes(usages, but=task.target.name)
    notes += _rarity_notes(used_inputs(usages), inputs, dataset, names)
    if len(dataset) < len(table):
        notes.append(f"{counted(len(table) - len(dataset), 'row')} with no class or no weight got a prediction only.")

    splitter, dealt = _splitter(source, table, task, dataset, subjects, options)
    if (group := splitter.grouping.column) and not (subjects and subjects.name == group):
        subjects = Subjects(group, source, True).of_other(source)
    test = None if options.test is None else _test_set(source, task, inputs, subjects, options.test, notes)
    notes += splitter.grouping.notes
    folds, dataset = splitter.split(dealt, options.folds, test is None, notes), splitter.grouped(dataset)
    held_out = folds.pop() if test is None else Fold(dataset, test)
    methods = _AUTO_METHODS if options.learner.method == "auto" else (options.learner.method,)
    learners = [replace(options.learner, method=method) for method in methods]
    learner, scores, accuracies = evaluator.select(learners, folds)

    progress.stage(f"Fitting {learner.method}")
    with serial_blas():
        fitted = learner.fit(evaluator.weighted(dataset))
    if len(dataset) > (max_rows := MOST_ROWS.get(learner.method, len(dataset))):
        notes.append(f"This method learns from a sample of about {counted(max_rows, 'row')}.")
    target, costs = task.target.name, evaluator.costs
    model = ClassifierModel(target, inputs, costs, fitted, dataset.shares(), rules=names, **origins(table, []))
    if (predicted := np.flatnonzero(np.sum(scores.confusion, axis=0))).size == 1:
        only = shorten(names[predicted[0]])
        notes.append(Hint("It always predicts '{}'. {class_weights=balanced} or {costs} can change that.", only))
    features = [Feature(usages[column.name], column) for column in inputs]
    rules = fitted.as_decided(costs) if isinstance(fitted, RuleClassifier) else None
    summary = ClassifierSummary(
        rows=len(dataset),
        target=target,
        classes=names,
        method=learner.method,
        accuracy=scores.accuracy,
        baseline=scores.baseline,
        folds=len(folds),
        group=splitter.grouping.column,
        cross_validated=scores,
        held_out=evaluator.scores([held_out], evaluator.cross_val_predict(learner, [held_out])),
        has_test_rows=options.test is not None,
        tried=accuracies,
        columns={name: usage.role.value for name, usage in usages.items()},
        costs=costs.tolist() if options.costs else None,
        rules=[] if rules is None else listed_rules(rules, dataset, features, names),
        tree=_branches(fitted, features, dataset, costs) if isinstance(fitted, TreeClassifier) else [],
        notes=notes,
        source=source_of(table),
    )
    rows = Assignment(model, table, model.label(table)).as_table()
    return Analysis(summary, partial(classifier_page, summary), table.paths, {"predictions": rows}, model)


def _without_leaking_columns(source: LazyTable, task: ClassificationTask, notes: list[str]) -> ClassificationTask:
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


def _rarity_notes(offered: list[Input], kept: list[Input], dataset: TrainingSet, classes: list[str]) -> list[str]:
    notes, reason = [], f"under {MIN_GROUP_SIZE} rows, since the model would show those rows"
    if reduced := [column.name for column in offered if column not in kept]:
        notes.append(f"In {listing(reduced, 6)}, a value counts as unseen if it has {reason}.")
    sizes = {name: dataset.support(dataset.classes == label) for label, name in enumerate(classes)}
    if small := [name for name, size in sizes.items() if size < MIN_GROUP_SIZE]:
        notes.append(f"Little or nothing is learned of a class with {reason}: {listing(small, 6)}.")
    return notes


def _splitter(
    source: LazyTable,
    table: Table,
    task: ClassificationTask,
    dataset: TrainingSet,
    subjects: Subjects | None,
    options: ClassifyOptions,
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
    return FoldSplitter(source, task, grouping, options.learner.seed), dataset


def _test_set(
    source: LazyTable,
    task: ClassificationTask,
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
        raise UmbelError(f"No test row has one of the classes: {listing(task.target.levels)}.", "test")
    if unused := len(table) - len(dataset):
        notes.append(f"{counted(unused, 'test row')} had no class that was learned, and took no part.")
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


def _branches(
    tree: TreeClassifier, features: Sequence[Feature], dataset: TrainingSet, costs: Floats
) -> list[DecisionNode]:
    """Depth first, with the rows as they are and not as they were weighted."""
    cells, labels = dataset.values, least_cost_classes(shares_of([node.tally for node in tree.nodes]), costs).tolist()
    branches, stack = [], [(0, 0, "all rows", np.arange(len(dataset)))]
    while stack:
        index, depth, text, rows = stack.pop()
        node, counts = tree.nodes[index], np.bincount(dataset.classes[rows], minlength=dataset.class_count).tolist()
        branches.append(DecisionNode(depth, text, counts, labels[index], node.condition is None))
        if split := node.condition:
            is_blank = np.isnan(values := cells[rows, split.column])
            rest = tuple(set(range(len(features[split.column].input.levels))) - set(split.levels))
            other = replace(split, levels=rest) if split.test == "in" else replace(split, test=">")
            first, second = (sum(tree.nodes[child].tally) for child in node.children)
            # A blank that goes both ways is counted where most of it goes.
            blank_meets = first >= second if node.blank_meets is None else node.blank_meets
            meets = split.holds(values) | (is_blank & blank_meets)
            for child, condition, side in ((node.children[1], other, ~meets), (node.children[0], split, meets)):
                takes_blanks = node.blank_meets is not None and (is_blank & side).any()
                words = rule_text([condition], features) + (" or blank" if takes_blanks else "")
                stack.append((child, depth + 1, words, rows[side]))
    return branches
