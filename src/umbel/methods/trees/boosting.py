"""Gradient-boosted trees, grown by scikit-learn for as long as they help on rows that are kept back."""

from functools import cache
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import ThreadpoolController

from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.training_set import TrainingSet
from umbel.methods.trees.points import TreePoints

_MOST_LEVELS, _PATIENCE = 100, 8
_MOST_ROUNDS, _MOST_TREES, _RATE = 300, 600, 0.15
_AMPLE_ROWS = 5000  # With fewer, the trees are grown again on all the rows.


@cache
def _libraries() -> Any:
    return ThreadpoolController()


def boosted(training: TrainingSet, seed: int) -> tuple[Any, TreePoints]:
    """scikit-learn's model, and the points that it takes."""
    inputs, weights = TreePoints(training.data, _MOST_LEVELS), training.weights
    points, target = inputs.points, training.classes if training.amounts is None else training.amounts
    kind = HistGradientBoostingClassifier if training.amounts is None else HistGradientBoostingRegressor
    sizes = np.bincount(training.classes)
    scores = 1 if training.amounts is not None or np.count_nonzero(sizes) == 2 else np.count_nonzero(sizes)
    model = kind(
        learning_rate=_RATE * (2 if scores > 6 else 1),
        max_iter=max(10, min(_MOST_ROUNDS, _MOST_TREES // scores)),
        max_leaf_nodes=int(np.clip(np.sqrt(len(training) / min(scores, 3)) / 3, 4, 31)),
        min_samples_leaf=int(np.clip(len(training) / 30 / scores, MIN_GROUP_SIZE, 20)),
        l2_regularization=1.0,
        early_stopping=True,
        n_iter_no_change=_PATIENCE,
        tol=1e-4,
        random_state=seed % 2**32,
    )
    # The library's own split would part a subject's rows. A class that it lacks cannot be among those kept back.
    parts = 10 if (is_ample := len(training) >= _AMPLE_ROWS) else 5
    is_test = training.folds(parts, seed) == parts - 1
    is_test &= np.isin(training.classes, training.classes[~is_test])
    # A measurement of which the other rows have no value has no bins.
    is_test &= ~(~np.isnan(points[:, np.isnan(points[~is_test]).all(axis=0)])).any(axis=1)
    # The folds have the cores, and the answer must not depend on their number.
    with _libraries().limit(limits=1, user_api="openmp"):
        rounds = _PATIENCE
        if is_test.any():
            kept_back = {"X_val": points[is_test], "y_val": target[is_test], "sample_weight_val": weights[is_test]}
            model.fit(points[~is_test], target[~is_test], _unless_equal(weights[~is_test]), **kept_back)
            rounds = max(1, int(np.argmax(model.validation_score_)))
        if not (is_ample and is_test.any()):
            model.set_params(max_iter=rounds, early_stopping=False).fit(points, target, _unless_equal(weights))
    return model, inputs


def _unless_equal(weights: Any) -> Any:
    """Weighted quantiles make the bins many times slower."""
    return weights if np.ptp(weights) else None


def plain_trees(model: Any, inputs: TreePoints, unit: float = 1.0) -> dict[str, Any]:
    """The fields of `BoostedTrees`, with the scores in this unit. scikit-learn has no public way to its trees."""
    threshold = cache(inputs.threshold)
    roots, columns, numbers, others, blanks_meet = list[int](), list[int](), list[float](), list[int](), list[int]()
    fields = ["is_leaf", "value", "feature_idx", "num_threshold", "missing_go_to_left", "right"]
    for tree in (tree for trees in model._predictors for tree in trees):
        roots.append(root := len(numbers))
        for is_leaf, value, feature, cut, blank_meets, right in tree.nodes[fields].tolist():
            if is_leaf:
                column, number = 0, float(f"{value * unit:.6g}")
            elif feature < inputs.width:
                column, number = feature, threshold(feature, cut)
                blanks_meet += [len(numbers)] * blank_meets
            else:
                column, number = inputs.level_of(feature)
            columns.append(column)
            numbers.append(number)
            others.append(0 if is_leaf else root + right)
    starts = (model._baseline_prediction.ravel() * unit).tolist()
    lists = {"roots": roots, "columns": columns, "numbers": numbers, "others": others, "blanks_meet": blanks_meet}
    return {"starts": starts, **lists}
