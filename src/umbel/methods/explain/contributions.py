"""What each column adds to a model's belief in a class, for one row: EXPLAIN and IME.

Both ask the model about made-up rows, each of whose cells comes from some real row.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.methods.training_set import TrainingSet

# Takes the real row that each cell comes from, and gives each made-up row's probability of each class.
Predictor: TypeAlias = Callable[[Ints], Floats]

ERROR, _Z, _BATCH, MOST_SAMPLES = 0.05, 1.96, 40, 1000
_INTERVALS, _CELLS_AT_ONCE = 10, 4_000_000


@dataclass(frozen=True)
class Contributions:
    values: Floats  # row, column
    errors: Floats  # half of a 95% interval; 0 where nothing is sampled


def _class_probabilities(predict: Predictor, donors: Ints, classes: Ints) -> Floats:
    """`donors` has the explained row first and the column last."""
    flat, targets = donors.reshape(-1, donors.shape[-1]), np.repeat(classes, donors[0, ..., 0].size)
    step = max(_CELLS_AT_ONCE // flat.shape[1], 1)
    probabilities = np.vstack([predict(flat[start : start + step]) for start in range(0, len(flat), step)])
    return np.asarray(probabilities[np.arange(len(flat)), targets].reshape(donors.shape[:-1]))


def ime(
    predict: Predictor,
    examples: TrainingSet,
    rows: Ints,
    classes: Ints,
    seed: int,
    error: float = ERROR,
    most: int = MOST_SAMPLES,
) -> Contributions:
    """Shapley values by sampling (Strumbelj and Kononenko 2010). One walk from a background row serves all columns."""
    random, width, shares = np.random.default_rng(seed), examples.width, examples.weights / examples.weights.sum()
    sums, squares, counts = np.zeros((len(rows), width)), np.zeros((len(rows), width)), np.zeros((len(rows), 1))
    unsure, errors = np.arange(len(rows)), np.zeros((len(rows), width))
    while len(unsure):
        batch = min(_BATCH, most)
        for some in np.array_split(unsure, min(1 + len(unsure) * batch * width**2 // _CELLS_AT_ONCE, len(unsure))):
            turns = random.random((len(some), batch, width)).argsort(axis=2)
            background = random.choice(len(examples), (len(some), batch, 1, 1), p=shares)
            is_own = turns[:, :, None, :] < np.arange(width + 1)[:, None]
            donors = np.where(is_own, rows[some, None, None, None], background)
            walks = _class_probabilities(predict, donors, classes[some])
            gains = np.take_along_axis(np.diff(walks, axis=2), turns, axis=2)
            sums[some], squares[some] = sums[some] + gains.sum(axis=1), squares[some] + np.square(gains).sum(axis=1)
        counts[unsure] += batch
        errors = _Z * np.sqrt(np.maximum(squares - sums**2 / counts, 0) / (counts - 1) / counts)
        unsure = np.flatnonzero((errors.max(axis=1) > error) & (counts[:, 0] < most))
    return Contributions(sums / counts, errors)


def explain(
    predict: Predictor, examples: TrainingSet, rows: Ints, classes: Ints, measure: str = "odds"
) -> Contributions:
    """The belief with the column against that without it (Robnik-Sikonja and Kononenko 2008).

    It is in bits of `odds`, in bits of `information`, or a plain `difference`. It misses redundant causes.
    """
    size, count = len(examples), examples.class_count
    intact = np.repeat(rows[:, None], examples.width, axis=1)
    with_column, without = _class_probabilities(predict, intact[:, None], classes), np.empty(intact.shape)
    for column in range(examples.width):
        stand_ins, shares = _typical(examples, column)
        donors = np.repeat(intact[:, None], len(stand_ins), axis=1)
        donors[:, :, column] = stand_ins
        without[:, column] = _class_probabilities(predict, donors, classes) @ shares
    p, q = ((share * size + 1) / (size + max(count, 2)) for share in (with_column, without))
    values = p - q if measure == "difference" else np.log2(p / q * ((1 - q) / (1 - p) if measure == "odds" else 1))
    return Contributions(values, np.zeros(intact.shape))


def _typical(examples: TrainingSet, column: int) -> tuple[Ints, Floats]:
    """A row for each value, or for the middle of each interval, and its share of the weight."""
    cells = examples.values[:, column]
    known = np.argsort(cells, kind="stable")[: max(np.count_nonzero(~np.isnan(cells)), 1)]
    cuts = np.flatnonzero(np.diff(cells[known])) + 1
    is_listed = examples.is_category[column] or len(cuts) < _INTERVALS
    groups = np.split(known, cuts) if is_listed else np.array_split(known, _INTERVALS)
    masses = np.array([examples.weights[group].sum() for group in groups])
    return np.array([group[len(group) // 2] for group in groups]), masses / masses.sum()


def forest_of(examples: TrainingSet, seed: int) -> Predictor:
    """For classes whose own model gives no probabilities."""
    from sklearn.ensemble import RandomForestClassifier

    values = examples.values.copy()
    for place, cells in enumerate(values.T):  # Trees work in single precision, which ranks survive.
        values[:, place] = np.where(np.isnan(cells), np.nan, np.searchsorted(np.sort(cells), cells))
    forest = RandomForestClassifier(50, min_samples_leaf=2, random_state=seed % 2**32)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # That there are many classes.
        forest.fit(values, examples.classes, examples.weights)
    places = np.eye(examples.class_count)[forest.classes_]
    return lambda donors: np.asarray(forest.predict_proba(values[donors, np.arange(examples.width)]) @ places)
