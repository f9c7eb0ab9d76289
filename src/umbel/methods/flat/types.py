"""What every flat method is asked, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.methods.flat.scoring import ClusterDensities


@dataclass(frozen=True)
class FlatOptions:
    """None leaves a parameter to the data."""

    k: int | None = None
    eps: float | None = None
    min_samples: int | None = None
    min_size: int | None = None
    xi: float | None = None
    bandwidth: float | None = None
    min_density: float | None = None
    gini: float = 0.3
    resolution: float | None = None
    sensitivity: float = 0.5
    split_by: str = "variance"
    levels: tuple[int, ...] = ()  # of each category, for a method that takes the last columns as codes
    pairwise: Callable[[Floats], Floats] | None = None  # the distances among some rows, in the user's metric

    def least_cluster(self, rows: int) -> int:
        return self.min_size or max(min(5, rows // 4), rows // 50, 2)


@dataclass(frozen=True)
class SplitNode:
    """Of a tree of splits, in the order in which it is read."""

    depth: int
    rows: Ints
    cut: tuple[int, str, float | tuple[int, ...]] | None = None  # a column, a test and its threshold or levels
    is_leaf: bool = False


@dataclass(frozen=True)
class FlatFit:
    """Its rows are the first of those that were given, and all of them unless it took a sample."""

    labels: Ints  # from 0; -1 for noise
    parameters: dict[str, float]
    examples: Floats  # a new row takes the label of the nearest
    example_labels: Ints
    reach: float = np.inf  # unless it is further than this, and so noise
    scoring: ClusterDensities | None = None  # gives probabilities; with no examples, the labels too
    scores: dict[int, float] = field(default_factory=dict)  # of each k that was tried
    reachability: tuple[Ints, Floats] | None = None  # the rows in OPTICS' order, and each one's distance
    tree: list[SplitNode] = field(default_factory=list)
    recall: float | None = None  # of the neighbours, if they were approximate
    is_dithered: bool = False  # rounded values were spread over their intervals

    @classmethod
    def of_labels(cls, points: Floats, labels: Ints) -> "FlatFit":
        """For a method that gives nothing else. The labels may have gaps, and any below 0 is noise."""
        labels = np.asarray(labels)
        if labels.shape != (len(points),) or labels.dtype.kind not in "iu":
            raise UmbelError(f"The method must give one whole number for each of the {len(points):,} rows.", "method")
        clustered = labels >= 0
        dense = np.full(len(points), -1, np.intp)
        dense[clustered] = np.unique(labels[clustered], return_inverse=True)[1]
        return cls(dense, {}, points[clustered], dense[clustered])


def best_k(scores: dict[int, float], otherwise: int) -> int:
    return max(scores, key=scores.__getitem__, default=otherwise)
