"""Makes the text of a model.json from a fitted mixture in a Knowledge section."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError
from umbel.results.model_file import FORMAT, model_text
from umbel.steps.mixture.model import MixtureModel
from umbel.workflow.dmsl.em_model import EmModel

# Files hold rounded figures.
_ROUNDING = 0.02


def model_from(model: EmModel, dimensions: Sequence[tuple[str, str]]) -> str:
    """`dimensions` has a name and a type for each Mean. The clusters keep the file's order.

    Raises an `UmbelError` that says why, if the figures are not those of a mixture.
    """
    if len({name.casefold() for name, _ in dimensions}) != len(model.means) or len(dimensions) != len(model.means):
        raise UmbelError("its dimensions do not each have a name of their own")
    with np.errstate(all="ignore"):  # Figures that overflow are refused below.
        weights, means, covariances = _weights(model), np.array(model.means).T, _covariances(model)
        # Umbel judges how far out a row lies in overall deviations, so the model must be on that scale.
        centre = weights @ means
        spread = np.sqrt(weights @ (np.diagonal(covariances, axis1=1, axis2=2) + (means - centre) ** 2))
        parts = weights, (means - centre) / spread, covariances / np.outer(spread, spread)
    measurements = []
    for (name, kind), middle, deviation in zip(dimensions, centre.tolist(), spread.tolist(), strict=True):
        scale = {"centre": middle, "spread": deviation, "anchor": 0.0, "width": 0.0}
        measurements.append({"name": name, "type": kind, "placeholders": [], "scale": scale})
    stored = {
        "measurements": measurements,
        "categories": [],
        "axes": None,
        "degrees_of_freedom": None,
        "components": [
            {"weight": weight, "mean": mean, "covariance": covariance, "shares": []}
            for weight, mean, covariance in zip(*(part.tolist() for part in parts), strict=True)
        ],
        "cluster_of_component": list(range(1, len(weights) + 1)),
        "noise": None,
    }
    try:
        restored = MixtureModel.restored(stored, len(weights))
    except ValueError:
        raise UmbelError("its figures are too large or too small to compute with") from None
    rules = [f"component {number} of the imported mixture" for number in range(1, len(weights) + 1)]
    return model_text(MixtureModel(restored.inputs, restored.clusters, rules=rules), Path())


def checked_model(text: str) -> str:
    """The model that an export holds whole."""
    try:
        stored = json.loads(text)
        if stored["format"] not in range(1, FORMAT + 1) or stored["method"] != "mixture":
            raise UmbelError("its model file is of a kind that this Umbel does not read")
        MixtureModel.restored(stored, len(stored["rules"]))
    except UmbelError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UmbelError("its model file is damaged") from None
    return f"{text.strip()}\n"


def _weights(model: EmModel) -> Floats:
    weights = np.array(model.weights)
    if (weights <= 0).any():
        raise UmbelError(f"Weight {int(np.argmax(weights <= 0)) + 1} is not above 0")
    if not abs(weights.sum() - 1) <= _ROUNDING:
        raise UmbelError(f"its weights sum to {weights.sum():g}, and not to 1")
    return np.asarray(weights / weights.sum())


def _covariances(model: EmModel) -> Floats:
    width, matrices = len(model.means), []
    for number, given in enumerate(map(np.array, model.variances), 1):
        matrix = given if given.shape == (width, width) else np.diag(given.ravel())
        deviations = np.sqrt(np.abs(np.diag(matrix)))
        if (np.abs(matrix - matrix.T) > _ROUNDING * np.outer(deviations, deviations)).any():
            raise UmbelError(f"Variance {number} is not symmetric")
        matrices.append(matrix / 2 + matrix.T / 2)
        try:
            np.linalg.cholesky(matrices[-1])
        except np.linalg.LinAlgError:
            raise UmbelError(f"Variance {number} is not positive definite") from None
    return np.array(matrices)
