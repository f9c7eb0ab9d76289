"""What a flat method keeps for new rows: centres or means of rows to compare with, or a formula."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from umbel.columns.distance_matrix import Attributes
from umbel.columns.encoding import encode
from umbel.core.arrays import Floats, Ints
from umbel.core.kinds import NO_EVIDENCE, UNLIKE
from umbel.methods.flat.scoring import Scoring
from umbel.methods.metrics.nearest import nearest_rows
from umbel.methods.prototypes import Prototypes
from umbel.results.distance_input import StoredAttributes
from umbel.results.model import Labels, Model, Positive, Stored
from umbel.tables.table import Table

NOISE = "noise"


@dataclass(frozen=True)
class FlatModel(Model):
    attributes: Attributes
    prototypes: Prototypes
    reach: float  # a row further from its prototype is noise, or unlike any cluster; radii replace it
    has_noise: bool
    scoring: Scoring | None

    @property
    def needs(self) -> list[str]:
        return [one.name for one in self.attributes.inputs]

    def label(self, table: Table) -> Labels:
        data, noted = encode(table, self.attributes.inputs)
        rows = np.flatnonzero(~np.isnan(data.values).all(axis=1) | (data.codes >= 0).any(axis=1))
        labels, sureness, is_far = self.placed(self.attributes.matrix(data.take(rows)))
        return spread_out(len(table), rows, labels, sureness, noted | {UNLIKE: rows[is_far & (labels > 0)]})

    def placed(self, points: Floats) -> tuple[Ints, Floats | None, np.ndarray]:
        """The labels, their probabilities, and whether each row is out of reach."""
        chances = self.scoring.chances(points) if self.scoring else None
        if chances is not None and not len(self.prototypes):
            labels = (chances.argmax(axis=1) + 1) % chances.shape[1]
            return labels, chances.max(axis=1), np.abs(points).max(axis=1, initial=0) > self.reach
        nearest, distances = self.nearest(points)
        is_far = ~self.prototypes.covers(points) if len(self.prototypes.radii) else distances > self.reach
        labels = np.where(self.has_noise & is_far, 0, self.prototypes.clusters[nearest])
        return labels, None if chances is None else chances[np.arange(len(labels)), labels - 1], is_far

    def nearest(self, points: Floats) -> tuple[Ints, Floats]:
        own, known, ranges = self.attributes, self.prototypes, np.ones(self.attributes.width)
        return nearest_rows(
            known.points, points, own.metric, own.categorical, own.matrix_weights, ranges=ranges, offsets=known.offsets
        )

    def stored(self) -> Stored:
        own = self.scoring
        scoring = own and {name: getattr(own, name).tolist() for name in ("weights", "means", "variances")}
        return _File.model_validate(
            _File.keys_of(self.attributes, self.prototypes)
            | {"reach": self.reach, "has_noise": self.has_noise}
            | {
                "scoring": own
                and scoring
                and scoring | {"shares": [one.tolist() for one in own.shares], "background": own.background}
            }
        )

    @classmethod
    def restored(cls, stored: object, clusters: int) -> Self:
        file, scoring = _File.model_validate(stored), None
        attributes, prototypes = file.parts(range(clusters + 1))
        if own := file.scoring:
            shares = list(map(np.array, own.shares))
            scoring = Scoring(
                np.array(own.weights), np.array(own.means), np.array(own.variances), shares, own.background
            )
            levels = [(clusters, len(one.levels)) for one in attributes.inputs[len(attributes.inputs) - len(shares) :]]
            shape = clusters, attributes.width - len(shares)
            if (len(own.weights), scoring.means.shape, scoring.variances.shape, [one.shape for one in shares]) != (
                clusters,
                shape,
                shape,
                levels,
            ):
                raise ValueError("the scoring does not match the clusters")
        elif not len(prototypes):
            raise ValueError("it has no examples")
        return cls(attributes, prototypes, file.reach, file.has_noise, scoring)


def spread_out(size: int, rows: Ints, own: Ints, sureness: Floats | None, noted: dict[str, Ints]) -> Labels:
    """For all of a table's rows, of which these have anything known."""
    labels, probability = np.zeros(size, np.intp), np.full(size, np.nan)
    labels[rows], probability[rows] = own, np.nan if sureness is None else np.where(own > 0, sureness, np.nan)
    noted = noted | {NO_EVIDENCE: np.setdiff1d(np.arange(size), rows), NOISE: rows[own == 0]}
    return Labels(labels, None if sureness is None else probability, noted)


class _Scoring(Stored):
    weights: list[Positive]
    means: list[list[float]]
    variances: list[list[Positive]]
    shares: list[list[list[Positive]]]
    background: Annotated[float, Field(ge=0)]


class _File(StoredAttributes):
    reach: Annotated[float, Field(ge=0)]
    has_noise: bool
    scoring: _Scoring | None
