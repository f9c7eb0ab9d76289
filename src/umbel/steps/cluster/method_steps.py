"""A step for each flat method of `cluster`, with only the options that apply to it."""

from typing import TYPE_CHECKING

from umbel.core.step import Step
from umbel.steps.cluster import OF_SOME_METHODS, OWN_OPTIONS, cluster

if TYPE_CHECKING:
    from umbel.results.clustering import Clustering


def _step(method: str, summary: str) -> "Step[..., Clustering]":
    without = [name for name in OF_SOME_METHODS if name not in OWN_OPTIONS[method]]
    step = cluster.narrowed(method.replace("-", "_"), __name__, summary, without, method=method)
    step.group = "Clustering methods"
    return step


kmeans = _step("kmeans", "Cluster around means.")
kmeans_tree = _step("kmeans-tree", "Cluster by splitting one group at a time, as enhanced k-means does.")
kmedoids = _step("kmedoids", "Cluster around typical rows, by any distance.")
dbscan = _step("dbscan", "Find dense groups of any shape, and noise, by DBSCAN.")
optics = _step("optics", "Find dense groups by OPTICS, and draw its reachability plot.")
hdbscan = _step("hdbscan", "Find groups of different densities, and noise, by HDBSCAN.")
spectral = _step("spectral", "Cluster a graph of nearest rows by its spectrum.")
denclue = _step("denclue", "Cluster by the peaks of a density estimate, by DENCLUE 2.0.")
ocluster = _step("ocluster", "Cut along the columns at the valleys of their histograms, by O-Cluster.")
