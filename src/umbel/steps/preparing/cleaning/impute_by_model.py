"""Fills blanks with a prediction from the other columns: ridge regression for amounts, and logistic for categories."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from threadpoolctl import threadpool_limits

from umbel.core.arrays import Bools, Floats, Ints
from umbel.core.errors import counted, listing
from umbel.lazy import cells, sql
from umbel.lazy.fields import Field
from umbel.lazy.plans.operations import Compute
from umbel.steps.preparing.cleaning.design_matrix import (
    CategoryInput,
    NumericInput,
    Predictor,
    Sample,
    input_of,
    linear,
    sample_of,
)
from umbel.steps.preparing.cleaning.fills import Fills, is_category

_MOST_LEVELS = 20
_FEWEST_ROWS = 5
# The models of a wide table share a budget, or their SQL would grow with the square of its width.
_MOST_INPUTS, _FEWEST_INPUTS, _INPUTS_IN_ALL = 30, 5, 3000
_PENALTIES = np.logspace(-6, 2, 17)  # for each row


class _Design:
    def __init__(self, sample: Sample, offered: Sequence[Field]) -> None:
        self.sample = sample
        self.inputs = [found for field in offered if (found := input_of(sample, field, _MOST_LEVELS))]
        blocks = [
            predictor.features(sample.columns[predictor.field.name]).astype(np.float32) for predictor in self.inputs
        ]
        self._starts = np.cumsum([0, *(block.shape[1] for block in blocks)])[:-1]
        self._matrix = np.hstack(blocks) if blocks else np.empty((0, 0), np.float32)
        self._matrix /= np.maximum(np.linalg.norm(self._matrix, axis=0), 1e-30)

    def best_inputs(self, target: Predictor, limit: int) -> list[Predictor]:
        """Those with a feature that correlates most with one of the target's."""
        indices = [index for index, predictor in enumerate(self.inputs) if predictor.field != target.field]
        if len(indices) > limit:
            outputs = target.features(self.sample.columns[target.field.name]).astype(np.float32)
            strengths = np.maximum.reduceat(np.abs(outputs.T @ self._matrix).max(axis=0), self._starts)
            indices = sorted(sorted(indices, key=lambda index: -strengths[index])[:limit])
        return [self.inputs[index] for index in indices]

    def features(self, inputs: Sequence[Predictor], rows: Bools) -> Floats:
        return np.hstack([predictor.features(self.sample.columns[predictor.field.name][rows]) for predictor in inputs])


def fill_by_model(fills: Fills, columns: Sequence[Field], offered: Sequence[Field], seed: int) -> list[Field]:
    """Gives back the columns for which there was nothing to fit."""
    table, used = fills.table, list(dict.fromkeys([*columns, *offered]))
    categories = [field for field in used if is_category(table, field)]
    sample = sample_of(table.query, [field for field in used if not is_category(table, field)], categories, seed)
    max_inputs = min(max(_INPUTS_IN_ALL // len(columns), _FEWEST_INPUTS), _MOST_INPUTS)
    unfitted, scores, read = [], dict[str, str](), dict[str, None]()
    # On one thread, so that sums are added in one order.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        design = _Design(sample, offered)
        for column in columns:
            target, values = input_of(sample, column, _MOST_LEVELS), sample.columns[column.name]
            is_known = (values >= 0) & (values < _MOST_LEVELS) if column.name in sample.levels else ~np.isnan(values)
            if not target or is_known.sum() < _FEWEST_ROWS or not (inputs := design.best_inputs(target, max_inputs)):
                unfitted.append(column)
                continue
            rows = design.features(inputs, is_known), values[is_known], sample.weights[is_known]
            if isinstance(target, NumericInput):
                fills.values[column.name] = _amount(target, inputs, *rows)
            else:
                log_odds = {fills.working_column(): score for score in _scores(target, inputs, *rows)}
                fills.values[column.name] = _likeliest(target, list(log_odds))
                scores |= log_odds
                if target.rare:
                    fills.redact(column, _likeliest(target, list(log_odds), target.rare))
            for predictor in (target, *inputs):
                fills.redactions |= predictor.redactions
            fills.shown[column.name] = f"from {counted(len(inputs), 'column')}"
            read |= dict.fromkeys(predictor.field.name for predictor in inputs)
    if scores:
        fills.operations.append(Compute(columns=scores, may_lack=list(read)))
    fills.may_lack += read
    if not sample.is_whole:
        fills.notes.append(f"The models were fitted on a random sample of {counted(len(sample.weights), 'row')}.")
    sizes = {field.name: len(sample.levels[field.name]) for field in categories if field in columns}
    if varied := [name for name, size in sizes.items() if size > _MOST_LEVELS]:
        fills.notes.append(f"Only the {_MOST_LEVELS} commonest values are predicted for {listing(varied, 8)}.")
    return unfitted


def _amount(target: NumericInput, inputs: Sequence[Predictor], X: Floats, y: Floats, weights: Floats) -> str:
    """The penalty is chosen by leaving one row out. A prediction stays within the values that were seen."""
    model = RidgeCV(_PENALTIES * weights.sum()).fit(X, (y - target.mean) / target.sd, sample_weight=weights)
    line = linear(inputs, model.coef_ * target.sd, target.mean + model.intercept_ * target.sd, bounded=True)
    value = f"LEAST(GREATEST({line}, {sql.value(target.min)}), {sql.value(target.max)})"
    return cells.date_from(value, not (y % cells.SECONDS_IN_A_DAY).any()) if target.field.type == "date" else value


def _scores(target: CategoryInput, inputs: Sequence[Predictor], X: Floats, y: Ints, weights: Floats) -> list[str]:
    """Each level's log odds against the commonest, for the rows that need them."""
    model = LogisticRegression(max_iter=200).fit(X, y, sample_weight=weights)
    lines = np.column_stack([model.coef_, model.intercept_])
    lines = lines if len(target.levels) == 2 else lines[1:] - lines[0]
    blank = f"{target.field.sql} IS NULL"
    return [sql.cases([(blank, linear(inputs, line[:-1], line[-1], bounded=True))]) for line in lines]


def _likeliest(target: CategoryInput, names: Sequence[str], withheld: Sequence[object] = ()) -> str:
    scores = [sql.value(0.0), *map(sql.column, names)]
    ranked = sorted(zip(target.levels, scores, strict=True))
    whens = " ".join(f"WHEN {score} THEN {sql.value(None if level in withheld else level)}" for level, score in ranked)
    return f"CASE GREATEST({', '.join(scores)}) {whens} END"
