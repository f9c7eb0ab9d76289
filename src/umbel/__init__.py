"""Umbel finds the groups in a table, decides how many there are, and says what each one is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from umbel.core.errors import UmbelError
    from umbel.methods.hierarchy.linkage import linkage
    from umbel.methods.hierarchy.silhouette import silhouette_curve
    from umbel.methods.mixture.estimator import GaussianMixture
    from umbel.steps.assign import assign
    from umbel.steps.cluster import cluster
    from umbel.steps.profile import profile
    from umbel.steps.regions import regions

__all__ = ["GaussianMixture", "UmbelError", "assign", "cluster", "linkage", "profile", "regions", "silhouette_curve"]

# Names load on first use, so that `umbel --help` imports no numerical library.
_HOMES = {
    "GaussianMixture": "umbel.methods.mixture.estimator",
    "UmbelError": "umbel.core.errors",
    "assign": "umbel.steps.assign",
    "cluster": "umbel.steps.cluster",
    "linkage": "umbel.methods.hierarchy.linkage",
    "profile": "umbel.steps.profile",
    "regions": "umbel.steps.regions",
    "silhouette_curve": "umbel.methods.hierarchy.silhouette",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("umbel")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'umbel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
