"""The fitted form of a neural network, and what it does about blanks."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat
from scipy.special import softmax

from umbel.core.arrays import Bools, Floats
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.methods.auto.model import Space
from umbel.methods.data import Data
from umbel.methods.decomposition import principal_components
from umbel.methods.predictor import FrozenModel, Predictor
from umbel.methods.screening.scales import Scale

_MOST_FACTORS, _LEAST_RESIDUAL, _DRAWS, _ROWS_IN_A_BLOCK = 12, 0.01, 64, 10_000


class InputSpread(FrozenModel):
    """How a network's inputs vary together, as a factor model."""

    never_blank: list[NonNegativeInt]  # the measurements for whose blanks it has learnt nothing
    means: list[float]
    loadings: list[list[float]]  # a row for each factor
    residuals: list[PositiveFloat]

    @classmethod
    def of(cls, points: Floats, never_blank: Bools) -> Self:
        means = points.mean(axis=0)
        covariance = (points - means).T @ (points - means) / len(points)
        most = min(_MOST_FACTORS, len(points) // MIN_GROUP_SIZE)  # More would give away rows.
        loadings = principal_components(covariance).loadings[:most].round(3)
        residuals = (covariance.diagonal() - np.square(loadings).sum(axis=0)).clip(0) + _LEAST_RESIDUAL
        return cls(
            never_blank=np.flatnonzero(never_blank).tolist(),
            means=means.round(3).tolist(),
            loadings=loadings.tolist(),
            residuals=residuals.round(3).tolist(),
        )

    def completions(self, points: Floats, unknown: Bools) -> Iterator[Floats]:
        """The rows with their unknown cells drawn given the others, from the same draws for every row."""
        means, residuals = np.array(self.means), np.array(self.residuals)
        loadings, weights = np.reshape(self.loadings, (-1, len(means))), ~unknown / residuals
        precisions = np.einsum("ai,ri,bi->rab", loadings, weights, loadings, optimize=True) + np.eye(len(loadings))
        covariances = np.linalg.inv(precisions)
        centres = np.einsum("rab,rb->ra", covariances, (weights * (points - means)) @ loadings.T)
        roots = np.linalg.cholesky(covariances)
        draws = np.random.default_rng(0).standard_normal((_DRAWS // 2, len(loadings) + len(means)))
        for draw in (*draws, *-draws):
            factors, noise = centres + roots @ draw[: len(loadings)], draw[len(loadings) :] * residuals**0.5
            yield np.where(unknown, means + factors @ loadings + noise, points)


class NetworkClassifier(Predictor):
    """One hidden layer of rectified units."""

    kind: Literal["network"] = "network"
    scales: list[Scale]
    hidden: list[list[float]]  # a row for each input, and last the biases
    output: list[list[float]]  # likewise; a column for each class
    spread: InputSpread | None = None

    @staticmethod
    def inputs(data: Data, scales: list[Scale]) -> Floats:
        values = Space(tuple(scales)).scaled(data.values)
        return np.hstack([np.clip(np.nan_to_num(values), -6, 6), np.isnan(values), data.indicators()])

    def predict_proba(self, data: Data, classes: int) -> Floats:
        """A kind of blank that it never met is averaged over, since the column's mean may not suit the row at all."""
        proba, width = self._forward(points := self.inputs(data, self.scales)), data.values.shape[1]
        if not self.spread:
            return proba
        is_new = np.isnan(data.values) & np.isin(np.arange(width), self.spread.never_blank)
        lacking = np.flatnonzero(is_new.any(axis=1))
        for rows in (lacking[first : first + _ROWS_IN_A_BLOCK] for first in range(0, len(lacking), _ROWS_IN_A_BLOCK)):
            own, unknown = points[rows], np.pad(is_new[rows], ((0, 0), (0, points.shape[1] - width)))
            own[:, width : 2 * width] *= ~is_new[rows]
            proba[rows] = sum(map(self._forward, self.spread.completions(own, unknown))) / _DRAWS
        return proba

    def _forward(self, points: Floats) -> Floats:
        hidden, output = np.array(self.hidden), np.array(self.output)
        units = np.maximum(points @ hidden[:-1] + hidden[-1], 0)
        return np.asarray(softmax(units @ output[:-1] + output[-1], axis=1))
