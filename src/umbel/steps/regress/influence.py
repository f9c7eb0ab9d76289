"""Which columns a regressor's predictions rest on, and which way each moves them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from umbel.columns.encoding import Input
from umbel.core import wording
from umbel.core.arrays import Floats
from umbel.methods.data import Data
from umbel.methods.regression.models import LinearRegressor, Regressor
from umbel.methods.training_set import TrainingSet
from umbel.steps.regress.summary import Coefficient, Influence, Setting
from umbel.steps.supervised.problem import Problem
from umbel.steps.supervised.validation import Fold

_ROWS, _FEWEST_ROWS, _CELLS = 3000, 300, 2e8
_MOST_COLUMNS, _ROWS_FOR_EFFECTS, _MOST_LEVELS = 20, 300, 30


def influences(problem: Problem, models: Sequence[Regressor], final: Regressor, seed: int) -> list[Influence]:
    """The weightiest first. `models` are those of the folds."""
    rises, sample = _rises(problem.folds, models, seed), problem.dataset.sample(_ROWS_FOR_EFFECTS, seed)
    places = {column.name: place for place, column in enumerate(problem.inputs)}
    found = []
    for name in sorted(places, key=lambda name: -rises.get(name, 0.0))[:_MOST_COLUMNS]:
        settings = [
            Setting(text, float(np.average(final.predict(_with(sample, places[name], cell)), weights=sample.weights)))
            for text, cell in _settings(problem.inputs[places[name]], problem.dataset.values[:, places[name]])
        ]
        if problem.inputs[places[name]].type == "category":
            settings.sort(key=lambda setting: setting.prediction)
        found += [Influence(name, rises.get(name, 0.0), settings[0], settings[-1])] if settings else []
    return found


def _with(dataset: TrainingSet, column: int, cells: Floats | float) -> Data:
    values = dataset.values.copy()
    values[:, column] = cells
    return replace(dataset, values=values).data


def _rises(folds: Sequence[Fold], models: Sequence[Regressor], seed: int) -> dict[str, float]:
    """Permutation importance (Breiman 2001): how far the RMSE rises when a column takes other rows' values."""
    random, total, added = np.random.default_rng(seed), 0.0, defaultdict[str, float](float)
    tested = sum(fold.test.weights.sum() for fold in folds)
    for (train, test, inputs), model in zip(folds, models, strict=True):
        size = int(np.clip(_CELLS / test.width**2, _FEWEST_ROWS, _ROWS)) // len(folds) + 1
        # Few rows are each taken several times, with other values every time.
        drawn = test.rows(np.resize(random.permutation(len(test)), max(size // len(test) * len(test), size)))
        shares = drawn.weights / drawn.weights.sum() * test.weights.sum() / tested
        total += (usual := shares @ (model.predict(drawn.data) - drawn.target) ** 2)
        for place, column in enumerate(inputs):
            shuffled = _with(drawn, place, random.choice(train.values[:, place], len(drawn)))
            added[column.name] += shares @ (model.predict(shuffled) - drawn.target) ** 2 - usual
    return {name: float(np.sqrt(max(total + extra, 0.0)) - np.sqrt(total)) for name, extra in added.items()}


def _settings(column: Input, cells: Floats) -> Iterator[tuple[str, float]]:
    """A category's commonest levels, or a measurement's low and high values."""
    if not len(known := cells[~np.isnan(cells)]):
        return
    if column.type == "category":
        commonest = np.argsort(-np.bincount(known.astype(int)), kind="stable")[:_MOST_LEVELS]
        yield from ((column.levels[code], code) for code in commonest.tolist())
        return
    ends = np.quantile(known, (0.1, 0.9), method="nearest")
    for value in ends.tolist() if np.ptp(ends) else (known.min(), known.max()):
        yield wording.amount(value, column.type == "date", float(np.ptp(ends))), value


def coefficients_of(model: LinearRegressor, inputs: Sequence[Input]) -> list[Coefficient]:
    """The constant and then each term, so that a prediction is their sum."""
    terms = [Coefficient(None, None, model.mean - float(np.dot(model.centres, model.slopes)))]
    for column, centre, slope, blank in zip(inputs, model.centres, model.slopes, model.blanks, strict=False):
        terms.append(Coefficient(column.name, None, slope))
        terms += [Coefficient(column.name, "(blank)", centre * slope + blank)] if blank else []
    for column, (*effects, blank) in zip(inputs[len(model.slopes) :], model.effects, strict=True):
        terms += [Coefficient(column.name, level, own) for level, own in zip(column.levels, effects, strict=True)]
        terms += [Coefficient(column.name, "(blank or other)", blank)] if blank else []
    return terms
