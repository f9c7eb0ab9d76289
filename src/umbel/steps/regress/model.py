"""A fitted regressor with its columns, and how it is stored."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from umbel.columns.encoding import Input, encode
from umbel.core.arrays import Floats
from umbel.core.kinds import NO_EVIDENCE
from umbel.methods.data import Data
from umbel.methods.regression.models import Regressor
from umbel.methods.screening.rounding import roundest
from umbel.results.model import Labels, Model, Stored
from umbel.tables.table import Table

_BATCH = 50_000


def predicted_amounts(regressor: Regressor, data: Data, mean: float) -> Floats:
    """A row with no evidence gets the mean."""
    batches = (data.take(slice(start, start + _BATCH)) for start in range(0, len(data), _BATCH))
    amounts = [np.where(regressor.has_no_evidence(batch), mean, regressor.predict(batch)) for batch in batches]
    return np.concatenate([np.zeros(0), *amounts])


def limits_of(values: Floats) -> tuple[float, float] | None:
    """Round numbers that lie a quarter to all of the values' range beyond them, so that they show no row."""
    known = values[~np.isnan(values)]
    if not len(known) or not (span := float(np.ptp(known))):
        return None
    low, high = float(known.min()), float(known.max())
    return roundest(low - span, low - span / 4), roundest(high + span / 4, high + span)


class _RegressorFile(Stored):
    target: str
    inputs: Annotated[list[Input], Field(min_length=1)]
    mean: float
    decimals: Annotated[int, Field(ge=0, le=300)]
    limits: list[tuple[float, float] | None]
    regressor: Regressor


@dataclass(frozen=True)
class RegressorModel(Model):
    """Its one rule is the name of its target."""

    inputs: list[Input]  # the measurements, and then the categories
    regressor: Regressor
    mean: float  # of the target
    decimals: int  # of a prediction
    limits: list[tuple[float, float] | None]  # of each measurement; a row beyond them gets a note
    predicts = "a number"

    @property
    def needs(self) -> list[str]:
        return [column.name for column in self.inputs]

    def label(self, table: Table) -> Labels:
        data, remarks = encode(table, self.inputs)
        noted = {NO_EVIDENCE: np.flatnonzero(self.regressor.has_no_evidence(data))} | remarks
        for column, values, limits in zip(self.inputs, data.values.T, self.limits, strict=False):
            if limits and len(rows := np.flatnonzero((values < limits[0]) | (values > limits[1]))):
                noted[f"{column.name} is far from what was learned"] = rows
        amounts = np.round(predicted_amounts(self.regressor, data, self.mean), self.decimals) + 0.0
        return Labels(np.ones(len(data), np.intp), None, noted, amounts=amounts)

    def stored(self) -> Stored:
        keys = {name: getattr(self, name) for name in ("inputs", "regressor", "mean", "decimals", "limits")}
        return _RegressorFile(target=self.rules[0], **keys)

    @classmethod
    def restored(cls, stored: object, clusters: int) -> Self:
        file = _RegressorFile.model_validate(stored)
        levels = tuple(len(column.levels) for column in file.inputs if column.type == "category")
        row = Data(np.zeros((1, len(file.inputs) - len(levels))), np.zeros((1, len(levels)), np.int32), levels)
        try:
            file.regressor.predict(row)
        except LookupError:
            raise ValueError("the regressor does not match the columns") from None
        if len(file.limits) != row.values.shape[1]:
            raise ValueError("the limits do not match the columns")
        return cls(file.inputs, file.regressor, file.mean, file.decimals, file.limits)
