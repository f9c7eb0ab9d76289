"""Splits an estimator's input into measurements and coded categories."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from umbel.core.errors import UmbelError, pick_name
from umbel.methods.data import Data


@dataclass(frozen=True)
class CategoryEncoder:
    levels: dict[int, np.ndarray]  # position of a categorical column to its sorted levels

    @classmethod
    def fit(cls, X: Any, categorical: Any) -> "CategoryEncoder":
        by_dtype = isinstance(categorical, str)
        if categorical is None or (by_dtype and not hasattr(X, "columns")):
            return cls({})
        frame = _frame(X)
        if by_dtype:
            positions = [index for index in range(frame.shape[1]) if _is_categorical(frame.iloc[:, index])]
        else:
            positions = _positions(np.asarray(categorical), [str(name) for name in frame.columns])
        levels = {index: np.asarray(pd.factorize(frame.iloc[:, index], sort=True)[1]) for index in positions}
        if empty := [index for index, values in levels.items() if not len(values)]:
            raise UmbelError(f"The categorical column '{frame.columns[empty[0]]}' is blank in every row.")
        return cls(levels)

    def encode(self, X: Any, **checks: Any) -> Data:
        """A level that was not seen in fitting counts as a blank."""
        frame = _frame(X)
        if not len(frame):
            raise UmbelError("The table has no rows.")
        measurements = frame.iloc[:, [index for index in range(frame.shape[1]) if index not in self.levels]]
        values = check_array(measurements, **checks) if measurements.shape[1] else np.empty((len(frame), 0))
        codes = [pd.Index(levels).get_indexer(frame.iloc[:, index]) for index, levels in self.levels.items()]
        return Data(values, np.column_stack(codes), tuple(len(levels) for levels in self.levels.values()))

    def decode(self, data: Data) -> np.ndarray:
        if not self.levels:
            return data.values
        numeric = all(levels.dtype.kind in "iuf" for levels in self.levels.values())
        table = np.empty((len(data), data.values.shape[1] + len(self.levels)), float if numeric else object)
        table[:, [index not in self.levels for index in range(table.shape[1])]] = data.values
        for codes, (index, levels) in zip(data.codes.T, self.levels.items(), strict=True):
            table[:, index] = levels[codes]
        return table


def _frame(X: Any) -> Any:
    return X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X)


def _is_categorical(column: Any) -> bool:
    numeric = ("integer", "floating", "mixed-integer-float", "decimal")
    return column.dtype.kind in "ObSU" and pd.api.types.infer_dtype(column) not in numeric


def _positions(chosen: np.ndarray, names: list[str]) -> list[int]:
    if chosen.dtype.kind in "OU":
        return sorted({names.index(pick_name(name, names, "column")) for name in chosen})
    try:
        return sorted(set(np.arange(len(names))[chosen].tolist())) if len(chosen) else []
    except IndexError as error:
        raise UmbelError(f"categorical_features does not fit the {len(names)} columns: {error}") from None
