"""A fitted model, and model.json. The file holds plain numbers and text, and is checked in full on loading."""

import json
import math
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from umbel.core.errors import UmbelError
from umbel.methods.discovery.model import ClusterModel, Space
from umbel.methods.features.axes import Axes
from umbel.methods.features.scales import Scale
from umbel.methods.mixture.model import Mixture
from umbel.prepare.recipe import Input
from umbel.steps.options import Shared

FORMAT = 1
MODEL_NAME = "model.json"

_Positive = Annotated[float, Field(gt=0)]


@dataclass(frozen=True)
class Model:
    inputs: list[Input]  # the measurements, and then the categories
    clusters: ClusterModel
    rules: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # what the user named as blanks
    path: Path | None = None

    def reading_options(self, given: Shared) -> Shared:
        """What meant a blank in fitting still does."""
        return {**given, "missing": [*self.missing, *given.get("missing", ())]}


class _Stored(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Scale(_Stored):
    centre: float
    spread: _Positive
    anchor: float
    width: float


class _Measurement(_Stored):
    name: str
    type: Literal["number", "date"]
    placeholders: list[float]
    scale: _Scale


class _Category(_Stored):
    name: str
    levels: Annotated[list[str], Field(min_length=1)]


class _Axes(_Stored):
    centre: list[float]
    directions: Annotated[list[list[float]], Field(min_length=1)]
    residual: float
    reach: float


class _Component(_Stored):
    weight: _Positive
    mean: list[float]
    covariance: list[list[float]] | list[_Positive]  # a matrix, or only its diagonal
    shares: list[_Positive]


class _Cluster(_Stored):
    cluster: int
    rule: str
    components: Annotated[list[_Component], Field(min_length=1)]


class _File(_Stored):
    format: Literal[1]
    method: Literal["mixture"]
    rows_file: str | None  # written with it, so that a rerun knows what is its own
    missing: list[str]
    measurements: list[_Measurement]
    categories: list[_Category]
    axes: _Axes | None
    degrees_of_freedom: Annotated[float, Field(gt=2)] | None
    clusters: Annotated[list[_Cluster], Field(min_length=1)]
    noise: _Component | None

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        columns = len(self.measurements)
        width = len(self.axes.directions) if self.axes else columns
        if not columns and not self.categories:
            raise ValueError("it names no column")
        if self.axes and {len(row) for row in (self.axes.centre, *self.axes.directions)} != {columns}:
            raise ValueError("the axes do not match the columns")
        if [cluster.cluster for cluster in self.clusters] != list(range(1, len(self.clusters) + 1)):
            raise ValueError("the clusters are not numbered from 1")
        if self.noise and (self.noise.weight >= 1 or np.shape(self.noise.covariance) != (width,)):
            raise ValueError("the noise component is malformed")
        components = [component for cluster in self.clusters for component in cluster.components]
        if {np.shape(one.covariance) for one in components} not in ({(width,)}, {(width, width)}):
            raise ValueError("a covariance does not match the columns")
        if not math.isclose(sum(one.weight for one in components), 1.0, abs_tol=1e-6):
            raise ValueError("the weights do not sum to 1")
        for one in [*components, self.noise] if self.noise else components:
            if len(one.mean) != width or len(one.shares) != sum(len(category.levels) for category in self.categories):
                raise ValueError("a component does not match the columns")
            if np.ndim(one.covariance) == 2:
                try:
                    np.linalg.cholesky(np.array(one.covariance))
                except np.linalg.LinAlgError:
                    raise ValueError("a covariance is not positive definite") from None
        return self


def model_text(model: Model, rows_file: str | None) -> str:
    space, mixture, owners = model.clusters.space, model.clusters.mixture, model.clusters.owners
    components = _components(mixture)
    axes = space.axes and {name: np.asarray(value).tolist() for name, value in asdict(space.axes).items()}
    stored = {
        "format": FORMAT,
        "method": "mixture",
        "rows_file": rows_file,
        "missing": model.missing,
        "measurements": [
            asdict(one) | {"scale": asdict(scale)} for one, scale in zip(model.inputs, space.scales, strict=False)
        ],
        "categories": [asdict(one) for one in model.inputs[len(space.scales) :]],
        "axes": axes,
        "degrees_of_freedom": mixture.degrees if math.isfinite(mixture.degrees) else None,
        "clusters": [
            {
                "cluster": number + 1,
                "rule": rule,
                "components": [components[one] for one in np.flatnonzero(owners == number)],
            }
            for number, rule in enumerate(model.rules)
        ],
        "noise": mixture.background and _components(mixture.background)[0],
    }
    return _File.model_validate(stored).model_dump_json(indent=1) + "\n"


def load_model(place: Any) -> Model:
    if not isinstance(place, str | os.PathLike):
        raise UmbelError(f"Give the path of a {MODEL_NAME} or the result of `cluster`, not a {type(place).__name__}.")
    path = Path(place).expanduser()
    path = path / MODEL_NAME if os.path.isdir(path) else path  # noqa: PTH112 (Path.is_dir raises on an overlong name)
    file = _parsed(path)
    components = [component for cluster in file.clusters for component in cluster.components]
    owners = np.repeat(np.arange(len(file.clusters)), [len(cluster.components) for cluster in file.clusters])
    noise = _mixture([file.noise], math.inf, None) if file.noise else None
    axes = None
    if stored := file.axes:
        axes = Axes(np.array(stored.centre), np.array(stored.directions), stored.residual, stored.reach)
    space = Space(tuple(Scale(**one.scale.model_dump()) for one in file.measurements), axes)
    inputs = [Input(one.name, one.type, (), tuple(one.placeholders)) for one in file.measurements]
    inputs += [Input(one.name, "category", tuple(one.levels)) for one in file.categories]
    clusters = ClusterModel(space, _mixture(components, file.degrees_of_freedom or math.inf, noise), owners)
    return Model(inputs, clusters, [cluster.rule for cluster in file.clusters], file.missing, path.absolute())


def rows_file_beside(folder: Path) -> str | None:
    """The name of the labelled rows that an earlier run wrote to this folder."""
    try:
        return _parsed(folder / MODEL_NAME).rows_file
    except UmbelError:
        return None


def _parsed(path: Path) -> _File:
    try:
        stored = json.loads(path.read_bytes())
    except OSError as error:
        raise UmbelError(f"Cannot read the model {path}. {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise UmbelError(f"{path} is not a model: it is not whole, valid JSON ({error}).") from error
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise UmbelError(f"{path} is not an Umbel model: it has no format number.")
    if stored["format"] > FORMAT:
        raise UmbelError(f"{path} has format {stored['format']}, and this Umbel reads up to {FORMAT}. Upgrade Umbel.")
    try:
        return _File.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        where = f" at {'.'.join(map(str, first['loc'][:6]))}" if first["loc"] else ""
        raise UmbelError(f"The model {path} is damaged{where}: {first['msg'].removeprefix('Value error, ')}.") from None


def _components(mixture: Mixture) -> list[dict[str, Any]]:
    parts = mixture.weights, mixture.means, mixture.covariances, mixture.shares
    return [
        dict(zip(_Component.model_fields, one, strict=True))
        for one in zip(*(part.tolist() for part in parts), strict=True)
    ]


def _mixture(components: list[_Component], degrees: float, noise: Mixture | None) -> Mixture:
    weights, means, covariances, shares = (
        np.array([getattr(one, name) for one in components]) for name in _Component.model_fields
    )
    return Mixture(weights, means, covariances, shares, degrees, background=noise)
