"""A tree with its scores and its chosen level."""

from dataclasses import dataclass

import numpy as np

from umbel.columns.distance_matrix import Attributes
from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.methods.hierarchy.linkage import linkage
from umbel.methods.hierarchy.silhouette import silhouette_curve
from umbel.methods.hierarchy.tree import Tree
from umbel.steps.regions.cut import numbered
from umbel.steps.regions.options import HierarchyOptions

_ROWS_FOR_COMPARISON = 5000


@dataclass(frozen=True)
class Grown:
    tree: Tree
    curve: Floats
    labels: Ints  # of its leaves, from 0
    places: Ints  # which of the clustered rows its leaves are


def grow_unconstrained(values: Floats, attributes: Attributes, order: Ints, k: int, options: HierarchyOptions) -> Grown:
    """The same hierarchy with no map, for comparison. It is quadratic, so a large table gives a sample."""
    progress.stage("Clustering without the map, for comparison")
    places = np.sort(order[:_ROWS_FOR_COMPARISON])
    metric, weights = options.distance.metric, attributes.matrix_weights
    tree = linkage(values[places], options.linkage, metric, categorical=attributes.categorical, weights=weights)
    return Grown(tree, silhouette_curve(values[places], tree), numbered(tree.cut(min(k, len(places)))), places)
