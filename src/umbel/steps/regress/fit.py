"""Runs the `regress` step."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from umbel.columns.encoding import Input
from umbel.columns.roles import placeholders_of
from umbel.core import progress
from umbel.core.errors import UmbelError, shorten
from umbel.core.hints import Hint
from umbel.core.wording import number
from umbel.lazy.notes import source_of
from umbel.lazy.table import LazyTable
from umbel.methods.compiling import serial_blas
from umbel.methods.regression.fit import MOST_ROWS, RegressionLearner, mean_and_spread
from umbel.methods.regression.models import LinearRegressor, TreeRegressor
from umbel.results.analysis import Analysis
from umbel.results.assignment import Assignment
from umbel.results.model import origins
from umbel.steps.regress.influence import coefficients_of, influences
from umbel.steps.regress.model import RegressorModel, limits_of
from umbel.steps.regress.page import regression_page
from umbel.steps.regress.scores import Evaluator, pooled
from umbel.steps.regress.summary import RegressionNode, RegressionSummary
from umbel.steps.supervised.branches import branches_of
from umbel.steps.supervised.problem import Problem, TaskOptions, problem_of
from umbel.tables.table import Column

_MOST_DRAWN, _DIGITS, _SUSPECT_R2 = 3000, 6, 0.999


def fit_regressor(source: LazyTable, target: str, options: TaskOptions, asked: RegressionLearner) -> Analysis:
    problem, evaluator = problem_of(source, target, _as_number, options), Evaluator()
    table, dataset, folds, notes = problem.table, problem.dataset, problem.folds, problem.notes
    if not np.ptp(actual := pooled(folds)[0]):
        raise _nothing_to_predict(problem.target.name, actual)
    methods = list(MOST_ROWS) if asked.method == "auto" else [asked.method]
    selection = evaluator.select([replace(asked, method=method) for method in methods], folds)
    learner = replace(asked, method=selection.best.learner.method)
    scores = evaluator.scores(folds, selection.predictions)
    assert scores.r2 is not None

    progress.stage(f"Fitting {learner.method}")
    with serial_blas():
        fitted = learner.fit(dataset)
        importance = influences(problem, selection.best.models, fitted, options.seed)
    mean, spread = mean_and_spread(dataset.target, dataset.weights)
    decimals = max(0, _DIGITS - math.ceil(math.log10(spread)))
    limits = [limits_of(values) for values in dataset.without_sparse_cells().data.values.T]
    model = RegressorModel(
        problem.inputs, fitted, mean, decimals, limits, rules=[problem.target.name], **origins(table, [])
    )
    notes += problem.sampling_notes(learner.most_rows(dataset)) + _target_notes(problem)
    if scores.r2 > _SUSPECT_R2 and importance:
        note = "The fit is all but exact. If '{}' was worked out from the target, leave it out with {ignore}."
        notes.append(Hint(note, shorten(importance[0].column)))
    summary = RegressionSummary(
        rows=len(dataset),
        target=problem.target.name,
        method=learner.method,
        r2=scores.r2,
        mae=scores.mae,
        rmse=scores.rmse,
        folds=len(folds),
        group=problem.group,
        cross_validated=scores,
        held_out=evaluator.scores([problem.held_out], evaluator.trial(learner, [problem.held_out]).predictions),
        has_test_rows=options.test is not None,
        tried={trial.learner.method: evaluator.scores(folds, trial.predictions) for trial in selection.trials},
        columns=problem.roles,
        importance=importance,
        coefficients=coefficients_of(fitted, problem.inputs) if isinstance(fitted, LinearRegressor) else [],
        tree=_nodes(fitted, problem) if isinstance(fitted, TreeRegressor) else [],
        notes=notes,
        source=source_of(table),
    )
    drawn = np.random.default_rng(options.seed).permutation(len(actual))[:_MOST_DRAWN]
    page = partial(regression_page, summary, actual[drawn], np.concatenate(selection.predictions)[drawn])
    rows = Assignment(model, table, model.label(table)).as_table()
    return Analysis(summary, page, table.paths, {"predictions": rows}, model)


def _as_number(column: Column) -> Input:
    name = shorten(column.name)
    if column.values.null_count == len(column.values):
        raise _nothing_to_predict(column.name, np.zeros(0))
    if column.is_date:
        raise UmbelError(f"'{name}' holds dates.", "target", "Derive a number of days from them, and predict that.")
    if not column.is_number:
        remedy = column.doubt or column.remark or "To predict a class, use classify."
        raise UmbelError(f"'{name}' does not hold numbers.", "target", remedy)
    return Input(column.name, "number", (), placeholders_of(column))


def _nothing_to_predict(name: str, values: np.ndarray) -> UmbelError:
    held = f"one value, {number(values[0])}" if len(values) else "no value"
    return UmbelError(f"'{shorten(name)}' has {held}, so there is nothing to predict.", "target")


def _target_notes(problem: Problem) -> list[str]:
    name = shorten(problem.target.name)
    notes = [f"In '{name}', {code:g} is taken as a blank." for code in problem.target.placeholders]
    if len(np.unique(problem.dataset.target)) == 2:
        notes.append(f"'{name}' has only two values, so classify may suit it better.")
    return notes


def _nodes(tree: TreeRegressor, problem: Problem) -> list[RegressionNode]:
    return [
        RegressionNode(depth, text, len(rows), tree.means[node], is_leaf)
        for node, depth, text, rows, is_leaf in branches_of(tree, problem.features, problem.dataset.values)
    ]
