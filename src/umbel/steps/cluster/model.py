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
from umbel.methods.neighbours import nearest_rows
from umbel.methods.prototypes import Prototypes
from umbel.results.distance_input import StoredAttributes
from umbel.results.model import Labels, Model, Positive, Stored
from umbel.tables.table import Table

NOISE = "noise"


@dataclass(frozen=True)
class FlatModel(Model):
    attributes: DistanceEncoder
    prototypes: Prototypes
    reach: float  # a row further from its prototype is noise, or unlike any cluster; radii replace it
    has_noise: bool
    scoring: ClusterDensities | None

    @property
    def needs(self) -> list[str]:
        return [column.name for column in self.attributes.inputs]

    def label(self, table: Table) -> Labels:
        data, noted = encode(table, self.attributes.inputs)
        rows = np.flatnonzero(~np.isnan(data.values).all(axis=1) | (data.codes >= 0).any(axis=1))
        labels, probabilities, is_far = self.placed(self.attributes.matrix(data.take(rows)))
        return spread_out(len(table), rows, labels, probabilities, noted | {UNLIKE: rows[is_far & (labels > 0)]})

    def placed(self, points: Floats) -> tuple[Ints, Floats | None, np.ndarray]:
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
        attributes, known, ranges = self.attributes, self.prototypes, np.ones(self.attributes.width)
        distance = attributes.metric, attributes.categorical, attributes.matrix_weights
        return nearest_rows(known.points, points, *distance, ranges=ranges, offsets=known.offsets)

    def stored(self) -> Stored:
        keys = _StoredFlatModel.keys_of(self.attributes, self.prototypes)
        keys |= {"reach": self.reach, "has_noise": self.has_noise}
        return _StoredFlatModel.model_validate(keys | {"scoring": self.scoring and _Scoring.of(self.scoring)})

    @classmethod
    def restored(cls, stored: object, clusters: int) -> Self:
        file, scoring = _StoredFlatModel.model_validate(stored), None
        attributes, prototypes = file.parts(range(clusters + 1))
        if kept := file.scoring:
            shares = list(map(np.array, kept.shares))
            weights, means, variances = map(np.array, (kept.weights, kept.means, kept.variances))
            scoring = ClusterDensities(weights, means, variances, shares, kept.background)
            categories = attributes.inputs[len(attributes.inputs) - len(shares) :]
            levels = [(clusters, len(column.levels)) for column in categories]
            shape = clusters, attributes.width - len(shares)
            shapes = len(weights), means.shape, variances.shape, [table.shape for table in shares]
            if shapes != (clusters, shape, shape, levels):
                raise ValueError("the scoring does not match the clusters")
        elif not len(prototypes):
            raise ValueError("it has no examples")
        return cls(attributes, prototypes, file.reach, file.has_noise, scoring)


def spread_out(size: int, rows: Ints, row_labels: Ints, probabilities: Floats | None, noted: dict[str, Ints]) -> Labels:
    """For all of a table's rows, of which these have anything known."""
    labels, probability = np.zeros(size, np.intp), np.full(size, np.nan)
    labels[rows] = row_labels
    if probabilities is not None:
        probability[rows] = np.where(row_labels > 0, probabilities, np.nan)
    noted = noted | {NO_EVIDENCE: np.setdiff1d(np.arange(size), rows), NOISE: rows[row_labels == 0]}
    return Labels(labels, None if probabilities is None else probability, noted)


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
