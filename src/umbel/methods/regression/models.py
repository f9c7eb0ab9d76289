"""The fitted forms of the regressors. Each is plain data, and gives every row a number in the target's units."""

from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import Field

from umbel.core.arrays import Floats
from umbel.methods.data import Data
from umbel.methods.predictor import Predictor
from umbel.methods.trees.models import BoostedTrees, Tree


class LinearRegressor(Predictor):
    """The target's mean, and what each column adds to it."""

    kind: Literal["linear"] = "linear"
    mean: float
    centres: list[float]  # of the measurements
    slopes: list[float]
    blanks: list[float]  # what a blank measurement adds
    effects: list[list[float]]  # of each category: what each level adds, and last a blank or unseen one

    def predict(self, data: Data) -> Floats:
        widths = {len(self.centres), len(self.slopes), len(self.blanks), data.values.shape[1]}
        if len(widths) > 1 or tuple(len(own) - 1 for own in self.effects) != data.levels:
            raise ValueError("the coefficients do not match the columns")
        terms = np.where(np.isnan(data.values), self.blanks, (data.values - self.centres) * self.slopes)
        effects = (np.array(own)[codes] for own, codes in zip(self.effects, data.codes.T, strict=True))
        return np.asarray(self.mean + terms.sum(axis=1) + sum(effects))


class TreeRegressor(Tree):
    kind: Literal["tree"] = "tree"
    means: list[float]  # of the target, at each node

    def predict(self, data: Data) -> Floats:
        if len(self.means) != len(self.nodes):
            raise ValueError("the means do not match the nodes")
        return self.at_leaves(data, np.array(self.means)[:, None])[:, 0]


class BoostedRegressor(BoostedTrees):
    kind: Literal["boosted"] = "boosted"

    def predict(self, data: Data) -> Floats:
        return self.scores(data)[:, 0]


Regressor: TypeAlias = Annotated[LinearRegressor | TreeRegressor | BoostedRegressor, Field(discriminator="kind")]
