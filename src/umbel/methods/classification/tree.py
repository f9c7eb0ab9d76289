"""A decision tree, grown best first by scikit-learn and stopped at the size that cross-validation favours."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from umbel.core.arrays import Floats
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.classification.models import FittedNode, TreeClassifier
from umbel.methods.explain.rules import Condition, roundest
from umbel.methods.training_set import TrainingSet

_SIZES = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512)
_FOLDS, _MOST_LEVELS = 3, 40


def fit_tree(training: TrainingSet, seed: int, leaves: int | None = None) -> TreeClassifier:
    data = training.data
    # scikit-learn works in single precision, so it gets ranks.
    distinct = [np.unique(column[~np.isnan(column)]) for column in data.values.T]
    ranks = [
        np.where(np.isnan(values), np.nan, np.searchsorted(own, values))
        for own, values in zip(distinct, data.values.T, strict=True)
    ]
    levels = [
        (len(ranks) + index, level)
        for index, codes in enumerate(data.codes.T)
        for level in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_MOST_LEVELS].tolist()
    ]
    others = [data.codes[:, column - len(ranks)] != level for column, level in levels]
    points = np.column_stack([*ranks, *others, np.zeros(len(training))]).astype(np.float32)
    leaves = leaves or _best_size(points, training, seed)
    model = _grown(points, training, leaves, seed)
    grown, reached, nodes = model.tree_, model.decision_path(points).tocsc(), []
    for index, (column, cut) in enumerate(zip(grown.feature.tolist(), grown.threshold.tolist(), strict=True)):
        rows = reached.indices[reached.indptr[index] : reached.indptr[index + 1]]
        children, blank_meets = (int(grown.children_left[index]), int(grown.children_right[index])), None
        tally = training.tally(rows)
        if column < 0:
            nodes.append(FittedNode(tally=tally))
            continue
        if column < len(ranks):
            own, cells = points[rows, column], data.values[rows, column]
            low, high = float(cells[own <= cut].max()), float(cells[own > cut].min(initial=np.inf))
            if is_of_blanks := high == np.inf:  # It parts blanks from values, so the cut lies well past every value.
                span = float(np.ptp(distinct[column])) or abs(low) or 1.0
                low, high = (float(distinct[column][-1]) + span * times for times in (1, 10))
            condition = Condition(column, "<=", roundest(low, high))
            if is_of_blanks or np.isnan(cells).sum() >= MIN_GROUP_SIZE:
                blank_meets = bool(grown.missing_go_to_left[index])
        else:
            column, level = levels[column - len(ranks)]
            condition = Condition(column, "in", levels=(level,))
            if (data.codes[rows, column - len(ranks)] < 0).sum() >= MIN_GROUP_SIZE:
                blank_meets = False
        nodes.append(FittedNode(tally=tally, condition=condition, blank_meets=blank_meets, children=children))
    return TreeClassifier(nodes=nodes)


def _grown(points: Floats, training: TrainingSet, leaves: int, seed: int) -> DecisionTreeClassifier:
    model = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=leaves, min_samples_leaf=MIN_GROUP_SIZE, random_state=seed % 2**32
    )
    return model.fit(points, training.classes, training.weights)


def _best_size(points: Floats, training: TrainingSet, seed: int) -> int:
    """By the Brier score. Nodes are numbered as they are made, so one tree holds all the smaller ones."""
    folds, losses = training.folds(_FOLDS, seed), np.zeros(len(_SIZES))
    for is_test in (folds == fold for fold in range(_FOLDS) if 0 < (folds == fold).sum() < len(training)):
        model = _grown(points[~is_test], training.rows(~is_test), _SIZES[-1], seed)
        paths, shares = model.decision_path(points[is_test]), model.tree_.value[:, 0]
        truth = training.classes[is_test, None] == model.classes_
        for index, size in enumerate(_SIZES):
            ends = np.maximum.reduceat(np.where(paths.indices < 2 * size - 1, paths.indices, 0), paths.indptr[:-1])
            losses[index] += training.weights[is_test] @ ((shares[ends] - truth) ** 2).sum(axis=1)
    return _SIZES[int(np.argmax(losses <= 1.01 * losses.min()))]
