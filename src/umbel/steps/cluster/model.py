"""What a flat method keeps for new rows: centres or means of rows to compare with, or a formula."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from umbel.columns.distance_matrix import DistanceEncoder
from umbel.columns.encoding import encode
from umbel.core.arrays import Floats, Ints
from umbel.core.kinds import NO_EVIDENCE, UNLIKE
from umbel.methods.flat.scoring import ClusterDensities
from umbel.methods.neighbours.search import nearest_rows
from umbel.methods.prototypes import Prototypes
from umbel.results.distance_input import StoredAttributes
from umbel.results.model import Labels, Model, Positive, Stored
from umbel.tables.table import Table

NOISE = "noise"


@dataclass(frozen=True)
class FlatModel(Model):
    encoder: DistanceEncoder
    prototypes: Prototypes
    reach: float  # a row further from its prototype is noise, or unlike any cluster; radii replace it
    has_noise: bool
    scoring: ClusterDensities | None

    @property
    def needs(self) -> list[str]:
        return [column.name for column in self.encoder.inputs]

    def label(self, table: Table) -> Labels:
        data, noted = encode(table, self.encoder.inputs)
        rows = np.flatnonzero(~data.is_blank())
        labels, proba, is_far = self.predict(self.encoder.matrix(data.take(rows)))
        return labels_for_table(len(table), rows, labels, proba, noted | {UNLIKE: rows[is_far & (labels > 0)]})

    def probabilities(self, table: Table) -> Floats | None:
        if not self.scoring:
            return None
        points = self.encoder.matrix(encode(table, self.encoder.inputs).data)
        return self.scoring.predict_proba(points)[:, : len(self.rules)]

    def predict(self, points: Floats) -> tuple[Ints, Floats | None, np.ndarray]:
        """The labels, their probabilities, and whether each row is out of reach."""
        posteriors = self.scoring.predict_proba(points) if self.scoring else None
        if posteriors is not None and not len(self.prototypes):
            labels = (posteriors.argmax(axis=1) + 1) % posteriors.shape[1]
            return labels, posteriors.max(axis=1), np.abs(points).max(axis=1, initial=0) > self.reach
        nearest, distances = self.nearest(points)
        is_far = ~self.prototypes.covers(points) if len(self.prototypes.radii) else distances > self.reach
        labels = np.where(self.has_noise & is_far, 0, self.prototypes.clusters[nearest])
        return labels, None if posteriors is None else posteriors[np.arange(len(labels)), labels - 1], is_far

    def nearest(self, points: Floats) -> tuple[Ints, Floats]:
        encoder, prototypes, ranges = self.encoder, self.prototypes, np.ones(self.encoder.width)
        distance = encoder.metric, encoder.categorical, encoder.matrix_weights
        return nearest_rows(prototypes.points, points, *distance, ranges=ranges, offsets=prototypes.offsets)

    def stored(self) -> Stored:
        keys = _StoredFlatModel.keys_of(self.encoder, self.prototypes)
        keys |= {"reach": self.reach, "has_noise": self.has_noise}
        return _StoredFlatModel.model_validate(keys | {"scoring": self.scoring and _Scoring.of(self.scoring)})

    @classmethod
    def restored(cls, stored: object, clusters: int) -> Self:
        file, scoring = _StoredFlatModel.model_validate(stored), None
        encoder, prototypes = file.parts(range(clusters + 1))
        if saved := file.scoring:
            shares = list(map(np.array, saved.shares))
            weights, means, variances = map(np.array, (saved.weights, saved.means, saved.variances))
            scoring = ClusterDensities(weights, means, variances, shares, saved.background)
            categories = encoder.inputs[len(encoder.inputs) - len(shares) :]
            levels = [(clusters, len(column.levels)) for column in categories]
            shape = clusters, encoder.width - len(shares)
            shapes = len(weights), means.shape, variances.shape, [table.shape for table in shares]
            if shapes != (clusters, shape, shape, levels):
                raise ValueError("the scoring does not match the clusters")
        elif not len(prototypes):
            raise ValueError("it has no examples")
        return cls(encoder, prototypes, file.reach, file.has_noise, scoring)


def labels_for_table(size: int, rows: Ints, row_labels: Ints, proba: Floats | None, noted: dict[str, Ints]) -> Labels:
    """For all of a table's rows, of which these have anything known."""
    labels, probability = np.zeros(size, np.intp), np.full(size, np.nan)
    labels[rows] = row_labels
    if proba is not None:
        probability[rows] = np.where(row_labels > 0, proba, np.nan)
    noted = noted | {NO_EVIDENCE: np.delete(np.arange(size), rows), NOISE: rows[row_labels == 0]}
    return Labels(labels, None if proba is None else probability, noted)


class _Scoring(Stored):
    weights: list[Positive]
    means: list[list[float]]
    variances: list[list[Positive]]
    shares: list[list[list[Positive]]]
    background: Annotated[float, Field(ge=0)]

    @classmethod
    def of(cls, scoring: ClusterDensities) -> Self:
        arrays = {name: getattr(scoring, name).tolist() for name in ("weights", "means", "variances")}
        return cls(**arrays, shares=[table.tolist() for table in scoring.shares], background=scoring.background)


class _StoredFlatModel(StoredAttributes):
    reach: Annotated[float, Field(ge=0)]
    has_noise: bool
    scoring: _Scoring | None
