"""A decision tree, grown best first by scikit-learn and stopped at the size that cross-validation favours."""

from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from umbel.core.arrays import Floats
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.explain.rules import Condition
from umbel.methods.screening.rounding import roundest
from umbel.methods.training_set import TrainingSet
from umbel.methods.trees.models import FittedNode
from umbel.methods.trees.points import TreePoints

_SIZES = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512)
_FOLDS, _MOST_LEVELS = 3, 40


def grow_tree(training: TrainingSet, seed: int, leaves: int | None = None) -> tuple[list[FittedNode], Floats]:
    """The nodes, and if the target is a number, its mean at each."""
    data, inputs = training.data, TreePoints(training.data, _MOST_LEVELS)
    points = inputs.points
    model = _grown(points, training, leaves or _best_size(points, training, seed), seed)
    grown, reached, nodes = model.tree_, model.decision_path(points).tocsc(), []
    for index, (column, cut) in enumerate(zip(grown.feature.tolist(), grown.threshold.tolist(), strict=True)):
        rows = reached.indices[reached.indptr[index] : reached.indptr[index + 1]]
        children, blank_meets = (int(grown.children_left[index]), int(grown.children_right[index])), None
        tally = training.tally(rows) if training.amounts is None else [float(training.weights[rows].sum())]
        if column < 0:
            nodes.append(FittedNode(tally=tally))
            continue
        if column < inputs.width:
            own, cells = points[rows, column], data.values[rows, column]
            low, high = float(cells[own <= cut].max()), float(cells[own > cut].min(initial=np.inf))
            is_of_blanks = high == np.inf
            condition = Condition(column, "<=", inputs.past_all(column) if is_of_blanks else roundest(low, high))
            if is_of_blanks or np.isnan(cells).sum() >= MIN_GROUP_SIZE:
                blank_meets = bool(grown.missing_go_to_left[index])
        else:
            column, level = inputs.level_of(column)
            condition = Condition(column, "in", levels=(level,))
            if (data.codes[rows, column - inputs.width] < 0).sum() >= MIN_GROUP_SIZE:
                blank_meets = False
        nodes.append(FittedNode(tally=tally, condition=condition, blank_meets=blank_meets, children=children))
    return nodes, grown.value[:, 0, 0]


def _grown(points: Floats, training: TrainingSet, leaves: int, seed: int) -> Any:
    limits = {"max_leaf_nodes": leaves, "min_samples_leaf": MIN_GROUP_SIZE, "random_state": seed % 2**32}
    if training.amounts is None:
        return DecisionTreeClassifier(criterion="entropy", **limits).fit(points, training.classes, training.weights)
    return DecisionTreeRegressor(**limits).fit(points, training.amounts, training.weights)


def _best_size(points: Floats, training: TrainingSet, seed: int) -> int:
    """By the squared error. Nodes are numbered as they are made, so one tree holds all the smaller ones."""
    folds, losses, amounts = training.folds(_FOLDS, seed), np.zeros(len(_SIZES)), training.amounts
    for is_test in (folds == fold for fold in range(_FOLDS) if 0 < (folds == fold).sum() < len(training)):
        model = _grown(points[~is_test], training.rows(~is_test), _SIZES[-1], seed)
        paths, outputs = model.decision_path(points[is_test]), model.tree_.value[:, 0]
        truth = training.classes[is_test, None] == model.classes_ if amounts is None else amounts[is_test, None]
        for index, size in enumerate(_SIZES):
            ends = np.maximum.reduceat(np.where(paths.indices < 2 * size - 1, paths.indices, 0), paths.indptr[:-1])
            losses[index] += training.weights[is_test] @ ((outputs[ends] - truth) ** 2).sum(axis=1)
    return _SIZES[int(np.argmax(losses <= 1.01 * losses.min()))]
