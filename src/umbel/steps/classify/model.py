"""A fitted classifier with its columns, and how it is stored."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat

from umbel.columns.encoding import Input, encode
from umbel.core.arrays import Floats
from umbel.core.kinds import NO_EVIDENCE
from umbel.methods.classification.models import Classifier, least_cost_classes
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.results.model import Labels, Model, Stored
from umbel.tables.table import Table

_BATCH = 50_000


def class_probabilities(classifier: Classifier, data: Data, classes: int, shares: list[float] | None) -> Floats:
    """A row with no evidence gets the classes' shares."""
    batches = (data.take(slice(start, start + _BATCH)) for start in range(0, len(data), _BATCH))
    with serial_blas():
        proba = np.vstack([classifier.predict_proba(batch, classes) for batch in batches])
    if shares is not None:
        proba[classifier.has_no_evidence(data)] = shares
    return proba


class _ClassifierFile(Stored):
    target: str
    inputs: Annotated[list[Input], Field(min_length=1)]
    costs: list[list[NonNegativeFloat]]
    classifier: Classifier
    shares: list[NonNegativeFloat] | None = None


@dataclass(frozen=True)
class ClassifierModel(Model):
    """Its `rules` are the names of its classes."""

    target: str
    inputs: list[Input]  # the measurements, and then the categories
    costs: Floats
    classifier: Classifier
    shares: list[float] | None  # of the classes; a file of Umbel 0.1.0 has none
    predicts = "classes"
    has_proba = True

    @property
    def classes(self) -> list[str]:
        return self.rules

    @property
    def needs(self) -> list[str]:
        return [column.name for column in self.inputs]

    def predict_proba(self, table: Table) -> Floats:
        return class_probabilities(self.classifier, encode(table, self.inputs).data, len(self.costs), self.shares)

    def label(self, table: Table) -> Labels:
        data, remarks = encode(table, self.inputs)
        proba = class_probabilities(self.classifier, data, len(self.costs), self.shares)
        labels = least_cost_classes(proba, self.costs)
        unknown = {NO_EVIDENCE: np.flatnonzero(self.classifier.has_no_evidence(data))}
        return Labels(labels + 1, proba[np.arange(len(labels)), labels], unknown | remarks)

    def stored(self) -> Stored:
        costs = self.costs.tolist()
        return _ClassifierFile(
            target=self.target, inputs=self.inputs, costs=costs, classifier=self.classifier, shares=self.shares
        )

    @classmethod
    def restored(cls, stored: object, clusters: int) -> Self:
        file = _ClassifierFile.model_validate(stored)
        levels = tuple(len(column.levels) for column in file.inputs if column.type == "category")
        row = Data(np.zeros((1, len(file.inputs) - len(levels))), np.zeros((1, len(levels)), np.int32), levels)
        try:
            proba = file.classifier.predict_proba(row, clusters)
        except (LookupError, np.linalg.LinAlgError):
            raise ValueError("the classifier does not match the columns") from None
        if (np.shape(file.costs), proba.shape) != ((clusters, clusters), (1, clusters)):
            raise ValueError("the classifier does not match the classes")
        if file.shares is not None and len(file.shares) != clusters:
            raise ValueError("the shares do not match the classes")
        return cls(file.target, file.inputs, np.array(file.costs), file.classifier, file.shares)
