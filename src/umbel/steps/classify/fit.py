"""Runs the `classify` step."""

from dataclasses import replace
from functools import partial

import numpy as np

from umbel.core import progress
from umbel.core.arrays import Floats
from umbel.core.errors import listing, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.lazy.notes import source_of
from umbel.lazy.table import LazyTable
from umbel.methods.classification.fit import MOST_ROWS, Learner
from umbel.methods.classification.models import RuleClassifier, TreeClassifier, least_cost_classes, shares_of
from umbel.methods.compiling import serial_blas
from umbel.results.analysis import Analysis
from umbel.results.assignment import Assignment
from umbel.results.explanation import listed_rules
from umbel.results.model import origins
from umbel.steps.classify.classes import class_weights, classes_of, error_costs
from umbel.steps.classify.model import ClassifierModel
from umbel.steps.classify.page import classifier_page
from umbel.steps.classify.scores import Evaluator
from umbel.steps.classify.summary import ClassifierSummary, DecisionNode
from umbel.steps.supervised.branches import branches_of
from umbel.steps.supervised.problem import TOO_FEW, Problem, TaskOptions, problem_of

_AUTO_METHODS = ("bayes", "tree", "boosted", "network", "mixture")


def fit_classifier(
    source: LazyTable,
    target: str,
    options: TaskOptions,
    asked: Learner,
    given_weights: list[str] | None,
    given_costs: list[str] | None,
) -> Analysis:
    problem = problem_of(source, target, classes_of, options)
    table, dataset, folds, notes = problem.table, problem.dataset, problem.folds, problem.notes
    names, target = list(problem.target.levels), problem.target.name
    costs = error_costs(given_costs, names)
    evaluator = Evaluator(names, class_weights(given_weights, names, dataset.tally()), costs)
    sizes = {name: dataset.support(dataset.classes == label) for label, name in enumerate(names)}
    if small := [name for name, size in sizes.items() if size < MIN_GROUP_SIZE]:
        notes.append(f"Little or nothing is learned of a class with {TOO_FEW}: {listing(small, 6)}.")
    methods = _AUTO_METHODS if asked.method == "auto" else (asked.method,)
    selection = evaluator.select([replace(asked, method=method) for method in methods], folds)
    learner, scores = selection.best.learner, evaluator.scores(folds, selection.predictions)

    progress.stage(f"Fitting {learner.method}")
    with serial_blas():
        fitted = learner.fit(evaluator.weighted(dataset))
    notes += problem.sampling_notes(MOST_ROWS.get(learner.method, len(dataset)))
    model = ClassifierModel(target, problem.inputs, costs, fitted, dataset.shares(), rules=names, **origins(table, []))
    if (predicted := np.flatnonzero(np.sum(scores.confusion, axis=0))).size == 1:
        only = shorten(names[predicted[0]])
        notes.append(Hint("It always predicts '{}'. {class_weights=balanced} or {costs} can change that.", only))
    rules = fitted.as_decided(costs) if isinstance(fitted, RuleClassifier) else None
    summary = ClassifierSummary(
        rows=len(dataset),
        target=target,
        classes=names,
        method=learner.method,
        accuracy=scores.accuracy,
        baseline=scores.baseline,
        folds=len(folds),
        group=problem.group,
        cross_validated=scores,
        held_out=evaluator.scores([problem.held_out], evaluator.trial(learner, [problem.held_out]).predictions),
        has_test_rows=options.test is not None,
        tried={trial.learner.method: evaluator.scores(folds, trial.predictions).accuracy for trial in selection.trials},
        columns=problem.roles,
        costs=costs.tolist() if given_costs else None,
        rules=[] if rules is None else listed_rules(rules, dataset, problem.features, names),
        tree=_nodes(fitted, problem, costs) if isinstance(fitted, TreeClassifier) else [],
        notes=notes,
        source=source_of(table),
    )
    rows = Assignment(model, table, model.label(table)).as_table()
    return Analysis(summary, partial(classifier_page, summary), table.paths, {"predictions": rows}, model)


def _nodes(tree: TreeClassifier, problem: Problem, costs: Floats) -> list[DecisionNode]:
    """With the rows as they are, and not as they were weighted."""
    labels, classes = least_cost_classes(shares_of([node.tally for node in tree.nodes]), costs), problem.dataset.classes
    return [
        DecisionNode(depth, text, np.bincount(classes[rows], minlength=len(costs)).tolist(), int(labels[node]), is_leaf)
        for node, depth, text, rows, is_leaf in branches_of(tree, problem.features, problem.dataset.values)
    ]
