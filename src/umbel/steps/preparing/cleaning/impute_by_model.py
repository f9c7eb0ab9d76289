"""Fills blanks with a prediction from the other columns: ridge regression for amounts, and logistic for categories."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from threadpoolctl import threadpool_limits

from umbel.core.arrays import Floats
from umbel.core.errors import counted, listing
from umbel.lazy import cells, sql
from umbel.lazy.plans.operations import Compute
from umbel.lazy.query import Field
from umbel.steps.preparing.cleaning.design_matrix import Amount, Category, Sample, input_of, linear, sample_of
from umbel.steps.preparing.cleaning.fills import Fills, is_category

_MOST_LEVELS = 20
_FEWEST_ROWS = 5
# The models of a wide table share a budget, or their SQL would grow with the square of its width.
_MOST_INPUTS, _FEWEST_INPUTS, _INPUTS_IN_ALL = 30, 5, 3000
_PENALTIES = np.logspace(-6, 2, 17)  # for each row


class _Design:
    def __init__(self, sample: Sample, offered: Sequence[Field]) -> None:
        self.sample = sample
        self.inputs = [found for one in offered if (found := input_of(sample, one, _MOST_LEVELS))]
        blocks = [one.features(sample.columns[one.field.name]).astype(np.float32) for one in self.inputs]
        self._starts = np.cumsum([0, *(block.shape[1] for block in blocks)])[:-1]
        self._matrix = np.hstack(blocks) if blocks else np.empty((0, 0), np.float32)
        self._matrix /= np.maximum(np.linalg.norm(self._matrix, axis=0), 1e-30)

    def best_inputs(self, target: Amount | Category, most: int) -> list[Amount | Category]:
        """Those with a feature that correlates most with one of the target's."""
        places = [place for place, one in enumerate(self.inputs) if one.field != target.field]
        if len(places) > most:
            outputs = target.features(self.sample.columns[target.field.name]).astype(np.float32)
            strengths = np.maximum.reduceat(np.abs(outputs.T @ self._matrix).max(axis=0), self._starts)
            places = sorted(sorted(places, key=lambda place: -strengths[place])[:most])
        return [self.inputs[place] for place in places]

    def features(self, inputs: Sequence[Amount | Category], rows: Any) -> Floats:
        return np.hstack([one.features(self.sample.columns[one.field.name][rows]) for one in inputs])


def fill_by_model(fills: Fills, columns: Sequence[Field], offered: Sequence[Field], seed: int) -> list[Field]:
    """Gives back the columns for which there was nothing to fit."""
    table, used = fills.table, list(dict.fromkeys([*columns, *offered]))
    categories = [one for one in used if is_category(table, one)]
    sample = sample_of(table.query, [one for one in used if not is_category(table, one)], categories, seed)
    most = min(max(_INPUTS_IN_ALL // len(columns), _FEWEST_INPUTS), _MOST_INPUTS)
    unfitted, scores, read = [], dict[str, str](), dict[str, None]()
    # On one thread, so that sums are added in one order.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        design = _Design(sample, offered)
        for column in columns:
            target, values = input_of(sample, column, _MOST_LEVELS), sample.columns[column.name]
            known = (values >= 0) & (values < _MOST_LEVELS) if column.name in sample.levels else ~np.isnan(values)
            if not target or known.sum() < _FEWEST_ROWS or not (inputs := design.best_inputs(target, most)):
                unfitted.append(column)
                continue
            rows = design.features(inputs, known), values[known], sample.weights[known]
            if isinstance(target, Amount):
                fills.values[column.name] = _amount(target, inputs, *rows)
            else:
                own = {fills.working_column(): score for score in _scores(target, inputs, *rows)}
                fills.values[column.name] = _likeliest(target, list(own))
                scores |= own
                if target.rare:
                    fills.redact(column, _likeliest(target, list(own), target.rare))
            for one in (target, *inputs):
                fills.redactions |= one.redactions
            fills.shown[column.name] = f"from {counted(len(inputs), 'column')}"
            read |= dict.fromkeys(one.field.name for one in inputs)
    fills.operations += [Compute(columns=scores, may_lack=list(read))] * bool(scores)
    fills.may_lack += read
    if not sample.is_whole:
        fills.notes.append(f"The models were fitted on a random sample of {counted(len(sample.weights), 'row')}.")
    if varied := [one.name for one in categories if one in columns and len(sample.levels[one.name]) > _MOST_LEVELS]:
        fills.notes.append(f"Only the {_MOST_LEVELS} commonest values are predicted for {listing(varied, 8)}.")
    return unfitted


def _amount(target: Amount, inputs: Sequence[Amount | Category], X: Floats, y: Floats, weights: Floats) -> str:
    """The penalty is chosen by leaving one row out. A prediction stays within the values that were seen."""
    model = RidgeCV(_PENALTIES * weights.sum()).fit(X, (y - target.mean) / target.sd, sample_weight=weights)
    line = linear(inputs, model.coef_ * target.sd, target.mean + model.intercept_ * target.sd, bounded=True)
    value = f"LEAST(GREATEST({line}, {sql.value(target.least)}), {sql.value(target.most)})"
    return cells.date_from(value, not (y % cells.SECONDS_IN_A_DAY).any()) if target.field.type == "date" else value


def _scores(target: Category, inputs: Sequence[Amount | Category], X: Floats, y: Any, weights: Floats) -> list[str]:
    """Each level's log odds against the commonest, for the rows that need them."""
    model = LogisticRegression(max_iter=200).fit(X, y, sample_weight=weights)
    lines = np.column_stack([model.coef_, model.intercept_])
    lines = lines if len(target.levels) == 2 else lines[1:] - lines[0]
    blank = f"{target.field.sql} IS NULL"
    return [sql.cases([(blank, linear(inputs, line[:-1], line[-1], bounded=True))]) for line in lines]


def _likeliest(target: Category, names: Sequence[str], withheld: Sequence[Any] = ()) -> str:
    scores = [sql.value(0.0), *map(sql.column, names)]
    ranked = sorted(zip(target.levels, scores, strict=True))
    whens = " ".join(f"WHEN {score} THEN {sql.value(None if level in withheld else level)}" for level, score in ranked)
    return f"CASE GREATEST({', '.join(scores)}) {whens} END"
