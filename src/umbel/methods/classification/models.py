"""The fitted forms of the classifiers. Each is plain data, and gives every row's chance of every class."""

from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat
from scipy.special import softmax

from umbel.core.arrays import Bools, Floats, Ints
from umbel.methods.auto.model import Space
from umbel.methods.classification.network import NetworkClassifier
from umbel.methods.data import Data
from umbel.methods.explain.ripper import RuleList
from umbel.methods.mixture.model import Mixture
from umbel.methods.mixture.rows import PackedRows
from umbel.methods.predictor import Predictor, lacks_all
from umbel.methods.screening.scales import Scale
from umbel.methods.trees.models import BoostedTrees, Tree


def scaled(data: Data, scales: list[Scale]) -> Data:
    return Data(Space(tuple(scales)).scaled(data.values), data.codes, data.levels)


def shares_of(tallies: list[list[float]]) -> Floats:
    """As if each had one more row, shared as all the rows are."""
    counts = np.array(tallies)
    counts = counts + counts.sum(axis=0) / counts.sum()
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def least_cost_classes(probabilities: Floats, costs: Floats) -> Ints:
    """The class of least expected cost. `costs` has a row for each true class."""
    return np.asarray((probabilities @ costs).argmin(axis=1))


class DensityClassifier(Predictor):
    """Components of a mixture, each of one class."""

    kind: Literal["densities"] = "densities"
    scales: list[Scale]
    weights: list[PositiveFloat]
    means: list[list[float]]
    covariances: list[list[PositiveFloat]] | list[list[list[float]]]
    shares: list[list[PositiveFloat]]
    degrees: Annotated[float, Field(gt=2)] | None
    owners: list[NonNegativeInt]  # the class of each component; a key of model.json

    def predict_proba(self, data: Data, classes: int) -> Floats:
        weights, means, covariances, shares = map(np.array, (self.weights, self.means, self.covariances, self.shares))
        size, width = len(weights), data.values.shape[1]
        # The kernel checks no bounds.
        if (means.shape, shares.shape, len(self.scales)) != ((size, width), (size, sum(data.levels)), width) or (
            covariances.shape not in ((size, width), (size, width, width))
        ):
            raise ValueError("the components do not match the columns")
        mixture = Mixture(weights, means, covariances, shares, self.degrees or np.inf)
        posteriors = PackedRows(scaled(data, self.scales)).scores(mixture).posteriors
        return np.asarray(posteriors @ np.eye(classes)[self.owners])


class TreeClassifier(Tree):
    kind: Literal["tree"] = "tree"

    def predict_proba(self, data: Data, classes: int) -> Floats:
        return self.at_leaves(data, shares_of([node.tally for node in self.nodes]))


class BoostedClassifier(BoostedTrees):
    kind: Literal["boosted"] = "boosted"
    labels: list[NonNegativeInt]  # the classes that it met; if they are two, the first has no score of its own

    def predict_proba(self, data: Data, classes: int) -> Floats:
        scores, proba = self.scores(data), np.zeros((len(data), classes))
        proba[:, self.labels] = softmax(np.pad(scores, ((0, 0), (int(len(self.starts) == 1), 0))), axis=1)
        return proba


class RuleClassifier(Predictor):
    kind: Literal["rules"] = "rules"
    rules: RuleList
    tallies: list[list[NonNegativeFloat]]  # of the rows that each rule takes, and last of the rest

    def as_decided(self, costs: Floats) -> RuleList:
        *labels, default = least_cost_classes(shares_of(self.tallies), costs).tolist()
        return RuleList([(rule, label) for (rule, _), label in zip(self.rules.rules, labels, strict=True)], default)

    def predict_proba(self, data: Data, classes: int) -> Floats:
        return np.asarray(shares_of(self.tallies)[self.rules.first_met(data.cells())])

    def has_no_evidence(self, data: Data) -> Bools:
        """A row that meets no rule for want of values is not like the rest."""
        meets_none = self.rules.first_met(data.cells()) == len(self.rules.rules)
        conditions = [condition for rule, _ in self.rules.rules for condition in rule]
        return np.asarray(super().has_no_evidence(data) | (meets_none & lacks_all(data, conditions)))


Member: TypeAlias = DensityClassifier | TreeClassifier | BoostedClassifier | NetworkClassifier | RuleClassifier


class VotingClassifier(Predictor):
    """The mean chance counts as half a vote, to settle ties."""

    kind: Literal["vote"] = "vote"
    members: Annotated[list[Annotated[Member, Field(discriminator="kind")]], Field(min_length=1)]

    def predict_proba(self, data: Data, classes: int) -> Floats:
        each = np.array([member.predict_proba(data, classes) for member in self.members])
        votes = np.eye(classes)[each.argmax(axis=2)].sum(axis=0)
        return np.asarray((votes + each.mean(axis=0) / 2) / (len(each) + 0.5))

    def has_no_evidence(self, data: Data) -> Bools:
        return np.asarray(np.all([member.has_no_evidence(data) for member in self.members], axis=0))


Classifier: TypeAlias = Annotated[Member | VotingClassifier, Field(discriminator="kind")]
