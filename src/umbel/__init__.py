"""Umbel finds the groups in a table, decides how many there are, and says what each one is."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from umbel.core.errors import UmbelError as UmbelError
    from umbel.estimators.auto_cluster import AutoCluster as AutoCluster
    from umbel.estimators.discretizer import CategoryGrouper as CategoryGrouper
    from umbel.estimators.discretizer import Discretizer as Discretizer
    from umbel.estimators.gaussian_mixture import GaussianMixture as GaussianMixture
    from umbel.estimators.multi_view import MultiViewReliefF as MultiViewReliefF
    from umbel.estimators.selectors import FeatureSelector as FeatureSelector
    from umbel.estimators.selectors import ReliefF as ReliefF
    from umbel.lazy.table import LazyTable as LazyTable
    from umbel.methods.hierarchy.linkage import linkage as linkage
    from umbel.methods.hierarchy.silhouette import silhouette_curve as silhouette_curve
    from umbel.steps.assign import assign as assign
    from umbel.steps.baskets import baskets as baskets
    from umbel.steps.classify import classify as classify
    from umbel.steps.cluster import cluster as cluster
    from umbel.steps.compare import compare as compare
    from umbel.steps.explain import explain as explain
    from umbel.steps.forecast import forecast as forecast
    from umbel.steps.outliers import outliers as outliers
    from umbel.steps.preparing.cleaning import *  # noqa: F403
    from umbel.steps.preparing.combining import *  # noqa: F403
    from umbel.steps.preparing.files import read as read
    from umbel.steps.preparing.files import write as write
    from umbel.steps.preparing.relevance import *  # noqa: F403
    from umbel.steps.preparing.reshaping import *  # noqa: F403
    from umbel.steps.preparing.sampling import *  # noqa: F403
    from umbel.steps.preparing.transforming import *  # noqa: F403
    from umbel.steps.profile import profile as profile
    from umbel.steps.regions import regions as regions
    from umbel.steps.regress import regress as regress
    from umbel.steps.texts import texts as texts
    from umbel.steps.texts import words as words
    from umbel.steps.views import views as views
    from umbel.workflow import export as export
    from umbel.workflow import run as run

# Names load on first use, so that `umbel --help` imports no numerical library. Steps are found by their entry points.
_HOMES = {
    "AutoCluster": "umbel.estimators.auto_cluster",
    "CategoryGrouper": "umbel.estimators.discretizer",
    "Discretizer": "umbel.estimators.discretizer",
    "FeatureSelector": "umbel.estimators.selectors",
    "GaussianMixture": "umbel.estimators.gaussian_mixture",
    "LazyTable": "umbel.lazy.table",
    "MultiViewReliefF": "umbel.estimators.multi_view",
    "ReliefF": "umbel.estimators.selectors",
    "UmbelError": "umbel.core.errors",
    "export": "umbel.workflow",
    "linkage": "umbel.methods.hierarchy.linkage",
    "run": "umbel.workflow",
    "silhouette_curve": "umbel.methods.hierarchy.silhouette",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("umbel")
    if name == "__all__":
        return __dir__()
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in _steps():
        return _steps()[name].load()
    raise AttributeError(f"module 'umbel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_steps()])


@cache
def _steps() -> dict[str, Any]:
    points = import_module("importlib.metadata").entry_points(group="umbel.steps")
    # `umbel.report` is a package; in Python a result has `save`.
    return {point.name: point for point in points if point.value.startswith("umbel.") and point.name != "report"}
