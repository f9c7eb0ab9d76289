"""DMSL's MixtureModelInfo element: a mixture with one Gaussian for each cluster."""

import hashlib
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from umbel.core.errors import UmbelError, counted
from umbel.workflow.dmsl.elements import add, children, count, number, take_value, value_of

Matrix = list[list[float]]


@dataclass(frozen=True)
class EmModel:
    likelihood: float | None
    iterations: int | None
    weights: list[float]
    means: Matrix  # dimension, cluster
    variances: list[Matrix]  # cluster, dimension, dimension; or for each cluster only a row or a column of variances

    @property
    def digest(self) -> str:
        """Changes when a parameter is edited, and not when a number is only spelt another way."""
        return hashlib.sha256(repr((self.weights, self.means, self.variances)).encode()).hexdigest()[:16]


def add_model(parent: Element, model: EmModel) -> None:
    info = add(parent, "MixtureModelInfo")
    add(info, "Likelihood", model.likelihood)
    add(info, "Iterations", model.iterations)
    weights = add(info, "Weights")
    for weight in model.weights:
        add(weights, "Weight", weight)
    _add_rows(add(info, "Means"), "Mean", model.means)
    variances = add(info, "Variances")
    for matrix in model.variances:
        _add_rows(add(variances, "Variance"), "Dim", matrix)


def read_model(info: Element) -> EmModel:
    """Any part may be missing, but those that are there must agree. Takes Likelihood and Iterations out of `info`."""
    likelihood, iterations = (take_value([info], name) for name in ("Likelihood", "Iterations"))
    model = EmModel(
        number(likelihood, "Likelihood") if likelihood else None,
        count(iterations, "Iterations", least=0) if iterations else None,
        [number(value_of(weight), "Weight") for weight in _members(info, "Weight")],
        [_values(mean) for mean in _members(info, "Mean")],
        [[_values(row) for row in children(variance, "Dim") or [variance]] for variance in _members(info, "Variance")],
    )
    _check_sizes(model)
    return model


def _add_rows(parent: Element, tag: str, rows: Matrix) -> None:
    for values in rows:
        row = add(parent, tag)
        for value in values:
            add(row, "Val", value)


def _members(info: Element, name: str) -> list[Element]:
    return [member for group in (info, *children(info, f"{name}s")) for member in children(group, name)]


def _values(row: Element) -> list[float]:
    return [number(value_of(value), "Val") for value in children(row, "Val")]


def _check_sizes(model: EmModel) -> None:
    clusters, width = len(model.weights) or len(model.variances), len(model.means)
    for position, mean in enumerate(model.means, 1):
        if len(mean) != (clusters := clusters or len(mean)):
            raise UmbelError(
                f"<Mean> {position} has {counted(len(mean), 'value')} for {counted(clusters, 'cluster')}. "
                "Each Mean is one dimension, with a Val for each cluster."
            )
    if model.variances and len(model.variances) != clusters:
        raise UmbelError(f"<Variances> has {len(model.variances):,} <Variance> for {counted(clusters, 'cluster')}.")
    shapes = [width] * width, [width], [1] * width
    for position, matrix in enumerate(model.variances if width else [], 1):
        if [len(row) for row in matrix] not in shapes:
            raise UmbelError(
                f"<Variance> {position} should have {width:,} Dim of {width:,} Val, since so many are Means."
            )
