"""The 14 covariance families of Celeux and Govaert (1995), under mclust's names.

The three letters say whether the components' volume, shape and orientation are Equal, Variable, or the Identity.
Where the best covariances have no closed form, each call improves on the previous ones, which is all that EM needs.
"""

import math
from dataclasses import dataclass

import numpy as np

from umbel.core.arrays import Floats
from umbel.core.errors import UmbelError
from umbel.core.families import FAMILIES, PLAIN_NAMES
from umbel.methods.compiling import compiled
from umbel.methods.mixture.model import Mixture

_ROUNDS = 3
MOST_FULL_COLUMNS = 2000


@dataclass(frozen=True)
class Family:
    code: str

    @classmethod
    def named(cls, name: str) -> "Family":
        code = PLAIN_NAMES.get(name.lower(), name.upper())
        if code not in FAMILIES:
            choices = ", ".join([*PLAIN_NAMES, *FAMILIES])
            raise UmbelError(f"There is no covariance family '{name}'.", remedy=f"Choose from {choices}.")
        return cls(code)

    @property
    def diagonal(self) -> bool:
        return self.code[2] == "I"

    def check_width(self, columns: int) -> None:
        if not self.diagonal and columns > MOST_FULL_COLUMNS:
            raise UmbelError(
                f"{columns:,} columns are too many for a full covariance matrix (the limit is {MOST_FULL_COLUMNS:,}).",
                remedy="Use the diagonal family, 'diag', or fewer columns.",
            )

    def parameters(self, size: int, columns: int) -> int:
        """How many free numbers the covariances hold."""
        if not columns:
            return 0
        copies = {"I": 0, "E": 1, "V": size}
        volume, shape, orientation = (copies[letter] for letter in self.code)
        return volume + shape * (columns - 1) + orientation * columns * (columns - 1) // 2

    def rows_needed(self, columns: int) -> int:
        """With fewer rows than this, a component's covariance is singular."""
        if not columns or "V" not in self.code:
            return 0
        return columns + 1 if self.code[1:] == "VV" else 2

    def constrain(self, spreads: Floats, counts: Floats, previous: Mixture | None) -> tuple[Floats, Floats | None]:
        """The family's likeliest covariances, given each component's own, and the shared axes if it has any."""
        shares = counts / counts.sum()
        if self.code in ("VVI", "VVV") or not spreads.shape[1]:
            return spreads, None
        if self.diagonal:
            return self._variances(spreads, shares, previous), None
        if self.code == "EEE":
            return np.repeat(_pooled(spreads, shares)[None], len(spreads), axis=0), None
        if self.code == "EVV":
            volumes = _volumes(spreads)
            return spreads * (shares @ volumes / volumes)[:, None, None], None
        if self.code == "VEE":
            volumes = _volumes(previous.full_covariances() if previous else spreads)
            return _proportional(spreads, shares, volumes), None
        if self.code[2] == "V":
            along_axes, axes = np.linalg.eigh(spreads)
            return _rebuilt(axes, self._variances(along_axes, shares, previous)), None
        return self._commonly_oriented(spreads, shares, previous)

    def _variances(self, spreads: Floats, shares: Floats, previous: Mixture | None) -> Floats:
        """Apply the volume and shape letters to variances along fixed axes."""
        # Eigenvalues far below the largest are rounding noise, and may be negative.
        spreads = spreads if self.diagonal else np.maximum(spreads, 1e-15 * spreads.max(axis=1, keepdims=True))
        match self.code[:2]:
            case "EI":
                return np.full_like(spreads, shares @ spreads.mean(axis=1))
            case "VI":
                return np.repeat(spreads.mean(axis=1, keepdims=True), spreads.shape[1], axis=1)
            case "EE":
                return np.repeat((shares @ spreads)[None], len(spreads), axis=0)
            case "EV":
                volumes = _volumes(spreads)
                return spreads * (shares @ volumes / volumes)[:, None]
            case "VE":
                volumes = _volumes(previous.covariances if previous else spreads)
                for _ in range(_ROUNDS):
                    shape = (shares / volumes) @ spreads
                    volumes = spreads @ (1.0 / shape) / len(shape)
                return np.outer(volumes, shape)
            case _:
                return spreads

    def _commonly_oriented(self, spreads: Floats, shares: Floats, previous: Mixture | None) -> tuple[Floats, Floats]:
        known = previous.axes if previous else None
        axes = np.array(np.linalg.eigh(_pooled(spreads, shares))[1] if known is None else known, order="C")
        turned = np.ascontiguousarray(axes.T @ spreads @ axes)
        variances = self._variances(np.diagonal(turned, axis1=1, axis2=2), shares, previous)
        for _ in range(_ROUNDS if known is None else 1):
            _turn_axes(axes, turned, np.ascontiguousarray(shares[:, None] / variances))
            variances = self._variances(np.diagonal(turned, axis1=1, axis2=2), shares, previous)
        return _rebuilt(axes, variances), axes


def _pooled(spreads: Floats, shares: Floats) -> Floats:
    return (shares @ spreads.reshape(len(spreads), -1)).reshape(spreads.shape[1:])


def _volumes(covariances: Floats) -> Floats:
    log_dets = np.log(covariances).sum(axis=1) if covariances.ndim == 2 else np.linalg.slogdet(covariances)[1]
    return np.asarray(np.exp(log_dets / covariances.shape[1]))


def _rebuilt(axes: Floats, variances: Floats) -> Floats:
    return (axes * variances[:, None, :]) @ np.swapaxes(axes, -1, -2)


def _proportional(spreads: Floats, shares: Floats, volumes: Floats) -> Floats:
    shape = _pooled(spreads, shares / volumes)
    volumes = spreads.reshape(len(spreads), -1) @ np.linalg.inv(shape).ravel() / len(shape)
    return volumes[:, None, None] * shape


@compiled
def _turn_axes(axes: Floats, turned: Floats, costs: Floats) -> None:
    """One sweep of plane rotations, each the exact minimiser of sum(costs[j, a] * turned[j, a, a])."""
    size, columns = costs.shape
    for a in range(columns):
        for b in range(a):
            along = across = 0.0
            for j in range(size):
                contrast = costs[j, b] - costs[j, a]
                along += contrast * (turned[j, a, a] - turned[j, b, b])
                across += contrast * 2.0 * turned[j, a, b]
            angle = 0.5 * math.atan2(across, along)
            cos, sin = math.cos(angle), math.sin(angle)
            for c in range(columns):
                axes[c, a], axes[c, b] = cos * axes[c, a] + sin * axes[c, b], cos * axes[c, b] - sin * axes[c, a]
            for j in range(size):
                for c in range(columns):
                    x, y = turned[j, a, c], turned[j, b, c]
                    turned[j, a, c], turned[j, b, c] = cos * x + sin * y, cos * y - sin * x
                for c in range(columns):
                    x, y = turned[j, c, a], turned[j, c, b]
                    turned[j, c, a], turned[j, c, b] = cos * x + sin * y, cos * y - sin * x
