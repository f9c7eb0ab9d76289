"""Turns columns into the matrix between whose rows a hierarchy measures distances."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from umbel.columns.encoding import Input
from umbel.core.arrays import Bools, Floats
from umbel.methods.data import Data
from umbel.methods.screening.magnitudes import LARGEST_TO_SQUARE, magnitude, mean_and_deviation, squarable_unit
from umbel.methods.screening.scales import Scale, fit_scale

# These compare a category's codes as they are. The other distances get a 0/1 column for each level.
METRICS_OF_CODES = ("gower", "hamming")
_ROWS_FOR_A_LOG = 5000


def _mean(values: Floats) -> float:
    return mean_and_deviation(values)[0]


_FILLS: dict[str, Callable[[Floats], Any]] = {"mean": _mean, "drop": _mean, "min": np.min, "max": np.max}


@dataclass(frozen=True)
class DistanceEncoder:
    inputs: list[Input]  # the measurements, and then the categories
    scales: list[Scale]
    fills: list[float]  # what a blank becomes: on the scale, or the commonest level's code
    weights: list[float]
    metric: str

    def matrix(self, data: Data) -> Floats:
        width = len(self.scales)
        with np.errstate(over="ignore"):
            parts = [scale.apply(cells) for scale, cells in zip(self.scales, data.values.T, strict=True)]
        parts = [np.clip(cells, -LARGEST_TO_SQUARE, LARGEST_TO_SQUARE) for cells in parts]
        parts += [np.where(codes < 0, np.nan, codes) for codes in data.codes.T]
        columns = []
        for index, (cells, fill) in enumerate(zip(parts, self.fills, strict=True)):
            cells = np.where(np.isnan(cells), fill, cells)
            if index >= width and self.metric not in METRICS_OF_CODES:
                cells = cells[:, None] == np.arange(len(self.inputs[index].levels))
            columns.append(cells if self.metric in METRICS_OF_CODES else cells * self.weights[index])
        return np.column_stack(columns).astype(np.float64, copy=False)

    @property
    def width(self) -> int:
        spread = self.metric not in METRICS_OF_CODES
        return sum(len(feature.levels) if spread and feature.levels else 1 for feature in self.inputs)

    @property
    def categorical(self) -> Bools | None:
        """Which of the matrix's columns are codes."""
        return np.arange(len(self.inputs)) >= len(self.scales) if self.metric == "gower" else None

    @property
    def matrix_weights(self) -> Floats | None:
        """The weights, where the matrix does not already hold them."""
        return np.array(self.weights) if self.metric in METRICS_OF_CODES else None


def fit_distance_encoder(
    data: Data, inputs: Sequence[Input], metric: str, scaling: str, blanks: str, weights: Mapping[str, float]
) -> DistanceEncoder:
    scales, fills = [], []
    unit = squarable_unit(float(magnitude(data.values.ravel()))) if scaling == "none" else 1.0
    for cells in data.values.T:
        values = cells[~np.isnan(cells)]
        scales.append(scale := _scale(values, scaling, unit))
        fills.append(float(scale.apply(_FILLS[blanks](values))))
    fills += [float(np.bincount(codes[codes >= 0], minlength=1).argmax()) for codes in data.codes.T]
    return DistanceEncoder(list(inputs), scales, fills, [weights.get(feature.name, 1.0) for feature in inputs], metric)


def _scale(values: Floats, scaling: str, unit: float) -> Scale:
    if scaling == "log":
        return fit_scale(np.sort(values)[:: max(1, len(values) // _ROWS_FOR_A_LOG)])
    if scaling == "range":
        return Scale(float(values.min()), float(np.ptp(values)) or 1.0)
    if scaling == "none":
        return Scale(0.0, unit)
    centre, spread = mean_and_deviation(values)
    return Scale(centre, spread or 1.0)
