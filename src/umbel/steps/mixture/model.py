"""A fitted mixture with its columns, and how it is stored."""

import math
from dataclasses import asdict, dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from umbel.columns.encoding import Input, encode
from umbel.core.arrays import Floats, Ints
from umbel.core.families import FAMILIES
from umbel.core.kinds import NO_EVIDENCE, UNLIKE
from umbel.methods.auto.model import ClusterModel, Labelling, Space
from umbel.methods.compiling import serial_blas
from umbel.methods.data import Data
from umbel.methods.decomposition import Axes
from umbel.methods.mixture.families import Family
from umbel.methods.mixture.model import Mixture
from umbel.results.model import Labels, Model, Positive, Stored, StoredColumns
from umbel.tables.table import Table


@dataclass(frozen=True)
class MixtureModel(Model):
    inputs: list[Input]  # the measurements, and then the categories
    clusters: ClusterModel
    has_proba = has_bindings = True

    @property
    def needs(self) -> list[str]:
        return list(dict.fromkeys(column.name for column in self.inputs))

    def predict_proba(self, table: Table) -> Floats:
        return self.probabilities_of(encode(table, self.inputs).data)

    def probabilities_of(self, data: Data) -> Floats:
        with serial_blas():
            shares = self.clusters.predict_proba(data)
        return self._for_every_cluster(shares)

    def bindings(self, table: Table) -> Floats:
        return self.bindings_of(encode(table, self.inputs).data)

    def bindings_of(self, data: Data) -> Floats:
        with serial_blas():
            return self._for_every_cluster(self.clusters.bindings(data))

    def _for_every_cluster(self, shares: Floats) -> Floats:
        """A small one may have no component."""
        return np.pad(shares, ((0, 0), (0, max(len(self.rules) - self.clusters.size, 0))))

    def label(self, table: Table) -> Labels:
        data, remarks = encode(table, self.inputs)
        with serial_blas():
            return as_labels(self.clusters.label(data), remarks)

    def stored(self) -> Stored:
        space, mixture = self.clusters.space, self.clusters.mixture
        return _StoredMixtureModel.model_validate(
            {
                **_StoredMixtureModel.keys_for(self.inputs, space.scales),
                "axes": space.axes and {name: np.asarray(value).tolist() for name, value in asdict(space.axes).items()},
                "by_angle": space.by_angle,
                "steadiness": self.clusters.steadiness,
                "family": self.clusters.family or None,
                "follows_likelihood": self.clusters.follows_likelihood,
                "degrees_of_freedom": mixture.degrees if math.isfinite(mixture.degrees) else None,
                "components": _components(mixture),
                "cluster_of_component": (self.clusters.owners + 1).tolist(),
                "noise": mixture.background and _components(mixture.background)[0],
            }
        )

    @classmethod
    def restored(cls, stored: object, clusters: int) -> Self:
        file = _StoredMixtureModel.model_validate(stored)
        assigned = file.cluster_of_component
        if len(assigned) != len(file.components) or not set(assigned) <= set(range(1, clusters + 1)):
            raise ValueError("the components do not match the clusters")
        axes = None
        if kept := file.axes:
            axes = Axes(np.array(kept.centre), np.array(kept.directions), kept.residual, kept.reach)
        inputs, space = file.inputs(), Space(tuple(file.scales()), axes, file.by_angle)
        noise = _mixture([file.noise], math.inf, None) if file.noise else None
        mixture = _mixture(file.components, file.degrees_of_freedom or math.inf, noise)
        family = (file.family if file.measurements else None) or _family_of(mixture)
        if family not in FAMILIES or Family(family).diagonal != mixture.diagonal:
            raise ValueError("the family does not match the covariances")
        owners = np.array(assigned) - 1
        return cls(
            inputs, ClusterModel(space, mixture, owners, tuple(file.steadiness), family, file.follows_likelihood)
        )


def _family_of(mixture: Mixture) -> str:
    """For a file that does not name it."""
    is_shared = np.allclose(mixture.covariances, mixture.covariances[0])
    return ("EEI" if is_shared else "VVI") if mixture.diagonal else "EEE" if is_shared else "VVV"


def as_labels(labelling: Labelling, remarks: dict[str, Ints]) -> Labels:
    flags = {NO_EVIDENCE: np.flatnonzero(labelling.labels < 0), UNLIKE: np.flatnonzero(labelling.unlike)}
    return Labels(labelling.labels + 1, labelling.probabilities, flags | remarks)


class _Axes(Stored):
    centre: list[float]
    directions: Annotated[list[list[float]], Field(min_length=1)]
    residual: float
    reach: float


class _Component(Stored):
    weight: Positive
    mean: list[float]
    covariance: list[list[float]] | list[Positive]  # a matrix, or only its diagonal
    shares: list[Positive]


class _StoredMixtureModel(StoredColumns):
    axes: _Axes | None
    degrees_of_freedom: Annotated[float, Field(gt=2)] | None
    components: Annotated[list[_Component], Field(min_length=1)]
    cluster_of_component: list[int]
    noise: _Component | None
    by_angle: bool = False
    family: str | None = None
    follows_likelihood: bool = True
    steadiness: list[Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=list)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        columns = len(self.measurements)
        width = len(self.axes.directions) if self.axes else columns
        if self.steadiness and len(self.steadiness) != max(self.cluster_of_component, default=0):
            raise ValueError("the steadiness does not match the clusters")
        if not columns and not self.categories:
            raise ValueError("it names no column")
        if self.axes and {len(row) for row in (self.axes.centre, *self.axes.directions)} != {columns}:
            raise ValueError("the axes do not match the columns")
        if self.noise and (self.noise.weight >= 1 or np.shape(self.noise.covariance) != (width,)):
            raise ValueError("the noise component is malformed")
        components, levels = self.components, sum(len(category.levels) for category in self.categories)
        if {np.shape(component.covariance) for component in components} not in ({(width,)}, {(width, width)}):
            raise ValueError("a covariance does not match the columns")
        if not math.isclose(sum(component.weight for component in components), 1.0, abs_tol=1e-6):
            raise ValueError("the weights do not sum to 1")
        for component in [*components, self.noise] if self.noise else components:
            if len(component.mean) != width or len(component.shares) != levels:
                raise ValueError("a component does not match the columns")
            if np.ndim(component.covariance) == 2:
                try:
                    np.linalg.cholesky(np.array(component.covariance))
                except np.linalg.LinAlgError:
                    raise ValueError("a covariance is not positive definite") from None
        return self


def _components(mixture: Mixture) -> list[dict[str, object]]:
    parts = mixture.weights, mixture.means, mixture.covariances, mixture.shares
    components = zip(*(part.tolist() for part in parts), strict=True)
    return [dict(zip(_Component.model_fields, component, strict=True)) for component in components]


def _mixture(components: list[_Component], degrees: float, noise: Mixture | None) -> Mixture:
    weights, means, covariances, shares = (
        np.array([getattr(component, name) for component in components]) for name in _Component.model_fields
    )
    return Mixture(weights, means, covariances, shares, degrees, background=noise)
