"""Principal axes that stand in for the columns when there are too many for the rows."""

from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Floats

MOST_AXES = 20
_ROWS_FOR_A_COLUMN = 8
FENCE = 6.0
FILLING_ROUNDS = 12
_FAR = 5.0  # deviations of the log of a row's distance from the axes


@dataclass(frozen=True)
class Axes:
    centre: Floats
    directions: Floats  # axis, column; orthonormal
    residual: float  # the variance left in each other direction
    reach: float  # the greatest mean squared distance from the axes that is ordinary for a row

    def project(self, values: Floats) -> tuple[Floats, Floats]:
        """Each row's place on the axes, by least squares over its known cells, and its mean squared distance."""
        blank = np.isnan(values)
        fenced = np.where(blank, 0.0, np.clip(values, -FENCE, FENCE) - self.centre)
        places = fenced @ self.directions.T
        rows = np.flatnonzero(blank.any(axis=1))
        for _ in range(FILLING_ROUNDS if len(rows) else 0):
            places[rows] = np.where(blank[rows], places[rows] @ self.directions, fenced[rows]) @ self.directions.T
        misses = np.where(blank, 0.0, values - self.centre - places @ self.directions)
        places[blank.all(axis=1)] = np.nan
        return places, np.einsum("ij,ij->i", misses, misses) / np.maximum((~blank).sum(axis=1), 1)


def too_wide(rows: int, columns: int, most_axes: int) -> bool:
    return columns > min(most_axes, max(rows / _ROWS_FOR_A_COLUMN, 4))


def fit_axes(values: Floats, most_axes: int) -> Axes:
    """Keep the axes that rise above what noise would give: the upper edge of the Marchenko-Pastur law."""
    rows, columns = values.shape
    known = ~np.isnan(values)
    fenced = np.where(known, np.clip(values, -FENCE, FENCE), 0.0)
    centre = fenced.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    deviations = np.where(known, fenced - centre, 0.0)
    squares, vectors = np.linalg.eigh(deviations.T @ deviations if columns <= rows else deviations @ deviations.T)
    variances, vectors = np.maximum(squares[::-1], 0.0) / rows, vectors[:, ::-1]
    rank = int((variances > 1e-9 * variances[0]).sum())
    most = max(1, min(most_axes, rank - 1, max(rows // _ROWS_FOR_A_COLUMN, 2)))
    edge, count = (1 + (columns / rows) ** 0.5) ** 2, min(2, most)
    while count < most and variances[count] > edge * variances[count:].sum() / (columns - count):
        count += 1
    directions = (vectors[:, :count] if columns <= rows else np.linalg.qr(deviations.T @ vectors[:, :count])[0]).T
    directions = directions * np.where(directions @ np.linspace(1, 2, columns) < 0, -1.0, 1.0)[:, None]
    residual = float(variances[count:].sum() / (columns - count))
    logs = np.log(Axes(centre, directions, residual, 0.0).project(values)[1] + 1e-6)
    low, middle, high = np.quantile(logs, (0.16, 0.5, 0.84))
    return Axes(centre, directions, residual, float(np.exp(middle + _FAR * max(high - middle, middle - low, 0.1))))
